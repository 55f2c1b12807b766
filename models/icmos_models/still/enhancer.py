"""Cleans and sharpens one picture."""

import time
from collections.abc import Callable
from concurrent.futures import CancelledError
from threading import Event

import cv2
import numpy as np

from icmos_models.denoiser import Denoiser
from icmos_models.layout import Plane
from icmos_models.still.clipping import unclipped
from icmos_models.still.denoised import denoise_views
from icmos_models.still.grain import Grain
from icmos_models.still.presets import Pair, Prior, contrast_difference, find_preset, with_contrast
from icmos_models.still.scale import Picture, Scale
from icmos_models.still.tiles import Steps, by_tiles

DENOISER_TILE, NETWORK_TILE = 1536, 512
PREVIEW_EVERY_S = 0.5
PRIOR_SHARE = 0.95  # of the progress; fusion and refinement have the rest
WARM_START_SHARE = 0.05

Watch = Callable[[float, Callable[[], Plane]], None]  # the share done, and a way to get a preview


def enhance(
    picture: Picture,
    preset: str = "default",
    denoiser: Denoiser | None = None,
    *,
    seed: int = 0,
    progress: Callable[[float], None] | None = None,
    preview: Callable[[Picture], None] | None = None,
    cancel: Event | None = None,
) -> Picture:
    """Return a new picture of the same shape and type, or raise `CancelledError`.

    `picture` is (height, width) or (height, width, 3): display-encoded uint8, or linear uint16 or
    float. `default` and `fast` need a denoiser that nothing else is using, since they reset it.
    The callbacks run on the calling thread. `progress` rises to 1, and `preview` gets new arrays
    like the result, at most twice a second.
    """
    chosen, scale = find_preset(preset), Scale(picture)
    preview_due = 0.0

    def watch(share: float, so_far: Callable[[], Plane]) -> None:
        nonlocal preview_due
        if cancel and cancel.is_set():
            raise CancelledError
        if progress:
            progress(PRIOR_SHARE * share)
        if preview and time.monotonic() >= preview_due:
            preview(scale.restored(so_far()))
            preview_due = time.monotonic() + PREVIEW_EVERY_S

    grain = Grain.measure(scale.encoded(scale.stored))
    pair = clean_pair(scale, grain, chosen.prior, denoiser, seed, watch)
    result = scale.restored(chosen.finish(pair, grain.sigma))
    if cancel and cancel.is_set():
        raise CancelledError
    if progress:
        progress(1.0)
    return result


def clean_pair(
    scale: Scale, grain: Grain, prior: Prior, denoiser: Denoiser | None, seed: int, watch: Watch
) -> Pair:
    """The slow part, which presets with the same prior can share."""
    channels = scale.stored.shape[2]

    def follow(steps: Steps, start: float, end: float, stored: bool = False) -> Plane:
        def so_far() -> Plane:
            return scale.encoded(canvas) if stored else canvas[..., :channels]

        for share, canvas in steps:  # noqa: B007
            watch(start + share * (end - start), so_far)
        return canvas

    if prior in ("denoiser", "fast"):
        if denoiser is None:
            raise ValueError("This preset needs a denoiser.")
        # It is given the values as stored, in which the noise is most likely to average to zero.
        noisy = scale.stored
        steps = by_tiles(noisy, DENOISER_TILE, lambda at: denoise_views(noisy[at], denoiser, seed))
        denoised = follow(steps, 0, WARM_START_SHARE if prior == "fast" else 1, stored=True)
        plain = scale.encoded(unclipped(denoised, noisy))
        if prior == "denoiser":
            return Pair(plain, contrast_difference(plain))

    from icmos_models.still.prior.fit import fit_fast, fit_paper

    encoded = scale.encoded(scale.stored)
    targets = encoded if prior == "single" else np.dstack([encoded, with_contrast(encoded)])
    if prior == "fast":
        first = scale.encoded(denoised)
        lift = cv2.GaussianBlur(targets[..., channels:] - encoded, (0, 0), 1)
        warm = np.dstack([first, first + np.atleast_3d(lift)])
        steps = by_tiles(warm, NETWORK_TILE, lambda at: fit_fast(targets[at], warm[at], seed))
        # The network is fitted to clipped noise too, so it needs the denoiser's correction.
        both = follow(steps, WARM_START_SHARE, 1) + np.tile(plain - first, 2)
    else:
        steps = by_tiles(targets, NETWORK_TILE, lambda at: fit_paper(targets[at], grain, seed))
        both = follow(steps, 0, 1)
    return Pair(both[..., :channels], both[..., -channels:] - both[..., :channels])
