import numpy as np
import pytest
import tifffile

from icmos_app.errors import InputError
from icmos_app.files.opening import open_reel
from icmos_app.files.options import ImportOptions
from icmos_app.readers.tiff import TiffStack

PLANES = np.random.default_rng(0).integers(1000, size=(6, 9, 11), dtype=np.uint16)


def page_by_page(path):
    with tifffile.TiffWriter(path) as writer:
        for plane in PLANES:
            writer.write(plane, contiguous=False)


WRITERS = {
    "plain": lambda path: tifffile.imwrite(path, PLANES),
    "bare": lambda path: tifffile.imwrite(path, PLANES, metadata=None),
    "page by page": page_by_page,
    "big-endian BigTIFF": lambda path: tifffile.imwrite(path, PLANES, bigtiff=True, byteorder=">"),
    "LZW": lambda path: tifffile.imwrite(path, PLANES, compression="lzw"),
    "float": lambda path: tifffile.imwrite(path, PLANES.astype(np.float32)),
    "ImageJ": lambda path: tifffile.imwrite(path, PLANES, imagej=True, metadata={"axes": "TYX"}),
    "large ImageJ": lambda path: tifffile.imwrite(
        path, PLANES, imagej=True, truncate=True, byteorder=">", metadata={"axes": "TYX"}
    ),
    "hyperstack": lambda path: tifffile.imwrite(path, PLANES.reshape(2, 3, 9, 11), imagej=True),
    "planar": lambda path: tifffile.imwrite(
        path, PLANES.reshape(2, 3, 9, 11), photometric="rgb", planarconfig="separate"
    ),
    "RGB": lambda path: tifffile.imwrite(
        path, PLANES.reshape(2, 3, 9, 11).transpose(0, 2, 3, 1), photometric="rgb"
    ),
}


def read_all(path):
    with open_reel(path, ImportOptions(0, 1023), print) as reel:
        return np.stack([reel.pixels(index) for index in range(reel.count)])


@pytest.mark.parametrize("kind", WRITERS)
def test_each_way_of_saving_gives_the_same_planes(tmp_path, kind):
    WRITERS[kind](tmp_path / "a.tif")
    np.testing.assert_array_equal(read_all(tmp_path / "a.tif"), PLANES)


@pytest.mark.parametrize("kind", WRITERS)
def test_a_file_cut_anywhere_is_refused_or_still_whole(tmp_path, kind):
    path = tmp_path / "a.tif"
    WRITERS[kind](path)
    content = path.read_bytes()
    for length in range(0, len(content), 23):
        path.write_bytes(content[:length])
        try:
            planes = read_all(path)
        except InputError:
            continue
        np.testing.assert_array_equal(planes, PLANES, f"cut at {length}")


def test_a_huge_claimed_size_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PLANES, metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        file.pages.first.tags["ImageWidth"].overwrite(2_000_000_000)
    with pytest.raises(InputError, match="the limit is"):
        TiffStack(tmp_path / "a.tif")


def test_two_channels_are_not_guessed_to_be_three_colours(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", PLANES.reshape(3, 2, 9, 11), imagej=True)
    with pytest.raises(InputError, match="unclear"):
        read_all(tmp_path / "a.tif")
