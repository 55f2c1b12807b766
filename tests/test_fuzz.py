"""Every kind of file, damaged at random, is read or refused in words. See docs/developing.md."""

import gzip
import shutil
import tracemalloc
from contextlib import suppress
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from hypothesis import given
from hypothesis import strategies as st

from icmos_app import preferences
from icmos_app.bench.samples import Samples
from icmos_app.enhance.photo import read_photo
from icmos_app.errors import USER_ERRORS
from icmos_app.export.job import Export, Order
from icmos_app.files import remembered
from icmos_app.files.opening import describe, open_reel
from icmos_app.files.options import ImportOptions
from icmos_app.lab.calibration_file import read_calibration
from icmos_app.lab.metrics import Region
from icmos_app.lab.setup import read_setup
from icmos_app.pipeline.assemble import Assembler
from icmos_app.window.habits import NOTE, Habits
from icmos_drivers.rig_file import read_rig_file
from icmos_drivers.toml_file import read_toml
from icmos_models.model_file import ModelFile
from icmos_models.training.recipe import make_recipe
from icmos_resources import RIGS, WEIGHTS

pytestmark = pytest.mark.filterwarnings("ignore")  # the decoders' own remarks on broken files

MOST_BYTES = 5 * 10**8  # whatever size a header claims
TOKENS = [
    b"\xff\xff\xff\x7f",
    b"\0\0\0\0",
    b"\xff" * 8,
    b"-",
    b"9" * 20,
    b"e999",
    b"nan",
    b"null",
    b'"',
    b"[",
    b"\n",
    b"",
]
PLACES = st.integers(0, 700) | st.integers(0, 10**6) | st.integers(-400, -1)  # headers, and tails
EDITS = st.tuples(
    PLACES,
    st.sampled_from(TOKENS) | st.binary(min_size=1, max_size=4),
    st.sampled_from(["over", "over", "over", "in", "cut"]),
)
LAB = """version = 1\ntube_gain = "7"
[[mode]]\nname = "moon"\nlux = 0.1\nexposure_ms = 5\nwhite_balance = [1, 1, 2]
[[region]]\nname = "wall"\nbox = [1, 2, 3, 4]\npatch = 3\n"""


def play(path):
    describe(path, with_index=True)
    with open_reel(path, ImportOptions(), lambda _: None) as reel:
        assembler = Assembler()
        for start in islice(reel.cycles(), 3):
            *_, cycle = (assembler.add(reel.field(start + step)) for step in range(3))
            assert np.isfinite(cycle.fields).all()
            assert np.isfinite(reel.seconds_at(start))


def play_folder(path):
    play(path.parent)


def recall(path):
    preferences.keep(NOTE, path.read_text("latin-1"))
    assert 0 <= Habits.recall().look.wipe <= 1


def recall_imports(path):
    preferences.keep(remembered.NOTE, path.read_text("latin-1"))
    fields = path.with_name("fields.tiff")
    open_reel(fields, remembered.recall_options(fields) or ImportOptions(), lambda _: None).close()


def write_channels(folder):
    planes, names = np.arange(960, dtype=np.uint16).reshape(2, 3, 10, 16), ["B", "G", "R"]
    timed = {"DeltaT": [0.1 * n for n in range(6)]}
    ome = {"axes": "TCYX", "Channel": {"Name": names}, "Plane": timed}
    tifffile.imwrite(folder / "channels.ome.tif", planes, photometric="minisblack", metadata=ome)
    imagej = {"axes": "TCYX", "Labels": names * 2, "finterval": 0.1, "cf": 0, "c0": -5, "c1": 1}
    tifffile.imwrite(folder / "channels.tif", planes, imagej=True, metadata=imagej)
    palette = np.arange(1024).astype(np.uint8).reshape(256, 4)
    with av.open(folder / "palette.avi", "w") as file:
        stream = file.add_stream("rawvideo", 10, width=16, height=10, pix_fmt="pal8")
        for plane in planes.reshape(6, 10, 16).astype(np.uint8):
            file.mux(stream.encode(av.VideoFrame.from_ndarray((plane, palette), "pal8")))


READERS = {
    **{f"fields.{kind}": play for kind in ("tiff", "fits", "npy", "ser", "spe", "sif", "fits.fz")},
    **dict.fromkeys(("ndtiff/NDTiff.index", "ndtiff/NDTiffStack.tif"), play_folder),
    **dict.fromkeys(("channels.ome.tif", "channels.tif", "palette.avi", "fields.fits.gz"), play),
    "movie.mp4": play,
    "export.ome.tif": play,
    "fields/3.png": play_folder,
    **{
        f"session/{name}": play_folder
        for name in ("session.json", "events.jsonl", "fields-000000.jsonl", "fields-000000.tif")
    },
    "session/calibration-1.tif": read_calibration,
    "photo.png": read_photo,
    "photo.jpg": read_photo,
    "rig.toml": read_rig_file,
    "lab.toml": read_setup,
    "recipe.toml": lambda path: make_recipe(read_toml(path, "recipe")),
    "live.onnx": ModelFile.read,
    "habits.json": recall,
    "imports.json": recall_imports,
    "region.txt": lambda path: Region.parse(path.read_text("latin-1")),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder, samples = (
        tmp_path_factory.mktemp("fuzz") / "a n\N{LATIN SMALL LETTER U WITH DIAERESIS}it",
        Samples((40, 32)),
    )
    shutil.copytree(Path(__file__).parent / "data/session-calibration-format-1", folder / "session")
    samples.write_foreign(folder)
    write_channels(folder)
    few = np.arange(192, dtype=np.uint16).reshape(3, 4, 16)  # as each row is unpacked on its own
    fits.CompImageHDU(few).writeto(folder / "fields.fits.fz", overwrite=True)
    (folder / "fields.fits.gz").write_bytes(gzip.compress((folder / "fields.fits").read_bytes()))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv(preferences.STATE_VARIABLE, str(folder))
        remembered.remember_options(folder / "fields.tiff", ImportOptions(3, 900, "BGR", 1, rate=9))
    with open_reel(folder / "session", ImportOptions(), print) as reel:
        for name in ("movie.mp4", "export.ome.tif"):
            Export(reel, Order(folder / name)).run(None)
    for name in ("photo.png", "photo.jpg"):
        cv2.imencode(Path(name).suffix, np.arange(300, dtype=np.uint8).reshape(10, 10, 3))[
            1
        ].tofile(folder / name)
    shutil.copy(RIGS / "varispec.toml", folder / "rig.toml")
    shutil.copy(WEIGHTS / "live.onnx", folder)
    (folder / "lab.toml").write_text(LAB)
    (folder / "recipe.toml").write_text(
        'preset = "live"\nsteps = 5\n[tube]\nelectrons = 2\nspot_px = 1'
    )
    (folder / "habits.json").write_text(Habits().model_dump_json())
    (folder / "region.txt").write_text("1,2,30,40")
    return folder


def damaged(content, edits):
    for place, token, how in edits:
        at = place % (len(content) or 1)
        rest = {"over": content[at + len(token) :], "in": content[at:], "cut": b""}[how]
        content = content[:at] + token + rest
    return content


@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_is_read_or_refused(folder, name):
    path, read = folder / name, READERS[name]
    whole = path.read_bytes()
    read(path)

    @given(st.lists(EDITS, min_size=1, max_size=3))
    def check(edits):
        path.write_bytes(damaged(whole, edits))
        tracemalloc.reset_peak()
        with suppress(*USER_ERRORS):
            read(path)
        assert tracemalloc.get_traced_memory()[1] < MOST_BYTES

    tracemalloc.start()
    try:
        check()
    finally:
        tracemalloc.stop()
        path.write_bytes(whole)
