"""PPO's and TRPO's presets, as changes to their defaults."""

from typing import Any

from cs285.configs.families import IMAGES, Family, task_of

Values = dict[str, Any]

NAMED: dict[str, Values] = {
    "default": {},
    "continuous_control": dict(use_sde=True, log_std_init=-2.0),
    "atari_discrete": dict(
        num_timesteps=10_000_000,
        learning_rate=2.5e-4,
        adam_epsilon=1e-5,
        num_envs=8,
        n_steps=128,
        batch_size=256,
        n_epochs=4,
        clip_range=0.1,
        entropy_coef=0.01,
    ),
    "lunarlander": dict(
        num_timesteps=500_000,
        batch_size=2048,
        learning_rate=2.5e-4,
        final_lr_factor=0.0,
        adam_epsilon=1e-5,
        target_kl=0.03,
    ),
    "pendulum_gae": dict(
        num_timesteps=2_000_000,
        size=256,
        activation="relu",
        gaussian_head="state_dependent",
        learning_rate=2e-5,
        n_steps=128,
        batch_size=128,
        n_epochs=8,
        value_target="td",
        max_grad_norm=None,
        dont_standardize_advantages=True,
        reward_shift=8.1,
        scalar_log_freq=2000,
        eval_freq=2000,
    ),
    "pendulum_replay": dict(
        num_timesteps=200_000,
        n_layers=1,
        size=200,
        critic_n_layers=2,
        activation="relu",
        gaussian_head="state_dependent",
        learning_rate=4e-5,
        critic_learning_rate=6e-5,
        replay_buffer_size=1000,
        replace_probability=1 / 3,
        n_steps=1000,
        batch_size=32,
        n_epochs=5,
        discount=0.9,
        clip_range=0.1,
        value_loss="huber",
        dont_standardize_advantages=True,
        reward_shift=8.0,
        standardize_rewards=True,
    ),
}

NORMALIZED: Values = dict(normalize_observations=True, normalize_rewards=True)
VECTOR: Values = NORMALIZED | dict(
    num_envs=8, n_steps=250, batch_size=125, learning_rate=1e-3, final_lr_factor=0.02
)
# One for all games.
ATARI: Values = NAMED["atari_discrete"] | dict(
    num_timesteps=2_500_000,
    halve_images=True,
    frame_differences=True,
    cnn="tiny",
    size=256,
    num_envs=16,
    n_steps=64,
    batch_size=128,
    n_epochs=3,
    learning_rate=6e-4,
    final_lr_factor=0.02,
    clip_range=0.2,
    discount=0.98,
    gae_lambda=0.9,
    scalar_log_freq=100_000,
    eval_freq=100_000,
)
PPO_BY_FAMILY: dict[Family, Values] = {
    "discrete": VECTOR,
    "continuous": VECTOR | dict(scale_actions=True, log_std_init=-0.5),
    "pixels": NAMED["atari_discrete"] | dict(num_timesteps=1_000_000, scale_actions=True),
    "atari": ATARI,
    "mixed": NAMED["atari_discrete"] | NORMALIZED | dict(num_timesteps=300_000, scale_actions=True),
}
LANDER: Values = dict(discount=0.999, gae_lambda=0.98, n_epochs=8, batch_size=250)
SHORT: Values = dict(scalar_log_freq=10_000, eval_freq=10_000)
PPO_BY_ENV: dict[str, Values] = {
    "CartPole": SHORT | dict(num_timesteps=100_000),
    # Normalised, a rare state's one-hot entry would be huge.
    "Taxi": dict(
        num_timesteps=400_000,
        normalize_observations=False,
        discount=0.95,
        learning_rate=3e-3,
        entropy_coef=0.01,
        n_epochs=6,
        batch_size=250,
    ),
    "Acrobot": dict(num_timesteps=300_000),
    "Pendulum": SHORT
    | dict(
        num_timesteps=100_000,
        n_steps=125,
        discount=0.95,
        gae_lambda=0.9,
        learning_rate=1.5e-3,
        log_std_init=0.0,
    ),
    "LunarLander": LANDER | dict(entropy_coef=0.005),
    "LunarLanderContinuous": LANDER | dict(log_std_init=-1.0, discount=0.995, n_epochs=10),
    # Only a long, smooth push finds the flag, and scaled rewards would clip away its rare prize.
    "MountainCarContinuous": dict(
        num_timesteps=200_000,
        num_envs=16,
        n_steps=500,
        batch_size=250,
        discount=0.999,
        gae_lambda=1.0,
        use_sde=True,
        log_std_init=-2.0,
        normalize_rewards=False,
    ),
    "BipedalWalker": dict(
        num_timesteps=3_000_000, size=128, discount=0.995, learning_rate=5e-4, n_steps=500, batch_size=250
    ),
    # With less noise, a hopper may resolve for standing still.
    "Hopper": dict(n_steps=500, batch_size=250, discount=0.995, learning_rate=5e-4, log_std_init=0.0),
    "Walker2d": dict(learning_rate=4e-4, log_std_init=-1.0),
    "HalfCheetah": dict(discount=0.98, gae_lambda=0.92, learning_rate=5e-4, log_std_init=-1.0),
}

TRPO_VECTOR: Values = NORMALIZED | dict(num_envs=8, n_steps=500, batch_size=125, learning_rate=1e-3)
TRPO_BY_ENV: dict[str, Values] = {
    "CartPole": dict(num_timesteps=200_000),
    "Hopper": dict(discount=0.995, gae_lambda=0.97, n_epochs=5, batch_size=250),
}


def inputs_for(family: Family, *, shared: bool = True) -> Values:
    """Images get the Nature CNN, and Atari its stack of four frames."""
    if family not in IMAGES:
        return {}
    cnn = dict(n_layers=1, size=512, activation="relu", scalar_log_freq=50_000, eval_freq=50_000)
    history = dict(frame_history_len=4) if family == "atari" else {}
    return cnn | history | (dict(share_network=True) if shared else {})


def tuned_ppo(env_name: str, family: Family) -> Values:
    return inputs_for(family) | PPO_BY_FAMILY[family] | PPO_BY_ENV.get(task_of(env_name), {})


def tuned_trpo(env_name: str, family: Family) -> Values:
    if family in IMAGES:
        return (
            dict(num_envs=8, n_steps=128, n_epochs=3)
            | (NORMALIZED if family == "mixed" else {})
            | inputs_for(family, shared=False)
        )
    scaled = dict(scale_actions=True, log_std_init=-0.5) if family == "continuous" else {}
    return TRPO_VECTOR | scaled | TRPO_BY_ENV.get(task_of(env_name), {})
