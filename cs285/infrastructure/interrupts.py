"""Ctrl-C and SIGTERM, put off until the run is between iterations and can be saved whole."""

import contextlib
import math
import os
import signal
import threading
import time
from collections.abc import Iterator

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
ECHO_SECONDS = 1.0  # wrappers such as `timeout` deliver one signal twice


@contextlib.contextmanager
def deferred() -> Iterator[threading.Event]:
    """The first signal sets the event. A later one, for an env that hangs, interrupts at once."""
    requested, first = threading.Event(), math.inf

    def handle(*_: object) -> None:
        nonlocal first
        if time.monotonic() > first + ECHO_SECONDS:
            raise KeyboardInterrupt
        if first == math.inf:
            first = time.monotonic()
            requested.set()
            with contextlib.suppress(OSError):  # print is not safe inside a signal handler
                os.write(2, b"\nSaving after this iteration. Interrupt again to stop without saving.\n")

    # Python lets only the main thread handle signals.
    signals = STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, handle) for number in signals}
    try:
        yield requested
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
