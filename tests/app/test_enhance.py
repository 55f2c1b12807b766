import json

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps
from skimage import data
from skimage.metrics import peak_signal_noise_ratio as psnr

from icmos_app.enhance.photo import Photo, read_photo, write_photo
from icmos_app.errors import InputError
from icmos_models.still.evaluation import add_noise

PHOTO = data.astronaut()[64:192:2, 150:310:2]
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def test_the_command_cleans_a_picture_and_overwrites_only_when_forced(icmos, tmp_path):
    noisy = add_noise(PHOTO, 50, 0)
    Image.fromarray(noisy).save(tmp_path / "in.png")
    icmos("enhance", "in.png", "out.png")
    assert psnr(PHOTO, np.array(Image.open(tmp_path / "out.png"))) > psnr(PHOTO, noisy) + 6
    assert "--force" in icmos.refuses("enhance", "in.png", "out.png")
    assert "also the input" in icmos.refuses("enhance", "in.png", "in.png", "--force")


def test_a_page_of_a_simulated_stack_stays_16_bit_and_simulated(icmos, tmp_path):
    pages = np.stack([PHOTO, PHOTO[::-1]]).astype(np.uint16) * 200
    tifffile.imwrite(tmp_path / "in.tif", pages, metadata={"simulated": True})
    assert "--page" in icmos.refuses("enhance", "in.tif", "out.png")
    assert "JPEG cannot hold" in icmos.refuses("enhance", "in.tif", "out.jpg", "--page", 2)
    icmos("enhance", "in.tif", "out.png", "--page", 2)
    result = cv2.imread(tmp_path / "out.png", cv2.IMREAD_UNCHANGED)[..., ::-1]
    assert psnr(pages[1], result) > 25
    facts = json.loads(Image.open(tmp_path / "out.png").info["icmos"])
    assert facts == {"simulated": True, "enhanced": "default"}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["enhance", "absent.png", "out.png"], "No such file"),
        (["enhance", "broken.png", "out.png"], "damaged"),
        (["enhance", "broken.png", "out.png", "--preset", "best"], "default, fast, paper"),
        (["evaluate-enhance", ".", "--method", "best"], "no method"),
    ],
)
def test_bad_input_is_refused(icmos, tmp_path, arguments, cause):
    (tmp_path / "broken.png").write_text("not a picture")
    assert cause in icmos.refuses(*arguments)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("suffix", [".png", ".tif", ".jpg"])
def test_a_picture_is_read_upright(tmp_path, suffix, orientation):
    image = Image.fromarray(PHOTO if suffix == ".jpg" else np.dstack([PHOTO, PHOTO[..., 0]]))
    image.getexif()[274] = orientation
    image.save(tmp_path / f"in{suffix}", exif=image.getexif())
    photo, upright = read_photo(tmp_path / f"in{suffix}"), np.array(ImageOps.exif_transpose(image))
    loss = 8 if suffix == ".jpg" else 0
    assert np.abs(photo.pixels - upright[..., :3].astype(int)).mean() <= loss
    if suffix != ".jpg":
        np.testing.assert_array_equal(photo.opacity, upright[..., 3])


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("pixels", [PHOTO, PHOTO[..., 0]], ids=["colour", "grey"])
@pytest.mark.parametrize("transparent", [False, True])
def test_a_photo_survives_its_file(tmp_path, suffix, dtype, pixels, transparent):
    opacity = PHOTO[..., 1].astype(dtype) if transparent else None
    photo = Photo(pixels.astype(dtype), opacity, PROFILE, {"simulated": True})
    write_photo(photo, tmp_path / f"out{suffix}")
    again = read_photo(tmp_path / f"out{suffix}")
    assert (np.atleast_3d(again.pixels) == np.atleast_3d(photo.pixels)).all()
    np.testing.assert_array_equal(again.opacity, opacity)
    assert (again.pixels.dtype, again.profile, again.facts) == (dtype, PROFILE, photo.facts)


def test_jpeg_keeps_the_profile_and_refuses_transparency(tmp_path):
    write_photo(Photo(PHOTO, profile=PROFILE), tmp_path / "out.JPG")
    again = read_photo(tmp_path / "out.JPG")
    assert again.profile == PROFILE
    assert psnr(PHOTO, again.pixels) > 35
    with pytest.raises(InputError, match="transparency"):
        write_photo(Photo(PHOTO, PHOTO[..., 0]), tmp_path / "clear.jpg")


def test_the_evaluation_scores_each_method_at_each_level(icmos, tmp_path):
    Image.fromarray(PHOTO).save(tmp_path / "a.png")
    (tmp_path / "notes.txt").touch()
    command = ["evaluate-enhance", ".", "--no-lpips", "--method", "noisy", "--method", "default"]
    rows = json.loads(icmos(*command, "--crop", 48, "--json").stdout)
    assert [row["sigma"] for row in rows] == [60, 60, 70, 70, 80, 80]
    assert all(b["ssim"] > a["ssim"] for a, b in zip(rows[::2], rows[1::2], strict=True))
    assert icmos(*command, "--grey", "--sigma", 20).stdout.splitlines()[-1].split()[:2] == [
        "20",
        "default",
    ]
