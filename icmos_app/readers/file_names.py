"""Reads, from the names of a folder's files, which field each one is."""

import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from icmos_app.readers.colour_names import COLOUR_WORD

CHANNEL_LABEL = re.compile(r"(^|[^a-z])(c|ch|channel)[_-]?$")
NUMBER = re.compile(r"(\d+)")


@dataclass(frozen=True, slots=True)
class Series:
    """`numbers` and `channels` have an entry for each file. All mean what `PlaneTable`'s do."""

    files: list[Path]
    numbers: list[int] | None = None
    channels: list[int] | None = None
    names_colours: bool = False  # so that the channels are red, green and blue
    doubt: str = ""
    is_tangled: bool = False


def natural_key(path: Path) -> list[int | str]:
    """Puts 2 before 10."""
    return [int(part) if n % 2 else part for n, part in enumerate(NUMBER.split(_stem(path)))]


def _stem(path: Path) -> str:
    name = path.name.lower().removesuffix(".gz").removesuffix(".fz")
    return (name.rpartition(".")[0] or name).removesuffix(".ome")


def arrange(files: list[Path]) -> Series:
    """`files` are in natural order."""
    stems = list(map(_stem, files))
    names_colours = len({word[0] for stem in stems for word in COLOUR_WORD.findall(stem)}) == 3
    if names_colours:
        stems = [COLOUR_WORD.sub(lambda word: f" ch{'rgb'.index(word[0][0])} ", s) for s in stems]
    if stems[1:2] == [f"{stems[0]}_1"]:  # how Micro-Manager names the parts of a long stack
        stems[0] += "_0"
    parts = [NUMBER.split(stem) for stem in stems]
    for path, split in zip(files, parts, strict=True):
        if split[::2] != parts[0][::2]:
            return Series(
                files, doubt=f"{files[0].name} and {path.name} are not one numbered series"
            )

    numbers = zip(*([int(number) for number in split[1::2]] for split in parts), strict=True)
    columns = zip(parts[0][::2], numbers, strict=False)
    varying = [(label, column) for label, column in columns if len(set(column)) > 1]
    channels = [column for label, column in varying if CHANNEL_LABEL.search(label)]
    others = [column for label, column in varying if not CHANNEL_LABEL.search(label)]
    if len(others) > 1:
        return Series(
            files, doubt="more than one number changes in their names", is_tangled=bool(channels)
        )
    counted = others[0] if others else (0,) * len(files)
    if channels:
        return _by_channel(files, counted, list(zip(*channels, strict=True)), names_colours)
    rises = [later - earlier for earlier, later in pairwise(counted)] if others else []
    skip = next((path for path, rise in zip(files, rises, strict=False) if rise != 1), None)
    if skip is None:
        return Series(files)
    steps = _steps(counted) if min(rises) == 1 else None
    return Series(files, steps, doubt=f"the numbers skip after {skip.name}")


def _by_channel(
    files: list[Path], numbers: tuple[int, ...], keys: list[tuple[int, ...]], names_colours: bool
) -> Series:
    """Micro-Manager names the channel before the time, which would put all reds first."""
    kinds = sorted(set(keys))
    if len(kinds) != 3:
        return Series(files, doubt=f"their names give {len(kinds)} channels", is_tangled=True)
    in_time = sorted(zip(_steps(numbers), map(kinds.index, keys), files, strict=True))
    steps, channels = [step for step, _, _ in in_time], [channel for _, channel, _ in in_time]
    counts_cycles = len(set(numbers)) < len(files)
    return Series(
        [path for *_, path in in_time], steps if counts_cycles else None, channels, names_colours
    )


def _steps(numbers: tuple[int, ...]) -> list[int]:
    """From 0. Numbers that never rise by one may be times, which count nothing."""
    kinds = sorted(set(numbers))
    if (
        any(later - earlier == 1 for earlier, later in pairwise(kinds))
        and kinds[-1] - kinds[0] < 2**40
    ):
        return [number - kinds[0] for number in numbers]
    ranks = {number: rank for rank, number in enumerate(kinds)}
    return [ranks[number] for number in numbers]
