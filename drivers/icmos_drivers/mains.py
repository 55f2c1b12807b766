"""Lamps on the mains flicker at twice its frequency. Whole periods of that hold equal light."""

WHOLE = 0.02  # of the exposure; a part period that small lets through at most as much flicker


def flicker_period_s(mains_hz: float) -> float:
    return 1 / (2 * mains_hz)


def steady_exposure_s(exposure_s: float, mains_hz: float) -> float:
    """The nearest exposure that does not see the flicker."""
    period_s = flicker_period_s(mains_hz)
    return max(1, round(exposure_s / period_s)) * period_s


def sees_flicker(exposure_s: float, mains_hz: float) -> bool:
    return abs(steady_exposure_s(exposure_s, mains_hz) - exposure_s) > WHOLE * exposure_s


def steady_setting(exposures_s: tuple[float, ...], mains_hz: float) -> str:
    """As a rig file would have it, from one exposure or from one for each colour."""
    numbers = [f"{1e3 * steady_exposure_s(seconds, mains_hz):.5g}" for seconds in exposures_s]
    value = numbers[0] if len(set(numbers)) == 1 else f"[{', '.join(numbers)}]"
    return f"exposure_ms = {value}"
