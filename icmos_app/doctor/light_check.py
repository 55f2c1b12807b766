"""Lets the light prove a rig's timing, with whatever is in view, and words the values to use."""

import math
from contextlib import closing

import numpy as np

from icmos_app.doctor.light_probe import Prober
from icmos_app.doctor.light_timing import CLEAN, Change, Light, analyse, differs_by_turn
from icmos_drivers.clock import Clock
from icmos_drivers.errors import RigError
from icmos_drivers.field import Colour
from icmos_drivers.mains import steady_setting
from icmos_drivers.parts import Parts
from icmos_drivers.rig import Rig
from icmos_drivers.sequencing.free_running import transit_s
from icmos_drivers.sequencing.stream import MARGIN_S

SHORTEST_DWELL_S, LONGEST_DWELL_S, DWELL_PERIODS = 0.25, 2.0, 6
SETTLING_SHARE = 0.45  # of the dwell; a slower change calls for a longer one
SAFETY = 1.1  # on a settling time that is offered
SHARP = 3 * CLEAN  # noise up to which a shorter settling time is offered
NOTABLE_FLICKER = 0.05
WATCHED_FRAMES = 36


class UnclearLightError(RigError):
    """A capped lens or a moving scene would look the same, so only a person can tell."""


def check_light(parts: Parts, clock: Clock | None = None) -> str:
    with closing(Rig(parts, clock)) as rig:
        connection = rig.connect()
        prober = Prober(connection, parts.settle_s)
        if rig.steps_by_itself:
            if not differs_by_turn(prober.watch(WATCHED_FRAMES), len(Colour)):
                raise _unchanged("The pictures do not change in threes")
            return "the pictures change in threes; the timing of such a filter cannot be measured"
        light, dwell_s = _probe(prober, parts.settle_s)
        findings = _judge(prober, light, parts.settle_s, dwell_s)
    if light.alike:
        pairs = ", ".join(" and ".join(c.name.lower() for c in pair) for pair in light.alike)
        findings.append(f"These look alike, so check them with something coloured: {pairs}.")
    if light.flicker > NOTABLE_FLICKER:
        exposures_s, mains_hz = connection.exposures_s or (0,), parts.timing.mains_hz
        offers = ", or ".join(
            f"mains_hz = {hz} and {steady_setting(exposures_s, hz)}"
            for hz in ([mains_hz] if mains_hz else [50, 60])
        )
        findings.append(
            f"The light swings by {light.flicker:.0%}. Under mains lamps, put {offers} "
            "under [camera]."
        )
    return " ".join(findings)


def _unchanged(finding: str) -> UnclearLightError:
    return UnclearLightError(
        f"{finding}. If the lens is uncapped, the tube is on and the scene is still and not "
        "saturated, then the filter does not move: check the cable to its cells, and its settings."
    )


def _probe(prober: Prober, settle_s: float) -> tuple[Light, float]:
    exposure_s = prober.stream.exposure_s or 0
    dwell_s = max(SHORTEST_DWELL_S, 2.5 * (settle_s + exposure_s), DWELL_PERIODS * prober.period_s)
    while True:
        light = analyse(prober.step_irregularly(dwell_s), prober.stream.timing.sync != "software")
        if len(light.alike) == len(Colour):
            raise _unchanged("The filter answers, but the pictures do not change with it")
        if prober.stream.timing.sync == "software":
            _check_not_behind(prober, light, dwell_s)
        change = light.change
        took_s = change.clean_from_s - max(change.unchanged_until_s, 0) if change else math.inf
        if took_s < SETTLING_SHARE * dwell_s or dwell_s >= LONGEST_DWELL_S:
            return light, dwell_s
        if light.lag_growth_s > dwell_s / 4 or (change is None and light.flicker > 0.1):
            return light, dwell_s  # a longer dwell would not help
        dwell_s *= 3


def _check_not_behind(prober: Prober, light: Light, dwell_s: float) -> None:
    """A camera that answers each trigger with an older frame is wrong however long one waits."""
    pairs = [(one, other) for one in Colour for other in Colour if one < other]
    ends = max(pairs, key=lambda pair: np.ptp(light.pictures[list(pair)], axis=0).sum())
    behind = []
    for colour, last in (ends, ends[::-1]) * 3:
        seen = prober.first_after_rest(colour, light.lag_s + dwell_s)
        errors = np.abs(light.pictures - seen).sum(axis=1)
        behind.append(errors[last] < errors[colour])
        for _ in range(DWELL_PERIODS + round(light.lag_s / prober.period_s)):
            prober.take()
    if all(behind[1:]):
        raise RigError(
            "Each trigger is answered with an older picture, so the colours are wrong. Switch off "
            'any frame buffer in the camera or the grabber, or set camera.sync = "free-running".'
        )


def _judge(prober: Prober, light: Light, settle_s: float, dwell_s: float) -> list[str]:
    stream, change = prober.stream, light.change
    exposure_s = stream.exposure_s or (0 if stream.timing.sync == "software" else prober.period_s)
    allowed_s = 0.0 if stream.timing.sync == "software" else transit_s(stream)
    # A scene that keeps changing can match the pattern by chance, but never sharply.
    fault = RigError if change else UnclearLightError
    if light.lag_growth_s > max(dwell_s / 4, 2 * prober.period_s):
        raise fault(
            f"The pictures fall further and further behind, by {1e3 * light.lag_s:.0f} ms so far: "
            "if the scene is still, the link is slower than the camera. Lower its frame rate."
        )
    if change is None:
        if light.lag_s > settle_s + exposure_s + allowed_s + prober.period_s:
            raise fault(
                f"The pictures follow the filter only after {1e3 * light.lag_s:.0f} ms. If the "
                "scene is still, the colours are wrong: lower the frame rate, or raise settle_ms."
            )
        return ["the filter changes the light, but the picture is too unsteady to time it."]
    return _judge_timing(prober, change, settle_s, exposure_s, allowed_s)


def _judge_timing(
    prober: Prober, change: Change, settle_s: float, exposure_s: float, allowed_s: float
) -> list[str]:
    sync = prober.stream.timing.sync
    delay_s = prober.delay_s if sync == "software" else max(change.unchanged_until_s, 0)
    # What the sequencer allows for besides settling, once the offered values are in the rig file.
    besides_s = {"software": 0, "hardware": min(delay_s, prober.stream.readout_s)}.get(
        sync, delay_s
    )
    needed_s = max(change.clean_from_s - exposure_s - besides_s, 0)
    settle_ms = math.ceil(1e3 * (SAFETY * needed_s + MARGIN_S))
    values = f"settle_ms = {settle_ms} under [filter]"
    if sync == "free-running":
        values = f"readout_ms = {max(math.ceil(1e3 * delay_s), 1)} under [camera], and {values}"
    measured = (
        f"pictures arrive {1e3 * delay_s:.0f} ms after the light, "
        f"and the filter settles within {1e3 * needed_s:.0f} ms."
    )
    waited_s = settle_s + exposure_s + (besides_s if sync == "hardware" else allowed_s)
    # A slow filter also takes a while to make a change that can be seen.
    if sync != "software" and delay_s > allowed_s + prober.period_s + 2 * change.noise * needed_s:
        remedy = f"; if the delay stays, put {values}" if sync == "free-running" else ""
        raise RigError(
            f"There is a hidden backlog: {measured} icmos allows for {1e3 * allowed_s:.0f} ms, so "
            f"the colours are wrong. Lower the camera's frame rate{remedy}."
        )
    if change.unclean_until_s > waited_s + MARGIN_S:
        raise RigError(
            f"The colours mix, because {1e3 * settle_s:g} ms is too short to settle: {measured} "
            f"Put {values}."
        )
    findings = [measured]
    if change.noise <= SHARP and settle_ms < 0.9e3 * settle_s:
        findings.append(f"For more frames, put {values}; a cold filter needs longer.")
    if sync == "free-running" and prober.stream.stretch is None and not prober.stamped:
        rate_hz = 1 / prober.period_s
        findings.append(
            f"The delay is steady, so put frame_rate_hz = {rate_hz:.4g} under [camera]."
        )
    return findings
