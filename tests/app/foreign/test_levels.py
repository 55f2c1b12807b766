"""Levels come from the file, the user or the noise, and never from the scene."""

import cv2
import numpy as np
import pytest
import tifffile
from astropy.io import fits

from icmos_app.errors import InputError
from icmos_app.files import levels
from icmos_drivers.field import Colour, Levels
from icmos_drivers.simulated.scene import Scene
from icmos_drivers.simulated.tube import Tube


@pytest.fixture
def saved(tmp_path):
    def as_npy(planes, dtype="u2"):
        np.save(tmp_path / "a.npy", np.asarray(planes).astype(dtype))
        return tmp_path / "a.npy"

    return as_npy


def exposed(light, black, gain=2, read_noise=2, seed=0):
    """`light` is counts above black."""
    rng = np.random.default_rng(seed)
    return np.rint(
        black + gain * rng.poisson(light / gain) + rng.normal(0, read_noise, light.shape)
    )


@pytest.mark.parametrize("dtype", ["u2", "i4", "f4"])
def test_neither_a_dim_scene_nor_a_flash_changes_the_scale(saved, fields, read, dtype):
    flashed = fields()
    flashed[5, 20, 20] = 60000
    for planes in (fields(), fields() // 200, flashed):
        result = read(saved(planes, dtype))
        assert result.levels == Levels(0, 65535)
        np.testing.assert_allclose(result.frames.reshape(planes.shape) * 65535, planes, atol=0.01)
        assert "Subtracting nothing" in result.notes


def test_floats_are_shares_of_one_or_counts_or_asked_about(saved, scene, read, shows):
    light = np.tile(scene, (4, 1, 1))
    assert "clipped" not in shows(saved(light, "f4")).notes
    assert "reach 1.8. Light that is still above white" in read(saved(2 * light, "f4")).notes
    assert read(saved(3000.5 * light, "f4")).levels.white == 65535
    with pytest.raises(InputError, match=r"neither counts nor shares.*white level"):
        read(saved(20.1 * light, "f4"))
    shows(saved(20.1 * light, "f4"), white=20.1)


def test_counts_past_white_are_never_clipped_unasked(saved, fields, read, ser, monkeypatch):
    planes = fields().astype(np.int32)
    planes[4, 0, 0] = 80000
    with pytest.raises(InputError, match=r"up to 80000.*white level"):
        read(saved(planes, "i4"))
    monkeypatch.setattr(levels, "SAMPLED_PIXELS", 1)  # as in a file too long to look through
    with pytest.raises(InputError, match="up to 3686, past its white of 1023"):
        read(ser(np.concatenate([fields()[:1] // 8, fields()[:1], fields()[2:] // 8]), bits=10))


def test_pixels_are_checked_against_the_stated_depth(ser, fields, read, shows):
    marked = fields()
    marked[:, 20, 20] = 65535  # a dead pixel
    assert read(ser(marked)).levels.white == 4095
    assert "top of 16" in shows(ser(fields() << 4)).notes
    dim = np.random.default_rng(0).integers(100, size=(6, 48, 64))
    assert read(ser(dim << 4)).levels.white == 65520
    result = read(ser(fields(), bits=10))
    assert result.levels.white == 65535
    assert "1023, which its pixels do not fit" in result.notes


@pytest.mark.parametrize(
    ("cards", "white"),
    [
        ({"DATAMAX": 4095}, 4095),
        ({"DATAMAX": 3686}, 65535),
        ({"SATURATE": 4000}, 4000),
        ({"BITDEPTH": 12}, 4095),
    ],
)
def test_a_fits_maximum_counts_unless_it_is_the_brightest_pixel(
    tmp_path, fields, read, cards, white
):
    fits.writeto(tmp_path / "a.fits", fields(), fits.Header(cards))
    assert read(tmp_path / "a.fits").levels.white == white


@pytest.mark.parametrize("pedestal", [-100, 100])
def test_a_fits_pedestal_is_black(tmp_path, fields, shows, pedestal):
    fits.writeto(
        tmp_path / "a.fits", fields() + 100, fits.Header({"PEDESTAL": pedestal, "SATURATE": 4195})
    )
    shows(tmp_path / "a.fits")


@pytest.mark.parametrize(("zero", "white"), [(32768, 4095), (500, 4595)])
def test_imagejs_calibration_gives_zero(tmp_path, fields, shows, zero, white):
    metadata = {"axes": "TYX", "cf": 0, "c0": -float(zero), "c1": 1.0, "min": 900, "max": 1000}
    tifffile.imwrite(tmp_path / "a.tif", fields() + zero, imagej=True, metadata=metadata)
    shows(tmp_path / "a.tif", white=white)


@pytest.mark.parametrize(
    "how", [{"bitspersample": 12}, {"extratags": [(281, "H", 1, 4095, False)]}]
)
def test_a_tiffs_own_depth(tmp_path, fields, shows, how):
    if "bitspersample" in how:  # packed, which tifffile reads but does not always write
        packed = np.packbits(
            np.unpackbits(fields().astype(">u2").view(np.uint8)).reshape(-1, 16)[:, 4:]
        )
        tifffile.imwrite(tmp_path / "a.tif", packed.reshape(12, 48, 96), metadata=None)
        with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
            for page in file.pages:
                page.tags["ImageWidth"].overwrite(64)
                page.tags["BitsPerSample"].overwrite(12)
    else:
        tifffile.imwrite(tmp_path / "a.tif", fields(), **how)
    shows(tmp_path / "a.tif")


@pytest.mark.parametrize(
    ("maximum", "as_text"), [(1000, False), (1000, True), (200, False), (200, True)]
)
def test_a_pgms_maximum(tmp_path, scene, shows, maximum, as_text):
    for n, plane in enumerate(np.rint(maximum * scene).astype(">u2" if maximum > 255 else "u1")):
        pixels = " ".join(map(str, plane.ravel())).encode() + b"\n" if as_text else plane.tobytes()
        (tmp_path / f"{n}.pgm").write_bytes(
            f"P{2 if as_text else 5} 64 48 {maximum}\n".encode() + pixels
        )
    shows(tmp_path, frames=1, within=0.005)


@pytest.mark.parametrize("black", [0, 200])
@pytest.mark.parametrize("wall", [60, 400])
@pytest.mark.parametrize("pan_px", [0, 1, 7])
@pytest.mark.parametrize("is_noisy", [True, False])
def test_a_dark_wall_is_never_taken_for_black(saved, read, black, wall, pan_px, is_noisy):
    texture = cv2.GaussianBlur(np.random.default_rng(1).uniform(0, 2, (128, 256)), (0, 0), 1)
    light = wall + np.repeat([0, 0, 500, 1200, 3000], [64, 64, 48, 40, 40]) * texture
    moving = np.array([np.roll(light, pan_px * n, axis=0) for n in range(18)])
    found = read(saved(exposed(moving, black) if is_noisy else moving + black)).levels.black
    assert found < black + 0.1 * wall
    if is_noisy and not pan_px:
        assert found == pytest.approx(black, abs=0.1 * wall)


@pytest.mark.parametrize("lux", [5e-2, 1e-2, 1e-3])
def test_the_simulated_tubes_black_is_found_from_its_noise(saved, read, lux):
    scene, tube = Scene(320, 256), Tube(seed=1)
    result = read(saved([tube.expose(scene.plane(Colour(n % 3), n / 30), lux) for n in range(18)]))
    assert result.levels.black == pytest.approx(32, abs=2)
    assert "photon noise" in result.notes


def test_a_flat_noisy_wall_gives_no_black(saved, read):
    rng = np.random.default_rng(0)
    sparse = 100 + 300 * rng.standard_gamma(rng.poisson(0.05, (18, 128, 128)))
    for planes in (exposed(np.full((18, 128, 128), 300), 100), sparse):
        assert read(saved(planes)).levels.black == 0
