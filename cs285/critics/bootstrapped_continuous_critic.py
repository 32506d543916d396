"""Actor-critic's critic, which learns V(s) from its own estimate of the next state."""

import numpy as np
from numpy.typing import ArrayLike

from cs285.configs import ACConfig
from cs285.critics.value_critic import ValueCritic
from cs285.infrastructure.engine import compiled, tf
from cs285.infrastructure.environments.making import resolve
from cs285.infrastructure.environments.spaces import Spaces
from cs285.infrastructure.tf_utils import NetworkBuilder, network_builder
from cs285.objectives.returns import td_targets
from cs285.objectives.shapes import Array


class BootstrappedContinuousCritic(ValueCritic):
    def __init__(
        self, hparams: ACConfig, *, spaces: Spaces | None = None, network: NetworkBuilder | None = None
    ) -> None:
        self.hparams, spaces = resolve(hparams, spaces)
        super().__init__(spaces, network or network_builder(hparams, spaces), hparams.learning_rate)

    def update(
        self, ob_no: ArrayLike, next_ob_no: ArrayLike, re_n: ArrayLike, terminal_n: ArrayLike
    ) -> float:
        """Fit V to TD targets, renewing them as it goes. Returns the last step's loss."""
        inputs = self.spaces.to_inputs(ob_no), self.spaces.to_inputs(next_ob_no)
        return float(self._update(*inputs, np.asarray(re_n, np.float32), np.asarray(terminal_n, np.float32)))

    @compiled
    def _update(self, ob_no: Array, next_ob_no: Array, re_n: Array, terminal_n: Array) -> Array:
        """`num_target_updates` rounds: new `targets`, then a `gradient_step` towards them, taken
        `num_grad_steps_per_target_update` times. Returns the last step's loss.

        This is compiled as a whole, and loops over `tf.range` run inside TensorFlow.
        """
        hparams, loss = self.hparams, tf.constant(0.0)
        # task: critic_schedule
        for _ in tf.range(hparams.num_target_updates):
            # Each renewal carries reward one step further back. In between, the targets stand still.
            target_n = self.targets(next_ob_no, re_n, terminal_n)
            for _ in tf.range(hparams.num_grad_steps_per_target_update):
                loss = self.gradient_step(ob_no, target_n)
        return loss
        # end task

    def targets(self, next_ob_no: Array, re_n: Array, terminal_n: Array) -> Array:
        return td_targets(re_n, self.values(next_ob_no), terminal_n, self.hparams.discount)
