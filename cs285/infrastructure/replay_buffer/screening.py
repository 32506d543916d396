"""Where PPO and TRPO keep their steps: the last rollout, or a reward-screened replay."""

from typing import NamedTuple

import numpy as np

from cs285.infrastructure.saving.state import Stateful


class Steps(NamedTuple):
    ob_no: np.ndarray
    ac_na: np.ndarray
    re_n: np.ndarray
    next_ob_no: np.ndarray
    terminal_n: np.ndarray
    last_n: np.ndarray  # the next row is not this step's successor
    behaviour_np: np.ndarray  # parameters of the distribution that the action was drawn from


class RolloutBuffer(Stateful):
    """Holds the last rollout. The next replaces it before it is read again, so it is never saved."""

    def __init__(self) -> None:
        self.columns: list[np.ndarray] = []

    def add(self, steps: Steps) -> None:
        self.columns = list(steps)

    def sample_recent_data(self, batch_size: int) -> Steps:
        return Steps(*(column[-batch_size:] for column in self.columns))

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0


class ScreenedBuffer(RolloutBuffer):
    """Persists between updates, and is slower to forget steps with high rewards."""

    saved = ("columns",)

    def __init__(self, size: int, replace_probability: float, rng: np.random.Generator) -> None:
        super().__init__()
        self.size, self.replace_probability, self.rng = size, replace_probability, rng

    def add(self, steps: Steps) -> None:
        steps = steps._replace(last_n=np.ones(len(steps.re_n), bool))  # slots are in no order
        room = self.size - len(self)
        kept = self.columns or [column[:0] for column in steps]
        self.columns = [np.concatenate([old, new[:room]]) for old, new in zip(kept, steps, strict=True)]
        stored_re_n = Steps(*self.columns).re_n
        for row in range(room, len(steps.re_n)):
            slot = self.rng.integers(self.size)
            if stored_re_n[slot] <= steps.re_n[row] or self.rng.random() < self.replace_probability:
                for column, new in zip(self.columns, steps, strict=True):
                    column[slot] = new[row]
