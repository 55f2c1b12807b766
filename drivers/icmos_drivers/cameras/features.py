"""Sets a GenICam camera up through its feature nodes, any of which may be missing or locked."""

from dataclasses import replace
from typing import Any

from genicam import genapi

from icmos_drivers.cameras.pixel_formats import FORMATS
from icmos_drivers.config import GenicamConfig
from icmos_drivers.devices import Control
from icmos_drivers.errors import RigError

EXPOSURE_US = ("ExposureTime", "ExposureTimeAbs")  # ExposureTimeRaw has no standard unit
GAIN = ("Gain", "GainAbs", "GainRaw")
FRAME_RATE = ("AcquisitionFrameRate", "AcquisitionFrameRateAbs")
RESULTING_RATE = ("ResultingFrameRate", "ResultingFrameRateAbs", "AcquisitionResultingFrameRate")
FRAME_RATE_SWITCH = ("AcquisitionFrameRateEnable", "AcquisitionFrameRateEnabled")
# Each of these would treat the three colours differently, or bend the light's scale.
SWITCHED_OFF = {
    "ExposureAuto": "Off",
    "GainAuto": "Off",
    "BlackLevelAuto": "Off",
    "GammaEnable": False,
    "GammaEnabled": False,
    "LUTEnable": False,
}
TEST_PATTERNS = ("TestPattern", "TestImageSelector")
NO_PATTERN = ("Off", "None", "Disabled")
READ_BACK_TOLERANCE = 0.05


class Features:
    def __init__(self, node_map: Any) -> None:
        self._node_map = node_map

    def find(self, *names: str) -> Any:
        """The first of these nodes that the camera has, or None."""
        nodes = (getattr(self._node_map, name, None) for name in names)
        return next(
            (node for node in nodes if node is not None and genapi.is_available(node)), None
        )

    def control(self, names: tuple[str, ...], unit: float = 1.0) -> Control | None:
        node = self.find(*names)
        if node is None or not genapi.is_readable(node):
            return None
        return Control(node.value * unit, node.min * unit, node.max * unit)

    def frame_rate(self) -> Control | None:
        """The rate that it really runs at, where it says so, and the limits of its setting."""
        setting, resulting = self.control(FRAME_RATE), self.control(RESULTING_RATE)
        switch = self.find(*FRAME_RATE_SWITCH)
        if not (known := resulting or setting):
            return None
        node = self.find(*FRAME_RATE)
        if setting and (genapi.is_writable(node) or (switch is not None and not switch.value)):
            return replace(setting, value=known.value)
        return Control(known.value, known.value, known.value)

    def set_frame_rate(self, hz: float) -> None:
        self.choose(FRAME_RATE_SWITCH, True)
        self.set_number(FRAME_RATE, hz, "frame_rate_hz")

    def choose(self, names: tuple[str, ...], value: object) -> bool:
        """Try a switch or a choice, and tell whether it now has that value."""
        node = self.find(*names)
        if node is None:
            return False
        offered = isinstance(value, bool) or value in getattr(node, "symbolics", ())
        if offered and genapi.is_writable(node):
            node.value = value
        return bool(node.value == value)

    def set_number(self, names: tuple[str, ...], value: float, key: str, unit: float = 1.0) -> None:
        """Set and read back. `value` is in the rig file's unit, of which the node's is `unit`."""
        node = self.find(*names)
        if node is None:
            raise RigError(f"The camera has no {names[0]} setting; remove camera.{key}.")
        wanted, step = value / unit, node.inc if isinstance(node, genapi.IInteger) else 0
        if not node.min - 1e-6 <= wanted <= node.max + 1e-6:
            raise RigError(
                f"The camera takes camera.{key} from {node.min * unit:g} to {node.max * unit:g}, "
                f"not {value:g}."
            )
        if step and (round(wanted) - node.min) % step:
            raise RigError(
                f"The camera takes camera.{key} in steps of {step * unit:g} from "
                f"{node.min * unit:g}, not {value:g}."
            )
        if genapi.is_writable(node):
            node.value = round(wanted) if step else min(max(float(wanted), node.min), node.max)
        allowed = 0.5 if step else READ_BACK_TOLERANCE * max(abs(wanted), 10)
        if abs(node.value - wanted) > allowed:
            raise RigError(
                f"The camera keeps {node.value * unit:g} for camera.{key}, "
                f"and will not take {value:g}."
            )

    def configure(self, config: GenicamConfig) -> list[str]:
        """Apply all that must be set before the stream starts. Return notices for the user."""
        self.choose(("AcquisitionMode",), "Continuous")
        self.choose(("ExposureMode",), "Timed")
        self.choose(("GainSelector",), "All")
        for name, off in SWITCHED_OFF.items():
            if not self.choose((name,), off) and self.find(name) is not None:
                raise RigError(
                    f"The camera will not switch {name} off, which would falsify colours."
                )
        notices = [*self._stop_test_patterns(), *self._straighten_gamma()]
        self._set_format(config.pixel_format)
        self._set_extent("Width", "OffsetX", config.width, config.offset_x, ("width", "offset_x"))
        self._set_extent(
            "Height", "OffsetY", config.height, config.offset_y, ("height", "offset_y")
        )
        self._set_trigger(config.sync == "software")
        if config.sync == "software":
            self.choose(FRAME_RATE_SWITCH, False)  # it would make the camera ignore early triggers
        elif config.frame_rate_hz:
            self.choose(FRAME_RATE_SWITCH, True)
            if self.find(*FRAME_RATE) is not None:  # or else the key says what the camera is set to
                self.set_frame_rate(config.frame_rate_hz)
        if self.find("GainAuto") is None:
            notices.append(
                "The camera has no GainAuto setting: switch its automatic gain, "
                "contrast enhancement and gamma off yourself."
            )
        return notices

    def _stop_test_patterns(self) -> list[str]:
        notices, selector = [], self.find("TestPatternGeneratorSelector")
        for generator in selector.symbolics if selector is not None else [None]:
            self.choose(("TestPatternGeneratorSelector",), generator)
            for name in TEST_PATTERNS:
                node = self.find(name)
                if not isinstance(node, genapi.IEnumeration) or (was := node.value) in NO_PATTERN:
                    continue
                if not any(self.choose((name,), off) for off in NO_PATTERN):
                    raise RigError(
                        f"The camera sends the test pattern {was}, and will not switch {name} off."
                    )
                notices.append(f"The camera's test pattern {was} was on, and is now off.")
        return notices

    def _straighten_gamma(self) -> list[str]:
        node = self.find("Gamma")
        if (
            not isinstance(node, genapi.IFloat)
            or self.find("GammaEnable", "GammaEnabled") is not None
        ):
            return []  # a switch, which is off by now, overrides the number
        if abs((was := node.value) - 1) < 1e-3:
            return []
        if genapi.is_writable(node) and node.min <= 1 <= node.max:
            node.value = 1.0
        if abs(node.value - 1) > 0.01:
            raise RigError(f"The camera keeps a Gamma of {was:g}, which would falsify colours.")
        return [f"The camera's Gamma was {was:g}, and is now 1."]

    def _set_format(self, wanted: str | None) -> None:
        """With no wish, keep a mono format that the camera is already in."""
        node, known = self.find("PixelFormat"), [form.name for form in FORMATS.values()]
        if node is None or (wanted is None and node.value in known):
            return
        if not any(self.choose(("PixelFormat",), name) for name in ([wanted] if wanted else known)):
            offered = (
                ", ".join(name for name in known if name in node.symbolics) or "no mono format"
            )
            raise RigError(
                f"The camera will not take camera.pixel_format {wanted or 'Mono8'}; "
                f"it offers {offered}."
            )

    def _set_extent(
        self, side: str, start: str, length: int | None, offset: int | None, keys: tuple[str, str]
    ) -> None:
        if length is not None:
            node = self.find(start)
            if node is not None and genapi.is_writable(node):
                node.value = node.min  # an old offset would cap the length
            self.set_number((side,), length, keys[0])
        if offset is not None and (offset or self.find(start) is not None):
            self.set_number((start,), offset, keys[1])

    def _set_trigger(self, software: bool) -> None:
        selector = self.find("TriggerSelector")
        for choice in selector.symbolics if selector is not None else ():
            self.choose(("TriggerSelector",), choice)
            self.choose(("TriggerMode",), "Off")
        if not software:
            self.choose(("TriggerMode",), "Off")
            return
        if not self.choose(("TriggerSelector",), "FrameStart"):
            self.choose(("TriggerSelector",), "AcquisitionStart")
        armed = self.choose(("TriggerMode",), "On") and self.choose(("TriggerSource",), "Software")
        if not armed or getattr(self._node_map, "TriggerSoftware", None) is None:
            raise RigError('The camera has no software trigger; set camera.sync = "free-running".')
