"""A recording must survive anything."""

import json
import random
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import pytest
import tifffile

from icmos_app.pipeline.denoise import denoising_pipeline
from icmos_app.session import format as layout
from icmos_app.session import recording as recording_module
from icmos_app.session.format import Manifest
from icmos_app.session.reader import Session
from icmos_app.session.recorder import Recorder, Take
from icmos_app.session.recording import Recording
from icmos_app.session.writer import SessionWriter
from icmos_app.sources import simulated_source
from icmos_drivers.field import Colour, Field, Levels
from icmos_drivers.rig import Gap

MANIFEST = Manifest(software="test", started_ns=0, simulated=False, source="test")
ICMOS = Path(sys.executable).with_name("icmos")


def field(n, side=16):
    return Field(
        np.full((side, side), n, np.uint16), Colour(n % 3), n, Levels(0, 65535), n / 10, time_ns=n
    )


def counters(folder):
    """Of every field, having checked that each one's pixels belong to its index line."""
    with Session(folder) as session:
        fields = [session.field(position) for position in range(session.count)]
    assert all((f.pixels == f.counter).all() for f in fields)
    return [f.counter for f in fields]


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def indexed(folder):
    return sum(path.read_bytes().count(b"\n") for path in folder.glob("fields-*.jsonl"))


def test_format_1_opens_whole_and_unchanged():
    folder = Path(__file__).parents[1] / "data/session-format-1"
    before = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()}
    assert counters(folder) == [0, 1, 2, 3, 5, 6, 7, 8]
    with Session(folder) as session:
        assert (session.height, session.width, session.simulated) == (4, 6, True)
        assert list(session.cycles()) == [0, 5]
        assert session.manifest.notes == "Première nuit"
        assert [(m.position, m.text) for m in session.markers] == [(3, "owl")]
        assert [event.event for event in session.events] == ["marker", "lost"]
        last = session.label(7)
    assert (last.colour, last.time_ns, last.levels) == (
        Colour.BLUE,
        1_800_000_000_080_000_000,
        Levels(1, 1023),
    )
    assert (last.exposure_s, last.relative_exposure, last.gain, last.lux) == (0.02, 2, 3, 0.01)
    assert before == {
        path: (path.read_bytes(), path.stat().st_mtime_ns) for path in folder.iterdir()
    }


KILLED_WRITER = """
import os, sys
from pathlib import Path
import numpy as np
from icmos_app.session import format as layout
from icmos_app.session.writer import SessionWriter
from icmos_drivers.field import Colour, Field, Levels
layout.SEGMENT_FIELDS = 5
manifest = layout.Manifest(software="", started_ns=0, simulated=False, source="")
writer = SessionWriter(Path(sys.argv[1]), manifest)
for n in range(2000):
    pixels = np.full((300, 300), n, np.uint16)
    writer.write(Field(pixels, Colour(n % 3), n, Levels(0, 65535), 0, time_ns=n))
    os.write(1, b".")
"""


@pytest.mark.parametrize("seed", range(12))
def test_a_writer_killed_at_a_random_moment_loses_nothing_finished(tmp_path, seed):
    writer = subprocess.Popen(
        [sys.executable, "-c", KILLED_WRITER, tmp_path / "s"], stdout=subprocess.PIPE, bufsize=0
    )
    writer.stdout.read(1)
    time.sleep(random.Random(seed).uniform(0, 0.03))
    writer.kill()
    finished = 1 + len(writer.communicate()[0])
    assert counters(tmp_path / "s") in (list(range(finished)), list(range(finished + 1)))


def test_a_last_segment_torn_at_any_byte_keeps_every_whole_field(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "SEGMENT_FIELDS", 3)
    writer, ends = SessionWriter(tmp_path, MANIFEST), []
    for n in range(6):
        writer.write(field(n, 4))
        ends += [layout.segment_path(tmp_path, 1).stat().st_size] if n >= 3 else []
    writer.close()
    assert tifffile.imread(layout.segment_path(tmp_path, 0)).shape == (3, 4, 4)
    content = layout.segment_path(tmp_path, 1).read_bytes()
    for length in range(len(content)):
        layout.segment_path(tmp_path, 1).write_bytes(content[:length])
        assert counters(tmp_path) == list(range(3 + sum(end <= length for end in ends)))


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda f: (f / "session.json").write_text("{"), "damaged"),
        (lambda f: (f / "session.json").write_text('{"icmos_session": 2}'), "newer icmos"),
        (lambda f: (f / "session.json").unlink(), "No such file"),
        (lambda f: layout.segment_path(f, 1).unlink(), "fields-000001.tif"),
        (lambda f: layout.segment_path(f, 2).write_bytes(b"II"), "cut short"),
        (lambda f: layout.index_path(f, 2).write_bytes(b""), "cut short"),
    ],
)
def test_a_spoilt_copy_is_not_passed_off_as_whole(icmos, tmp_path, monkeypatch, spoil, cause):
    monkeypatch.setattr(layout, "SEGMENT_FIELDS", 4)
    recording = Recording(tmp_path / "s", MANIFEST)
    recording.add_earlier(map(field, range(12)))
    recording.stop()
    recording.wait()
    spoil(tmp_path / "s")
    assert cause in icmos.refuses("info", "s")


def test_what_a_stalled_disk_misses_is_counted_and_indexed(tmp_path, monkeypatch):
    flowing, write = threading.Event(), SessionWriter.write
    monkeypatch.setattr(SessionWriter, "write", lambda *a: flowing.wait() and write(*a))
    monkeypatch.setattr(recording_module, "QUEUE_BYTES", 5 * field(0).pixels.nbytes)
    recording = Recording(tmp_path, MANIFEST)
    for n in range(9):
        recording.add(field(n))
    flowing.set()
    wait_for(lambda: not recording.queue_share)
    recording.add(field(9))
    recording.stop()
    recording.wait()
    assert counters(tmp_path) == [0, 1, 2, 3, 4, 9]
    assert "too slow for 4" in recording.summary()
    with Session(tmp_path) as session:
        (missed,) = session.events
        assert (missed.position, missed.first_counter, missed.last_counter) == (5, 5, 8)
        assert session.manifest.losses["missed_by_disk"] == 4


@pytest.mark.parametrize(
    "remove", [shutil.rmtree, lambda path: path.rename(path.with_name("moved"))]
)
def test_taking_the_folder_away_stops_the_recording_and_says_so(tmp_path, remove):
    recording = Recording(tmp_path / "s", MANIFEST)
    recording.add_earlier(map(field, range(4)))
    wait_for(lambda: recording.fields == 4)
    remove(tmp_path / "s")
    recording.add(field(4))
    recording.wait()
    assert recording.failed
    assert "moved, deleted or unplugged" in recording.summary()
    assert not (tmp_path / "s").exists()
    assert remove is shutil.rmtree or counters(tmp_path / "moved") == [0, 1, 2, 3]


def test_a_small_disk_is_filled_only_to_its_reserve(tmp_path):
    mount = f"mount -t tmpfs -o size=60m none {tmp_path}"
    if subprocess.run(["sh", "-c", f"unshare -rm {mount}"], capture_output=True).returncode:
        pytest.skip("this system does not let a test mount a small disk")
    script = f"{mount}; cd {tmp_path}; {ICMOS} record s --simulate; echo $?; {ICMOS} info s --json"
    result = subprocess.run(
        ["unshare", "-rm", "sh", "-c", script],
        capture_output=True,
        text=True,
        stdin=subprocess.DEVNULL,
    )
    status, facts = result.stdout.splitlines()
    fields = json.loads(facts)["fields"]
    assert (status, 20 <= fields <= 23) == ("1", True)
    assert f"The disk is nearly full. {fields} fields were written" in result.stderr


def test_a_write_that_fails_halfway_keeps_the_earlier_fields(tmp_path):
    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (12_000_000,) * 2)

    command = [ICMOS, "record", tmp_path / "s", "--simulate"]
    result = subprocess.run(
        command, capture_output=True, text=True, stdin=subprocess.DEVNULL, preexec_fn=limit_files
    )
    assert result.returncode == 1
    assert result.stderr.startswith("icmos: Recording failed")
    with Session(tmp_path / "s") as session:
        assert session.count == 4
        assert session.pixels(3).any()


def test_pre_trigger_markers_and_events_land_in_their_places(tmp_path):
    source = simulated_source((32, 32))
    recorder = Recorder(source, None)
    recorder.pre_trigger_s = 0.45
    for n in range(10):
        recorder.offer(field(n))
    recorder.start(Take(tmp_path))
    recorder.offer(field(10))
    recorder.mark("owl")
    recorder.offer(field(13))
    source.rig.gaps.append(Gap(13, 2.5, "The camera is lost."))
    source.rig.gap_count = 1
    recorder.offer(replace(field(14), epoch=1, lux=0.001))
    recorder.close()
    assert counters(tmp_path) == [6, 7, 8, 9, 10, 13, 14]
    with Session(tmp_path) as session:
        placed = [(event.event, event.position) for event in session.events]
        assert placed == [("trigger", 4), ("marker", 5), ("lost", 5), ("gap", 6), ("mode", 6)]
        assert (session.events[2].fields, session.events[3].seconds, session.events[4].lux) == (
            2,
            2.5,
            0.001,
        )


@pytest.mark.parametrize("trouble", ["stuck", "broken"])
def test_no_denoiser_can_cost_a_field(tmp_path, trouble):
    released = threading.Event()

    class Hopeless:
        def reset(self):
            if trouble == "broken":
                raise RuntimeError
            released.wait()

    source = simulated_source((32, 32))
    recorder = Recorder(source, None)
    recording = recorder.start(Take(tmp_path))
    with denoising_pipeline(source.fields, Hopeless(), [], live=True, tap=recorder.offer):
        wait_for(lambda: recording.fields >= 30)
        recorder.close()
        released.set()
    with Session(tmp_path) as session:
        assert [session.label(n).counter for n in range(30)] == list(range(30))


def test_record_then_info_then_denoise(icmos, tmp_path):
    before_ns = time.time_ns()
    report = icmos(
        "record", "a night", "--simulate", "--seconds", 1.5, "--notes", "é <b>", "--mp4"
    ).stderr
    facts = json.loads(icmos("info", "a night", "--json", "--index").stdout)
    assert f"{facts['fields']} fields were written" in report
    assert (facts["height"], facts["width"], facts["simulated"], facts["notes"]) == (
        1024,
        1280,
        True,
        "é <b>",
    )
    assert "".join(line["colour"] for line in facts["index"]) == ("RGB" * 99)[: facts["fields"]]
    times = [before_ns, *(line["time_ns"] for line in facts["index"]), time.time_ns()]
    assert times == sorted(set(times))
    pages = tifffile.imread(tmp_path / "a night/fields-000000.tif")
    assert len({page.tobytes() for page in pages}) == facts["fields"]
    with av.open(tmp_path / "a night/denoised.mp4") as movie:
        assert next(movie.decode(video=0)).width == 1280
    icmos("denoise", "a night", "out.tif")
    assert len(tifffile.imread(tmp_path / "out.tif")) >= (facts["fields"] - 2) // 3


def test_record_on_the_real_drivers_keeps_the_rig_file(icmos, varispec_rig):
    icmos("record", "s", "--rig", "rig.toml", "--seconds", 0.5)
    facts = json.loads(icmos("info", "s", "--json").stdout)
    assert (facts["simulated"], facts["rig"]["filter"]["kind"]) == (False, "varispec")
    assert "TLSimuMono" in facts["devices"]
    varispec_rig.unplug()
    assert "The filter" in icmos.refuses("record", "t", "--rig", "rig.toml")


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 0), (signal.SIGKILL, -9)])
def test_enter_triggers_lines_mark_and_a_signal_leaves_a_session(tmp_path, number, status):
    folder, pipes = (
        tmp_path / "s",
        {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0},
    )
    with subprocess.Popen(
        [ICMOS, "record", folder, "--simulate", "--pre-trigger", "1"], **pipes
    ) as process:
        assert b"press Enter" in process.stderr.readline()
        process.stdin.write(b"\nan owl\n")
        wait_for(lambda: indexed(folder) > 12)
        process.send_signal(number)
        assert process.wait(60) == status
    with Session(folder) as session:
        assert session.count >= 12
        assert [marker.text for marker in session.markers] == ["trigger", "an owl"]


def test_record_refuses_to_guess_or_to_overwrite(icmos, write_session, tmp_path):
    assert "--rig FILE or --simulate" in icmos.refuses("record", "s")
    assert "--seconds" in icmos.refuses("record", "s", "--simulate", "--seconds", -1)
    write_session(6)
    assert "already exists" in icmos.refuses("record", "night", "--simulate")
    assert "already exists" in icmos.refuses("record", ".", "--simulate", "--force")
    icmos("record", "night", "--simulate", "--force", "--seconds", 0.3)
    assert Session(tmp_path / "night-replaced-1").count == 6


def test_two_recorders_cannot_share_a_folder(tmp_path):
    first = SessionWriter(tmp_path, MANIFEST)
    with pytest.raises(FileExistsError):
        SessionWriter(tmp_path, MANIFEST)
    first.close()


def test_the_recording_bench_reads_back_what_it_wrote(icmos, tmp_path):
    report = json.loads(
        icmos("bench", "--recording", ".", "--size", 64, 64, "--seconds", 1, "--json").stdout
    )
    assert report["fields_read_back"] == report["fields_offered"] == 100
    assert not list(tmp_path.iterdir())
