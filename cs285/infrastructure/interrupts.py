"""Ctrl-C and SIGTERM, put off until the run is between iterations and can be saved whole."""

import contextlib
import signal
import threading
from collections.abc import Iterator

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


@contextlib.contextmanager
def deferred() -> Iterator[threading.Event]:
    """The first signal sets the event. A second, for an env that hangs, interrupts at once."""
    requested = threading.Event()

    def handle(*_: object) -> None:
        if requested.is_set():
            raise KeyboardInterrupt
        requested.set()

    # Python lets only the main thread handle signals.
    signals = STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, handle) for number in signals}
    try:
        yield requested
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
