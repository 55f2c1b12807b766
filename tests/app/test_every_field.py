"""A frame at every field: its count, instant and colours, and the fall back to fewer."""

import time

import av
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from icmos_app import api
from icmos_app.pipeline.chains import WARM_AGE
from icmos_app.pipeline.denoise import denoising_pipeline
from icmos_app.pipeline.frame import FrameRate
from icmos_app.pipeline.governor import FIRST_REST_CYCLES, JUDGED_CYCLES, Governor
from icmos_drivers.field import Colour, Field, Levels
from icmos_models.evaluation.comparison import LEVELS

LIGHT = (0.6, 0.3, 0.1)


def field(counter, pixels, epoch=0, arrived_s=0.0):
    return Field(pixels, Colour(counter % 3), counter, Levels(0, 1), arrived_s, epoch)


def frames_of(fields, denoiser, rate=FrameRate.EVERY_FIELD):
    pipeline = denoising_pipeline(
        lambda _: (one for one in fields), denoiser, [], False, look_ahead=True, rate=rate
    )
    return list(pipeline.results())


class Echo:
    """Checks that each chain is told the truth about the cycles to come."""

    def __init__(self, look_ahead=0, work_s=0):
        self.look_ahead, self.work_s, self.promised = look_ahead, work_s, []

    def twin(self, _threads):
        return Echo(self.look_ahead, self.work_s)

    def reset(self):
        assert not self.promised

    def __call__(self, fields, elapsed, later):
        assert not self.promised or self.promised[0] == (fields[0, 0, 0], elapsed)
        self.promised = [(coming.fields[0, 0, 0], coming.elapsed) for coming in later]
        time.sleep(self.work_s)
        return fields


@given(
    st.lists(st.sampled_from(["next"] * 5 + ["lose", "break"]), max_size=40),
    st.sampled_from([0, 2]),
)
def test_each_three_neighbours_give_one_frame_in_order_and_in_their_own_colours(steps, look_ahead):
    fields = [
        field(counter, np.full((2, 2), counter, np.float32), steps[: counter + 1].count("break"))
        for counter, step in enumerate(steps)
        if step != "lose"
    ]
    whole = [
        first.counter + 1
        for first, last in zip(fields, fields[2:], strict=False)
        if (last.counter, last.epoch) == (first.counter + 2, first.epoch)
    ]
    frames = frames_of(fields, Echo(look_ahead))
    assert [frame.raw.middle.counter for frame in frames] == whole
    for frame in frames:
        assert (frame.denoised[:, 0, 0] % 3).tolist() == [0, 1, 2]


def test_a_moving_thing_is_shown_at_each_fields_own_instant(denoiser):
    def scene(counter):
        picture = np.full((3, 128, 320), 0.05, np.float32)
        picture[:, 40:88, 20 + 6 * counter :][..., :48] = np.reshape(LIGHT, (3, 1, 1)) + 0.2
        return picture

    frames = frames_of([field(n, scene(n)[n % 3]) for n in range(30)], denoiser)
    assert len(frames) == 28
    for number, frame in enumerate(frames[12:], 13):
        errors = [np.abs(frame.denoised - scene(number + shift)).mean() for shift in (-1, 0, 1)]
        assert errors[1] < 0.5 * min(errors[0], errors[2])


@pytest.mark.parametrize("level", ["paper-high", "tube-bright"])
def test_a_still_scene_does_not_flicker_with_the_colour_phase(denoiser, level):
    rng = np.random.default_rng(0)
    planes = [np.full((96, 128), light, np.float32) for light in LIGHT]
    frames = frames_of(
        [field(n, LEVELS[level].expose(planes[n % 3], rng)) for n in range(92)], denoiser
    )
    shown = 255 * np.array([frame.denoised.mean(axis=(1, 2)) for frame in frames[30:]]) ** (1 / 2.2)
    assert np.ptp(shown.reshape(-1, 3, 3).mean(axis=0), axis=0).max() < 1


def test_the_commands_and_python_give_a_frame_at_every_field(icmos, write_session, tmp_path):
    session = write_session(fields=20, lost={10})
    icmos("denoise", session, "fields.tif", "--every-field")
    icmos("denoise", session, "cycles.tif")
    by_field, by_cycle = (tifffile.imread(tmp_path / f"{n}.tif") for n in ("fields", "cycles"))
    assert (len(by_field), len(by_cycle)) == (20 - 2 - 3, 5)
    np.testing.assert_array_equal(by_field[[0, 3, 6]], by_cycle[:3])
    with api.open_file(session) as video:
        frames = list(video.frames(every_field=True))
    np.testing.assert_allclose([f.denoised.clip(0, 1) for f in frames], by_field / 65535, atol=1e-4)
    middles = [round(30e-9 * (frame.time_ns - frames[0].time_ns)) + 1 for frame in frames]
    assert middles == [n for n in range(1, 19) if abs(n - 10) > 1]

    for options, instants in (((), middles), (("--every-cycle",), [1, 4, 7, 13, 16])):
        icmos("export", session, "movie.mp4", "--force", *options)
        with av.open(tmp_path / "movie.mp4") as movie:
            assert [round(30 * frame.time) + 1 for frame in movie.decode(video=0)] == instants


def test_a_colour_video_keeps_its_own_frames(icmos, write_session, tmp_path):
    icmos("export", write_session(fields=12), "colour.mp4", "--view", "raw", "--every-cycle")
    icmos("export", "colour.mp4", "again.mp4", "--view", "raw")
    with av.open(tmp_path / "again.mp4") as movie:
        assert movie.streams.video[0].frames == 4
    assert "--rate" in icmos.refuses("export", "colour.mp4", "no.mp4", "--every-field")


@given(st.floats(0.01, 3), st.integers(1, 3))
def test_the_governor_settles_on_a_rate_that_the_computer_holds(share_of_a_cycle, cores):
    governor, rates = Governor(), []

    def work_s(frames):
        return share_of_a_cycle * max(1, frames / cores)

    for _ in range(40 * FIRST_REST_CYCLES):
        governor.note(work_s(governor.frames_a_cycle), 1)
        rates.append(governor.frames_a_cycle)
    overloaded = [rate > 1 and work_s(rate) > 1 for rate in rates]
    assert sum(overloaded) <= 7 * JUDGED_CYCLES
    assert work_s(3) > 0.5 or rates[-1] == 3


@pytest.mark.parametrize(("cycle_s", "phases"), [(100, {0, 1, 2}), (1e-5, {0})])
def test_a_stream_gets_more_frames_only_if_there_is_time_for_them(cycle_s, phases):
    fields = [field(n, np.zeros((2, 2)), arrived_s=n * cycle_s / 3) for n in range(180)]
    frames = frames_of(fields, Echo(work_s=1e-3), FrameRate.SUSTAINABLE)
    assert {frame.phase for frame in frames} == phases
    assert sum(frame.phase == 0 for frame in frames) == 60
    assert not any(frame.phase for frame in frames[:WARM_AGE])  # none is shown while it is noisy
