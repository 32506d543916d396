"""The buffer of whole episodes that policy gradient and actor-critic learn from."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from cs285.infrastructure.saving.state import State, Stateful
from cs285.infrastructure.utils import PathDict, concatenate, convert_listofrollouts, get_pathlength

BATCH_KEYS = ("observation", "action", "reward", "next_observation", "terminal")


class RecentSteps(NamedTuple):
    """In the order of the arguments of `train`."""

    ob_no: np.ndarray
    ac_na: np.ndarray
    rewards: np.ndarray | list[np.ndarray]  # [N], or each episode's [T]
    next_ob_no: np.ndarray
    terminal_n: np.ndarray


class ReplayBuffer(Stateful):
    """Keeps the fewest recent episodes that hold `max_size` steps."""

    unsaved = ("paths",)  # but in another form

    def __init__(self, max_size: int = 1_000_000) -> None:
        self.max_size = max_size
        self.paths: list[PathDict] = []

    def add_rollouts(self, paths: Sequence[PathDict]) -> None:
        self.paths.extend(paths)
        self.paths = self.recent_paths(self.max_size)

    def recent_paths(self, min_steps: int) -> list[PathDict]:
        """The fewest latest episodes with at least `min_steps` steps (or all there are), oldest first."""
        first, steps = len(self.paths), 0
        while first > 0 and steps < min_steps:
            first -= 1
            steps += get_pathlength(self.paths[first])
        return self.paths[first:]

    def sample_recent_data(self, batch_size: int = 1, concat_rew: bool = True) -> RecentSteps:
        """The latest steps. Without `concat_rew`: whole episodes, and a list of each one's rewards."""
        batch_size = min(batch_size, self.max_size)
        paths = self.recent_paths(batch_size)
        ob_no, ac_na, next_ob_no, terminal_n, re_n, rews_list = convert_listofrollouts(paths)
        if concat_rew:
            return RecentSteps(*(x[-batch_size:] for x in (ob_no, ac_na, re_n, next_ob_no, terminal_n)))
        return RecentSteps(ob_no, ac_na, rews_list, next_ob_no, terminal_n)

    def get_state(self, skip: Collection[str] = ()) -> State:
        # A few long arrays save much faster than thousands of short ones.
        keys = (*BATCH_KEYS, "truncated") if self.paths else ()
        steps = {key: concatenate(self.paths, key) for key in keys}
        return super().get_state(skip) | {"steps": steps, "lengths": list(map(get_pathlength, self.paths))}

    def set_state(self, state: State, skip: Collection[str] = ()) -> None:
        super().set_state(state, skip)
        ends = np.cumsum(state["lengths"], dtype=int)
        self.paths = [
            {"image_obs": np.empty(0, np.uint8)}
            | {key: x[end - length : end] for key, x in state["steps"].items()}
            for end, length in zip(ends, state["lengths"], strict=True)
        ]
