"""The real drivers, over a pseudo-terminal, against the byte-level simulators."""

import math
import time
from contextlib import ExitStack, closing
from itertools import cycle, islice
from types import SimpleNamespace

import pytest

from icmos_drivers.clock import StoppedError
from icmos_drivers.errors import RigError
from icmos_drivers.field import Colour
from icmos_drivers.filters import open_filter
from icmos_drivers.simulated.bench_filters import KINDS, simulated_controller
from icmos_drivers.simulated.optics import Optics
from icmos_drivers.simulated.serial_port import LineFaults, SimulatedPort

SETTLE_S = 0.05
every_kind = pytest.mark.parametrize("kind", KINDS)


@pytest.fixture
def bench(clock, tmp_path):
    with ExitStack() as stack:

        def build(kind, **keys):
            optics = Optics(SETTLE_S, clock)
            keys = {"timeout_ms": 200, **keys}
            controller, config = simulated_controller(kind, optics, tmp_path / "tty", **keys)
            port = stack.enter_context(SimulatedPort(controller, tmp_path / "tty", 0.016))

            def connect():
                return stack.enter_context(closing(open_filter(config, clock)))

            return SimpleNamespace(optics=optics, controller=controller, port=port, connect=connect)

        yield build


def assert_steps_truly(rig, driver, steps=6):
    for colour in islice(cycle(Colour), steps):
        settled_s = driver.select(colour)
        assert rig.optics.shares(settled_s, settled_s + 0.01)[colour] == 1


@every_kind
def test_the_light_has_its_colour_by_the_time_promised(bench, kind, clock):
    rig = bench(kind)
    driver = rig.connect()
    assert_steps_truly(rig, driver)
    assert driver.select(Colour.RED) <= clock.now() + SETTLE_S
    assert driver.confirms


@every_kind
@pytest.mark.parametrize("fault", ["deaf", "silence", "garbage", "split", "late"])
def test_a_bad_line_gives_the_right_colour_or_an_error(bench, kind, fault):
    rig = bench(kind, timeout_ms=60)
    driver = rig.connect()
    rig.port.faults = LineFaults(late_s=0.07, **{fault: 0.15})
    successes = 0
    for colour in islice(cycle(Colour), 15):
        try:
            settled_s = driver.select(colour)
        except RigError:
            continue
        assert rig.optics.shares(settled_s, settled_s + 0.01)[colour] == 1
        successes += 1
    assert successes >= 10


@every_kind
@pytest.mark.parametrize("fault", ["silence", "garbage"])
def test_a_dead_or_wrong_device_is_refused_by_name(bench, kind, fault):
    rig = bench(kind, timeout_ms=40)
    rig.port.faults = LineFaults(**{fault: 1})
    with pytest.raises(RigError, match=r"The filter on .*tty .*Check its power"):
        rig.connect()
    rig.port.faults = LineFaults()
    assert_steps_truly(rig, rig.connect())  # the failed attempt has let go of the port


@every_kind
def test_an_unplug_is_one_error_and_a_new_driver_works(bench, kind):
    rig = bench(kind)
    driver = rig.connect()
    rig.port.unplug()
    with pytest.raises(RigError, match="is lost"):
        driver.select(Colour.BLUE)
    driver.close()
    driver.close()
    with pytest.raises(RigError, match="cannot be opened"):
        rig.connect()
    rig.port.plug_in()
    assert_steps_truly(rig, rig.connect())


@every_kind
def test_a_second_user_of_the_port_is_turned_away(bench, kind):
    rig = bench(kind)
    first = rig.connect()
    with pytest.raises(RigError, match="no other program"):
        rig.connect()
    assert_steps_truly(rig, first)


@pytest.mark.parametrize("kind", ["varispec", "kurios"])
class TestTunable:
    def test_a_wavelength_out_of_range_is_never_sent(self, bench, kind):
        rig = bench(kind, wavelengths_nm=[800, 540, 460])
        with pytest.raises(RigError, match=r"to 7[23]0 nm; change filter\.wavelengths_nm"):
            rig.connect()
        assert not any(b"800" in command for command in rig.controller.commands)

    def test_a_refused_tune_is_not_taken_for_a_good_one(self, bench, kind):
        rig = bench(kind)
        driver = rig.connect()
        driver.select(Colour.GREEN)
        rig.controller.highest_nm = 600
        with pytest.raises(RigError):
            driver.select(Colour.RED)
        rig.controller.highest_nm = 720
        assert_steps_truly(rig, driver)

    def test_it_waits_for_warm_up_but_not_for_ever_and_can_be_stopped(self, bench, kind, clock):
        rig = bench(kind)
        rig.controller.ready_s = math.inf
        rig.controller.prepared = 0
        with pytest.raises(RigError, match="not ready"):
            rig.connect()
        clock.stop.set()
        with pytest.raises(StoppedError):
            rig.connect()
        clock.stop.clear()
        rig.controller.ready_s = clock.now() + 10
        assert_steps_truly(rig, rig.connect())

    @pytest.mark.parametrize("start", Colour)
    def test_a_sequence_starts_on_red_from_anywhere(self, bench, kind, clock, start):
        """mmCoreAndDevices#79"""
        rig = bench(kind)
        driver = rig.connect()
        driver.select(start)
        driver.arm()
        for colour in islice(cycle(Colour), 5):
            assert driver.position() == rig.optics.colour == colour
            rig.optics.pulse(clock.now())

    def test_opening_stops_a_sequence_that_was_left_running(self, bench, kind):
        rig = bench(kind)
        with closing(rig.connect()) as driver:
            driver.arm()
        rig.connect()
        assert not rig.controller.stepping


def test_a_varispec_is_left_to_finish_its_power_up(bench, clock):
    rig = bench("varispec")
    rig.controller.power_up()
    assert_steps_truly(rig, rig.connect())
    assert (rig.controller.aborted, round(clock.now(), -1)) == (0, 30)
    assert not {b"E 1", b"I 1"} & {*rig.controller.commands}


@pytest.mark.parametrize("silence", [0, 0.5])
def test_a_varispec_that_restarts_in_use_is_not_sent_escape(bench, silence):
    rig = bench("varispec", timeout_ms=40)
    driver = rig.connect()
    rig.controller.power_up()
    rig.port.faults = LineFaults(silence=silence)
    for colour in Colour:
        with pytest.raises(RigError):
            driver.select(colour)
    assert not rig.controller.aborted


@pytest.mark.parametrize(
    ("prepared", "sent"), [(0, [b"E 1", b"I 1"]), (1, [b"E 1"]), (2, [b"I 1"])]
)
def test_an_idle_varispec_is_exercised_and_initialised_as_it_needs(bench, prepared, sent):
    rig = bench("varispec")
    rig.controller.prepared = prepared
    assert_steps_truly(rig, rig.connect())
    assert [command for command in rig.controller.commands if command[:1] in b"EI"] == sent


@pytest.mark.parametrize("reads_back", [True, False])
def test_a_d5020_confirms_colours_only_if_it_reads_them_back(bench, reads_back):
    rig = bench("meadowlark", model="D5020", baud=38400, timeout_ms=60)
    rig.controller.reads_back = reads_back
    driver = rig.connect()
    assert_steps_truly(rig, driver)
    assert driver.confirms == reads_back
    rig.port.faults = LineFaults(deaf=1)
    with pytest.raises(RigError, match="does not answer"):
        driver.select(Colour.RED)


def test_a_black_kurios_is_opened_only_when_the_rig_file_says_so(bench):
    rig = bench("kurios")
    rig.controller.bandwidth = 1
    with pytest.raises(RigError, match=r"black; set filter\.bandwidth"):
        rig.connect()


def test_a_kurios_gets_only_a_bandwidth_that_it_has(bench):
    rig = bench("kurios", bandwidth="Narrow")
    rig.connect().close()
    assert rig.controller.bandwidth == 8
    rig.controller.head = 259
    with pytest.raises(RigError, match=r"no narrow band.*one of: wide\.$"):
        rig.connect()


@pytest.mark.parametrize(
    ("model", "sent"), [("D3040", b"ld:1,6554"), ("D3050", b"ld:1,06554"), ("D5020", b"inv:1,1000")]
)
def test_one_volt_is_each_models_own_number(bench, model, sent):
    rig = bench("meadowlark", model=model, baud=38400, channels=[1], volts=[1, 2, 3])
    rig.connect().select(Colour.RED)
    assert [c for c in rig.controller.commands if not c.endswith(b"?")] == [sent]


@pytest.mark.parametrize("reply", ["{line}\r\n", "ok\r\n"])
def test_a_meadowlark_may_answer_its_sets(bench, reply):
    rig = bench("meadowlark")
    rig.controller.set_reply = reply
    assert_steps_truly(rig, rig.connect(), 30)


def test_a_generic_filter_sends_exactly_what_the_file_says(bench):
    rig = bench("generic", setup=["MODE {0} %s"])
    rig.controller.reply = "OK\r\n"
    assert_steps_truly(rig, rig.connect(), 3)
    assert rig.controller.commands == [b"MODE {0} %s", b"RED", b"RED", b"GREEN", b"BLUE"]


def test_a_generic_filter_with_no_replies_admits_it(bench):
    rig = bench("generic", replies="")
    rig.controller.reply = ""
    driver = rig.connect()
    driver.select(Colour.BLUE)
    deadline = time.monotonic() + 5
    while rig.optics.colour != Colour.BLUE:
        assert time.monotonic() < deadline
    assert not driver.confirms
