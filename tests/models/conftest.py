import av
import cv2
import numpy as np
import pytest

from icmos_drivers.field import Colour
from icmos_drivers.simulated.scene import Scene


@pytest.fixture(scope="session")
def data(tmp_path_factory):
    """A folder with one clean video and one photograph."""
    folder, scene = tmp_path_factory.mktemp("data"), Scene(240, 192)
    pictures = [np.dstack([scene.plane(c, i / 20) for c in Colour]) for i in range(12)]
    cv2.imwrite(str(folder / "still.png"), pictures[0])
    with av.open(folder / "clip.MP4", "w", format="mp4") as video:
        stream = video.add_stream("mpeg4", 10, width=240, height=192, bit_rate=10**7)
        for picture in pictures:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        video.mux(stream.encode())
    (folder / "._clip.MP4").write_bytes(b"left by macOS")
    return folder
