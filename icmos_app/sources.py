"""Where video comes from: a rig, the simulated rig, or a recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from icmos_app.files.foreign import Reading
from icmos_app.files.opening import open_reel
from icmos_app.files.reel import SIMULATED
from icmos_app.lab.metrics import Region
from icmos_app.pipeline.denoise import FieldStream
from icmos_app.replay import Player
from icmos_drivers.config import RigConfig
from icmos_drivers.parts import Parts
from icmos_drivers.rig import Rig
from icmos_drivers.rig_file import read_rig_file
from icmos_drivers.simulated import scene
from icmos_drivers.simulated.rig import simulated_rig

GREY_PATCH = 19


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    fields: FieldStream
    caution: str = ""  # written on the picture, for anything that is not a live camera
    rig: Rig | None = None
    rig_file: Path | None = None
    rig_config: RigConfig | None = None
    flat_region: Region | None = None
    player: Player | None = None
    reading: Reading | None = None
    notes: Sequence[str] = ()  # on what had to be estimated

    @property
    def simulated(self) -> bool:
        return SIMULATED in self.caution


def rig_source(path: Path) -> Source:
    """The devices are opened when the fields are first asked for, or by `rig.connect`."""
    config = read_rig_file(path)
    rig = Rig(Parts.of(config))
    return Source(path.name, rig.fields, rig=rig, rig_file=path, rig_config=config)


def simulated_source(size: tuple[int, int] = (1280, 1024)) -> Source:
    rig = simulated_rig(size)
    x, y, side, _ = scene.patch_box(GREY_PATCH)
    margin = side // 6
    inside = (x + margin, y + margin, side - 2 * margin, side - 2 * margin)
    scales = (size[0] / scene.DRAWN_WIDTH, size[1] / scene.DRAWN_HEIGHT) * 2
    region = Region(*(max(1, round(v * scale)) for v, scale in zip(inside, scales, strict=True)))
    return Source("Simulated rig", rig.fields, SIMULATED, rig, flat_region=region)


def replay_source(path: Path, reading: Reading | None = None) -> Source:
    notes: list[str] = []
    player = Player(open_reel(path, reading or Reading(), notes.append))
    caution = f"REPLAY, {SIMULATED}" if player.reel.simulated else "REPLAY"
    name = player.reel.path.absolute().name
    return Source(
        name, player.fields, caution, player=player, reading=reading or Reading(), notes=notes
    )
