"""Chooses a foreign file's black and white levels, never by how bright its scene is."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from icmos_app.errors import Hinted, InputError, Tell
from icmos_app.readers.base import Planes, Stack

COUNTS_TOP = 65535  # for types that are wider than any camera's converter
UNIT_FLOAT_PEAK = 32  # white is 1 in such files, but noise and flashes reach far past it
UNIT_FLOAT_HIGHLIGHT = 2
# Shares of a plane that may pass a stated depth: dead pixels, marked with the type's top value,
# and any others. A sensor of that depth measured neither.
DEAD_SHARE, STRAY_SHARE = 1e-3, 1e-5
SAMPLED_PIXELS, FEWEST_SAMPLED, MOST_SAMPLED = 2**24, 3, 100  # the last two are planes
FEWEST_VALUES = 16  # to show that the lowest bits are unused


@dataclass(frozen=True, slots=True)
class FullScale:
    """White, and the bound that shows, as each plane is read, that it is still right."""

    white: float
    bound: float | None = None
    is_stated: bool = False

    def holds(self, plane: Planes) -> bool:
        if self.bound is None or plane.max() <= self.bound:
            return True
        past = plane[plane > self.bound]
        if plane.dtype.kind == "f":  # only shares of 1 may pass their white
            return self.white == 1 and len(past) <= DEAD_SHARE * plane.size + 1
        strays = np.count_nonzero(past != np.iinfo(plane.dtype.name).max)
        most_strays = STRAY_SHARE * plane.size + 1 if self.is_stated else 0
        return bool(len(past) <= DEAD_SHARE * plane.size + 1 and strays <= most_strays)

    def check(self, plane: Planes, stack: Stack) -> None:
        if not self.holds(plane):
            raise _needs_white(
                stack, f"has pixels of up to {plane.max():g}, past its white of {self.white:g}"
            )


def full_scale(stack: Stack, tell: Tell) -> FullScale:
    """From what the file states, if its pixels fit that, and otherwise from their type."""
    if scale := _as_stated(stack, tell):
        return scale
    if stack.dtype.kind == "f":
        scale = _of_floats(stack, tell)
    elif stack.dtype.itemsize > 2:
        scale = FullScale(COUNTS_TOP, COUNTS_TOP)
    else:
        scale = FullScale(np.iinfo(stack.dtype).max)
    for plane in _sample(stack) if scale.bound else ():
        scale.check(plane, stack)
    if stack.dtype != np.uint8 and not stack.stated.is_ours:
        taken = f"Taking {scale.white:g} as white, from the pixels' type and not from the scene."
        tell(Hinted(taken, "--white sets it."))
    return scale


def _as_stated(stack: Stack, tell: Tell) -> FullScale | None:
    stated, dtype = stack.stated, stack.dtype
    # Programs give a wide or signed type's own size as its depth, which says nothing of the camera.
    most_bits = min(31, 8 * dtype.itemsize - (dtype.kind == "i"))
    bits = stated.bits if stated.bits and 0 < stated.bits <= most_bits else 0
    white = stated.white if stated.white and stated.white > 0 else 2**bits - 1
    if not white:
        return None
    if dtype.kind != "f" and white >= np.iinfo(dtype).max:
        return FullScale(np.iinfo(dtype).max)
    if dtype == np.uint16 and white == 2**bits - 1 and _fills_top_bits(stack, 16 - bits):
        white *= 2 ** (16 - bits)
        tell(f"Its {bits} bits are stored at the top of 16, so white is {white:g}.")
        return FullScale(white)
    scale = FullScale(white, white, is_stated=True)
    if all(map(scale.holds, _sample(stack))):
        return scale
    tell(f"{stack.path.name} states a full scale of {white:g}, which its pixels do not fit.")
    return None


def _sample(stack: Stack) -> Iterator[Planes]:
    """Spread over the file, and no more of them in a long one."""
    wanted = np.clip(SAMPLED_PIXELS // (stack.height * stack.width), FEWEST_SAMPLED, MOST_SAMPLED)
    return map(stack.read, np.unique(np.linspace(0, stack.count - 1, wanted).astype(int)).tolist())


def _fills_top_bits(stack: Stack, spare: int) -> bool:
    seen = np.zeros(2**16, bool)
    for plane in _sample(stack):
        if (plane.astype(np.uint16, copy=False) & (2**spare - 1)).any():
            return False
        seen[plane.astype(np.uint16, copy=False)] = True
    return bool(seen.sum() >= FEWEST_VALUES or seen[2 ** (16 - spare) :].any())


def _of_floats(stack: Stack, tell: Tell) -> FullScale:
    """They hold either counts, or light with white at 1."""
    are_whole, peak, highlight = True, 0.0, 0.0
    for plane in _sample(stack):
        are_whole = are_whole and bool((plane == np.rint(plane)).all())
        peak = max(peak, float(plane.max()))
        highlight = max(highlight, float(np.percentile(plane[::2, ::2], 95)))
    if (are_whole and peak > 1) or highlight > UNIT_FLOAT_PEAK:
        return FullScale(COUNTS_TOP, COUNTS_TOP)
    if highlight > UNIT_FLOAT_HIGHLIGHT:
        raise _needs_white(
            stack, f"has fractions of up to {peak:g}, which are neither counts nor shares of 1"
        )
    if peak > 1:
        tell(
            f"Its pixels reach {peak:.3g}. Light that is still above white in an export is clipped."
        )
    return FullScale(1, UNIT_FLOAT_PEAK)


def _needs_white(stack: Stack, why: str) -> InputError:
    return InputError(Hinted(f"{stack.path} {why}. Give its white level.", "--white sets it."))
