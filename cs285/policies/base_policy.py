"""What every policy can do."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from cs285.infrastructure.collecting.snapshots import Snapshot
from cs285.infrastructure.environments.spaces import Spaces
from cs285.infrastructure.saving.archive import read_state, write_state
from cs285.infrastructure.saving.state import Stateful
from cs285.objectives.shapes import Tensor


class BasePolicy(Stateful):
    def __init__(self, spaces: Spaces) -> None:
        self.spaces = spaces
        # Only for callers of `get_action`: training draws from generators of its own.
        self._rng = np.random.default_rng(np.random.randint(2**31))  # noqa: NPY002 (follows the global seed)

    def snapshot(self) -> Snapshot:
        """The policy as it is now, in the form that collects experience."""
        raise NotImplementedError

    def actions(self, ob_no: Tensor, deterministic: bool) -> Tensor:
        """What a snapshot chooses, as TensorFlow operations, so that it can be exported."""
        raise NotImplementedError

    def seeded(self, rng: np.random.Generator | None) -> Snapshot:
        return self.snapshot().seeded(rng or self._rng)

    def get_action(self, obs: Any, deterministic: bool = False) -> np.ndarray:
        """A batch of actions that the env takes as they are, for one raw observation or a batch."""
        actor = self.seeded(None)
        actor.deterministic |= deterministic
        return self.spaces.to_env_actions(actor.get_action(self.spaces.to_inputs(obs)))

    def update(self, *args: Any, **kwargs: Any) -> float:
        """Learn from a batch, and return the loss."""
        raise NotImplementedError(f"{type(self).__name__} has no update of its own: its agent trains it.")

    def save(self, filepath: str | os.PathLike[str]) -> None:
        write_state(Path(filepath), self.get_state())

    def restore(self, filepath: str | os.PathLike[str]) -> None:
        self.set_state(read_state(Path(filepath)))
