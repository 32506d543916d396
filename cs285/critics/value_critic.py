"""Critics of states: V(s)."""

from typing import Any

import numpy as np

from cs285.critics.base_critic import BaseCritic
from cs285.infrastructure.engine.backend import tf
from cs285.infrastructure.engine.compiling import Compiled
from cs285.infrastructure.engine.optimizers import adam, minimize
from cs285.infrastructure.environments.spaces import Spaces
from cs285.infrastructure.tf_utils import NetworkBuilder, build_checked
from cs285.objectives.shapes import Tensor
from cs285.objectives.value_losses import squared_errors


class StateCritic(BaseCritic):
    """Reads V(s) off a network's last output. On its own, it serves a network that the policy owns."""

    def __init__(self, spaces: Spaces, network: Any) -> None:
        super().__init__(spaces)
        self._network = network
        self._compiled_values = Compiled(self.values)

    def values(self, ob_no: Tensor) -> Tensor:
        return self._network(ob_no)[:, -1]

    def forward(self, ob: Any) -> np.ndarray:
        return np.asarray(self._compiled_values(self.spaces.to_inputs(ob)))


class ValueCritic(StateCritic):
    """A critic with a network and an optimiser of its own."""

    def __init__(
        self, spaces: Spaces, network: NetworkBuilder, learning_rate: float, adam_epsilon: float = 1e-8
    ) -> None:
        self.network = build_checked(network, spaces, 1)
        self.optimizer = adam(self.network.trainable_variables, learning_rate, adam_epsilon)
        self._compiled_step = Compiled(self.gradient_step)
        super().__init__(spaces, self.network)

    @property
    def trainable_variables(self) -> list[Tensor]:
        return list(self.network.trainable_variables)

    def fit(self, ob_no: np.ndarray, target_n: np.ndarray) -> float:
        return float(self._compiled_step(ob_no, target_n))

    def gradient_step(self, ob_no: Tensor, target_n: Tensor) -> Tensor:
        """One step on the mean squared error. Returns that error."""

        def loss() -> Tensor:
            # The halves are independent, so TensorFlow runs them on two cores. The first has a
            # spare row, because a convolution cannot take an empty batch.
            half = tf.shape(ob_no)[0] // 2
            v_n = tf.concat([self.values(ob_no[: half + 1])[:half], self.values(ob_no[half:])], axis=0)
            return tf.reduce_mean(squared_errors(v_n, target_n))

        return minimize(self.optimizer, loss, self.trainable_variables)
