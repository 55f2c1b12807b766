"""The layout and settings that the window keeps between runs."""

from typing import Annotated, Self

from pydantic import BaseModel, Field, ValidationError, model_validator

from icmos_app import preferences
from icmos_app.pipeline.display import Look

NOTE = "window"


class Habits(BaseModel):
    geometry: str = ""  # Qt's own, in base 64
    night: bool = False
    box: bool = True  # whether the measured box is drawn
    tab: str = ""
    widths: dict[str, Annotated[int, Field(ge=0, le=10_000)]] = {}  # of the side, for each tab
    look: Look = Look()
    pre_trigger_s: Annotated[int, Field(ge=0, le=1000)] = 0
    movie: bool = False

    @model_validator(mode="after")
    def _check_look(self) -> Self:
        tone = self.look.tone
        if not (
            0 <= self.look.wipe <= 1 and 0 <= tone.black < tone.white < 256 and 0.1 < tone.gamma < 9
        ):
            raise ValueError("look")
        return self

    @classmethod
    def recall(cls) -> "Habits":
        try:
            return cls.model_validate_json(preferences.recall(NOTE))
        except ValidationError:
            return cls()

    def keep(self) -> None:
        preferences.keep(NOTE, self.model_dump_json())
