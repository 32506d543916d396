"""Settings shared by the algorithms that learn from so many steps at a time, not whole episodes."""

import math
from typing import Any, ClassVar, Self

from cs285.configs.base import RunConfig
from cs285.configs.families import Family
from cs285.configs.fields import (
    BatchSize,
    Count,
    Discount,
    EvalBatchSize,
    Footprint,
    Fraction,
    Natural,
    Period,
    Positive,
    settings,
)
from cs285.errors import BadInput

BYTES_PER_SLOT = 14  # a replay slot's action, reward, age and flags
BYTES_PER_ENV = 20_000


@settings
class StepwiseConfig(RunConfig):
    length_setting: ClassVar[str] = "num_timesteps"
    deterministic_eval: ClassVar[bool] = True

    num_timesteps: Count = 500_000
    """Env steps to train for, summed over all envs."""
    num_envs: Count = 1
    """Envs that step side by side."""
    return_window: Count = 100
    """Train_AverageReturn is the mean of this many of the latest episodes."""
    discount: Discount = 0.99
    eval_batch_size: EvalBatchSize = 1000
    scalar_log_freq: Period = 10_000
    """Env steps between logs; -1 is never."""

    def rollout_length(self, env_steps: int) -> int:
        """How far each env steps between two rounds of learning, once `env_steps` are done."""
        raise NotImplementedError

    @property
    def collects_while_learning(self) -> bool:
        return False

    def memory_needs(self, bytes_of: Footprint) -> dict[str, float]:
        return super().memory_needs(bytes_of) | {"--num_envs": BYTES_PER_ENV * self.num_envs}


@settings
class ScheduledConfig(StepwiseConfig):
    schedule_timesteps: Count | None = None
    """The env steps that schedules span. None is num_timesteps, and grows when you train longer."""
    final_lr_factor: Fraction = 1.0
    """The learning rate falls linearly to this share of itself; 1 keeps it constant."""
    adam_epsilon: Positive = 1e-8
    """The constant in Adam's denominator."""

    @property
    def horizon(self) -> int:
        return self.schedule_timesteps or self.num_timesteps

    def notes(self, family: Family) -> list[str]:
        if self.final_lr_factor > 0.1 or self.num_timesteps <= self.horizon:
            return []
        return [
            f"from step {self.horizon:,} on, the learning rate is {self.final_lr_factor:.0%} of its start, "
            f"so little is learnt. To stretch its schedule, give --schedule_timesteps {self.num_timesteps}."
        ]

    def _derived_values(self, chosen: dict[str, Any]) -> dict[str, Any]:
        return super()._derived_values(chosen) | {"schedule_timesteps": self.horizon}

    def trained_to(self, length: int, **changes: Any) -> Self:
        """Schedules that spanned the whole run still do. Held at their end, it would barely learn."""
        span = max(self.horizon, length) if self.horizon >= self.num_timesteps else self.horizon
        return super().trained_to(length, **{"schedule_timesteps": span} | changes)


@settings
class OffPolicyConfig(StepwiseConfig):
    """For agents that learn from a replay buffer."""

    batch_size: BatchSize = 32
    """Transitions in each minibatch."""
    replay_buffer_size: Count = 50_000
    """Frames that the replay buffer holds."""
    learning_starts: Natural = 1000
    """Env steps of random actions before learning starts."""
    learning_freq: Count = 1
    """Env steps per update."""
    update_burst: Count = 64
    """Updates made in one go while the envs step on. 1 is the strict textbook order."""
    n_step: Count = 1
    """Real rewards in each target before it bootstraps."""

    @property
    def updates_per_rollout(self) -> int:
        """The burst, rounded up so that every env takes the same whole number of steps."""
        fewest = self.num_envs // math.gcd(self.num_envs, self.learning_freq)
        return math.ceil(self.update_burst / fewest) * fewest

    def rollout_length(self, env_steps: int) -> int:
        steps = min(self.updates_per_rollout * self.learning_freq, self.num_timesteps - env_steps)
        return math.ceil(steps / self.num_envs)

    @property
    def collects_while_learning(self) -> bool:
        return self.update_burst > 1

    def memory_needs(self, bytes_of: Footprint) -> dict[str, float]:
        slot = bytes_of.observation / self.frame_history_len + BYTES_PER_SLOT
        return super().memory_needs(bytes_of) | {
            "--replay_buffer_size": self.replay_buffer_size * slot,
            "--batch_size and --update_burst": 4
            * bytes_of.observation
            * self.batch_size
            * self.updates_per_rollout,
        }

    def notes(self, family: Family) -> list[str]:
        late = f"the run ends before learning starts, at --learning_starts {self.learning_starts}."
        return super().notes(family) + [late] * (self.learning_starts >= self.num_timesteps)

    def _check(self) -> None:
        super()._check()
        smallest = self.num_envs * (2 * self.frame_history_len + self.n_step)
        if self.replay_buffer_size < smallest:
            raise BadInput(
                f"--replay_buffer_size {self.replay_buffer_size} cannot hold a whole transition "
                f"for each env: make it at least {smallest}."
            )
