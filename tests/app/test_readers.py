"""Files as other programs write them. TIFF has its own tests."""

import gzip
import json
import struct
from pathlib import Path

import av
import cv2
import ndtiff
import numpy as np
import pytest
import sif_parser
import spexread
import tifffile
from astropy.io import fits

from icmos_app.errors import InputError
from icmos_app.files.opening import describe, open_reel
from icmos_app.files.options import ImportOptions
from icmos_app.readers import open_stack
from icmos_drivers.field import Colour
from icmos_drivers.simulated.scene import Scene

PLANES = np.random.default_rng(0).integers(1024, size=(12, 10, 14), dtype=np.uint16)
PAGES = PLANES.reshape(4, 3, 10, 14).transpose(0, 2, 3, 1)
SHARED = Path(__file__).parents[3] / "shared/data"
needs_samples = pytest.mark.skipif(
    not SHARED.exists(), reason="needs the sample files, which are not ours to ship"
)


def ser(path, frames=PLANES, colours=0, big_endian=0, ticks=()):
    header = struct.pack(
        "<14s7i120x2q", b"LUCAM-RECORDER", 0, colours, big_endian, 14, 10, 10, len(frames), 0, 0
    )
    pixels = frames.astype(">u2" if big_endian else "<u2").tobytes()
    path.write_bytes(header + pixels + np.array(ticks, "<i8").tobytes())


def spe(path, tracked=False, numbers=range(12)):
    """A tracked one is LightField's: two regions, and a time and a number after each frame."""
    header, footer = bytearray(4100), ""
    stamps = [struct.pack("<2q", 10**5 * n, n + 1) if tracked else b"" for n in numbers]
    frames = b"".join(plane.tobytes() + stamp for plane, stamp in zip(PLANES, stamps, strict=True))
    for form, offset, value in (("<H", 42, 14), ("<h", 108, 3), ("<H", 656, 10), ("<i", 1446, 12)):
        struct.pack_into(form, header, offset, value)
    if tracked:
        struct.pack_into("<f", header, 1992, 3.0)
        struct.pack_into("<Q", header, 678, 4100 + len(frames))
        region = """<DataBlock type="Region" calibrations="1" width="14" height="5"
            size="140" stride="140"/>"""
        footer = f"""<SpeFormat version="3.0" xmlns="http://www.princetoninstruments.com/spe/2009">
            <DataFormat><DataBlock type="Frame" count="12" pixelFormat="MonochromeUnsigned16"
            size="280" stride="296" metaFormat="1">{region * 2}</DataBlock></DataFormat>
            <MetaFormat><MetaBlock id="1"><TimeStamp event="ExposureStarted" type="Int64"
            bitDepth="64" resolution="10000000" absoluteTime="1970-01-01T01:00:01+01:00"/>
            <FrameTrackingNumber type="Int64" bitDepth="64"/></MetaBlock></MetaFormat>
            </SpeFormat>"""
    path.write_bytes(header + frames + footer.encode())


def video(path, frames, source, stored, codec="ffv1"):
    with av.open(path, "w") as file:
        stream = file.add_stream(
            codec, 10, width=frames.shape[2], height=frames.shape[1], pix_fmt=stored
        )
        stream.gop_size, stream.codec_context.max_b_frames = 5, 0 if codec == "ffv1" else 2
        for frame in frames:
            file.mux(stream.encode(av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), source)))
        file.mux(stream.encode())


def folder(path, name, planes=PLANES):
    path.mkdir()
    (path / "notes.txt").write_text("not an image")
    (path / "._1.png").write_text("what macOS leaves behind")
    for index, plane in enumerate(planes):
        cv2.imwrite(str(path / name(index)), plane)


def split_stacks(path):
    path.mkdir()
    tifffile.imwrite(path / "run.tif", PLANES[:7])
    tifffile.imwrite(path / "run_1.tif", PLANES[7:])


def zipped(path):
    with gzip.open(path, "wb") as file:
        tifffile.imwrite(plain := path.with_name("plain.tif"), PLANES)
        file.write(plain.read_bytes())


WRITERS = {
    "a.SER": ser,
    "big.ser": lambda path: ser(path, big_endian=1),
    "bgr.ser": lambda path: ser(path, PAGES[..., ::-1], colours=101),
    "a.spe": spe,
    "stamped.spe": lambda path: spe(path, tracked=True),
    "cube.fits": lambda path: fits.writeto(path, PLANES),
    "units.fit": lambda path: fits.HDUList(
        [fits.PrimaryHDU(), *map(fits.ImageHDU, PLANES)]
    ).writeto(path),
    "grey.mkv": lambda path: video(path, PLANES, "gray16le", "gray16le"),
    "a.tif.gz": zipped,
    "a.npy": lambda path: np.save(path, PLANES),
    "natural": lambda path: folder(path, lambda n: f"Night 2 - {n + 1}.png"),
    "by-channel": lambda path: folder(
        path, lambda n: f"img_channel00{n % 3}_time{n // 3:03}_z000.tif"
    ),
    "colour": lambda path: folder(path, lambda n: f"{n}.png", PAGES[..., ::-1]),
    "split": split_stacks,
    "by-colour": lambda path: folder(path, lambda n: f"f{n // 3}_{'RGB'[n % 3]}.png"),
}


def fields_of(path, **options):
    with open_reel(path, ImportOptions(**options), print) as reel:
        return [reel.field(position) for position in range(reel.count)]


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_the_same_fields_in_any_order_of_reading(tmp_path, name):
    WRITERS[name](tmp_path / name)
    fields = fields_of(tmp_path / name)
    np.testing.assert_array_equal([field.pixels for field in fields], PLANES)
    assert [field.colour for field in fields] == [0, 1, 2] * 4
    assert fields[0].levels.white == (1023 if name.lower().endswith(".ser") else 65535)
    with open_stack(tmp_path / name) as stack:
        for index in (11, 0, 7, 6, 8):
            np.testing.assert_array_equal(stack.read(index), PLANES[index])


@pytest.mark.parametrize("name", ["a.spe", "stamped.spe", "cube.fits", "a.tif.gz"])
def test_a_cut_or_scrambled_file_is_refused_or_whole(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    content, rng = path.read_bytes(), np.random.default_rng(0)
    for length in range(0, len(content), 211):
        path.write_bytes(content[:length])
        try:
            np.testing.assert_array_equal([f.pixels for f in fields_of(path)], PLANES)
        except InputError:
            path.write_bytes(rng.bytes(length))
            with pytest.raises(InputError):
                fields_of(path)


def test_colour_video_is_decoded_to_linear_light_and_can_be_sought(tmp_path):
    frames = np.stack([np.full((32, 48, 3), (20 + 10 * n, 128, 60), np.uint8) for n in range(20)])
    video(tmp_path / "a.mp4", frames, "rgb24", "yuv420p", "libx264")
    with open_reel(tmp_path / "a.mp4", ImportOptions(), print) as reel:
        assert (reel.count, reel.seconds_at(30)) == (60, 1.0)
        for n in (19, 3, 4, 12, 0):
            encoded = [255 * reel.pixels(3 * n + c).mean() ** (1 / 2.2) for c in range(3)]
            assert encoded == pytest.approx(frames[n, 0, 0], abs=3)


def test_a_playlist_is_not_followed(tmp_path):
    video(tmp_path / "real.mkv", PLANES, "gray16le", "gray16le")
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile real.mkv\n")
    with pytest.raises(InputError, match="not a video"):
        open_stack(tmp_path / "list.mp4")


def named_channels(path, names):
    metadata = {"axes": "TCYX", "Channel": {"Name": names}}
    tifffile.imwrite(
        path, PLANES.reshape(4, 3, 10, 14), ome=True, photometric="minisblack", metadata=metadata
    )


@pytest.mark.parametrize(
    ("name", "write", "why"),
    [
        ("gap", lambda p: folder(p, lambda n: f"{n + (n > 4)}.png"), "skip after 4.png"),
        ("mixed", lambda p: folder(p, lambda n: f"{'xyz'[n % 3]}{n // 3}.png"), "not one numbered"),
        ("even", lambda p: folder(p, lambda n: f"{2 * n}.png"), "skip after 0.png"),
        ("grid", lambda p: folder(p, lambda n: f"{n % 3}_{n // 3}.png"), "more than one number"),
        ("dyes.ome.tif", lambda p: named_channels(p, ["DAPI", "FITC", "Cy5"]), "called DAPI"),
        (
            "tz.tif",
            lambda p: tifffile.imwrite(
                p, PLANES.reshape(4, 3, 10, 14), imagej=True, metadata={"axes": "TZYX"}
            ),
            "4 T x 3 Z",
        ),
    ],
)
def test_unclear_colours_are_not_guessed(tmp_path, name, write, why):
    write(tmp_path / name)
    with pytest.raises(InputError, match=f"unclear.*{why}.*--order"):
        fields_of(tmp_path / name)
    assert describe(tmp_path / name, with_index=True)["index"][0]["colour"] is None
    assert len(fields_of(tmp_path / name, order="rgb")) == 12


def stacks(path, *names):
    path.mkdir()
    for name in names:
        tifffile.imwrite(path / name, PLANES)


@pytest.mark.parametrize(
    "write",
    [
        lambda p: stacks(p, "C1-a.tif", "C2-a.tif"),
        lambda p: folder(p, lambda n: f"ch{n % 2}_{n // 2}.png"),
        lambda p: tifffile.imwrite(
            p,
            PLANES.reshape(2, 6, 10, 14),
            ome=True,
            photometric="minisblack",
            metadata={"axes": "CTYX"},
        ),
    ],
)
def test_no_order_is_accepted_for_planes_that_do_not_run_in_threes(tmp_path, write):
    write(tmp_path / "a.tif")
    with pytest.raises(InputError, match=r"unclear.*Save them"):
        fields_of(tmp_path / "a.tif", order="RGB")


def test_a_missing_file_or_frame_does_not_shift_the_colours(tmp_path):
    folder(tmp_path / "gap", lambda n: f"{n + (n > 4)}.png")
    with av.open(tmp_path / "gap.avi", "w") as file:
        stream = file.add_stream("ffv1", 10, width=14, height=10, pix_fmt="gray16le")
        for n, plane in enumerate(PLANES):
            frame = av.VideoFrame.from_ndarray(plane, "gray16le")
            frame.pts = n + (n > 4)
            file.mux(stream.encode(frame))
    spe(tmp_path / "gap.spe", tracked=True, numbers=[n + (n > 4) for n in range(12)])
    for name, order in (("gap", "RGB"), ("gap.avi", None), ("gap.spe", None)):
        assert [f.colour for f in fields_of(tmp_path / name, order=order)][3:7] == [0, 1, 0, 1]
    assert fields_of(tmp_path / "gap.spe")[5].time_ns == 1_060_000_000


@pytest.mark.parametrize(
    ("name", "codec"), [("a.avi", "mpeg4"), ("a.avi", "libx264"), ("a.mkv", "libx264")]
)
def test_mono_video_saved_as_colour(tmp_path, name, codec):
    frames = np.stack([np.full((32, 48, 3), 20 + 7 * n, np.uint8) for n in range(30)])
    video(tmp_path / name, frames, "rgb24", "yuv420p", codec)
    with pytest.raises(InputError, match="--mono"):
        fields_of(tmp_path / name)
    with av.open(tmp_path / name) as file:
        greens = [frame.to_ndarray(format="rgb24")[..., 1] for frame in file.decode(video=0)]
    with open_reel(tmp_path / name, ImportOptions(mono=True), print) as reel:
        for n in (0, 1, 2, 29, 3, 4, 17):
            np.testing.assert_array_equal(reel.pixels(n), greens[n])


def test_channel_names_give_the_order(tmp_path):
    named_channels(tmp_path / "a.ome.tif", ["Blue", "green", "R"])
    assert [field.colour for field in fields_of(tmp_path / "a.ome.tif")[:3]] == [2, 1, 0]
    assert fields_of(tmp_path / "a.ome.tif", offset=1)[0].colour == Colour.GREEN


def test_ser_times_are_unix_times(icmos, tmp_path):
    ser(tmp_path / "a.ser", ticks=[621_355_968_000_000_000 + 10**7 * n for n in range(12)])
    facts = json.loads(icmos("info", "a.ser", "--json", "--index").stdout)
    assert (facts["fields"], facts["height"], facts["width"], facts["bits"]) == (12, 10, 14, 10)
    assert facts["index"][4] == {"colour": "G", "time_ns": 4 * 10**9}
    assert "fields: 12" in icmos("info", "a.ser").stdout


@pytest.mark.parametrize("order", ["BGR", "GRB"])
def test_another_order_and_an_offset_give_true_colours_without_fringes(icmos, tmp_path, order):
    scene = Scene(320, 256)

    def light(letter, field):
        return (np.roll(scene.plane(Colour("RGB".index(letter)), 0), 2 * field, 1) / 255) ** 2.2

    fields = [light(order[n % 3], n) for n in range(-2, 15)]
    tifffile.imwrite(tmp_path / "a.tif", (4000 * np.array(fields)).astype(np.uint16))
    icmos(
        "denoise", "a.tif", "b.tif", "--order", order, "--offset", 2, "--black", 0, "--white", 4000
    )
    truth = np.dstack([light(letter, 13) for letter in "RGB"])
    error = tifffile.imread(tmp_path / "b.tif")[4] / 65535 - truth
    assert np.abs(error[:, 40:-20]).mean() < 0.009


@needs_samples
def test_real_files_read_as_independent_readers_say():
    for name, expected in json.loads((SHARED / "expected.json").read_text()).items():
        with open_stack(SHARED / name) as stack:
            planes = np.stack([stack.read(index) for index in range(stack.count)])
        assert list(planes.shape) == [1, *expected["shape"]][-3:], name
        assert planes.dtype == expected["dtype"], name
        found = (planes.min(), planes.max(), planes.mean(dtype=np.float64))
        assert found == pytest.approx(
            [expected[key] for key in ("min", "max", "mean")], abs=1e-3
        ), name


@needs_samples
def test_real_files_read_as_their_formats_own_libraries_say():
    regions = spexread.read_spe_file(SHARED / "formats/lightfield.spe", as_dataset=False)
    with ndtiff.Dataset(str(SHARED / "formats/ndtiff_11bit")) as dataset:
        images = [dataset.read_image(time=time) for time in range(10)]
    for name, expected in {
        "formats/lightfield.spe": np.concatenate(regions, axis=1),
        "formats/ndtiff_11bit": images,
        "reported/andor.sif": sif_parser.np_open(str(SHARED / "reported/andor.sif"))[0],
    }.items():
        with open_stack(SHARED / name) as stack:
            np.testing.assert_array_equal(list(map(stack.read, range(stack.count))), expected)
