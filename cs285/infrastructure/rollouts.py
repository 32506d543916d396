"""The jobs that workers run: whole episodes, and fixed-length stretches. No TensorFlow here."""

import itertools
from typing import NamedTuple

import numpy as np

from cs285.infrastructure.atari_wrappers import SCORE
from cs285.infrastructure.envs import EnvRecipe, LimitedEnv
from cs285.infrastructure.seeds import action_rng
from cs285.infrastructure.utils import Path, PathDict, sample_trajectories
from cs285.policies.snapshots import Snapshot


class Score(NamedTuple):
    """A finished episode, or a whole Atari game."""

    raw_return: float
    length: int

    @classmethod
    def of(cls, path: PathDict) -> "Score":
        return cls(float(path["reward"].sum()), len(path["reward"]))


class EnvGroup:
    """Envs that share each forward pass. Their episodes run on from one stretch to the next."""

    def __init__(self, recipe: EnvRecipe, seeds: range) -> None:
        self.envs = [recipe.make(learning=True) for _ in seeds]
        self.obs = [env.reset(seed=seed)[0] for env, seed in zip(self.envs, seeds, strict=True)]
        self.rng = action_rng(seeds[0])

    def step(self, snapshot: Snapshot, length: int) -> tuple[list[PathDict], list[tuple[int, Score]]]:
        """One path of `length` steps per env, and each finished episode with the step that ended it."""
        policy, obs = snapshot.seeded(self.rng), self.obs
        steps: list[list[tuple[object, ...]]] = [[] for _ in self.envs]
        scores = []
        for t in range(length):
            actions = policy.get_action(np.array(obs))
            for i, env in enumerate(self.envs):
                ac = actions[i]
                next_ob, reward, terminal, truncated, info = env.step(ac)
                steps[i].append((obs[i], ac, reward, next_ob, terminal, truncated and not terminal))
                # The step keeps the episode's true last observation; only the policy sees the reset.
                obs[i] = next_ob
                if terminal or truncated:
                    obs[i], _ = env.reset()
                    if SCORE in info:
                        scores.append((t, Score(float(info[SCORE]["r"]), int(info[SCORE]["l"]))))
        columns = (zip(*env_steps, strict=True) for env_steps in steps)
        paths = [Path(ob, (), ac, re, nxt, end, truncated=cut) for ob, ac, re, nxt, end, cut in columns]
        return paths, scores


class Playground:
    """The envs that one worker owns. Each is made when it is first needed."""

    def __init__(self, recipe: EnvRecipe) -> None:
        self.recipe = recipe
        self._episode_env: LimitedEnv | None = None
        self._groups: dict[range, EnvGroup] = {}

    def play_episodes(
        self, snapshot: Snapshot, min_steps: int, first_seed: int, stride: int
    ) -> list[PathDict]:
        env = self._episode_env = self._episode_env or self.recipe.make()
        seeds = itertools.count(first_seed, stride)
        return sample_trajectories(env, snapshot, min_steps, env.ep_len, seeds=seeds)[0]

    def step_groups(
        self, snapshot: Snapshot, length: int, groups: list[range]
    ) -> list[tuple[list[PathDict], list[tuple[int, Score]]]]:
        """Step each group, which is known by its envs' seeds."""
        for seeds in groups:
            if seeds not in self._groups:
                self._groups[seeds] = EnvGroup(self.recipe, seeds)
        return [self._groups[seeds].step(snapshot, length) for seeds in groups]

    def close(self) -> None:
        envs = [env for group in self._groups.values() for env in group.envs]
        for env in filter(None, [self._episode_env, *envs]):
            env.close()
        self._episode_env, self._groups = None, {}
