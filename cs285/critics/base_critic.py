"""What every critic can do."""

import numpy as np
from numpy.typing import ArrayLike

from cs285.infrastructure.environments.spaces import Spaces
from cs285.infrastructure.saving.state import Stateful


class BaseCritic(Stateful):
    def __init__(self, spaces: Spaces) -> None:
        self.spaces = spaces

    def forward(self, ob: ArrayLike) -> np.ndarray:
        """The value of one raw observation, or of each in a batch. [N]."""
        raise NotImplementedError
