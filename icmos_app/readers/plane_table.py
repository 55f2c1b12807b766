"""Where a file says that each of its pages belongs: at which step, and in which channel."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from icmos_app.readers.colour_names import colour_of, say_nothing
from icmos_drivers.field import Colour

Ints = NDArray[np.int64]

MOST_PAGES = 5_000_000
MOST_NAMED = 6  # channels, in a message


@dataclass(frozen=True, slots=True)
class PlaneTable:
    """The empty table is for pages that simply follow each other."""

    numbers: Ints | None = None  # each page's place in the count; of cycles, if it has channels
    channels: Ints | None = None  # each page's, from 0 to 2, where there are three
    names: Sequence[str] = ()  # of the channels
    shown_as: tuple[Colour, ...] | None = None  # a hint only, since programs choose it unasked
    fixes_colours: bool = False  # the channels are red, green and blue, whichever came first
    is_counted: bool = False  # by the camera, so that the numbers show every loss
    doubt: str = ""  # why its planes may not be one run of cycles
    is_tangled: bool = False  # so that no order of colours can settle the doubt
    page_doubt: str = ""  # why its pages may not follow on, which matters unless each is a cycle


NO_TABLE = PlaneTable()


def from_shape(axes: str, shape: Sequence[int], names: Sequence[str] = ()) -> PlaneTable:
    """For pages that fill an array, whose last axis changes fastest."""
    if math.prod(shape) > MOST_PAGES:
        raise ValueError
    places = np.indices(shape).reshape(len(shape), math.prod(shape))
    return from_places(list(zip(axes, places, strict=True)), names)


def from_places(axes: Sequence[tuple[str, ArrayLike]], names: Sequence[str] = ()) -> PlaneTable:
    """Each axis comes with every page's index along it. "C" is the channel, and "Q" is unnamed."""
    given = [(axis, np.asarray(places, np.int64)) for axis, places in axes]
    long = [(axis, places, n) for axis, places in given if (n := len(np.unique(places))) > 1]
    runs = "they run " + " x ".join(f"{length} {axis}" for axis, _, length in long)
    channel = next((n for n, (axis, *_) in enumerate(long) if axis == "C"), None)
    if channel is None and len(long) == 2 and long[1][2] == 3 and long[1][0] not in "TZ":
        channel = 1
    if channel is None:
        used = next((places[0] for axis, places in given if axis == "C"), 0)
        table = PlaneTable(names=names[used : used + 1])
        if len(long) > 1:
            return replace(table, doubt=runs)
        return replace(table, numbers=long[0][1] - long[0][1].min()) if long else table

    _, places, length = long.pop(channel)
    if length != 3:
        one_after_another = bool(long and (np.diff(places) >= 0).all())
        return PlaneTable(names=names, doubt=runs, is_tangled=one_after_another)
    kinds, channels = np.unique(places, return_inverse=True)
    named = [names[kind] for kind in kinds] if 0 <= kinds[0] <= kinds[-1] < len(names) else []
    if len(long) > 1:
        steps = np.column_stack([places for _, places, _ in long])
        return PlaneTable(
            np.unique(steps, axis=0, return_inverse=True)[1].ravel(), channels, named, doubt=runs
        )
    numbers = long[0][1] - long[0][1].min() if long else np.zeros_like(channels)
    return PlaneTable(numbers, channels, named)


def from_labels(labels: Sequence[str]) -> PlaneTable:
    """For pages that each name their channel, but not their cycle."""
    by_label = {label: colour_of(label) for label in labels}
    colours = [colour for label in labels if (colour := by_label[label]) is not None]
    if len(by_label) == 1:
        return PlaneTable(names=labels[:1])
    if len(colours) < len(labels) or len(set(colours)) != 3:
        called = f"its channels are called {', '.join(list(by_label)[:MOST_NAMED])}"
        return PlaneTable(doubt="" if say_nothing(list(by_label)) else called)
    changes = Counter(pair for pair in pairwise(colours) if pair[0] != pair[1])
    turn = (
        1
        if 2 * sum(n for (a, b), n in changes.items() if (b - a) % 3 == 1) >= changes.total()
        else -1
    )
    channels = (turn * (np.array(colours, np.int64) - colours[0])) % 3
    names = [Colour((colours[0] + turn * channel) % 3).name.capitalize() for channel in range(3)]
    if changes.total() == 2:  # all of one colour before the next
        numbers = (np.cumsum(channels[:, None] == range(3), axis=0) - 1)[
            np.arange(len(labels)), channels
        ]
    else:
        numbers = np.cumsum(np.diff(channels, prepend=-1) <= 0)
    return PlaneTable(numbers, channels, names)
