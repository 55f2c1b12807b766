"""Records at the sensor's full rate, and compares that with what the disk itself can take."""

import os
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from icmos_app.errors import InputError
from icmos_app.session.format import Manifest
from icmos_app.session.reader import Session
from icmos_app.session.recording import Recording, usable_bytes
from icmos_app.sources import SENSOR_FIELDS_PER_S
from icmos_drivers.field import Colour, Field, Levels

PROBE_SHARE = 0.25  # of the recording's size


@dataclass(frozen=True, slots=True)
class DiskReport:
    fields_offered: int
    fields_read_back: int
    fullest_queue: float
    needed_mb_per_s: float
    disk_mb_per_s: float
    share_of_disk: float


def run_recording_bench(folder: Path, size: tuple[int, int], seconds: float) -> DiskReport:
    stock = np.random.default_rng(0).integers(1024, size=(6, *size[::-1]), dtype=np.uint16)
    offered, field_bytes = round(seconds * SENSOR_FIELDS_PER_S), stock[0].nbytes
    if usable_bytes(folder) < 1.01 * offered * field_bytes:
        raise InputError(f"This needs {offered * field_bytes / 1e9:.1f} GB free in {folder}.")
    with TemporaryDirectory(prefix="icmos-bench-", dir=folder) as scratch:
        disk = _plain_write_rate(
            Path(scratch, "probe"), stock[0].data, 1 + int(PROBE_SHARE * offered)
        )
        manifest = Manifest(software="icmos", started_ns=0, simulated=True, source="benchmark")
        recording, fullest = Recording(Path(scratch, "session"), manifest), 0.0
        started_s = time.perf_counter()
        try:
            for counter in range(offered):
                time.sleep(max(0, started_s + counter / SENSOR_FIELDS_PER_S - time.perf_counter()))
                pixels = stock[counter % len(stock)].copy()  # as a camera's driver does
                recording.add(
                    Field(
                        pixels,
                        Colour(counter % 3),
                        counter,
                        Levels(0, 1023),
                        0,
                        time_ns=time.time_ns(),
                    )
                )
                fullest = max(fullest, recording.queue_share)
        finally:
            recording.stop()
            recording.wait()
        if recording.failed:
            raise InputError(recording.summary())
        with Session(recording.folder) as session:
            needed = field_bytes * SENSOR_FIELDS_PER_S
            return DiskReport(
                offered, session.count, fullest, needed / 1e6, disk / 1e6, needed / disk
            )


def _plain_write_rate(path: Path, block: memoryview, blocks: int) -> float:
    started_s = time.perf_counter()
    with path.open("wb", buffering=0) as file:
        for _ in range(blocks):
            file.write(block)
        os.fsync(file.fileno())
    rate = blocks * block.nbytes / (time.perf_counter() - started_s)
    path.unlink()
    return rate
