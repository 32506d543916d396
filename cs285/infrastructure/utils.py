"""Paths, and playing whole episodes to get them."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from cs285.infrastructure.atari_wrappers import Env
from cs285.infrastructure.environments.agent_env import AgentEnv
from cs285.infrastructure.process.seeds import action_rng

PathDict = dict[str, np.ndarray]


class Policy(Protocol):
    def get_action(self, obs: np.ndarray, /) -> np.ndarray: ...


def Path(
    obs: ArrayLike,
    image_obs: ArrayLike,
    acs: ArrayLike,
    rewards: ArrayLike,
    next_obs: ArrayLike,
    terminals: ArrayLike,
    *,
    truncated: ArrayLike | None = None,
) -> PathDict:
    """Consecutive steps of one env. `terminal` marks a true ending, `truncated` a time limit."""
    terminal_t = np.asarray(terminals, np.float32)
    return {
        "observation": np.asarray(obs),
        "image_obs": np.asarray(image_obs, np.uint8),
        "action": np.asarray(acs),
        "reward": np.asarray(rewards, np.float64),
        "next_observation": np.asarray(next_obs),
        "terminal": terminal_t,
        "truncated": np.zeros_like(terminal_t) if truncated is None else np.asarray(truncated, np.float32),
    }


def sample_trajectory(
    env: Env, policy: Policy, max_path_length: int, render: bool = False, *, seed: int | None = None
) -> PathDict:
    """Play one episode, of `max_path_length` steps at most. With a `seed`, always the same one.

    The path keeps actions as they were sampled: the policy's log-probability is of those, not of
    the clipped ones that the env gets. With `render`, it keeps a picture from before each step.
    The last step is `terminal` if the env ended the episode, and `truncated` if any limit cut it off.
    """
    env = AgentEnv.of(env)
    if hasattr(policy, "snapshot"):
        policy = policy.snapshot()
    if hasattr(policy, "seeded"):
        policy = policy.seeded(action_rng(np.random.randint(2**31) if seed is None else seed))  # noqa: NPY002
    ob, _ = env.reset(seed=seed)
    # task: episode_collection
    obs, acs, rewards, next_obs, terminals, cut_offs = [], [], [], [], [], []
    image_obs: list[Any] = []
    for step in range(1, max_path_length + 1):
        if render:
            image_obs.append(env.render())
        ac = policy.get_action(ob[None])[0]
        next_ob, reward, terminal, truncated, _ = env.step(ac)
        obs.append(ob)
        acs.append(ac)
        rewards.append(reward)
        next_obs.append(next_ob)
        terminals.append(terminal)
        cut_offs.append(not terminal and (truncated or step == max_path_length))
        if terminal or truncated:
            break
        ob = next_ob
    return Path(obs, image_obs, acs, rewards, next_obs, terminals, truncated=cut_offs)
    # end task


def sample_trajectories(
    env: Env,
    policy: Policy,
    min_timesteps_per_batch: int,
    max_path_length: int,
    render: bool = False,
    *,
    seeds: Iterable[int] | None = None,
) -> tuple[list[PathDict], int]:
    """Whole episodes until they have enough steps, and how many steps that is."""
    episodes = _episodes(env, policy, max_path_length, render, seeds)
    paths, steps = [], 0
    while steps < min_timesteps_per_batch:
        paths.append(next(episodes))
        steps += get_pathlength(paths[-1])
    return paths, steps


def sample_n_trajectories(
    env: Env,
    policy: Policy,
    ntraj: int,
    max_path_length: int,
    render: bool = False,
    *,
    seeds: Iterable[int] | None = None,
) -> list[PathDict]:
    return list(itertools.islice(_episodes(env, policy, max_path_length, render, seeds), ntraj))


def _episodes(
    env: Env, policy: Policy, max_path_length: int, render: bool, seeds: Iterable[int] | None
) -> Iterator[PathDict]:
    env = AgentEnv.of(env)
    episode_seeds: Iterable[int | None] = itertools.repeat(None) if seeds is None else seeds
    for seed in episode_seeds:
        yield sample_trajectory(env, policy, max_path_length, render, seed=seed)


def get_pathlength(path: PathDict) -> int:
    return len(path["reward"])


def concatenate(paths: Sequence[PathDict], key: str) -> np.ndarray:
    return np.concatenate([path[key] for path in paths])


def convert_listofrollouts(paths: Sequence[PathDict]) -> tuple[Any, ...]:
    """Observations, actions, next observations, terminals and rewards, then the rewards path by path."""
    keys = ("observation", "action", "next_observation", "terminal", "reward")
    return (*(concatenate(paths, key) for key in keys), [path["reward"] for path in paths])
