"""Answers as students write them: wrong ones with a phrase that the hint must hold, and right ones.

An edit is (old, new) text within the task's own solution, or whole new code.
"""

WRONG = [
    ("episode_collection", ("        ob = next_ob\n", ""), "never moves on"),
    ("episode_collection", ("    obs.append(ob)", "    obs.append(next_ob)"), "from after the step"),
    ("episode_collection", ("next_obs.append(next_ob)", "next_obs.append(ob)"), "as the next one"),
    ("episode_collection", ("max_path_length + 1", "max_path_length + 2"), "Off by one"),
    ("episode_collection", ("max_path_length + 1", "max_path_length"), "Off by one"),
    (
        "episode_collection",
        ("terminals.append(terminal)", "terminals.append(terminal or truncated)"),
        "not terminal",
    ),
    ("episode_collection", (", truncated=cut_offs", ""), "marked truncated"),
    ("episode_collection", ("if terminal or truncated", "if terminal"), "was truncated"),
    ("episode_collection", ("acs.append(ac)", "acs.append(policy.get_action(ob[None])[0])"), "sample twice"),
    ("episode_collection", ("ob[None]", "ob"), "batch of one"),
    ("episode_return", "return np.full(len(re_t), re_t.sum())", "do not discount"),
    ("episode_return", ("np.arange(len(re_t),", "np.arange(1, len(re_t) + 1,"), "Off by one"),
    ("episode_return", ("weights * re_t", "weights[::-1] * re_t"), "backwards"),
    ("episode_return", ("np.full(len(re_t),", "np.full_like(re_t,"), "rounded"),
    ("episode_return", ("np.full(len(re_t),", "("), "once for each step"),
    ("reward_to_go", "return np.cumsum((discount ** np.arange(len(re_t)) * re_t)[::-1])[::-1]", "not from t"),
    ("reward_to_go", ("q_t[::-1]", "q_t"), "reverse order"),
    ("reward_to_go", ("discount * ", ""), "do not discount"),
    (
        "reward_to_go",
        ("reward + discount * still_to_come", "discount * (reward + still_to_come)"),
        "Off by one",
    ),
    ("reward_to_go", ("q_t[::-1])", "q_t[::-1], re_t.dtype)"), "rounded"),
    (
        "reward_to_go",
        "w = discount ** np.arange(len(re_t))\nreturn np.cumsum((w * re_t)[::-1])[::-1] / w",
        "underflows",
    ),
    ("reward_to_go", ("return np.array", "np.array"), "None"),
    ("baseline", ("q_n.std()", "q_n.var()"), "variance"),
    ("baseline", (" + q_n.mean()", ""), "Add the returns' mean"),
    ("baseline", ("q_n - self", "q_n + self"), "You add the baseline"),
    ("baseline", ("q_n - self", "q_n[:, None] - self"), "broadcast"),
    ("pg_loss", ("-tf", "tf"), "sign"),
    ("pg_loss", ("reduce_sum", "reduce_mean"), "mean"),
    ("pg_loss", ("logp_n *", "logp_n[:, None] *"), "broadcast"),
    ("pg_loss", ("logp_n *", "tf.exp(logp_n) *"), "logarithm"),
    ("pg_loss", ("logp_n *", "tf.stop_gradient(logp_n) *"), "No gradient"),
    ("pg_loss", "import numpy as np\nreturn -np.sum(logp_n * adv_n)", "cannot compile"),
    ("critic_targets", (" * (1.0 - terminal_n)", ""), "mask is missing"),
    ("critic_targets", ("1.0 - terminal_n", "terminal_n"), "inverted"),
    ("critic_targets", ("discount * ", ""), "do not discount"),
    ("critic_targets", ("re_n + discount * next_v_n", "(re_n + discount * next_v_n)"), "mask the reward"),
    ("critic_targets", ("re_n +", "re_n[:, None] +"), "broadcast"),
    ("critic_targets", "return np.where(terminal_n, re_n, re_n + discount * next_v_n)", "cannot compile"),
    ("critic_schedule", ("self.targets(next_ob_no", "self.targets(ob_no"), "current observations"),
    (
        "critic_schedule",
        ("(ob_no, target_n)", "(ob_no, self.targets(next_ob_no, re_n, terminal_n))"),
        "every step",
    ),
    ("critic_schedule", ("hparams.num_target_updates", "1"), "one round"),
    (
        "critic_schedule",
        "y = self.targets(next_ob_no, re_n, terminal_n)\nfor _ in range(6):\n    loss = self.gradient_step(ob_no, y)\nreturn loss",
        "never renew",
    ),
    ("critic_schedule", ("(ob_no, target_n)", "(ob_no, target_n.numpy())"), "cannot compile"),
    ("ac_advantage", (" - v_n", ""), "Subtract V(s)"),
    ("ac_advantage", "return v_n - td_targets(re_n, next_v_n, terminal_n, discount)", "sign"),
    ("ac_advantage", "return td_targets(re_n, v_n, terminal_n, discount) - next_v_n", "swapped"),
    ("ac_advantage", "return re_n + discount * next_v_n - v_n", "mask is missing"),
    ("epsilon_greedy", ("argmax", "argmin"), "worst action"),
    ("epsilon_greedy", ("< epsilon", "> epsilon"), "reversed"),
    ("epsilon_greedy", ("q_na.shape[1]", "q_na.shape[1] - 1"), "last action"),
    ("epsilon_greedy", ("rng.random(len(ac_n))", "np.full(len(ac_n), rng.random())"), "One coin"),
    ("epsilon_greedy", ("rng.integers", "np.random.randint"), "`rng`"),
    ("epsilon_greedy", ("argmax", "max"), "integer actions"),
    ("dqn_target", ("reduce_max", "reduce_min"), "min over actions"),
    ("dqn_target", (", axis=1)", ") * tf.ones_like(re_n)"), "whole batch"),
    ("dqn_target", ("tf.stop_gradient", ""), "stop_gradient"),
    ("dqn_target", ("next_v_n, terminal_n", "next_v_n, 0 * terminal_n"), "mask is missing"),
    ("dqn_target", ("axis=1", "axis=1, keepdims=True"), "shape"),
    (
        "double_q",
        ("next_target_q_na, tf.argmax(next_online", "next_online_q_na, tf.argmax(next_target"),
        "swapped",
    ),
    ("double_q", ("argmax(next_online", "argmax(next_target"), "plain DQN"),
    ("double_q", ("(next_target_q_na", "(next_online_q_na"), "both picks and values"),
    ("double_q", ("tf.stop_gradient", ""), "stop_gradient"),
    ("huber_loss", ("size < delta", "x < delta"), "absolute value"),
    ("huber_loss", (" - 0.5 * delta", ""), "do not meet"),
    ("huber_loss", ("size < delta", "size > delta"), "swapped"),
    ("huber_loss", ("delta * (size", "(size"), "slope"),
    ("huber_loss", ("return tf.where", "import numpy as np\n    return np.where"), "cannot compile"),
    ("target_network", ("target.assign(online)", "online.assign(target)"), "wrong way round"),
    ("target_network", ("target.assign(online)", "target = online"), "Nothing was copied"),
    ("target_network", "self.target_network = self.q_network", "one network"),
    ("target_network", (".weights", ".trainable_weights"), "trainable"),
    ("gae", ("delta if last else ", ""), "across the end"),
    ("gae", ("gae_lambda * ", ""), "lambda is missing"),
    ("gae", ("discount * ", ""), "discount is missing"),
    ("gae", ("adv_n[::-1]", "adv_n"), "reverse order"),
    ("gae", ("last_n[::-1]", "np.roll(last_n, -1)[::-1]"), "Off by one"),
    ("gae", ("[::-1]", ""), "forwards in time"),
    ("clipped_objective", ("tf.minimum", "tf.maximum"), "max of the two"),
    ("clipped_objective", ("-tf.reduce", "tf.reduce"), "sign"),
    ("clipped_objective", ("(ratio_n * adv_n,", "(clipped_n * adv_n,"), "only the clipped"),
    (
        "clipped_objective",
        ("(ratio_n * adv_n, clipped_n * adv_n)", "(ratio_n, clipped_n) * adv_n"),
        "after multiplying",
    ),
    ("clipped_objective", ("1.0 - clip_range, 1.0 + ", "-clip_range, "), "[-e, e]"),
    ("clipped_value_loss", ("tf.maximum", "tf.minimum"), "min of the two"),
    ("clipped_value_loss", ("0.5 * ", ""), "1/2"),
    (
        "clipped_value_loss",
        ("old_v_n + tf.clip_by_value(v_n - old_v_n", "tf.clip_by_value(v_n"),
        "value itself",
    ),
    ("kl_penalty", ("return beta", "return -beta"), "you reward KL"),
    ("kl_penalty", ("beta * ", ""), "beta is missing"),
    ("kl_penalty", ("(kl_n)", "(tf.stop_gradient(kl_n))"), "No gradient"),
    (
        "adapt_beta",
        "return beta / 2 if kl > 1.5 * target_kl else 2 * beta if kl < target_kl / 1.5 else beta",
        "swapped",
    ),
    ("adapt_beta", ("min(2 * beta, MAX_BETA)", "2 * beta"), "Cap beta"),
    ("adapt_beta", ("max(beta / 2, MIN_BETA)", "beta / 2"), "MIN_BETA"),
    ("conjugate_gradient", (" + squared_residual / previous * direction_p", ""), "steepest descent"),
    ("conjugate_gradient", ("range(steps)", "range(steps + 1)"), "Off by one"),
    ("conjugate_gradient", ("< tolerance", "< 0"), "tolerance"),
    ("conjugate_gradient", ("residual_p = residual_p - ", "residual_p -= "), "in place"),
]

RIGHT = [
    (
        "episode_collection",
        """
steps, pictures, over = [], [], False
while not over:
    pictures += [env.render()] if render else []
    (ac,) = policy.get_action(np.array([ob]))
    next_ob, reward, ended, cut, _ = env.step(ac)
    cut = cut or len(steps) + 1 >= max_path_length
    steps.append((ob, ac, reward, next_ob, ended, cut))
    ob, over = next_ob, ended or cut
o, a, r, n, d, c = map(np.array, zip(*steps))
return Path(o, pictures, a, r, n, d, truncated=c)""",
    ),
    ("episode_return", "return [sum(discount**t * r for t, r in enumerate(re_t))] * len(re_t)"),
    (
        "reward_to_go",
        "return [sum(discount**k * r for k, r in enumerate(re_t[t:])) for t in range(len(re_t))]",
    ),
    (
        "reward_to_go",
        "return np.array([np.polyval(re_t[t:][::-1], discount) for t in range(len(re_t))], np.float32)",
    ),
    (
        "baseline",
        ("prediction_n * q_n.std() + q_n.mean()", "np.mean(q_n) + (np.std(q_n) + 1e-8) * prediction_n"),
    ),
    ("pg_loss", "return tf.tensordot(-logp_n, tf.stop_gradient(adv_n), 1)"),
    ("critic_targets", "return re_n + discount * (next_v_n - terminal_n * next_v_n)"),
    (
        "critic_schedule",
        """
every = hparams.num_grad_steps_per_target_update
for step in range(hparams.num_target_updates * every):
    if step % every == 0:
        y = re_n + hparams.discount * (1 - terminal_n) * self.values(next_ob_no)
    loss = self.gradient_step(ob_no, y)
return loss""",
    ),
    ("ac_advantage", "return np.where(terminal_n, re_n, re_n + discount * next_v_n) - v_n"),
    (
        "epsilon_greedy",
        "n, a = q_na.shape\nreturn np.where(rng.uniform(size=n) >= epsilon, np.argmax(q_na, -1), rng.choice(a, n))",
    ),
    (
        "dqn_target",
        "return re_n + (1 - terminal_n) * discount * tf.reduce_max(tf.stop_gradient(next_target_q_na), -1)",
    ),
    (
        "double_q",
        (
            "value_of_actions(next_target_q_na, tf.argmax(next_online_q_na, axis=1))",
            "tf.gather(next_target_q_na, tf.argmax(next_online_q_na, 1), batch_dims=1)",
        ),
    ),
    ("huber_loss", "inner = tf.minimum(tf.abs(x), delta)\nreturn inner**2 / 2 + delta * (tf.abs(x) - inner)"),
    ("target_network", "self.target_network.set_weights(self.q_network.get_weights())"),
    (
        "gae",
        """
adv = np.zeros(len(delta_n) + 1)
for t in reversed(range(len(delta_n))):
    adv[t] = delta_n[t] + discount * gae_lambda * (1 - last_n[t]) * adv[t + 1]
return adv[:-1]""",
    ),
    (
        "clipped_objective",
        "bound = adv_n + clip_range * tf.abs(adv_n)\nreturn tf.reduce_mean(tf.maximum(-ratio_n * adv_n, -bound))",
    ),
    (
        "clipped_value_loss",
        "held = tf.clip_by_value(v_n, old_v_n - clip_range, old_v_n + clip_range)\n"
        "return tf.maximum((v_n - target_n) ** 2, (held - target_n) ** 2) / 2",
    ),
    ("kl_penalty", "return -tf.reduce_mean(ratio_n * adv_n - beta * kl_n)"),
    (
        "adapt_beta",
        "factor = 2.0 ** (int(kl >= 1.5 * target_kl) - int(1.5 * kl <= target_kl))\n"
        "return sorted([MIN_BETA, beta * factor, MAX_BETA])[1]",
    ),
    (
        "conjugate_gradient",
        """
x = np.zeros(len(b_p))
r = b_p - times_a(x)
p, k = r.copy(), 0
while k < steps and np.dot(r, r) >= tolerance:
    ap = times_a(p)
    alpha = np.dot(r, p) / np.dot(p, ap)
    x += alpha * p
    r -= alpha * ap
    p, k = r - np.dot(r, ap) / np.dot(p, ap) * p, k + 1
return x""",
    ),
]
