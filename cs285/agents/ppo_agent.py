"""Proximal policy optimisation: many gradient steps on each rollout, kept near the policy that acted."""

from collections.abc import Sequence

import numpy as np

from cs285.agents.on_policy_agent import Advantages, OnPolicyAgent
from cs285.configs import PPOConfig
from cs285.exploration.rnd_model import RNDModel
from cs285.infrastructure.engine import Logs, StepLogs, for_each, keras, one_pass, tf
from cs285.infrastructure.engine.loop import Step, Until
from cs285.infrastructure.replay_buffer.batches import Rollout
from cs285.infrastructure.replay_buffer.rollouts import ScreenedBuffer
from cs285.infrastructure.tf_utils import NetworkBuilder, minimize
from cs285.infrastructure.utils import PathDict, concatenate, get_pathlength
from cs285.objectives.policy_losses import adapted_beta, clipped_loss, kl_penalty_loss


class PPOAgent(OnPolicyAgent[PPOConfig]):
    saved = ("beta",)  # checkpoints keep the penalty's weight too

    def build(self, network: NetworkBuilder | None) -> None:
        super().build(network)
        params = self.agent_params
        self.beta = keras.Variable(params.initial_beta if params.objective == "penalty" else 0.0)
        if params.replay_buffer_size:
            self.replay_buffer = ScreenedBuffer(
                params.replay_buffer_size, params.replace_probability, self.rng
            )
        self.rnd = RNDModel(params, self.spaces) if params.use_rnd else None

    def add_to_replay_buffer(self, paths: Sequence[PathDict]) -> None:
        if self.rnd:
            bonus_n = self.rnd.bonus(concatenate(paths, "next_observation"), self.rng)
            bonus_et = np.split(bonus_n, np.cumsum(list(map(get_pathlength, paths)))[:-1])
            paths = [
                p | {"reward": p["reward"] + bonus_t} for p, bonus_t in zip(paths, bonus_et, strict=True)
            ]
        super().add_to_replay_buffer(paths)

    def train(self, rollout: Rollout) -> Logs:
        params = self.agent_params
        # 1. Ask the critic how much better than expected each action turned out.
        batch = self.with_advantages(rollout)
        # 2. Go over the same rollout for several epochs, with a gradient step on each minibatch.
        steps = [self.shared_step] if params.share_network else [self.actor_step, self.critic_step]
        logs = self.run_epochs(batch, *steps, until=self.has_moved_too_far if params.target_kl else None)
        per_epoch = max(len(batch) // params.batch_size, 1)
        epochs_run = logs.pop("Steps_Taken", params.n_epochs * per_epoch) / per_epoch
        # 3. See how far the policy moved.
        logs |= self.measure(batch) | {"Beta": float(self.beta), "Epochs_Run": epochs_run}
        # 4. With the penalty, weigh it more next time if that was too far, and less if too little.
        if params.objective == "penalty":
            self.beta.assign(adapted_beta(logs["Beta"], logs["KL"], params.penalty_target_kl))
        return logs | (self.rnd.logs if self.rnd else {})

    def run_epochs(self, batch: Advantages, *steps: Step[Advantages], until: Until[Advantages]) -> Logs:
        """Make `n_epochs` passes over the batch, each newly shuffled by `self.rng` and cut into minibatches
        of `batch_size` rows. Take all the `steps` on each minibatch, but stop once `until`, if any, holds.

        `batch.epochs` makes such minibatches. `for_each` is the loop, and gives the logs to return. It
        takes each step as an argument of its own, so unpack them with a star.
        """
        params = self.agent_params
        # task: ppo_update
        minibatches = batch.epochs(params.n_epochs, params.batch_size, self.rng)
        return for_each(minibatches, *steps, until=until)
        # end task

    def actor_loss(self, batch: Advantages) -> tf.Tensor:
        """The policy's loss on a minibatch, from each step's advantage and ratio pi(a|s) / pi_old(a|s).

        `pi` has the methods `log_prob(actions)` and `entropy()`, and `batch.old_logp_n` is log pi_old(a|s).
        If `objective` is "clip", it is `clipped_loss` at `self.step_sizes.clip_range`, which may shrink.
        Otherwise it is `kl_penalty_loss`, with `self.kl_from_old` and the weight `self.beta.value`.
        Either way, a bonus of `entropy_coef` times pi's mean entropy keeps the policy exploring.
        """
        params, pi = self.agent_params, self.actor.distribution(batch.ob_no)
        # task: ppo_update
        ratio_n = self.ratios(pi, batch)
        if params.objective == "clip":
            loss = clipped_loss(ratio_n, batch.adv_n, self.step_sizes.clip_range)
        else:
            loss = kl_penalty_loss(ratio_n, batch.adv_n, self.kl_from_old(pi, batch), self.beta.value)
        if params.entropy_coef:
            loss -= params.entropy_coef * tf.reduce_mean(pi.entropy())
        return loss
        # end task

    def actor_step(self, batch: Advantages) -> StepLogs:
        """One step of `actor.optimizer` down `actor_loss`, for all of `actor.trainable_variables`.

        `minimize` takes the step from a `tf.GradientTape`, and clips the gradient to `max_grad_norm`.
        Returns {"Actor_Loss": the loss before the step}. This is compiled, so use tf functions only.
        """
        params, actor = self.agent_params, self.actor
        # task: ppo_update
        with tf.GradientTape() as tape:
            loss = self.actor_loss(batch)
        minimize(actor.optimizer, loss, actor.trainable_variables, params.max_grad_norm, tape=tape)
        return {"Actor_Loss": loss}
        # end task

    def critic_step(self, batch: Advantages, weight: float = 1.0) -> StepLogs:
        return super().critic_step(batch, weight * self.agent_params.value_coef)

    def shared_step(self, batch: Advantages) -> StepLogs:
        """With --share_network, one network gives the policy and the value, and learns from both losses."""
        params, actor = self.agent_params, self.actor
        with tf.GradientTape() as tape, one_pass(actor.network):
            actor_loss, critic_loss = self.actor_loss(batch), self.critic_loss(batch)
            loss = actor_loss + params.value_coef * critic_loss
        minimize(actor.optimizer, loss, actor.trainable_variables, params.max_grad_norm, tape=tape)
        return {"Actor_Loss": actor_loss, "Critic_Loss": critic_loss}

    def has_moved_too_far(self, batch: Advantages) -> tf.Tensor:
        kl_n = self.kl_from_old(self.actor.distribution(batch.ob_no), batch)
        return tf.reduce_mean(kl_n) > self.agent_params.target_kl
