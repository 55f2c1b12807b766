"""Finds lost pages from time stamps, which may be rounded, late, or uneven within each cycle."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from icmos_app.readers.plane_table import Ints

MILLISECOND_NS, WINDOWS_TICK_NS, SECOND_NS = 10**6, 15_625_000, 10**9
NEIGHBOURS = 8  # stamps on each side of a gap, among which some came on time
MOST_LOST = 0.25  # share of the intervals; more long ones than that are the clock's doing
ON_THE_BEAT = 0.15  # of a period, beyond what the stamps scatter by


@dataclass(frozen=True, slots=True)
class Gaps:
    rises: Ints  # steps from each page to the next, which is 1 where none was lost
    unclear_after: int | None = None  # the first page before a pause that cannot be counted
    is_blind: bool = False  # the stamps are too coarse or uneven to show one lost page


def find_gaps(times_ns: Ints, stated_s: float | None = None) -> Gaps:
    """The times never fall. `stated_s` is the interval that the file claims."""
    intervals = np.diff(times_ns)
    unbroken = np.ones(len(intervals), np.int64)
    if len(intervals) < 2 or not np.ptp(intervals):
        return Gaps(unbroken)
    usual = float(np.sort(intervals)[(len(intervals) - 1) // 2])
    tick = _tick(intervals, usual)
    times = (times_ns - times_ns[0]).astype(np.float64)
    found = _on_stated_beat(times, 1e9 * (stated_s or 0), tick) or _in_threes(intervals, tick)
    if found:
        return found
    if not usual:
        return Gaps(unbroken, is_blind=True)
    ordinary = intervals[intervals <= usual + max(usual / 2, tick)]
    scatter = max(tick, float(np.percentile(np.abs(ordinary - ordinary.mean()), 95)))
    return _against_neighbours(times, float(ordinary.mean()), scatter, len(ordinary))


def _tick(intervals: Ints, usual: float) -> float:
    """What the stamps were rounded to."""
    common = float(np.gcd.reduce(intervals))
    # On an exact clock, what all the intervals share is the period itself.
    if common > MILLISECOND_NS and (common == SECOND_NS or _are_many(intervals != usual)):
        return common
    ticks = np.rint(intervals / WINDOWS_TICK_NS)
    off_tick = float(np.abs(intervals - ticks * WINDOWS_TICK_NS).max())
    if off_tick <= MILLISECOND_NS and np.count_nonzero(ticks != 1) > 1 and ticks.any():
        return WINDOWS_TICK_NS + off_tick
    return common if common <= MILLISECOND_NS else 0


def _are_many(odd: NDArray[np.bool]) -> bool:
    return bool(odd.sum() > max(2, MOST_LOST * len(odd)))


def _on_stated_beat(times: NDArray[np.float64], period: float, tick: float) -> Gaps | None:
    """With the true period, even rounding that is nearly as long hides no loss."""
    if not max(tick, 1) <= period < 1e18:
        return None
    steps = np.rint(times / period)
    rises, errors = np.diff(steps).astype(np.int64), times - steps * period
    fits = np.ptp(errors) <= min(tick, MILLISECOND_NS) + 1e-3 * period and rises.min() == 1
    return Gaps(rises) if fits and not _are_many(rises > 1) and not _is_every_third(rises) else None


def _is_every_third(rises: Ints) -> bool:
    long = np.flatnonzero(rises > 1)
    return len(long) > 1 and np.median(np.diff(long)) == 3


def _in_threes(intervals: Ints, tick: float) -> Gaps | None:
    """Where each colour has its own exposure, or the rig rests between cycles."""
    if len(intervals) < 6:
        return None
    triples = np.lib.stride_tricks.sliding_window_view(intervals, 3).astype(np.float64)
    slack = tick + ON_THE_BEAT * np.percentile(intervals, 20)
    changes = np.abs(triples[3:] - triples[:-3]).max(axis=1)
    is_uneven = np.ptp(triples[3:], axis=1) > tick + 3 * (slack - tick) + 2 * changes
    repeats = np.flatnonzero((changes <= slack) & is_uneven)
    if len(repeats) < len(changes) / 3 or not len(repeats):
        return None
    start = int(repeats[0])
    later = _follow(intervals[start:], triples[start])
    earlier = _follow(intervals[:start][::-1], triples[start][::-1])[::-1]
    rises, misses = np.array([*earlier, *later]).T
    unclear = np.flatnonzero(misses > 2 * slack)
    if _are_many(misses > slack):
        return None
    rises[unclear] = 1
    return Gaps(rises.astype(np.int64), int(unclear[0]) if len(unclear) else None)


def _follow(intervals: Ints, pattern: NDArray[np.float64]) -> list[tuple[int, float]]:
    """For each interval, the steps of the pattern that come nearest to it, and by how much."""
    reaches = [np.cumsum(np.roll(pattern, -phase)).tolist() for phase in range(3)]
    cycle, phase, found = reaches[0][2], 0, []
    for interval in intervals.tolist():
        whole = int(interval // cycle)
        miss, steps = min(
            (abs(cycles * cycle + reach - interval), 3 * cycles + n)
            for cycles in (max(0, whole - 1), whole)
            for n, reach in enumerate(reaches[phase], start=1)
        )
        found.append((steps, miss))
        phase = (phase + steps) % 3
    return found


def _against_neighbours(
    times: NDArray[np.float64], period: float, scatter: float, known: int
) -> Gaps:
    """A late stamp is followed by early ones, whereas a loss makes every later stamp late."""
    intervals, is_coarse = np.diff(times), 1.1 * scatter >= period
    is_blind = scatter > period / 2
    rises = np.ones(len(intervals), np.int64)
    longest = 2 * (period + scatter) if is_coarse else min(1.5 * period, 2 * period - scatter)
    lateness = times - period * np.arange(len(times))
    unclear, settled = np.zeros(len(intervals), bool), 0
    for page in np.flatnonzero(intervals >= longest).tolist():
        before = lateness[max(settled, page + 1 - NEIGHBOURS) : page + 1]
        after = lateness[page + 1 : page + 1 + NEIGHBOURS]
        shift = after.min() - before.min()
        least = max((1 - ON_THE_BEAT) * period - scatter, (period + scatter) / 2)
        if min(shift, np.median(after) - np.median(before)) < least:
            is_blind |= bool(shift > period / 2)
            continue
        if min(len(before), len(after)) < 3 and shift < 3 * scatter:  # too few to tell from chance
            is_blind = True
            continue
        settled = page + 1
        lost = max(1, round(min(shift, intervals[page] - period + scatter) / period))
        drift = lost * scatter / known  # from what the period itself is not known by
        if (
            is_coarse
            or abs(shift - lost * period) > ON_THE_BEAT * period + scatter
            or drift > period / 4
        ):
            unclear[page] = True
        else:
            rises[page] += lost
    if _are_many(unclear):
        return Gaps(np.ones_like(rises), is_blind=True)
    if _are_many(rises > 1):  # losses, or a rhythm of the rig's own
        return Gaps(rises, int(np.argmax(rises > 1)))
    return Gaps(rises, int(np.argmax(unclear)) if unclear.any() else None, is_blind)
