"""Calibration format 1: a TIFF of maps, with the rest as JSON in its description.

`docs/files.md` describes it. Later releases must go on reading it.
"""

import json
from pathlib import Path
from typing import Annotated, Any, BinaryIO

import numpy as np
import tifffile
from pydantic import BaseModel, ConfigDict, Field

from icmos_app.about import SOFTWARE
from icmos_app.errors import InputError
from icmos_drivers.calibration import Calibration, Triple
from icmos_drivers.config import Side

FORMAT = 1
MAPS = ("dark", "dark_current", "shading", "pattern")
Gain = Annotated[float, Field(ge=0.01, le=100)]
Balance = tuple[Gain, Gain, Gain]


class _Facts(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False, from_attributes=True)

    name: str
    camera: str
    size: tuple[Side, Side]
    exposure_s: Annotated[float, Field(gt=0)] | None
    gain: float | None
    tube_gain: str
    leak_s: Annotated[float, Field(ge=0)]
    balance: Balance
    matrix: tuple[Triple, Triple, Triple]


def describe_calibration(calibration: Calibration) -> dict[str, Any]:
    return {
        **_Facts.model_validate(calibration).model_dump(mode="json"),
        "maps": [name for name in MAPS if getattr(calibration, name) is not None],
        "hot_pixels": len(calibration.hot),
    }


def write_calibration(file: BinaryIO, calibration: Calibration) -> None:
    facts = {"icmos_calibration": FORMAT, "software": SOFTWARE, **describe_calibration(calibration)}
    hot = np.zeros(calibration.size[::-1], np.uint8)
    hot.flat[calibration.hot] = 255
    options: dict[str, Any] = {"compression": "zlib", "compressionargs": {"level": 1}}
    with tifffile.TiffWriter(file) as tiff:
        tiff.write(hot, description=json.dumps(facts), metadata=None, **options)
        for name in facts["maps"]:
            pixels = getattr(calibration, name)
            # The three colours' shading is one page, red above green above blue.
            tiff.write(pixels.reshape(-1, pixels.shape[-1]), metadata=None, **options)


def read_calibration(path: Path) -> Calibration:
    with path.open("rb") as file:
        try:
            with tifffile.TiffFile(file) as tiff:
                return _read(tiff, path)
        except InputError:
            raise
        except Exception as error:  # broken files raise errors of many kinds
            raise InputError(f"{path} is damaged, or is not a calibration.") from error


def _read(tiff: tifffile.TiffFile, path: Path) -> Calibration:
    content = json.loads(tiff.pages.first.description)
    if (version := content["icmos_calibration"]) != FORMAT:
        raise InputError(f"{path} has calibration format {version}; it needs a newer icmos.")
    facts = _Facts.model_validate(content)
    maps: dict[str, Any] = {}
    width, height = facts.size
    for name, page in zip(("hot", *content["maps"]), tiff.pages, strict=True):
        coarse = name == "shading" and page.size <= 3 * width * height + 10_000
        if not (coarse or page.shape == (height, width)):
            raise ValueError(name)
        pixels = page.asarray().astype(np.float32)
        if name not in ("hot", *MAPS) or not np.isfinite(pixels).all():
            raise ValueError(name)
        maps[name] = pixels.reshape(3, -1, page.shape[1]) if name == "shading" else pixels
    hot = np.flatnonzero(maps.pop("hot")).astype(np.int32)
    return Calibration(**dict(facts), **maps, hot=hot)
