"""`icmos measure` and `icmos calibrate`."""

import csv
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from icmos_app.lab.metrics import Region
from icmos_app.lab.regions import Area
from icmos_app.lab.setup import BLANK, write_setup
from icmos_resources import WEIGHTS

QUICK = ("--settle", 2, "--frames", 3)
NASTY = '=1+1 <script>alert("$x")</script>'
SAMPLE = Path(__file__).parents[1] / "data/session-calibration-format-1/calibration-1.tif"


def rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_measure_then_measure_again_with_another_model(icmos, tmp_path):
    printed = icmos("measure", "a", "--simulate", *QUICK, "--notes", NASTY).stdout
    table = rows(tmp_path / "a/table.csv")
    assert list(table[0])[:10] == [
        *("lux", "region", "x", "y", "w", "h"),
        *("roughness_raw", "roughness_denoised", "rmsc_raw", "rmsc_denoised"),
    ]
    assert [float(row["lux"]) for row in table[::24]] == [5e-2, 1e-2, 5e-3, 1e-3]
    assert all(float(row["roughness_raw"]) > 2 * float(row["roughness_denoised"]) for row in table)
    assert sum(float(row["ciede2000_denoised"]) for row in table[:24]) / 24 < 3
    assert float(rows(tmp_path / "a/edges.csv")[0]["mtf50_raw"]) == pytest.approx(0.125, rel=0.1)
    assert printed.count("roughness falls") == 4
    page = (tmp_path / "a/report.html").read_text()
    assert all(text in page for text in ("SIMULATED", "6.5 to 10", "&lt;script&gt;", "Tube gain"))
    assert "<script" not in page
    assert {link[:11] for link in re.findall(r'(?:src|href)="([^"]*)', page)} == {"data:image/"}

    (tmp_path / "mine.onnx").write_bytes((WEIGHTS / "live.onnx").read_bytes())
    areas = [Area(NASTY, Region(*(int(table[0][key]) for key in "xywh")))]
    write_setup(tmp_path / "regions.toml", BLANK.with_areas(areas))
    icmos("measure", "b", "--from", "a", "--model", "mine.onnx", "--regions", "regions.toml")
    again = rows(tmp_path / "b/table.csv")
    assert [(row["region"], row["model"]) for row in again] == [(f"'{NASTY}", "mine")] * 4
    assert [float(row["rmsc_denoised"]) for row in again] == pytest.approx(
        [float(row["rmsc_denoised"]) for row in table[::24]], rel=1e-3
    )
    assert "<script" not in (tmp_path / "b/report.html").read_text()


def test_force_moves_old_recordings_aside_and_replaces_only_results(icmos, tmp_path):
    (tmp_path / "a/recordings").mkdir(parents=True)
    (tmp_path / "a/table.csv").write_text("old")
    assert "--force" in icmos.refuses("measure", "a", "--simulate")
    icmos("measure", "a", "--simulate", *QUICK, "--mode", "0.05", "--force")
    assert (tmp_path / "a/recordings-replaced-1/table.csv").read_text() == "old"
    assert len(rows(tmp_path / "a/table.csv")) == 24

    edge = BLANK.with_areas([Area("edge", Region(324, 906, 112, 96), edge=True)])
    write_setup(tmp_path / "edge.toml", edge)
    icmos("measure", "a", "--from", "a", "--regions", "edge.toml", "--force")
    found = rows(tmp_path / "a/table.csv")  # with no flat region given, some are found
    assert found[0]["region"] == "Flat 1"
    assert all(float(row["rmsc_denoised"]) < 2.5 for row in found)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["measure", "a"], "--simulate"),
        (["measure", "a", "--simulate", "--mode", "noon"], "no mode 'noon'"),
        (["measure", "a", "--simulate", "--frames", 0], "--frames"),
        (["measure", "a", "--from", "."], "no recordings"),
        (["calibrate"], "--simulate"),
        (["calibrate", "--simulate", "--steps", "all"], "--steps"),
        (["calibrate", "--simulate", "--corners", "1,2"], "four points"),
        (["calibrate", "--simulate", "--use", SAMPLE], "'première' is refused"),
    ],
)
def test_bad_requests_change_nothing(icmos, arguments, cause):
    assert cause in icmos.refuses(*arguments)


def test_a_calibration_is_used_from_then_on_and_goes_into_recordings(icmos):
    corners = "132,512,622,512,622,806,132,806"
    printed = icmos("calibrate", "--simulate", "--steps", "color", "--corners", corners).stdout
    assert float(re.search(r"([\d.]+) with it", printed)[1]) < 3
    icmos("record", "s", "--simulate", "--seconds", 0.5)
    facts = json.loads(icmos("info", "s", "--json", "--index").stdout)
    assert "in part from the simulator's" in facts["calibration"]["name"]
    assert {line["calibration"] for line in facts["index"]} == {"calibration-1.tif"}


def test_on_the_real_drivers_a_person_sets_the_light(varispec_rig, tmp_path):
    rig = tmp_path / "rig.toml"
    text = rig.read_text().replace("1280", "64").replace("1024", "64")
    rig.write_text(text.replace("# black_level = 0", "white_level = 1023"))
    (tmp_path / "rig.lab.toml").write_text('[[region]]\nname = "wall"\nbox = [8, 8, 16, 16]\n')
    command = [Path(sys.executable).with_name("icmos"), "measure", "a", "--rig", rig, "--mode", "2"]

    def run(typed):
        arguments = [*map(str, (*command, *QUICK))]
        return subprocess.run(arguments, input=typed, capture_output=True, text=True, cwd=tmp_path)

    assert "Nobody answered 'Set the light to 0.01 lx" in run("").stderr
    assert not (tmp_path / "a").exists()
    result = run("dial 7\n\n")
    assert result.returncode == 0, result.stderr
    page = (tmp_path / "a/report.html").read_text()
    assert all(text in page for text in ("dial 7", "varispec", "TLSimu"))
    assert "SIMULATED" not in page
    assert [row["region"] for row in rows(tmp_path / "a/table.csv")] == ["wall"]
