"""What Micro-Manager writes of each image, in a TIFF or in NDTiff."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from icmos_app.readers.base import Stack
from icmos_app.readers.entries import finite, nanoseconds
from icmos_app.readers.plane_table import PlaneTable, from_labels, from_places

_LETTERS = {"position": "P", "time": "T", "z": "Z", "channel": "C"}  # slowest first
_INDICES = {
    "PositionIndex": "position",
    "FrameIndex": "time",
    "SliceIndex": "z",
    "ChannelIndex": "channel",
}

Place = Mapping[str, int | str]


@dataclass(frozen=True, slots=True)
class ImageTags:
    """The little that is needed, since each image lists every setting of the microscope."""

    place: Place
    channel: str
    seconds: float | None
    bits: float | None

    @classmethod
    def of(cls, tags: Mapping[str, Any], place: Place | None = None) -> Self:
        indices = {axis: int(tags[key]) for key, axis in _INDICES.items() if key in tags}
        elapsed_ms = finite(tags.get("ElapsedTime-ms"))
        return cls(
            place or tags.get("Axes") or indices,
            str(tags.get("Channel", "")),
            None if elapsed_ms is None else elapsed_ms / 1e3,
            finite(tags.get("BitDepth")),
        )


def describe(stack: Stack, images: Sequence[ImageTags], summary: Mapping[str, Any]) -> None:
    """Set the stack's depth, times and table, as far as these say more than it knows."""
    stack.stated.bits = (
        int(images[0].bits or finite(summary.get("BitDepth")) or 0) or stack.stated.bits
    )
    if (times_ns := nanoseconds([image.seconds for image in images])) is not None:
        stack.times_ns = times_ns
    table = stack.table
    if any(image.place for image in images):
        table = _table(images, [str(name) for name in summary.get("ChNames") or ()])
        if table.channels is not None and not any(table.names):
            table = replace(table, names=stack.table.names)
    if table.channels is None and not table.doubt:
        labelled = from_labels([image.channel for image in images])
        if labelled.channels is not None or labelled.doubt:
            table = labelled
        elif any(labelled.names):
            table = replace(table, names=labelled.names)
    stack.table = table


def _table(images: Sequence[ImageTags], names: list[str]) -> PlaneTable:
    axes, found = [], {axis for image in images for axis in image.place}
    for axis in [*sorted(found - _LETTERS.keys()), *(a for a in _LETTERS if a in found)]:
        values = [image.place.get(axis, 0) for image in images]
        if all(isinstance(value, int) for value in values):
            places = list(map(int, values))
            if axis == "channel" and not names:
                own = {place: image.channel for place, image in zip(places, images, strict=True)}
                names = [own.get(n, "") for n in range(min(max(own), len(images)) + 1)]
        else:
            # In the order taken, unless the summary lists them: the first may have been lost.
            listed = names if axis == "channel" else []
            ranks = {name: n for n, name in enumerate(dict.fromkeys([*listed, *map(str, values)]))}
            places = [ranks[str(value)] for value in values]
            names = list(ranks) if axis == "channel" else names
        axes.append((_LETTERS.get(axis, axis), places))
    return from_places(axes, names)
