"""The denoised MP4 beside a recording. Nothing that happens to it can harm the raw fields."""

from contextlib import closing
from itertools import chain
from pathlib import Path
from threading import Thread

from icmos_app.errors import explain
from icmos_app.export.render import render
from icmos_app.pipeline.channel import Channel
from icmos_app.pipeline.display import View
from icmos_app.pipeline.frame import Frame


class LiveMovie:
    def __init__(self, path: Path, simulated: bool) -> None:
        self.trouble = ""
        self._frames: Channel[Frame] = Channel(2, lossy=True)
        self._thread = Thread(target=self._run, args=(path, simulated), name="icmos-movie")
        self._thread.start()

    def add(self, frame: Frame | None) -> None:
        """None ends the movie."""
        if frame is None:
            self._frames.close()
        else:
            self._frames.put(frame)

    def close(self) -> None:
        self._frames.close()
        self._thread.join()

    def _run(self, path: Path, simulated: bool) -> None:
        try:
            from icmos_app.export.movie import Movie  # FFmpeg is slow to load

            frames = iter(self._frames)
            if (first := next(frames, None)) is None:
                return
            with (
                path.open("xb") as file,
                closing(Movie(file, {"simulated": simulated}, live=True)) as movie,
            ):
                for frame in chain([first], frames):
                    image = render(frame, View.DENOISED, frame.brightening, simulated)
                    movie.write(image, frame.raw.time_ns)
        except Exception as error:
            self.trouble = explain(error)
            self._frames.close(discard=True)
