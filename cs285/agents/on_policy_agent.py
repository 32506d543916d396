"""What PPO and TRPO share: from a rollout to advantages and value targets, and the measures of an update."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from cs285.agents.base_agent import BaseAgent, Logs
from cs285.agents.learner import Learner
from cs285.agents.on_policy_parts import Scaling, StepSizes, build_actor, build_critic
from cs285.configs.ppo import OnPolicyConfig
from cs285.infrastructure.engine.backend import tf
from cs285.infrastructure.engine.compiling import Compiled
from cs285.infrastructure.replay_buffer.screening import RolloutBuffer, Steps
from cs285.infrastructure.tf_utils import NetworkBuilder
from cs285.infrastructure.utils import PathDict, concatenate
from cs285.objectives.returns import explained_variance, generalized_advantages, standardize, td_errors
from cs285.objectives.shapes import Tensor
from cs285.objectives.value_losses import clipped_value_errors, huber_errors, squared_errors
from cs285.policies.MLP_policy import MLPPolicy

Config = TypeVar("Config", bound=OnPolicyConfig)
LARGEST_LIKELY_BOUND = 1000


class Batch(NamedTuple):
    ob_no: Tensor
    ac_na: Tensor
    old_np: Tensor  # parameters of the policy that acted
    old_logp_n: Tensor
    adv_n: Tensor
    old_v_n: Tensor
    target_n: Tensor

    def rows(self, indices: Tensor) -> "Batch":
        return Batch(*[tf.gather(column, indices) for column in self])


class OnPolicyAgent(BaseAgent[Config]):
    actor: MLPPolicy
    replay_buffer: RolloutBuffer
    _last_acted: tuple[np.ndarray, np.ndarray] | None = None  # observations, and the network's outputs

    def build(self, network: NetworkBuilder | None) -> None:
        params = self.agent_params
        self.scaling = Scaling(params, self.spaces)
        self.step_sizes = StepSizes(params)
        self.actor = build_actor(params, self.spaces, network, self.scaling)
        self.critic = build_critic(params, self.actor, network, self.scaling)
        self.replay_buffer = RolloutBuffer()
        self._xla_rows = () if self.spaces.pixels else {params.steps_per_update}
        self._critic_learner = Learner(self.critic, self.critic_losses, params.max_grad_norm, self._xla_rows)
        self._outputs, self._parameters = Compiled(self.actor.network), Compiled(self.actor.head.parameters)
        self._log_prob = Compiled(lambda old_np, ac_na: self.actor.head.distribution(old_np).log_prob(ac_na))
        self._compare = Compiled(self.compare_to_old)

    @property
    def train_batch_size(self) -> int:
        is_full = len(self.replay_buffer) >= self.agent_params.steps_per_update
        return self.agent_params.steps_per_update if is_full else 0

    def add_to_replay_buffer(self, paths: Sequence[PathDict]) -> None:
        """Takes one path from each env, all of one length."""
        paths = self.with_time_limit_rule(paths)
        ob_no, ac_na, next_ob_no, terminal_n = (
            concatenate(paths, key) for key in ("observation", "action", "next_observation", "terminal")
        )
        last_et = np.array([np.logical_or(path["terminal"], path["truncated"]) for path in paths])
        re_n = self.scaling.rewards(np.array([path["reward"] for path in paths]), last_et).ravel()
        last_et[:, -1] = True  # the next row is another env's
        outputs = (
            concatenate(paths, "network_output") if "network_output" in paths[0] else self._outputs(ob_no)
        )
        steps = Steps(ob_no, ac_na, re_n, next_ob_no, terminal_n, last_et.ravel(), self._parameters(outputs))
        self.replay_buffer.add(steps)
        self._last_acted = ob_no, outputs
        self.step_sizes.t += len(re_n)

    def on_average_return(self, average_return: float) -> None:
        self.step_sizes.on_average_return(average_return)

    def train(self, *columns: Any) -> Logs:
        # 1. Score the steps with the critic as it is now.
        batch = self.prepare(Steps(*columns))
        # 2. Improve the policy and the critic.
        logs = self.update(batch)
        # 3. Only now rescale observations, so that the update saw them as the acting policy did.
        self.scaling.observe(batch.ob_no)
        return logs | {
            "Explained_Variance": explained_variance(batch.old_v_n, batch.target_n),
            "Learning_Rate": self.agent_params.learning_rate * self.step_sizes.rate_factor,
        }

    def prepare(self, steps: Steps) -> Batch:
        params = self.agent_params
        re_n = standardize(steps.re_n) if params.standardize_rewards else steps.re_n
        v_n = self._values(steps.ob_no)
        # Mostly the next observation is the next row's, whose value is known already.
        next_v_n = np.roll(v_n, -1)
        next_v_n[steps.last_n] = self.critic.forward(steps.next_ob_no[steps.last_n])
        delta_n = td_errors(re_n, v_n, next_v_n, steps.terminal_n, params.discount)
        adv_n = generalized_advantages(delta_n, steps.last_n, params.discount, params.gae_lambda)
        target_n = v_n + (adv_n if params.value_target == "gae" else delta_n)
        if not params.dont_standardize_advantages:
            adv_n = standardize(adv_n)
        old_logp_n = self._log_prob(steps.behaviour_np, steps.ac_na)
        return Batch(steps.ob_no, steps.ac_na, steps.behaviour_np, old_logp_n, adv_n, v_n, target_n)

    def _values(self, ob_no: np.ndarray) -> np.ndarray:
        return self.critic.forward(ob_no)

    def update(self, batch: Batch) -> Logs:
        raise NotImplementedError

    def minibatches(self, rows: int) -> np.ndarray:
        """Row numbers, [minibatches of all epochs, batch_size]. Each epoch's odd rows sit that epoch out."""
        size = min(self.agent_params.batch_size, rows)
        epochs = [self.rng.permutation(rows)[: rows - rows % size] for _ in range(self.agent_params.n_epochs)]
        return np.concatenate(epochs).reshape(-1, size)

    def compare_to_old(self, batch: Batch, outputs: Tensor = None) -> tuple[Tensor, Tensor, Tensor]:
        """For each step: the probability ratio, KL(old, new), and the new policy's entropy."""
        head = self.actor.head
        outputs = self.actor.network(batch.ob_no) if outputs is None else outputs
        old, new = head.distribution(batch.old_np), head.distribution(head.parameters(outputs))
        return tf.exp(new.log_prob(batch.ac_na) - batch.old_logp_n), old.kl_divergence(new), new.entropy()

    def fit_critic(self, batch: Batch, minibatches: np.ndarray, rate: float, limit: int) -> np.ndarray:
        sizes = self.step_sizes
        return self._critic_learner.fit(
            batch, minibatches, limit, rate * sizes.rate_factor, sizes.clip_range
        )[0]

    def critic_losses(self, batch: Batch, clip_range: Tensor) -> tuple[Tensor, Tensor]:
        return 0.0, self.value_loss(self.critic.values(batch.ob_no), batch, clip_range)

    def value_loss(self, v_n: Tensor, batch: Batch, clip_range: Tensor) -> Tensor:
        if self.agent_params.value_loss == "clipped":
            return tf.reduce_mean(clipped_value_errors(v_n, batch.old_v_n, batch.target_n, clip_range))
        errors = huber_errors if self.agent_params.value_loss == "huber" else squared_errors
        return tf.reduce_mean(errors(v_n, batch.target_n))

    def measure(self, batch: Batch) -> Logs:
        """How far the update moved the policy."""
        ratio_n, kl_n, entropy_n = self._compare(batch)
        clipped_n = np.abs(ratio_n - 1) > self.step_sizes.clip_range
        return {
            "KL": float(kl_n.mean()),
            "Entropy": float(entropy_n.mean()),
            "Clip_Fraction": float(clipped_n.mean()),
        }

    def begin(self, params: Config) -> None:
        super().begin(params)
        self.step_sizes.params = params
        self.scaling.forget_episodes()

    def notes(self) -> list[str]:
        params, scale = self.agent_params, float(np.max(getattr(self.actor.head, "scale", 1)))
        if scale < LARGEST_LIKELY_BOUND or not params.scale_actions:
            return []
        return [
            f"actions are scaled to bounds as wide as {scale:g}. If those mean none, add --no_scale_actions."
        ]
