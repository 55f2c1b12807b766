"""The illuminant protocol's first half: step through the modes, and record each one."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, Field, ValidationError

from icmos_app.errors import Hinted, InputError
from icmos_app.files.output import move_aside, new_file
from icmos_app.lab.procedure import Procedure
from icmos_app.lab.regions import Area
from icmos_app.lab.setup import Mode, Setup
from icmos_app.session.recorder import Recorder, Take
from icmos_app.session.recording import usable_bytes
from icmos_drivers.errors import RigError

RECORDINGS, PLAN = "recordings", "measurement.json"
TABLE, EDGES, REPORT = RESULTS = ("table.csv", "edges.csv", "report.html")
SETTLING_FRAMES, COUNTED_FRAMES, MOST_FRAMES = 30, 20, 1000
RESTARTS = 3  # of a mode's count, after breaks in the stream


class Plan(BaseModel):
    """Measurement format 1. The recording of the first mode is `mode-1`, and so on."""

    icmos_measurement: Literal[1] = 1
    setup: Setup  # its modes are those recorded so far, in order
    settle: Annotated[int, Field(ge=0, le=MOST_FRAMES)] = SETTLING_FRAMES
    frames: Annotated[int, Field(ge=3, le=MOST_FRAMES)] = COUNTED_FRAMES


def recording_path(recordings: Path, index: int) -> Path:
    return recordings / f"mode-{index + 1}"


def read_plan(folder: Path) -> tuple[Plan, Path]:
    """The plan of an earlier measurement, and the folder of its recordings."""
    recordings = folder if (folder / PLAN).exists() else folder / RECORDINGS
    if not (recordings / PLAN).exists():
        raise InputError(f"{folder} holds no recordings from `icmos measure`.")
    try:
        return Plan.model_validate_json((recordings / PLAN).read_bytes()), recordings
    except ValidationError as error:
        raise InputError(f"{recordings / PLAN} is damaged, or needs a newer icmos.") from error


def check_free(folder: Path, names: Sequence[str], force: bool) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; name a folder.")
    if (taken := next((n for n in names if (folder / n).exists()), None)) and not force:
        raise InputError(
            Hinted(f"{folder / taken} already exists.", "Add --force, or name a new folder.")
        )


def check_areas(areas: Sequence[Area], width: int, height: int) -> None:
    for area in areas:
        if not area.box.fits(width, height):
            raise InputError(
                f"The region '{area.name}' is not inside the {width}x{height} picture. "
                "Move it, or delete it."
            )


class Measuring(Procedure):
    def record(self, recorder: Recorder, folder: Path, plan: Plan, modes: Sequence[Mode]) -> Plan:
        """Each recording holds the denoiser's settling too, so that another model can have it."""
        recordings, cycles = folder / RECORDINGS, plan.settle + plan.frames
        with self.holding():
            pixels = next(self.fields()).pixels
            check_areas(plan.setup.areas or (), *pixels.shape[::-1])
            if usable_bytes(folder) < (needed := 3 * (cycles + 3) * len(modes) * pixels.nbytes):
                raise InputError(f"The recordings need {needed / 1e9:.1f} GB free in {folder}.")
            for index, mode in enumerate(modes):
                self.guide.begin(f"Recording {index + 1} of {len(modes)}: {mode.name}", cycles)
                self.enter(mode)
                if self.bench.trouble:
                    raise InputError(self.bench.trouble)
                if index == 0:
                    _make_way(folder)
                path = recording_path(recordings, index)
                self._record(
                    recorder, Take(path, notes=plan.setup.notes, pre_trigger=False), cycles
                )
                done = plan.setup.changed(mode=modes[: index + 1])
                plan = plan.model_copy(update={"setup": done})
                with new_file(recordings / PLAN, force=True) as scratch:
                    scratch.write_text(plan.model_dump_json(indent=1), "utf-8")
        return plan

    def _record(self, recorder: Recorder, take: Take, cycles: int) -> None:
        recording, epochs = recorder.start(take), set()
        try:
            for first, *_ in self.cycles():
                self.guide.done = self.guide.done + 1 if first.epoch in epochs else 1
                epochs.add(first.epoch)
                if len(epochs) > RESTARTS + 1:
                    raise RigError(f"The stream keeps breaking. {self.rig.account()}")
                if self.guide.done == cycles or recording.ended:
                    break
        finally:
            recording.stop()
            recording.wait()
        if recording.failed or recording.missed or self.guide.done < cycles:
            raise InputError(f"The measurement is incomplete. {recording.summary()}")


def _make_way(folder: Path) -> None:
    """An earlier measurement's results go aside with its recordings, so that none is left stale."""
    if (folder / RECORDINGS).exists():
        aside = move_aside(folder / RECORDINGS)
        for name in (name for name in RESULTS if (folder / name).exists()):
            (folder / name).rename(aside / name)
