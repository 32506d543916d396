"""What a critic minimises, and the targets of Q-learning. Losses are per step: [N] -> [N].

DQN: Mnih et al. (2015), "Human-Level Control through Deep Reinforcement Learning".
Double Q: van Hasselt et al. (2016), "Deep Reinforcement Learning with Double Q-Learning".
Dueling: Wang et al. (2016), "Dueling Network Architectures for Deep Reinforcement Learning".
The clipped value loss: Engstrom et al. (2020), "Implementation Matters in Deep Policy Gradients".
"""

import tensorflow as tf

from cs285.objectives.returns import td_targets
from cs285.objectives.shapes import check_shapes


def squared_errors(v_n: tf.Tensor, target_n: tf.Tensor) -> tf.Tensor:
    check_shapes(1, v_n=v_n, target_n=target_n)
    return tf.square(v_n - target_n)


def huber_loss(x: tf.Tensor, delta: float = 1.0) -> tf.Tensor:
    """For each error x: x^2 / 2 within +-delta, and the tangent line beyond, so outliers pull gently."""
    # task: huber_loss
    size = tf.abs(x)
    return tf.where(size < delta, 0.5 * tf.square(x), delta * (size - 0.5 * delta))
    # end task


def huber_errors(v_n: tf.Tensor, target_n: tf.Tensor) -> tf.Tensor:
    check_shapes(1, v_n=v_n, target_n=target_n)
    return huber_loss(v_n - target_n)


def clipped_value_errors(
    v_n: tf.Tensor, old_v_n: tf.Tensor, target_n: tf.Tensor, clip_range: tf.Tensor
) -> tf.Tensor:
    """Half the larger of two squared errors: V's, and that of V held within +-e of the old value."""
    check_shapes(1, v_n=v_n, old_v_n=old_v_n, target_n=target_n)
    # task: clipped_value_loss
    held_n = old_v_n + tf.clip_by_value(v_n - old_v_n, -clip_range, clip_range)
    return 0.5 * tf.maximum(squared_errors(v_n, target_n), squared_errors(held_n, target_n))
    # end task


def value_of_actions(q_na: tf.Tensor, ac_n: tf.Tensor) -> tf.Tensor:
    """Q(s, a) for one action per row. [N, A], [N] -> [N]."""
    check_shapes(2, q_na=q_na)
    return tf.reduce_sum(q_na * tf.one_hot(ac_n, q_na.shape[1]), axis=1)


def dueling_q_values(outputs: tf.Tensor) -> tf.Tensor:
    """Q = V + A - mean(A), from one advantage per action followed by V. [N, A + 1] -> [N, A]."""
    adv_na, v_n1 = outputs[:, :-1], outputs[:, -1:]
    return v_n1 + adv_na - tf.reduce_mean(adv_na, axis=1, keepdims=True)


def dqn_targets(
    re_n: tf.Tensor, next_target_q_na: tf.Tensor, terminal_n: tf.Tensor, discount: tf.Tensor
) -> tf.Tensor:
    """The TD target in which s' is worth max_a Q_target(s', a). No gradient flows into it. -> [N]."""
    check_shapes(2, next_target_q_na=next_target_q_na)
    # task: dqn_target
    next_v_n = tf.reduce_max(next_target_q_na, axis=1)
    return tf.stop_gradient(td_targets(re_n, next_v_n, terminal_n, discount))
    # end task


def double_q_targets(
    re_n: tf.Tensor,
    next_online_q_na: tf.Tensor,
    next_target_q_na: tf.Tensor,
    terminal_n: tf.Tensor,
    discount: tf.Tensor,
) -> tf.Tensor:
    """As `dqn_targets`, but the online network picks the action that the target network values.

    A max over noisy estimates is too high on average. Two networks seldom err the same way.
    """
    check_shapes(2, next_online_q_na=next_online_q_na, next_target_q_na=next_target_q_na)
    # task: double_q
    next_v_n = value_of_actions(next_target_q_na, tf.argmax(next_online_q_na, axis=1))
    return tf.stop_gradient(td_targets(re_n, next_v_n, terminal_n, discount))
    # end task
