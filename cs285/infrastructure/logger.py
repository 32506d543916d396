"""A run's scalars and videos, written to TensorBoard's event file and to progress.csv."""

import contextlib
import csv
import io
import math
import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from cs285.infrastructure.archive import atomic_write
from cs285.infrastructure.history import EVENTS, TABLE, read_table
from cs285.infrastructure.utils import PathDict
from cs285.infrastructure.videos import side_by_side, to_gif


class Logger:
    def __init__(self, log_dir: str | os.PathLike[str], *, resume_after: int | None = None) -> None:
        """With `resume_after`, whatever an earlier start logged beyond that step is dropped."""
        os.makedirs(log_dir, exist_ok=True)
        # TensorBoard's EventFileWriter writes in a thread, where a full disk would go unreported.
        seconds, nanoseconds = divmod(time.time_ns(), 10**9)
        name = EVENTS.replace("*", f"{seconds}.{nanoseconds:09}.cs285")  # readers go by the names' order
        self._events = RecordWriter(open(Path(log_dir) / name, "xb"))  # noqa: SIM115
        self._add_event(0, file_version="brain.Event:2")
        self._table = Path(log_dir) / TABLE
        self._columns = ["step"]
        self._row: dict[str, Any] = {}
        if resume_after is not None:
            self._add_event(resume_after + 1, session_log=SessionLog(status=SessionLog.START))
            self._rewrite([row for row in self._read_rows() if int(row["step"]) <= resume_after])

    def log_scalar(self, scalar: float, name: str, step: int) -> None:
        self._add_scalars({name: scalar}, step)

    def log_scalars(self, scalars: Mapping[str, float], step: int) -> None:
        self._add_scalars(scalars, step)
        self._write_row()

    def log_paths_as_videos(
        self,
        paths: Sequence[PathDict],
        step: int,
        max_videos_to_save: int = 2,
        fps: float = 10,
        video_title: str = "video",
    ) -> None:
        """One animated GIF of the paths side by side, which TensorBoard's Images tab plays."""
        frames = side_by_side([path["image_obs"] for path in paths[:max_videos_to_save]])
        height, width, channels = frames.shape[1:]
        gif = to_gif(frames, fps)
        image = Summary.Image(height=height, width=width, colorspace=channels, encoded_image_string=gif)
        self._add_event(step, summary=Summary(value=[Summary.Value(tag=video_title, image=image)]))

    def flush(self) -> None:
        self._write_row()

    def close(self) -> None:
        with contextlib.closing(self._events):
            self.flush()

    def _add_scalars(self, scalars: Mapping[str, float], step: int) -> None:
        # The course's reader knows only `simple_value`, which tf.summary.scalar leaves empty.
        numbers = {name: x if type(x) is int else float(x) for name, x in scalars.items()}
        values = [Summary.Value(tag=name, simple_value=x) for name, x in numbers.items()]
        self._add_event(step, summary=Summary(value=values))
        if self._row.get("step") != step:
            self._write_row()
        self._row |= {"step": step} | {name: "" if math.isnan(x) else x for name, x in numbers.items()}

    def _add_event(self, step: int, **content: Any) -> None:
        self._events.write(Event(wall_time=time.time(), step=step, **content).SerializeToString())
        self._events.flush()

    def _write_row(self) -> None:
        row, self._row = self._row, {}
        if not row.keys() <= set(self._columns):
            self._rewrite([*self._read_rows(), row])
        elif row:
            with self._table.open("a", newline="", encoding="utf-8") as file:
                csv.DictWriter(file, self._columns).writerow(row)

    def _read_rows(self) -> list[dict[str, Any]]:
        return read_table(self._table) if self._table.exists() else []

    def _rewrite(self, rows: list[dict[str, Any]]) -> None:
        self._columns = list(dict.fromkeys(["step", *(name for row in rows for name in row)]))
        text = io.StringIO()
        writer = csv.DictWriter(text, self._columns)
        writer.writeheader()
        writer.writerows(rows)
        with atomic_write(self._table) as file:
            file.write(text.getvalue().encode())
