"""The command that helps to set a rig up."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from icmos_app.cli.common import DEFAULT_MODEL, Force, RigFile, ready_denoiser, tell
from icmos_app.errors import InputError, explain
from icmos_app.files.output import check_output, new_file
from icmos_app.preferences import last_rig
from icmos_drivers.errors import RigError

if TYPE_CHECKING:
    from icmos_app.doctor.survey import Survey
    from icmos_drivers.parts import Parts

NO_PRODUCER = "Install the camera maker's, or name it with --cti."


def doctor(
    rig: RigFile = None,
    cti: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="A producer to look through, besides the installed ones."
        ),
    ] = None,
    write: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write a starter rig file.")
    ] = None,
    kind: Annotated[
        str | None, typer.Option("--filter", metavar="KIND", help="The starter file's filter.")
    ] = None,
    guided: Annotated[
        bool | None,
        typer.Option(
            help="Ask for help with the black level and colour order. The default in a terminal."
        ),
    ] = None,
    light: Annotated[
        bool | None,
        typer.Option(
            help="Time the filter from the pictures. With --light or --guided, pictures that do "
            "not follow it are a failure; by default the lens may be capped."
        ),
    ] = None,
    features: Annotated[
        bool, typer.Option("--features", help="List all of the camera's features, with limits.")
    ] = False,
    bundle: Annotated[
        Path | None,
        typer.Option(metavar="ZIP", help="Also save the findings and logs, for a bug report."),
    ] = None,
    force: Force = False,
) -> None:
    """List ports, producers, cameras and the GPU, and check a rig (by default the last used)."""
    from icmos_app.doctor.bundle import bundled

    if kind and not write:
        raise InputError("--filter chooses the starter file's filter, so it needs --write FILE.")
    rig = rig or (None if write or cti else last_rig())
    for output in filter(None, (write, bundle)):
        check_output(output, force, rig)
    with bundled(bundle, rig, force) if bundle else nullcontext():
        _examine(
            rig, cti or [], write, kind, guided, light, features or bool(bundle and rig), force
        )


def _examine(
    rig: Path | None,
    cti: list[Path],
    write: Path | None,
    kind: str | None,
    guided: bool | None,
    light: bool | None,
    features: bool,
    force: bool,
) -> None:
    from icmos_app.doctor.feature_list import feature_list
    from icmos_app.doctor.starter import starter_rig
    from icmos_app.doctor.survey import take_survey
    from icmos_drivers.config import GenicamConfig
    from icmos_drivers.parts import Parts
    from icmos_drivers.rig_file import read_rig_file

    config = read_rig_file(rig) if rig else None
    if config and isinstance(config.camera, GenicamConfig):
        cti = [*cti, config.camera.cti]
    survey = take_survey(cti)
    _print_survey(survey)
    if config and isinstance(config.camera, GenicamConfig) and not survey.no_driver:
        print(feature_list(config.camera.cti, config.camera.serial, features))
    elif features:
        for producer in survey.producers:
            for serial, _ in producer.cameras:
                print(feature_list(producer.path, serial, every=True))
    print(f"Denoiser: {ready_denoiser(DEFAULT_MODEL).device}")
    if write:
        with new_file(write, force) as scratch:
            scratch.write_text(starter_rig(survey, kind), "utf-8")
        print(f'Wrote {write}. Fill in each "?", then check it with `icmos doctor --rig`.')
    if config:
        print(f"Rig file {rig}:")
        guided = sys.stdin.isatty() if guided is None else guided
        failed = _check_rig(Parts.of(config), guided, light)
        if failed:
            raise RigError(f"These checks failed: {', '.join(failed)}.")
    elif not write:
        print("No rig was checked. Name one with --rig FILE, or start one with --write FILE.")


def _print_survey(survey: "Survey") -> None:
    print("Serial ports:" if survey.ports else "Serial ports: none")
    for name, description in survey.ports.items():
        print(f"  {name}: {description}")
    print(
        "GenTL producers:"
        if survey.producers
        else f"GenTL producers: none. {survey.no_driver or NO_PRODUCER}"
    )
    for producer in survey.producers:
        print(f"  {producer.path}")
        cameras = [f"camera {serial}: {model}" for serial, model in producer.cameras]
        for line in cameras or [producer.trouble or "no camera"]:
            print(f"    {line}")


def _check_rig(parts: "Parts", guided: bool, light: bool | None) -> list[str]:
    """Print each finding, and return the names of the checks that failed."""
    from icmos_app.doctor import checks
    from icmos_app.doctor.light_check import UnclearLightError, check_light
    from icmos_drivers.rig import TUBE_WARNING

    failed = []

    def passes(name: str, check: Callable[[], str]) -> bool:
        try:
            print(f"  ok      {name}: {check()}", flush=True)
        except RigError as error:
            if isinstance(error, UnclearLightError) and not (guided or light):
                print(f"  unsure  {name}: {error} With --light, this is a failure.", flush=True)
                return True
            print(f"  FAILED  {name}: {explain(error)}", flush=True)
            failed.append(name)
        return name not in failed

    def prove_by_light() -> str:
        if guided:
            _ask("With the lens uncapped, point the camera at anything still")
        tell("Stepping the filter and watching the pictures, for 15 seconds or more.")
        return check_light(parts)

    print(f"  note    {TUBE_WARNING}")
    passes("filter", lambda: checks.check_filter(parts))
    passes("camera", lambda: checks.check_camera(parts))
    if failed:
        return failed
    with checks.running(parts) as run:
        runs = passes("field rate", lambda: checks.measure_rate(run))
        for notice in run.rig.notices:  # some are known only once frames have come
            print(f"  note    {notice}")
        if not runs:
            return failed
        if guided:
            passes("black level", lambda: checks.measure_black(run, _ask))
            passes("colour order", lambda: checks.check_colour_order(run, _ask))
        else:
            print("  skipped black level and colour order: they need a person, and --guided")
    if light is not False:
        passes("light", prove_by_light)
    return failed


def _ask(request: str) -> None:
    tell(f"{request}, then press Enter.")
    if not sys.stdin.readline():
        raise RigError("Nobody answered.")
