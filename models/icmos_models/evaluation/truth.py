"""Are small things shown truly? A frame's PSNR cannot tell, so each kind gets a scene of its own.

The scenes are seeded, and share no drawing code with those of training.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean

import cv2
import numpy as np

from icmos_models.denoiser import Denoiser
from icmos_models.evaluation.scores import psnr, shown
from icmos_models.layout import Plane
from icmos_models.training.noise import Sensor, Take, expose

HEIGHT, WIDTH = 256, 448
CYCLES, SCORED = 10, slice(7, 10)
COLOURS = np.array(
    [(1, 0.05, 0.03), (0.05, 1, 0.1), (0.03, 0.1, 1), (1, 0.5, 0.02), (1, 1, 1)], np.float32
)
LAMP_PITCH, LAMP_REACH, LAMP_TOLERANCE = 64, 12, 0.3
CARD = 96  # pixels a side


@dataclass(frozen=True, slots=True)
class Studio:
    """Films a (height, width, 3) picture for each field number, and denoises the result."""

    denoiser: Denoiser
    sensor: Sensor
    rng: np.random.Generator

    def film(self, draw: Callable[[int], Plane], elapsed: int = 1) -> tuple[Plane, Take]:
        """The frames and the take, both only of the scored cycles."""
        fields = (3 * elapsed * cycle + colour for cycle in range(CYCLES) for colour in range(3))
        take = expose([draw(field) for field in fields], self.sensor, self.rng)
        self.denoiser.reset()
        frames = np.stack([self.denoiser(cycle, elapsed) for cycle in take.fields])
        return frames[SCORED], Take(*(part[SCORED] for part in take))  # type: ignore[arg-type]

    def backdrop(self, light: float) -> Plane:
        """Tinted clouds, with detail at several scales."""
        shapes = ((4, 7, 3), (16, 28, 1), (64, 112, 1))
        layers = [cv2.resize(self.rng.normal(0, 0.25, s), (WIDTH, HEIGHT)) for s in shapes]
        return np.asarray(light * np.exp(sum(map(np.atleast_3d, layers))), np.float32)


def _disc(picture: Plane, place: Sequence[float] | Plane, radius: float, colour: Plane) -> None:
    x, y = (round(16 * float(value)) for value in place)
    cv2.circle(picture, (x, y), round(16 * radius), colour.tolist(), cv2.FILLED, cv2.LINE_8, 4)


def lamps(studio: Studio, kind: str) -> float:
    """The share whose light is right in each colour: `steady`, `paired`, `blinking` or `moving`."""
    rng, dark, pitch = studio.rng, studio.backdrop(0.03), LAMP_PITCH
    places = np.mgrid[pitch // 2 : WIDTH : pitch, pitch // 2 : HEIGHT : pitch].reshape(2, -1).T
    if kind == "paired":
        places = np.concatenate([places[::2], places[::2] + rng.integers(22, 28, 2)])
        places -= LAMP_REACH
    count = len(places)
    colours, radii = 0.9 * rng.choice(COLOURS, count), rng.uniform(3, 6, count)
    velocities = rng.uniform(-2.5, 2.5, (count, 2)) * (kind == "moving")
    periods, phases = rng.integers(2, 7, count), rng.integers(6, size=count)

    def where(field: int) -> Plane:
        return np.asarray(places + velocities * (field - 3 * SCORED.start - 4), np.float32)

    def draw(field: int) -> Plane:
        picture = dark.copy()
        lit = (field // 3 + phases) % periods < periods / 2 if kind == "blinking" else radii > 0
        for lamp in zip(where(field)[lit], radii[lit], colours[lit], strict=True):
            _disc(picture, *lamp)
        return picture

    frames, take = studio.film(draw)
    right = []
    for cycle, error in enumerate(frames - take.truth, SCORED.start):
        corners = where(3 * cycle + 1).round().astype(int) - LAMP_REACH
        for (x, y), radius in zip(corners, radii, strict=True):
            wrong = error[:, y : y + 2 * LAMP_REACH, x : x + 2 * LAMP_REACH].sum(axis=(1, 2))
            right.append(np.abs(wrong).max() < LAMP_TOLERANCE * 0.9 * np.pi * radius**2)
    return fmean(right)


def _grating(period: float, rng: np.random.Generator) -> Plane:
    angle, (y, x) = rng.uniform(0, np.pi), np.mgrid[:CARD, :CARD]
    phase = 2 * np.pi * (x * np.cos(angle) + y * np.sin(angle)) / period
    return np.asarray(np.cos(phase), np.float32)


def _text(height: float, rng: np.random.Generator) -> Plane:
    page = np.zeros((CARD, CARD), np.uint8)
    for line in np.arange(height, CARD, 1.4 * height).astype(int).tolist():
        plate = str(rng.integers(10**17, 10**18))
        cv2.putText(page, plate, (0, line), cv2.FONT_HERSHEY_SIMPLEX, height / 22, 255, 2)
    return np.asarray(1 - page / 127.5, np.float32)


def cards(
    studio: Studio, pattern: Callable[[float, np.random.Generator], Plane], sizes: Sequence[float]
) -> float:
    """The least share of its contrast that a still card keeps. Each size is grey and coloured."""
    picture, boxes = studio.backdrop(0.25), []
    for column, size in enumerate(sizes):
        for row, colour in enumerate((COLOURS[-1], studio.rng.choice(COLOURS[:-1]))):
            top, left = 20 + 120 * row, 10 + 110 * column
            boxes.append(box := np.s_[top : top + CARD, left : left + CARD])
            picture[box] = 0.35 + 0.3 * pattern(size, studio.rng)[..., None] * colour
    frames, take = studio.film(lambda _: picture)

    def pattern_in(planes: Plane, box: tuple[slice, slice]) -> Plane:
        inside = planes[:, *box][:, 8:-8, 8:-8]
        return np.asarray(inside - inside.mean(axis=(1, 2), keepdims=True))

    return min(_share(pattern_in(frames[-1], b), pattern_in(take.truth[-1], b)) for b in boxes)


def flashes(studio: Studio) -> float:
    """The least share that is shown of a flash that only one field saw."""
    rng, dark = studio.rng, studio.backdrop(0.08)
    first, places = 3 * (SCORED.start + 1), [(80 + 144 * i, rng.uniform(60, 190)) for i in range(3)]

    def draw(field: int) -> Plane:
        picture = dark.copy()
        if first <= field < first + 3:
            _disc(picture, places[field - first], rng.uniform(9, 30), 0.9 * COLOURS[-1])
        return picture

    frames, take = studio.film(draw)
    seen, true = frames[1] - take.clean[0], take.clean[1] - take.clean[0]
    return min(map(_share, seen, true))


def _flight(studio: Studio, colour: Plane, speed: float, middle: int) -> Callable[[int], Plane]:
    """A ball that passes the picture's centre at the field numbered `middle`."""
    rng, backdrop = studio.rng, studio.backdrop(0.15)
    heading = rng.uniform(-0.4, 0.4) + np.pi * rng.integers(2)
    step, radius = speed * np.array([np.cos(heading), np.sin(heading)]), rng.uniform(14, 28)

    def draw(field: int) -> Plane:
        picture = backdrop.copy()
        _disc(picture, (WIDTH / 2, HEIGHT / 2) + step * (field - middle), radius, 0.85 * colour)
        return picture

    return draw


def fast_things(studio: Studio) -> tuple[float, float]:
    """The most false colour, where the raw fringes are 1, and the least share of a ball shown."""
    false_colours, shares = [], []
    for colour, speed in ((4, 16), (4, 40), (2, 22), (0, 32)):
        draw = _flight(studio, COLOURS[colour], speed, 3 * SCORED.start + 4)
        frames, take = studio.film(draw)
        empty = shown(studio.sensor.truth(draw(-999)).transpose(2, 0, 1))
        swept = (np.abs(shown(take.clean) - empty) + np.abs(shown(take.truth) - empty)).any(axis=1)
        left, untouched = (
            np.linalg.norm((_chroma(planes) - _chroma(take.truth))[swept])
            for planes in (frames, take.clean)
        )
        false_colours.append(float(left / untouched))
        shares.append(_share(shown(frames) - empty, shown(take.truth) - empty))
    return max(false_colours), min(shares)


def skipped_cycles(studio: Studio) -> float:
    """With two cycles in three skipped: the least gain, in dB, over having no memory at all."""
    gains = []
    for colour, speed in ((3, 4), (2, 9), (4, 14)):
        draw = _flight(studio, COLOURS[colour], speed, 9 * (SCORED.start + 1) + 1)
        frames, take = studio.film(draw, elapsed=3)
        alone = np.stack([next(studio.denoiser.run([cycle])) for cycle in take.fields])
        moves = np.ptp(take.truth, axis=0).any(axis=0).view(np.uint8)
        near = cv2.dilate(moves, np.ones((33, 33), np.uint8)) > 0
        with_memory, without = (psnr(p[..., near], take.truth[..., near]) for p in (frames, alone))
        gains.append(with_memory - without)
    return min(gains)


def _share(seen: Plane, true: Plane) -> float:
    return float((seen * true).sum() / (true * true).sum())


def _chroma(frames: Plane) -> Plane:
    """(cycles, height, width, 3), smoothed so that grain does not count."""
    smooth = shown(np.stack([cv2.blur(frame.transpose(1, 2, 0), (5, 5)) for frame in frames]))
    return np.asarray(smooth - smooth.mean(axis=3, keepdims=True))


gratings = partial(cards, pattern=_grating, sizes=(4.5, 6, 8, 13))
text = partial(cards, pattern=_text, sizes=(10, 13, 17, 24))
LAMP_KINDS = ("steady", "paired", "blinking", "moving")


def judge(denoiser: Denoiser, sensor: Sensor) -> dict[str, float]:
    """Every figure, by name. No model looks ahead here."""
    studio = Studio(denoiser, sensor, np.random.default_rng(0))
    false_colour, share = fast_things(studio)
    return {
        **{f"{kind} lamps right": lamps(studio, kind) for kind in LAMP_KINDS},
        "grating contrast": gratings(studio),
        "text contrast": text(studio),
        "flash shown": flashes(studio),
        "fast thing shown": share,
        "fast thing false colour": false_colour,
        "gain when skipping, dB": skipped_cycles(studio),
    }
