"""Stochastic policies: a network, and a head that makes a distribution of its outputs."""

from typing import Any, Self

import numpy as np

from cs285.critics.value_critic import ValueCritic
from cs285.errors import BadInput
from cs285.infrastructure.collecting.snapshots import Snapshot
from cs285.infrastructure.engine.compiling import Compiled
from cs285.infrastructure.engine.copying import NetworkCopier
from cs285.infrastructure.engine.optimizers import adam, minimize
from cs285.infrastructure.environments.spaces import Spaces
from cs285.infrastructure.tf_utils import NetworkBuilder, build_checked, build_mlp
from cs285.objectives.policy_losses import policy_gradient_loss
from cs285.objectives.returns import standardize
from cs285.objectives.shapes import Tensor
from cs285.policies.base_policy import BasePolicy
from cs285.policies.heads import Head, default_head


class MLPPolicy(BasePolicy):
    """By default a tanh MLP. `spaces`, `network` and `head` take the place of the sizes before them."""

    def __init__(
        self,
        ac_dim: int,
        ob_dim: int,
        n_layers: int,
        size: int,
        learning_rate: float = 1e-4,
        training: bool = True,
        discrete: bool = False,
        nn_baseline: bool = False,
        *,
        spaces: Spaces | None = None,
        network: NetworkBuilder | None = None,
        head: Head | None = None,
        extra_outputs: int = 0,
        adam_epsilon: float = 1e-8,
    ) -> None:
        super().__init__(spaces or Spaces.from_sizes(ob_dim, ac_dim, discrete))
        network = network or (lambda shape, outputs: build_mlp(shape[0], outputs, n_layers, size))
        self.training = training
        self.head = head or default_head(self.spaces.action)
        self.network = build_checked(network, self.spaces, self.head.num_outputs + extra_outputs)
        self.optimizer = adam(self.trainable_variables, learning_rate, adam_epsilon)
        self.baseline = ValueCritic(self.spaces, network, learning_rate) if nn_baseline else None
        self._freeze = NetworkCopier(self.network)

    @classmethod
    def for_spaces(
        cls, spaces: Spaces, network: NetworkBuilder, learning_rate: float, **options: Any
    ) -> Self:
        return cls(0, 0, 0, 0, learning_rate, spaces=spaces, network=network, **options)

    @property
    def trainable_variables(self) -> list[Tensor]:
        return [*self.network.trainable_variables, *self.head.trainable_variables]

    def parameters(self, ob_no: Tensor) -> Tensor:
        return self.head.parameters(self.network(ob_no))

    def distribution(self, ob_no: Tensor) -> Any:
        """pi(.|s), for a batch of network inputs."""
        return self.head.distribution(self.parameters(ob_no))

    def actions(self, ob_no: Tensor, deterministic: bool) -> Tensor:
        return self.distribution(ob_no).mode() if deterministic else self.distribution(ob_no).sample()

    def snapshot(self) -> Snapshot:
        return self.head.snapshot(self._freeze())


class MLPPolicyPG(MLPPolicy):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._compiled_step = Compiled(self._gradient_step)

    def update(self, observations: Any, acs_na: Any, adv_n: Any, qvals: Any = None) -> float:
        """One policy gradient step, and one of the baseline towards `qvals`. Returns the policy's loss."""
        if not self.training:
            raise BadInput("This policy was made with training=False, so it cannot be updated.")
        ob_no = self.spaces.to_inputs(observations)
        if self.baseline:
            if qvals is None:
                raise BadInput("A policy with nn_baseline needs qvals to fit its baseline to.")
            # Standardised targets suit a small network, however large the returns grow.
            self.baseline.fit(ob_no, standardize(np.asarray(qvals)))
        ac_na = self.spaces.to_action_batch(acs_na, len(ob_no))
        return float(self._compiled_step(ob_no, ac_na, np.asarray(adv_n, np.float32)))

    def run_baseline_prediction(self, obs: Any) -> np.ndarray:
        """Standardised returns, [N]."""
        if not self.baseline:
            raise BadInput("This policy was made without nn_baseline, so it has no baseline.")
        return self.baseline.forward(obs)

    def _gradient_step(self, ob_no: Tensor, ac_na: Tensor, adv_n: Tensor) -> Tensor:
        def loss() -> Tensor:
            return policy_gradient_loss(self.distribution(ob_no).log_prob(ac_na), adv_n)

        return minimize(self.optimizer, loss, self.trainable_variables)


class MLPPolicyAC(MLPPolicyPG):
    """The same gradient step, with advantages that come from the agent's critic."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.baseline:
            raise BadInput("Actor-critic's critic is its baseline, so MLPPolicyAC takes no nn_baseline.")
