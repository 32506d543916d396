"""Trust region policy optimisation: one natural gradient step per rollout, as long as a KL bound allows."""

import numpy as np

from cs285.agents.base_agent import Logs
from cs285.agents.on_policy_agent import Batch, OnPolicyAgent
from cs285.configs import TRPOConfig
from cs285.infrastructure.engine.backend import tf
from cs285.infrastructure.engine.compiling import Compiled
from cs285.infrastructure.tf_utils import NetworkBuilder, check_trainable
from cs285.objectives import trust_region
from cs285.objectives.policy_losses import surrogate_objective
from cs285.objectives.shapes import Tensor


class TRPOAgent(OnPolicyAgent[TRPOConfig]):
    def build(self, network: NetworkBuilder | None) -> None:
        super().build(network)
        self._variables = variables = self.actor.trainable_variables
        self._gain_and_kl = Compiled(self.gain_and_kl)
        self._gradient = Compiled(
            lambda b: trust_region.flat_gradient(lambda: self.gain_and_kl(b)[0], variables)
        )
        self._fisher_times = Compiled(
            lambda b, v_p: trust_region.fisher_vector_product(lambda: self.gain_and_kl(b)[1], variables, v_p)
        )

    def check_networks(self) -> None:
        super().check_networks()
        check_trainable(self.actor.network, takes_gradient_steps=False)

    def update(self, batch: Batch) -> Logs:
        params = self.agent_params

        def damped_fisher_times(v_p: np.ndarray) -> np.ndarray:
            return np.asarray(self._fisher_times(batch, v_p) + params.cg_damping * v_p)

        # 1. The natural gradient, F^-1 g: the steepest way up when distance is measured in KL.
        gradient_p = self._gradient(batch).astype(np.float64)
        direction_p = trust_region.conjugate_gradient(damped_fisher_times, gradient_p, params.cg_steps)
        # 2. The longest step along it that the quadratic model of KL allows.
        step_p = trust_region.step_to_kl_bound(direction_p, damped_fisher_times(direction_p), params.max_kl)
        # 3. That is only a model, so shorten the step until it truly gains and truly keeps the bound.
        start_p = trust_region.flatten(self._variables).numpy()
        old_gain, _ = self._gain_and_kl(batch)

        def is_good(fraction: float) -> bool:
            self._set_weights(start_p + fraction * step_p)
            gain, kl = self._gain_and_kl(batch)
            return bool(gain > old_gain and kl <= params.max_kl)

        fraction = trust_region.line_search(is_good, params.line_search_steps)
        self._set_weights(start_p + fraction * step_p)
        # 4. Fit the critic by ordinary minibatch steps.
        minibatches = self.minibatches(len(batch.adv_n))
        _, critic_loss = self.fit_critic(batch, minibatches, params.learning_rate, len(minibatches))
        return self.measure(batch) | {
            "Actor_Loss": -float(self._gain_and_kl(batch)[0]),
            "Critic_Loss": float(critic_loss),
            "Step_Fraction": fraction,
            "Epochs_Run": params.n_epochs,
        }

    def gain_and_kl(self, batch: Batch) -> tuple[Tensor, Tensor]:
        ratio_n, kl_n, _ = self.compare_to_old(batch)
        return surrogate_objective(ratio_n, batch.adv_n), tf.reduce_mean(kl_n)

    def _set_weights(self, weights_p: np.ndarray) -> None:
        ends = np.cumsum([np.prod(variable.shape) for variable in self._variables])
        for variable, values in zip(self._variables, np.split(weights_p, ends[:-1]), strict=True):
            variable.assign(values.reshape(variable.shape))
