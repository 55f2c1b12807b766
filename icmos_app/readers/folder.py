"""A folder of numbered files, in natural order."""

import re
from bisect import bisect_right
from contextlib import ExitStack
from itertools import accumulate, pairwise
from pathlib import Path

from natsort import natsorted, ns

from icmos_app.errors import InputError
from icmos_app.readers import open_stack, reader_name
from icmos_app.readers.base import Planes, Stack

CHANNEL_LABEL = re.compile(r"(^|[^a-z])(c|ch|channel)[_-]?$")


class FolderStack(Stack):
    format = "folder"

    def _open(self, opened: ExitStack) -> None:
        found = (p for p in self.path.iterdir() if reader_name(p) and not p.name.startswith("."))
        files = natsorted(found, key=lambda path: path.name, alg=ns.IGNORECASE)
        if not files:
            raise InputError(f"The folder {self.path} holds no images.")
        self._current = open_stack(files[0])
        opened.callback(lambda: self._current.close())
        first = self._current
        self._describe(first.height, first.width, first.dtype)
        self.planes_per_page, self.bits = first.planes_per_page, first.bits
        self.is_colour, self.is_encoded = first.is_colour, first.is_encoded
        self.channel_names = first.channel_names
        self._files, doubt = _in_field_order(files, lone_planes=first.count == 1)
        self.doubt = first.doubt or doubt
        # Opening thousands of single pictures would be slow, so each is checked when it is read.
        self._pages = [1 if first.pages == 1 else self._file(n).pages for n in range(len(files))]
        self._starts = [0, *accumulate(self._pages)]
        self.pages = self._starts[-1]

    def _file(self, number: int) -> Stack:
        if self._current.path != self._files[number]:
            following = open_stack(self._files[number])
            self._current.close()
            self._current = following
        file = self._current
        if (file.height, file.width, file.dtype, file.planes_per_page) != (
            self.height,
            self.width,
            self.dtype,
            self.planes_per_page,
        ):
            raise InputError(f"{file.path} differs in size or type from {self._files[0].name}.")
        return file

    def _read_page(self, number: int) -> Planes:
        index = bisect_right(self._starts, number) - 1
        file = self._file(index)
        if file.pages != self._pages[index]:
            raise InputError(f"{file.path} has {file.pages} pages, unlike {self._files[0].name}.")
        return file._read_page(number - self._starts[index])


def _in_field_order(files: list[Path], lone_planes: bool) -> tuple[list[Path], str]:
    """Return the files, and any reason to doubt that each follows the last."""
    if not lone_planes:
        return files, ""
    parts = [re.split(r"(\d+)", path.name.lower()) for path in files]
    for path, split in zip(files, parts, strict=True):
        if split[::2] != parts[0][::2]:
            return files, f"{files[0].name} and {path.name} are not one numbered series"
    numbers = zip(*([int(number) for number in split[1::2]] for split in parts), strict=True)
    varying = [
        (label, column)
        for label, column in zip(parts[0][::2], numbers, strict=False)
        if len(set(column)) > 1
    ]
    channels = [column for label, column in varying if CHANNEL_LABEL.search(label)]
    others = [column for label, column in varying if not CHANNEL_LABEL.search(label)]
    if len(others) > 1:
        return files, "more than one number changes in their names"
    if channels:
        # Micro-Manager names the channel before the time, so natural order would be all reds first.
        keys = list(zip(*others, *channels, strict=True))
        kinds, steps = {key[len(others) :] for key in keys}, {key[: len(others)] for key in keys}
        if len(kinds) != 3 or len(keys) != 3 * len(steps):
            return (
                files,
                f"their names give {len(kinds)} channels over {len(steps)} steps, "
                f"in {len(keys)} files",
            )
        return [path for _, path in sorted(zip(keys, files, strict=True))], ""
    rises = [later - earlier for earlier, later in pairwise(others[0] if others else ())]
    for path, rise in zip(files, rises, strict=False):
        if rise != min(rises):
            return files, f"the numbers skip after {path.name}"
    return files, ""
