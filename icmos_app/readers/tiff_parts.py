"""Finds, by their names, the files that a recorder split one long TIFF stack into."""

import re
from itertools import pairwise
from pathlib import Path

from icmos_app.errors import InputError

FULL_BYTES = (2**31, 2**32)  # at which programs begin another file
# What comes between the first file's name and a later one's number, with its digits and the second.
_CAMWARE, _METAMORPH, _SOLIS, _PLAIN = ("@", 4, 1), ("-file", 3, 2), ("_X", 1, 2), ("_", 1, 1)
_NAME = re.compile(r"(.*?)((?:\.ome)?\.\w+(?:\.gz)?)", re.IGNORECASE | re.DOTALL)

Naming = tuple[str, int, int]


def parts_of(path: Path, is_micro_manager: bool) -> list[Path]:
    """All of them in order, or `path` alone."""
    for naming in (_CAMWARE, _METAMORPH):
        if first := _first_part(path, naming):
            return _parts(first, naming)
    # A stage position may be named in the same way, but then has no file without a number.
    if (first := _first_part(path, _SOLIS)) and first.is_file():
        return _parts(first, _SOLIS)
    # People number separate recordings in the plain way too, so that needs more evidence.
    first = _first_part(path, _PLAIN)
    if (
        first
        and first.is_file()
        and (is_micro_manager or "_MMStack" in path.name or _is_full(first))
    ):
        return _parts(first, _PLAIN)
    return [path]


def possible_part(path: Path) -> Path | None:
    """A file that was not joined to this one, though its name suggests it."""
    first = _first_part(path, _PLAIN)
    others = [_part(path, _PLAIN, 1) if first == path else first]
    stem, suffix = _split(path)
    if digits := stem[len(stem.rstrip("0123456789")) :]:
        base, number = stem.removesuffix(digits), int(digits)
        others += [
            path.with_name(f"{base}{n:0{len(digits)}}{suffix}") for n in (number + 1, number - 1)
        ]
    return next((other for other in others if other and other.is_file()), None)


def _is_full(path: Path) -> bool:
    return any(0.95 * limit < path.stat().st_size <= limit for limit in FULL_BYTES)


def _split(path: Path) -> tuple[str, str]:
    name = _NAME.fullmatch(path.name)
    assert name
    return name[1], name[2]


def _part(first: Path, naming: Naming, number: int) -> Path:
    (stem, suffix), (mark, digits, _) = _split(first), naming
    return first.with_name(f"{stem}{mark}{number:0{digits}}{suffix}")


def _first_part(path: Path, naming: Naming) -> Path | None:
    """What it would be called. A first file's own name may end as a later one's does."""
    second = naming[2]
    if _part(path, naming, second).is_file() or (
        naming != _PLAIN and _part(path, naming, second + 1).is_file()
    ):
        return path
    stem, suffix = _split(path)
    base, _, number = stem.rpartition(naming[0])
    first = path.with_name(base + suffix)
    is_part = base and number.isdecimal() and _part(first, naming, int(number)) == path
    return first if is_part else None


def _parts(first: Path, naming: Naming) -> list[Path]:
    stem, suffix = _split(first)
    found = {}
    for path in first.parent.iterdir():
        number = path.name.removeprefix(stem + naming[0]).removesuffix(suffix)
        if number.isdecimal() and _part(first, naming, int(number)) == path:
            found[int(number)] = path
    if first.is_file():
        found[min(naming[2], *found) - 1] = first
    for earlier, later in pairwise(sorted(found)):
        if later > earlier + 1:
            raise InputError(
                f"{_part(first, naming, earlier + 1)} is missing "
                "from the middle of a stack that is split over several files."
            )
    return [found[number] for number in sorted(found)]
