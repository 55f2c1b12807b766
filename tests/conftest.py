import os
import subprocess
import sys
from pathlib import Path

import genicam
import numpy as np
import pytest
import tifffile
from hypothesis import settings

from icmos_app.models import open_denoiser
from icmos_app.session.format import Happening, Manifest
from icmos_app.session.writer import SessionWriter
from icmos_drivers.clock import Clock, StoppedError
from icmos_drivers.field import Colour, Field
from icmos_drivers.simulated.controllers import VarispecController
from icmos_drivers.simulated.optics import Optics
from icmos_drivers.simulated.scene import Scene
from icmos_drivers.simulated.serial_port import SimulatedPort
from icmos_drivers.simulated.tube import LEVELS, Tube
from icmos_resources import RIGS

os.environ["OMP_NUM_THREADS"] = "1"  # on a busy machine, torch's threads mostly wait for each other
os.environ["QT_QPA_PLATFORM"] = "offscreen"
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.register_profile(
    "fuzz", deadline=None, database=None, max_examples=1000, derandomize=False
)
settings.load_profile("seeded")

ICMOS = Path(sys.executable).with_name("icmos")


@pytest.fixture(scope="session")
def shipped():
    return open_denoiser("live")


@pytest.fixture(autouse=True)
def own_home(tmp_path_factory, monkeypatch):
    """No test sees the user's last rig, or loads a producer that would search the network."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
    monkeypatch.setenv("XDG_DOCUMENTS_DIR", str(tmp_path_factory.mktemp("documents")))
    monkeypatch.delenv("ICMOS_STATE", raising=False)
    monkeypatch.delenv("GENICAM_GENTL64_PATH", raising=False)


@pytest.fixture(scope="session")
def tlsimu():
    path = Path(__file__).parents[1] / ".cache/tlsimu/genicam/TLSimu.cti"
    assert path.exists(), "./check fetches this producer"
    return path


@pytest.fixture(scope="session")
def viky():
    return Path(genicam.__file__).with_name("viky.cti")


@pytest.fixture
def varispec_rig(tmp_path, tlsimu):
    """The shipped example, on the real drivers: TLSimu, and a VariSpec on a pseudo-terminal."""
    text = (RIGS / "varispec.toml").read_text().replace("/opt/vendor/producer.cti", str(tlsimu))
    (tmp_path / "rig.toml").write_text(text.replace("/dev/ttyUSB0", str(tmp_path / "tty")))
    with SimulatedPort(VarispecController(Optics(0.05, Clock())), tmp_path / "tty") as port:
        yield port


@pytest.fixture
def denoiser(shipped):
    shipped.reset()
    return shipped


@pytest.fixture
def icmos(tmp_path):
    """Runs the installed command in the test's folder."""

    class Command:
        def start(self, *arguments):
            pipes = {
                "stdin": subprocess.DEVNULL,
                "stdout": subprocess.PIPE,
                "stderr": subprocess.PIPE,
                "text": True,
            }
            return subprocess.Popen([ICMOS, *map(str, arguments)], cwd=tmp_path, **pipes)

        def __call__(self, *arguments):
            process = self.start(*arguments)
            out, errors = process.communicate(timeout=600)
            assert process.returncode == 0, errors
            return subprocess.CompletedProcess(arguments, 0, out, errors)

        def refuses(self, *arguments):
            """Return the one line of complaint, having checked that no file changed."""
            before = contents(tmp_path)
            process = self.start(*arguments)
            _, errors = process.communicate(timeout=600)
            assert process.returncode == 1, errors
            assert len(errors.splitlines()) == 1, errors
            assert contents(tmp_path) == before
            return errors

    return Command()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def write_session(tmp_path):
    """Records the simulated scene at 30 fields/s, leaving out the counters in `lost`."""

    def write(fields=30, size=(161, 129), lost=(), markers=(), name="night"):
        scene, tube = Scene(*size), Tube(seed=1)
        manifest = Manifest(software="test", started_ns=0, simulated=True, source="test")
        writer = SessionWriter(tmp_path / name, manifest)
        for n in (n for n in range(fields) if n not in lost):
            time_ns = 1_800_000_000 * 10**9 + n * 10**9 // 30
            if n in markers:
                writer.note(Happening(event="marker", time_ns=time_ns, text=f"<b>at {n}</b>"))
            pixels = tube.expose(scene.plane(Colour(n % 3), n / 30), 1e-2)
            writer.write(Field(pixels, Colour(n % 3), n, LEVELS, 0, time_ns=time_ns, lux=1e-2))
        writer.close()
        return writer.folder

    return write


@pytest.fixture
def stack_file(tmp_path):
    """Four cycles from the simulated rig, at a size that is no multiple of anything."""
    scene, tube = Scene(203, 157), Tube(seed=1)
    fields = [tube.expose(scene.plane(Colour(i % 3), i / 30), 5e-2) for i in range(12)]
    path = tmp_path / "fields.tif"
    tifffile.imwrite(path, np.stack(fields), photometric="minisblack")
    return path


class VirtualClock(Clock):
    """Time passes only when somebody waits, so hours of a rig's life take seconds."""

    def __init__(self):
        super().__init__()
        self.time_s = 0.0
        self.alarms = []  # (instant, action), run by the waiting thread

    def now(self):
        return self.time_s

    def pause(self, seconds):
        self.time_s += max(0, seconds)

    def sleep(self, seconds):
        if self.stop.is_set():
            raise StoppedError
        self.pause(seconds)
        for alarm in [alarm for alarm in self.alarms if alarm[0] <= self.time_s]:
            self.alarms.remove(alarm)
            alarm[1]()

    def unix_ns(self, instant):
        return round(1e9 * instant)


@pytest.fixture
def clock():
    return VirtualClock()


@pytest.fixture(scope="session")
def virtual_clock():
    """For a property test, which needs a new clock for each example."""
    return VirtualClock
