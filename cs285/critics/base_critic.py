"""What every critic can do."""

from typing import Any

import numpy as np

from cs285.infrastructure.environments.spaces import Spaces
from cs285.infrastructure.saving.state import Stateful


class BaseCritic(Stateful):
    def __init__(self, spaces: Spaces) -> None:
        self.spaces = spaces

    def forward(self, ob: Any) -> np.ndarray:
        """The value of one raw observation, or of each in a batch. [N]."""
        raise NotImplementedError

    def update(self, *args: Any, **kwargs: Any) -> float:
        """Learn from a batch, and return the loss."""
        raise NotImplementedError(f"{type(self).__name__} has no update of its own: its agent trains it.")
