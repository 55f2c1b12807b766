"""Loads the clean clips and photographs that training starts from."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from icmos_models.errors import ModelError

Picture = NDArray[np.uint8]  # (height, width, 3), RGB, display-encoded

VIDEO_SUFFIXES = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".webm"}
STILL_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
LONGEST_SIDE = 672  # box-reducing to this hides compression, as in the paper
LONGEST_CLIP = 150  # frames; everything is held in memory


@dataclass(frozen=True, slots=True)
class Footage:
    clips: list[list[Picture]]
    stills: list[Picture]


def load_footage(folder: Path) -> Footage:
    """Read every video and photograph in `folder` and the folders below it."""
    paths = sorted(folder.rglob("*"))
    clips = [_read(path) for path in paths if path.suffix.lower() in VIDEO_SUFFIXES]
    stills = [_read(path)[0] for path in paths if path.suffix.lower() in STILL_SUFFIXES]
    if not clips and not stills:
        raise ModelError(f"Found no videos or photographs in {folder}.")
    return Footage(clips, stills or [clip[0] for clip in clips])


def _read(path: Path) -> list[Picture]:
    try:
        with av.open(str(path)) as container:
            frames = islice(container.decode(video=0), LONGEST_CLIP)
            pictures = [_reduce(np.asarray(f.to_ndarray(format="rgb24"), np.uint8)) for f in frames]
    except (av.FFmpegError, IndexError) as error:
        raise ModelError(f"Cannot read {path}: {error}") from error
    if not pictures:
        raise ModelError(f"{path} holds no picture.")
    return pictures


def _reduce(picture: Picture) -> Picture:
    scale = min(1.0, LONGEST_SIDE / max(picture.shape))
    reduced = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return np.asarray(reduced, np.uint8)
