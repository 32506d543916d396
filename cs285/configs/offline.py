"""Settings of offline RL. The defaults are the course's, and `tuned` changes many."""

from typing import Annotated, Any, ClassVar

from pydantic import Field

from cs285.configs.base import unless
from cs285.configs.dqn import DQNConfig
from cs285.configs.families import IMAGES, Family, task_of
from cs285.configs.fields import (
    VIEW_SETTINGS,
    Activation,
    Alias,
    Count,
    Footprint,
    Fraction,
    Given,
    LearningRate,
    NonNegative,
    PathOrId,
    Positive,
    settings,
)
from cs285.configs.supervised import SupervisedConfig

TUNED: dict[str, Any] = dict(
    size=128,
    discount=0.99,
    num_agent_train_steps_per_iter=4000,
    train_batch_size=256,
    final_lr_factor=0.1,
    normalize_observations=True,
    eval_batch_size=2000,
)
ON_IMAGES = TUNED | dict(cnn="small", n_layers=1, train_batch_size=32, normalize_observations=False)
IN_MAZES = TUNED | dict(
    size=64, discount=0.95, num_agent_train_steps_per_iter=1000, train_batch_size=128, learning_rate=3e-3
)


def is_maze(env_name: str) -> bool:
    return task_of(env_name).startswith("Pointmass")


@settings
class OfflineConfig(SupervisedConfig):
    deterministic_eval: ClassVar[bool] = True

    env_name: str = "PointmassMedium-v0"
    dataset: PathOrId | None = None
    """A Minari dataset's folder or local id, or a run of `cs285 explore`. None is our own for the env."""
    online: bool = False
    """Also play --batch_size steps in each iteration, and learn from those and the dataset together."""
    n_iter: Annotated[Count, Alias("-n")] = 10
    discount: Annotated[float, Field(ge=0, lt=1), Alias("--gamma")] = 0.95
    activation: Activation = "relu"
    learning_rate: LearningRate = 1e-3
    exploit_rew_shift: float = 0.0
    """Added to each reward that is learnt from. Logged returns are the env's own."""
    exploit_rew_scale: Positive = 1.0
    """What each is then multiplied by."""
    normalize_observations: bool = False
    """Standardise observations by their mean and deviation."""

    @property
    def given(self) -> Given:
        return Given(self.dataset, needs_steps=True, most_steps=self.max_replay_buffer_size)

    def steps_to_play(self, iteration: int) -> int:
        """A new policy first learns from the dataset, since it would only play at random."""
        return self.batch_size if self.online and (iteration or self.init_from) else 0

    def notes(self, family: Family) -> list[str]:
        idle = "the first iteration learns from the dataset alone, so nothing is played. Raise --n_iter."
        return [idle] * (self.online and not self.steps_to_play(self.n_iter - 1))

    def _preset_values(self, family: Family) -> dict[str, Any]:
        if self.preset == "course":
            return {}
        if family in IMAGES:
            return ON_IMAGES | ({"frame_history_len": 4} if family == "atari" else {})
        return IN_MAZES if is_maze(self.env_name) else TUNED

    def _without_effect(self, family: Family) -> dict[str, str]:
        return super()._without_effect(family) | unless(
            self.online, "without --online", "batch_size", "stop_at_return"
        )


@settings
class CQLConfig(OfflineConfig):
    """Learn from a dataset with conservative Q-learning."""

    algorithm: ClassVar[str] = "cql"
    agent_class: ClassVar[str | type] = "cs285.agents.cql_agent:CQLAgent"
    needs_actions: ClassVar[str] = "Discrete"
    policy_gives: ClassVar[str] = "Q-values"

    cql_alpha: NonNegative = 0.1
    """The weight of the penalty on actions that the dataset did not take. 0 is DQN, with double Q."""
    target_update_freq: Count = 100
    """Gradient steps between copies to the target network."""
    epsilon_final: Fraction = 0.1
    """The chance of a random action, when it plays online."""

    def for_dqn(self) -> DQNConfig:
        return DQNConfig.create(named=None, **{name: getattr(self, name) for name in VIEW_SETTINGS})

    def _without_effect(self, family: Family) -> dict[str, str]:
        return super()._without_effect(family) | unless(self.online, "without --online", "epsilon_final")


@settings
class AWACConfig(OfflineConfig):
    """Learn from a dataset with advantage-weighted actor-critic."""

    algorithm: ClassVar[str] = "awac"
    agent_class: ClassVar[str | type] = "cs285.agents.awac_agent:AWACAgent"
    needs_actions: ClassVar[str] = "Discrete or bounded"
    policy_gives: ClassVar[str] = "a distribution"

    awac_lambda: Positive = 1.0
    """An action's weight is exp(advantage / lambda). A large one is plain cloning."""
    standardize_advantages: bool = False
    """Measure advantages in their own standard deviation, so that the rewards' size does not matter."""
    num_critics: Count = 2
    """Estimates of Q. It goes by the lowest."""
    target_rate: Annotated[float, Field(gt=0, le=1)] = 0.005
    """How far the target networks move towards the critics in each update."""
    scale_actions: bool = False
    """Let the network's outputs -1 and 1 stand for the action bounds."""

    def memory_needs(self, bytes_of: Footprint) -> dict[str, float]:
        critics = self.num_critics * bytes_of.network(self.size, self.n_layers)
        return super().memory_needs(bytes_of) | {"--num_critics, --size and --n_layers": critics}

    def _preset_values(self, family: Family) -> dict[str, Any]:
        own = dict(standardize_advantages=True, awac_lambda=0.5, target_rate=0.02, scale_actions=True)
        return super()._preset_values(family) | (own if self.preset == "tuned" else {})


@settings
class IQLConfig(AWACConfig):
    """Learn from a dataset with implicit Q-learning."""

    algorithm: ClassVar[str] = "iql"
    agent_class: ClassVar[str | type] = "cs285.agents.iql_agent:IQLAgent"

    iql_expectile: Annotated[float, Field(gt=0, lt=1)] = 0.7
    """How far V leans towards the best of the dataset's actions. 0.5 is their mean."""

    def _preset_values(self, family: Family) -> dict[str, Any]:
        """In a maze, it must piece a short way together from the best steps of many aimless ones."""
        is_tuned_maze = self.preset == "tuned" and is_maze(self.env_name)
        return super()._preset_values(family) | ({"iql_expectile": 0.9} if is_tuned_maze else {})
