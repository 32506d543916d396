"""Deep Q-learning: act epsilon-greedily, and fit Q to replayed one-step (or n-step) targets."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from cs285.agents.base_agent import BaseAgent, Logs
from cs285.configs import DQNConfig
from cs285.critics.dqn_critic import DQNCritic
from cs285.infrastructure.collecting.snapshots import Snapshot
from cs285.infrastructure.dqn_utils import exploration_schedule, optimizer_spec
from cs285.infrastructure.process.console import duration
from cs285.infrastructure.replay_buffer.transitions import MemoryOptimizedReplayBuffer, Transitions
from cs285.infrastructure.schedules import LinearSchedule
from cs285.infrastructure.tf_utils import NetworkBuilder
from cs285.infrastructure.utils import PathDict, get_pathlength
from cs285.policies.argmax_policy import ArgMaxPolicy

COURSE_ATARI_STEPS_PER_SECOND = 250  # measured on two cores: see docs/performance.md
BACKGROUND_SAMPLES = 1000


class DQNAgent(BaseAgent[DQNConfig]):
    saved = ("t",)
    actor: ArgMaxPolicy
    critic: DQNCritic
    replay_buffer: MemoryOptimizedReplayBuffer

    def build(self, network: NetworkBuilder | None) -> None:
        params = self.agent_params
        self.critic = DQNCritic(params, spaces=self.spaces, network=network)
        self.actor = ArgMaxPolicy(self.critic)
        self.replay_buffer = MemoryOptimizedReplayBuffer(
            params.replay_buffer_size,
            params.frame_history_len,
            lander=self.spaces.input_dtype is np.float32,
            num_envs=params.num_envs,
            n_step=params.n_step,
            discount=params.discount,
            priority_alpha=params.priority_alpha if params.prioritized_replay else None,
            rng=self.rng,
        )
        self._plan_schedules()
        self.t = 0  # env steps so far
        self._updates_due = 0

    def begin(self, params: DQNConfig) -> None:
        has_changed = params != self.agent_params
        super().begin(params)
        self.replay_buffer.forget_episodes()
        if has_changed:
            self._plan_schedules()

    def _plan_schedules(self) -> None:
        params = self.agent_params
        self.exploration, self.critic.optimizer_spec = exploration_schedule(params), optimizer_spec(params)
        self.priority_beta = LinearSchedule(params.horizon, 1.0, initial_p=params.priority_beta)

    @property
    def epsilon(self) -> float:
        is_untrained = self.t < self.agent_params.learning_starts and not self.agent_params.init_from
        return 1.0 if is_untrained else self.exploration.value(self.t)

    def collection_policy(self) -> Snapshot:
        return self.actor.snapshot(self.epsilon)

    def add_to_replay_buffer(self, paths: Sequence[PathDict]) -> None:
        super().add_to_replay_buffer(paths)
        # One update falls due every `learning_freq` env steps after `learning_starts`.
        since, every = max(self.t, self.agent_params.learning_starts), self.agent_params.learning_freq
        self.t += sum(map(get_pathlength, paths))
        self._updates_due = max(self.t // every - since // every, 0)
        is_first_update = self._updates_due and not (self.critic.num_updates or self.agent_params.init_from)
        if self.agent_params.subtract_background and is_first_update:
            self.critic.set_background(self.sample(BACKGROUND_SAMPLES).ob_no)

    @property
    def train_batch_size(self) -> int:
        return self._updates_due * self.agent_params.batch_size

    def sample(self, batch_size: int) -> Transitions:
        return self.replay_buffer.sample_transitions(batch_size, self.priority_beta.value(self.t))

    def train(
        self,
        ob_no: Any,
        ac_na: Any,
        re_n: Any,
        next_ob_no: Any,
        terminal_n: Any,
        steps_n: Any = 1.0,
        weight_n: Any = 1.0,
        slot_n: np.ndarray | None = None,
    ) -> Logs:
        """One update for each `batch_size` rows. The critic copies to its target network when that is due."""
        size = self.agent_params.batch_size
        loss = self.critic.update(
            *(ob_no, ac_na, re_n, next_ob_no, terminal_n),
            steps_n=steps_n,
            weight_n=weight_n,
            minibatch_size=size if len(re_n) % size == 0 else None,
            learning_rate=self.critic.optimizer_spec.lr_schedule.value(self.t),
        )
        if self.replay_buffer.priorities and slot_n is not None:
            self.replay_buffer.priorities.update(slot_n, self.critic.td_error_n)
        return {"Training_Loss": loss, "Mean_Q": self.critic.mean_q, "Epsilon": self.epsilon}

    def notes(self) -> list[str]:
        params, notes = self.agent_params, []
        if self.spaces.atari and params.preset == "course":
            left = duration((params.num_timesteps - self.t) / COURSE_ATARI_STEPS_PER_SECOND)
            notes.append(
                f"the course's settings take about {left} on two cores. --preset tuned learns in minutes."
            )
        if params.learning_starts >= params.num_timesteps:
            notes.append(
                f"the run ends before learning starts, at --learning_starts {params.learning_starts}."
            )
        return notes
