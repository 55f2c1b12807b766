"""Works through a large picture in overlapping tiles, so that memory does not grow with it."""

from collections.abc import Callable, Iterator
from itertools import pairwise, product

import numpy as np

from icmos_models.layout import Plane

OVERLAP = 32

Tile = tuple[slice, slice]
Steps = Iterator[tuple[float, Plane]]  # the share done, and the picture so far


def by_tiles(start: Plane, longest: int, work: Callable[[Tile], Steps]) -> Steps:
    """Yield one canvas again and again, as `work`'s tiles replace `start` on it."""
    canvas = start.copy()
    tiles = list(product(*(_spans(side, longest) for side in start.shape[:2])))
    for number, (rows, columns) in enumerate(tiles):
        under = canvas[rows, columns].copy()
        weight = np.outer(_fade_in(rows), _fade_in(columns))[..., None]
        for share, picture in work((rows, columns)):
            canvas[rows, columns] = under + weight * (picture - under) if number else picture
            yield (number + share) / len(tiles), canvas


def _spans(side: int, longest: int) -> list[slice]:
    parts = -(-side // longest)
    edges = [side * part // parts for part in range(parts + 1)]
    return [slice(max(0, start - OVERLAP), stop) for start, stop in pairwise(edges)]


def _fade_in(span: slice) -> Plane:
    rising = np.arange(span.stop - span.start, dtype=np.float32) / OVERLAP
    return np.minimum(rising, 1) if span.start else np.ones_like(rising)
