"""Optical flow for very noisy pictures: variational, coarse to fine, one vector a block.

Each block's evidence is divided by the noise around it, so a clean picture gets a detailed flow and
a noisy one a smooth flow. A patch search would line noise up with noise instead.
"""

import cv2
import numpy as np

from icmos_models.fused.rows import f32, kernel, sample_row, stretch_row
from icmos_models.layout import Plane

BLOCK = 4  # pixels a side
COARSEST_SIDE = 10  # pixels
STIFFNESS = 0.25  # the price of a pixel's difference between neighbouring vectors
SMALLEST_STEP = 0.02  # pixels; below this the price is quadratic, above it edges may form
SHARED_MARGIN = 0.8  # a block takes the camera's shift if that cuts its mismatch to this share
SMALLEST_NOISE = 2e-3
SWEEPS, SWEEPS_PER_WEIGHING, OVER_RELAXATION = 12, 4, 1.6


@kernel
def rooted(light: Plane, gain: float) -> Plane:
    """A scale on which shot noise is about as strong everywhere."""
    root: Plane = np.sqrt(np.maximum(light, f32(0)) * f32(gain) + f32(0.01))
    return root


def pyramid(picture: Plane) -> list[Plane]:
    """Halve the picture again and again, to sides that are multiples of `BLOCK`. Finest first."""
    levels: list[Plane] = []
    while not levels or min(picture.shape) >= COARSEST_SIDE:
        size = [max(1, round(side / BLOCK)) * BLOCK for side in picture.shape[::-1]]
        levels.append(np.asarray(cv2.resize(picture, size), f32))
        picture = np.asarray(cv2.pyrDown(levels[-1]), f32)
    return levels


def detail(levels: list[Plane]) -> list[Plane]:
    """Two colours share their edges, but not their brightness."""
    return [np.asarray(cv2.subtract(level, cv2.blur(level, (5, 5))), f32) for level in levels]


def find_flow(reference: list[Plane], moved: list[Plane]) -> Plane:
    """Where each block of the pyramid `reference` is in `moved`: (2, rows, columns), in pixels."""
    flow = np.zeros((2, 1, 1), f32)
    for here, there in zip(reference[::-1], moved[::-1], strict=True):
        flow = rescale(flow, here.shape[0] // BLOCK, here.shape[1] // BLOCK)
        if here is not reference[0]:
            # A coarse level may have matched unlike things, which no refining would undo.
            shared = np.empty_like(flow)
            shared[:] = np.median(flow, axis=(1, 2), keepdims=True)
            own, common = (mismatch(here, warp(there, option)) for option in (flow, shared))
            np.copyto(flow, shared, where=common < SHARED_MARGIN * own)
        for _ in range(1 if here is reference[0] else 2):
            _relax(_evidence(here, warp(there, flow), flow), flow)
    return flow


def mismatch(here: Plane, there: Plane) -> Plane:
    """The mean squared difference around each block."""
    energy = cv2.sqrBoxFilter(cv2.subtract(here, there), cv2.CV_32F, (3 * BLOCK, 3 * BLOCK))
    return np.asarray(energy[BLOCK // 2 :: BLOCK, BLOCK // 2 :: BLOCK], f32)


def rescale(flow: Plane, rows: int, columns: int) -> Plane:
    """The same motion on another grid of blocks, in that grid's pixels."""
    out = np.empty((2, rows, columns), f32)
    for axis, scale in enumerate((columns / flow.shape[2], rows / flow.shape[1])):
        cv2.resize(flow[axis] * f32(scale), (columns, rows), out[axis])
    return out


def shifted(planes: Plane, shift: Plane) -> Plane:
    """Read each of (channels, height, width) `planes` at one (x, y) offset."""
    if not shift.any():
        return planes
    _, height, width = planes.shape
    centre = ((width - 1) / 2 + float(shift[0]), (height - 1) / 2 + float(shift[1]))
    return np.stack([cv2.getRectSubPix(plane, (width, height), centre) for plane in planes])


@kernel
def warp(picture: Plane, flow: Plane) -> Plane:
    height, width = picture.shape
    out, source = np.empty((height, width), f32), picture.reshape(1, height, width)
    offsets = np.empty((2, width), f32)
    for y in range(height):
        stretch_row(flow, y, offsets)
        sample_row(source, y, offsets, 1.0, out[y : y + 1])
    return out


@kernel
def _evidence(here: Plane, there: Plane, flow: Plane) -> Plane:
    """Each block's normal equations: xx, xy and yy, then the two right-hand sides."""
    height, width = here.shape
    _, rows, columns = flow.shape
    sums, strip = np.empty((6, rows, columns), f32), np.empty((6, width), f32)
    for row in range(rows):
        strip[:] = 0
        for y in range(BLOCK * row, BLOCK * (row + 1)):
            up, down = max(y - 1, 0), min(y + 1, height - 1)
            for x in range(width - 2):
                dx = f32(0.25) * (here[y, x + 2] + there[y, x + 2] - here[y, x] - there[y, x])
                dy = here[down, x + 1] + there[down, x + 1] - here[up, x + 1] - there[up, x + 1]
                dy *= f32(0.25)
                error = here[y, x + 1] - there[y, x + 1]
                strip[0, x + 1] += dx * dx
                strip[1, x + 1] += dx * dy
                strip[2, x + 1] += dy * dy
                strip[3, x + 1] += dx * error
                strip[4, x + 1] += dy * error
                strip[5, x + 1] += error * error
        for term in range(6):
            for x in range(columns):
                left = strip[term, 4 * x] + strip[term, 4 * x + 1]
                sums[term, row, x] = left + strip[term, 4 * x + 2] + strip[term, 4 * x + 3]

    terms = np.empty((5, rows, columns), f32)
    for y in range(rows):
        up, down = max(y - 1, 0), min(y + 1, rows - 1)
        for x in range(columns):
            noise = f32(9 * (BLOCK * SMALLEST_NOISE) ** 2)
            for near in (max(x - 1, 0), x, min(x + 1, columns - 1)):
                noise += sums[5, up, near] + sums[5, y, near] + sums[5, down, near]
            u, v = flow[0, y, x], flow[1, y, x]
            inside = 0 <= BLOCK * (x + 0.5) + u <= width and 0 <= BLOCK * (y + 0.5) + v <= height
            weight = f32(9) / noise if inside else f32(0)
            xx, xy, yy = weight * sums[0, y, x], weight * sums[1, y, x], weight * sums[2, y, x]
            terms[0, y, x], terms[1, y, x], terms[2, y, x] = xx, xy, yy
            terms[3, y, x] = weight * sums[3, y, x] + xx * u + xy * v
            terms[4, y, x] = weight * sums[4, y, x] + xy * u + yy * v
    return terms


@kernel
def _bond(du: np.float32, dv: np.float32) -> np.float32:
    return f32(f32(STIFFNESS) / np.sqrt(du * du + dv * dv + f32(SMALLEST_STEP**2)))


@kernel
def _relax(terms: Plane, flow: Plane) -> None:
    """Settle `flow` between its evidence and its neighbours, by successive over-relaxation."""
    _, rows, columns = flow.shape
    u, v = np.zeros((rows + 2, columns + 2), f32), np.zeros((rows + 2, columns + 2), f32)
    u[1:-1, 1:-1], v[1:-1, 1:-1] = flow[0], flow[1]
    across, down = np.zeros((rows, columns + 1), f32), np.zeros((rows + 1, columns), f32)
    inverse = np.empty((3, rows, columns), f32)
    for sweep in range(SWEEPS):
        if sweep % SWEEPS_PER_WEIGHING == 0:
            for y in range(rows):
                for x in range(columns - 1):
                    du, dv = u[y + 1, x + 2] - u[y + 1, x + 1], v[y + 1, x + 2] - v[y + 1, x + 1]
                    across[y, x + 1] = _bond(du, dv)
            for y in range(rows - 1):
                for x in range(columns):
                    du, dv = u[y + 2, x + 1] - u[y + 1, x + 1], v[y + 2, x + 1] - v[y + 1, x + 1]
                    down[y + 1, x] = _bond(du, dv)
            for y in range(rows):
                for x in range(columns):
                    # The small constant holds a lone block that has no evidence.
                    bonds = across[y, x] + across[y, x + 1] + down[y, x] + down[y + 1, x] + 1e-3
                    xx, xy, yy = terms[0, y, x] + bonds, terms[1, y, x], terms[2, y, x] + bonds
                    scale = OVER_RELAXATION / (xx * yy - xy * xy)
                    inverse[0, y, x], inverse[1, y, x] = yy * scale, -xy * scale
                    inverse[2, y, x] = xx * scale
        # As on a chessboard: blocks of one colour do not wait for each other.
        for step in range(2 * rows):
            y = step % rows
            for pair in range((columns + 1 - (y + step // rows) % 2) // 2):
                x = 2 * pair + (y + step // rows) % 2
                left, right, above, below = (
                    across[y, x],
                    across[y, x + 1],
                    down[y, x],
                    down[y + 1, x],
                )
                p = terms[3, y, x] + left * u[y + 1, x] + right * u[y + 1, x + 2]
                p += above * u[y, x + 1] + below * u[y + 2, x + 1]
                q = terms[4, y, x] + left * v[y + 1, x] + right * v[y + 1, x + 2]
                q += above * v[y, x + 1] + below * v[y + 2, x + 1]
                keep = f32(1 - OVER_RELAXATION)
                u[y + 1, x + 1] = (
                    keep * u[y + 1, x + 1] + inverse[0, y, x] * p + inverse[1, y, x] * q
                )
                v[y + 1, x + 1] = (
                    keep * v[y + 1, x + 1] + inverse[1, y, x] * p + inverse[2, y, x] * q
                )
    flow[0], flow[1] = u[1:-1, 1:-1], v[1:-1, 1:-1]
