"""A run's whole state as one value, and the best agent so far."""

import statistics
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from cs285.configs.saved import as_saved
from cs285.errors import BadInput, Diverged
from cs285.infrastructure.collecting.collectors import Collector, EpisodeCollector
from cs285.infrastructure.environments.agent_env import Score
from cs285.infrastructure.process import console
from cs285.infrastructure.process.seeds import Stream, derive_seed
from cs285.infrastructure.runs.best import Contender, Shortlist, playoff
from cs285.infrastructure.runs.checkpoints import REPLAY, Checkpoints
from cs285.infrastructure.runs.reporter import Reporter
from cs285.infrastructure.saving.state import State, all_finite

if TYPE_CHECKING:
    from cs285.agents.base_agent import BaseAgent

STEPS_BETWEEN_CONTENDERS = 10_000  # in a run without logs


class RunState:
    def __init__(
        self, agent: BaseAgent[Any], collector: Collector, reporter: Reporter, own_parts: dict[str, str]
    ) -> None:
        self._agent, self._collector, self._reporter, self.own_parts = agent, collector, reporter, own_parts
        self._shortlist = Shortlist(collector.params.best_by)
        self.best: Contender | None = None  # the one in best.ckpt
        self._recent: list[float] = []  # the training returns since the step `_noted_at`
        self._noted_at = 0
        self._waiting: Contender | None = None

    def get(self, skip: tuple[str, ...] = ()) -> State:
        return {
            "settings": as_saved(self._collector.params),
            "spaces": self._agent.spaces.description(),
            "own_parts": self.own_parts,
            "progress": self._collector.progress,
            "agent": self._agent.get_state(skip),
            "collector": self._collector.get_state(),
            "reporter": self._reporter.get_state(),
        }

    def restore(self, saved: State, checkpoints: Checkpoints) -> None:
        self._agent.set_state(saved["agent"])
        self._collector.set_state(saved["collector"])
        self._reporter.set_state(saved["reporter"])
        try:
            best = checkpoints.read_best()
        except BadInput as error:
            console.notice(f"{error}. So there is no best to beat.")
        else:
            if best.get("best_return") is not None:
                self.best = Contender(best, best["best_return"], best["best_episodes"])
                self._shortlist.keep_only(self.best)

    def note_collection(self) -> None:
        """Called before learning, while the weights are still those that collected."""
        collector = self._collector
        returns = [score.raw_return for score in collector.new_scores]
        if not isinstance(collector, EpisodeCollector):
            self._recent += returns
        elif returns and not self._agent.is_untrained:
            self._nominate("train", returns, collector.progress - 1)

    def note_report(self, has_logged: bool, evaluation_returns: list[float]) -> None:
        collector = self._collector
        if evaluation_returns:
            self._nominate("eval", evaluation_returns, collector.progress)
        since = collector.progress - self._noted_at
        is_due = has_logged or (collector.params.scalar_log_freq == -1 and since >= STEPS_BETWEEN_CONTENDERS)
        if self._recent and is_due:
            # The weights changed during these episodes, so they must look good both before and after.
            mean = statistics.fmean(self._recent)
            self._judge_waiting(mean)
            if self._shortlist.would_take("train", mean, collector.progress):
                self._waiting = Contender(self.get(REPLAY), mean, len(self._recent))
            self._recent, self._noted_at = [], collector.progress

    def _judge_waiting(self, later_mean: float = float("inf")) -> None:
        if waiting := self._waiting:
            waiting.score, self._waiting = min(waiting.score, later_mean), None
            self._shortlist.add("train", waiting)

    def _nominate(self, kind: str, returns: list[float], progress: int) -> None:
        if self._shortlist.would_take(kind, score := statistics.fmean(returns), progress):
            state = self.get(REPLAY) | {"progress": progress}
            self._shortlist.add(kind, Contender(state, score, len(returns)))

    def choose_best(self, checkpoints: Checkpoints, env_steps: int) -> None:
        """After `env_steps` of training. The playoff takes a share of them, or more if they are few."""
        self._judge_waiting()
        params, last = self._collector.params, Contender(self.get(REPLAY))
        entrants = sorted(self._shortlist.entrants(last), key=lambda contender: contender.state["progress"])
        if params.best_by == "eval" and len(entrants) > 1:
            share = 20 if self._agent.spaces.pixels else 10  # one image at a time is slower than training
            budget = max(env_steps / share, min(env_steps / 2, 25 * params.eval_batch_size))
            budget = budget or 10 * params.eval_batch_size  # it has learnt from given steps alone
            first_seed = derive_seed(params.seed, Stream.PLAYOFF, self._collector.iterations)
            try:
                winner, returns = playoff([self._player(each, first_seed) for each in entrants], budget)
            finally:
                self._agent.actor.set_state(last.state["agent"]["actor"])
            best = Contender(entrants[winner].state, statistics.fmean(returns), len(returns))
            for earlier in self._shortlist.lists["earlier"]:  # a few episodes must not overturn many
                if 2 * best.episodes < earlier.episodes and best.score <= earlier.score:
                    best = earlier
            self._shortlist.keep_only(best)
        self.save_best(checkpoints)

    def _player(self, contender: Contender, first_seed: int) -> Callable[[int], Score]:
        actor, weights = self._agent.actor, contender.state["agent"]["actor"]
        actor.set_state(weights)
        snapshot = actor.snapshot()

        def play(episode: int) -> Score:
            if snapshot.is_live:
                actor.set_state(weights)
            return self._reporter.play(snapshot, first_seed, episode)

        return play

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
            if self._shortlist.leader is None:  # too few episodes to judge by, so the latest stands in
                checkpoints.save_best(state | {"agent": learnt})
            self.save_best(checkpoints)
            checkpoints.save_latest(state)

    def save_best(self, checkpoints: Checkpoints) -> None:
        leader = self._shortlist.leader
        is_new = leader is not self.best or not checkpoints.best.exists()
        if leader and is_new and all_finite(leader.state["agent"]):
            scores = {"best_return": leader.score, "best_episodes": leader.episodes}
            checkpoints.save_best({k: x for k, x in leader.state.items() if k != "format"} | scores)
            self.best = leader
