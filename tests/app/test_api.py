import re
import threading
from pathlib import Path

import numpy as np
import pytest
import tifffile

from icmos_app import api

DOC = (Path(__file__).parents[2] / "docs/python.md").read_text()
EXAMPLES = re.findall(r"```python\n(.*?)```", DOC, re.DOTALL)


@pytest.mark.parametrize("example", EXAMPLES[:-1], ids=lambda code: code.split()[-1])
def test_the_docs_examples_run(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(example, {})
    assert not [t for t in threading.enumerate() if t.name in ("icmos-acquire", "icmos-denoise")]


@pytest.mark.parametrize("model", ["live", "quality"])
def test_frames_are_those_that_the_command_writes(icmos, write_session, tmp_path, model):
    session = write_session(fields=42, lost={16})
    icmos("denoise", session, "out.tif", "--model", model)
    with api.open_file(session) as video:
        frames = np.stack([frame.denoised for frame in video.frames(model)])
    assert len(frames) == 13
    np.testing.assert_allclose(
        frames.clip(0, 1), tifffile.imread(tmp_path / "out.tif") / 65535, atol=2e-5
    )


def test_a_fault_while_iterating_is_raised_and_not_taken_for_the_end(write_session):
    session = write_session(fields=90)
    with api.open_file(session) as video:
        frames = video.frames()
        next(frames)
        for segment in session.glob("*.tif"):
            segment.write_bytes(b"")
        with pytest.raises(api.InputError):
            list(frames)


def test_misuse_is_named(write_session, tmp_path):
    with pytest.raises(api.InputError, match="floats"):
        api.measure(np.zeros((4, 4, 3), np.uint8))
    with pytest.raises(api.InputError, match="NaN"):
        next(api.denoise([np.full((4, 4, 3), np.nan)]))
    with (
        api.open_file(write_session()) as video,
        pytest.raises(api.InputError, match="needs a rig"),
    ):
        video.record(tmp_path / "new", 1)
    with api.open_simulated(64, 64) as rig, pytest.raises(api.InputError, match="already exists"):
        rig.record(tmp_path / "night", 1)


CAMERA = """
import numpy as np
from pathlib import Path
from icmos_drivers.config import CameraSection
from icmos_drivers.devices import Frame

class Eye:
    name, notices, exposure_s, gain, armed = "Eye", [], None, None, False
    class Settings(CameraSection):
        side: int
    def __init__(self, settings): self.side = settings.side
    def trigger(self): self.armed = True
    def fetch(self, timeout_s):
        armed, self.armed = self.armed, False
        if armed:
            level = {"RED": 200, "GREEN": 100, "BLUE": 50}[Path("wheel.txt").read_text()]
            return Frame(np.full((self.side, self.side), level, np.uint16), 8, None, None)
    start = stop = close = lambda self: None
"""


def test_another_package_can_add_a_camera_and_the_docs_filter(icmos, tmp_path, monkeypatch):
    (info := tmp_path / "site/mine-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: mine\nVersion: 1")
    (info / "entry_points.txt").write_text(
        "[icmos.filters]\nmy-wheel = mine:Wheel\n[icmos.cameras]\neye = mine:Eye"
    )
    (info.parent / "mine.py").write_text(EXAMPLES[-1] + CAMERA)
    monkeypatch.syspath_prepend(info.parent)
    monkeypatch.chdir(tmp_path)
    wheel = re.findall(r"```toml\n(.*?)```", DOC, re.DOTALL)[-1]
    rig = f'[camera]\nkind = "Eye"\nsync = "software"\nexposure_ms = 1\nside = 32\n{wheel}'
    (tmp_path / "rig.toml").write_text(rig)
    with api.open_rig("rig.toml") as video:
        frame = next(video.frames())
        assert video.record("night", 0.5) > 0
    assert frame.raw[0, 0] * 255 == pytest.approx((200, 100, 50))
    assert not frame.colours_verified
    assert "wheel.txt" in (tmp_path / "night/session.json").read_text()

    for typo, complaint in (
        ("device", "filter.device is missing"),
        ("my-wheel", "varispec.*my-wheel"),
    ):
        (tmp_path / "rig.toml").write_text(rig.replace(typo, "other"))
        with pytest.raises(api.RigError, match=complaint):
            api.open_rig("rig.toml")
