"""DQN's critic: Q(s, a), and the slow copy of it that gives the targets."""

import functools
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete

from cs285.configs import DQNConfig
from cs285.critics.base_critic import BaseCritic
from cs285.errors import BadInput
from cs285.infrastructure.dqn_utils import optimizer_spec
from cs285.infrastructure.engine.backend import tf
from cs285.infrastructure.engine.compiling import Compiled
from cs285.infrastructure.engine.optimizers import minimize_and_clip
from cs285.infrastructure.environments.making import resolve
from cs285.infrastructure.environments.spaces import Spaces
from cs285.infrastructure.tf_utils import NetworkBuilder, SubtractBackground, build_checked, network_builder
from cs285.objectives.shapes import Tensor
from cs285.objectives.value_losses import (
    double_q_targets,
    dqn_targets,
    dueling_q_values,
    huber_errors,
    value_of_actions,
)


class DQNCritic(BaseCritic):
    saved = ("num_updates", "num_target_updates")

    def __init__(
        self, hparams: DQNConfig, *, spaces: Spaces | None = None, network: NetworkBuilder | None = None
    ) -> None:
        hparams, spaces = resolve(hparams, spaces)
        if not isinstance(spaces.action, Discrete):
            raise BadInput(f"DQN needs Discrete actions, and this env's are {spaces.action}. Try PPO.")
        super().__init__(spaces)
        self.hparams, self.num_actions = hparams, int(spaces.action.n)
        centered = {"centered": hparams.subtract_background} if spaces.pixels else {}
        network, outputs = (
            network or network_builder(hparams, spaces, **centered),
            self.num_actions + hparams.dueling,
        )
        self.q_network = build_checked(network, spaces, outputs)
        self.target_network = build_checked(network, spaces, outputs)
        if {*map(id, self.q_network.trainable_variables)} & {
            *map(id, self.target_network.trainable_variables)
        }:
            raise BadInput(
                "The network builder must make new layers each time, or the target network is no copy."
            )
        self.update_target_network()
        self.optimizer_spec = spec = optimizer_spec(hparams)
        self.optimizer = spec.constructor(hparams.learning_rate, **spec.kwargs)
        self.optimizer.build(self.q_network.trainable_variables)
        self.num_updates = self.num_target_updates = 0
        self.td_error_n = np.empty(0)  # of the latest update, for prioritised replay
        self.mean_q = 0.0
        burst_rows = hparams.updates_per_rollout * hparams.batch_size
        self._compiled_steps = Compiled(self._gradient_steps, () if spaces.pixels else {burst_rows})
        self._compiled_q = Compiled(functools.partial(self.q_values, self.q_network))

    def q_values(self, network: Any, ob_no: Tensor) -> Tensor:
        outputs = network(ob_no)
        return dueling_q_values(outputs) if self.hparams.dueling else outputs

    def qa_values(self, obs: Any) -> np.ndarray:
        """Q for every action, of one raw observation or a batch. [N, A]."""
        return np.asarray(self._compiled_q(self.spaces.to_inputs(obs)))

    def forward(self, ob: Any) -> np.ndarray:
        return np.asarray(self.qa_values(ob).max(axis=1))

    def set_background(self, ob_no: np.ndarray) -> None:
        for layer in (*self.q_network.layers, *self.target_network.layers):
            if isinstance(layer, SubtractBackground):
                layer.background.assign(ob_no.mean(axis=0, dtype=np.float32))

    def update_target_network(self) -> None:
        """Give the target network the online network's weights, as they are now."""
        # task: target_network
        for target, online in zip(self.target_network.weights, self.q_network.weights, strict=True):
            target.assign(online)
        # end task

    def update(
        self,
        ob_no: Any,
        ac_na: Any,
        re_n: Any,
        next_ob_no: Any,
        terminal_n: Any,
        *,
        steps_n: Any = 1.0,
        weight_n: Any = 1.0,
        minibatch_size: int | None = None,
        learning_rate: float | None = None,
    ) -> float:
        """Learn from each `minibatch_size` rows in turn (by default, all at once). Returns the mean loss."""
        hparams, ones_n = self.hparams, np.ones(len(re_n), np.float32)
        batch = (
            self.spaces.to_inputs(ob_no),
            self.spaces.to_action_batch(ac_na, len(re_n)),
            np.float32(re_n),
            self.spaces.to_inputs(next_ob_no),
            np.float32(terminal_n),
            hparams.discount**steps_n * ones_n,
            weight_n * ones_n,
        )
        size, copy_every = minibatch_size or len(re_n), hparams.target_update_freq
        rate = hparams.learning_rate if learning_rate is None else learning_rate
        steps = len(re_n) // size * hparams.num_critic_updates_per_agent_update
        done, totals, self.td_error_n = 0, np.zeros(2), np.zeros(len(re_n), np.float32)
        while done < steps:
            # A burst pauses wherever a target copy is due, so grouping updates never moves one.
            end = min(steps, done + copy_every - self.num_updates % copy_every)
            sums, self.td_error_n = self._compiled_steps(batch, self.td_error_n, size, done, end, rate)
            self.num_updates += end - done
            done, totals = end, totals + sums
            if self.num_updates % copy_every == 0:
                self.update_target_network()
                self.num_target_updates += 1
        loss, self.mean_q = (totals / steps).tolist()
        return float(loss)

    def _gradient_steps(
        self,
        batch: tuple[Tensor, ...],
        td_error_n: Tensor,
        size: Tensor,
        step: Tensor,
        end: Tensor,
        rate: Tensor,
    ) -> tuple[Tensor, Tensor]:
        self.optimizer.learning_rate.assign(rate)
        sums = tf.zeros(2)
        while step < end:  # with tf.range, XLA would compile again for each new pair of bounds
            rows = tf.range(size) + size * (step // self.hparams.num_critic_updates_per_agent_update)
            loss, q_n, target_n = self._gradient_step(*[tf.gather(column, rows) for column in batch])
            sums += tf.stack([loss, tf.reduce_mean(q_n)])
            if self.hparams.prioritized_replay:
                td_error_n = tf.tensor_scatter_nd_update(td_error_n, rows[:, None], target_n - q_n)
            step += 1
        return sums, td_error_n

    def _gradient_step(
        self,
        ob_no: Tensor,
        ac_n: Tensor,
        re_n: Tensor,
        next_ob_no: Tensor,
        terminal_n: Tensor,
        discount_n: Tensor,
        weight_n: Tensor,
    ) -> Any:
        next_target_q_na = self.q_values(self.target_network, next_ob_no)
        if self.hparams.double_q:
            next_online_q_na = self.q_values(self.q_network, next_ob_no)
            target_n = double_q_targets(re_n, next_online_q_na, next_target_q_na, terminal_n, discount_n)
        else:
            target_n = dqn_targets(re_n, next_target_q_na, terminal_n, discount_n)

        def loss() -> tuple[Tensor, Tensor, Tensor]:
            q_n = value_of_actions(self.q_values(self.q_network, ob_no), ac_n)
            return tf.reduce_mean(weight_n * huber_errors(q_n, target_n)), q_n, target_n

        variables = self.q_network.trainable_variables
        return minimize_and_clip(self.optimizer, loss, variables, self.hparams.grad_norm_clipping)
