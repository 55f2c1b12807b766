"""Recording and replay in the real window."""

import json
from contextlib import closing

import numpy as np
import pytest
import tifffile
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from PySide6.QtCore import QMimeData, QPointF, Qt, QUrl
from PySide6.QtGui import QDropEvent

from icmos_app import preferences
from icmos_app.pipeline.display import View
from icmos_app.session.reader import Session
from icmos_app.sources import replay_source, simulated_source
from icmos_app.window.import_dialog import ImportDialog
from icmos_resources import WEIGHTS


def drop(window, path):
    data = QMimeData()
    data.setUrls([QUrl.fromLocalFile(str(path))])
    keys = (Qt.MouseButton.LeftButton, Qt.KeyboardModifier.NoModifier)
    window.dropEvent(QDropEvent(QPointF(9, 9), Qt.DropAction.CopyAction, data, *keys))


@pytest.fixture
def rests_on(until):
    """Waits until the warmed-up frame whose cycle begins at `position` is the one on screen."""

    def wait(window, position):
        def there():
            picture, player = window.video.picture, window.source.player
            return (
                picture
                and player.settled
                and picture.last_field.position == position + 2
                and picture.last_field.epoch // 2**40 == player._run
            )

        until(there)

    return wait


def test_record_mark_stop_and_replay_from_the_recent_list(
    qtbot, open_window, until, click, choose, stack_file
):
    window = open_window(simulated_source((160, 128)))
    bar = window.strip
    qtbot.keyClicks(bar.notes, "first light")
    click(window, "Record")
    recording = bar.recorder.recording
    until(lambda: "min of disk left" in bar.status.text())
    click(window, "Marker")
    click(window, "D65 0.001 lx")
    drop(window, stack_file)
    until(lambda: window.notices.advice.text() == "Stop the recording first.")
    until(lambda: window.video.picture.last_field.lux == 0.001)
    click(window, "Stop")
    until(lambda: "fields were written" in window.notices.advice.text())
    with Session(recording.folder) as session:
        assert session.manifest.notes == "first light"
        assert [event.event for event in session.events] == ["marker", "mode"]
        assert session.events[1].text == "D65 0.001 lx"
        modes = [session.label(n).profile.mode for n in (0, session.count - 1)]
        assert modes == ["D65 0.01 lx", "D65 0.001 lx"]

    window.file_menu.aboutToShow.emit()
    choose(window.file_menu.recent, str(recording.folder))
    until(lambda: window.video.caution == "REPLAY, SIMULATED" and window.video.picture)


def test_closing_the_window_finishes_a_recording(open_window, until, click):
    window = open_window(simulated_source((160, 128)))
    click(window, "Record")
    recording = window.strip.recorder.recording
    until(lambda: recording.fields > 3)
    window.stop()
    with Session(recording.folder) as session:
        assert (session.count, session.manifest.ended) == (recording.fields, "Stopped.")
    assert preferences.recent_recordings() == [recording.folder]


def test_transport(open_window, write_session, until, click, rests_on):
    window = open_window(replay_source(write_session(60, lost=[31], markers=[27])))
    bar = window.strip
    rests_on(window, 56)  # it plays to the end, and stops
    until(lambda: "Paused" in window.rate.text())
    assert not window.video.alarm
    assert bar.markers.itemText(0) == "0:00.90  <b>at 27</b>"
    bar.markers.activated.emit(0)
    rests_on(window, 27)
    click(window, "Forward")
    rests_on(window, 32)  # over the cycle that lost a field
    click(window, "Back")
    rests_on(window, 27)
    click(window, "Raw")
    until(lambda: window.video.picture.view is View.RAW)
    for value in (5, 50, 13):
        bar.slider.setValue(value)
    rests_on(window, 12)
    click(window, "Play")
    rests_on(window, 56)


def test_a_paused_frame_its_snapshot_and_its_export_agree(
    open_window, write_session, until, choose, rests_on, tmp_path
):
    window = open_window(replay_source(write_session(210)))
    window.source.player.pause()
    window.strip.slider.setValue(180)
    rests_on(window, 180)
    shown = window.video.picture.pixels.view(np.uint8).reshape(129, 161, 4)[30:, :, 2::-1]
    choose(window.file_menu, "Snapshot")
    (snapshot,) = map(Image.open, preferences.output_folder().glob("snapshot-*.png"))
    assert json.loads(snapshot.text["icmos"])["position"] == 181
    np.testing.assert_array_equal(np.array(snapshot)[30:], shown)

    choose(window.file_menu.exports, "PNG frames", tmp_path / "frames")
    until(lambda: "Exported" in window.notices.advice.text())
    exported = np.array(Image.open(tmp_path / "frames/frame-000061.png"))[30:]
    assert np.abs(exported.astype(int) - shown).mean() < 1


def test_changing_the_model_keeps_the_place(
    open_window, write_session, until, choose, rests_on, tmp_path
):
    window = open_window(replay_source(write_session()))
    window.source.player.pause()
    window.strip.slider.setValue(15)
    rests_on(window, 15)
    (tmp_path / "mine.onnx").write_bytes((WEIGHTS / "live.onnx").read_bytes())
    choose(window.file_menu.models, "From a file", tmp_path / "mine.onnx")
    until(lambda: "model mine" in window.device.text())
    rests_on(window, 15)


def test_an_export_can_be_cancelled(open_window, until, click, choose, tmp_path):
    tifffile.imwrite(tmp_path / "long.tif", shape=(6000, 128, 128), dtype=np.uint8)
    window = open_window(replay_source(tmp_path / "long.tif"))
    choose(window.file_menu.exports, "MP4", tmp_path / "film")
    until(lambda: window.tasks.progress.value() > 2)
    click(window, "Cancel")
    until(lambda: "cancelled" in window.notices.advice.text())
    assert [path.name for path in tmp_path.iterdir()] == ["long.tif"]


def test_a_dropped_file_plays_and_a_bad_one_changes_nothing(
    open_window, until, click, stack_file, tmp_path
):
    window = open_window(simulated_source((160, 128)))
    drop(window, tmp_path / "gone.tif")
    until(lambda: "No such file" in window.notices.advice.text())
    assert window.video.caution == "SIMULATED"
    drop(window, stack_file)
    until(lambda: (dialog := window.findChild(ImportDialog)) and dialog.open_button.isEnabled())
    click(window, "Open")
    until(lambda: window.video.caution == "REPLAY, COLOURS UNVERIFIED")
    assert "Taking 65535 as white" in window.notices.advice.text()


def test_any_run_of_moves_ends_on_the_right_warm_frame(open_window, write_session, rests_on):
    folder = write_session(24, size=(32, 32), lost=[7])
    window = open_window(replay_source(folder))
    player = window.source.player
    with closing(Session(folder)) as session:
        starts = list(session.cycles())

    @settings(max_examples=20, suppress_health_check=list(HealthCheck))
    @given(
        st.lists(st.sampled_from([-1, 1, "play", "pause", "seek"]), max_size=6),
        st.sampled_from(starts),
        st.lists(st.sampled_from([-1, 1]), max_size=4),
    )
    def run(noise, start, steps):
        for move in noise:
            {"play": player.play, "pause": player.pause, "seek": lambda: player.seek(99)}.get(
                move, lambda move=move: player.step(move)
            )()
        player.pause()
        player.seek(start + 1)
        index = starts.index(start)
        for step in steps:
            player.step(step)
            index = min(max(index + step, 0), len(starts) - 1)
        rests_on(window, starts[index])

    run()
