"""A folder of numbered files, in natural order."""

from bisect import bisect_right
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path

import numpy as np

from icmos_app.errors import InputError
from icmos_app.readers import open_stack, reader_name
from icmos_app.readers.base import Planes, Stack
from icmos_app.readers.colour_names import colours_of
from icmos_app.readers.containers import OpenFiles
from icmos_app.readers.file_names import Series, arrange, natural_key
from icmos_app.readers.plane_table import NO_TABLE, Ints, PlaneTable, from_labels
from icmos_drivers.field import RGB

MOST_NOTES = 5


def open_folder(path: Path) -> Stack:
    found = (p for p in path.iterdir() if reader_name(p) and not p.name.startswith("."))
    files = sorted(found, key=lambda file: (natural_key(file), file.name))
    if not files:
        raise InputError(f"The folder {path} holds no images.")
    first = open_stack(files[0])
    if len(files) > 1 and set(first.files) >= set(files):  # its own metadata joins them
        first.path = path
        return first
    first.close()
    return FolderStack(path, files)


@dataclass(frozen=True, slots=True)
class _Part:
    """What is kept of a file once it is closed."""

    pages: int = 1
    table: PlaneTable = NO_TABLE
    times_ns: Ints | None = None

    @property
    def numbers(self) -> Ints:
        return np.arange(self.pages) if self.table.numbers is None else self.table.numbers


class FolderStack(Stack):
    format = "folder"

    def __init__(self, path: Path, files: list[Path]) -> None:
        self._found = files
        super().__init__(path)

    def _open(self, opened: ExitStack) -> None:
        self.files, self._stacks = self._found, OpenFiles(open_stack, opened)
        first = self._stacks[self.files[0]]
        self._describe(first.height, first.width, first.dtype)
        self.planes_per_page, self.stated = first.planes_per_page, first.stated
        self.is_colour, self.is_encoded = first.is_colour, first.is_encoded
        self.is_dated, self.assumes_colours = first.is_dated, first.assumes_colours
        # Opening thousands of bare pictures would be slow, so each is checked when it is read.
        is_bare = first.pages == 1 and first.times_ns is None and not any(first.table.names)
        by_file = dict.fromkeys(self.files, _Part()) if is_bare else self._survey()
        series = arrange(list(by_file))
        self._in_order, parts = series.files, [by_file[path] for path in series.files]
        self._starts = [0, *accumulate(part.pages for part in parts)]
        self.pages = self._starts[-1]
        if series.channels:
            self.table = _by_channel(series, parts)
        else:
            self.table = _end_to_end(series, parts)
        self.times_ns = _join_times(parts, restart=not (self.is_dated or series.channels))

    def _survey(self) -> dict[Path, _Part]:
        parts, joined = {}, set[Path]()
        for path in self.files:
            if path not in joined:
                stack = self._stack(path)
                parts[path] = _Part(stack.pages, stack.table, stack.times_ns)
                joined.update(stack.files)
                self.notes += [note for note in stack.notes if note != stack.neighbour_note]
        self.notes = self.notes[:MOST_NOTES]
        return parts

    def _stack(self, path: Path) -> Stack:
        stack = self._stacks[path]
        kinds = ((s.height, s.width, s.dtype, s.planes_per_page) for s in (stack, self))
        if len(set(kinds)) > 1:
            raise InputError(f"{path} differs in size or type from {self.files[0].name}.")
        return stack

    def _read_page(self, number: int) -> Planes:
        index = bisect_right(self._starts, number) - 1
        stack = self._stack(self._in_order[index])
        if stack.pages != self._starts[index + 1] - self._starts[index]:
            raise InputError(f"{stack.path} has {stack.pages} pages, unlike {self.files[0].name}.")
        return stack.page(number - self._starts[index])


def _by_channel(series: Series, parts: list[_Part]) -> PlaneTable:
    """The files' names give the channel, and each file holds one page or a run of them."""
    assert series.channels
    if any(part.table.channels is not None or part.table.doubt for part in parts):
        return PlaneTable(doubt="both their names and their pages have channels", is_tangled=True)
    own = ["".join(parts[series.channels.index(c)].table.names) for c in range(3)]
    names = [colour.name.capitalize() for colour in RGB] if series.names_colours else own
    sizes = [part.pages for part in parts]
    channels = np.repeat(series.channels, sizes)
    if series.numbers is None:  # the files are counted one by one, whatever their channel
        table = from_labels(["RGB"[channel] for channel in channels])
        return replace(table, names=[names["RGB".index(name[0])] for name in table.names])
    if max(sizes) == 1:
        return PlaneTable(
            np.array(series.numbers), channels, names, fixes_colours=series.names_colours
        )
    numbers, ends = [], [0, 0, 0]
    for part, channel in zip(parts, series.channels, strict=True):
        numbers.append(ends[channel] + part.numbers)
        ends[channel] = numbers[-1].max() + 1
    return PlaneTable(np.concatenate(numbers), channels, names, fixes_colours=series.names_colours)


def _end_to_end(series: Series, parts: list[_Part]) -> PlaneTable:
    tables = [part.table for part in parts]
    if series.is_tangled:
        return PlaneTable(doubt=series.doubt, is_tangled=True)
    if all(part.pages == 1 for part in parts):
        labelled = from_labels(["".join(table.names) for table in tables])
        if labelled.channels is not None or labelled.doubt:
            return labelled
        numbers = np.array(series.numbers) if series.numbers else None
        return PlaneTable(numbers, names=labelled.names, page_doubt=series.doubt)
    if colours_of(names := ["".join(table.names) for table in tables]):  # a file for each colour
        return replace(_by_channel(Series(series.files, [0] * 3, [0, 1, 2]), parts), names=names)
    if doubtful := next((table for table in tables if table.doubt), None):
        return PlaneTable(
            doubt=doubtful.doubt, is_tangled=doubtful.is_tangled or doubtful.channels is not None
        )
    channels = [table.channels for table in tables if table.channels is not None]
    if channels and (len(channels) < len(tables) or len({tuple(t.names) for t in tables}) > 1):
        return PlaneTable(doubt="its files differ in their channels", is_tangled=True)
    starts = accumulate((part.numbers.max() + 1 for part in parts), initial=0)
    return replace(
        tables[0],
        numbers=np.concatenate(
            [start + part.numbers for start, part in zip(starts, parts, strict=False)]
        ),
        channels=np.concatenate(channels) if channels else None,
        is_counted=False,
        page_doubt=series.doubt,
    )


def _join_times(parts: list[_Part], restart: bool) -> Ints | None:
    """With `restart`, a file whose clock begins again is taken to follow straight on."""
    joined: list[Ints] = []
    for part in parts:
        if (times := part.times_ns) is None:
            return None
        if restart and joined and len(joined[-1]) > 1 and times[0] <= joined[-1][-1]:
            times = times - times[0] + joined[-1][-1] + int(np.median(np.diff(joined[-1])))
        joined.append(times)
    return np.concatenate(joined)
