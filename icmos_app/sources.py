"""Where video comes from: a rig, the simulated rig, or a recording."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from icmos_app.files.foreign import ForeignFieldReader
from icmos_app.files.opening import open_reel
from icmos_app.files.options import ImportOptions
from icmos_app.files.reel import SIMULATED, Reel
from icmos_app.lab.bench import Bench
from icmos_app.lab.regions import Area, simulated_areas
from icmos_app.pipeline.denoise import FieldStream
from icmos_app.preferences import state_folder
from icmos_app.replay import Player
from icmos_drivers.config import RigConfig
from icmos_drivers.parts import Parts
from icmos_drivers.rig import Rig
from icmos_drivers.rig_file import read_rig_file
from icmos_drivers.simulated.rig import simulated_rig

SENSOR_SIZE, SENSOR_FIELDS_PER_S = (1280, 1024), 100


@dataclass(frozen=True, slots=True)
class Source:
    name: str
    fields: FieldStream
    caution: str = ""  # written on the picture, for anything that is not a live camera
    bench: Bench | None = None
    rig_file: Path | None = None
    rig_config: RigConfig | None = None
    usual_areas: Sequence[Area] = ()  # where the scene is known
    player: Player | None = None
    session_options: ImportOptions = field(default_factory=ImportOptions)
    notes: Sequence[str] = ()  # on what had to be assumed or left out

    @property
    def simulated(self) -> bool:
        return SIMULATED in self.caution

    @property
    def foreign(self) -> ForeignFieldReader | None:
        reel = self.player.reel if self.player else None
        return reel if isinstance(reel, ForeignFieldReader) else None

    @property
    def options(self) -> ImportOptions:
        """With which its recording would open again as it is now."""
        return self.foreign.options if self.foreign else self.session_options

    @property
    def rig(self) -> Rig | None:
        return self.bench.rig if self.bench else None

    @property
    def areas(self) -> Sequence[Area]:
        saved = self.bench.setup.areas if self.bench else None
        return saved or self.usual_areas

    @property
    def most_demanded(self) -> tuple[tuple[int, int], float]:
        """The picture's size, and the most colour frames a second, as far as is known unopened."""
        if self.player:
            reel = self.player.reel
            return (reel.width, reel.height), reel.count / 3 / max(self.player.duration_s, 1e-3)
        camera = self.rig_config.camera if self.rig_config else None
        width, height = (getattr(camera, side, None) for side in ("width", "height"))
        fields_per_s = getattr(camera, "frame_rate_hz", None) or SENSOR_FIELDS_PER_S
        if self.rig and self.rig.parts.settle_s:
            fields_per_s = min(fields_per_s, 1 / self.rig.parts.settle_s)
        return (width or SENSOR_SIZE[0], height or SENSOR_SIZE[1]), fields_per_s / 3

    def close(self) -> None:
        if self.player:
            self.player.reel.close()
        if self.rig:
            self.rig.close()


def lab_file(rig_file: Path) -> Path:
    return rig_file.with_name(f"{rig_file.stem}.lab.toml")


def rig_source(path: Path) -> Source:
    """The devices are opened when the fields are first asked for, or by `rig.connect`."""
    config = read_rig_file(path)
    bench = Bench(Rig(Parts.of(config)), lab_file(path))
    return Source(path.name, bench.rig.fields, bench=bench, rig_file=path, rig_config=config)


def simulated_source(size: tuple[int, int] = SENSOR_SIZE) -> Source:
    rig, exact = simulated_rig(size)
    bench = Bench(rig, state_folder() / "simulated.lab.toml", exact)
    return Source("Simulated rig", rig.fields, SIMULATED, bench, usual_areas=simulated_areas(size))


def replay_source(path: Path, options: ImportOptions | None = None) -> Source:
    notes: list[str] = []
    options = options or ImportOptions()
    return replace(
        source_of(open_reel(path, options, notes.append), notes), session_options=options
    )


def source_of(reel: Reel, notes: Sequence[str]) -> Source:
    player = Player(reel)
    return Source(
        reel.path.absolute().name,
        player.fields,
        f"REPLAY, {SIMULATED}" if reel.simulated else "REPLAY",
        usual_areas=simulated_areas((reel.width, reel.height)) if reel.simulated else (),
        player=player,
        notes=notes,
    )
