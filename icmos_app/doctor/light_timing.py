"""Finds from a probe's pictures when the light really changed after each of the filter's steps."""

from dataclasses import dataclass, replace
from itertools import combinations, pairwise

import numpy as np

from icmos_app.doctor.light_probe import Probe, Values
from icmos_drivers.field import Colour

LONGEST_LAG_S, LAGS_PER_DWELL, COARSE_LAGS_PER_DWELL = 4.0, 20, 3
GROWTHS = [percent / 100 for percent in range(2, 60)]  # of a delay, as a share of the time passed
CLEAN = 0.02  # the share of the last colour that a settled picture may hold
NOISE_WIDTHS = 4.5
ROUGHEST = 0.3  # noise, as a share of a change, beyond which it cannot be timed at all
DISTINCT = 30.0  # squared standard errors between two colours' pictures
HELD = (0.3, 0.85)  # the part of a step, after its lag, in which the light is taken as steady


@dataclass(frozen=True, slots=True)
class Change:
    """Frame times, counted from the filter's answer unless it says otherwise."""

    unchanged_until_s: float  # counted from the command
    unclean_until_s: float
    clean_from_s: float
    noise: float  # the least share of the last colour that would have been seen


@dataclass(frozen=True, slots=True)
class Light:
    lag_s: float  # from a step until the pictures are half way through it
    lag_growth_s: float  # from the first half of the probe to the second
    pictures: Values  # (3, blocks): each colour's steady thumbnail
    alike: list[tuple[Colour, Colour]]  # colours whose pictures cannot be told apart
    flicker: float  # how far the steady light swings, as a share of itself
    change: Change | None  # the worst of all; None where the noise hides it


def analyse(probe: Probe, may_queue: bool) -> Light:
    light = _analyse_steady(probe)
    if len(light.alike) < len(Colour) or not may_queue:
        return light
    # A queue that keeps growing stretches the pattern, so that it matches at no one delay.
    age_s = probe.times_s - probe.times_s[0]
    shrunk = {share: replace(probe, times_s=probe.times_s - share * age_s) for share in GROWTHS}
    share = max(GROWTHS, key=lambda share: _best_lag(shrunk[share], COARSE_LAGS_PER_DWELL)[0])
    stretched, growth_s = _analyse_steady(shrunk[share]), share * age_s[-1] / 2
    if len(stretched.alike) > 1:
        return light
    return replace(stretched, lag_s=stretched.lag_s + 2 * growth_s, lag_growth_s=growth_s)


def _analyse_steady(probe: Probe) -> Light:
    _, lag_s = _best_lag(probe, LAGS_PER_DWELL)
    half = len(probe.times_s) // 2
    early_s, late_s = (
        _best_lag(probe, LAGS_PER_DWELL, part)[1] for part in (slice(half), slice(half, None))
    )
    held = _held(probe, lag_s)
    if not all(held):  # the pattern matched nowhere
        return Light(lag_s, 0, np.empty(0), list(combinations(Colour, 2)), 0, None)
    views = _views(probe.thumbnails)
    alike = [
        (one, other)
        for one, other in combinations(Colour, 2)
        if all(_distance(view, held[one], held[other]) < DISTINCT for view in views)
    ]
    steady = [np.concatenate(frames) for frames in held]
    changes = [
        _time_changes(replace(probe, thumbnails=view), steady, lag_s, alike) for view in views
    ]
    return Light(
        lag_s,
        late_s - early_s,
        np.array([probe.thumbnails[rows].mean(axis=0) for rows in steady]),
        alike,
        _flicker([probe.thumbnails[rows] for rows in steady]),
        min(filter(None, changes), key=lambda change: change.noise, default=None),
    )


def _views(thumbnails: Values) -> list[Values]:
    """Flicker scales a whole picture, and so leaves its pattern; a grey wall has only its level."""
    return [thumbnails, thumbnails / np.maximum(thumbnails.mean(axis=1, keepdims=True), 1e-6)]


def _flicker(steady: list[Values]) -> float:
    """Alternate blocks share the light's swing, but not their noise."""
    halves = [np.stack([view[:, ::2].mean(axis=1), view[:, 1::2].mean(axis=1)]) for view in steady]
    swings = [half / np.maximum(half.mean(axis=1, keepdims=True), 1e-6) - 1 for half in halves]
    shared = np.concatenate(swings, axis=1).prod(axis=0)
    sure = shared.mean() - NOISE_WIDTHS * shared.std() / np.sqrt(len(shared))
    return float(np.sqrt(2 * shared.mean())) if sure > 0 else 0.0


def differs_by_turn(thumbnails: Values, turn: int) -> bool:
    """Whether the frames of a self-stepping filter fall into three distinct sets."""
    whole = np.flatnonzero(~np.isnan(thumbnails[:, 0]))
    sets = [list(whole[whole % turn == place, None]) for place in range(turn)]
    return any(_distance(thumbnails, *pair) >= DISTINCT for pair in combinations(sets, 2))


def _best_lag(probe: Probe, per_dwell: int, chosen: slice = slice(None)) -> tuple[float, float]:
    """How well the commanded colours explain the pictures at best, and at what delay."""
    answered_s = [step.answered_s for step in probe.steps]
    colours = np.array([step.colour for step in probe.steps])
    times_s, pictures = probe.times_s[chosen], np.hstack(_views(probe.thumbnails[chosen]))
    pictures = (pictures - pictures.mean(axis=0)) / (pictures.std(axis=0) + 1e-9)

    lags_s = np.arange(0, LONGEST_LAG_S, probe.dwell_s / per_dwell)
    edges = np.searchsorted(times_s, lags_s[:, None] + [*answered_s, np.inf])  # (lags, steps + 1)
    totals = np.cumsum(np.insert(pictures, 0, 0, axis=0), axis=0)
    sums, counts = np.diff(totals[edges], axis=1), np.diff(edges, axis=1)
    explained = np.zeros(len(lags_s))
    for colour in Colour:
        own = colours == colour
        explained += (sums[:, own].sum(axis=1) ** 2).sum(axis=1) / counts[:, own].sum(axis=1).clip(
            1
        )
    return max(zip(explained.tolist(), lags_s.tolist(), strict=True))


def _held(probe: Probe, lag_s: float) -> list[list[np.ndarray]]:
    """For each colour, and each step to it, the frames in which it was steady."""
    held: list[list[np.ndarray]] = [[] for _ in Colour]
    for step, following in pairwise(probe.steps):
        part = (probe.times_s - lag_s - step.answered_s) / (following.sent_s - step.answered_s)
        rows = np.flatnonzero((part > HELD[0]) & (part < HELD[1]))
        if len(rows):
            held[step.colour].append(rows)
    return held


def _distance(view: Values, one: list[np.ndarray], other: list[np.ndarray]) -> float:
    """Between two colours. Whole steps are compared, since a step's frames share any drift."""
    if min(len(one), len(other)) < 2:
        return 0.0
    sets = [np.array([view[rows].mean(axis=0) for rows in steps]) for steps in (one, other)]
    error = sum(means.var(axis=0, ddof=1) / len(means) for means in sets)
    difference = sets[0].mean(axis=0) - sets[1].mean(axis=0)
    squares = difference**2 / (error + (1e-4 * np.abs(view).mean()) ** 2 + 1e-12)
    return float(np.percentile(squares, 75))


def _time_changes(
    probe: Probe, steady: list[np.ndarray], lag_s: float, alike: list[tuple[Colour, Colour]]
) -> Change | None:
    changes: dict[tuple[Colour, Colour], list[Change]] = {}
    for last, step, following in zip(probe.steps, probe.steps[1:], probe.steps[2:], strict=False):
        pair = (last.colour, step.colour)
        if tuple(sorted(pair)) in alike:
            continue
        progress, noise = _progress(probe.thumbnails, steady[last.colour], steady[step.colour])
        if noise > ROUGHEST:
            return None
        start_s = (last.answered_s + step.sent_s) / 2 + lag_s
        end_s = step.answered_s + lag_s + HELD[1] * (following.sent_s - step.answered_s)
        near = (probe.times_s > start_s) & (probe.times_s < end_s)
        if end_s > probe.times_s[-1] or near.sum() < 2:
            continue
        times_s, progress = probe.times_s[near], progress[near]
        # A run of two ends the search, so that something passing by later is not taken for it.
        done, begun = np.abs(1 - progress) <= noise, np.abs(progress) > noise
        first_clean = next(iter(np.flatnonzero(done & np.append(done[1:], True))), len(done) - 1)
        unchanged = np.flatnonzero(~begun[:first_clean])
        changes.setdefault(pair, []).append(
            Change(
                times_s[unchanged[-1]] - step.sent_s if len(unchanged) else -np.inf,
                times_s[first_clean - 1] - step.answered_s if first_clean else -np.inf,
                times_s[first_clean] - step.answered_s,
                noise,
            )
        )
    kinds = [_sharpest(repeats) for repeats in changes.values()]
    if not kinds:
        return None
    return Change(
        float(np.median([kind.unchanged_until_s for kind in kinds])),
        max(kind.unclean_until_s for kind in kinds),
        max(kind.clean_from_s for kind in kinds),
        max(kind.noise for kind in kinds),
    )


def _sharpest(repeats: list[Change]) -> Change:
    """Each repeat of one change brackets it between two frames, at another phase."""
    unclean_s = max(change.unclean_until_s for change in repeats)
    return Change(
        max(change.unchanged_until_s for change in repeats),
        unclean_s,
        min(change.clean_from_s for change in repeats if change.clean_from_s > unclean_s),
        repeats[0].noise,
    )


def _progress(view: Values, old: np.ndarray, new: np.ndarray) -> tuple[Values, float]:
    """Each frame's place from the old colour, 0, to the new, 1, and the least that shows."""
    start, change = np.median(view[old], axis=0), np.median(view[new], axis=0)
    change -= start
    # Blocks in which something moves count for less.
    scatter = view[old].var(axis=0) + view[new].var(axis=0)
    weights = change / (scatter + np.median(scatter) + 1e-12)
    progress = (view - start) @ weights / max(change @ weights, 1e-12)
    spread = max(np.median(np.abs(progress[old])), np.median(np.abs(1 - progress[new])))
    return progress, max(CLEAN, NOISE_WIDTHS * 1.48 * float(spread))
