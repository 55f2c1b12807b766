"""Loads the clean clips and photographs that training starts from."""

from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
from numpy.typing import NDArray

from icmos_models.errors import ModelError
from icmos_models.layout import GAMMA, Plane

Picture = NDArray[np.uint8]  # (height, width, 3), RGB, display-encoded

VIDEO_SUFFIXES = {".avi", ".m4v", ".mkv", ".mov", ".mp4", ".webm"}
STILL_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp"}
LONGEST_SIDE = 640  # box-reducing to this hides compression, and halves 720p as the paper does
LONGEST_CLIP, SHORTEST_CLIP = 150, 12  # frames
CLIP_FRAMES = 8000  # between them, since everything is held in memory: about 6 GB


@dataclass(frozen=True, slots=True)
class Footage:
    clips: list[list[Picture]]
    stills: list[Picture]


def load_footage(folder: Path) -> Footage:
    """Read every video and photograph in `folder` and the folders below it."""
    paths = _files(folder)
    videos = find_videos(folder)
    if len(videos) > CLIP_FRAMES // SHORTEST_CLIP:
        raise ModelError(f"{folder} has over {CLIP_FRAMES // SHORTEST_CLIP} videos; choose some.")
    clips = [read_frames(path, min(LONGEST_CLIP, CLIP_FRAMES // len(videos))) for path in videos]
    stills = [read_frames(path, 1)[0] for path in paths if path.suffix.lower() in STILL_SUFFIXES]
    if not clips and not stills:
        raise ModelError(f"Found no videos or photographs in {folder}.")
    return Footage(clips, stills or [clip[0] for clip in clips])


def find_videos(folder: Path) -> list[Path]:
    return [path for path in _files(folder) if path.suffix.lower() in VIDEO_SUFFIXES]


def _files(folder: Path) -> list[Path]:
    """Without the hidden twins that macOS leaves on shared disks."""
    return sorted(path for path in folder.rglob("[!.]*") if path.is_file())


def read_frames(path: Path, count: int) -> list[Picture]:
    try:
        with av.open(str(path)) as container:
            frames = islice(container.decode(video=0), count)
            pictures = [_reduce(np.asarray(f.to_ndarray(format="rgb24"), np.uint8)) for f in frames]
    except (av.FFmpegError, IndexError) as error:
        raise ModelError(f"Cannot read {path}: {error}") from error
    if not pictures:
        raise ModelError(f"{path} holds no picture.")
    return pictures


def to_linear(picture: Picture) -> Plane:
    return (np.linspace(0, 1, 256) ** GAMMA).astype(np.float32)[picture]


def _reduce(picture: Picture) -> Picture:
    scale = min(1.0, LONGEST_SIDE / max(picture.shape))
    reduced = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return np.asarray(reduced, np.uint8)
