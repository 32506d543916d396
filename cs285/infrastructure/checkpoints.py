"""Which checkpoints a run keeps, when it saves them, and which one it opens."""

import contextlib
import os
import time
from collections.abc import Collection, Iterator
from pathlib import Path

from cs285.errors import BadInput
from cs285.infrastructure import console
from cs285.infrastructure.archive import Unreadable, read_state, write_state
from cs285.infrastructure.state import State

SECONDS_BETWEEN_SAVES = 3.0
LARGEST_SHARE_OF_TIME = 0.03
REPLAY = ("replay_buffer",)  # large, and needed only to resume


class Checkpoints:
    """`first`, `best` and the two `latest_N` files, and `logged_N` ones with --save_params."""

    def __init__(self, run: Path) -> None:
        self.run, self.folder = run, run / "checkpoints"
        self.first, self.best = self.folder / "first.ckpt", self.folder / "best.ckpt"
        self._next_save = time.monotonic() + SECONDS_BETWEEN_SAVES
        self._previous: Path | None = None
        self._known = self.latest()

    def latest(self) -> list[Path]:
        """Newest first."""
        return sorted(self.folder.glob("latest_*.ckpt"), reverse=True)

    def check_unchanged(self) -> None:
        """Call with the run's lock held: going on from an older state would undo another's work."""
        if self.latest() != self._known:
            raise BadInput(f"Another process has trained in {self.run} meanwhile. Resume it again.")

    def is_due(self) -> bool:
        return time.monotonic() >= self._next_save

    @contextlib.contextmanager
    def saving(self) -> Iterator[None]:
        """Times a save. The dearer it is, the later the next one is due."""
        started = time.monotonic()
        yield
        took = time.monotonic() - started
        self._next_save = time.monotonic() + max(SECONDS_BETWEEN_SAVES, took / LARGEST_SHARE_OF_TIME)

    def save_first(self, state: State) -> None:
        self.folder.mkdir(exist_ok=True)
        write_state(self.first, state)
        write_state(self.best, state)

    def save_best(self, state: State) -> None:
        write_state(self.best, state)

    def save_logged(self, state: State, step: int) -> None:
        write_state(self.folder / f"logged_{step:012}.ckpt", state)

    def save_latest(self, state: State, progress: int) -> None:
        path = self.folder / f"latest_{progress:012}.ckpt"
        write_state(path, state)
        if path != self._previous:
            for old in [*self.latest(), *self.folder.glob(".*.partial")]:
                if old not in (path, self._previous):
                    old.unlink()
        self._previous, self._known = path, self.latest()

    def newest_whole(self) -> Path:
        self.read(skip=REPLAY)
        assert self._previous
        return self._previous

    def read(self, best: bool = False, skip: Collection[str] = ()) -> State:
        """The best checkpoint, or the newest one that is whole."""
        if not self.run.is_dir():
            raise BadInput(f"There is no run folder at {self.run}.")
        # `first` stands in only before any later save, lest a damaged run quietly start over.
        for path in [self.best] if best else self.latest() or [self.first]:
            try:
                state = read_state(path, skip)
            except Unreadable as error:
                if path.exists():
                    console.notice(f"{error}; passing over it.")
            else:
                self._previous = path
                return state
        raise BadInput(
            f"{self.run} has no readable checkpoint. Name the folder that holds config.json "
            "and checkpoints/, or start a new run."
        )


def read_run(run: str | os.PathLike[str], best: bool = False) -> State:
    """A run folder's latest or best checkpoint, or one checkpoint file, without the replay buffer."""
    path = Path(run)
    if path.is_file() and best:
        raise BadInput(f"{path} is one checkpoint already. To get the best, name the run folder.")
    if path.is_file() or path.suffix == ".ckpt":
        return read_state(path, REPLAY)
    return Checkpoints(path).read(best, REPLAY)
