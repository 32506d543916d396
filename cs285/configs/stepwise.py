"""Settings shared by the algorithms that learn from fixed-length rollouts: DQN, PPO and TRPO."""

from typing import Any, ClassVar, Self

from cs285.configs.base import RunConfig
from cs285.configs.fields import Count, Discount, EvalBatchSize, Fraction, Period, Positive, settings


@settings
class StepwiseConfig(RunConfig):
    length_setting: ClassVar[str] = "num_timesteps"
    deterministic_eval: ClassVar[bool] = True

    num_timesteps: Count = 500_000
    """Env steps to train for, summed over all envs."""
    schedule_timesteps: Count | None = None
    """The env steps that schedules span. None is num_timesteps, and grows when you train longer."""
    num_envs: Count = 1
    """Envs that step side by side."""
    return_window: Count = 100
    """Train_AverageReturn is the mean of this many of the latest episodes."""
    discount: Discount = 0.99
    """Gamma: the weight of a reward that comes one step later."""
    final_lr_factor: Fraction = 1.0
    """The learning rate falls linearly to this share of itself; 1 keeps it constant."""
    adam_epsilon: Positive = 1e-8
    """The constant in Adam's denominator."""
    eval_batch_size: EvalBatchSize = 1000
    """Each evaluation plays whole episodes until it has this many steps. 0 turns it off."""
    scalar_log_freq: Period = 10_000
    """Env steps between logs; -1 is never."""

    def rollout_length(self, env_steps: int) -> int:
        """How far each env steps between two rounds of learning, once `env_steps` are done."""
        raise NotImplementedError

    @property
    def collects_while_learning(self) -> bool:
        return False

    @property
    def horizon(self) -> int:
        return self.schedule_timesteps or self.num_timesteps

    def notes(self) -> list[str]:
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
