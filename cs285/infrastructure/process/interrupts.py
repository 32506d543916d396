"""Ctrl-C, SIGTERM and a closed terminal, put off until the run can be saved whole."""

import contextlib
import math
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator

import psutil

STOP_SIGNALS = [number for number in signal.Signals if number.name in ("SIGINT", "SIGTERM", "SIGHUP")]
PARENT = "CS285_PARENT_PID"
ECHO_SECONDS = 1.0  # wrappers such as `timeout` deliver one signal twice


@contextlib.contextmanager
def deferred() -> Iterator[threading.Event]:
    """The first signal sets the event. A later one, for an env that hangs, interrupts at once."""
    requested, first = threading.Event(), math.inf

    def handle(number: int, _: object) -> None:
        nonlocal first
        if time.monotonic() > first + ECHO_SECONDS and signal.Signals(number).name != "SIGHUP":
            raise KeyboardInterrupt
        if first == math.inf:
            first = time.monotonic()
            requested.set()
            with contextlib.suppress(OSError):  # print is not safe inside a signal handler
                os.write(2, b"\nSaving after this iteration. Interrupt again to stop without saving.\n")

    # Python lets only the main thread handle signals.
    signals = STOP_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    # Under nohup, a closed terminal must go on being ignored.
    heeded = [n for n in signals if n.name != "SIGHUP" or signal.getsignal(n) != signal.SIG_IGN]
    previous = {number: signal.signal(number, handle) for number in heeded}
    try:
        yield requested
    finally:
        for number, handler in previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)


def when_orphaned(action: Callable[[], object]) -> None:
    """Act once the process that put its id in our environment has died, however it died."""
    if not (parent := os.environ.pop(PARENT, None)):
        return

    def watch() -> None:
        with contextlib.suppress(psutil.NoSuchProcess):
            process = psutil.Process(int(parent))
            while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        action()

    threading.Thread(target=watch, daemon=True).start()


def as_parent() -> dict[str, str]:
    """The environment variable for a child that must not outlive this process."""
    return {PARENT: str(os.getpid())}
