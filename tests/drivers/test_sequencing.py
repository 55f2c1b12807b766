"""Whole rigs in virtual time: the real filter drivers on a pseudo-terminal, and a faulty camera.

Each frame's pixels say what light it was really exposed to, so every label can be checked.
"""

import random
import re
from contextlib import ExitStack, closing
from dataclasses import astuple, replace
from itertools import islice, pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from icmos_drivers.config import Timing
from icmos_drivers.errors import RigError
from icmos_drivers.field import Colour
from icmos_drivers.filters import open_filter
from icmos_drivers.parts import Parts
from icmos_drivers.rig import Rig
from icmos_drivers.rig_file import read_rig_file
from icmos_drivers.simulated.bench_filters import simulated_controller
from icmos_drivers.simulated.camera import Build, CameraFaults, SimulatedCamera
from icmos_drivers.simulated.grabber import Grabber
from icmos_drivers.simulated.optics import Optics, SimulatedFilter
from icmos_drivers.simulated.serial_port import LineFaults, SimulatedPort

SETTLE_S, EXPOSURE_S, READOUT_S = 0.05, 0.008, 0.009
PERIODS_S = {"software": None, "free-running": 0.02, "hardware": 0.075, "self-stepping": 0.075}


class Bench:
    def __init__(
        self,
        stack,
        clock,
        folder,
        sync,
        kind="varispec",
        faults=None,
        stamps=True,
        period_s=None,
        build=None,
        **timing,
    ):
        self.clock, self.optics = clock, Optics(SETTLE_S, clock)
        self.fetched = 0
        timing = Timing(sync=sync, **timing)
        usual = Build(
            EXPOSURE_S, READOUT_S, period_s or PERIODS_S[sync], timing.shutter == "rolling", stamps
        )
        self.camera = SimulatedCamera(
            self.optics, replace(usual, **build or {}), self.render, faults
        )
        if sync == "self-stepping":
            self.optics.pulse = lambda at_s: self.optics.change(
                Colour((self.optics.colour + 1) % 3), at_s
            )
            parts = Parts(timing, self.camera.open, None, 0)
        elif kind == "no cable":  # quicker, where only the camera is on trial
            parts = Parts(
                timing, self.camera.open, lambda _: SimulatedFilter(self.optics), SETTLE_S
            )
        else:
            controller, config = simulated_controller(
                kind, self.optics, folder / "tty", timeout_ms=50
            )
            self.port = stack.enter_context(SimulatedPort(controller, folder / "tty", 0.016))
            parts = Parts(
                timing, self.camera.open, lambda clock: open_filter(config, clock), SETTLE_S
            )
        self.rig = Rig(parts, clock)
        self.fields = stack.enter_context(closing(self.rig.fields(clock.stop)))

    def render(self, exposure):
        self.fetched += 1
        return np.array([[*exposure.shares, exposure.start_s, exposure.seconds, exposure.gain_db]])

    def take(self, count):
        return list(islice(self.fields, count))

    def take_checked(self, count):
        """The operator of a self-stepping rig holds up something red whenever the label shows."""
        fields = []
        for field in islice(self.fields, count):
            fields.append(field)
            if not field.verified:
                self.rig.rotate_phase(field.colour - int(field.pixels[0, :3].argmax()), field.epoch)
        return fields

    def unplug(self, device, seconds):
        if device == "camera":
            self.camera.plugged_in = False
            replug = lambda: setattr(self.camera, "plugged_in", True)  # noqa: E731
        else:
            self.port.unplug()
            replug = self.port.plug_in
        self.clock.alarms.append((self.clock.now() + seconds, replug))


@pytest.fixture
def bench(clock, tmp_path):
    with ExitStack() as stack:
        yield lambda *arguments, **keys: Bench(stack, clock, tmp_path, *arguments, **keys)


def wrongly_coloured(fields):
    return [field for field in fields if field.verified and field.pixels[0, field.colour] < 1]


def counted(rig):
    return sum(astuple(rig.losses))


LONG_RUNS = [
    ("software", "varispec", {"shutter": "global"}),
    ("software", "generic", {"stamps": False}),
    ("free-running", "meadowlark", {}),
    ("free-running", "kurios", {"stamps": False}),
    ("hardware", "kurios", {}),
    ("self-stepping", None, {}),
]


@pytest.mark.parametrize(("sync", "kind", "keys"), LONG_RUNS)
def test_ten_thousand_fields_under_every_fault(bench, sync, kind, keys):
    chance = random.Random(1)
    late_s = 2.5 if sync == "software" else 0.3
    faults = CameraFaults(drop=0.004, late=0.004, late_s=late_s, ignored_trigger=0.002, seed=2)
    run = bench(sync, kind, faults, **keys)
    rig, camera = run.rig, run.camera
    fields = run.take(1)
    if kind:
        run.port.faults = LineFaults(0.0004, 0.0004, 0.0004, 0.002, 0.0004, late_s=0.06, seed=3)
    if sync == "hardware":  # the filter misses some pulses, too
        pulse = run.optics.pulse
        run.optics.pulse = lambda at_s: chance.random() < 0.001 or pulse(at_s)

    unplugs = {}
    while len(fields) < 10_000:
        last = fields[-1]
        if len(fields) % 1500 == 0:
            unplugs[len(fields)] = chance.uniform(1, 20)
            run.unplug(
                chance.choice(["camera", "filter"]) if kind else "camera", unplugs[len(fields)]
            )
        elif not last.verified:  # the operator holds up something red
            rig.rotate_phase(last.colour - int(last.pixels[0, :3].argmax()), last.epoch)
        gaps = rig.gap_count
        fields += run.take(1)
        if rig.gap_count > gaps:
            assert rig.gaps[-1].start_ns == round(1e9 * last.arrived_s)
            assert rig.gaps[-1].seconds == pytest.approx(fields[-1].arrived_s - last.arrived_s)
            assert fields[-1].epoch > last.epoch

    assert not wrongly_coloured(fields)
    assert sum(field.verified for field in fields) > 9800
    for index, seconds in unplugs.items():
        near = [b.arrived_s - a.arrived_s for a, b in pairwise(fields[index - 1 : index + 7])]
        assert seconds <= max(near) < seconds + 8
        assert pytest.approx(max(near)) in [gap.seconds for gap in rig.gaps]
    # Every frame that reached the computer is a field, or is counted as not being one.
    assert run.fetched == len(fields) + counted(rig) - rig.losses.lost
    assert rig.losses.lost > 20
    assert camera.plugged_in


@pytest.mark.parametrize(("sync", "kind", "keys"), LONG_RUNS)
def test_the_count_of_lost_frames_is_exact(bench, sync, kind, keys):
    """Frames are dropped one at a time, away from restarts, so that each can be known."""
    faults = CameraFaults()
    run = bench(sync, kind, faults, **keys)
    fields = run.take(10)
    for _ in range(25):
        faults.drop, number = 1, run.camera.number
        pulse = run.optics.pulse

        def drop_only_one(at_s, pulse=pulse, number=number):
            faults.drop = run.camera.number == number
            pulse(at_s)

        run.optics.pulse = drop_only_one
        fields += run.take(10)
        run.optics.pulse = pulse
    assert run.rig.losses.lost == 25
    assert not wrongly_coloured(fields)


@pytest.mark.parametrize("sync", ["software", "free-running", "hardware"])
@pytest.mark.parametrize("stamps", [True, False])
def test_a_sound_rig_gives_every_colour_in_turn_after_settling(bench, sync, stamps):
    """mmCoreAndDevices#826, harvesters#399"""
    run, starts = bench(sync, stamps=stamps), []
    fields = run.take(1)
    run.camera.start = lambda: starts.append(1)
    fields += run.take(59)
    assert [(f.counter, f.colour, f.epoch) for f in fields] == [(n, n % 3, 0) for n in range(60)]
    assert not wrongly_coloured(fields)
    assert not starts
    assert (run.rig.losses.lost, run.rig.losses.stale, run.rig.gap_count) == (0, 0, 0)
    for field in fields:
        assert field.time_ns / 1e9 == pytest.approx(field.pixels[0, 3], abs=0.003)


def test_free_running_without_timestamps_survives_frames_that_are_held_up(bench):
    faults = CameraFaults(drop=0.02, late=0.02, late_s=0.2, seed=5)
    assert not wrongly_coloured(bench("free-running", faults=faults, stamps=False).take(1500))


@pytest.mark.parametrize("sync", ["software", "free-running", "hardware"])
def test_a_stalled_reader_gets_no_old_frame_under_a_new_colour(bench, sync, clock):
    """harvesters#383"""
    run, fields = bench(sync), []
    for stall_s in (0.01, 0.08, 0.16, 0.3, 5):
        fields += run.take(7)
        clock.pause(stall_s)
    assert not wrongly_coloured(fields + run.take(7))


@pytest.mark.parametrize("sync", ["software", "free-running", "hardware"])
def test_settings_change_live_and_come_back_after_a_power_cut(bench, sync):
    """aravis#762: the frame numbers jump when the gain changes."""
    run = bench(sync, gain=2)
    fields = run.take(4)
    run.rig.request(exposure_s=0.004, gain=99)
    fields += run.take(8)
    run.unplug("camera", 3)
    fields += run.take(8)
    assert not wrongly_coloured(fields)
    assert run.rig.losses.lost == 0
    assert (fields[-1].exposure_s, fields[-1].gain) == (0.004, 24)
    for field in fields:
        assert (field.exposure_s, field.gain) == tuple(field.pixels[0, 4:])
    assert all(a.gain == b.gain or a.epoch != b.epoch for a, b in pairwise(fields))


@pytest.mark.parametrize("sync", ["software", "free-running"])
def test_each_colour_may_have_its_own_exposure(bench, sync):
    run = bench(sync, exposure_ms=[5, 10, 30])
    fields = run.take(6)
    run.rig.request(exposure_s=0.002)
    fields += run.take(9)
    assert not wrongly_coloured(fields)
    for field in fields:
        green_s = 0.002 if field.epoch else 0.01
        assert field.relative_exposure == (0.5, 1, 3)[field.colour]
        assert field.pixels[0, 4] == pytest.approx(green_s * field.relative_exposure)


def test_only_a_global_shutter_is_tuned_during_readout(bench):
    run = bench("software", shutter="global")
    first, second = run.take(5)[-2:]
    assert second.arrived_s - first.arrived_s < 0.026 + SETTLE_S + EXPOSURE_S + READOUT_S / 2


def test_hardware_sync_refuses_a_rate_that_leaves_no_time_to_settle(bench):
    with pytest.raises(RigError, match=r"frame_rate_hz below 14\.3"):
        bench("hardware", period_s=0.06).take(1)


def test_hardware_sync_keeps_a_live_exposure_inside_the_period(bench):
    run = bench("hardware")
    run.take(3)
    run.rig.request(exposure_s=0.4)
    fields = run.take(20)
    assert fields[-1].exposure_s == pytest.approx(0.013, abs=1e-3)
    assert not wrongly_coloured(fields)


def test_a_missing_sync_cable_is_named(bench):
    run = bench("hardware")
    run.optics.pulse = lambda _: None
    with pytest.raises(RigError, match="sync cable"):
        run.take(1)


def test_a_camera_that_ignores_its_trigger_mode_is_refused(bench):
    with pytest.raises(RigError, match="nobody triggered"):
        bench("software", period_s=0.01).take(1)


@pytest.mark.parametrize("sync", PERIODS_S)
def test_a_camera_that_sends_nothing_is_named_in_good_time(bench, sync, clock):
    """harvesters#348, harvesters#418"""
    with pytest.raises(RigError, match=r"camera .* sends no whole frames"):
        bench(sync, faults=CameraFaults(drop=1)).take(1)
    assert clock.now() < 5


def test_stop_ends_a_reconnection(bench, clock):
    run = bench("software")
    run.take(3)
    run.unplug("camera", 1e9)
    clock.alarms.append((clock.now() + 30, clock.stop.set))
    assert not run.take(1)
    assert "camera is lost" in run.rig.fault


def test_a_self_stepping_filter_is_unverified_until_checked_and_after_any_doubt(bench):
    faults = CameraFaults()
    run = bench("self-stepping", faults=faults)
    (first,) = run.take(1)
    assert not first.verified
    assert run.rig.rotate_phase(first.colour - int(first.pixels[0, :3].argmax()), first.epoch)
    checked = run.take(5)
    assert all(field.verified for field in checked)
    assert not wrongly_coloured(checked)

    run.rig.rotate_phase(1)
    (rotated,) = run.take(1)
    assert not rotated.verified
    assert rotated.colour == checked[-1].colour
    assert not run.rig.rotate_phase(0, first.epoch)  # a check from before is void
    assert run.rig.rotate_phase(2, rotated.epoch)
    faults.drop = 0.5
    assert not run.take(20)[-1].verified


# A link that is slower than the camera.

CONTINUOUS = ["free-running", "hardware", "self-stepping"]


@pytest.mark.parametrize(("stamps", "depth"), [(True, 4), (True, 1), (False, 45)])
@pytest.mark.parametrize("period_s", [0.01, 0.02])
def test_a_camera_is_slowed_to_what_its_link_carries(bench, stamps, depth, period_s):
    build = {"grabber": Grabber(0.0225, depth)}
    run = bench("free-running", "no cable", stamps=stamps, period_s=period_s, build=build)
    fields = run.take(1)
    lost = run.rig.losses.lost
    fields += run.take(1999)
    assert run.clock.now() > 200
    assert all(field.verified for field in fields)
    assert not wrongly_coloured(fields)
    assert run.camera.frame_rate.value < 1 / 0.0225
    assert (run.rig.losses.lost, run.rig.gap_count) == (lost, 0)
    assert any("slowed to" in notice for notice in run.rig.notices)


@pytest.mark.parametrize("sync", CONTINUOUS)
@pytest.mark.parametrize("stamps", [True, False])
@pytest.mark.parametrize("renumbers", [True, False])
@pytest.mark.parametrize("depth", [1, 4, 45])
def test_a_camera_that_cannot_be_slowed_stops_before_its_first_field(
    bench, sync, stamps, renumbers, depth
):
    build = {"grabber": Grabber(0.1, depth, renumbers), "frame_rate": "unknown"}
    run = bench(sync, stamps=stamps, period_s=0.08, build=build, frame_rate_hz=12.5)
    with pytest.raises(RigError, match=r"link from the camera is too slow: .* makes 12\.5,"):
        run.take(1)


def test_timestamps_that_hide_the_queue_are_caught_by_the_stated_rate(bench):
    build = {"grabber": Grabber(0.0225, 45, renumbers=True, restamps=True), "frame_rate": "unknown"}
    with pytest.raises(RigError, match=r"carries 44\.4\d frames/s and the camera makes 100,"):
        bench("free-running", period_s=0.01, build=build, frame_rate_hz=100).take(1)


def test_with_no_clock_and_no_rate_a_full_queue_still_shows_in_the_numbers(bench):
    build = {"grabber": Grabber(0.0225, 45), "frame_rate": "unknown"}
    with pytest.raises(RigError, match="link from the camera is too slow"):
        bench("free-running", stamps=False, period_s=0.01, build=build).take(1)


@pytest.mark.parametrize("sync", ["free-running", "self-stepping"])
@pytest.mark.parametrize("declared", [None, 0.5, 1])
def test_without_timestamps_only_a_true_frame_rate_verifies_colours(bench, sync, declared):
    rate_hz = declared and declared / PERIODS_S[sync]
    run = bench(sync, stamps=False, build={"frame_rate": "unknown"}, frame_rate_hz=rate_hz)
    assert run.take_checked(20)[-1].verified == (declared == 1)
    assert any("stay unverified" in notice for notice in run.rig.notices) == (declared != 1)


@pytest.mark.parametrize("stamps", [True, False])
def test_a_queue_that_grows_no_faster_than_clocks_drift_is_emptied_in_time(bench, stamps):
    """The camera's clock runs fast by just what the link lacks, so no timestamp shows it."""
    build = {"grabber": Grabber(0.02, 45), "drift": 4.5e-4}
    run = bench("free-running", "no cable", stamps=stamps, build=build, discard_frames=0)
    fields = run.take(3000)
    assert all(field.verified for field in fields)
    assert not wrongly_coloured(fields)


def test_a_link_that_slows_down_later_is_noticed(bench):
    grabber = Grabber(0.01, 45)
    run = bench("free-running", build={"grabber": grabber})
    fields = run.take(20)
    grabber.link_s = 0.03
    fields += run.take(200)
    assert not wrongly_coloured(fields)
    assert run.camera.frame_rate.value == pytest.approx(0.8 / 0.03)
    assert "fall behind" in run.rig.gaps[0].cause


def test_timestamps_at_the_wrong_tick_rate_are_set_aside(bench):
    run = bench("free-running")
    fetch = run.camera.fetch
    run.camera.fetch = lambda s: (frame := fetch(s)) and replace(frame, camera_s=8 * frame.camera_s)
    fields = run.take(10)
    assert all(field.verified and field.camera_s is None for field in fields)
    assert not wrongly_coloured(fields)


@pytest.mark.parametrize("sync", CONTINUOUS)
def test_timestamps_count_the_losses_that_a_grabbers_numbers_hide(bench, sync):
    faults = CameraFaults()
    run = bench(sync, "kurios", faults, build={"grabber": Grabber(0.005, 4, renumbers=True)})
    fields, pulse = run.take_checked(10), run.optics.pulse
    for _ in range(10):
        doomed = run.camera.number + 2

        def drop_only_one(at_s, doomed=doomed):
            faults.drop = run.camera.number == doomed
            pulse(at_s)

        run.optics.pulse = drop_only_one
        fields += run.take_checked(10)
    assert run.rig.losses.lost == 10
    assert not wrongly_coloured(fields)


def test_a_late_frame_costs_a_self_stepping_rig_nothing_and_a_hidden_loss_its_check(bench):
    faults = CameraFaults(late=0.05, late_s=0.3)
    build = {"grabber": Grabber(0.005, 8, renumbers=True)}
    run = bench("self-stepping", faults=faults, stamps=False, build=build)
    run.take_checked(5)
    assert all(field.verified for field in run.take(200))
    faults.late, faults.drop = 0, 0.02
    fields = run.take(200)
    assert not wrongly_coloured(fields)
    assert not fields[-1].verified


@pytest.mark.parametrize("stamps", [True, False])
def test_the_manuals_nocturn_gives_true_colours_over_gigabit_ethernet(bench, tmp_path, stamps):
    manual = (Path(__file__).parents[2] / "docs/rig.md").read_text("utf-8")
    (tmp_path / "rig.toml").write_text(re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)[0])
    config = read_rig_file(tmp_path / "rig.toml")
    camera = config.camera
    grabber = Grabber(2 * camera.width * camera.height / 115e6, 45, renumbers=True)
    timing = {key: getattr(camera, key) for key in Timing.model_fields}
    build = {"grabber": grabber, "frame_rate": "unknown"}
    period_s = 1 / camera.frame_rate_hz
    run = bench(kind=config.filter.kind, stamps=stamps, period_s=period_s, build=build, **timing)
    fields = run.take(200)
    assert all(field.verified for field in fields)
    assert not wrongly_coloured(fields)
    assert (run.rig.losses.lost, run.rig.gap_count) == (0, 0)


# Triggers that go unanswered.


@pytest.mark.parametrize("arming_s", [0.005, 0.1, 0.6])
@pytest.mark.parametrize("stamps", [True, False])
def test_a_camera_is_given_time_to_arm(bench, arming_s, stamps):
    run = bench("software", stamps=stamps, build={"arming_s": arming_s})
    fields = run.take(9)
    assert [(field.counter, field.epoch) for field in fields] == [(n, 0) for n in range(9)]
    assert not wrongly_coloured(fields)
    assert (run.rig.losses.lost == 0) == (arming_s < 0.02)


@pytest.mark.parametrize("stamps", [True, False])
@pytest.mark.parametrize("shutter", ["rolling", "global"])
def test_an_ignored_trigger_costs_about_one_field(bench, stamps, shutter):
    run = bench("software", stamps=stamps, shutter=shutter, build={"arming_s": 0.005})
    fields = run.take(7)
    usual_s = fields[-1].arrived_s - fields[-2].arrived_s
    trigger = run.camera.trigger
    run.camera.trigger = lambda: setattr(run.camera, "trigger", trigger)
    fields += run.take(6)
    extra_s = fields[-1].arrived_s - fields[6].arrived_s - 6 * usual_s
    # A filter that has been tuned ahead has to be tuned back, which is a field's time by itself.
    assert extra_s < (1.1 if shutter == "rolling" else 2) * usual_s
    assert [(field.counter, field.epoch) for field in fields] == [(n, 0) for n in range(13)]
    assert not wrongly_coloured(fields)
    assert (run.rig.losses.lost, run.rig.gap_count) == (1, 0)


def test_a_slow_link_only_slows_a_triggered_camera(bench):
    run = bench("software", stamps=False, build={"grabber": Grabber(0.4, 4)})
    fields = run.take(9)
    assert [field.counter for field in fields] == list(range(9))
    assert not wrongly_coloured(fields)


# All of these together.


def quickest_filter(sync):
    return "kurios" if sync == "hardware" else "no cable"


class Witness:
    """Counts what a camera was asked for or made, and never delivered, apart from any restart."""

    def __init__(self, camera):
        self.triggers, self.streams = 0, []
        start, trigger, fetch = camera.start, camera.trigger, camera.fetch

        def counted_trigger():
            self.triggers += 1
            trigger()

        def noted_fetch(timeout_s):
            if frame := fetch(timeout_s):
                self.streams[-1].append(frame.number)
            return frame

        camera.start = lambda: self.streams.append([]) or start()
        camera.trigger, camera.fetch = counted_trigger, noted_fetch

    @property
    def lost(self):
        if self.triggers:
            return self.triggers - sum(map(len, self.streams))
        return sum(seen[-1] - seen[0] + 1 - len(seen) for seen in self.streams if seen)


@pytest.mark.parametrize("sync", PERIODS_S)
@pytest.mark.parametrize("stamps", [True, False])
def test_ten_thousand_fields_behind_a_grabber(bench, sync, stamps):
    grabber = Grabber(1.125 * (PERIODS_S[sync] or 0.02), 4 if stamps else 45)
    faults = CameraFaults(0.002, 0.002, 0.3, ignored_trigger=0.01, seed=4, jitter_s=0.001)
    build = {"grabber": grabber, "drift": 3e-4, "arming_s": 0.05}
    if sync == "hardware":  # which needs each frame well within its period
        grabber.link_s = 0.0225
    run = bench(sync, quickest_filter(sync), faults, stamps, build=build)
    witness = Witness(run.camera)
    fields = run.take_checked(5000)
    grabber.link_s *= 1.5
    fields += run.take_checked(5000)
    assert not wrongly_coloured(fields)
    assert sum(field.verified for field in fields) > 9800
    assert run.fetched == len(fields) + counted(run.rig) - run.rig.losses.lost
    assert run.rig.losses.lost == witness.lost > 10


@pytest.mark.parametrize("sync", PERIODS_S)
@given(
    load=st.sampled_from([0.9995, 1, 1.0005, 1.004, 1.02]) | st.floats(0.05, 4),
    depth=st.integers(1, 60),
    drift=st.floats(-5e-4, 5e-4),
    jitter=st.floats(0, 0.4),
    stamps=st.booleans(),
    renumbers=st.booleans(),
    frame_rate=st.sampled_from(["adjustable", "fixed", "unknown"]),
    seed=st.integers(0, 1000),
)
@example(
    load=0.2, depth=4, drift=0, jitter=0, stamps=True, renumbers=True, frame_rate="fixed", seed=0
)
@example(  # a queue from a stall, which drains slowly
    load=0.875,
    depth=9,
    drift=0,
    jitter=0,
    stamps=True,
    renumbers=False,
    frame_rate="fixed",
    seed=576,
)
def test_no_link_gives_a_wrong_colour_that_is_verified(
    virtual_clock, sync, load, depth, drift, jitter, stamps, renumbers, frame_rate, seed
):
    clock, period_s = virtual_clock(), PERIODS_S[sync] or 0.02
    clock.alarms.append((25, clock.stop.set))
    faults = CameraFaults(0.005, 0.01, 0.3, 0.03, seed, jitter * period_s)
    grabber = Grabber(load * period_s, depth, renumbers)
    build = {"grabber": grabber, "drift": drift, "frame_rate": frame_rate, "arming_s": 0.005}
    with TemporaryDirectory() as folder, ExitStack() as stack:
        kind = quickest_filter(sync)
        run = Bench(stack, clock, Path(folder), sync, kind, faults, stamps, build=build)
        try:
            fields = run.take_checked(150)
        except RigError:
            # Hardware sync also needs each frame well within its period.
            too_slow = load > 0.9 or (sync == "hardware" and load + jitter > 0.4)
            if sync == "software" or not too_slow:
                raise
            return
    assert not wrongly_coloured(fields)
    timed = frame_rate != "unknown" or (stamps and sync != "self-stepping")
    if load + jitter < 0.4 and timed:
        assert sum(field.verified for field in fields) > 75
