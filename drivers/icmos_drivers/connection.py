"""A rig's open devices: their settings, and the sequencing that suits them."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from icmos_drivers.calibration import Profile
from icmos_drivers.devices import Camera, ColourFilter, Control, SequencingFilter
from icmos_drivers.errors import RigError
from icmos_drivers.field import NO_PROFILE, Colour
from icmos_drivers.mains import sees_flicker, steady_setting
from icmos_drivers.sequencing.free_running import free_running
from icmos_drivers.sequencing.hardware import hardware_synced, longest_exposure_s
from icmos_drivers.sequencing.self_stepping import self_stepping
from icmos_drivers.sequencing.software import software_triggered
from icmos_drivers.sequencing.stream import Capture, Stream


@dataclass(frozen=True, slots=True)
class Settings:
    """What a person may change while the rig runs. None leaves a device as it is."""

    exposure_s: float | None = None  # green's; red and blue keep their ratios to it
    gain: float | None = None
    lux: float | None = None  # with no lamp that offers it, a person's word
    profile: Profile = NO_PROFILE


class Connection:
    def __init__(self, stream: Stream, colour_filter: ColourFilter | None, settle_s: float) -> None:
        self.stream, self.filter, self._settle_s = stream, colour_filter, settle_s
        self.camera: Camera = stream.camera
        exposures_ms = stream.timing.exposure_ms or (1, 1, 1)
        self.ratios = tuple(ms / exposures_ms[Colour.GREEN] for ms in exposures_ms)
        if len(set(self.ratios)) > 1 and not self.camera.exposure_s:
            raise RigError(
                "The camera has no exposure setting, so camera.exposure_ms must be one number."
            )

    @property
    def exposures_s(self) -> tuple[float, ...]:
        """For each colour, or none if they are not known."""
        control = self.exposure_control()
        green_s = control.value if control else self.stream.exposure_s
        return tuple(green_s * ratio for ratio in self.ratios) if green_s else ()

    def notices(self) -> list[str]:
        timing, notices = self.stream.timing, list(self.camera.notices)
        if timing.exposure_ms and not self.camera.exposure_s:
            notices.append(
                "The camera has no exposure setting, "
                "so camera.exposure_ms must match what is set on it."
            )
        if timing.gain is not None and not self.camera.gain:
            notices.append("The camera has no gain setting, so camera.gain does nothing.")
        if self.stream.slowed_to_hz:
            notices.append(
                f"The camera is slowed to {self.stream.slowed_to_hz:.3g} frames/s, because its "
                "frames did not arrive at the rate that it was set to. Check the link's bandwidth."
            )
        if timing.mains_hz and any(sees_flicker(s, timing.mains_hz) for s in self.exposures_s):
            notices.append(
                f"Lamps on {timing.mains_hz} Hz mains flicker at this exposure. They do not at "
                f"camera.{steady_setting(self.exposures_s, timing.mains_hz)}."
            )
        if timing.black_level is None:
            notices.append(
                "With no camera.black_level or dark calibration, black is taken as 0 and colours "
                "may be pale; `icmos doctor` measures it."
            )
        return notices

    def apply(self, settings: Settings) -> None:
        if settings.exposure_s is not None:
            self.stream.exposures_s = tuple(settings.exposure_s * ratio for ratio in self.ratios)
            self.stream.expose_for(Colour.GREEN)
        if (
            settings.gain is not None
            and self.camera.gain
            and settings.gain != self.camera.gain.value
        ):
            self.camera.set_gain(settings.gain)
            self.stream.expect_number_jump()

    def exposure_control(self) -> Control | None:
        """Green's exposure, with the limits that leave room for red, blue and the filter."""
        control = self.camera.exposure_s
        if control is None:
            return None
        highest = control.highest / max(self.ratios)
        if self.stream.period_s and self.stream.timing.sync in ("hardware", "self-stepping"):
            highest = min(highest, longest_exposure_s(self.stream, self._settle_s))
        value = (
            self.stream.exposures_s[Colour.GREEN]
            if len(set(self.ratios)) > 1 and self.stream.exposures_s
            else control.value
        )
        return replace(
            control,
            value=value,
            lowest=control.lowest / min(self.ratios),
            highest=max(highest, value),
        )

    def captures(self) -> Iterator[Capture]:
        """Start the stream afresh."""
        if self.filter is None:
            return self_stepping(self.stream)
        if self.stream.timing.sync == "hardware":
            assert isinstance(self.filter, SequencingFilter)
            return hardware_synced(self.stream, self.filter, self._settle_s)
        sequencer = software_triggered if self.stream.timing.sync == "software" else free_running
        return sequencer(self.stream, self.filter)
