"""Stepping several envs at once, in this process or across several."""

import itertools
from typing import Any

import numpy as np

from cs285.infrastructure.envs import EnvRecipe, LimitedEnv
from cs285.infrastructure.workers import ProcessWorker, Worker


class Envs:
    """Envs whose episodes run on from one stretch to the next."""

    def __init__(self, recipe: EnvRecipe, seeds: range) -> None:
        self._recipe, self._seeds = recipe, seeds
        self._envs: list[LimitedEnv] = []

    def begin(self) -> list[np.ndarray]:
        self._envs = [self._recipe.make(learning=True) for _ in self._seeds]
        return [env.reset(seed=seed)[0] for env, seed in zip(self._envs, self._seeds, strict=True)]

    def step(self, actions: np.ndarray) -> list[tuple[Any, ...]]:
        """For each env: reward, next observation, terminal, truncated, what the policy sees, and score."""
        results = []
        for i, env in enumerate(self._envs):
            next_ob, reward, terminal, truncated, info = env.step(actions[i])
            ob, score = next_ob, None
            if (
                terminal or truncated
            ):  # the step keeps the true last observation; only the policy sees the reset
                score, ob = env.score(info), env.reset()[0]
            results.append((reward, next_ob, terminal, truncated and not terminal, ob, score))
        return results

    def close(self) -> None:
        for env in self._envs:
            env.close()


class SpreadEnvs:
    """The same, with each step shared out among processes. That pays only for slow envs, such as Atari's."""

    def __init__(self, recipe: EnvRecipe, seeds: range, processes: int) -> None:
        ends = [len(seeds) * k // processes for k in range(processes + 1)]
        self._shares = [slice(*pair) for pair in itertools.pairwise(ends)]
        own, *others = (Envs(recipe, seeds[share]) for share in self._shares)
        self._workers = [Worker(own), *map(ProcessWorker, others)]

    def begin(self) -> list[np.ndarray]:
        for worker in self._workers:
            worker.start(Envs.begin)
        return [ob for worker in self._workers for ob in worker.result()]

    def step(self, actions: np.ndarray) -> list[tuple[Any, ...]]:
        for worker, share in zip(self._workers, self._shares, strict=True):
            worker.start(Envs.step, actions[share])
        return [result for worker in self._workers for result in worker.result()]

    def close(self) -> None:
        for worker in self._workers:
            worker.close()
