"""What a rig file may say. `docs/rig.md` explains each key."""

import re
from math import isfinite
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    SerializeAsAny,
    TypeAdapter,
    model_validator,
)

from icmos_drivers.cameras.pixel_formats import FORMATS
from icmos_drivers.plugins import Role, installed_kinds, load_driver

Value = TypeVar("Value")


def spelling(text: Any) -> Any:
    """Forgive letter case, and the choice between a space, a hyphen and an underscore."""
    return re.sub(r"[\s_-]+", "-", text.strip().lower()) if isinstance(text, str) else text


def _pixel_format(text: Any) -> str:
    names = [form.name for form in FORMATS.values()]
    for name in names:
        if name.lower() == spelling(text):
            return name
    raise ValueError(f"must be one of {', '.join(names)}")


def _for_each_colour(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (value,) * 3


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (value,)


def _feature_tables(value: Any) -> Any:
    tables = tuple(_as_list(value))
    if not all(isinstance(table, dict) for table in tables):
        raise ValueError("must be a section, headed [camera.features]")
    for name, setting in (item for table in tables for item in table.items()):
        number = isinstance(setting, int) or (isinstance(setting, float) and isfinite(setting))
        if not (number or isinstance(setting, str)):
            raise ValueError(f"{name} must be a number, a text in quotes, true or false")
    return tables


FeatureValue = bool | int | float | str
FeatureTable = dict[str, FeatureValue]
Forgiving = Annotated[Value, BeforeValidator(spelling)]
PerColour = Annotated[tuple[Value, ...], Field(min_length=3, max_length=3)]
Milliseconds = Annotated[float, Field(gt=0, le=60_000)]
Settling = Annotated[float, Field(ge=1, le=60_000)]
Side = Annotated[int, Field(ge=1, le=6000)]
Bytes = Annotated[str, Field(pattern=r"^[\x00-\xff]*$")]  # each character stands for one byte
Sync = Literal["software", "free-running", "hardware", "self-stepping"]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _no_truth_for_a_number(cls, section: Any) -> Any:
        for key, value in section.items() if isinstance(section, dict) else ():
            known = cls.model_fields.get(key)
            if isinstance(value, bool) and known and known.annotation is not bool:
                raise ValueError(f"{key} cannot be true or false")
        return section


class Timing(Section):
    """What sequencing needs to know of any camera."""

    sync: Forgiving[Sync]
    exposure_ms: Annotated[PerColour[Milliseconds], BeforeValidator(_for_each_colour)] | None = None
    gain: float | None = None
    frame_rate_hz: Annotated[float, Field(gt=0, le=10_000)] | None = None
    mains_hz: Literal[50, 60] | None = None
    shutter: Forgiving[Literal["rolling", "global"]] = "rolling"
    readout_ms: Milliseconds | None = None
    discard_frames: Annotated[int, Field(ge=0, le=100)] = 1
    timestamps: bool = True
    timeout_ms: Milliseconds = 1000
    black_level: Annotated[float, Field(ge=0, lt=65535)] | None = None
    white_level: Annotated[float, Field(gt=0, le=65535)] | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.sync in ("hardware", "self-stepping") and len(set(self.exposure_ms or [0])) > 1:
            raise ValueError(f'exposure_ms must be one number when sync is "{self.sync}"')
        if self.white_level and (self.black_level or 0) >= self.white_level:
            raise ValueError("black_level must be below white_level")
        return self


class CameraSection(Timing):
    """What every camera driver's settings extend."""

    kind: Forgiving[str]


class FilterSection(Section):
    """What the settings of another package's filter driver extend."""

    kind: Forgiving[str]
    settle_ms: Settling


class GenicamConfig(CameraSection):
    kind: Forgiving[Literal["genicam"]]
    cti: Path
    serial: str | None = None
    width: Side | None = None
    height: Side | None = None
    offset_x: Annotated[int, Field(ge=0)] | None = None
    offset_y: Annotated[int, Field(ge=0)] | None = None
    pixel_format: Annotated[str, BeforeValidator(_pixel_format)] | None = None
    # One table, or several where a feature has to be set more than once.
    features: Annotated[tuple[FeatureTable, ...], BeforeValidator(_feature_tables)] | None = None


class SerialConfig(Section):
    port: Annotated[str, Field(min_length=1)]
    baud: Annotated[int, Field(ge=50, le=4_000_000)]
    settle_ms: Settling
    timeout_ms: Milliseconds = 500


class TunableConfig(SerialConfig):
    wavelengths_nm: PerColour[Annotated[float, Field(ge=300, le=2500)]]

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        red, green, blue = self.wavelengths_nm
        if not red - 1 >= green >= blue + 1:
            raise ValueError("wavelengths_nm must be red, green, blue: the longest first")
        return self


class VarispecConfig(TunableConfig):
    kind: Literal["varispec"]
    baud: Literal[9600, 115200] = 9600


class KuriosConfig(TunableConfig):
    kind: Literal["kurios"]
    baud: Literal[115200] = 115200
    bandwidth: Forgiving[Literal["wide", "medium", "narrow"]] | None = None

    @model_validator(mode="after")
    def _check_whole(self) -> Self:
        if any(nm % 1 for nm in self.wavelengths_nm):
            raise ValueError("wavelengths_nm must be whole numbers for a Kurios")
        return self


class MeadowlarkConfig(SerialConfig):
    kind: Literal["meadowlark"]
    model: Annotated[
        Literal["D3040", "D3050", "D5020"], BeforeValidator(lambda name: str(name).strip().upper())
    ]
    channels: Annotated[tuple[Annotated[int, Field(ge=1, le=4)], ...], Field(min_length=1)]
    volts: PerColour[
        Annotated[tuple[Annotated[float, Field(ge=0)], ...], BeforeValidator(_as_list)]
    ]
    max_volts: Annotated[float, Field(gt=0, le=20)] = 10

    @model_validator(mode="before")
    @classmethod
    def _only_known_baud(cls, section: dict[str, Any]) -> dict[str, Any]:
        return {"baud": 38400, **section} if spelling(section.get("model")) == "d3040" else section

    @model_validator(mode="after")
    def _check_volts(self) -> Self:
        if self.max_volts > 10 and self.model != "D5020":
            raise ValueError(f"max_volts is at most 10 for a {self.model}")
        if len(set(self.channels)) < len(self.channels):
            raise ValueError("channels must not repeat")
        if any(len(volts) != len(self.channels) for volts in self.volts):
            raise ValueError("volts needs, for each colour, one voltage for each of the channels")
        if max(map(max, self.volts)) > self.max_volts:
            raise ValueError(f"volts must be from 0 to max_volts, which is {self.max_volts:g}")
        if len(set(self.volts)) < 3:
            raise ValueError("volts must differ between the colours")
        return self


class WrittenOutConfig(SerialConfig):
    """A device that icmos knows only from the rig file."""

    terminator: Bytes
    reply_terminator: Bytes | None = None
    data_bits: Literal[7, 8] = 8
    parity: Forgiving[Literal["none", "even", "odd"]] = "none"
    stop_bits: Literal[1, 2] = 1

    @property
    def reply_end(self) -> str:
        return self.terminator if self.reply_terminator is None else self.reply_terminator


class LampConfig(WrittenOutConfig):
    lux: Annotated[tuple[Annotated[float, Field(gt=0)], ...], BeforeValidator(_as_list)]
    commands: Annotated[tuple[Bytes, ...], BeforeValidator(_as_list)]
    reply: Bytes

    @model_validator(mode="after")
    def _check_commands(self) -> Self:
        different = {len(set(self.lux)), len(set(self.commands) - {""})}
        if not self.lux or different | {len(self.commands)} != {len(self.lux)}:
            raise ValueError("commands needs one command for each level in lux, none repeated")
        return self


class GenericConfig(WrittenOutConfig):
    kind: Literal["generic"]
    commands: PerColour[Annotated[Bytes, Field(min_length=1)]]
    replies: Annotated[PerColour[Bytes], BeforeValidator(_for_each_colour)]
    setup: tuple[Bytes, ...] = ()

    @model_validator(mode="after")
    def _check_commands(self) -> Self:
        if len(set(self.commands)) < 3:
            raise ValueError("commands must differ between the colours")
        return self


FilterConfig = VarispecConfig | KuriosConfig | MeadowlarkConfig | GenericConfig


def _section_for(role: Role, built_in: Any) -> PlainValidator:
    """A section is checked by the driver that its `kind` names, which may be another package's."""
    ours = TypeAdapter[Any](built_in)

    def check(section: Any) -> Any:
        if isinstance(section, dict) and "kind" in section:
            section = {**section, "kind": spelling(section["kind"])}
            if section["kind"] in installed_kinds(role):
                return load_driver(role, section["kind"]).Settings.model_validate(section)
        return ours.validate_python(section)

    return PlainValidator(check)


class RigConfig(Section):
    version: Literal[1] = 1
    camera: SerializeAsAny[Annotated[CameraSection, _section_for("camera", GenicamConfig)]]
    filter: SerializeAsAny[
        Annotated[
            FilterConfig | FilterSection | None,
            _section_for("filter", Annotated[FilterConfig, Field(discriminator="kind")] | None),
        ]
    ] = None
    lamp: LampConfig | None = None

    @model_validator(mode="after")
    def _check_sync(self) -> Self:
        sync = self.camera.sync
        if self.lamp and self.lamp.port == getattr(self.filter, "port", None):
            raise ValueError("lamp.port must not be the filter's port")
        if sync == "self-stepping" and self.filter:
            raise ValueError(
                'a "self-stepping" filter takes no commands: remove [filter], or change camera.sync'
            )
        if sync != "self-stepping" and not self.filter:
            raise ValueError(
                '[filter] is missing; only camera.sync = "self-stepping" works without it'
            )
        if sync == "hardware" and not isinstance(self.filter, TunableConfig):
            raise ValueError(
                'camera.sync = "hardware" needs a varispec or kurios filter; '
                'for another that steps on pulses, use "self-stepping"'
            )
        return self
