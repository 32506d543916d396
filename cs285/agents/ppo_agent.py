"""Proximal policy optimisation: many gradient steps on each rollout, kept near the policy that acted."""

import functools

import numpy as np

from cs285.agents.base_agent import Logs
from cs285.agents.learner import Learner
from cs285.agents.on_policy_agent import Batch, OnPolicyAgent
from cs285.configs import PPOConfig
from cs285.infrastructure.engine.backend import tf
from cs285.infrastructure.engine.compiling import at_once
from cs285.infrastructure.replay_buffer.screening import ScreenedBuffer
from cs285.infrastructure.tf_utils import NetworkBuilder
from cs285.objectives.policy_losses import adapted_beta, clipped_loss, kl_penalty_loss
from cs285.objectives.shapes import Tensor


class PPOAgent(OnPolicyAgent[PPOConfig]):
    saved = ("beta",)

    def build(self, network: NetworkBuilder | None) -> None:
        super().build(network)
        params = self.agent_params
        if params.replay_buffer_size:
            self.replay_buffer = ScreenedBuffer(
                params.replay_buffer_size, params.replace_probability, self.rng
            )
        self.beta = params.initial_beta if params.objective == "penalty" else 0.0
        stop = self.has_moved_too_far if params.target_kl else None
        self._actor_learner = Learner(
            self.actor, self.actor_losses, params.max_grad_norm, self._xla_rows, stop
        )

    def update(self, batch: Batch) -> Logs:
        params = self.agent_params
        # 1. Several epochs of minibatch steps on the same rollout.
        minibatches = self.minibatches(len(batch.adv_n))
        (actor_loss, critic_loss), steps = self._run_epochs(batch, minibatches)
        logs = {
            "Actor_Loss": float(actor_loss),
            "Critic_Loss": float(critic_loss / params.value_coef),
            "Beta": self.beta,
            "Epochs_Run": params.n_epochs * steps / len(minibatches),
        }
        # 2. See how far the policy moved. That takes another forward pass, so only if it is of use.
        if self.logs_are_read or params.objective == "penalty":
            logs = self.measure(batch) | logs
        # 3. With the penalty, weigh it more next time if that was too far, and less if too little.
        if params.objective == "penalty":
            self.beta = adapted_beta(self.beta, logs["KL"], params.penalty_target_kl)
        return logs

    def actor_losses(self, batch: Batch, clip_range: Tensor, beta: Tensor) -> tuple[Tensor, Tensor]:
        """The policy's loss, and the critic's if its value is this network's last output."""
        params, outputs = self.agent_params, self.actor.network(batch.ob_no)
        ratio_n, kl_n, entropy_n = self.compare_to_old(batch, outputs)
        if params.objective == "clip":
            loss = clipped_loss(ratio_n, batch.adv_n, clip_range)
        else:
            loss = kl_penalty_loss(ratio_n, batch.adv_n, kl_n, beta)
        if params.entropy_coef:
            loss -= params.entropy_coef * tf.reduce_mean(entropy_n)
        return loss, self.value_loss(outputs[:, -1], batch, clip_range) if params.share_network else 0.0

    def value_loss(self, v_n: Tensor, batch: Batch, clip_range: Tensor) -> Tensor:
        return self.agent_params.value_coef * super().value_loss(v_n, batch, clip_range)

    def has_moved_too_far(self, batch: Batch) -> Tensor:
        _, kl_n, _ = self.compare_to_old(batch)
        return tf.reduce_mean(kl_n) > self.agent_params.target_kl

    def _values(self, ob_no: np.ndarray) -> np.ndarray:
        """A shared network gave the values while it acted. They serve once, before it learns."""
        acted, self._last_acted = self._last_acted, None
        # A subclass may act with other weights, or have another critic.
        if acted and self.agent_params.share_network and type(self) is PPOAgent:
            acted_no, outputs = acted
            if ob_no.__array_interface__ == acted_no.__array_interface__:  # the very same rows
                return outputs[:, -1]
        return super()._values(ob_no)

    def _run_epochs(self, batch: Batch, minibatches: np.ndarray) -> tuple[np.ndarray, int]:
        """Returns the two mean losses, and how many steps were taken."""
        params, sizes, limit = self.agent_params, self.step_sizes, len(minibatches)
        rate, critic_rate = params.learning_rate, params.critic_learning_rate or params.learning_rate
        fit_actor = functools.partial(
            self._actor_learner.fit,
            batch,
            minibatches,
            limit,
            rate * sizes.rate_factor,
            sizes.clip_range,
            self.beta,
        )
        if params.share_network:
            return fit_actor()
        fit_critic = functools.partial(self.fit_critic, batch, minibatches, critic_rate)
        if params.target_kl:  # the critic stops where the policy did
            losses, steps = fit_actor()
            return losses + fit_critic(steps), steps
        # Neither network reads the other, so each can have a core.
        (losses, steps), critic_losses = at_once(fit_actor, lambda: fit_critic(limit))
        return losses + critic_losses, steps
