"""Each learning setting changes the weights that a short run ends with, and does so on its own."""

import numpy as np
import pytest
from helpers import weights

from cs285.configs import CONFIGS
from cs285.configs.base import FREE_ON_RESUME

PENDULUM = dict(env_name="Pendulum-v1", ep_len=20)
PIXELS = dict(env_name="toy_envs:Match-v0", env_kwargs={"observation": "image"}, replay_buffer_size=500)
BOARD = PIXELS | dict(env_kwargs={"observation": "board"}, num_timesteps=128, network_type="cnn", size=8)
ROLLOUT = dict(preset="default", num_timesteps=256, learning_rate=0.01, **PENDULUM)

# (algorithm, the settings to start from, the changes to try one at a time)
GROUPS = [
    ("pg", {}, dict(reward_to_go=True, nn_baseline=True, dont_standardize_advantages=True, discount=0.5)),
    ("pg", {}, dict(seed=2, batch_size=150, train_batch_size=250, learning_rate=0.1, ep_len=10)),
    ("pg", {}, dict(n_layers=1, size=9, activation="relu", weight_init="he", frame_history_len=2)),
    ("pg", dict(nn_baseline=True, reward_to_go=True), dict(gae_lambda=0.5, num_agent_train_steps_per_iter=2)),
    ("ac", {}, dict(num_target_updates=3, num_grad_steps_per_target_update=3, train_batch_size=50)),
    ("ac", {}, dict(num_critic_updates_per_agent_update=2, num_actor_updates_per_agent_update=2)),
    ("ac", {}, dict(dont_standardize_advantages=True, discount=0.5)),
    ("dqn", {}, dict(double_q=True, dueling=True, n_step=3, prioritized_replay=True, num_envs=2)),
    (
        "dqn",
        {},
        dict(batch_size=8, replay_buffer_size=50, learning_starts=99, learning_freq=2, update_burst=1),
    ),
    ("dqn", {}, dict(target_update_freq=9, grad_norm_clipping=0.01, adam_epsilon=0.1, preset="tuned")),
    (
        "dqn",
        {},
        dict(epsilon_final=0.5, epsilon_steps=300, epsilon_late=0, schedule_timesteps=9000),
    ),
    ("dqn", {}, dict(num_critic_updates_per_agent_update=2, num_agent_train_steps_per_iter=2, discount=0.5)),
    ("dqn", dict(final_lr_factor=0.1), dict(final_lr_factor=0.5, lr_decay_start=0.5, lr_decay_end=0.5)),
    ("dqn", {}, dict(late_lr_factor=0.1)),
    ("dqn", dict(epsilon_final=0.9, epsilon_late=0), dict(epsilon_late_steps=300)),
    ("dqn", dict(prioritized_replay=True), dict(priority_alpha=1.0, priority_beta=0.0)),
    ("dqn", PIXELS | dict(num_timesteps=128), dict(subtract_background=True, cnn="small", halve_images=True)),
    ("dqn", PIXELS | dict(num_timesteps=128, frame_history_len=2), dict(frame_differences=True)),
    ("dqn", BOARD, dict(network_type="mlp", channels="first", observation_scale=9, pad_images=False)),
    ("ppo", ROLLOUT, dict(objective="penalty", clip_range=0.01, target_kl=1e-6, entropy_coef=0.5)),
    ("ppo", ROLLOUT, dict(gae_lambda=0.5, value_target="td", value_loss="huber", value_coef=1e-9)),
    ("ppo", ROLLOUT, dict(value_loss="clipped", dont_standardize_advantages=True, max_grad_norm=None)),
    ("ppo", ROLLOUT, dict(critic_learning_rate=0.1, critic_n_layers=1, critic_size=9, share_network=True)),
    ("ppo", ROLLOUT, dict(final_lr_factor=0.0, final_clip_factor=0.0, adam_epsilon=0.1, discount=0.5)),
    (
        "ppo",
        ROLLOUT,
        dict(gaussian_head="state_dependent", use_sde=True, log_std_init=-1, scale_actions=True),
    ),
    ("ppo", ROLLOUT, dict(reward_shift=8, standardize_rewards=True, normalize_rewards=True)),
    ("ppo", ROLLOUT, dict(normalize_observations=True, replay_buffer_size=128, activation="relu")),
    ("ppo", ROLLOUT, dict(n_steps=128, num_envs=4, batch_size=32, n_epochs=3)),
    ("ppo", ROLLOUT | dict(objective="penalty"), dict(initial_beta=5, penalty_target_kl=100)),
    ("ppo", ROLLOUT | dict(use_sde=True), dict(sde_sample_freq=4)),
    ("ppo", ROLLOUT | dict(replay_buffer_size=128), dict(replace_probability=0.3)),
    (
        "ppo",
        ROLLOUT | dict(lr_drop_at_return=-1e3, return_window=2),
        dict(lr_drop_factor=0.5, lr_drop_at_return=0, return_window=99),
    ),
    ("trpo", ROLLOUT, dict(max_kl=0.001, cg_steps=1, cg_damping=9, learning_rate=0.1)),
    ("trpo", ROLLOUT | dict(max_kl=1, cg_damping=0), dict(line_search_steps=1)),
    ("sac", {}, dict(num_critics=1, layer_norm=True, target_rate=0.5, critic_target_update_frequency=3)),
    ("sac", {}, dict(actor_update_frequency=5, init_temperature=3, target_entropy_per_action=0.6)),
    ("sac", {}, dict(final_lr_factor=1, schedule_timesteps=9000, adam_epsilon=0.1, learning_rate=0.1)),
    (
        "bc",
        dict(num_agent_train_steps_per_iter=100),
        dict(batch_size_initial=80, max_replay_buffer_size=9, final_lr_factor=1, train_batch_size=5),
    ),
    ("bc", PENDULUM, dict(scale_actions=False, normalize_observations=False, batch_size=40)),
    ("dqn", {}, dict(use_rnd=True)),
    ("ppo", dict(use_rnd=True), dict(use_rnd=False, rnd_weight=9)),
    ("explore", {}, dict(rnd_weight=9, rnd_output_size=2)),
    (
        "cql",
        {},
        dict(cql_alpha=3, target_update_freq=7, exploit_rew_shift=1, exploit_rew_scale=3, online=True),
    ),
    ("cql", dict(online=True, batch_size=100), dict(epsilon_final=1)),
    ("awac", {}, dict(awac_lambda=3, standardize_advantages=False, num_critics=1, target_rate=0.5)),
    ("iql", {}, dict(iql_expectile=0.5, discount=0.5)),
    ("mb", {}, dict(ensemble_size=2, add_sl_noise=True, learn_reward=True, discount=0.1)),
    (
        "mb",
        {},
        dict(mpc_horizon=2, mpc_num_action_sequences=9, mpc_action_sampling_strategy="random", mpc_hold=1),
    ),
    ("mb", {}, dict(cem_iterations=1, cem_num_elites=2, cem_alpha=0.5, cem_warm_start=False)),
    ("mbpo", {}, dict(mbpo_rollout_length=0, mbpo_rollouts=1, sac_n_iter=10, sac_train_batch_size=8)),
    (
        "mbpo",
        {},
        dict(sac_discount=0.5, sac_learning_rate=0.1, sac_n_layers=1, sac_size=4, sac_target_rate=0.5),
    ),
    (
        "mbpo",
        {},
        dict(sac_init_temperature=3, sac_actor_update_frequency=3, sac_critic_target_update_frequency=3),
    ),
    ("mbpo", {}, dict(sac_normalize_observations=False)),
]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "base", "changes"), GROUPS, ids=[f"{g[0]}-{'-'.join(g[2])}" for g in GROUPS]
)
def test_changes_the_weights(train, algorithm, base, changes):
    plain = weights(train(algorithm, **base).agent)
    assert np.array_equal(weights(train(algorithm, **base).agent), plain)  # so a difference means something
    for name, value in changes.items():
        assert not np.array_equal(weights(train(algorithm, **base | {name: value}).agent), plain), name


def test_no_setting_is_left_out():
    tested = {name for _, _, changes in GROUPS for name in changes}
    tested_elsewhere = FREE_ON_RESUME | {
        "env_name",
        "env_kwargs",
        "wrappers",
        "batched",
        "action_masks",
        "exp_name",
        "logdir",
        "best_by",
        "init_from",
        "do_dagger",
        "dataset",
        "expert_policy_file",
    }
    assert {name for config in CONFIGS.values() for name in config.names()} == tested | tested_elsewhere
