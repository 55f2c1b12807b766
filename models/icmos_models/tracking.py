"""Finds things that move further than their own size, which optical flow cannot follow.

What is new in a field, beside the same colour's last two, is a silhouette. A thing's silhouettes
are alike in every colour, so they can be matched. One that is seen three times along a line, at
an even pace, is tracked. Two sightings could be two lamps that blink, and are left where they are.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from icmos_models.flow import rooted, shifted
from icmos_models.fused.rows import f32, kernel
from icmos_models.layout import Plane

# Lengths are in the pixels of the planes that are searched, a quarter of the sensor's.
FASTEST, SLOWEST = 30, 0.6  # a field
LARGEST_SIDE = 64
MOST_BLOBS = 40
PLAIN, FAINT = 5.0, 2.5  # deviations of the noise that start a silhouette, and that extend it
LEAST_CHANGE = 0.006  # of the rooted light; the noise is never taken to be less
LIKE = 0.5  # the correlation that counts as a sighting
POINTS_A_SIDE = 11  # at which a silhouette is compared
MARGIN = 3
FOUND_ORDER = (1, 0, 2)


class Tracks(NamedTuple):
    velocity: Plane  # (2, height, width), in pixels a field, beside the camera's; 0 off any track
    found: Plane  # (3, height, width): how surely a thing is here at green's, red's, blue's instant


class _Blob(NamedTuple):
    colour: int
    corner: tuple[int, int]
    mask: NDArray[np.bool_]


class Tracker:
    def __init__(self) -> None:
        # Newest first, and moved along with the camera.
        self._fields: list[Plane] = []
        self._shapes: list[Plane] = []
        self._times = np.empty(0, f32)  # of each shape, in fields from green's instant
        self._spots = np.empty((0, 4), f32)  # the last cycle's blobs

    def follow(self, fields: Plane, gain: float, to_past: Plane, cycles_elapsed: int) -> Tracks:
        """Take (3, height, width) linear fields, and the camera's (x, y) shift to the last ones."""
        earlier = [shifted(planes, to_past) for planes in self._fields]
        silhouettes = _silhouettes(rooted(fields, gain), [rooted(p, gain) for p in earlier])
        # Bright and faint silhouettes of one thing should look alike.
        shapes = [silhouettes / (silhouettes + f32(PLAIN))]
        shapes += [shifted(planes, to_past) for planes in self._shapes]
        times = np.append(np.array([-1, 0, 1], f32), self._times - f32(3 * cycles_elapsed))
        blobs, spots = _blobs(silhouettes)
        in_reach = np.concatenate([spots, self._spots + np.array([3, *-to_past, 0], f32)])
        self._fields, self._shapes = [fields, *earlier[:1]], shapes[:2]
        self._times, self._spots = times[:6], spots

        _, height, width = fields.shape
        tracks = Tracks(np.zeros((2, height, width), f32), np.zeros((3, height, width), f32))
        # Within a cycle, each field also has its own share of the camera's shift.
        lags = np.outer(np.tile([1, 0, -1], len(shapes)), to_past / (3 * cycles_elapsed))
        seen = (np.concatenate(shapes), times, lags.astype(f32))
        for blob, spot in zip(blobs, spots, strict=False):
            _track(blob, spot, in_reach, seen, tracks)
        return tracks


def _silhouettes(fields: Plane, earlier: list[Plane]) -> Plane:
    """How far each pixel is from all of its `earlier` values, in deviations of the noise."""
    out = np.zeros_like(fields)
    for colour, field in enumerate(fields if earlier else ()):
        changes = [np.abs(cv2.blur(field - past[colour], (3, 3))) for past in earlier]
        noise = max(1.48 * float(np.median(changes[0][::4, ::4])), LEAST_CHANGE)
        out[colour] = np.minimum(changes[0], changes[-1]) / noise
    return out


def _blobs(silhouettes: Plane) -> tuple[list[_Blob], Plane]:
    """The strongest ones, and the spots of all: each one's colour, x, y and longer side."""
    found, labelled = [np.empty((0, 10))], {}
    for colour, plane in enumerate(silhouettes):
        plain = plane > PLAIN
        if plain.any():
            faint = (plane > FAINT).view(np.uint8)
            count, labelled[colour], boxes, centres = cv2.connectedComponentsWithStats(faint)
            strengths = np.bincount(labelled[colour][plain], plane[plain] ** 2, count)
            sides, colours = boxes[:, 2:4].max(axis=1), np.full(count, colour)
            table = np.column_stack(
                [colours, centres, sides, boxes[:, :4], range(count), strengths]
            )
            found.append(table[(strengths > 0) & (sides <= LARGEST_SIDE)])
    table = np.concatenate(found)
    table = table[np.argsort(-table[:, -1])]
    blobs = []
    for colour, *_, left, top, width, height, label in table[:MOST_BLOBS, :-1].astype(int).tolist():
        mask = labelled[colour][top : top + height, left : left + width] == label
        blobs.append(_Blob(colour, (left, top), mask))
    return blobs, table[:, :4].astype(f32)


def _track(
    blob: _Blob, spot: Plane, spots: Plane, seen: tuple[Plane, Plane, Plane], tracks: Tracks
) -> None:
    (left, top), (rows, columns), lags = blob.corner, blob.mask.shape, seen[2]
    taken = tracks.found[FOUND_ORDER[blob.colour], top : top + rows, left : left + columns]
    if np.count_nonzero(taken[blob.mask]) > 0.7 * np.count_nonzero(blob.mask):
        return
    box = (left - MARGIN, top - MARGIN, columns + 2 * MARGIN, rows + 2 * MARGIN)
    x, y, likeness = _search(*seen, box, spot, spots)
    if likeness > LIKE and np.hypot(x, y) > SLOWEST:
        velocity = np.array([x, y], f32)
        corners = [
            blob.corner + velocity * (other - blob.colour) + lags[other] - lags[blob.colour]
            for other in FOUND_ORDER
        ]
        _paint(tracks, blob.mask, corners, velocity, likeness)


def _paint(
    tracks: Tracks, mask: NDArray[np.bool_], corners: list[Plane], velocity: Plane, likeness: float
) -> None:
    """Mark the thing's place in each field, with a margin. Earlier tracks keep theirs."""
    outline = np.zeros(np.add(mask.shape, 2 * MARGIN), np.uint8)
    hull = cv2.convexHull(cv2.findNonZero(mask.view(np.uint8)) + MARGIN)
    cv2.fillConvexPoly(outline, hull, 1)
    cv2.polylines(outline, [hull], True, 1, 2 * MARGIN - 1)
    offsets = np.argwhere(outline)[:, ::-1] - MARGIN
    for index, (found, corner) in enumerate(zip(tracks.found, corners, strict=True)):
        places = offsets + corner.round().astype(int)
        x, y = places[((places >= 0) & (places < found.shape[::-1])).all(axis=1)].T
        free = found[y, x] == 0
        found[y[free], x[free]] = likeness
        if index == 0:
            tracks.velocity[:, y[free], x[free]] = velocity[:, None]


@kernel
def _at(plane: Plane, x: float, y: float) -> np.float32:
    height, width = plane.shape
    if not (0 <= x < width - 1 and 0 <= y < height - 1):
        return f32(0)
    column, row = int(x), int(y)
    across, down = f32(x - column), f32(y - row)
    upper = plane[row, column] + across * (plane[row, column + 1] - plane[row, column])
    lower = plane[row + 1, column] + across * (plane[row + 1, column + 1] - plane[row + 1, column])
    return f32(upper + down * (lower - upper))


@kernel
def _correlation(points: Plane, plane: Plane, dx: float, dy: float) -> float:
    """Each of `points` is an x, a y and a value; the values have mean 0 and norm 1."""
    total = squares = product = 0.0
    for index in range(len(points)):
        value = float(_at(plane, points[index, 0] + dx, points[index, 1] + dy))
        total += value
        squares += value * value
        product += value * points[index, 2]
    # The constant keeps a patch of plain noise from correlating well by chance.
    return float(product / np.sqrt(squares - total * total / len(points) + 0.004 * len(points)))


@kernel
def _sightings(
    points: Plane, shapes: Plane, own: int, times: Plane, lags: Plane, x: float, y: float
) -> tuple[float, float]:
    """A velocity's support in the other fields, and its second best correlation among them."""
    support = best = second = 0.0
    for other in range(len(shapes)):
        if other != own:
            time = times[other] - times[own]
            dx, dy = lags[other, 0] - lags[own, 0], lags[other, 1] - lags[own, 1]
            likeness = _correlation(points, shapes[other], x * time + dx, y * time + dy)
            # Earlier cycles count less, since things turn and slow down.
            support += max(likeness - 0.25, 0.0) ** 2 * (1.0 if other < 3 else 0.25)
            best, second = max(best, likeness), max(second, min(best, likeness))
    return support, second


@kernel
def _search(
    shapes: Plane,
    times: Plane,
    lags: Plane,
    box: tuple[int, int, int, int],
    spot: Plane,
    spots: Plane,
) -> tuple[float, float, float]:
    """The velocity of the blob at `spot`, and how alike its third sighting is.

    Each of `spots` that is about its size, in this cycle or the last, proposes a velocity.
    """
    (left, top, width, height), own, side = box, int(spot[0]), spot[3]
    step = max(1.0, max(width, height) / POINTS_A_SIDE)
    points = np.array(
        [
            (f32(x), f32(y), _at(shapes[own], x, y))
            for y in np.arange(top, top + height, step)
            for x in np.arange(left, left + width, step)
        ]
    )
    points[:, 2] -= points[:, 2].mean()
    points[:, 2] /= np.sqrt((points[:, 2] ** 2).sum()) + f32(1e-6)

    most, third = _sightings(points, shapes, own, times, lags, 0.0, 0.0)
    best_x = best_y = 0.0
    for index in range(len(spots)):
        other, dx, dy = int(spots[index, 0]), spots[index, 1] - spot[1], spots[index, 2] - spot[2]
        if other == own or not 0.4 < (spots[index, 3] + 2) / (side + 2) < 2.5:
            continue
        time = float(times[other] - times[own])
        x, y = (
            (dx - lags[other, 0] + lags[own, 0]) / time,
            (dy - lags[other, 1] + lags[own, 1]) / time,
        )
        if np.hypot(x, y) <= FASTEST and _correlation(points, shapes[other], dx, dy) > 0.35:
            support, likeness = _sightings(points, shapes, own, times, lags, x, y)
            if support > most:
                best_x, best_y, most, third = x, y, support, likeness

    # A blob's centre is off where part of the thing is as bright as what is behind it.
    stride = side / 6 if third > LIKE / 2 else 0.0
    while stride > 0.1:
        for x, y in ((stride, 0.0), (-stride, 0.0), (0.0, stride), (0.0, -stride)):
            support, likeness = _sightings(points, shapes, own, times, lags, best_x + x, best_y + y)
            if support > most:
                best_x, best_y, most, third = best_x + x, best_y + y, support, likeness
        stride *= 0.55
    return best_x, best_y, third
