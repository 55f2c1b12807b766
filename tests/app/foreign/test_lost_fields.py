"""Time stamps show a lost field, and rounding or lateness is not taken for one."""

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from icmos_app.errors import InputError
from icmos_app.files.lost_fields import find_gaps

SEEDS = st.integers(0, 10**6)
LOSSES = st.sets(st.integers(1, 7).map(lambda n: 25 * n), max_size=3)


def kept(losses, run=1):
    return np.array([n for n in range(200) if not any(0 <= n - start < run for start in losses)])


def check(steps, ms, stated_s=None):
    gaps = find_gaps(np.rint(1e6 * ms).astype(np.int64), stated_s)
    np.testing.assert_array_equal(gaps.rises, np.diff(steps))
    assert gaps.unclear_after is None


@given(st.floats(2.2, 100), st.floats(0, 1), LOSSES, st.integers(1, 4))
def test_stamps_rounded_to_milliseconds(period, start, losses, run):
    steps = kept(losses, run)
    check(steps, np.rint(start + period * steps))


@given(st.floats(1.02, 3), LOSSES)
def test_a_stated_rate_shows_a_loss_through_any_rounding(period, losses):
    steps = kept(losses)
    check(steps, np.rint(period * steps), period / 1e3)


@given(st.floats(0.05, 20), st.sampled_from([1, 15.625, 1000]))
def test_no_rounding_passes_for_a_loss(ticks, tick_ms):
    steps = np.arange(200)
    check(steps, tick_ms * np.floor(ticks * steps))


@given(SEEDS, LOSSES)
def test_stamps_that_come_late_and_catch_up(seed, losses):
    steps, rng = kept(losses), np.random.default_rng(seed)
    late = rng.uniform(0, 2, len(steps))
    late[[10, 60, 110]] += 7
    check(steps, 10 * steps + late)


@given(st.sampled_from([(10, 10, 20), (10, 10, 45), (8, 12, 30), (30, 10, 10)]), LOSSES, SEEDS)
def test_cycles_whose_fields_are_unevenly_spaced(pattern, losses, seed):
    steps = kept(losses)
    late = np.random.default_rng(seed).uniform(0, 0.3, len(steps))
    check(steps, np.cumsum([0, *pattern * 70])[steps] + late)


@given(
    st.lists(st.integers(0, 2**40) | st.integers(0, 30), max_size=30), st.none() | st.floats(0, 1e9)
)
def test_any_stamps_give_a_step_for_each_interval(intervals, stated_s):
    rises = find_gaps(np.cumsum([0, *intervals]), stated_s).rises
    assert len(rises) == len(intervals)
    assert (rises >= 1).all()


@pytest.mark.parametrize("lost", range(1, 12))
def test_a_ser_file_stays_in_step_wherever_it_lost_a_field(ser, fields, shows, lost):
    steps = [n for n in range(13) if n != lost]
    result = shows(ser(fields("RGB" * 5)[steps], [10 * n for n in steps]), frames=3)
    assert f"Lost fields: 1, from after field {lost}." in result.notes


@pytest.mark.parametrize(
    ("name", "rate"), [("a.mkv", 700), ("a.mkv", 30), ("a.avi", 700), ("a.mov", 999)]
)
@pytest.mark.parametrize("lost", [None, 4, 13])
def test_a_video_stays_in_step(video, fields, shows, name, rate, lost):
    steps = [n for n in range(30) if n != lost]
    planes = (fields("RGB" * 10)[steps] >> 4).astype(np.uint8)
    frames = [av.VideoFrame.from_ndarray(plane, "gray") for plane in planes]
    result = shows(
        video(name, frames, "png" if name == "a.mov" else "ffv1", rate, steps),
        9 if lost else 10,
        within=0.005,
    )
    assert result.table.lost == bool(lost)


@pytest.mark.parametrize("pause_ms", [25, 3_600_000.5])
def test_a_pause_that_cannot_be_counted_is_named(ser, fields, read, shows, pause_ms):
    ms = np.cumsum([0, 10, 10.2, 9.8, 10, 10.1, pause_ms, 10, 9.9, 10, 10, 10.1])
    with pytest.raises(InputError, match="time stamps pause after field 6"):
        read(ser(fields(), ms))
    assert shows(ser(fields(), ms), order="RGB").verified == [True, True, False, False]


@pytest.mark.parametrize(
    ("ms", "note"),
    [
        ([5] * 12, ""),
        ([0, 9, 3, *range(20, 29)], "run backwards"),
        ([0] * 5 + [1000] * 7, "too coarse"),
    ],
)
def test_useless_stamps_lose_nothing(ser, fields, shows, ms, note):
    assert note in shows(ser(fields(), ms)).notes
