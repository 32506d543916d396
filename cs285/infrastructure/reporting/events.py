"""Reading TensorBoard's event files."""

import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

from google.protobuf.message import DecodeError
from tensorboard.compat.proto.event_pb2 import Event, SessionLog

from cs285.infrastructure.reporting.tables import Row

FRAME_BYTES = 16  # around each event: its length, and two checksums


def records(path: Path) -> Iterator[tuple[Event, bytes]]:
    """Each event with the bytes that hold it, up to the first that is cut off or damaged."""
    content, start = path.read_bytes(), 0
    while start + FRAME_BYTES <= len(content):
        end = start + struct.unpack_from("<Q", content, start)[0] + FRAME_BYTES
        try:
            event = Event.FromString(content[start + 12 : end - 4])
        except DecodeError:
            return
        if end > len(content):
            return
        yield event, content[start:end]
        start = end


def standing_records(paths: Sequence[Path]) -> list[tuple[Event, bytes]]:
    """One run's summaries, without those that a later start has taken back."""
    standing: list[tuple[Event, bytes]] = []
    for path in sorted(paths):
        for event, record in records(path):
            if event.session_log.status == SessionLog.START:
                standing = [pair for pair in standing if pair[0].step < event.step]
            elif event.HasField("summary"):
                standing.append((event, record))
    return standing


def scalar_rows(standing: Sequence[tuple[Event, bytes]]) -> list[Row]:
    rows: dict[int, Row] = {}
    for event, _ in standing:
        for value in event.summary.value:
            if value.HasField("simple_value"):
                rows.setdefault(event.step, {"step": event.step})[value.tag] = value.simple_value
            elif value.HasField("tensor"):  # as tf.summary.scalar writes them
                from tensorboard.util.tensor_util import make_ndarray  # slow, and seldom needed

                if (array := make_ndarray(value.tensor)).shape == () and array.dtype.kind in "fiu":
                    rows.setdefault(event.step, {"step": event.step})[value.tag] = float(array)
    return [rows[step] for step in sorted(rows)]
