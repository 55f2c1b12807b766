import json
import signal
import subprocess
import sys
import time

import cv2
import numpy as np
import pytest
import tifffile

LEVELS = ("--black", 32, "--white", 1023)


def test_denoise_writes_what_the_python_denoiser_gives(icmos, stack_file, tmp_path, denoiser):
    result = icmos("denoise", stack_file, "é [out].tif", *LEVELS)
    assert not result.stdout
    assert "4/4" in result.stderr
    counts = tifffile.imread(stack_file).reshape(4, 3, 157, 203)
    cycles = (counts - np.float32(32)) * np.float32(1 / 991)
    expected = np.stack([denoiser(cycle).transpose(1, 2, 0) for cycle in cycles]).clip(0, 1)
    written = tifffile.imread(tmp_path / "é [out].tif")
    assert written.dtype == np.uint16
    np.testing.assert_allclose(written / 65535, expected, atol=1e-4)


def test_three_fields_are_enough_and_spare_ones_are_announced(icmos, stack_file, tmp_path):
    tifffile.imwrite(stack_file, tifffile.imread(stack_file)[:5])
    assert "last 2 of 5" in icmos("denoise", stack_file, "out.tif").stderr
    assert tifffile.imread(tmp_path / "out.tif").shape == (157, 203, 3)


def with_nan(path):
    fields = tifffile.imread(path).astype(np.float32)
    fields[10, 3, 3] = np.nan
    tifffile.imwrite(path, fields)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.unlink(), "No such file"),
        (lambda path: path.write_bytes(b""), "empty"),
        (lambda path: path.write_text("a,b\n1,2\n"), "not a TIFF"),
        (lambda path: path.write_bytes(path.read_bytes()[:400_000]), "cut short"),
        (lambda path: tifffile.imwrite(path, tifffile.imread(path)[:2]), "2 of the three"),
        (with_nan, "NaN"),
    ],
)
def test_a_bad_input_gets_one_line_and_leaves_nothing(icmos, stack_file, spoil, cause):
    spoil(stack_file)
    assert cause in icmos.refuses("denoise", stack_file, "out.tif", *LEVELS)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("out.tif", "--black", 900, "--white", 800), "below the white"),
        (("out.tif", "--white", "nan"), "finite"),
        (("out.tif", "--model", "best"), "live"),
        (("out.tif", "--model", "fields.tif"), "not an ONNX"),
        (("out.doc",), ".tif"),
        (("nowhere/out.tif",), "does not exist"),
        (("fields.tif", "--force"), "also the input"),
    ],
)
def test_a_bad_option_gets_one_line_and_leaves_nothing(icmos, stack_file, arguments, cause):
    assert cause in icmos.refuses("denoise", stack_file, *arguments)


def test_an_old_result_goes_only_with_force_and_only_for_a_whole_new_one(
    icmos, stack_file, tmp_path
):
    (tmp_path / "out.tif").write_text("precious")
    assert "--force" in icmos.refuses("denoise", stack_file, "out.tif")
    icmos("denoise", stack_file, "out.tif", "--force")
    assert len(tifffile.imread(tmp_path / "out.tif")) == 4
    with_nan(stack_file)
    icmos.refuses("denoise", stack_file, "out.tif", "--force", *LEVELS)


def wait_for(condition, process):
    deadline = time.monotonic() + 120
    while not condition():
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_interrupting_denoise_leaves_nothing(icmos, tmp_path, number):
    tifffile.imwrite(tmp_path / "long.tif", shape=(6000, 256, 256), dtype=np.uint8)
    process = icmos.start("denoise", "long.tif", "out.tif", *LEVELS)
    wait_for(lambda: any(p.stat().st_size for p in tmp_path.glob(".*partial")), process)
    process.send_signal(number)
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode != 0
    assert [path.name for path in tmp_path.iterdir()] == ["long.tif"]


def test_ctrl_c_closes_the_bare_commands_window_cleanly(icmos):
    process = icmos.start()

    def handles_video():
        with open(f"/proc/{process.pid}/maps") as maps:  # noqa: PTH123
            return "libqoffscreen" in maps.read()

    wait_for(handles_video, process)
    time.sleep(2)
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode in (0, 130)


@pytest.mark.parametrize("source", ["--simulate", "fields.tif"])
def test_view_saves_a_screenshot_with_video_in_it(icmos, stack_file, tmp_path, source):
    assert icmos("view", source, "--seconds", 1, "--screenshot", "shot.png").stdout == ""
    shot = cv2.imread(str(tmp_path / "shot.png"))
    colourful = np.ptp(shot[:, :-300], axis=2) > 60
    assert colourful.mean() > 0.05
    assert "--force" in icmos.refuses("view", source, "--screenshot", "shot.png")


def test_view_without_a_display_says_so(icmos, monkeypatch):
    monkeypatch.setenv("QT_QPA_PLATFORM", "xcb")
    monkeypatch.delenv("DISPLAY", raising=False)
    assert "display" in icmos.refuses("view", "--screenshot", "shot.png")


def test_bench_times_every_stage(icmos):
    report = json.loads(icmos("bench", "--size", 96, 64, "--frames", 3, "--json").stdout)
    ratios = {timing["name"]: timing["times_denoiser"] for timing in report["timings"]}
    assert {"simulate", "assemble", "measure", "show", "whole pipeline"} < set(ratios)
    assert ratios["denoise"] == 1


def test_denoising_imports_neither_torch_nor_qt(stack_file, tmp_path):
    script = (
        "import sys; sys.modules.update(torch=None, PySide6=None);"
        "from icmos_app.cli import main; main()"
    )
    subprocess.run(
        [sys.executable, "-c", script, "denoise", stack_file, tmp_path / "o.tif"], check=True
    )
    assert (tmp_path / "o.tif").exists()
