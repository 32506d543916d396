"""Critics of states: V(s)."""

import numpy as np
from numpy.typing import ArrayLike

from cs285.critics.base_critic import BaseCritic
from cs285.infrastructure.engine import compiled, keras, tf
from cs285.infrastructure.engine.compiling import by_halves
from cs285.infrastructure.environments.spaces import Spaces
from cs285.infrastructure.tf_utils import NetworkBuilder, adam, build_checked, minimize
from cs285.objectives.shapes import Array
from cs285.objectives.value_losses import squared_errors


class StateCritic(BaseCritic):
    """Reads V(s) off a network's last output. On its own, it serves a network that the policy owns."""

    unsaved = ("network",)

    def __init__(self, spaces: Spaces, network: keras.Model) -> None:
        super().__init__(spaces)
        self.network = network

    @compiled
    def values(self, ob_no: Array) -> Array:
        return self.network(ob_no)[:, -1]

    def forward(self, ob: ArrayLike) -> np.ndarray:
        return self.values(self.spaces.to_inputs(ob))


class ValueCritic(StateCritic):
    """A critic with a network and an optimiser of its own."""

    saved = ("network", "optimizer")

    def __init__(
        self, spaces: Spaces, network: NetworkBuilder, learning_rate: float, adam_epsilon: float = 1e-8
    ) -> None:
        super().__init__(spaces, build_checked(network, spaces, 1))
        self.optimizer = adam(self.network.trainable_variables, learning_rate, adam_epsilon)

    @compiled
    def gradient_step(self, ob_no: Array, target_n: Array) -> Array:
        """One step on the mean squared error. Returns that error."""
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(squared_errors(by_halves(self.values, ob_no), target_n))
        minimize(self.optimizer, loss, self.network.trainable_variables, tape=tape)
        return loss
