"""`doctor`'s light check, in virtual time, on rigs whose faults nothing but the pictures shows."""

import re
from contextlib import closing
from functools import cache
from itertools import islice

import numpy as np
import pytest

from icmos_app.doctor.light_check import UnclearLightError, check_light
from icmos_drivers.config import Timing
from icmos_drivers.errors import RigError
from icmos_drivers.field import Colour
from icmos_drivers.parts import Parts
from icmos_drivers.rig import Rig
from icmos_drivers.simulated.camera import Build, CameraFaults, SimulatedCamera
from icmos_drivers.simulated.grabber import Grabber
from icmos_drivers.simulated.optics import Flicker, Optics, SimulatedFilter
from icmos_drivers.simulated.scene import Scene
from icmos_drivers.simulated.tube import ELECTRONS_PER_LUX, GAMMA

PERIODS_S = {"software": None, "free-running": 0.01, "hardware": 0.075, "self-stepping": 0.075}
COMMANDED = ["software", "free-running", "hardware"]
SCENE = Scene(16, 16)
ELECTRONS = ELECTRONS_PER_LUX * 1280 * 1024 / 16**2 / 2  # the tube's gain doubles the variance


@cache
def light_at(tenths_s):
    return np.array([SCENE.plane(colour, tenths_s / 10) for colour in Colour]) ** GAMMA


class ToldFilter(SimulatedFilter):
    """Believes the rig file's settling time, and takes as long to answer as a serial line."""

    def __init__(self, optics, settle_s):
        super().__init__(optics)
        self.optics, self.settle_s = optics, settle_s

    def select(self, colour):
        super().select(colour)
        answered_s = self.optics.clock.now() + 0.002
        self.optics.clock.sleep(0.018)
        return answered_s + self.settle_s


class Room:
    """The simulated scene, birds and all, with a tube's noise, binned to a few pixels."""

    def __init__(self, clock, sync, true_settle_ms=50, lux=1e-3, flicker=0, **build):
        self.clock, self.sync, self.lux, self.flicker = clock, sync, lux, flicker
        self.optics, self.noise = Optics(true_settle_ms / 1e3, clock), np.random.default_rng(0)
        build = Build(
            **{"exposure_s": 0.005, "readout_s": 0.004, "period_s": PERIODS_S[sync]} | build
        )
        self.camera = SimulatedCamera(self.optics, build, self.render, CameraFaults(jitter_s=0.001))
        self.shares = []

    def render(self, exposure):
        self.shares.append(exposure.shares)
        light = np.tensordot(exposure.shares, light_at(round(10 * exposure.start_s) % 60), 1)
        light *= Flicker(self.flicker, 50.05).light(exposure.start_s, exposure.seconds)
        return self.noise.poisson(light / 255**GAMMA * self.lux * ELECTRONS)

    def parts(self, settle_ms=50, **keys):
        timing = Timing(sync=self.sync, **keys)
        if self.sync == "self-stepping":
            optics = self.optics
            optics.pulse = lambda at_s: optics.change(Colour((optics.colour + 1) % 3), at_s)
            return Parts(timing, self.camera.open, None, 0)
        settle_s = settle_ms / 1e3
        return Parts(
            timing, self.camera.open, lambda _: ToldFilter(self.optics, settle_s), settle_s
        )

    def check(self, **keys):
        return check_light(self.parts(**keys), self.clock)

    def run(self, **keys):
        """The least share of its own colour that a field has, and the fields a second."""
        rig = Rig(self.parts(**keys), self.clock)
        with closing(rig.fields(self.clock.stop)) as fields:
            seen = [(self.shares[-1][f.colour], f.arrived_s) for f in islice(fields, 30)]
        return min(share for share, _ in seen), 29 / (seen[-1][1] - seen[0][1])


def offered(finding):
    return {key: float(value) for key, value in re.findall(r"(\w+) = ([\d.]+)", str(finding))}


@pytest.mark.parametrize("sync", COMMANDED)
def test_a_sound_rig_passes(clock, sync):
    finding = Room(clock, sync).check()
    assert 40 <= int(re.search(r"settles within (\d+) ms", finding)[1]) <= 50 + 25
    assert "alike" not in finding
    assert "swings" not in finding


@pytest.mark.parametrize("sync", ["software", "free-running"])
@pytest.mark.parametrize("true_ms", [40, 300])
def test_too_short_a_settling_time_is_found_and_the_offered_one_is_clean(clock, sync, true_ms):
    room = Room(clock, sync, true_ms)
    assert room.run(settle_ms=10)[0] < 0.9
    with pytest.raises(RigError, match="10 ms is too short") as caught:
        room.check(settle_ms=10)
    values = offered(caught.value)
    assert values["settle_ms"] < 1.2 * true_ms + 10
    assert room.run(**values)[0] > 0.98
    assert true_ms > 100 or "settles within" in room.check(**values)


def test_hardware_sync_is_checked_for_settling_too(clock):
    with pytest.raises(RigError, match="too short") as caught:
        Room(clock, "hardware", 50).check(settle_ms=20)
    assert 50 <= offered(caught.value)["settle_ms"] < 85


@pytest.mark.parametrize("sync", ["software", "free-running"])
def test_a_shorter_settling_time_is_offered_and_gives_more_frames(clock, sync):
    room = Room(clock, sync, true_settle_ms=30)
    purity, rate = room.run(**offered(room.check(settle_ms=100)))
    assert purity > 0.98
    assert rate > 1.5 * room.run(settle_ms=100)[1]


def test_a_backlog_inside_the_camera_is_found_and_measured(clock):
    room = Room(clock, "free-running", held_back=12)
    assert room.run()[0] == 0
    with pytest.raises(RigError, match="hidden backlog") as caught:
        room.check()
    values = offered(caught.value)
    assert values["readout_ms"] == pytest.approx(120, abs=8)
    assert room.run(**values)[0] > 0.98


@pytest.mark.parametrize("depth", [4, 45, 1000])
def test_a_grabbers_queue_that_numbers_and_timestamps_conceal_is_found(clock, depth):
    grabber = Grabber(0.0225 if depth < 1000 else 0.011, depth, renumbers=True, restamps=True)
    room = Room(clock, "free-running", grabber=grabber, frame_rate="unknown")
    with pytest.raises(RigError, match=r"hidden backlog|further behind"):
        room.check()


@pytest.mark.parametrize("held_back", [1, 3])
def test_a_trigger_that_is_answered_with_an_older_picture_is_found(clock, held_back):
    with pytest.raises(RigError, match="older picture"):
        Room(clock, "software", held_back=held_back).check()


@pytest.mark.parametrize("sync", PERIODS_S)
@pytest.mark.parametrize("flicker", [0, 0.63])
def test_a_filter_that_answers_but_does_not_move_is_found(clock, sync, flicker):
    room = Room(clock, sync, flicker=flicker)
    room.optics.stuck = True
    with pytest.raises(UnclearLightError, match="does not move"):
        room.check()


@pytest.mark.parametrize("sync", ["software", "free-running"])
@pytest.mark.parametrize("period_s", [1.1, 2.3])
def test_a_scene_that_keeps_changing_by_itself_proves_nothing(clock, sync, period_s):
    class Rolling(Room):
        def render(self, exposure):
            return (8 * np.indices((16, 16)).sum(axis=0) + 256 * exposure.start_s / period_s) % 256

    with pytest.raises(UnclearLightError):
        Rolling(clock, sync).check()


def test_a_self_stepping_filter_is_seen_to_step(clock):
    assert "change in threes" in Room(clock, "self-stepping").check()


@pytest.mark.parametrize("sync", ["software", "free-running"])
def test_flicker_is_pointed_out_and_hides_no_fault(clock, sync):
    room = Room(clock, sync, flicker=0.63)  # of which 5 ms leaves 40%
    assert "mains_hz = 50 and exposure_ms = 10, or mains_hz = 60 and exposure_ms = 8.3333" in (
        room.check()
    )
    assert "swings" not in room.check(mains_hz=50, exposure_ms=10)
    with pytest.raises(RigError, match="settle_ms"):
        Room(clock, sync, 150, flicker=0.63).check()


def test_a_noisy_picture_is_no_reason_to_fail_or_to_shorten(clock):
    assert not offered(Room(clock, "software", 30, lux=2e-6).check(settle_ms=100))


def test_the_frame_rate_is_offered_where_it_is_needed(clock):
    room = Room(clock, "free-running", timestamps=False, frame_rate="unknown")
    assert offered(room.check())["frame_rate_hz"] == pytest.approx(100, abs=0.5)
