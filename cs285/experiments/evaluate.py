"""Scoring a policy on fresh episodes."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import tyro

from cs285.errors import BadInput
from cs285.experiments.loading import agent_from, read_run
from cs285.infrastructure.envs import EnvFactory, EnvRecipe
from cs285.infrastructure.run_plan import check_own_parts
from cs285.infrastructure.seeds import Stream, derive_seed
from cs285.infrastructure.utils import sample_trajectory

if TYPE_CHECKING:
    from cs285.agents.base_agent import BaseAgent


def evaluate(
    agent: "BaseAgent[Any]",
    episodes: int = 100,
    *,
    deterministic: bool = False,
    seed: int = 0,
    env_fn: EnvFactory | None = None,
) -> np.ndarray:
    """The raw returns of episodes whose seeds come from a stream that training never uses."""
    snapshot = agent.actor.snapshot()
    snapshot.deterministic |= deterministic
    first = derive_seed(seed, Stream.SCORING)
    with EnvRecipe.of(agent.agent_params, env_fn).make() as env:
        paths = (sample_trajectory(env, snapshot, env.ep_len, seed=first + i) for i in range(episodes))
        return np.array([path["reward"].sum() for path in paths])


def evaluate_command(
    run: tyro.conf.Positional[Path],
    best: bool = False,
    episodes: int = 100,
    deterministic: bool = False,
    seed: int = 0,
) -> None:
    """Score a saved policy on fresh episodes.

    Args:
        run: A run folder, or one checkpoint file.
        best: Take the best checkpoint instead of the latest.
        episodes: How many episodes to play.
        deterministic: Take the most likely action instead of sampling. DQN always does.
        seed: Chooses the episodes.
    """
    if episodes < 1 or seed < 0:
        raise BadInput("--episodes must be at least 1, and --seed at least 0.")
    saved = read_run(run, best)
    check_own_parts(saved, {"env_fn": None})
    returns = evaluate(agent_from(saved), episodes, deterministic=deterministic, seed=seed)
    print(f"Eval_AverageReturn : {returns.mean()}\nEval_StdReturn : {returns.std()}")
