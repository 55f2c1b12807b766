"""Colour comes from what a file says, and not from a page's position."""

import json
import os
from itertools import permutations

import av
import cv2
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from ndtiff import NDTiffDataset
from PIL import Image

from icmos_app import api
from icmos_app.errors import InputError
from icmos_app.export.job import Export, Order
from icmos_app.files.opening import describe, open_reel
from icmos_app.files.options import ImportOptions
from icmos_app.pipeline.display import View
from icmos_app.readers.colour_names import colour_of

NAMES = {"R": "Red", "G": "Green", "B": "Blue"}
BGR = ["Blue", "Green", "Red"]


def ndtiff(folder, planes, letters, cycles):
    folder.mkdir()
    with NDTiffDataset(str(folder), summary_metadata={}, writable=True) as dataset:
        for plane, letter, cycle in zip(planes, letters, cycles, strict=True):
            dataset.put_image({"time": cycle, "channel": NAMES[letter]}, plane, {"BitDepth": 12})
        dataset.finish()


def micro_manager(path, planes, tags):
    with tifffile.TiffWriter(path) as writer:
        for plane, own in zip(planes, tags, strict=True):
            text = json.dumps({"BitDepth": 12, **own})
            writer.write(plane, metadata=None, extratags=[(51123, "s", 0, text, True)])


def ome_xml(planes, names=BGR, extra=""):
    """`planes` are (file, page, time, channel)."""
    channels = "".join(
        f'<Channel ID="Channel:0:{n}" Name="{name}"/>' for n, name in enumerate(names)
    )
    table = "".join(
        f'<TiffData IFD="{page}" FirstT="{t}" FirstC="{c}" PlaneCount="1">'
        f'<UUID FileName="{file}">urn:uuid:{file}</UUID></TiffData>'
        for file, page, t, c in planes
    )
    return (
        '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06">'
        '<Image ID="Image:0"><Pixels DimensionOrder="XYCZT" Type="uint16" SignificantBits="12" '
        f'SizeX="64" SizeY="48" SizeZ="1" SizeC="3" SizeT="4">{channels}{table}{extra}'
        "</Pixels></Image></OME>"
    )


def plain(path, planes, description=None):
    tifffile.imwrite(path, planes, photometric="minisblack", metadata=None, description=description)


@pytest.mark.parametrize(
    ("name", "colour"),
    [
        ("Red", 0),
        ("g", 1),
        ("BlueFilter", 2),
        ("630 nm", 0),
        ("c:2/3 t:1/4 - Green", 1),
        ("DAPI", None),
        ("infrared", None),
        ("red green", None),
        ("850nm", None),
    ],
)
def test_names(name, colour):
    assert colour_of(name) == colour


@pytest.mark.parametrize("named", ["", "NDTiff.index", "NDTiffStack.tif"])
def test_ndtiff_obeys_its_names_and_counts_a_lost_field(tmp_path, fields, shows, named, capsys):
    letters, cycles = "BGRBRBGRBGR", [0, 0, 0, 1, 1, 2, 2, 2, 3, 3, 3]
    ndtiff(tmp_path / "run", fields(letters), letters, cycles)
    plain(tmp_path / "run/result.tif", fields())
    capsys.readouterr()
    result = shows(tmp_path / "run" / named, frames=3)
    assert (result.table.lost, result.verified) == (1, [True] * 3)
    assert not capsys.readouterr().out


@pytest.mark.parametrize("axes", ["TCYX", "CTYX", "ZCYX"])
def test_ome_in_any_axis_order(tmp_path, fields, shows, axes):
    planes = fields("BGR" * 4).reshape(4, 3, 48, 64)
    metadata = {"axes": axes, "Channel": {"Name": BGR}, "SignificantBits": 12}
    stored = planes.swapaxes(0, 1) if axes[0] == "C" else planes
    tifffile.imwrite(tmp_path / "a.ome.tif", stored, photometric="minisblack", metadata=metadata)
    assert all(shows(tmp_path / "a.ome.tif").verified)


def test_ome_pages_in_any_order_with_their_own_times(tmp_path, fields, shows):
    places = np.random.default_rng(0).permutation(12)
    times = "".join(
        f'<Plane TheT="{n // 3}" TheC="{n % 3}" TheZ="0" '
        f'DeltaT="{30 * (n // 3) + (10, 20, 0)[n % 3]}" DeltaTUnit="ms"/>'
        for n in range(12)
    )
    xml = ome_xml(
        [("old name.tif", page, n // 3, n % 3) for page, n in enumerate(places)], extra=times
    )
    plain(tmp_path / "a.ome.tif", fields("BGR" * 4)[places], xml)
    table = shows(tmp_path / "a.ome.tif").table
    assert table.order == (0, 2, 1)  # listed blue first, but taken red first
    assert table.fields_per_s == pytest.approx(100)


@pytest.mark.parametrize("order", map("".join, permutations("czt")))
def test_imagej_in_any_axis_order(tmp_path, fields, shows, order):
    is_grouped = order.index("c") > order.index("t")
    letters = "BBBBGGGGRRRR" if is_grouped else "BGR" * 4
    tifffile.imwrite(
        tmp_path / "a.tif",
        fields(letters).reshape(4, 3, 48, 64),
        imagej=True,
        metadata={
            "axes": "TCYX",
            "order": order,
            "Labels": [NAMES[c] for c in letters],
            "finterval": 0.03,
        },
    )
    result = shows(tmp_path / "a.tif", white=4095)
    assert all(result.verified)
    assert result.table.fields_per_s == pytest.approx(100)


@pytest.mark.parametrize(
    ("name", "named"),
    [
        ("a.ome.tif", {"Channel": {"EmissionWavelength": [450, 530, 630]}}),
        ("a.tif", {"Labels": ["Blue", "Green", "Red"]}),
    ],
)
def test_wavelengths_or_one_cycles_labels_name_the_channels(tmp_path, fields, shows, name, named):
    planes, metadata = fields("BGR" * 4).reshape(4, 3, 48, 64), {"axes": "TCYX", **named}
    tifffile.imwrite(
        tmp_path / name, planes, imagej=name == "a.tif", photometric="minisblack", metadata=metadata
    )
    assert all(shows(tmp_path / name, white=4095).verified)


def test_imagej_tints_are_followed_but_confirm_nothing(tmp_path, fields, shows):
    tints = [np.outer(np.eye(3)[c], np.arange(256)).astype(np.uint8) for c in (2, 1, 0)]
    planes = fields("BGR" * 4).reshape(4, 3, 48, 64)
    tifffile.imwrite(
        tmp_path / "a.tif", planes, imagej=True, metadata={"axes": "TCYX", "LUTs": tints}
    )
    assert not any(shows(tmp_path / "a.tif", white=4095).verified)


@pytest.mark.parametrize(
    ("letters", "frames"), [("GBRGBRGBR", 3), ("BGRBRBGRBGR", 3), ("RRGGBB", 2)]
)
@pytest.mark.parametrize(
    "kind", ["ImageJ", "Micro-Manager", "FITS", "FITS folder", "numbered folder"]
)
def test_pages_that_name_their_own_colour(tmp_path, fields, shows, kind, letters, frames):
    path, planes, names = tmp_path / "a.tif", fields(letters), [NAMES[c] for c in letters]
    units = [
        fits.ImageHDU(p, fits.Header({"FILTER": n})) for p, n in zip(planes, names, strict=True)
    ]
    if kind == "ImageJ":
        tifffile.imwrite(path, planes, imagej=True, metadata={"axes": "TYX", "Labels": names})
    elif kind == "Micro-Manager":
        micro_manager(path, planes, [{"Channel": name} for name in names])
    elif kind == "FITS":
        fits.HDUList([fits.PrimaryHDU(), *units]).writeto(path := tmp_path / "a.fits")
    else:
        path = tmp_path
        for n, unit in enumerate(units):
            if kind == "FITS folder":
                unit.writeto(path / f"{n}.fits")
            else:
                cv2.imwrite(str(path / f"{n}-{names[n]}.png"), unit.data)
    assert all(shows(path, frames, white=4095).verified)


def test_a_folder_with_a_stack_for_each_colour(tmp_path, fields, shows):
    for letter, name in NAMES.items():
        plain(tmp_path / f"{name}.tif", fields(letter * 4))
    assert all(shows(tmp_path, white=4095).verified)
    assert shows(tmp_path, white=4095, order="BGR").table.order == (2, 1, 0)


def test_micro_managers_separate_images_with_one_lost(tmp_path, fields, shows):
    for n, plane in enumerate(fields("BGR" * 4)):
        if n != 4:
            info = json.dumps({"Channel": BGR[n % 3], "BitDepth": 12, "ElapsedTime-ms": 10 * n})
            name = f"img_channel00{n % 3}_position000_time{n // 3:09}_z000.tif"
            tifffile.imwrite(tmp_path / name, plane, imagej=True, metadata={"Info": info})
    result = shows(tmp_path, frames=3)
    assert (result.table.lost, result.verified) == (1, [True] * 3)


def split_ome(folder, planes, companion=False):
    names = ["first.ome.tif", "second.ome.tif"]
    xml = ome_xml([(names[n >= 7], n % 7, n // 3, n % 3) for n in range(12)])
    if companion:
        (folder / "a.companion.ome").write_text(xml)
        xml = (
            xml[: xml.index("<Image")]
            + '<BinaryOnly MetadataFile="a.companion.ome" UUID="x"/></OME>'
        )
    for name, part in zip(names, (planes[:7], planes[7:]), strict=True):
        plain(folder / name, part, xml)


def split_micro_manager(folder, planes):
    tags = [{"Channel": BGR[n % 3], "ChannelIndex": n % 3, "FrameIndex": n // 3} for n in range(12)]
    micro_manager(folder / "a_MMStack_Pos0.ome.tif", planes[:7], tags[:7])
    micro_manager(folder / "a_MMStack_Pos0_1.ome.tif", planes[7:], tags[7:])


@pytest.mark.parametrize(
    "write", [split_ome, split_micro_manager, lambda *a: split_ome(*a, companion=True)]
)
def test_a_split_stack_is_one_recording_whichever_file_is_named(tmp_path, fields, shows, write):
    write(tmp_path, fields("BGR" * 4))
    for path in (tmp_path, *tmp_path.glob("*.tif")):
        assert all(shows(path).verified)
        assert describe(path, with_index=False)["files"] == 2


@pytest.mark.parametrize(
    "names",
    [("a", "a@0001", "a@0002"), ("a_1", "a_1-file002", "a_1-file003"), ("a", "a_X2", "a_X3")],
)
def test_parts_that_only_their_names_join(tmp_path, fields, shows, names):
    paths = [tmp_path / f"{name}.tif" for name in names]
    for path, part in zip(paths, np.split(fields(), [5, 10]), strict=True):
        plain(path, part)
    for path in (tmp_path, *paths):
        shows(path, white=4095)
    paths[1].unlink()
    for path in paths[::2]:
        with pytest.raises(InputError, match=f"{paths[1].name} is missing"):
            shows(path)


def test_the_next_file_of_a_numbered_series_is_named(tmp_path, fields, shows):
    for name, other in permutations(("part09.tif", "part10.tif")):
        plain(tmp_path / name, fields())
        plain(tmp_path / other, fields())
        assert f"If {other} is part" in shows(tmp_path / name, white=4095).notes


def test_a_merely_numbered_neighbour_is_named_and_is_joined_only_to_a_full_file(
    tmp_path, fields, shows
):
    plain(tmp_path / "a.tif", fields()[:7])
    plain(tmp_path / "a_1.tif", fields()[7:])
    assert "If a_1.tif is part" in shows(tmp_path / "a.tif", frames=2, white=4095).notes
    assert "is part" not in shows(tmp_path, white=4095).notes
    os.truncate(tmp_path / "a.tif", 2**31 - 10**6)
    shows(tmp_path / "a_1.tif", white=4095)


def test_a_missing_part_is_named_and_no_part_is_overwritten(tmp_path, fields, shows):
    split_ome(tmp_path, fields("BGR" * 4))
    first, second = sorted(tmp_path.iterdir())
    with (
        open_reel(first, ImportOptions(), print) as reel,
        pytest.raises(InputError, match="part of the input"),
    ):
        Export(reel, Order(second, force=True))
    first.unlink()
    assert "first.ome.tif is missing" in shows(second, frames=1).notes


@pytest.mark.parametrize(("order", "is_marked"), [(None, True), ("RGB", False)])
def test_unconfirmed_colours_are_marked_but_never_in_a_tiffs_or_pngs_pixels(
    tmp_path, fields, shows, order, is_marked
):
    plain(tmp_path / "a.tif", fields())
    with open_reel(tmp_path / "a.tif", ImportOptions(white=4095, order=order), print) as reel:
        for name in ("b.png", "b.mp4", "b.tif", "b.ome.tif"):
            Export(reel, Order(tmp_path / name, View.RAW)).run(None)
    with av.open(tmp_path / "b.mp4") as movie, Image.open(tmp_path / "b.png") as still:
        assert (next(movie.decode(video=0)).to_image().getpixel((0, 0))[0] < 100) == is_marked
        assert still.getpixel((0, 0))[0] > 200  # the red patch
        assert json.loads(still.text["icmos"])["colours_verified"] != is_marked
    for again in (shows(tmp_path / "b.tif"), shows(tmp_path / "b.ome.tif")):
        assert (again.verified, again.notes) == ([not is_marked] * 4, "")


def test_a_given_order_settles_two_channels_among_other_axes(tmp_path, fields, read, shows):
    path, planes = tmp_path / "a.ome.tif", fields().reshape(3, 2, 2, 48, 64)
    tifffile.imwrite(path, planes, photometric="minisblack", metadata={"axes": "TCZYX"})
    with pytest.raises(InputError, match="3 T x 2 C x 2 Z"):
        read(path)
    shows(path, white=4095, order="RGB")


def test_one_colours_stack_is_not_taken_for_three(tmp_path, fields, read):
    micro_manager(
        tmp_path / "a.tif", fields("R" * 6), [{"Channel": "Red", "FrameIndex": n} for n in range(6)]
    )
    with pytest.raises(InputError, match="only channel is called Red"):
        read(tmp_path / "a.tif")


def test_filters_that_are_not_one_of_each_colour_are_named(tmp_path, fields, read):
    for n, plane in enumerate(fields()):
        fits.writeto(tmp_path / f"{n}.fits", plane, fits.Header({"FILTER": "LRGB"[n % 4]}))
    with pytest.raises(InputError, match="called L, R, G, B"):
        read(tmp_path)


def test_an_offset_past_a_lost_file_keeps_the_colours(tmp_path, fields, shows):
    for n, plane in enumerate(fields()):
        if n != 1:
            plain(tmp_path / f"{n // 3}_{'RGB'[n % 3]}.tif", plane)
    shows(tmp_path, frames=2, white=4095, offset=3)


def test_python_takes_every_option_and_is_told_of_none_of_the_commands(tmp_path, fields, scene):
    plain(tmp_path / "a.tif", fields("BRGBRGB"))
    with pytest.warns(UserWarning, match=r"confirms|Subtracting") as told:
        video = api.open_file(tmp_path / "a.tif", white=4095, offset=1, rate=10)
    with video:
        *_, frame = video.frames()
    assert not any("--" in str(warning.message) for warning in told)
    assert (frame.time_ns, frame.colours_verified) == (4 * 10**8, False)
    np.testing.assert_allclose(frame.raw, scene.transpose(1, 2, 0), atol=0.001)
