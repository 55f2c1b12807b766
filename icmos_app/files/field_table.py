"""Works out which plane of a stack each field is, and its colour and time."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from icmos_app.errors import Hinted, InputError, Tell
from icmos_app.files.lost_fields import find_gaps
from icmos_app.files.options import ColourOrder, ImportOptions, letters
from icmos_app.readers.base import Stack
from icmos_app.readers.colour_names import colour_of, colours_of, say_nothing
from icmos_app.readers.plane_table import Ints
from icmos_drivers.field import RGB

ASSUMED_FIELDS_PER_S = 30  # the paper's rig, for a file that holds no times
UNCONFIRMED = "Nothing confirms the order"
LONGEST_GAP = 2**36  # steps, so that their sum fits 64 bits


@dataclass(frozen=True, slots=True)
class FieldTable:
    """Each array has an entry for each field, in time order."""

    planes: Ints
    steps: Ints  # of the filter, so a lost field leaves a gap; its colour is `order[step % 3]`
    verified: NDArray[np.bool]
    seconds: NDArray[np.float64]  # from the first field
    start_ns: int  # its Unix time, or 0
    is_timed: bool  # or else the rate is assumed
    order: ColourOrder
    has_fixed_colours: bool  # so that `order` says only which was taken first
    repeats: int = 1  # each picture of a camera with no filter has a cycle of three to itself

    @property
    def lost(self) -> int:
        return (int(self.steps[-1] - self.steps[0]) + 1 - len(self.steps)) // self.repeats

    @property
    def fields_per_s(self) -> float:
        """Up to the first field of the last time, since a colour page's three share theirs."""
        last = np.searchsorted(self.seconds, self.seconds[-1])
        steps = (self.steps[last] - self.steps[0]) / self.repeats
        return float(steps / self.seconds[last]) if last else 0


@dataclass(frozen=True, slots=True)
class _Placing:
    steps: Ints  # of each plane, as stored
    named: ColourOrder | None = None  # the order that the file's own names give
    doubt: str = ""
    sure_until: float = math.inf  # the last step before a pause of unknown length


def field_table(stack: Stack, options: ImportOptions, tell: Tell) -> FieldTable:
    """Refuses, naming the cause, where the colours could be wrong and no order is given."""
    table, given = stack.table, options.colours
    if options.mono and stack.planes_per_page != 3:
        raise InputError(f"{stack.path} is not stored as colour, so its pages are fields already.")
    if options.grey:
        return _grey_table(stack, options, tell)
    if table.is_tangled:
        raise unclear(stack, table.doubt, "Save them in the order red, green, blue, red and so on.")
    per_page = 1 if options.mono else stack.planes_per_page
    is_fixed = stack.is_colour if per_page == 3 else table.fixes_colours
    if table.channels is not None and per_page == 1:
        placing = _by_channel(stack, given if is_fixed else None)
    else:
        placing = _by_count(stack, per_page, tell)
    if doubt := table.doubt or placing.doubt:
        if not given:
            advice = "If they do run in threes, give their order."
            raise unclear(stack, doubt, advice, "--order RGB is the usual one.")
        tell(f"Taking the fields in the order given, though {doubt}.")

    planes = np.argsort(placing.steps, kind="stable")[options.offset :]
    if options.offset < 0 or not len(planes) or (is_fixed and options.offset % 3):
        raise InputError(
            f"From 0 to {len(placing.steps) - 1} fields can be skipped before the first, "
            "and in a colour file only a multiple of 3."
        )
    origin = int(placing.steps[planes[0]]) if options.offset else 0
    origin -= origin % 3 if is_fixed else 0  # or a lost field would shift the colours
    steps = placing.steps[planes] - origin
    order, verified = (given or placing.named or RGB), not stack.assumes_colours or bool(given)
    if not is_fixed:
        order, verified = _choose_order(stack, options, placing.named, origin, tell)
    elif per_page == 3:  # a page is stored red, green, blue, whichever was taken first
        planes = planes - planes % 3 + np.array(order)[planes % 3]
    seconds, start_ns = _times(stack, planes // per_page, steps, options.rate, per_page)
    return FieldTable(
        3 * planes + 1 if options.mono else planes,
        steps,
        (steps <= placing.sure_until - origin) & (verified and not stack.stated.unverified),
        (steps - steps[0]) / ASSUMED_FIELDS_PER_S if seconds is None else seconds,
        start_ns,
        seconds is not None,
        order,
        is_fixed,
    )


def _grey_table(stack: Stack, options: ImportOptions, tell: Tell) -> FieldTable:
    """Each picture between its neighbours. At an end or a gap, one stands in for the other."""
    table = stack.table
    if why := table.doubt or (table.channels is not None and "it has several channels"):
        raise InputError(f"{stack.path} is not one series of grey pictures: {why}.")
    if stack.planes_per_page > 1 and not stack.is_colour:
        raise InputError(
            f"{stack.path} has {stack.planes_per_page} samples a pixel, so it is not grey."
        )
    steps = _by_count(stack, 1, tell).steps
    pages = np.argsort(steps, kind="stable")[options.offset :]
    if options.offset < 0 or not len(pages):
        raise InputError(f"From 0 to {len(steps) - 1} pictures can be skipped before the first.")
    steps = steps[pages] - steps[pages[0]]
    own, joined = np.arange(len(pages)), np.diff(steps) == 1
    back, on = np.append(False, joined).astype(int), np.append(joined, False).astype(int)
    cycles = np.column_stack([own - np.where(back, 1, -on), own, own + np.where(on, 1, -back)])
    seconds, start_ns = _times(stack, pages, steps, options.rate, 1)
    return FieldTable(
        pages[cycles].ravel() * stack.planes_per_page + stack.planes_per_page // 2,
        (3 * steps[:, None] + np.arange(3)).ravel(),
        np.ones(cycles.size, bool),
        (steps / ASSUMED_FIELDS_PER_S if seconds is None else seconds).repeat(3),
        start_ns,
        seconds is not None,
        RGB,
        has_fixed_colours=True,
        repeats=3,
    )


def _choose_order(
    stack: Stack, options: ImportOptions, named: ColourOrder | None, origin: int, tell: Tell
) -> tuple[ColourOrder, bool]:
    """The order from step `origin` on, and whether the file or the user has confirmed it."""
    shown_as = stack.table.shown_as if stack.table.channels is not None else None
    hinted = named or (shown_as and _in_time(stack, shown_as))
    own = (hinted * 2)[origin % 3 :][:3] if hinted else RGB
    order = options.colours or own
    if named and order != own:
        tell(f"Taking the order as {letters(order)}, though the file's names give {letters(own)}.")
    verified = bool((named and order == own) or (options.order and not options.order_is_trial))
    if not verified:
        taken = f"{UNCONFIRMED} {letters(order)}, so the colours are unverified."
        tell(Hinted(taken, "--order confirms or changes it."))
    return order, verified


def _by_channel(stack: Stack, order: ColourOrder | None) -> _Placing:
    """`order` is for channels that are red, green and blue, and says which came first."""
    table = stack.table
    assert table.channels is not None
    assert table.numbers is not None
    places = np.argsort(order or _channels_in_time(stack))
    steps = 3 * (table.numbers - table.numbers.min()) + places[table.channels]
    if len(np.unique(steps)) < len(steps):
        raise unclear(stack, "two of them claim the same channel and time", "Save them again.")
    colours = colours_of(table.names)
    if colours is None and not say_nothing(table.names):
        return _Placing(steps, None, f"its channels are called {', '.join(table.names)}")
    return _Placing(steps, colours and _in_time(stack, colours))


def _in_time(stack: Stack, colours: ColourOrder) -> ColourOrder:
    return tuple(colours[channel] for channel in _channels_in_time(stack))


def _channels_in_time(stack: Stack) -> list[int]:
    """A file may list its channels in one order, and have taken them in another."""
    table, times = stack.table, stack.times_ns
    if times is None or table.numbers is None or table.channels is None:
        return [0, 1, 2]
    numbers, counts = np.unique(table.numbers, return_counts=True)
    pages = np.flatnonzero(table.numbers == numbers[np.argmax(counts == 3)])
    taken = table.channels[pages[np.lexsort((table.channels[pages], times[pages]))]].tolist()
    return list(taken) if sorted(taken) == [0, 1, 2] else [0, 1, 2]


def _by_count(stack: Stack, per_page: int, tell: Tell) -> _Placing:
    """Where only counting says which colour a plane is."""
    table, doubt, sure_until = stack.table, "", math.inf
    numbers = np.arange(stack.pages) if table.numbers is None else table.numbers
    in_turn = np.argsort(numbers, kind="stable")
    rises = np.diff(numbers[in_turn])
    if table.channels is not None or not ((rises > 0) & (rises < LONGEST_GAP)).all():
        in_turn, rises = np.arange(stack.pages), np.ones_like(rises)
        doubt = "its pages are not numbered as one series"
    if stack.times_ns is not None and not (table.is_counted or table.doubt):
        stamps = f"The time stamps in {stack.path.name}"
        if (np.diff(times := stack.times_ns[in_turn]) < 0).any():
            tell(f"{stamps} run backwards, so they are not used.")
        else:
            gaps = find_gaps(times, stack.stated.interval_s)
            rises = np.maximum(rises, gaps.rises)
            if per_page == 1 and (page := gaps.unclear_after) is not None:
                doubt = (
                    f"its time stamps pause after field {page + 1}, for no clear number of fields"
                )
                sure_until = int(rises[:page].sum())
            elif per_page == 1 and gaps.is_blind:
                tell(f"{stamps} are too coarse or uneven to show a lost field.")
    steps = np.empty(stack.pages, np.int64)
    steps[in_turn] = np.cumsum(np.concatenate([[0], rises]))
    if per_page == 1:
        doubt = table.page_doubt or doubt
        if len(table.names) == 1 and colour_of(table.names[0]) is not None:
            doubt = f"its only channel is called {table.names[0]}"
    elif per_page != 3 and stack.pages > 1:
        doubt = f"they run {stack.pages} pages x {per_page} samples"
    return _Placing(
        (per_page * steps[:, None] + np.arange(per_page)).ravel(), None, doubt, sure_until
    )


def _times(
    stack: Stack, pages: Ints, steps: Ints, rate: float | None, per_page: int
) -> tuple[NDArray[np.float64] | None, int]:
    """Each field's seconds from the first, if anything gives them, and the first's Unix time."""
    times = None if stack.times_ns is None else stack.times_ns[pages]
    start_ns = int(times[0]) if times is not None and stack.is_dated else 0
    if rate:
        return (steps - steps[0]) / rate, start_ns
    if times is not None and (np.diff(times) >= 0).all() and times[-1] > times[0]:
        return (times - times[0]) / 1e9, start_ns
    if 0 < (interval_s := stack.stated.interval_s or 0) < 1e6:
        per_interval = per_page if stack.table.channels is None else 3
        return (steps - steps[0]) * interval_s / per_interval, start_ns
    return None, start_ns


def unclear(stack: Stack, why: str, advice: str, hint: str = "") -> InputError:
    return InputError(
        Hinted(
            f"It is unclear which planes of {stack.path} are which colour: {why}. {advice}", hint
        )
    )
