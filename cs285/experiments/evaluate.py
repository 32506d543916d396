"""Scoring a policy on fresh episodes."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import tyro

from cs285.errors import BadInput
from cs285.experiments import watching
from cs285.experiments.loading import agent_from
from cs285.experiments.statistics import Estimate
from cs285.infrastructure import charts, console
from cs285.infrastructure.agent_env import AgentEnv
from cs285.infrastructure.checkpoints import Checkpoints, read_run
from cs285.infrastructure.envs import EnvFactory, EnvRecipe
from cs285.infrastructure.run_folder import params_from
from cs285.infrastructure.run_plan import check_own_parts, check_saved_env_name
from cs285.infrastructure.seeds import Stream, derive_seed
from cs285.infrastructure.spaces import Spaces
from cs285.infrastructure.utils import PathDict, sample_trajectory
from cs285.infrastructure.videos import check_rendering, frames_per_second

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
    with EnvRecipe.of(agent.agent_params, env_fn).make() as env:
        agent.spaces.check_fits(env.spaces)
        return _returns(play(agent, env, env.ep_len, episodes, deterministic, seed))


def play(
    agent: "BaseAgent[Any]", env: AgentEnv, ep_len: int, episodes: int, deterministic: bool, seed: int
) -> Iterator[PathDict]:
    snapshot = agent.actor.snapshot()
    snapshot.deterministic |= deterministic
    first = derive_seed(seed, Stream.SCORING)
    return (sample_trajectory(env, snapshot, ep_len, seed=first + i) for i in range(episodes))


def evaluate_command(
    run: tyro.conf.Positional[Path],
    best: bool = False,
    episodes: int | None = None,
    deterministic: bool = False,
    seed: int = 0,
    env_name: str | None = None,
    env_kwargs: str | None = None,
    video: Path | None = None,
    render: bool = False,
    plot: Path | None = None,
    observations: tuple[int, ...] = (),
    angle: tuple[int, int] | None = None,
) -> None:
    """Score a saved policy on fresh episodes.

    Args:
        run: A run folder, or one checkpoint file.
        best: Take the best checkpoint instead of the latest.
        episodes: How many episodes to play. None is 100, or 3 with --render.
        deterministic: Take the most likely action instead of sampling. DQN always does.
        seed: Chooses the episodes.
        env_name: Play this env instead of the run's.
        env_kwargs: Arguments for the env, as JSON, instead of the run's.
        video: Write the first episode to this .mp4 or .gif file.
        render: Show the episodes in a window.
        plot: Draw the first episode's observations in this picture, for the run's first policy and this one.
        observations: Which entries of the observation to draw. By default, the first four.
        angle: Draw the angle whose cosine and sine are these two entries: 0 1 on Pendulum.
    """
    episodes = (3 if render else 100) if episodes is None else episodes
    if episodes < 1 or seed < 0:
        raise BadInput("--episodes must be at least 1, and --seed at least 0.")
    if (observations or angle) and not plot:
        raise BadInput("--observations and --angle say what to draw: add --plot FILE.")
    saved = read_run(run, best)
    check_own_parts(saved, {"env_fn": None})
    params, spaces = params_from(saved), Spaces.from_description(saved["spaces"])
    if env_name is None:
        check_saved_env_name(params.env_name, run)
    elif env_name != params.env_name:
        params = params.changed(env_name=env_name, env_kwargs={}, ep_len=None)
    recipe = EnvRecipe.of(params if env_kwargs is None else params.changed(env_kwargs=env_kwargs))
    if plot:
        charts.check_picture_path(plot)
        signals = watching.signals_of(spaces, observations, angle)
        first = read_run(Checkpoints(run.parent.parent if run.is_file() else run).first)
    if video:
        watching.check_video_path(video)
        check_rendering(recipe)
    if render:
        watching.check_display()

    agent, choice = agent_from(saved), (deterministic, seed)
    with recipe.make(render_mode="human" if render else None) as env:
        spaces.check_fits(env.spaces)
        returns = _returns(play(agent, env, env.ep_len, episodes, *choice))
    interval = " (95% confidence interval)" if episodes > 1 else ""
    console.say(
        f"Eval_AverageReturn : {returns.mean()}\nEval_StdReturn : {returns.std()}\n"
        f"Mean return over {episodes} episode{'s' * (episodes > 1)}: {Estimate.of(returns)}{interval}"
    )
    if video:
        with (
            recipe.make(render_mode="rgb_array") as env,
            watching.video_file(video, frames_per_second(env)) as add,
        ):
            next(play(agent, AgentEnv(watching.Filmed(env.env, add), recipe.history), env.ep_len, 1, *choice))
        console.say(f"Wrote {video}.")
    if plot:
        players, played = (
            {"first policy": agent_from(first), "best policy" if best else "last policy": agent},
            {},
        )
        with recipe.make() as env:
            for label, player in players.items():
                path = next(play(player, env, env.ep_len, 1, *choice))
                played[f"{label} (return {path['reward'].sum():.1f})"] = path["observation"]
        watching.plot_episodes(played, signals, f"{params.algorithm} on {params.env_name}", plot)
        console.say(f"Wrote {plot}.")


def _returns(paths: Iterator[PathDict]) -> np.ndarray:
    return np.array([path["reward"].sum() for path in paths])
