import runpy
from pathlib import Path

from icmos_app.session import recording

Soak = runpy.run_path(Path(__file__).with_name("soak.py"))["Soak"]


def test_a_short_soak_loses_nothing_uncounted_and_leaks_nothing(
    qapp, tmp_path, denoiser, monkeypatch
):
    monkeypatch.setattr(recording, "QUEUE_BYTES", 6 * 2 * 320 * 256)
    findings = Soak(tmp_path, (320, 256), seed=1, pace=0.02).run(0, denoiser)
    assert findings.faults == []
    assert findings.events["unplug_camera"] == findings.events["unplug_filter"] == 3
    assert findings.events["missed field"] > 0
