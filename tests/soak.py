"""Runs the real window for a long time through the real drivers, and breaks things as it goes.

    .venv/bin/python tests/soak.py --minutes 60

The GenICam driver runs on TLSimu and the VariSpec driver on a pseudo-terminal. TLSimu cannot see
the filter, so each frame is stamped with its serial number and the light that it was triggered in.
It prints a line a minute, and exits with 1 if anything grew, was miscoloured or went uncounted.
"""

import argparse
import os
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, field, replace
from itertools import count, pairwise
from pathlib import Path
from statistics import median
from threading import Event
from unittest.mock import patch

import psutil
from PySide6.QtCore import QEventLoop, QTimer

from icmos_app.models import open_denoiser
from icmos_app.session.format import EVENTS, Happening
from icmos_app.session.reader import Session
from icmos_app.session.recorder import Take
from icmos_app.session.writer import SessionWriter
from icmos_app.sources import rig_source
from icmos_app.window.app import start_qt
from icmos_app.window.main import LiveWindow
from icmos_drivers.clock import Clock
from icmos_drivers.errors import RigError
from icmos_drivers.simulated.controllers import VarispecController
from icmos_drivers.simulated.optics import Optics
from icmos_drivers.simulated.serial_port import SimulatedPort
from icmos_resources import RIGS

TLSIMU = Path(__file__).parents[1] / ".cache/tlsimu/genicam/TLSimu.cti"
MIXED = 3  # the stamp of a frame that was triggered while the filter was changing
MOST_MB = 1000


class Witness:
    """A real camera driver, with a stamp on its frames and a cable that can be pulled."""

    def __init__(self, camera, optics, plugged, serials):
        self.camera, self.optics, self.plugged, self.serials = camera, optics, plugged, serials
        self.light = MIXED

    def __getattr__(self, name):
        return getattr(self.camera, name)

    def trigger(self):
        if not self.plugged.is_set():
            raise RigError("The camera is unplugged.")
        now = self.optics.clock.now()
        shares = self.optics.shares(now, now)
        self.light = shares.index(max(shares)) if max(shares) > 0.999 else MIXED
        self.camera.trigger()

    def fetch(self, timeout_s):
        frame = self.camera.fetch(timeout_s)
        if frame:
            frame.pixels[0, :2] = self.light, next(self.serials) % 256
        return frame


@dataclass
class Findings:
    faults: list = field(default_factory=list)
    events: Counter = field(default_factory=Counter)
    samples: list = field(default_factory=list)  # memory, threads, handles, delay
    peak_mb: float = 0


class Soak:
    def __init__(self, folder, size, seed, pace):
        self.folder, self.rng, self.pace, self.findings = (
            folder,
            random.Random(seed),
            pace,
            Findings(),
        )
        text = (RIGS / "varispec.toml").read_text().replace("/opt/vendor/producer.cti", str(TLSIMU))
        text = text.replace("/dev/ttyUSB0", str(folder / "tty"))
        (folder / "rig.toml").write_text(
            text.replace("1280", str(size[0])).replace("1024", str(size[1]))
        )
        optics, serials = Optics(0.04, Clock()), count()
        self.port = SimulatedPort(VarispecController(optics), folder / "tty")
        self.plugged, self.disk_runs, self.delays = Event(), Event(), []
        self.source = rig_source(folder / "rig.toml")
        parts = self.source.rig.parts
        self.source.rig.parts = replace(
            parts, open_camera=lambda: Witness(parts.open_camera(), optics, self.plugged, serials)
        )

    def run(self, seconds, denoiser, report=print):
        write = SessionWriter.write

        def stalling(writer, field):
            self.disk_runs.wait()
            write(writer, field)

        self.plugged.set()
        self.disk_runs.set()
        with self.port, patch.object(SessionWriter, "write", stalling):
            self.window = LiveWindow(self.source, denoiser)
            self.window.video.painted.connect(self.check_picture)
            self.window.show()
            try:
                started = time.monotonic()
                while time.monotonic() - started < seconds or len(self.findings.samples) < 3:
                    self.round()
                    figures = "{:.0f} MB, {} threads, {} handles, delay {:.0f} ms"
                    minutes = (time.monotonic() - started) / 60
                    report(f"{minutes:5.1f} min: {figures.format(*self.findings.samples[-1])}")
            finally:
                self.disk_runs.set()
                self.window.stop()
                self.window.close()
        self.check_growth()
        return self.findings

    def round(self):
        """A recording with four mishaps in it, then a quiet spell in which to take the figures."""
        recorder = self.window.showing.recorder
        self.await_pictures(2)
        recording = recorder.start(Take(self.folder / "session"))
        mishaps = [self.switch_mode, self.unplug_filter, self.unplug_camera, self.stall_disk]
        for mishap in self.rng.sample(mishaps, len(mishaps)):
            self.await_pictures(2)
            mishap()
            self.findings.events[mishap.__name__] += 1
        self.await_pictures(2)
        recording.stop()
        self.wait(120, until=lambda: recording.finished)
        self.check_session(recording)
        shutil.rmtree(recording.folder)
        self.await_pictures(2)
        self.delays.clear()
        self.wait(20 * self.pace)
        self.await_pictures(2)
        process = psutil.Process()
        figures = (process.num_threads(), process.num_fds(), 1e3 * median(self.delays))
        self.findings.samples.append((process.memory_info().rss / 1e6, *figures))

    def switch_mode(self):
        bench = self.source.bench
        bench.switch(self.rng.choice(bench.setup.modes))
        bench.confirm_light()

    def unplug_filter(self):
        self.outage(self.port.unplug, self.port.plug_in)

    def unplug_camera(self):
        self.outage(self.plugged.clear, self.plugged.set)

    def outage(self, pull, restore):
        gaps = self.source.rig.gap_count
        pull()
        self.wait(60, until=lambda: self.source.rig.fault)
        self.wait(self.rng.uniform(0, 5) * self.pace)
        restore()
        self.wait(60, until=lambda: self.source.rig.gap_count > gaps)

    def stall_disk(self):
        recording, overflow = self.window.showing.recorder.recording, self.rng.random() < 0.3
        self.disk_runs.clear()
        if overflow or not self.findings.events["overflow"]:
            self.wait(600, until=lambda: recording.missed > 3)
            self.findings.events["overflow"] += 1
        self.wait(self.rng.uniform(0, 5) * self.pace)
        self.disk_runs.set()

    def await_pictures(self, number):
        wanted = self.findings.events["picture"] + number
        self.wait(60, until=lambda: self.findings.events["picture"] >= wanted)

    def wait(self, seconds, until=None):
        deadline, loop = time.monotonic() + seconds, QEventLoop()
        while not (until and until()):
            if time.monotonic() > deadline:
                assert not until, f"Stuck: {self.window.showing.warnings()}"
                return
            QTimer.singleShot(50, loop.quit)
            loop.exec()
            rss_mb = psutil.Process().memory_info().rss / 1e6
            self.findings.peak_mb = max(self.findings.peak_mb, rss_mb)

    def check_picture(self, picture):
        self.findings.events["picture"] += 1
        self.delays.append(time.perf_counter() - picture.last_field.arrived_s)
        members = sorted(picture.measured.frame.raw.members, key=lambda member: member.colour)
        lights = [int(member.pixels[0, 0]) for member in members]
        if lights != [0, 1, 2]:
            self.findings.faults.append(f"A picture was made of the lights {lights}.")

    def check_session(self, recording):
        lines = (recording.folder / EVENTS).read_bytes().splitlines()
        owned_up = {
            h.position
            for h in map(Happening.model_validate_json, lines)
            if h.event in ("gap", "lost", "missed")
        }
        with Session(recording.folder) as session:
            stamps = [
                (session.label(n), session.pixels(n)[0, :2].tolist()) for n in range(session.count)
            ]
        self.findings.events["recorded field"] += len(stamps)
        self.findings.events["missed field"] += recording.missed
        if recording.failed or len(stamps) != recording.fields:
            self.findings.faults.append(recording.summary())
        if any(label.colour != light for label, (light, _) in stamps):
            self.findings.faults.append("A recorded field has the wrong colour.")
        for position, ((_, before), (_, after)) in enumerate(pairwise(stamps), 1):
            if (after[1] - before[1]) % 256 != 1 and position not in owned_up:
                self.findings.faults.append(f"Fields before {position} were lost uncounted.")

    def check_growth(self):
        """The last third against the middle one, since the first has caches to fill."""
        samples, third = self.findings.samples, len(self.findings.samples) // 3
        allowed = {"memory": (1, 50), "threads": (1, 2), "handles": (1, 2), "delay": (1.5, 250)}
        for index, (name, (times, plus)) in enumerate(allowed.items()):
            middle, last = (
                median(s[index] for s in part) for part in (samples[third:-third], samples[-third:])
            )
            if last > times * middle + plus:
                self.findings.faults.append(f"The {name} grew from {middle:.0f} to {last:.0f}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=60)
    parser.add_argument("--size", type=int, nargs=2, default=(1280, 1024), metavar=("W", "H"))
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="icmos-soak-") as folder:
        os.environ["XDG_STATE_HOME"] = folder  # the user's last rig and layout stay as they are
        start_qt()
        soak = Soak(Path(folder), options.size, options.seed, pace=1)
        findings = soak.run(
            60 * options.minutes, open_denoiser("live"), lambda line: print(line, flush=True)
        )
    if findings.peak_mb > MOST_MB:
        findings.faults.append(f"Memory passed {MOST_MB} MB.")
    print(f"Peak {findings.peak_mb:.0f} MB; {dict(findings.events)}", *findings.faults, sep="\n")
    sys.exit(bool(findings.faults))


if __name__ == "__main__":
    main()
