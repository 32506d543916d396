"""Trust region policy optimisation: one natural gradient step per rollout, as long as a KL bound allows."""

import numpy as np

from cs285.agents.on_policy_agent import Advantages, OnPolicyAgent
from cs285.configs import TRPOConfig
from cs285.infrastructure.engine import Logs, compiled, for_each, tf
from cs285.infrastructure.replay_buffer.batches import Rollout
from cs285.infrastructure.tf_utils import check_trainable
from cs285.objectives import trust_region
from cs285.objectives.policy_losses import surrogate_objective
from cs285.objectives.shapes import Array


class TRPOAgent(OnPolicyAgent[TRPOConfig]):
    def train(self, rollout: Rollout) -> Logs:
        params, batch = self.agent_params, self.with_advantages(rollout)

        def damped_fisher_times(v_p: np.ndarray) -> np.ndarray:
            return self.fisher_times(batch, v_p) + params.cg_damping * v_p

        # 1. The natural gradient, F^-1 g: the steepest way up when distance is measured in KL.
        gradient_p = self.gradient(batch).astype(np.float64)
        direction_p = trust_region.conjugate_gradient(damped_fisher_times, gradient_p, params.cg_steps)
        # 2. The longest step along it that the quadratic model of KL allows.
        step_p = trust_region.step_to_kl_bound(direction_p, damped_fisher_times(direction_p), params.max_kl)
        # 3. That is only a model, so shorten the step until it truly gains and truly keeps the bound.
        start_p = trust_region.flatten(self.actor.trainable_variables).numpy()
        old_gain, _ = self.gain_and_kl(batch)

        def is_good(fraction: float) -> bool:
            self._set_weights(start_p + fraction * step_p)
            gain, kl = self.gain_and_kl(batch)
            return bool(gain > old_gain and kl <= params.max_kl)

        fraction = trust_region.line_search(is_good, params.line_search_steps)
        self._set_weights(start_p + fraction * step_p)
        # 4. Fit the critic by ordinary minibatch steps.
        logs = for_each(batch.epochs(params.n_epochs, params.batch_size, self.rng), self.critic_step)
        loss = -float(self.gain_and_kl(batch)[0])
        return (
            logs
            | self.measure(batch)
            | {"Actor_Loss": loss, "Step_Fraction": fraction, "Epochs_Run": params.n_epochs}
        )

    @compiled
    def gain_and_kl(self, batch: Advantages) -> tuple[Array, Array]:
        pi = self.actor.distribution(batch.ob_no)
        return surrogate_objective(self.ratios(pi, batch), batch.adv_n), tf.reduce_mean(
            self.kl_from_old(pi, batch)
        )

    @compiled
    def gradient(self, batch: Advantages) -> Array:
        return trust_region.flat_gradient(lambda: self.gain_and_kl(batch)[0], self.actor.trainable_variables)

    @compiled
    def fisher_times(self, batch: Advantages, v_p: Array) -> Array:
        return trust_region.fisher_vector_product(
            lambda: self.gain_and_kl(batch)[1], self.actor.trainable_variables, v_p
        )

    def _set_weights(self, weights_p: np.ndarray) -> None:
        variables = self.actor.trainable_variables
        ends = np.cumsum([np.prod(variable.shape) for variable in variables])
        for variable, values in zip(variables, np.split(weights_p, ends[:-1]), strict=True):
            variable.assign(values.reshape(variable.shape))

    def check_networks(self) -> None:
        super().check_networks()
        check_trainable(self.actor.network, takes_gradient_steps=False)
