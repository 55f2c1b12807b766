"""Writes a measurement's tables, and its report: one page that needs no other file."""

import base64
import hashlib
import json
import time
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path

import cv2
import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import NDArray

from icmos_app.about import SOFTWARE
from icmos_app.files.output import new_file
from icmos_app.lab.analysis import Level
from icmos_app.lab.calibration_file import describe_calibration
from icmos_app.lab.meter import mean_of
from icmos_app.lab.protocol import EDGES, REPORT, TABLE, Plan
from icmos_app.lab.tables import FLAT_FIGURES, Row, figure_text, result_row, write_csv
from icmos_models.denoiser import Denoiser

# Table 4 of the DKPNN paper: raw and denoised roughness, in each of its two scenes.
PAPER = {
    5e-2: ((0.0412, 0.0059), (0.0436, 0.0042)),
    1e-2: ((0.0577, 0.0081), (0.0601, 0.0086)),
    5e-3: ((0.0719, 0.0100), (0.0721, 0.0111)),
    1e-3: ((0.0778, 0.0108), (0.0807, 0.0125)),
}
PAPER_FALLS = {lux: sorted(raw / clean for raw, clean in pairs) for lux, pairs in PAPER.items()}
PLOTS = {
    "roughness": "Roughness",
    "rmsc": "RMSC",
    "snr_db": "Temporal SNR, dB",
    "ciede2000": "Colour error, CIEDE2000",
    "mtf50": "MTF50, cycles a pixel",
}
RAW_COLOUR, OUR_COLOUR, PAPER_COLOUR = "#c2571a", "#1f6fb2", "#9aa0a6"
WIDEST_PICTURE = 1280


def headlines(levels: Sequence[Level]) -> list[str]:
    return [f"{v.mode.name}: roughness falls {figure_text('fall', v.fall)} times" for v in levels]


def write_results(
    folder: Path, plan: Plan, levels: Sequence[Level], denoiser: Denoiser, force: bool
) -> None:
    pages = Environment(
        loader=PackageLoader("icmos_resources"), autoescape=True, undefined=StrictUndefined
    )
    manifest = levels[0].manifest
    page = pages.get_template(REPORT).render(
        plan=plan,
        levels=levels,
        manifest=manifest,
        recorded=time.strftime("%Y-%m-%d %H:%M %Z", time.localtime(manifest.started_ns / 1e9)),
        software=SOFTWARE,
        denoiser=denoiser,
        checksum=hashlib.sha256(denoiser.path.read_bytes()).hexdigest() if denoiser.path else "",
        rig_file=json.dumps(manifest.rig, indent=1, ensure_ascii=False) if manifest.rig else "",
        paper=PAPER_FALLS,
        plots=_plots(levels),
        outlined=_outlined(levels[0]),
        text=figure_text,
        mean_of=mean_of,
        jpeg=_jpeg,
        describe=describe_calibration,
    )
    folder.mkdir(parents=True, exist_ok=True)
    with new_file(folder / REPORT, force) as report, new_file(folder / TABLE, force) as table:
        report.write_text(page, "utf-8")
        write_csv(table, _rows(levels, denoiser.name, edges=False))
        if edges := _rows(levels, denoiser.name, edges=True):
            with new_file(folder / EDGES, force) as scratch:
                write_csv(scratch, edges)
        elif force:
            (folder / EDGES).unlink(missing_ok=True)


def _rows(levels: Sequence[Level], model: str, edges: bool) -> list[Row]:
    return [
        {
            "lux": level.mode.lux,
            **result_row(result, ["mtf50"] if edges else FLAT_FIGURES),
            **({} if edges else {"roughness_fall": result.fall}),
            "mode": level.mode.name,
            "model": model,
            "simulated": level.manifest.simulated,
        }
        for level in levels
        for result in level.results
        if result.area.edge == edges
    ]


def _plots(levels: Sequence[Level]) -> str:
    from matplotlib.figure import Figure  # slow to load

    levels = sorted(levels, key=lambda level: level.mode.lux)
    lux = [level.mode.lux for level in levels]
    means = {name: np.array([mean_of(v.results, name) for v in levels], float) for name in PLOTS}
    means = {name: values for name, values in means.items() if np.isfinite(values).any()}
    rows = len(means) // 3 + 1
    figure = Figure(figsize=(11, 2.9 * rows), layout="tight")
    falls, *others = (figure.add_subplot(rows, 3, n + 1) for n in range(len(means) + 1))
    low, high = np.array(list(PAPER_FALLS.values())).T
    falls.fill_between(list(PAPER_FALLS), low, high, color=PAPER_COLOUR, lw=2, label="The paper")
    ours = np.array([level.fall for level in levels], float)
    falls.plot(lux, ours, "o-", color=OUR_COLOUR, label="Here")
    falls.set_title("Fall in roughness, times")
    for axes, (name, values) in zip(others, means.items(), strict=True):
        axes.plot(lux, values[:, 0], "s--", color=RAW_COLOUR, label="Raw")
        axes.plot(lux, values[:, 1], "o-", color=OUR_COLOUR, label="Denoised")
        axes.set_title(PLOTS[name])
    for axes in figure.axes:
        axes.set(xscale="log", xlabel="Light, lx")
        axes.set_ylim(min(0, axes.get_ylim()[0]), 1.12 * axes.get_ylim()[1])
        axes.set_xticks(lux, [f"{value:g}" for value in lux])
        axes.minorticks_off()
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(alpha=0.25)
        axes.legend(frameon=False)
    figure.savefig(content := BytesIO(), format="png", dpi=130, metadata={"Software": None})
    return _address("png", content.getvalue())


def _outlined(level: Level) -> str:
    image = level.pictures[1][..., :3].copy()
    scale, font, ink = max(0.3, len(image) / 1500), cv2.FONT_HERSHEY_SIMPLEX, (255, 225, 77)
    for number, result in enumerate(level.results, start=1):
        x, y, _, _ = box = result.area.box
        (width, height), _ = cv2.getTextSize(str(number), font, scale, 1)
        cv2.rectangle(image, box, ink, 2)
        cv2.rectangle(image, (x, y, width + 6, height + 6), ink, cv2.FILLED)
        cv2.putText(
            image, str(number), (x + 3, y + height + 2), font, scale, (0, 0, 0), 1, cv2.LINE_AA
        )
    return _jpeg(image)


def _jpeg(image: NDArray[np.uint8]) -> str:
    step = -(-image.shape[1] // WIDEST_PICTURE)  # averaging would hide the raw picture's noise
    content = cv2.imencode(".jpg", image[::step, ::step, :3], [cv2.IMWRITE_JPEG_QUALITY, 88])[1]
    return _address("jpeg", content.tobytes())


def _address(kind: str, content: bytes) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
