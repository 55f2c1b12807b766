"""Files from a camera with no filter."""

import numpy as np
import pytest
import tifffile
from PIL import Image
from PySide6.QtCore import Qt

from icmos_app import api
from icmos_app.files.options import ImportOptions
from icmos_app.files.stills import read_cycles
from icmos_app.sources import replay_source
from icmos_models.training.noise import Sensor

LEVELS = ("--black", 1000, "--white", 5000)
SENSOR = Sensor(read=0.004, electrons=10, spot_px=0.9)


def scene(number):
    picture = np.full((96, 160), 0.15, np.float32)
    picture[30:66, 10 + 4 * number :][:, :36] = 0.6
    return picture


@pytest.fixture
def grey_file(tmp_path):
    def write(pictures):
        rng = np.random.default_rng(0)
        counts = np.stack([1000 + 4000 * SENSOR.expose(picture, rng) for picture in pictures])
        tifffile.imwrite(tmp_path / "grey.tif", counts.astype(np.uint16), photometric="minisblack")
        return (counts - 1000) / 4000

    return write


@pytest.mark.parametrize(("count", "cleaner"), [(1, 1.5), (2, 1.5), (20, 3)])
def test_each_plane_gives_one_clean_grey_page(icmos, tmp_path, grey_file, count, cleaner):
    raw = grey_file(map(scene, range(count)))
    said = icmos("denoise", "grey.tif", "out.tif", "--grey", *LEVELS).stderr
    icmos("export", "grey.tif", "raw.ome.tif", "--grey", "--view", "raw", *LEVELS)
    clean, same = (
        tifffile.imread(tmp_path / name).reshape(raw.shape) / 65535
        for name in ("out.tif", "raw.ome.tif")
    )
    truth = np.stack([SENSOR.truth(scene(number)) for number in range(count)])
    assert "unverified" not in said
    np.testing.assert_allclose(same, raw.clip(0, 1), atol=1e-3)
    assert cleaner * (clean - truth)[-1].std() < (raw - truth)[-1].std()


def test_a_flash_stays_in_its_own_frame(tmp_path, grey_file):
    pictures = [scene(0) for _ in range(16)]
    pictures[10][20:60, 100:140] = 0.9
    grey_file(pictures)
    with api.open_file(tmp_path / "grey.tif", black=1000, white=5000, grey=True) as video:
        frames = np.stack([frame.denoised for frame in video.frames()])
    assert not np.ptp(frames, axis=3).any()
    light = frames[:, 28:52, 108:132].mean(axis=(1, 2, 3))
    assert light[10] > 0.75
    assert np.delete(light, 10) == pytest.approx(0.15, abs=0.06)


def test_a_lost_picture_costs_only_itself_and_keeps_the_time(tmp_path):
    for number in (0, 1, 2, 5, 8, 9):
        Image.new("L", (40, 32), 20 * number).save(tmp_path / f"{number}.png")
    with (
        pytest.warns(UserWarning, match="Lost pictures: 4"),
        api.open_file(tmp_path, black=0, grey=True, rate=10) as video,
    ):
        seen = [(f.time_ns / 1e8, 255 * f.raw.mean() / 20) for f in video.frames()]
    np.testing.assert_allclose(seen, [(n, n) for n in (0, 1, 2, 5, 8, 9)], atol=1e-3)


def test_adapting_takes_each_picture_once(tmp_path):
    planes = np.arange(9, dtype=np.uint16).reshape(-1, 1, 1) + np.zeros((8, 8), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", planes, photometric="minisblack")
    cycles = read_cycles(tmp_path / "a.tif", 0, 1, print, grey=True)
    assert cycles[..., 0, 0].ravel().tolist() == list(range(9))


def test_what_is_not_grey_is_refused(icmos, tmp_path, grey_file):
    grey_file([scene(0)])
    Image.new("RGB", (32, 32), (200, 90, 20)).save(tmp_path / "orange.png")
    assert "colour pictures" in icmos.refuses("denoise", "orange.png", "a.tif", "--grey")
    assert "no order" in icmos.refuses("denoise", "grey.tif", "a.tif", "--grey", "--order", "RGB")
    assert "--grey" in icmos.refuses("denoise", "grey.tif", "a.tif")


def is_grey(picture):
    return not np.ptp(picture.pixels[..., None].view(np.uint8)[..., :3], axis=2).any()


def test_the_window_plays_it_and_steps_a_picture_at_a_time(window, tmp_path, grey_file, until):
    grey_file(map(scene, range(8)))
    window.switch_to(replay_source(tmp_path / "grey.tif", ImportOptions(1000, 5000, grey=True)))
    player = window.source.player
    until(lambda: not player.playing and player.settled)
    player.step(-1)
    until(lambda: player.settled and window.video.picture.last_field.counter // 3 == 6)
    assert is_grey(window.video.picture)
    assert window.video.caution == "REPLAY"


def test_a_colour_stream_can_be_pooled_into_grey(window, press, until):
    press(window, Qt.Key.Key_F9)
    until(lambda: window.video.picture.look.pooled)
    picture = window.video.picture
    frame = picture.measured.frame
    light = np.einsum("ab,byx->yx", frame.colour, frame.denoised) / 3 * picture.gain
    assert is_grey(picture)
    assert np.abs((picture.pixels & 255) - 255 * light.clip(0, 1) ** (1 / 2.2)).mean() < 1
