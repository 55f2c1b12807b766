"""Finds, by their names, the files that a recorder split one long TIFF stack into."""

import re
from itertools import count
from pathlib import Path

from icmos_app.errors import InputError

# What each recorder puts after the first file's name, and the number that it gives the second.
_SEQUELS = (("@{:04}", 1), ("-file{:03}", 2))  # pco's Camware, and MetaMorph
_PLAIN_SEQUEL = ("_{}", 1)
FULL_BYTES = (2**31, 2**32)  # at which programs begin another file
_NAME = re.compile(
    r"(.*?)(@\d{4}|-file\d{3}|_[1-9]\d*)?((?:\.ome)?\.\w+(?:\.gz)?)", re.IGNORECASE | re.DOTALL
)


def parts_of(path: Path, is_micro_manager: bool) -> list[Path]:
    """All of them in order, or `path` alone."""
    for sequel, second in _SEQUELS:
        if len(parts := _series(path, sequel, second)) > 1:
            return parts
    if is_micro_manager or "_MMStack" in path.name:
        return _series(path, *_PLAIN_SEQUEL)
    parts = _plain_series(path)
    if all(
        any(0.95 * limit < part.stat().st_size <= limit for limit in FULL_BYTES)
        for part in parts[:-1]
    ):
        return parts
    return [path]


def possible_part(path: Path) -> Path | None:
    """People number separate recordings as programs do parts, so only full files are joined."""
    return next((part for part in _plain_series(path) if part != path), None)


def _plain_series(path: Path) -> list[Path]:
    try:
        return _series(path, *_PLAIN_SEQUEL)
    except InputError:
        return [path]


def _series(path: Path, sequel: str, second: int) -> list[Path]:
    name = _NAME.fullmatch(path.name)
    assert name
    stem, mark, suffix = name.groups("")
    # A first file's own name may end as a sequel's does.
    for base in dict.fromkeys((stem + mark, stem)):
        parts = [path.with_name(base + suffix)]
        for number in count(second):
            part, after = (
                path.with_name(base + sequel.format(n) + suffix) for n in (number, number + 1)
            )
            if not part.is_file():
                break
            parts.append(part)
        if not parts[0].is_file() or path not in (*parts, after):
            continue
        if after.is_file():
            raise InputError(
                f"{part} is missing from the middle of a stack that is split over several files."
            )
        if len(parts) > 1:
            return parts
    return [path]
