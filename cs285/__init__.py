"""Deep reinforcement learning in the layout of Berkeley's CS285 homework."""

import os
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from cs285.agents.base_agent import BaseAgent

__version__ = "0.5.0"


def load(run: str | os.PathLike[str], best: bool = False, **own_parts: Any) -> BaseAgent[Any]:
    """The agent saved in a run folder (its latest checkpoint, or its best) or a checkpoint file.

    A run holds no code, so one trained with your own `network` or `agent_class` needs them again.
    With its `env_fn` too, `evaluate` plays that env.
    """
    from cs285.infrastructure.runs.checkpoints import read_run
    from cs285.infrastructure.runs.loading import agent_from

    return agent_from(read_run(run, best), **own_parts)
