"""What a policy minimises. `logp_n` is log pi(a|s), and `ratio_n` is pi(a|s) / pi_old(a|s).

The policy gradient is from Williams (1992), "Simple Statistical Gradient-Following Algorithms for
Connectionist Reinforcement Learning".
The rest is from Schulman et al. (2017), "Proximal Policy Optimization Algorithms".
"""

import tensorflow as tf

from cs285.objectives.shapes import check_shapes

MIN_BETA, MAX_BETA = 1e-4, 10.0


def policy_gradient_loss(logp_n: tf.Tensor, adv_n: tf.Tensor) -> tf.Tensor:
    """The sum over steps of -log pi(a|s) A, whose gradient is the policy gradient's negative."""
    check_shapes(1, logp_n=logp_n, adv_n=adv_n)
    # task: pg_loss
    return -tf.reduce_sum(logp_n * adv_n)
    # end task


def surrogate_objective(ratio_n: tf.Tensor, adv_n: tf.Tensor) -> tf.Tensor:
    """mean(r A): the new policy's gain over the old, as far as the old one's data can tell."""
    check_shapes(1, ratio_n=ratio_n, adv_n=adv_n)
    return tf.reduce_mean(ratio_n * adv_n)


def clipped_loss(ratio_n: tf.Tensor, adv_n: tf.Tensor, clip_range: tf.Tensor) -> tf.Tensor:
    """-mean(min(r A, clip(r, 1 - e, 1 + e) A)): moving r far from 1 earns nothing more."""
    check_shapes(1, ratio_n=ratio_n, adv_n=adv_n)
    # task: clipped_objective
    clipped_n = tf.clip_by_value(ratio_n, 1.0 - clip_range, 1.0 + clip_range)
    return -tf.reduce_mean(tf.minimum(ratio_n * adv_n, clipped_n * adv_n))
    # end task


def kl_penalty_loss(ratio_n: tf.Tensor, adv_n: tf.Tensor, kl_n: tf.Tensor, beta: tf.Tensor) -> tf.Tensor:
    """-(mean(r A) - beta mean(KL(old, new)))."""
    check_shapes(1, ratio_n=ratio_n, adv_n=adv_n, kl_n=kl_n)
    # task: kl_penalty
    return beta * tf.reduce_mean(kl_n) - surrogate_objective(ratio_n, adv_n)
    # end task


def adapted_beta(beta: float, kl: float, target_kl: float) -> float:
    """The next penalty weight: doubled above 1.5 x target, halved below target / 1.5, within its limits."""
    # task: adapt_beta
    if kl > 1.5 * target_kl:
        return min(2 * beta, MAX_BETA)
    if kl < target_kl / 1.5:
        return max(beta / 2, MIN_BETA)
    return beta
    # end task
