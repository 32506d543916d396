"""Taking a gradient step."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from cs285.infrastructure.engine.backend import keras, tf
from cs285.infrastructure.schedules import Schedule
from cs285.objectives.shapes import Tensor


class OptimizerSpec(NamedTuple):
    constructor: Callable[..., Any]
    kwargs: dict[str, Any]
    lr_schedule: Schedule


class Adam(keras.optimizers.Adam):
    """Keras's Adam, with each variable updated by TensorFlow's one fused kernel instead of a dozen ops."""

    def update_step(self, gradient: Tensor, variable: Tensor, learning_rate: Tensor) -> None:
        index, step = self._get_variable_index(variable), tf.cast(self.iterations + 1, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].handle,
            v=self._velocities[index].handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=learning_rate,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=tf.convert_to_tensor(gradient),
        )


def adam(variables: Sequence[Tensor], learning_rate: float, epsilon: float = 1e-8) -> Adam:
    """Built at once, so that a checkpoint can hold its moments before the first step."""
    optimizer = Adam(learning_rate, epsilon=epsilon)
    optimizer.build(variables)
    return optimizer


def apply_gradients(
    optimizer: Any, gradients: Sequence[Tensor], variables: Sequence[Tensor], max_norm: float | None = None
) -> None:
    """One step, with the gradient as a whole scaled down to `max_norm`."""
    if any(gradient is None for gradient in gradients):  # Keras would only warn, and not learn
        raise ValueError(
            "Some weights have no gradient: the loss does not depend on them through TensorFlow."
        )
    if max_norm is not None:
        gradients, _ = tf.clip_by_global_norm(gradients, max_norm)
    optimizer.apply(gradients, variables)


def _regularized(gradients: Sequence[Tensor], variables: Sequence[Tensor]) -> list[Tensor]:
    """As if the penalties of a network's own regularisers were part of the loss."""
    result = []
    for gradient, variable in zip(gradients, variables, strict=True):
        if gradient is not None and getattr(variable, "regularizer", None):
            with tf.GradientTape() as tape:
                penalty = variable.regularizer(variable)
            gradient = tf.convert_to_tensor(gradient) + tape.gradient(penalty, variable)
        result.append(gradient)
    return result


def minimize(
    optimizer: Any, objective: Callable[[], Tensor], var_list: Sequence[Tensor], max_norm: float | None = None
) -> Tensor:
    """One step down `objective`. Returns its value before the step."""
    with tf.GradientTape() as tape:
        loss = objective()
    apply_gradients(optimizer, _regularized(tape.gradient(loss, var_list), var_list), var_list, max_norm)
    return loss


def minimize_and_clip(
    optimizer: Any, objective: Callable[[], Any], var_list: Sequence[Tensor], clip_val: float = 10
) -> Any:
    """As `minimize`, clipping each variable's gradient alone. The objective may return (loss, extras)."""
    with tf.GradientTape() as tape:
        result = objective()
    gradients = _regularized(tape.gradient(tf.nest.flatten(result)[0], var_list), var_list)
    # For one tensor this is tf.clip_by_norm, in half the passes over it.
    clipped = [g if g is None else tf.clip_by_global_norm([g], clip_val)[0][0] for g in gradients]
    apply_gradients(optimizer, clipped, var_list)
    return result
