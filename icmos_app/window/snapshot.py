"""The picture on show, with all that must stay with it in a file."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from icmos_app import preferences
from icmos_app.export.job import source_facts
from icmos_app.export.render import Bgra, caution_for, stamped
from icmos_app.files.output import new_file, unused_path
from icmos_app.pipeline.display import Picture
from icmos_app.sources import Source

if TYPE_CHECKING:
    from icmos_app.window.main import LiveWindow


@dataclass(frozen=True, slots=True)
class Snapshot:
    picture: Picture
    source: Source
    model: str

    @classmethod
    def of(cls, window: "LiveWindow") -> "Snapshot":
        window.frame()  # refuses a stale one
        assert window.video.picture
        return cls(window.video.picture, window.source, window.denoiser.name)

    def stamped(self, pixels: NDArray[np.uint32]) -> Bgra:
        return stamped(pixels, caution_for(self.picture.measured.frame, self.source.simulated))

    def save(self, kind: str, pixels: NDArray[np.uint32], **more: object) -> Path:
        """Under a new name in the output folder."""
        from icmos_app.export.still import save_png

        picture, look = self.picture, self.picture.look
        facts = source_facts(self.source.name, self.source.simulated, look.view, self.model)
        facts |= {"brightness": picture.gain, "tone": asdict(look.tone), "detail": look.detail}
        plane = None if look.plane is None else look.plane.name.lower()
        facts["plane"] = "grey" if look.pooled else plane
        path = unused_path(preferences.output_folder(), kind, ".png")
        path.parent.mkdir(parents=True, exist_ok=True)
        with new_file(path, force=False) as scratch:
            save_png(scratch, self.stamped(pixels), picture.measured.frame, facts | more)
        return path
