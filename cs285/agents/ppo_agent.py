"""Proximal policy optimisation: many gradient steps on each rollout, kept near the policy that acted."""

from cs285.agents.base_agent import Logs
from cs285.agents.rollout_agent import Batch, RolloutAgent
from cs285.configs import PPOConfig
from cs285.infrastructure.backend import tf
from cs285.infrastructure.compiling import Compiled
from cs285.infrastructure.optimizers import apply_gradients
from cs285.infrastructure.rollout_buffer import ScreenedBuffer
from cs285.infrastructure.tf_utils import NetworkBuilder
from cs285.objectives.policy_losses import adapted_beta, clipped_loss, kl_penalty_loss
from cs285.objectives.shapes import Tensor


class PPOAgent(RolloutAgent[PPOConfig]):
    saved = ("beta",)

    def build(self, network: NetworkBuilder | None) -> None:
        super().build(network)
        params = self.agent_params
        if params.replay_buffer_size:
            self.replay_buffer = ScreenedBuffer(
                params.replay_buffer_size, params.replace_probability, self.rng
            )
        self.beta = params.initial_beta if params.objective == "penalty" else 0.0
        # Each network has its own optimiser, rate and gradient clip.
        self._learners = [(self.actor.optimizer, self.actor.trainable_variables, params.learning_rate)]
        if not params.share_network:
            rate = params.critic_learning_rate or params.learning_rate
            self._learners.append((self.critic.optimizer, self.critic.network.trainable_variables, rate))
        self._compiled_epochs = Compiled(self._run_epochs, self._xla_rows)

    def update(self, batch: Batch) -> Logs:
        params, sizes = self.agent_params, self.step_sizes
        minibatches = self.minibatches(len(batch.adv_n))
        sums, steps = self._compiled_epochs(
            batch, minibatches, sizes.rate_factor, sizes.clip_range, self.beta
        )
        actor_loss, critic_loss = (sums / max(steps, 1)).tolist()
        logs = self.measure(batch) | {
            "Actor_Loss": actor_loss,
            "Critic_Loss": critic_loss,
            "Beta": self.beta,
            "Epochs_Run": float(params.n_epochs * steps / len(minibatches)),
            "Learning_Rate": params.learning_rate * sizes.rate_factor,
        }
        if params.objective == "penalty":
            self.beta = adapted_beta(self.beta, logs["KL"], params.penalty_target_kl)
        return logs

    def _run_epochs(
        self, batch: Batch, minibatches: Tensor, rate_factor: Tensor, clip_range: Tensor, beta: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Every epoch, as one compiled call. Returns the summed losses and the number of steps taken."""
        for optimizer, _, rate in self._learners:
            optimizer.learning_rate.assign(rate * rate_factor)
        sums, steps, target_kl = tf.zeros(2), 0, self.agent_params.target_kl
        for rows in minibatches:
            minibatch = batch.rows(rows)
            if target_kl is not None:
                _, kl_n, _ = self.compare_to_old(minibatch)
                if tf.reduce_mean(kl_n) > target_kl:
                    break
            sums += self._gradient_step(minibatch, clip_range, beta)
            steps += 1
        return sums, steps

    def _gradient_step(self, batch: Batch, clip_range: Tensor, beta: Tensor) -> Tensor:
        params = self.agent_params
        with tf.GradientTape() as tape:
            outputs = self.actor.network(batch.ob_no)
            ratio_n, kl_n, entropy_n = self.compare_to_old(batch, outputs)
            if params.objective == "clip":
                actor_loss = clipped_loss(ratio_n, batch.adv_n, clip_range)
            else:
                actor_loss = kl_penalty_loss(ratio_n, batch.adv_n, kl_n, beta)
            v_n = outputs[:, -1] if params.share_network else self.critic.values(batch.ob_no)
            critic_loss = self.value_loss(v_n, batch, clip_range)
            loss = actor_loss + params.value_coef * critic_loss
            if params.entropy_coef:
                loss -= params.entropy_coef * tf.reduce_mean(entropy_n)
        gradients = tape.gradient(loss, [variables for _, variables, _ in self._learners])
        for (optimizer, variables, _), own_gradients in zip(self._learners, gradients):  # noqa: B905 (AutoGraph)
            apply_gradients(optimizer, own_gradients, variables, params.max_grad_norm)
        return tf.stack([actor_loss, critic_loss])
