"""Makes a first rig file from an example and from what the survey found."""

import tomlkit

from icmos_app.doctor.survey import Survey
from icmos_app.errors import InputError
from icmos_drivers.config import spelling
from icmos_resources import RIGS

UNKNOWN = "?"


def starter_rig(survey: Survey, kind: str | None) -> str:
    """A filter's kind and port are never guessed: commands for one device could harm another."""
    examples = {path.stem: path for path in sorted(RIGS.glob("*.toml"))}
    if kind and spelling(kind) not in examples:
        raise InputError(f"--filter must be one of {', '.join(examples)}, not '{kind}'.")
    rig = tomlkit.parse(examples[spelling(kind or "varispec")].read_text("utf-8"))
    camera = rig["camera"]
    assert isinstance(camera, dict)
    cameras = [(found.path, serial) for found in survey.producers for serial, _ in found.cameras]
    camera["cti"], camera["serial"] = map(str, cameras[0]) if cameras else (UNKNOWN, UNKNOWN)
    if len(cameras) > 1:
        camera["serial"].comment("the first that was found; `icmos doctor` lists the others")
    camera["width"].comment("your sensor's size, which a frame grabber cannot know")
    if isinstance(section := rig.get("filter"), dict):
        section["port"] = UNKNOWN
        section["port"].comment(f"found: {', '.join(survey.ports) or 'no serial port'}")
        if kind is None:
            section["kind"] = UNKNOWN
            section["kind"].comment("run again with --filter KIND for that kind's keys")
    _, body = rig.as_string().split("\n", 1)
    return f'# Fill in each "{UNKNOWN}", then run: icmos doctor --rig THIS_FILE\n{body}'
