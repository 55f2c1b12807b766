"""The serial lamp's driver, in a running rig, over a pseudo-terminal."""

from dataclasses import replace
from itertools import islice
from threading import Event

import pytest

from icmos_drivers.clock import Clock
from icmos_drivers.errors import RigError
from icmos_drivers.lamp import SerialLamp
from icmos_drivers.rig import Rig
from icmos_drivers.rig_file import read_rig_file
from icmos_drivers.simulated.controllers import Controller
from icmos_drivers.simulated.optics import Optics
from icmos_drivers.simulated.rig import simulated_rig
from icmos_drivers.simulated.serial_port import SimulatedPort
from icmos_resources import RIGS

SECTION = """
[lamp]
port = '{port}'
baud = 9600
terminator = "\\r"
lux = [5e-2, 0.01]
commands = ["SET 5", "SET 1"]
reply = "OK"
settle_ms = 1
"""


class LampController(Controller):
    reply = "OK\r\n"

    def _answer(self, line):
        return self.reply


def lamp_config(tmp_path, section=SECTION):
    text = (RIGS / "varispec.toml").read_text() + section.format(port=tmp_path / "tty")
    (tmp_path / "rig.toml").write_text(text)
    return read_rig_file(tmp_path / "rig.toml").lamp


def test_only_listed_levels_are_sent_and_a_lost_lamp_stops_no_video(tmp_path):
    lamp = SerialLamp(lamp_config(tmp_path))
    rig = Rig(replace(simulated_rig((32, 32))[0].parts, lamp=lamp))
    fields, controller = rig.fields(Event()), LampController(Optics(0, Clock()))

    def light_after(lux):
        rig.request(lux=lux)
        return [field.lux for field in islice(fields, 2)][-1]

    with SimulatedPort(controller, tmp_path / "tty") as port:
        assert next(fields).lux is None
        assert [light_after(lux) for lux in (0.05, 0.3, 0.05, 0.01)] == [0.05, 0.3, 0.05, 0.01]
        assert controller.commands == [b"SET 5", b"SET 5", b"SET 1"]
        port.unplug()
        assert light_after(0.05) is None
        assert rig.lamp_fault.startswith("The lamp on")
        port.plug_in()
        assert (light_after(0.05), rig.lamp_fault) == (0.05, "")
        controller.reply = "HOT\r"
        assert light_after(0.01) is None
        assert "'HOT'" in rig.lamp_fault
        fields.close()
    assert rig.gap_count == 0


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (', "SET 1"', "", "one command for each level"),
        ("0.01", "0.05", "none repeated"),
        ("reply", "replies", "did you mean reply"),
        ("{port}", "/dev/ttyUSB0", "filter's port"),
    ],
)
def test_a_mistake_in_the_section_is_named(tmp_path, old, new, cause):
    with pytest.raises(RigError, match=cause):
        lamp_config(tmp_path, SECTION.replace(old, new))
