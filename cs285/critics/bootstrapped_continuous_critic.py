"""Actor-critic's critic, which learns V(s) from its own estimate of the next state."""

from typing import Any

import numpy as np

from cs285.configs import ACConfig
from cs285.critics.value_critic import ValueCritic
from cs285.infrastructure.engine.backend import tf
from cs285.infrastructure.engine.compiling import Compiled
from cs285.infrastructure.environments.making import resolve
from cs285.infrastructure.environments.spaces import Spaces
from cs285.infrastructure.tf_utils import NetworkBuilder, network_builder
from cs285.objectives.returns import td_targets
from cs285.objectives.shapes import Tensor


class BootstrappedContinuousCritic(ValueCritic):
    def __init__(
        self, hparams: ACConfig, *, spaces: Spaces | None = None, network: NetworkBuilder | None = None
    ) -> None:
        self.hparams, spaces = resolve(hparams, spaces)
        super().__init__(spaces, network or network_builder(hparams, spaces), hparams.learning_rate)
        self._compiled_update = Compiled(self._update)

    def update(self, ob_no: Any, next_ob_no: Any, re_n: Any, terminal_n: Any) -> float:
        """Fit V to TD targets, renewing them as it goes. Returns the last step's loss."""
        inputs = self.spaces.to_inputs(ob_no), self.spaces.to_inputs(next_ob_no)
        return float(self._compiled_update(*inputs, np.float32(re_n), np.float32(terminal_n)))

    def _update(self, ob_no: Tensor, next_ob_no: Tensor, re_n: Tensor, terminal_n: Tensor) -> Tensor:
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

    def targets(self, next_ob_no: Tensor, re_n: Tensor, terminal_n: Tensor) -> Tensor:
        return td_targets(re_n, self.values(next_ob_no), terminal_n, self.hparams.discount)
