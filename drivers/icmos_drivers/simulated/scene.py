"""A test scene like the paper's: a colour checker, still objects, targets and two toy birds."""

import cv2
import numpy as np
from numpy.typing import NDArray

from icmos_drivers.field import Colour

Image = NDArray[np.uint8]  # display-encoded with gamma 2.2
Rgb = tuple[int, int, int]

DRAWN_WIDTH, DRAWN_HEIGHT = 1280, 1024  # every position below is on a canvas of this size

# The widely published 8-bit values of the classic 24-patch chart, row by row.
CHECKER: tuple[Rgb, ...] = (
    (115, 82, 68), (194, 150, 130), (98, 122, 157), (87, 108, 67), (133, 128, 177), (103, 189, 170),
    (214, 126, 44), (80, 91, 166), (193, 90, 99), (94, 60, 108), (157, 188, 64), (224, 163, 46),
    (56, 61, 150), (70, 148, 73), (175, 54, 60), (231, 199, 31), (187, 86, 149), (8, 133, 161),
    (243, 243, 242), (200, 200, 200), (160, 160, 160), (122, 122, 121), (85, 85, 85), (52, 52, 52),
)  # fmt: skip
PATCH_SIDE, PATCH_PITCH, CHECKER_LEFT, CHECKER_TOP = 84, 98, 90, 470
BIRD_SIDE = 260
EDGE_CARD, EDGE_BOX, EDGE_SLOPE = (290, 896, 180, 116), (324, 906, 112, 96), 0.09
LAMP_PANEL, LAMP_PITCH = (510, 904, 250, 100), 46
LAMPS: tuple[Rgb, ...] = ((255, 50, 40), (50, 255, 80), (50, 80, 255), (255, 180, 40), (255,) * 3)
BAR_CARD, BAR_PERIODS, BAR_GROUP = (800, 904, 440, 100), (24, 16, 12, 8, 6), 72


def patch_box(index: int) -> tuple[int, int, int, int]:
    """A checker patch's x, y, width and height on the canvas."""
    row, column = divmod(index, 6)
    return (
        CHECKER_LEFT + column * PATCH_PITCH,
        CHECKER_TOP + row * PATCH_PITCH,
        PATCH_SIDE,
        PATCH_SIDE,
    )


class Scene:
    def __init__(self, width: int, height: int) -> None:
        self._scale = np.array([width / DRAWN_WIDTH, height / DRAWN_HEIGHT])
        still = cv2.resize(_draw_still_life(), (width, height), interpolation=cv2.INTER_AREA)
        self._planes = cv2.split(still)
        side = max(2, round(BIRD_SIDE * self._scale.min()))
        self._birds = [
            cv2.resize(_draw_bird(*colours), (side, side), interpolation=cv2.INTER_AREA)
            for colours in (((235, 200, 50), (60, 140, 80)), ((70, 130, 215), (215, 80, 70)))
        ]

    def plane(self, colour: Colour, time_s: float) -> Image:
        """The scene through one colour of the filter, at one instant."""
        plane = np.array(self._planes[colour], np.uint8)
        swing, bob = np.sin(1.1 * time_s), np.sin(1.7 * time_s + 1)
        poses = (
            (340 + 190 * swing, 250 - 40 * swing**2, 14 * swing),
            (930 + 110 * bob, 260 + 70 * np.cos(1.7 * time_s + 1), -10 * bob),
        )
        for bird, (x, y, angle) in zip(self._birds, poses, strict=True):
            side = len(bird)
            corner = self._scale * (x, y) - side / 2
            left, top = np.floor(corner).astype(int).clip(0)
            area = plane[top : top + side, left : left + side]
            matrix = np.array(cv2.getRotationMatrix2D((side / 2, side / 2), angle, 1))
            matrix[:, 2] += corner - (left, top)
            layer = cv2.warpAffine(bird, matrix, area.shape[::-1])
            alpha = layer[..., 3].astype(np.float32) / 255
            area[:] = cv2.blendLinear(layer[..., colour].copy(), area, alpha, 1 - alpha)
        return plane


def _texture(rng: np.random.Generator, across: int, down: int) -> NDArray[np.float32]:
    """Smooth random variation about zero, with so many blobs across and down the canvas."""
    blobs = rng.standard_normal((down, across), np.float32)
    size = (DRAWN_WIDTH, DRAWN_HEIGHT)
    return np.asarray(cv2.resize(blobs, size, interpolation=cv2.INTER_CUBIC), np.float32)[..., None]


def _draw_still_life() -> Image:
    rng = np.random.default_rng(0)
    wall = (128, 124, 116) + 3 * _texture(rng, 10, 8) + 3 * _texture(rng, 200, 160)
    wood = np.multiply((140, 98, 62), 1 + 0.09 * _texture(rng, 9, 260))
    image: Image = np.vstack([wall[:880], wood[880:]]).clip(0, 255).astype(np.uint8)

    cv2.rectangle(image, (CHECKER_LEFT - 24, CHECKER_TOP - 24, 622, 434), (24, 24, 24), cv2.FILLED)
    for index, colour in enumerate(CHECKER):
        cv2.rectangle(image, patch_box(index), colour, cv2.FILLED)

    left, top, width, height = EDGE_CARD  # a slanted edge, whose blur gives the sharpness
    rows, columns = np.ogrid[:height, :width]
    bright = (columns - width / 2 - EDGE_SLOPE * (rows - height / 2)).clip(0, 1)
    image[top : top + height, left : left + width] = 255 * (0.15 + 0.45 * bright[..., None]) ** (
        1 / 2.2
    )

    _draw_lamps(image)
    _draw_bars(image)
    books = (
        ((150, 45, 50), 400, "OPTICS"),
        ((40, 85, 140), 360, "NIGHT"),
        ((205, 190, 150), 420, "COLOUR"),
    )
    for index, (colour, length, title) in enumerate(books):
        spine = np.full((66, length, 3), colour, np.uint8)
        ink = (30, 30, 30) if sum(colour) > 400 else (235, 225, 190)
        cv2.putText(spine, title, (70, 47), cv2.FONT_HERSHEY_DUPLEX, 1.3, ink, 2, cv2.LINE_AA)
        spine[:, 24:30] = spine[:, 38:41] = spine[:, -30:-24] = ink
        image[880 - length : 880, 730 + 70 * index : 796 + 70 * index] = np.rot90(spine)

    for wedge in range(0, 360, 20):  # a star target, whose centre shows the resolution that is left
        for start, shade in ((wedge, 220), (wedge + 10, 35)):
            cv2.ellipse(
                image,
                (1105, 555),
                (115, 115),
                0,
                start,
                start + 10,
                (shade,) * 3,
                cv2.FILLED,
                cv2.LINE_AA,
            )
    y, x = np.mgrid[-95:96, -95:96] / 95
    depth = np.sqrt((1 - x**2 - y**2).clip(0))
    peel = (0.55 + 0.4 * depth - 0.2 * (x + y))[..., None] + 0.04 * _texture(rng, 300, 240)[
        :191, :191
    ]
    np.copyto(
        image[700:891, 1010:1201],
        (peel * (235, 135, 35)).clip(0, 255).astype(np.uint8),
        where=depth[..., None] > 0,
    )
    return image


def _draw_lamps(image: Image) -> None:
    """Small lights of pure colour, which a denoiser could take for flashes of the tube."""
    left, top, _, _ = LAMP_PANEL
    cv2.rectangle(image, LAMP_PANEL, (40, 40, 40), cv2.FILLED)
    for row, (radius, colours) in enumerate(((7, LAMPS), (4, LAMPS[::-1]))):
        for column, colour in enumerate(colours):
            centre = (left + 33 + LAMP_PITCH * column, top + 28 + LAMP_PITCH * row)
            cv2.circle(image, centre, radius, colour, cv2.FILLED, cv2.LINE_AA)


def _draw_bars(image: Image) -> None:
    left, top, _, height = BAR_CARD
    cv2.rectangle(image, BAR_CARD, (200, 200, 200), cv2.FILLED)
    for index, period in enumerate(BAR_PERIODS):
        group = image[top + 10 : top + height - 10, left + 12 + 86 * index :][:, :BAR_GROUP]
        group[:, np.arange(BAR_GROUP) % period < period // 2] = 60


def _draw_bird(body: Rgb, wing: Rgb) -> Image:
    """RGBA. The colour runs on under the transparent part, so that edges get no dark rim."""
    bird = np.full((BIRD_SIDE, BIRD_SIDE, 4), (*body, 0), np.uint8)

    def oval(centre: tuple[int, int], axes: tuple[int, int], angle: int, colour: Rgb) -> None:
        cv2.ellipse(bird, centre, axes, angle, 0, 360, (*colour, 255), cv2.FILLED, cv2.LINE_AA)

    for angle in (5, 20, 35):
        oval((62, 135 - angle // 2), (48, 8), angle, wing)
    oval((130, 145), (70, 46), -12, body)
    oval((214, 98), (24, 8), 8, (230, 120, 40))
    oval((176, 95), (35, 33), 0, body)
    dark_wing = (wing[0] // 2, wing[1] // 2, wing[2] // 2)
    for feather in range(4):
        oval((112 + 4 * feather, 156 - 8 * feather), (46 - 3 * feather, 13), -8, dark_wing)
        oval((113 + 4 * feather, 154 - 8 * feather), (44 - 3 * feather, 11), -8, wing)
    oval((186, 88), (10, 10), 0, (240, 240, 240))
    oval((188, 88), (5, 5), 0, (15, 15, 15))
    return bird
