"""What a long night, or an awkward computer, brings."""

import logging
import subprocess
import sys
import zipfile
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile

from icmos_app import api, logs, models

PEAK = """
import resource, sys
from icmos_app.cli import app
app(sys.argv[1:], standalone_mode=False)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
"""


@pytest.mark.parametrize(("command", "output"), [("denoise", "out.tif"), ("export", "out.mp4")])
def test_200_frames_take_the_memory_of_20(tmp_path, shipped, command, output):
    def peak_kb(frames):
        fields = np.random.default_rng(0).integers(400, 600, (3 * frames, 256, 320), np.uint16)
        tifffile.imwrite(tmp_path / "in.tif", fields, photometric="minisblack")
        arguments = [sys.executable, "-c", PEAK, command, "in.tif", output, "--force"]
        return int(subprocess.run(arguments, cwd=tmp_path, capture_output=True, check=True).stdout)

    peak_kb(1)  # which may have to compile
    assert peak_kb(200) < peak_kb(20) + 40_000  # keeping the fields alone would add 88,000


def test_paths_with_spaces_accents_and_braces(icmos, tmp_path):
    folder = tmp_path / "nuit d'\u00e9t\u00e9 {0} 100% \u3088"
    with api.open_simulated(96, 64) as rig:
        rig.record(folder / "s 1", 0.5)
    for name in ("a b.mp4", "a b.png", "a b.ome.tif"):
        icmos("export", folder / "s 1", folder / name)
        assert "64" in icmos("info", folder / name).stdout


def test_a_folder_that_cannot_be_written_is_named(icmos, stack_file, monkeypatch):
    monkeypatch.setenv("ICMOS_STATE", "/proc/icmos")  # not even root may write there
    assert "/proc/out.tif" in icmos.refuses(
        "denoise", stack_file, "/proc/out.tif", "--black", 0, "--white", 1023
    )
    assert "/proc/night" in icmos.refuses("record", "/proc/night", "--simulate", "--seconds", 1)


def test_a_second_icmos_is_refused_the_rig_and_the_first_goes_on(icmos, varispec_rig, tmp_path):
    with api.open_rig(tmp_path / "rig.toml") as rig:
        frames = rig.frames()
        first = next(frames)
        assert "no other program" in icmos.refuses("record", "second", "--rig", "rig.toml")
        assert next(frames).time_ns > first.time_ns


def test_logs_rotate(monkeypatch):
    monkeypatch.setattr(logs, "FILE_BYTES", 1000)
    monkeypatch.setattr(logs, "PACKAGES", ("rotating",))
    monkeypatch.setattr(logging, "raiseExceptions", True)
    logs.start_logging()
    for number in range(500):
        logging.getLogger("rotating").info("line %d", number)
    logging.getLogger("rotating").handlers.pop().close()
    sizes = [path.stat().st_size for path in logs.log_folder().iterdir()]
    assert len(sizes) == 1 + logs.OLDER_FILES
    assert max(sizes) <= 1000
    assert "line 499" in (logs.log_folder() / "icmos.log").read_text()


def test_a_bundle_holds_the_failure_the_rig_file_and_earlier_errors(icmos, varispec_rig, tmp_path):
    icmos.refuses("info", "absent.tif")
    varispec_rig.unplug()
    with icmos.start("doctor", "--rig", "rig.toml", "--bundle", "report.zip") as doctor:
        assert "Wrote report.zip" in doctor.communicate()[0]
    assert doctor.returncode == 1
    with zipfile.ZipFile(tmp_path / "report.zip") as bundle:
        assert b"FAILED  filter" in bundle.read("doctor.txt")
        assert b"absent.tif" in bundle.read("icmos.log")
        assert b"numpy" in bundle.read("system.txt")
        assert bundle.read("rig.toml") == (tmp_path / "rig.toml").read_bytes()


@pytest.mark.parametrize(
    ("device", "frames_per_s", "chosen"),
    [("CUDA", 0.01, "quality"), ("CUDA", 1e6, "live"), ("CPU", 0.01, "live")],
)
def test_quality_is_chosen_only_on_a_gpu_that_keeps_up(monkeypatch, device, frames_per_s, chosen):
    quality = models.open_denoiser("quality")
    quality.device = device  # no test has a GPU, so only the choosing is tested
    monkeypatch.setattr(models, "open_denoiser", lambda _: quality)
    live = SimpleNamespace(name="live", device=device)
    assert models.best_for_video(live, (64, 48), frames_per_s).name == chosen
