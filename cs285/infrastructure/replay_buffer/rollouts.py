"""Where on-policy agents keep their steps: the last rollout, or a reward-screened replay."""

import numpy as np

from cs285.infrastructure.replay_buffer.batches import Rollout
from cs285.infrastructure.saving.state import Stateful


class RolloutBuffer(Stateful):
    """Holds the last rollout. The next replaces it before it is read again, so it is never saved."""

    def __init__(self) -> None:
        self.columns: list[np.ndarray] = []

    def add(self, rollout: Rollout) -> None:
        self.columns = list(vars(rollout).values())

    def sample_recent_data(self, batch_size: int) -> Rollout:
        return Rollout(*self.columns).rows(np.s_[-batch_size:])

    def __len__(self) -> int:
        return len(self.columns[0]) if self.columns else 0


class ScreenedBuffer(RolloutBuffer):
    """Persists between updates, and is slower to forget steps with high rewards."""

    saved = ("columns", "rng")

    def __init__(self, size: int, replace_probability: float, rng: np.random.Generator) -> None:
        super().__init__()
        self.size, self.replace_probability, self.rng = size, replace_probability, rng

    def add(self, rollout: Rollout) -> None:
        rollout.last_n = np.ones(len(rollout), bool)  # slots are in no order
        room, arriving = self.size - len(self), list(vars(rollout).values())
        kept = self.columns or [column[:0] for column in arriving]
        self.columns = [np.concatenate([old, new[:room]]) for old, new in zip(kept, arriving, strict=True)]
        stored_re_n = Rollout(*self.columns).re_n
        for row in range(room, len(rollout)):
            slot = self.rng.integers(self.size)
            if stored_re_n[slot] <= rollout.re_n[row] or self.rng.random() < self.replace_probability:
                for column, new in zip(self.columns, arriving, strict=True):
                    column[slot] = new[row]
