"""Every setting, declared once. Nothing here imports TensorFlow."""

from cs285.configs.base import RunConfig
from cs285.configs.dqn import DQNConfig
from cs285.configs.episodic import ACConfig, PGConfig
from cs285.configs.ppo import PPOConfig, TRPOConfig

CONFIGS: dict[str, type[RunConfig]] = {
    config.algorithm: config for config in (PGConfig, ACConfig, DQNConfig, PPOConfig, TRPOConfig)
}

__all__ = ["CONFIGS", "ACConfig", "DQNConfig", "PGConfig", "PPOConfig", "RunConfig", "TRPOConfig"]
