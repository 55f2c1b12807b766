"""The real camera driver on both real GenTL producers. Faults go in beneath harvesters."""

import signal
import statistics
import threading
import time
from contextlib import ExitStack, closing
from itertools import islice

import numpy as np
import pytest
from genicam import gentl

from icmos_drivers.cameras.genicam import BUFFERS, GenicamCamera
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

        monkeypatch.setattr(acquirer, "try_fetch", gone)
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
