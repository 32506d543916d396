"""Epochs of minibatch gradient steps on one network, as one compiled call."""

from collections.abc import Callable, Container, Sequence
from typing import Any

import numpy as np

from cs285.infrastructure.engine.backend import tf
from cs285.infrastructure.engine.compiling import Compiled
from cs285.infrastructure.engine.optimizers import minimize
from cs285.objectives.shapes import Tensor


class Learner:
    """Trains `owner`, a policy or a critic, on the sum of the two numbers `losses(minibatch, *numbers)`.

    They are the actor's loss and the critic's. One of them is 0 unless the network serves both.
    """

    def __init__(
        self,
        owner: Any,
        losses: Callable[..., tuple[Tensor, Tensor]],
        max_grad_norm: float | None,
        xla_rows: Container[int],
        stop: Callable[[Any], Tensor] | None = None,
    ) -> None:
        self._owner, self._losses, self._max_grad_norm, self._stop = owner, losses, max_grad_norm, stop
        self._compiled = Compiled(self._run, xla_rows)

    def fit(
        self, batch: Any, minibatches: np.ndarray, limit: int, rate: float, *numbers: float
    ) -> tuple[np.ndarray, int]:
        """A step on each of the first `limit` minibatches. Returns the mean losses and the steps taken."""
        sums, steps = self._compiled(batch, minibatches, limit, rate, numbers)
        return sums / max(steps, 1), int(steps)

    def _run(
        self, batch: Any, minibatches: Tensor, limit: Tensor, rate: Tensor, numbers: Sequence[Tensor]
    ) -> tuple[Tensor, Tensor]:
        self._owner.optimizer.learning_rate.assign(rate)
        sums, steps = tf.zeros(2), tf.constant(0)
        while steps < limit:
            minibatch = batch.rows(tf.gather(minibatches, steps))
            if self._stop is not None and self._stop(minibatch):
                break
            sums, steps = sums + self._step(minibatch, numbers), steps + 1
        return sums, steps

    def _step(self, minibatch: Any, numbers: Sequence[Tensor]) -> Tensor:
        def losses() -> Tensor:
            return tf.stack(self._losses(minibatch, *numbers))  # the gradient of a vector is that of its sum

        return minimize(self._owner.optimizer, losses, self._owner.trainable_variables, self._max_grad_norm)
