import json
from concurrent.futures import CancelledError

import av
import numpy as np
import pytest
import tifffile
from PIL import Image

from icmos_app.export import sinks
from icmos_app.export.job import Export, Order
from icmos_app.files.opening import open_reel
from icmos_app.files.options import ImportOptions
from icmos_app.pipeline.display import View
from icmos_app.session.reader import Session


@pytest.fixture
def export(tmp_path, denoiser):
    def run(folder, name, **order):
        with Session(folder) as session:
            Export(session, Order(tmp_path / name, **order)).run(denoiser)
        return tmp_path / name

    return run


def test_mp4_has_true_times_true_colours_and_its_label(write_session, export):
    folder = write_session(lost=range(10, 17))
    with av.open(export(folder, "a.mp4", view=View.SPLIT, every_field=False)) as movie:
        frames = list(movie.decode(video=0))
        assert json.loads(movie.metadata["comment"])["simulated"]
        assert movie.duration / 1e6 == pytest.approx(1.0, abs=0.01)
    assert [round(frame.time, 3) for frame in frames] == [0, 0.1, 0.2, 0.6, 0.7, 0.8, 0.9]
    video = frames[-1].to_ndarray(format="rgb24")
    assert video.shape == (130, 322, 3)
    still = np.array(Image.open(export(folder, "frames", view=View.SPLIT) / "frame-000007.png"))
    assert np.abs(video[:129].astype(int) - still).mean() < 8
    assert video[:129].mean(axis=(0, 1)) == pytest.approx(still.mean(axis=(0, 1)), abs=2.5)
    assert still[0, 0].tolist() == [0, 0, 0]  # the label's backing


@pytest.mark.parametrize("fields", [3, 12])
def test_ome_tiff_has_its_axes_and_says_that_it_is_simulated(write_session, export, fields):
    folder = write_session(fields)
    with tifffile.TiffFile(export(folder, "a.ome.tif")) as ome:
        assert ome.series[0].axes == ("TYXS" if fields > 3 else "YXS")
        assert '"simulated": true' in ome.ome_metadata.replace("&quot;", '"')
        np.testing.assert_array_equal(ome.asarray(), tifffile.imread(export(folder, "a.tif")))


def test_raw_tiff_is_the_fields_themselves(write_session, export):
    folder = write_session(6)
    fields = (tifffile.imread(folder / "fields-000000.tif") - 32.0).clip(0) / 991
    with tifffile.TiffFile(export(folder, "a.tif", view=View.RAW)) as raw:
        assert raw.shaped_metadata[0]["simulated"]
        np.testing.assert_allclose(
            raw.asarray()[1].transpose(2, 0, 1) / 65535, fields[3:], atol=1e-5
        )


def test_an_output_past_the_classic_limit_is_a_bigtiff(write_session, export, monkeypatch):
    monkeypatch.setattr(sinks, "CLASSIC_TIFF_BYTES", 200_000)
    with tifffile.TiffFile(export(write_session(6), "a.tif")) as file:
        assert file.is_bigtiff


def test_a_span_is_warmed_up_to_agree_with_the_whole(write_session, export):
    folder = write_session(210)
    whole = tifffile.imread(export(folder, "whole.tif")) / 65535
    span = tifffile.imread(export(folder, "span.tif", start_s=6, end_s=6.25)) / 65535
    assert len(span) == 3
    assert np.abs(span ** (1 / 2.2) - whole[60:63] ** (1 / 2.2)).mean() < 1 / 255


def test_cancelling_leaves_nothing(write_session, denoiser, tmp_path):
    with Session(write_session()) as session:
        for name in ("a.mp4", "a.tif", "frames"):
            job = Export(session, Order(tmp_path / name))
            job.cancel.set()
            with pytest.raises(CancelledError):
                job.run(denoiser)
    assert [path.name for path in tmp_path.iterdir()] == ["night"]


def test_the_command(icmos, write_session, tmp_path):
    write_session()
    icmos("export", "night", "shot.png", "--start", 0.5)
    facts = json.loads(Image.open(tmp_path / "shot.png").text["icmos"])
    assert (facts["position"], facts["lux"], facts["model"], facts["simulated"]) == (
        16,
        0.01,
        "live",
        True,
    )
    icmos("export", "night", "frames", "--view", "RAW")
    assert "--force" in icmos.refuses("export", "night", "frames")
    icmos("export", "night", "frames", "--end", 0.2, "--force")
    assert len(list((tmp_path / "frames").iterdir())) == 2
    assert "lasts 0.97 s" in icmos.refuses("export", "night", "a.mp4", "--start", 5)
    assert "belongs to the session" in icmos.refuses(
        "export", "night", "night/fields-000000.tif", "--force"
    )
    assert "belongs to the session" in icmos.refuses("export", "night", "night", "--force")
    assert "knows its own" in icmos.refuses("denoise", "night", "a.tif", "--order", "BGR")


def test_force_replaces_nobodys_data(icmos, write_session, stack_file, tmp_path):
    write_session(6)
    for source in ("night/session.json", stack_file):
        assert "belongs to" in icmos.refuses("export", source, "night/fields-000000.tif", "--force")
    (tmp_path / "theirs").mkdir()
    Image.new("L", (4, 4)).save(tmp_path / "theirs/frame-000001.png")
    assert "other files" in icmos.refuses("export", "night", "theirs", "--force")


def test_a_segment_stands_for_its_session_and_stray_files_do_no_harm(
    icmos, write_session, tmp_path
):
    folder = write_session(9, lost=[0])
    (folder / "fields-000000 copy.tif").touch()
    (folder / "events.jsonl").write_text("oops\n")
    notes = icmos("denoise", folder / "fields-000000.tif", folder / "a.tif").stderr
    assert "part of a session" in notes
    assert "markers and events" in notes
    icmos("denoise", folder, "b.tif")
    np.testing.assert_array_equal(
        *(tifffile.imread(p) for p in (folder / "a.tif", tmp_path / "b.tif"))
    )


def test_a_raw_export_runs_no_denoiser(write_session, export, denoiser, monkeypatch):
    monkeypatch.setattr(denoiser, "reset", lambda: 1 / 0)
    shot = Image.open(export(write_session(), "a.png", view=View.RAW, start_s=0.5))
    assert json.loads(shot.text["icmos"])["model"] is None
    assert np.percentile(shot, 99) > 230  # still brightened


@pytest.mark.parametrize("name", ["a.tif", "a.ome.tif", "a.mp4", "a.png", "frames"])
def test_an_export_of_an_export_is_still_marked_simulated(write_session, export, tmp_path, name):
    with open_reel(export(write_session(9), name), ImportOptions(), print) as reel:
        Export(reel, Order(tmp_path / "again.png", View.RAW)).run(None)
    assert json.loads(Image.open(tmp_path / "again.png").text["icmos"])["simulated"] is True


@pytest.mark.parametrize("layout", ["fields", "colour", "channels"])
def test_missing_files_leave_their_time_in_an_mp4(tmp_path, layout):
    (folder := tmp_path / "in").mkdir()
    for cycle in (0, 1, 4, 5):
        if layout == "colour":
            Image.new("RGB", (32, 32), (200, 90, 20)).save(folder / f"{cycle}.png")
            continue
        for c in range(3):
            name = f"{3 * cycle + c}" if layout == "fields" else f"img_channel{c}_time{cycle}"
            Image.new("L", (32, 32), 50 * c + 50).save(folder / f"{name}.png")
    with open_reel(folder, ImportOptions(order="RGB"), print) as reel:
        Export(reel, Order(tmp_path / "a.mp4", View.RAW, every_field=False)).run(None)
    with av.open(tmp_path / "a.mp4") as movie:
        assert [round(frame.time, 3) for frame in movie.decode(video=0)] == [0, 0.1, 0.4, 0.5]
