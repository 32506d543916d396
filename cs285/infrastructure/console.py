"""What a run prints. A reader that goes away, as `| head` does, must not end the run."""

import os
import sys
from typing import Any, TextIO

from tqdm import tqdm


def say(text: str, stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    try:
        tqdm.write(text, file=stream)  # keeps a progress bar below the text
        stream.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def notice(text: str) -> None:
    say(f"note: {text}", sys.stderr)


def progress_bar(done: int, total: int) -> "tqdm[Any]":
    """Shown only on a terminal."""
    layout = "{percentage:3.0f}%|{bar}| {desc}{remaining} left"
    return tqdm(total=total, initial=done, disable=None, leave=False, dynamic_ncols=True, bar_format=layout)


def duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:.1f} {unit}"
    return f"{seconds:.1f} s"
