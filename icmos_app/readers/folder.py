"""A folder of numbered files, in natural order."""

from bisect import bisect_right
from contextlib import ExitStack
from itertools import accumulate

from natsort import natsorted, ns

from icmos_app.errors import InputError
from icmos_app.readers import open_stack, reader_name
from icmos_app.readers.base import Planes, Stack
from icmos_app.readers.file_names import arrange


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
        self.simulated, self.verified = first.simulated, first.verified
        self.channel_names = first.channel_names
        series = arrange(files, single_pages=first.pages == 1)
        self._files, self.page_steps, self.page_doubt = series.files, series.steps, series.doubt
        self.doubt = series.doubt if series.is_tangled else first.doubt
        self.is_tangled = series.is_tangled or first.is_tangled
        self.is_colour |= series.names_colours
        # Opening thousands of single pictures would be slow, so each is checked when it is read.
        pages = [1 if first.pages == 1 else self._file(n).pages for n in range(len(files))]
        self._starts = [0, *accumulate(pages)]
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
        if file.pages != self._starts[index + 1] - self._starts[index]:
            raise InputError(f"{file.path} has {file.pages} pages, unlike {self._files[0].name}.")
        return file._read_page(number - self._starts[index])
