"""A run's whole state as one value, and the best agent so far."""

import math
from typing import TYPE_CHECKING, Any

from cs285.errors import Diverged
from cs285.infrastructure import run_folder
from cs285.infrastructure.checkpoints import REPLAY, Checkpoints
from cs285.infrastructure.collectors import Collector
from cs285.infrastructure.reporter import Reporter
from cs285.infrastructure.state import State, all_finite

if TYPE_CHECKING:
    from cs285.agents.base_agent import BaseAgent


class RunState:
    def __init__(
        self, agent: "BaseAgent[Any]", collector: Collector, reporter: Reporter, own_parts: list[str]
    ) -> None:
        self._agent, self._collector, self._reporter, self._own_parts = agent, collector, reporter, own_parts
        self._best_return: float | None = None
        self._unsaved_best: State | None = None

    def get(self, skip: tuple[str, ...] = ()) -> State:
        return {
            "settings": run_folder.saved_settings(self._collector.params),
            "spaces": self._agent.spaces.description(),
            "own_parts": self._own_parts,
            "agent": self._agent.get_state(skip),
            "collector": self._collector.get_state(),
            "reporter": self._reporter.get_state(),
            "best_return": self._best_return,
        }

    def restore(self, saved: State) -> None:
        self._agent.set_state(saved["agent"])
        self._collector.set_state(saved["collector"])
        self._reporter.set_state(saved["reporter"])
        self._best_return = saved["best_return"]

    def keep_if_best(self, average_return: float) -> None:
        best = -math.inf if self._best_return is None else self._best_return
        # Of equals the later is likely the sounder, but one copy between saves is enough.
        if average_return > best or (average_return == best and self._unsaved_best is None):
            self._best_return = average_return
            self._unsaved_best = self.get(skip=REPLAY)

    def save_first(self, checkpoints: Checkpoints) -> None:
        with checkpoints.saving():
            checkpoints.save_first(self.get())

    def save(self, checkpoints: Checkpoints) -> None:
        with checkpoints.saving():
            state = self.get()
            learnt = {name: part for name, part in state["agent"].items() if name not in REPLAY}
            if not all_finite(learnt):
                raise Diverged("the agent holds NaN or infinity")
            self._reporter.flush()  # first, so that the logs never lag behind a checkpoint
            if self._best_return is None:  # too few episodes to judge by, so the latest stands in
                self._unsaved_best = state | {"agent": learnt}
            self.save_best(checkpoints)
            checkpoints.save_latest(state, self._collector.progress)

    def save_best(self, checkpoints: Checkpoints) -> None:
        if self._unsaved_best and all_finite(self._unsaved_best["agent"]):
            checkpoints.save_best(self._unsaved_best)
        self._unsaved_best = None
