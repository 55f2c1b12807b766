"""What is worked out from the raw fields before the networks run: motion and a brightness gain."""

from dataclasses import dataclass

import cv2
import numpy as np

from icmos_models import layout
from icmos_models.flow import detail, find_flow, mismatch, pyramid, rescale, rooted, shifted, warp
from icmos_models.fused.rows import f32, halved
from icmos_models.layout import Plane
from icmos_models.tracking import Tracker

# A flow replaces a plainer guess only where it leaves less than this share of the mismatch.
# Where there is nothing to see, or a pattern repeats, a flow wanders and still matches.
CLEARLY_BETTER = 0.7
COLOUR_WEIGHTS = np.array([0.3, 0.4, 0.3], f32)

# A cut changes the whole light by this factor, or a share of the picture plainly and all at once.
LIGHT_STEP, CUT_SHARE, PLAIN_CHANGE = 1.6, 0.3, 0.07

TYPICAL_HIGHLIGHT = 0.6  # where a dim scene's highlights are lifted to
BRIGHTEST_LAMP = 6.0  # the gain stops before a small lamp leaves the range seen in training
MAX_GAIN = 1024.0


@dataclass(frozen=True, slots=True)
class Priors:
    """Hints for one step of the networks."""

    binned: Plane  # the fields, (3, height / 2, width / 2)
    planes: Plane  # (PRIOR_CHANNELS, rows, columns) of cells; see `layout`
    gain: float
    is_cut: bool = False  # the scene or its light has just changed too much to be followed


class PriorEstimator:
    """Follows one stream of cycles. With `fine`, it searches the binned pixels, not a halving."""

    def __init__(self, fine: bool = False) -> None:
        self._fine = fine
        self._past: Plane | None = None  # a running mean of the light, which follows the motion
        self._tracker = Tracker()
        self._changed = 0.0  # the share of the picture that the last flow could not explain

    def estimate(self, binned: Plane, cycles_elapsed: int = 1) -> Priors:
        """Take (3, height, width) linear fields whose sides are multiples of 16."""
        small = halved(binned)
        if not np.isfinite(small).all():
            raise ValueError("The fields hold NaN or infinite values.")
        gain, searched = gain_for(small, 4), binned if self._fine else small
        red, green, blue = (detail(pyramid(plane)) for plane in rooted(searched, gain))
        to_red, to_blue = find_flow(green, red), find_flow(green, blue)
        to_past, steady, camera = np.zeros_like(to_red), np.zeros_like(to_red), np.zeros(2, f32)

        # At an even pace the fringes move with the picture, so all three colours can be summed.
        light, pace = np.tensordot(COLOUR_WEIGHTS, searched, 1), 0.0
        is_cut = False
        if self._past is None:
            # One of them may have locked on to the wrong repeat of a pattern.
            to_red = _better_of(to_red, -to_blue, green[0], red[0], CLEARLY_BETTER)
            to_blue = _better_of(to_blue, -to_red, green[0], blue[0], CLEARLY_BETTER)
        else:
            pace, dark = 1 / cycles_elapsed, 0.01 / gain
            step = (max(light.mean(), 0) + dark) / (max(self._past.mean(), 0) + dark)
            past = self._past * f32(np.clip(step, 0.2, 5))
            to_past, sure, camera = _motion(rooted(light, gain), rooted(past, gain))
            past, changed_before = warp(past, to_past), self._changed
            self._changed = _changed_share(light, past, gain)
            is_cut = max(step, 1 / step) > LIGHT_STEP or self._changed - changed_before > CUT_SHARE
            light = (light + past) / 2
            steady, even = sure * f32(pace / 3), to_past * f32(pace / 3)
            # Flow between colours is noisy, so it is used only where the pace was not even.
            to_red = _better_of(even, to_red, green[0], red[0], CLEARLY_BETTER)
            to_blue = _better_of(-even, to_blue, green[0], blue[0], CLEARLY_BETTER)
        self._past = light

        rows, columns = (side // layout.CELL for side in binned.shape[1:])
        flows = [rescale(flow, rows, columns) for flow in (to_red, to_blue, to_past, steady)]
        camera *= small.shape[2] / searched.shape[2]
        # The tracker's pixels are two binned ones, and its planes are two cells' rows high.
        tracks = self._tracker.follow(small, gain, camera, cycles_elapsed)
        on_track = tracks.found[0, ::2, ::2] > 0
        tracked_flow = 2 * (camera[:, None] * pace / 3 - tracks.velocity[:, ::2, ::2][:, on_track])
        flows[-1][:, on_track] = tracked_flow
        cues = [halved(tracks.found), np.full((1, rows, columns), pace, f32)]
        return Priors(binned, np.concatenate(flows + cues), gain, bool(is_cut))


def _changed_share(now: Plane, past: Plane, gain: float) -> float:
    blocks = rooted(halved(halved(halved(np.stack([now, past])))), gain)
    return float((np.abs(blocks[0] - blocks[1]) > PLAIN_CHANGE).mean())


def _motion(now: Plane, past: Plane) -> tuple[Plane, Plane, Plane]:
    """The flow to the past, the same where it is beyond doubt, and the camera's (x, y) shift."""
    here, there = pyramid(now), pyramid(past)
    flow = find_flow(here, there)
    # Interpolating smooths noise, which would favour any flow over none, unless both are blurred.
    now, past = (np.asarray(cv2.GaussianBlur(p[0], (5, 5), 1), f32) for p in (here, there))
    camera = np.median(flow, axis=(1, 2)).astype(f32)
    if cv2.norm(now, shifted(past[None], camera)[0]) > 0.98 * cv2.norm(now, past):
        camera[:] = 0
    rigid = np.ascontiguousarray(np.broadcast_to(camera[:, None, None], flow.shape))
    likely, sure = _better_of(rigid, flow, now, past, np.array([0.95, CLEARLY_BETTER]))
    return likely, sure, camera


def _better_of(
    plain: Plane, found: Plane, here: Plane, there: Plane, margins: float | np.ndarray
) -> Plane:
    """`found` where it cuts the mismatch to a margin's share, and `plain` elsewhere."""
    before, after = (cv2.blur(mismatch(here, warp(there, f)), (3, 3)) for f in (plain, found))
    wins = [cv2.blur((after < m * before).astype(f32), (3, 3)) for m in np.ravel(margins)]
    shares = np.reshape(wins, (*np.shape(margins), 1, *before.shape))
    return np.asarray(plain + shares * (found - plain), f32)


def gain_for(planes: Plane, reduction: int) -> float:
    """The factor that brings a dim scene into the range that the network was trained on.

    `planes` are the sensor's, with `reduction` of its pixels to each of their own.
    """
    size = [max(1, side * reduction // 16) for side in planes.shape[:0:-1]]
    blocks = np.max([cv2.resize(p, size, interpolation=cv2.INTER_AREA) for p in planes], axis=0)
    highlight, lamp = np.percentile(blocks, [98, 100])
    return float(
        1 / np.clip(max(highlight / TYPICAL_HIGHLIGHT, lamp / BRIGHTEST_LAMP), 1 / MAX_GAIN, 1)
    )
