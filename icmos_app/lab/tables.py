"""Words measured figures, and writes them as CSV."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from icmos_app.lab.meter import Result

FLAT_FIGURES = ("roughness", "rmsc", "mean", "snr_db", "ciede2000")
DECIMALS = {
    "roughness": 4,
    "rmsc": 2,
    "mean": 1,
    "snr_db": 1,
    "ciede2000": 1,
    "mtf50": 3,
    "fall": 1,
}
NO_VALUE = "\N{EN DASH}"
Row = dict[str, object]


def figure_text(figure: str, value: float | None) -> str:
    return NO_VALUE if value is None else f"{value:.{DECIMALS[figure]}f}"


def result_row(result: Result, figures: Sequence[str]) -> Row:
    row: Row = {"region": result.area.name, **dict(zip("xywh", result.area.box, strict=True))}
    for figure in figures:
        row[f"{figure}_raw"] = getattr(result.raw, figure)
        row[f"{figure}_denoised"] = getattr(result.denoised, figure)
    return row


def write_csv(path: Path, rows: Iterable[Mapping[str, object]]) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        for number, row in enumerate(rows):
            if not number:
                writer.writerow(row)
            writer.writerow(map(_cell, row.values()))


def _cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{value}"
    return f"{value:.8g}" if isinstance(value, float) else value
