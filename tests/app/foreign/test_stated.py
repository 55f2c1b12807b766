"""Whatever way a file says that its pixels are stored, they give the same scene."""

import gzip
from fractions import Fraction
from functools import partial

import av
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from icmos_app.bench.samples import sif_header
from icmos_app.enhance.photo import read_photo
from icmos_app.errors import InputError
from icmos_app.files.opening import describe

RAMP = np.arange(256, dtype=np.uint8)
SHUFFLE = np.random.default_rng(0).permutation(RAMP)
GREEN_TINT = np.column_stack([0 * RAMP, RAMP, RAMP // 2])


@pytest.fixture
def greys(scene):
    return np.rint(255 * np.tile(scene, (4, 1, 1))).astype(np.uint8)


@pytest.fixture
def picture(scene):
    """Display-encoded, as (height, width, 3)."""
    return np.rint(255 * scene ** (1 / 2.2)).astype(np.uint8).transpose(1, 2, 0).copy()


@pytest.mark.parametrize("flag", [0, 1])
@pytest.mark.parametrize("stored", ["<u2", ">u2"])
def test_a_ser_files_byte_order_is_the_one_that_its_pixels_fit(ser, fields, shows, flag, stored):
    shows(ser(fields(), flag=flag, stored=stored, mark=b"INDI-RECORDER"))
    noisy = 16 * fields() + np.random.default_rng(0).integers(100, size=(12, 48, 64))
    assert "byte order" not in shows(ser(noisy, bits=16, flag=flag, stored=stored)).notes
    shows(ser(16 * fields(), flag=flag, stored=stored))


def test_a_byte_order_that_the_pixels_cannot_settle_is_named(ser, scene, shows):
    planes = np.rint(65535 * np.tile(scene, (4, 1, 1)))
    assert "either byte order, so they are taken as little" in shows(ser(planes, bits=16)).notes


def test_ser_stamps_that_are_no_dates_still_show_a_loss(ser, fields, shows):
    steps = np.delete(np.arange(13), 4)
    path = ser(fields("RGB" * 5)[steps])
    path.write_bytes(path.read_bytes() + (100_000 * steps).astype("<i8").tobytes())
    table = shows(path, frames=3).table
    assert (table.lost, table.start_ns, table.fields_per_s) == (1, 0, pytest.approx(100))


@pytest.mark.parametrize("count", [12, 0])
def test_a_cut_or_unfinished_ser_file_is_read_as_far_as_it_goes(ser, fields, shows, count):
    path = ser(fields(), count=count)
    path.write_bytes(path.read_bytes()[:-10000])
    assert "cut short, so only its first 10 frames" in shows(path, frames=3).notes


@pytest.mark.parametrize(
    ("name", "codec", "options"),
    [
        ("a.mkv", "ffv1", {}),
        ("a.avi", "ffv1", {}),
        ("a.avi", "libx264", {}),
        ("a.mkv", "libx264", {}),
        ("a.mp4", "libx264", {"movflags": "faststart"}),
        ("a.mp4", "libx264", {"movflags": "empty_moov", "frag_duration": "200000"}),
    ],
)
def test_a_cut_video_is_read_as_far_as_it_goes(video, greys, read, name, codec, options):
    noise = np.random.default_rng(0).integers(20, size=(36, 48, 64), dtype=np.uint8)
    frames = [av.VideoFrame.from_ndarray(p, "gray") for p in np.tile(greys, (3, 1, 1)) + noise]
    path = video(
        name,
        frames,
        codec,
        options=options,
        prepare=lambda s: s.codec_context.options.update(crf="5"),
    )
    read = partial(read, black=0, mono=codec == "libx264")
    content, whole = path.read_bytes(), read(path)
    assert (len(whole.frames), "cut short" in whole.notes) == (12, False)
    for share in (0.5, 0.63, 0.8):
        path.write_bytes(content[: int(share * len(content))])
        cut = read(path)
        assert 12 * share - 3 < len(cut.frames) < 12
        np.testing.assert_array_equal(cut.frames, whole.frames[: len(cut.frames)])
        assert "cut short" in cut.notes


def test_an_mp4_that_lost_its_index_says_so(video, greys, read):
    path = video("a.mp4", [av.VideoFrame.from_ndarray(p, "gray") for p in greys], "libx264")
    path.write_bytes(path.read_bytes()[:900])
    with pytest.raises(InputError, match="cut short before the index"):
        read(path)


@pytest.mark.parametrize(
    ("palette", "is_display_only"),
    [
        (np.column_stack([SHUFFLE] * 3), False),
        (np.column_stack([~RAMP] * 3), False),
        (np.column_stack([RAMP] * 3), True),
        (GREEN_TINT, True),
    ],
)
@pytest.mark.parametrize("kind", ["AVI", "TIFF"])
def test_palettes(tmp_path, video, greys, shows, palette, is_display_only, kind):
    stored = greys if is_display_only else np.argsort(palette[:, 0]).astype(np.uint8)[greys]
    if kind == "AVI":
        argb = np.column_stack([RAMP | 255, palette])
        path = video(
            "a.avi", [av.VideoFrame.from_ndarray((p, argb), "pal8") for p in stored], "rawvideo"
        )
    else:
        tifffile.imwrite(
            path := tmp_path / "a.tif", stored, colormap=257 * palette.T.astype(np.uint16)
        )
    shows(path)


def test_grey_pngs_with_a_palette_are_fields(tmp_path, greys, shows):
    for n, plane in enumerate(greys):
        Image.fromarray(plane).convert("RGB").quantize().save(tmp_path / f"{n}.png")
    shows(tmp_path)


def test_white_as_zero_is_inverted_unless_it_is_imagejs_display(tmp_path, greys, shows):
    tifffile.imwrite(tmp_path / "a.tif", ~greys, photometric="miniswhite")
    shows(tmp_path / "a.tif")
    description = "ImageJ=1.54f\nimages=12\nslices=12\n"
    tifffile.imwrite(
        tmp_path / "b.tif", greys, photometric="miniswhite", description=description, metadata=None
    )
    shows(tmp_path / "b.tif")


@pytest.mark.parametrize("mode", ["CMYK", "YCbCr", "P", "RGBA", "planar", "planar RGBA"])
def test_a_tiff_in_any_colour_space(tmp_path, picture, shows, mode):
    path, image = tmp_path / "a.tif", Image.fromarray(picture)
    if mode.startswith("planar"):
        planes = np.array(image.convert(mode[7:] or "RGB")).transpose(2, 0, 1)
        tifffile.imwrite(path, planes, photometric="rgb", planarconfig="separate")
    else:
        (image.quantize() if mode == "P" else image.convert(mode)).save(path)
    assert shows(path, frames=1, within=0.02).verified == [True]
    np.testing.assert_allclose(read_photo(path).pixels, picture, atol=2)


def test_a_colour_space_that_is_not_read_is_named(tmp_path, picture, read):
    tifffile.imwrite(tmp_path / "a.tif", picture, photometric="cielab")
    with pytest.raises(InputError, match="CIELAB"):
        read(tmp_path / "a.tif")


def test_a_stated_encoding_replaces_the_usual_one(tmp_path, scene, picture, shows):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    tifffile.imwrite(tmp_path / "a.tif", 257 * picture.astype(np.uint16), iccprofile=srgb)
    shows(tmp_path / "a.tif", frames=1, within=0.005)
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", (100_000).to_bytes(4))
    Image.fromarray(np.rint(255 * scene).astype(np.uint8).transpose(1, 2, 0)).save(
        tmp_path / "a.png", pnginfo=chunks
    )
    shows(tmp_path / "a.png", frames=1)


@pytest.mark.parametrize(("matrix", "span", "curve"), [(1, 1, 1), (5, 2, 13), (9, 1, 8)])
def test_a_videos_matrix_range_and_curve(video, scene, shows, matrix, span, curve):
    rgb = np.rint(255 * scene ** (1 if curve == 8 else 1 / 2.2)).astype(np.uint8).transpose(1, 2, 0)
    frame = av.VideoFrame.from_ndarray(rgb.copy(), "rgb24").reformat(
        format="yuv444p", dst_colorspace=matrix, src_color_range=2, dst_color_range=span
    )

    def tag(stream):
        codec = stream.codec_context
        codec.colorspace, codec.color_range, codec.color_trc = matrix, span, curve

    shows(video("a.mkv", [frame], prepare=tag), frames=1, within=0.02)


@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_turned_video(video, greys, shows, degrees, mirrored):
    stored = np.rot90(greys[..., ::-1] if mirrored else greys, -degrees // 90, axes=(1, 2))
    frames = [av.VideoFrame.from_ndarray(plane.copy(), "gray") for plane in stored]
    path = video(
        "a.mov", frames, "png", prepare=lambda s: s.set_display_rotation(degrees, hflip=mirrored)
    )
    shows(path)
    assert describe(path, with_index=False)["width"] == 64


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turned_tiff_is_as_pillow_shows_it(tmp_path, picture, orientation):
    image = Image.fromarray(picture)
    image.getexif()[274] = orientation
    tifffile.imwrite(tmp_path / "a.tif", picture, extratags=[(274, "H", 1, orientation, True)])
    np.testing.assert_array_equal(
        read_photo(tmp_path / "a.tif").pixels, ImageOps.exif_transpose(image)
    )


def test_fits_rows_from_the_bottom(tmp_path, fields, shows):
    fits.writeto(tmp_path / "a.fits", fields()[:, ::-1], fits.Header({"ROWORDER": "BOTTOM-UP"}))
    shows(tmp_path / "a.fits", white=4095)


@pytest.mark.parametrize("kind", ["video", "TIFF", "FITS"])
def test_wide_pixels_are_made_square(tmp_path, video, greys, scene, read, kind):
    narrow = greys[..., ::2].copy()
    if kind == "video":
        frames = [av.VideoFrame.from_ndarray(plane, "gray") for plane in narrow]
        path = video(
            "a.mov",
            frames,
            "png",
            prepare=lambda s: setattr(s.codec_context, "sample_aspect_ratio", Fraction(2)),
        )
    elif kind == "TIFF":
        tifffile.imwrite(path := tmp_path / "a.tif", narrow, resolution=(50, 100))
    else:
        fits.writeto(
            path := tmp_path / "a.fits", narrow, fits.Header({"XBINNING": 2, "YBINNING": 1})
        )
    result = read(path)
    assert "stretched to 64x48" in result.notes
    assert np.percentile(np.abs(result.frames - scene), 90) < 0.003


@pytest.mark.parametrize("place", [0, 12])
@pytest.mark.parametrize("flag", [0, 1])
def test_a_thumbnail_is_left_out(tmp_path, fields, shows, place, flag):
    pages = [(plane, 0) for plane in fields()]
    pages.insert(place, (np.zeros((12, 16, 3), np.uint8), flag))
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        for page, kind in pages:
            writer.write(page, subfiletype=kind, metadata=None)
    shows(tmp_path / "a.tif", white=4095)


def test_a_picture_that_hangs_from_its_thumbnail(tmp_path, picture, shows):
    pixels = np.asarray(picture)
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(pixels[::4, ::4], subfiletype=1, subifds=1)
        writer.write(pixels)
    shows(tmp_path / "a.tif", frames=1, within=0.01)


def test_packed_and_gzipped_fits(tmp_path, fields, shows):
    fits.CompImageHDU(fields()).writeto(tmp_path / "a.fits.fz")
    fits.writeto(tmp_path / "a.fits", fields())
    (tmp_path / "a.FIT.gz").write_bytes(gzip.compress((tmp_path / "a.fits").read_bytes()))
    for name in ("a.fits.fz", "a.FIT.gz"):
        shows(tmp_path / name, white=4095)


def test_a_sif_measures_as_its_counts_do_in_a_tiff(icmos, tmp_path, fields):
    plane = fields("G")
    (tmp_path / "a.sif").write_bytes(sif_header(plane.shape) + plane.astype("<f4").tobytes())
    tifffile.imwrite(tmp_path / "a.tif", plane[0])
    assert icmos("metrics", "a.sif").stdout == icmos("metrics", "a.tif").stdout != ""


def test_a_sif_series_with_a_lost_field_and_a_clock_that_wraps(tmp_path, fields, shows, read):
    steps = [n for n in range(13) if n != 4]
    stamps = [(2**32 - 25_000 + 10_000 * n) % 2**32 for n in steps]
    content = (
        sif_header((12, 48, 64), stamps) + (16 * fields("RGB" * 5)[steps]).astype("<f4").tobytes()
    )
    (path := tmp_path / "a.sif").write_bytes(content)
    assert shows(path, frames=3).table.fields_per_s == pytest.approx(100)
    for length in (*range(1, 400, 7), len(content) - 1):
        path.write_bytes(content[:length])
        with pytest.raises(InputError, match="cut short"):
            read(path)


def test_a_tiff_written_a_frame_at_a_time_is_not_split_into_series(
    tmp_path, fields, shows, monkeypatch
):
    """Listing those is what takes tifffile a time that grows with the square of the length."""
    for plane in fields():
        tifffile.imwrite(tmp_path / "a.tif", plane, append=True)
    monkeypatch.delattr(tifffile.TiffFile, "series")
    shows(tmp_path / "a.tif", white=4095)
