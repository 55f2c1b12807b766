"""Writes a PNG that carries its own description."""

import json
from collections.abc import Mapping
from pathlib import Path

from PIL import Image, PngImagePlugin

from icmos_app.export.render import Bgra
from icmos_app.pipeline.frame import Frame

FIELD_FACTS = ("position", "exposure_s", "gain", "lux", "verified")


def save_png(path: Path, image: Bgra, frame: Frame, facts: Mapping[str, object]) -> None:
    profile = frame.raw.middle.profile
    own = {
        "time_ns": frame.raw.time_ns,
        **{name: getattr(frame.raw.middle, name) for name in FIELD_FACTS},
        "mode": profile.mode,
        "calibration": profile.calibration.name if profile.calibration else None,
    }
    text = PngImagePlugin.PngInfo()
    text.add_text("icmos", json.dumps({**facts, **own}))
    picture = Image.frombytes("RGB", image.shape[1::-1], image.tobytes(), "raw", "BGRX")
    picture.save(path, "PNG", pnginfo=text, compress_level=1)
