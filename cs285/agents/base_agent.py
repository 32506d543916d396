"""What the trainer asks of an agent."""

from collections.abc import Sequence
from typing import Any, Generic

import numpy as np

from cs285.infrastructure.atari_wrappers import Env
from cs285.infrastructure.backend import seeded_weights
from cs285.infrastructure.envs import Config, settle
from cs285.infrastructure.seeds import Stream, derive_seed
from cs285.infrastructure.spaces import Spaces
from cs285.infrastructure.state import Stateful
from cs285.infrastructure.tf_utils import NetworkBuilder
from cs285.infrastructure.utils import PathDict
from cs285.objectives.returns import no_future_value
from cs285.policies.snapshots import Snapshot

Logs = dict[str, float]


class BaseAgent(Stateful, Generic[Config]):
    """Each iteration, the trainer calls `add_to_replay_buffer`, then `train(*sample(train_batch_size))`.

    Checkpoints keep every public attribute that holds weights or other state: see `Stateful`.
    """

    actor: Any
    critic: Any
    replay_buffer: Any
    logs_are_read = True  # False while the trainer would throw away what `train` returns

    def __init__(
        self, env: Env | Spaces, agent_params: Config, *, network: NetworkBuilder | None = None
    ) -> None:
        """Only the env's spaces are read, so they can stand in for it."""
        self.agent_params, self.spaces = settle(agent_params, env)
        self.rng = np.random.default_rng(derive_seed(self.agent_params.seed, Stream.AGENT))
        with seeded_weights(self.agent_params.seed):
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

    def before_training(self) -> list[str]:
        """Refuse a run that cannot work on this machine, and give notes for the first screen."""
        return []
