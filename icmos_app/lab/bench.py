"""A rig with its lab file: the one place that switches modes, and keeps what the lab has set."""

from collections.abc import Callable, Sequence
from pathlib import Path
from threading import RLock
from typing import Any

from icmos_app.errors import USER_ERRORS, InputError, explain
from icmos_app.files.output import new_file, unused_path
from icmos_app.lab.calibration_file import read_calibration, write_calibration
from icmos_app.lab.regions import Area
from icmos_app.lab.setup import BLANK, Mode, Setup, read_setup, write_setup
from icmos_drivers.calibration import Calibration, Profile
from icmos_drivers.rig import Rig


class Bench:
    """Make it before the rig connects, so that the very first field is calibrated."""

    def __init__(self, rig: Rig, path: Path, built_in: Calibration | None = None) -> None:
        """`built_in` serves until the lab file names a calibration."""
        self.rig, self.path, self.built_in = rig, path, built_in
        self.locked = False  # while a measurement or a calibration has the rig
        self.request = ""  # while a person has yet to set the light
        self._lock, self._unreadable = RLock(), ""
        self._calibrations: dict[str, Calibration] = {}
        self._by_hand: dict[str, float | None] = {}  # what the present mode has overridden
        self.setup = self._read()
        lux = rig.settings.lux
        self.mode = next((mode for mode in self.setup.modes if mode.lux == lux), None)
        rig.preset(**self._settings(self.mode))

    @property
    def trouble(self) -> str:
        """Why the picture is not calibrated, or lit, as the lab file says."""
        return self._unreadable or self.rig.refusal or self.rig.lamp_fault

    def find(self, name: str) -> Mode:
        """By its name, its key or its light level."""
        modes = self.setup.modes
        for labels in (
            [mode.name.casefold() for mode in modes],
            [str(key) for key in range(1, len(modes) + 1)],
            [f"{mode.lux:g}" for mode in modes],
        ):
            if name.strip().casefold() in labels:
                return modes[labels.index(name.strip().casefold())]
        known = ", ".join(f"'{mode.name}'" for mode in modes)
        raise InputError(f"There is no mode '{name}'. The modes are {known}.")

    def switch(self, mode: Mode | None) -> None:
        """If the light is a person's to set, fields carry no level until `confirm_light`."""
        with self._lock:
            lamp, self.mode = self.rig.parts.lamp, mode
            known = mode and (self.rig.wanted.lux == mode.lux or (lamp and lamp.offers(mode.lux)))
            self.rig.request(**self._settings(mode), lux=mode.lux if mode and known else None)
            self.request = (
                f"Set the light to {mode.lux:g} lx, for '{mode.name}'" if mode and not known else ""
            )

    def confirm_light(self) -> None:
        self.request = ""
        if self.mode:
            self.rig.request(lux=self.mode.lux)

    def save_mode(self, mode: Mode) -> None:
        self._edit(lambda s: s.changed(mode=[*{m.name: m for m in (*s.mode, mode)}.values()]))

    def remove_mode(self, name: str) -> None:
        """One of the paper's four goes back to how it came."""
        self._edit(lambda s: s.changed(mode=[mode for mode in s.mode if mode.name != name]))

    def save_areas(self, areas: Sequence[Area]) -> None:
        self._edit(lambda s: s.with_areas(areas))

    def save_text(self, **texts: str) -> None:
        self._edit(lambda s: s.changed(**texts))

    def adopt(self, calibration: Calibration, mode: Mode | None = None) -> Path:
        """Save it under a new name, and use it: in that mode, or else wherever none is named."""
        path = unused_path(self.path.parent, f"{self.path.name.split('.')[0]}-calibration", ".tif")
        path.parent.mkdir(parents=True, exist_ok=True)
        with new_file(path, force=False) as scratch, scratch.open("wb") as file:
            write_calibration(file, calibration)
        self._calibrations[path.name] = calibration
        self.use_calibration(path.name, mode)
        return path

    def use_calibration(self, name: str | None, mode: Mode | None = None) -> None:
        """An empty name is no calibration at all, and None the built-in one."""
        if mode:  # a balance that was set by hand belongs to the old calibration
            self.save_mode(mode.model_copy(update={"calibration": name, "white_balance": None}))
        else:
            self._edit(lambda s: s.changed(calibration=name))

    def _read(self) -> Setup:
        return read_setup(self.path) if self.path.exists() else BLANK

    def _edit(self, change: Callable[[Setup], Setup]) -> None:
        with self._lock:
            setup = change(self._read())  # so that an edit by hand is not lost
            write_setup(self.path, setup)
            earlier, name = self.mode, self.mode.name if self.mode else None
            self.setup, self.mode = setup, next((m for m in setup.modes if m.name == name), None)
            if self.locked:
                return
            if self.mode and earlier and self.mode != earlier:
                self.switch(self.mode)
            else:
                self.rig.request(profile=self._profile(self.mode))

    def _settings(self, mode: Mode | None) -> dict[str, Any]:
        exposure_s = mode.exposure_ms / 1e3 if mode and mode.exposure_ms else None
        held = {"exposure_s": exposure_s, "gain": mode.gain if mode else None}
        held = {name: value for name, value in held.items() if value is not None}
        own = {name: getattr(self.rig.wanted, name) for name in held} | self._by_hand
        self._by_hand = {name: own[name] for name in held}
        return {**own, **held, "profile": self._profile(mode)}

    def _profile(self, mode: Mode | None) -> Profile:
        name = mode.calibration if mode and mode.calibration is not None else self.setup.calibration
        calibration, self._unreadable = self.built_in if name is None else None, ""
        try:
            if name:
                calibration = self._calibrations[name] = self._calibrations.get(
                    name
                ) or read_calibration(self.path.parent / name)
        except USER_ERRORS as error:
            self._unreadable = (
                f"The calibration in {self.path} cannot be used. {explain(error)} "
                "Calibrate again, or choose another."
            )
        return (
            Profile(mode.name, calibration, mode.white_balance)
            if mode
            else Profile("", calibration)
        )
