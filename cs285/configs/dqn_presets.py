"""DQN's presets, as changes to `DQNConfig`'s defaults."""

from typing import Any

from cs285.configs.families import IMAGES, Family, task_of

COURSE_LANDER = dict(discount=1.0)

COURSE_PIXELS = dict(
    num_timesteps=200_000_000,
    replay_buffer_size=1_000_000,
    frame_history_len=4,
    n_layers=1,
    size=512,
    learning_starts=50_000,
    learning_freq=4,
    target_update_freq=10_000,
    update_burst=1,
    epsilon_final=0.1,
    epsilon_steps=1_000_000,
    epsilon_late=0.01,
    learning_rate=1e-4,
    final_lr_factor=0.5,
    lr_decay_start=1 / 40,
    lr_decay_end=1 / 8,
    adam_epsilon=1e-4,
)

TUNED_VECTOR = dict(
    num_timesteps=400_000,
    replay_buffer_size=100_000,
    n_step=3,
    size=128,
    learning_rate=6e-4,
    final_lr_factor=0.05,
    batch_size=64,
    learning_freq=2,
    target_update_freq=250,
    epsilon_steps=12_000,
)

TUNED_PIXELS = dict(
    num_timesteps=1_500_000,
    replay_buffer_size=100_000,
    frame_history_len=4,
    cnn="small",
    n_layers=1,
    size=256,
    weight_init="he",
    subtract_background=True,
    dueling=True,
    n_step=5,
    discount=0.98,
    num_envs=8,
    learning_starts=10_000,
    learning_freq=8,
    update_burst=8,
    target_update_freq=250,
    learning_rate=3e-4,
    final_lr_factor=0.3,
    lr_decay_start=100_000 / 1_500_000,
    lr_decay_end=350_000 / 1_500_000,
    late_lr_factor=0.03,  # in Breakout, the noise of larger steps hides the small gaps between actions
    epsilon_final=0.01,
    epsilon_steps=30_000,
    scalar_log_freq=40_000,
    eval_freq=40_000,
)

# One for all games.
TUNED_ATARI = TUNED_PIXELS | dict(
    replay_buffer_size=300_000,
    halve_images=True,
    frame_differences=True,
    cnn="tiny",
    n_step=6,
    num_envs=16,
    learning_starts=5000,
    update_burst=16,
    target_update_freq=125,
    learning_rate=8e-4,
    epsilon_steps=20_000,
)

TUNED_MIXED = TUNED_PIXELS | dict(
    num_timesteps=300_000,
    frame_history_len=1,
    subtract_background=False,
    n_step=3,
    learning_rate=1e-3,
    scalar_log_freq=20_000,
    eval_freq=None,
)

TUNED_BY_ENV: dict[str, dict[str, Any]] = {
    "LunarLander": dict(
        num_timesteps=600_000,
        num_envs=2,
        dueling=True,
        n_step=16,  # the prize for landing comes only after many steps of lying still
        epsilon_final=0.01,
        target_update_freq=1000,  # without double Q, each copy adds to the overestimate
        learning_rate=1e-3,
        final_lr_factor=0.02,
    ),
    "CartPole": dict(num_timesteps=100_000, dueling=True, n_step=10, final_lr_factor=0.0),
    "Taxi": dict(
        num_timesteps=100_000,
        num_envs=4,
        size=64,
        dueling=True,
        n_step=1,
        discount=0.95,
        learning_rate=2e-3,
        learning_freq=4,
        target_update_freq=100,
    ),
    "Acrobot": dict(num_timesteps=150_000),
    "MountainCar": dict(num_timesteps=200_000, learning_rate=2e-3, n_step=5),
}


def preset_values(preset: str, env_name: str, family: Family) -> dict[str, Any]:
    if family in IMAGES:
        tuned = {"pixels": TUNED_PIXELS, "atari": TUNED_ATARI, "mixed": TUNED_MIXED}
        return COURSE_PIXELS if preset == "course" else tuned[family]
    if preset == "course":
        return COURSE_LANDER if task_of(env_name) == "LunarLander" else {}
    return TUNED_VECTOR | TUNED_BY_ENV.get(task_of(env_name), {})
