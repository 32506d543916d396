"""Finding a run's best policy, by returns that those very weights earned.

The highest of many noisy scores is mostly luck. So scores only put a policy on a shortlist, and when
training stops, those on it play each other on fresh episodes.
"""

import dataclasses
import itertools
import math
import statistics
from collections.abc import Callable, Sequence

from cs285.infrastructure.environments.agent_env import Score
from cs285.infrastructure.saving.state import State

PLACES = {"eval": 4, "train": 3, "earlier": 1}  # `earlier` is the winner from before a stop
MOST_EPISODES_A_ROUND = 15


@dataclasses.dataclass(eq=False)
class Contender:
    state: State
    score: float = -math.inf
    episodes: int = 0

    @property
    def rank(self) -> tuple[float, int]:
        """Of equals, the later is likely the sounder."""
        return self.score, self.state["progress"]


class Shortlist:
    def __init__(self, best_by: str) -> None:
        self._best_by = best_by
        self.lists: dict[str, list[Contender]] = {kind: [] for kind in PLACES}

    def would_take(self, kind: str, score: float, progress: int) -> bool:
        """An equal must come a good while later, or a run at its top score would fill the list with twins."""
        if len(listed := self.lists[kind]) < PLACES[kind] or score > listed[-1].score:
            return True
        return score == listed[-1].score and all(
            progress >= 1.05 * c.state["progress"] for c in listed if c.score == score
        )

    def add(self, kind: str, contender: Contender) -> None:
        self.lists[kind] = sorted([*self.lists[kind], contender], key=lambda c: c.rank)[::-1][: PLACES[kind]]

    def keep_only(self, winner: Contender) -> None:
        self.lists = {kind: [] for kind in PLACES} | {"earlier": [winner]}

    @property
    def leader(self) -> Contender | None:
        judged = self.lists[self._best_by] + self.lists["earlier"] or self.lists["train"]
        return max(judged, key=lambda contender: contender.rank, default=None)

    def entrants(self, last: Contender) -> list[Contender]:
        """Each set of weights once."""
        everyone = [last, *itertools.chain(*self.lists.values())]
        return list({contender.state["progress"]: contender for contender in everyone}.values())


def playoff(players: Sequence[Callable[[int], Score]], env_steps: float) -> tuple[int, list[float]]:
    """Successive halving, in about `env_steps`. Returns the winner's index, and its returns.

    `player(i)` plays episode i, which starts alike for all. Of equals, the later player wins.
    """
    returns: dict[int, list[float]] = {index: [] for index in range(len(players))}
    rounds, episodes = math.ceil(math.log2(len(players))), itertools.count()
    for rounds_left in range(rounds, 0, -1):
        goal = env_steps - env_steps / rounds_left
        for episode in itertools.islice(episodes, MOST_EPISODES_A_ROUND):
            for index, earned in returns.items():
                score = players[index](episode)
                earned.append(score.raw_return)
                env_steps -= score.length
            if env_steps <= goal:
                break
        ranked = sorted(returns, key=lambda index: (statistics.fmean(returns[index]), index))
        returns = {index: returns[index] for index in ranked[len(ranked) // 2 :]}
    return returns.popitem()
