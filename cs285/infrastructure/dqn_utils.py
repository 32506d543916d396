"""DQN's networks, optimiser and schedules, built from its settings, under the homework's names."""

from typing import Any

from cs285.configs import DQNConfig
from cs285.infrastructure.atari_wrappers import wrap_deepmind
from cs285.infrastructure.engine.optimizers import Adam, OptimizerSpec, minimize_and_clip
from cs285.infrastructure.environments.making import get_wrapper_by_name, resolve
from cs285.infrastructure.replay_buffer.transitions import MemoryOptimizedReplayBuffer
from cs285.infrastructure.schedules import (
    ConstantSchedule,
    LinearSchedule,
    PiecewiseSchedule,
    Schedule,
    linear_interpolation,
)
from cs285.infrastructure.tf_utils import network_builder
from cs285.objectives.value_losses import huber_loss

__all__ = [
    "ConstantSchedule",
    "LinearSchedule",
    "MemoryOptimizedReplayBuffer",
    "OptimizerSpec",
    "PiecewiseSchedule",
    "atari_exploration_schedule",
    "atari_model",
    "atari_optimizer",
    "exploration_schedule",
    "get_env_kwargs",
    "get_wrapper_by_name",
    "huber_loss",
    "lander_exploration_schedule",
    "lander_model",
    "lander_optimizer",
    "linear_interpolation",
    "minimize_and_clip",
    "optimizer_spec",
]


def exploration_schedule(params: DQNConfig) -> Schedule:
    fall = params.epsilon_steps or params.horizon / 10
    if params.epsilon_late is None:
        return LinearSchedule(fall, params.epsilon_final)
    late = params.epsilon_late_steps or params.horizon / 8
    endpoints = [(0, 1.0), (min(fall, late), params.epsilon_final), (late, params.epsilon_late)]
    return PiecewiseSchedule(endpoints, outside_value=params.epsilon_late)


def optimizer_spec(params: DQNConfig) -> OptimizerSpec:
    rate, final_rate = params.learning_rate, params.learning_rate * params.final_lr_factor
    start, end = params.lr_decay_start * params.horizon, params.lr_decay_end * params.horizon
    endpoints = [(0, rate), (start, rate), (end, final_rate)] if final_rate < rate else [(0, rate)]
    if params.late_lr_factor is not None:
        endpoints += [(params.horizon / 2, final_rate), (params.horizon, rate * params.late_lr_factor)]
    schedule = PiecewiseSchedule(endpoints, outside_value=endpoints[-1][1])
    return OptimizerSpec(Adam, {"epsilon": params.adam_epsilon}, schedule)


def _lander(**changes: Any) -> DQNConfig:
    return DQNConfig(env_name="LunarLander-v3", preset="course", **changes).for_env("discrete")


def _atari(**changes: Any) -> DQNConfig:
    return DQNConfig(preset="course", **changes).for_env("atari")


def lander_model(ob_dim: int, num_actions: int) -> Any:
    return network_builder(_lander())((ob_dim,), num_actions)


def atari_model(input_shape: tuple[int, ...], num_actions: int) -> Any:
    return network_builder(_atari())(input_shape, num_actions)


def lander_optimizer() -> OptimizerSpec:
    return optimizer_spec(_lander())


def atari_optimizer(num_timesteps: int) -> OptimizerSpec:
    return optimizer_spec(_atari(num_timesteps=num_timesteps))


def lander_exploration_schedule(num_timesteps: int) -> Schedule:
    return exploration_schedule(_lander(num_timesteps=num_timesteps))


def atari_exploration_schedule(num_timesteps: int) -> Schedule:
    return exploration_schedule(_atari(num_timesteps=num_timesteps))


def get_env_kwargs(env_name: str) -> dict[str, Any]:
    """The course preset for an env, as the homework's dictionary."""
    params, spaces = resolve(DQNConfig(env_name=env_name, preset="course"))
    names = (
        "num_timesteps replay_buffer_size learning_starts learning_freq target_update_freq "
        "frame_history_len grad_norm_clipping batch_size"
    ).split()
    return {name: getattr(params, name) for name in names} | {
        "gamma": params.discount,
        "q_func": atari_model if spaces.pixels else lander_model,
        "optimizer_spec": optimizer_spec(params),
        "exploration_schedule": exploration_schedule(params),
        "env_wrappers": wrap_deepmind if spaces.atari else lambda env: env,
        **({"input_shape": spaces.input_shape} if spaces.pixels else {"lander": True}),
    }
