"""Named regions, and ways to place them: on flat areas, and on a colour checker."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count

import cv2
import numpy as np
from numpy.typing import NDArray

from icmos_app.errors import InputError
from icmos_app.lab.metrics import Region
from icmos_drivers.simulated import scene
from icmos_models.layout import GAMMA, Plane

PATCH_NAMES = (
    "Dark skin", "Light skin", "Blue sky", "Foliage", "Blue flower", "Bluish green",
    "Orange", "Purplish blue", "Moderate red", "Purple", "Yellow green", "Orange yellow",
    "Blue", "Green", "Red", "Yellow", "Magenta", "Cyan",
    "White", "Neutral 8", "Neutral 6.5", "Neutral 5", "Neutral 3.5", "Black",
)  # fmt: skip
GREY_PATCH = "Neutral 8"
MOST_REGIONS, SMALLEST_PX = 200, 4
PATCH_SHARE = 0.55  # of the distance between patches, which leaves room for a tilted chart
PROPOSALS, PROPOSALS_ACROSS = 8, 20
ROUGHEST_FLAT = 3  # times the smoothest area's variation

Point = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Area:
    """A flat region, a patch of the checker, or a slanted edge."""

    name: str
    box: Region
    patch: int | None = None  # from 1 to 24, row by row
    edge: bool = False


def unused_name(stem: str, areas: Iterable[Area]) -> str:
    taken = {area.name for area in areas}
    return next(name for number in count(1) if (name := f"{stem} {number}") not in taken)


def simulated_areas(size: tuple[int, int]) -> tuple[Area, ...]:
    scales = (size[0] / scene.DRAWN_WIDTH, size[1] / scene.DRAWN_HEIGHT) * 2

    def scaled(x: int, y: int, width: int, height: int, margin: int = 0) -> Region:
        inside = (x + margin, y + margin, width - 2 * margin, height - 2 * margin)
        return Region(*(max(1, round(v * scale)) for v, scale in zip(inside, scales, strict=True)))

    patches = (
        Area(name, scaled(*scene.patch_box(index), margin=scene.PATCH_SIDE // 6), index + 1)
        for index, name in enumerate(PATCH_NAMES)
    )
    return (*patches, Area("Slanted edge", scaled(*scene.EDGE_BOX), edge=True))


def lay_checker(corners: Sequence[Point], picture: Plane) -> list[Area]:
    """From the middles of the four corner patches, in any order, and the chart any way up."""
    points = np.array(corners, np.float32)
    around = points - points.mean(axis=0)
    points = points[np.argsort(np.arctan2(around[:, 1], around[:, 0]))]
    _, height, width = picture.shape
    layouts = [
        _layout(np.roll(ring, turn, 0)) for ring in (points, points[::-1]) for turn in range(4)
    ]
    layouts = [boxes for boxes in layouts if all(box.fits(width, height) for box in boxes)]
    if not (layouts and cv2.isContourConvex(points)):
        raise InputError(
            "Those four points do not frame a checker. Give the middle of each corner patch."
        )

    def likeness(boxes: list[Region]) -> float:
        seen = _encoded(np.array([box.cut(picture).mean(axis=(1, 2)) for box in boxes]))
        seen -= seen.mean(axis=0)
        return float((seen * scene.CHECKER).sum() / (np.linalg.norm(seen) + 1e-9))

    boxes = max(layouts, key=likeness)
    return [Area(PATCH_NAMES[index], box, index + 1) for index, box in enumerate(boxes)]


def _layout(corners: NDArray[np.float32]) -> list[Region]:
    """`corners` are patches 1, 6, 24 and 19."""
    grid = np.array([[(column, row) for column in range(6)] for row in range(4)], np.float32)
    view = cv2.getPerspectiveTransform(grid[[0, 0, 3, 3], [0, 5, 5, 0]], corners.copy())
    middles = np.nan_to_num(cv2.perspectiveTransform(grid, view))
    pitch = min(np.linalg.norm(np.diff(middles, axis=axis), axis=2).min() for axis in (0, 1))
    side = int(PATCH_SHARE * pitch) if PATCH_SHARE * pitch >= SMALLEST_PX else 0
    return [
        Region(round(x - side / 2), round(y - side / 2), side, side)
        for x, y in middles.reshape(-1, 2).tolist()
    ]


def propose_flat(picture: Plane, thumbnails: Sequence[Plane], taken: Sequence[Area]) -> list[Area]:
    """The flattest areas of differing colours. `thumbnails` of earlier frames show what moves."""
    _, height, width = picture.shape
    side = max(2 * SMALLEST_PX, min(height, width) // PROPOSALS_ACROSS)
    reach = side + 2 * (side // 8)  # a margin keeps the region clear of nearby edges
    scale = 1 / max(float(np.percentile(picture[:, ::4, ::4], 99)), 1e-6)
    image = cv2.GaussianBlur(_encoded(scale * picture.transpose(1, 2, 0)), (0, 0), side / 16)
    means = cv2.blur(image, (reach, reach))
    unevenness = np.sqrt((cv2.blur(image**2, (reach, reach)) - means**2).clip(0).mean(axis=2))
    if len(thumbnails) > 1:
        earlier = [cv2.blur(_encoded(scale * t.transpose(1, 2, 0)), (3, 3)) for t in thumbnails]
        motion = cv2.resize(np.std(earlier, axis=0).max(axis=2), (width, height))
        unevenness += cv2.blur(motion, (reach, reach))
    # Black and clipped areas are flat only because they hold no noise.
    clipped = cv2.blur(picture.max(axis=0), (reach, reach)) > 0.9
    unevenness[(means.mean(axis=2) < 0.2) | clipped] = np.inf
    inside = np.s_[reach // 2 : height - reach // 2, reach // 2 : width - reach // 2]
    cost = np.full_like(unevenness, np.inf)
    cost[inside] = unevenness[inside] + 1e-3
    cost[cost > ROUGHEST_FLAT * cost.min()] = np.inf

    areas = list(taken)
    while True:
        for x, y, across, down in (area.box for area in areas):
            cost[max(0, y - side) : y + down + side, max(0, x - side) : x + across + side] = np.inf
        y, x = divmod(int(cost.argmin()), width)
        if len(areas) == len(taken) + PROPOSALS or not np.isfinite(cost[y, x]):
            return areas[len(taken) :]
        areas.append(
            Area(unused_name("Flat", areas), Region(x - side // 2, y - side // 2, side, side))
        )
        cost[np.abs(means - means[y, x]).max(axis=2) < 0.08] *= 2


def _encoded(linear: NDArray[np.floating]) -> Plane:
    return np.ascontiguousarray(linear.clip(0) ** (1 / GAMMA), np.float32)
