"""TRPO's step: the natural gradient, scaled to a KL bound. Vectors run over all P policy weights.

Schulman et al. (2015), "Trust Region Policy Optimization".
"""

from collections.abc import Callable, Sequence

import numpy as np
import tensorflow as tf

from cs285.objectives.shapes import check_shapes


def flatten(tensors: Sequence[tf.Tensor]) -> tf.Tensor:
    return tf.concat([tf.reshape(tensor, [-1]) for tensor in tensors], axis=0)


def flat_gradient(function: Callable[[], tf.Tensor], variables: Sequence[tf.Tensor]) -> tf.Tensor:
    with tf.GradientTape() as tape:
        value = function()
    return flatten(tape.gradient(value, variables, unconnected_gradients="zero"))


def fisher_vector_product(
    mean_kl: Callable[[], tf.Tensor], variables: Sequence[tf.Tensor], v_p: tf.Tensor
) -> tf.Tensor:
    """F v, where F is the Hessian of the KL at the old policy: grad(grad(KL) . v). F is never built."""
    check_shapes(1, v_p=v_p)
    return flat_gradient(lambda: tf.reduce_sum(flat_gradient(mean_kl, variables) * v_p), variables)


def conjugate_gradient(
    times_a: Callable[[np.ndarray], np.ndarray], b_p: np.ndarray, steps: int = 10, tolerance: float = 1e-10
) -> np.ndarray:
    """Solve A x = b from x = 0, for a symmetric positive definite A known only by its products.

    Stops after `steps` products, or once the squared residual is below `tolerance`.
    """
    check_shapes(1, b_p=b_p)
    # task: conjugate_gradient
    x_p, residual_p, direction_p = np.zeros_like(b_p), b_p, b_p
    squared_residual = residual_p @ residual_p
    for _ in range(steps):
        if squared_residual < tolerance:
            break
        product_p = times_a(direction_p)
        step_size = squared_residual / (direction_p @ product_p)
        x_p = x_p + step_size * direction_p
        residual_p = residual_p - step_size * product_p
        previous, squared_residual = squared_residual, residual_p @ residual_p
        direction_p = residual_p + squared_residual / previous * direction_p
    return x_p
    # end task


def step_to_kl_bound(direction_p: np.ndarray, fisher_direction_p: np.ndarray, max_kl: float) -> np.ndarray:
    """The multiple s of a direction at which KL's quadratic model, s . F s / 2, equals `max_kl`."""
    curvature = direction_p @ fisher_direction_p
    return direction_p * np.sqrt(2 * max_kl / curvature) if curvature > 0 else np.zeros_like(direction_p)


def line_search(is_good: Callable[[float], bool], tries: int, shrink: float = 0.8) -> float:
    """The first of 1, shrink, shrink^2, ... that `is_good`, or 0 if none is."""
    return next((shrink**k for k in range(tries) if is_good(shrink**k)), 0.0)
