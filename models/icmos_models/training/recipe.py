"""What a training run is to do: a preset, changed by a TOML file and by options."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from icmos_models.errors import ModelError
from icmos_models.layout import SIZE_MULTIPLE
from icmos_models.model_file import Family
from icmos_models.training.noise import Sensor

PRESETS: dict[str, dict[str, Any]] = {
    "live": {"family": "live", "steps": 40_000, "batch": 6, "crop": 192, "rate": 1.3e-3},
    "quality": {"family": "quality", "steps": 25_000, "batch": 8, "crop": 96, "rate": 1.5e-3},
    "paper": {"family": "paper", "steps": 50_000, "batch": 16, "crop": 128, "rate": 1e-4},
    # A sixty-fourth of the weights and a short run, for a computer with no GPU.
    "paper-narrow": {"family": "paper", "steps": 4000, "batch": 4, "crop": 64, "rate": 1.5e-3}
    | {"widths": (8,), "weight_decay": 0.05},
}


class Tube(BaseModel):
    """The table that `icmos model fit-noise` writes."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    electrons: float = Field(gt=0, le=1e6)
    spot_px: float = Field(ge=0, le=10)
    flashes: float = Field(0, ge=0, le=0.1)
    read: float = Field(0, ge=0, le=10)

    def sensor(self) -> Sensor:
        return Sensor(**self.model_dump())


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    family: Family
    steps: int = Field(ge=1)
    batch: int = Field(ge=1, le=1024)  # for each process
    crop: int = Field(ge=32, le=192, multiple_of=16)  # the sensor's pixels
    rate: float = Field(gt=0, lt=1)
    seed: int = Field(0, ge=0, lt=2**32)
    widths: tuple[Annotated[int, Field(ge=2, le=1024)], ...] | None = None
    weight_decay: float | None = Field(None, ge=0)
    workers: int | None = Field(None, ge=0, le=256)  # processes that make data
    tube: Tube | None = None  # half of the noise is then this tube's

    @model_validator(mode="after")
    def _widths_fit_the_family(self) -> Self:
        needed = 1 if self.family is Family.PAPER else 3
        if self.widths is not None and len(self.widths) != needed:
            raise ValueError(f"widths needs {needed} for the {self.family} family")
        if self.family is Family.LIVE and self.crop % SIZE_MULTIPLE:
            raise ValueError(f"crop must be a multiple of {SIZE_MULTIPLE} for the live family")
        return self


def make_recipe(*layers: dict[str, Any]) -> Recipe:
    """Later layers overrule earlier ones, and all of them overrule the `preset` they name."""
    settings = {key: value for layer in layers for key, value in layer.items() if value is not None}
    preset = str(settings.pop("preset", "live")).strip().lower()
    if preset not in PRESETS:
        raise ModelError(f"There is no preset '{preset}'; choose from {', '.join(PRESETS)}.")
    try:
        return Recipe.model_validate(PRESETS[preset] | settings)
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors())
        raise ModelError(f"In the recipe, {'; '.join(faults).removeprefix(': ')}.") from error
