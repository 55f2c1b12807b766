"""The real camera driver on both real GenTL producers. Faults go in beneath harvesters."""

import signal
import statistics
import threading
import time
from contextlib import ExitStack, closing
from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
from genicam import gentl
from harvesters import core

from icmos_drivers.cameras.genicam import BUFFERS, GenicamCamera, features_of
from icmos_drivers.cameras.producers import cameras_of, loaded_producer, new_buffer_events
from icmos_drivers.clock import Clock
from icmos_drivers.config import GenicamConfig
from icmos_drivers.errors import RigError
from icmos_drivers.parts import Parts
from icmos_drivers.rig import Rig
from icmos_drivers.rig_file import read_rig_file
from icmos_drivers.simulated.optics import Optics, SimulatedFilter


@pytest.fixture
def configs(tlsimu, viky):
    base = {
        "tlsimu": {"cti": tlsimu, "serial": "SN_InterfaceA_0", "sync": "software"},
        "viky": {"cti": viky, "serial": 1, "sync": "free-running", "frame_rate_hz": 100},
    }
    return lambda name, **keys: GenicamConfig(kind="genicam", **base[name] | keys)


@pytest.fixture
def started(configs):
    with ExitStack() as stack:

        def start(name, **keys):
            camera = stack.enter_context(closing(GenicamCamera(configs(name, **keys))))
            camera.start()
            return camera

        yield start


def snap(camera):
    camera.trigger()
    return camera.fetch(5)


@pytest.mark.parametrize("name", ["tlsimu", "viky"])
def test_frames_have_the_size_asked_for_and_outlive_their_buffers(started, name):
    camera = started(name, sync="free-running", width=320, height=200)
    first = camera.fetch(5)
    kept = first.pixels.copy()
    numbers = [camera.fetch(5).number for _ in range(BUFFERS + 2)]
    assert (first.pixels.shape, first.pixels.dtype, first.bits) == ((200, 320), np.uint16, 8)
    assert numbers == sorted(set(numbers))
    assert (first.camera_s is None) == (name == "viky")
    assert camera.exposure_s is camera.gain is None
    np.testing.assert_array_equal(first.pixels, kept)
    camera.stop()
    camera.start()
    assert camera.fetch(5)
    camera.close()
    camera.close()


def test_a_trigger_gives_one_true_frame_and_the_buffer_decides_its_format(started):
    camera = started("tlsimu", width=1280, height=1024, pixel_format="mono10packed")
    y, x = np.mgrid[:1024, :1280]
    for _ in range(3):
        frame = snap(camera)
        np.testing.assert_array_equal(frame.pixels, (x + y + frame.number) % 256)
    assert frame.bits == 8
    assert camera.fetch(0.05) is None  # harvesters#348
    assert camera.fetch(0) is None


def test_a_stalled_reader_sees_old_frames_and_then_the_gap(started):
    camera = started("viky", width=100, height=100)
    camera.fetch(5)
    time.sleep(1)
    numbers = [camera.fetch(5).number for _ in range(BUFFERS + 3)]
    assert np.diff(numbers).max() > 1


@pytest.mark.parametrize(
    ("name", "keys", "cause"),
    [
        ("tlsimu", {"serial": "nobody"}, r"find the camera nobody .*SN_InterfaceA_0 \(TLSimuMono"),
        ("tlsimu", {"serial": None}, r"choose the camera.*camera\.serial"),
        ("tlsimu", {"width": 1282}, r"camera\.width in steps of 4"),
        ("tlsimu", {"cti": "gone.cti"}, "does not exist"),
        ("tlsimu", {"cti": __file__}, "does not load"),
        ("viky", {"width": 1280}, r"camera\.width from 100 to 800"),
        ("viky", {"offset_x": 8}, r"remove camera\.offset_x"),
        ("viky", {"pixel_format": "Mono12"}, "offers Mono8"),
        ("viky", {"features": {"BouncingBall": 1}}, "did you mean BouncingBallSize"),
        ("viky", {"features": {"Width": 200}, "width": 300}, "Width does not stay at 200"),
        ("viky", {"sync": "software"}, "no software trigger"),
    ],
)
def test_what_a_camera_cannot_do_is_named(configs, name, keys, cause):
    with pytest.raises(RigError, match=cause):
        GenicamCamera(configs(name, **keys))
    GenicamCamera(configs(name)).close()  # nothing is left open


def test_ctrl_c_stays_ours(started):
    ours = signal.getsignal(signal.SIGINT)
    started("tlsimu")
    assert signal.getsignal(signal.SIGINT) is ours


def test_waiting_for_a_frame_lets_other_threads_run(started):
    """harvesters#508: count the other thread's turns, against its turns with no fetch going on."""
    camera = started("tlsimu")

    def turns(wait):
        waiter, count = threading.Thread(target=wait, args=(0.1,)), 0
        waiter.start()
        while waiter.is_alive():
            time.sleep(0.0002)
            count += 1
        return count

    assert statistics.median(turns(camera.fetch) / turns(time.sleep) for _ in range(5)) > 0.3


def test_incomplete_buffers_are_dropped_without_draining_the_pool(started, monkeypatch):
    """harvesters#214, harvesters#418"""
    camera = started("tlsimu", sync="free-running")
    first = camera.fetch(5).number
    verdicts = []
    with monkeypatch.context() as patch:
        patch.setattr(gentl.Buffer, "is_complete", lambda _: verdicts.append(False))
        while len(verdicts) < 3 * BUFFERS:
            assert camera.fetch(0.05) is None
    assert camera.fetch(5).number > first + len(verdicts)


def test_an_unplugged_camera_is_reported_released_and_found_again(
    varispec_rig, tmp_path, monkeypatch
):
    """harvesters#375, harvesters#246, harvesters#371"""

    def gone(*_, **__):
        raise gentl.IoException("device removed")

    rig = Rig(Parts.of(read_rig_file(tmp_path / "rig.toml")))
    with closing(rig.fields(threading.Event())) as fields:
        before = list(islice(fields, 4))
        acquirer = rig.connect().camera._acquirer
        real_stop = acquirer.stop

        def stop_then_fail():
            real_stop()
            gone()

        monkeypatch.setattr(new_buffer_events(acquirer), "update_event_data", gone)
        monkeypatch.setattr(acquirer, "stop", stop_then_fail)
        after = list(islice(fields, 4))
    assert "camera TLSimuMono SN_InterfaceA_0 is lost" in rig.gaps[0].cause
    assert [field.colour for field in before + after] == [0, 1, 2, 0] * 2
    assert after[0].epoch > before[-1].epoch
    assert after[0].pixels.shape == (1024, 1280)


def test_a_free_running_producer_gives_fields_and_counts_what_it_leaves(configs):
    config, optics = configs("viky"), Optics(0.02, Clock())
    rig = Rig(Parts(config, lambda: GenicamCamera(config), lambda _: SimulatedFilter(optics), 0.02))
    with closing(rig.fields(threading.Event())) as fields:
        colours = [(field.colour, optics.colour) for field in islice(fields, 9)]
    assert colours == [(n % 3, n % 3) for n in range(9)]
    assert rig.losses.transition >= 9 * 2


def test_a_clock_that_wraps_every_second_costs_no_field(varispec_rig, tmp_path):
    rig = Rig(Parts.of(read_rig_file(tmp_path / "rig.toml")))
    with closing(rig.fields(threading.Event())) as fields:
        assert [field.counter for field in islice(fields, 45)] == list(range(45))
    assert (rig.losses.stale, rig.gap_count) == (0, 0)


def test_the_rig_files_features_reach_the_camera(started):
    camera = started("viky", features={"width": 240, "Height": 120, "PixelFormat": "mono8"})
    assert camera.fetch(5).pixels.shape == (120, 240)


def test_a_cameras_features_are_listed_and_left_as_they_are(viky):
    name, features = features_of(viky, "1")
    listed = {feature.name: feature for feature in features}
    assert name == "Viky 1"
    assert (listed["PixelFormat"].value, listed["Width"].writable) == ("RGBa8", True)
    assert listed["Width"].takes.startswith("100 to 800")
    assert not listed["PayloadSize"].writable


def test_the_frame_rate_is_reported_and_set_where_the_camera_has_one(started):
    camera = started("viky")
    camera.stop()
    camera.set_frame_rate(40)
    assert (camera.frame_rate.value, camera.frame_rate.highest) == (40, 200)
    assert started("tlsimu", sync="free-running", frame_rate_hz=50).frame_rate is None


@pytest.mark.parametrize("serial", ["SN_InterfaceA_0", None])
def test_each_listing_of_one_camera_is_tried_in_turn(started, tlsimu, monkeypatch, serial):
    """harvesters#478, harvesters#231"""
    update, create, tried = core.Harvester.update, core.Harvester.create, []

    def list_thrice(harvester):
        update(harvester)
        harvester._device_info_list[:] = harvester.device_info_list[:1] * 3

    def only_the_last(harvester, index):
        tried.append(index)
        if index < 2:
            raise gentl.AccessDeniedException("wrong interface")
        return create(harvester, index)

    monkeypatch.setattr(core.Harvester, "update", list_thrice)
    monkeypatch.setattr(core.Harvester, "create", only_the_last)
    with loaded_producer(tlsimu) as harvester:
        assert cameras_of(harvester) == [("SN_InterfaceA_0", "TLSimuMono")]
    assert snap(started("tlsimu", serial=serial))
    assert tried == [0, 1, 2]


def test_a_device_with_two_streams_gives_the_frames_of_its_first(started, monkeypatch):
    """The second is a real stream too, borrowed from another of the producer's cameras."""
    create, others = core.Harvester.create, []

    def with_two_streams(harvester, index):
        acquirer, other = create(harvester, index), create(harvester, index + 1)
        acquirer._data_streams.append(other._data_streams.pop())
        acquirer._new_buffer_event_monitor_dict.update(other._new_buffer_event_monitor_dict)
        other._new_buffer_event_monitor_dict.clear()
        others.append(other)
        return acquirer

    monkeypatch.setattr(core.Harvester, "create", with_two_streams)
    camera = started("tlsimu")
    for _ in range(2):
        frame = snap(camera)
        assert frame.pixels[2, 5] == (7 + frame.number) % 256
        camera.stop()
        camera.start()


@pytest.mark.parametrize("frequency", [125_000_000, None])
def test_timestamps_in_ticks_are_used_if_the_tick_rate_is_known(started, monkeypatch, frequency):
    def absent(_):
        raise gentl.NotImplementedException("no such information")

    monkeypatch.setattr(gentl.Buffer, "timestamp_ns", property(absent))
    monkeypatch.setattr(gentl.Buffer, "timestamp", property(lambda _: 500_000_000))
    rate = property((lambda _: frequency) if frequency else absent)
    monkeypatch.setattr(gentl.Device, "timestamp_frequency", rate)
    assert snap(started("tlsimu")).camera_s == (4 if frequency else None)


def test_a_coarse_clock_does_not_make_the_poll_spin(started, monkeypatch):
    """python/cpython#116822"""
    camera, polls = started("tlsimu"), []
    events = new_buffer_events(camera._acquirer)
    poll = events.update_event_data
    coarse = SimpleNamespace(time=lambda: time.time() // 0.0156 * 0.0156)
    monkeypatch.setattr(core, "time", coarse)
    monkeypatch.setattr(events, "update_event_data", lambda ms: polls.append(ms) or poll(ms))
    assert camera.fetch(0) is None
    assert polls == [0]


def test_a_producer_that_ctypes_cannot_load_is_still_used(started, monkeypatch):
    def refuse(path):
        raise OSError(f"Could not find module {path} (or one of its dependencies)")

    monkeypatch.setattr(core, "CDLL", refuse)
    assert snap(started("tlsimu"))
