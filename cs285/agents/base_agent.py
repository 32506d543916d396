"""What the trainer asks of an agent."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from cs285.configs import RunConfig, register
from cs285.critics.base_critic import BaseCritic
from cs285.infrastructure.atari_wrappers import Env
from cs285.infrastructure.collecting.snapshots import Snapshot
from cs285.infrastructure.engine import Logs, tf
from cs285.infrastructure.engine.backend import building
from cs285.infrastructure.environments.making import EnvFactory, EnvRecipe, LimitedEnv, resolve
from cs285.infrastructure.environments.spaces import Spaces
from cs285.infrastructure.process.seeds import Stream, derive_seed
from cs285.infrastructure.saving.state import Stateful
from cs285.infrastructure.tf_utils import NetworkBuilder, check_trainable
from cs285.infrastructure.utils import PathDict
from cs285.objectives.returns import no_future_value
from cs285.policies.base_policy import BasePolicy


class BaseAgent[Config: RunConfig](Stateful):
    """The trainer plays `collection_policy`, then calls `add_to_replay_buffer` and `learn`."""

    saved: ClassVar[tuple[str, ...]] = ("actor", "critic", "replay_buffer", "rng")
    unsaved: ClassVar[tuple[str, ...]] = ("random", "env_fn")
    actor: BasePolicy
    critic: BaseCritic | None
    replay_buffer: Any
    has_own_env = False  # whether `env_name` is not enough to make its env again
    env_fn: EnvFactory | None = None  # what is, if we were told

    def __init__(
        self, env: Env | Spaces, agent_params: Config, *, network: NetworkBuilder | None = None
    ) -> None:
        """Only the env's spaces are read, so they can stand in for it."""
        self.agent_params, self.spaces = resolve(
            agent_params.for_own_network() if network else agent_params, env
        )
        if isinstance(env, gym.Env):
            spec = env.spec
            self.has_own_env = (
                not spec or bool(spec.additional_wrappers) or spec.id not in agent_params.env_name
            )
        seed = derive_seed(self.agent_params.seed, Stream.AGENT)
        self.rng = np.random.default_rng(seed)
        self.random = tf.random.Generator.from_seed(seed)  # for random numbers inside a step
        with building(self.agent_params.seed):
            self.build(network)

    def build(self, network: NetworkBuilder | None) -> None:
        """Make `actor`, `critic` and `replay_buffer`, with the user's network builder if there is one."""

    @property
    def is_untrained(self) -> bool:
        """Whether it still plays at random, and not with its actor."""
        return False

    def collection_policy(self) -> Snapshot:
        """The policy that gathers experience."""
        return self.actor.snapshot()

    def add_to_replay_buffer(self, paths: Sequence[PathDict]) -> None:
        self.replay_buffer.add_rollouts(self.with_time_limit_rule(paths))

    def add_given(self, paths: Iterable[PathDict], steps: int) -> None:
        """Before training, if the settings are `given` any: episodes that another policy has played."""
        raise NotImplementedError

    def take_expert(self, expert: Snapshot) -> None:
        """Before training, if the settings ask for one."""
        raise NotImplementedError

    def with_time_limit_rule(self, paths: Sequence[PathDict]) -> list[PathDict]:
        """Paths whose `terminal` says exactly where a value target must not bootstrap."""
        discount = self.agent_params.discount
        return [p | {"terminal": no_future_value(p["terminal"], p["truncated"], discount)} for p in paths]

    @property
    def train_batch_size(self) -> int:
        """How many steps to learn from now; 0 if it is not yet time."""
        raise NotImplementedError

    def learn(self) -> Logs:
        """`sample` a batch from the buffer, and `train` on it. Returns the tags to log."""
        raise NotImplementedError

    def begin(self, params: Config) -> None:
        """Called before each spell of training: the envs start new episodes, and the length may be new."""
        self.agent_params = params

    def expect_env(self, recipe: EnvRecipe) -> None:
        """Hear which env it is about to play. Only an agent that asks the env for rewards needs to know."""

    def on_average_return(self, average_return: float) -> None:
        """Hear each new Train_AverageReturn."""

    def seen_observations(self) -> np.ndarray:
        """Those that its buffer holds, for a maze's map."""
        return np.empty((0, *self.spaces.input_shape))

    def illustrate(self, make_env: Callable[[], LimitedEnv], folder: Path) -> None:
        """When training stops: leave any pictures of what it has learnt in the run's folder."""

    def check_networks(self) -> None:
        for part in (self.actor, getattr(self, "critic", None)):
            if network := getattr(part, "network", None):
                check_trainable(network)

    def notes(self) -> list[str]:
        """For the first screen."""
        return []


def algorithm[AgentClass: type](name: str, config: type[RunConfig]) -> Callable[[AgentClass], AgentClass]:
    """Decorates your own agent's class, so that it can be trained, resumed, scored and swept under `name`."""
    return lambda agent_class: register(name, config, agent_class)
