"""What the trainer asks of an agent."""

from collections.abc import Sequence
from typing import Any, Generic

import gymnasium as gym
import numpy as np

from cs285.infrastructure.atari_wrappers import Env
from cs285.infrastructure.collecting.snapshots import Snapshot
from cs285.infrastructure.engine.backend import building
from cs285.infrastructure.environments.making import Config, EnvFactory, resolve
from cs285.infrastructure.environments.spaces import Spaces
from cs285.infrastructure.process.seeds import Stream, derive_seed
from cs285.infrastructure.saving.state import Stateful
from cs285.infrastructure.tf_utils import NetworkBuilder, check_trainable
from cs285.infrastructure.utils import PathDict
from cs285.objectives.returns import no_future_value

Logs = dict[str, float]


class BaseAgent(Stateful, Generic[Config]):
    """Each iteration, the trainer calls `add_to_replay_buffer`, then `train(*sample(train_batch_size))`.

    Checkpoints keep every public attribute that holds weights or other state: see `Stateful`.
    """

    actor: Any
    critic: Any
    replay_buffer: Any
    has_own_env = False  # whether `env_name` is not enough to make its env again
    env_fn: EnvFactory | None = None  # what is, if we were told
    logs_are_read = True  # False while the trainer would throw away what `train` returns

    def __init__(
        self, env: Env | Spaces, agent_params: Config, *, network: NetworkBuilder | None = None
    ) -> None:
        """Only the env's spaces are read, so they can stand in for it."""
        self.agent_params, self.spaces = resolve(agent_params, env)
        spec = getattr(env, "spec", None)
        if isinstance(env, gym.Env) and (
            not spec or spec.additional_wrappers or spec.id not in self.agent_params.env_name
        ):
            self.has_own_env = True
        self.rng = np.random.default_rng(derive_seed(self.agent_params.seed, Stream.AGENT))
        with building(self.agent_params.seed):
            self.build(network)

    def build(self, network: NetworkBuilder | None) -> None:
        """Make `actor`, `critic` and `replay_buffer`, with the user's network builder if there is one."""

    @property
    def train_batch_size(self) -> int:
        """How many steps to learn from now; 0 if it is not yet time."""
        raise NotImplementedError

    def train(self, *batch: Any, **options: Any) -> Logs:
        raise NotImplementedError

    def add_to_replay_buffer(self, paths: Sequence[PathDict]) -> None:
        self.replay_buffer.add_rollouts(self.with_time_limit_rule(paths))

    def sample(self, batch_size: int) -> tuple[Any, ...]:
        """The arguments of `train`."""
        return tuple(self.replay_buffer.sample_recent_data(batch_size))

    def with_time_limit_rule(self, paths: Sequence[PathDict]) -> list[PathDict]:
        """Paths whose `terminal` says exactly where a value target must not bootstrap."""
        discount = self.agent_params.discount
        return [p | {"terminal": no_future_value(p["terminal"], p["truncated"], discount)} for p in paths]

    def collection_policy(self) -> Snapshot:
        """The policy that gathers experience."""
        return self.actor.snapshot()

    def on_average_return(self, average_return: float) -> None:
        """Hear each new Train_AverageReturn."""

    def begin(self, params: Config) -> None:
        """Called before each spell of training: the envs start new episodes, and the length may be new."""
        self.agent_params = params

    def check_networks(self) -> None:
        for part in (self.actor, self.critic):
            if hasattr(part, "network"):
                check_trainable(part.network)

    def notes(self) -> list[str]:
        """For the first screen."""
        return []
