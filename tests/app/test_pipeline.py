import threading
from itertools import count

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from icmos_app.pipeline.channel import Channel
from icmos_app.pipeline.denoise import denoising_pipeline
from icmos_app.pipeline.pixels import to_16_bit, to_screen
from icmos_app.pipeline.runner import Pipeline, Stage
from icmos_drivers.field import Colour, Field, Levels

PASS = Stage("acquire", lambda item: item)


def numbers(items):
    return lambda _stop: (item for item in items)


@given(st.lists(st.booleans()), st.integers(1, 4))
def test_a_lossy_channel_keeps_the_newest_and_counts_the_rest(puts, capacity):
    channel, expected, taken = Channel(capacity, lossy=True), [], 0
    for number, put in enumerate(puts):
        if put:
            channel.put(number)
            expected = [*expected, number][-capacity:]
        else:
            taken += bool(expected)
            assert channel.take() == (expected.pop(0) if expected else None)
    channel.close()
    assert list(channel) == expected
    assert channel.dropped == sum(puts) - taken - len(expected)


def test_a_file_run_loses_nothing_and_keeps_the_order():
    seen = []
    Pipeline(
        numbers(range(500)), [PASS, Stage("a", str), Stage("b", seen.append)], live=False
    ).run()
    assert seen == list(map(str, range(500)))


def test_a_slow_live_stage_gets_the_newest_and_every_drop_is_counted():
    sent, seen = threading.Event(), []

    def source(_stop):
        yield from range(100)
        sent.set()

    pipeline = Pipeline(
        source, [PASS, Stage("slow", lambda n: sent.wait() and seen.append(n))], live=True
    )
    pipeline.run()
    report = pipeline.report()[1]
    assert seen[-1] == 99
    assert len(seen) == report.done <= 2
    assert report.done + report.dropped == 100


@pytest.mark.parametrize("live", [True, False])
def test_a_failure_names_its_stage_and_closes_the_source(live):
    closed = []

    def source(_stop):
        try:
            yield from count()
        finally:
            closed.append(True)

    pipeline = Pipeline(source, [PASS, Stage("broken", lambda _: 1 / 0), PASS], live)
    with pytest.raises(ZeroDivisionError):
        pipeline.run()
    assert pipeline.failure.stage == "broken"
    assert closed
    assert pipeline.finished


def test_lost_fields_are_counted_and_never_swap_colours(denoiser, monkeypatch):
    def field(counter):
        pixels = np.full((48, 48), (800, 400, 100)[counter % 3], np.uint16)
        return Field(pixels, Colour(counter % 3), counter, Levels(0, 1000), 0.0, 1 + counter // 21)

    frames, resets, lost = [], [], {4, 9, 10}
    monkeypatch.setattr(denoiser, "reset", lambda: resets.append(done()))

    def done():
        return pipeline.report()[2].done

    fields = numbers(field(n) for n in range(30) if n not in lost)
    pipeline = denoising_pipeline(fields, denoiser, [Stage("keep", frames.append)], live=False)
    pipeline.run()
    assert [report.dropped for report in pipeline.report()] == [3, 3, 0, 0, 0]
    assert len(frames) == 8
    assert resets == [0, 5]  # before the first frame, and at the new epoch
    for frame in frames:
        np.testing.assert_allclose(frame.denoised.mean(axis=(1, 2)), (0.8, 0.4, 0.1), atol=0.03)


def test_pixels_are_packed_with_the_right_order_gamma_and_limits():
    frame = np.array([[[0.25, -1.0]], [[0.0, 9.0]], [[0.5, 0.01]]], np.float32)
    assert to_16_bit(frame).tolist() == [[[16384, 0, 32768], [0, 65535, 655]]]
    screen = np.zeros((1, 2), np.uint32)
    to_screen(frame, 2.0, screen, range(2))
    assert screen.tolist() == [[0xFFBA00FF, 0xFF00FF2B]]


@pytest.mark.parametrize(
    ("epochs", "positions", "lost"),
    [((0, 1), (None, None), 6), ((0, 0), (2, 9), 0), ((0, 0), (2, 7), 2), ((0, 1), (9, 2), 0)],
)
def test_a_loss_counts_across_a_break_and_a_replays_skip_does_not(epochs, positions, lost):
    fields = numbers(
        Field(np.zeros((2, 2)), Colour.RED, counter, Levels(0, 1), 0, epoch, position=position)
        for counter, epoch, position in zip((2, 9), epochs, positions, strict=True)
    )
    pipeline = denoising_pipeline(fields, None, [], live=False)
    pipeline.run()
    assert pipeline.report()[0].dropped == lost


@given(st.lists(st.sampled_from(["next", "next", "next", "skip", "break"]), max_size=25))
def test_looking_ahead_gives_every_frame_in_order_and_never_crosses_a_break(steps):
    class Spy:
        look_ahead, promised = 3, ()

        def reset(self):
            assert not self.promised

        def __call__(self, fields, elapsed, later):
            assert not self.promised or self.promised[0] == (fields[0, 0, 0], elapsed)
            self.promised = [(coming.fields[0, 0, 0], coming.elapsed) for coming in later]
            return fields

    def fields(_stop):
        counter = epoch = 0
        for number, step in enumerate(steps):
            counter, epoch = counter + (6 if step == "skip" else 3), epoch + (step == "break")
            for colour in Colour:
                yield Field(
                    np.full((2, 2), number, np.uint16),
                    colour,
                    counter + colour,
                    Levels(0, 1),
                    0,
                    epoch,
                )

    frames = denoising_pipeline(fields, Spy(), [], live=False, look_ahead=True).results()
    assert [frame.denoised[0, 0, 0] for frame in frames] == list(range(len(steps)))
