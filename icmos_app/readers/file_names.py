"""Reads, from the names of a folder's files, which field each one is."""

import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

COLOUR_WORD = re.compile(r"(?<![a-z])(red|green|blue|r|g|b)(?![a-z])")
CHANNEL_LABEL = re.compile(r"(^|[^a-z])(c|ch|channel)[_-]?$")


@dataclass(frozen=True, slots=True)
class Series:
    """The other attributes mean what they do in `Stack`."""

    files: list[Path]
    doubt: str = ""
    is_tangled: bool = False
    steps: list[int] | None = None
    names_colours: bool = False


def arrange(files: list[Path], single_pages: bool) -> Series:
    """`files` are in natural order. `single_pages` says that none is a stack."""
    stems = [
        path.name.lower().removesuffix(".gz").rpartition(".")[0].removesuffix(".ome")
        for path in files
    ]
    names_colours = len({word[0] for stem in stems for word in COLOUR_WORD.findall(stem)}) == 3
    if names_colours:
        stems = [COLOUR_WORD.sub(lambda word: f" ch{'rgb'.index(word[0][0])} ", s) for s in stems]
    if stems[1:2] == [f"{stems[0]}_1"]:  # how Micro-Manager names the parts of a long stack
        stems[0] += "_0"
    parts = [re.split(r"(\d+)", stem) for stem in stems]
    for path, split in zip(files, parts, strict=True):
        if split[::2] != parts[0][::2]:
            return Series(files, f"{files[0].name} and {path.name} are not one numbered series")

    numbers = zip(*([int(number) for number in split[1::2]] for split in parts), strict=True)
    columns = zip(parts[0][::2], numbers, strict=False)
    varying = [(label, column) for label, column in columns if len(set(column)) > 1]
    channels = [column for label, column in varying if CHANNEL_LABEL.search(label)]
    others = [column for label, column in varying if not CHANNEL_LABEL.search(label)]
    if channels and not single_pages:
        return Series(files, "each channel has a file of its own", is_tangled=True)
    if len(others) > 1:
        return Series(files, "more than one number changes in their names", bool(channels))
    if channels:
        return _by_channel(files, others, channels, names_colours)
    return _by_number(files, others[0] if others else (), single_pages)


def _by_channel(
    files: list[Path],
    times: list[tuple[int, ...]],
    channels: list[tuple[int, ...]],
    names_colours: bool,
) -> Series:
    """Micro-Manager names the channel before the time, which would put all reds first."""
    keys = list(zip(*times, *channels, strict=True))
    kinds, steps = {key[len(times) :] for key in keys}, {key[: len(times)] for key in keys}
    if len(kinds) != 3 or len(keys) != 3 * len(steps):
        doubt = (
            f"their names give {len(kinds)} channels over {len(steps)} steps, in {len(keys)} files"
        )
        return Series(files, doubt, is_tangled=True)
    in_time = [path for _, path in sorted(zip(keys, files, strict=True))]
    cycles = _by_number(in_time[::3], tuple(sorted(set(times[0]))) if times else (), True).steps
    places = [3 * cycle + channel for cycle in cycles for channel in range(3)] if cycles else None
    return Series(in_time, steps=places, names_colours=names_colours)


def _by_number(files: list[Path], numbers: tuple[int, ...], single_pages: bool) -> Series:
    rises = [later - earlier for earlier, later in pairwise(numbers)]
    skip = next((path for path, rise in zip(files, rises, strict=False) if rise != 1), None)
    if skip is None:
        return Series(files)
    # Numbers that never rise by one may be times, which count no fields.
    steps = [n - numbers[0] for n in numbers] if single_pages and min(rises) == 1 else None
    return Series(files, f"the numbers skip after {skip.name}", steps=steps)
