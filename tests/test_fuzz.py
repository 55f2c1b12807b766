"""Every kind of file, damaged at random, is read or refused in words. See docs/developing.md."""

import shutil
import tracemalloc
from contextlib import suppress
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from icmos_app import preferences
from icmos_app.bench.samples import Samples
from icmos_app.enhance.photo import read_photo
from icmos_app.errors import USER_ERRORS
from icmos_app.export.job import Export, Order
from icmos_app.files.foreign import Reading
from icmos_app.files.opening import describe, open_reel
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
    with open_reel(path, Reading(), lambda _: None) as reel:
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


READERS = {
    **{f"fields.{kind}": play for kind in ("tiff", "fits", "npy", "ser", "spe")},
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
    with open_reel(folder / "session", Reading(), print) as reel:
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
