"""Trains with Stable-Baselines3 or SBX, for bench.py. It runs in the peers' virtual environment.

peers.py LIBRARY WORK                   tries each set-up briefly, and prints the fastest
peers.py LIBRARY WORK ENVS THREADS      does the work, and prints its steady steps a second and the steps done
"""

import copy
import functools
import importlib
import json
import os
import sys
import time

import gymnasium as gym
import torch
from stable_baselines3.common.atari_wrappers import AtariWrapper
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecFrameStack
from workloads import WORKLOADS, Work

VECTOR_ENVS = {"in-process": DummyVecEnv, "subprocess": SubprocVecEnv}
TRIAL_SECONDS = 1.5
LONGEST_RUN_SECONDS = 35  # of steady work; SBX would need minutes on Pong


class Stopwatch(BaseCallback):
    """Reads the clock between rounds of learning, so that it times whole rounds."""

    def __init__(self, warm_up: int, seconds: float) -> None:
        super().__init__()
        self.warm_up, self.seconds, self.marks = warm_up, seconds, []

    def _on_rollout_start(self) -> None:
        if self.num_timesteps >= self.warm_up:
            self.marks.append((self.num_timesteps, time.monotonic()))

    def _on_step(self) -> bool:
        return len(self.marks) < 2 or self.marks[-1][1] - self.marks[0][1] < self.seconds

    @property
    def rate(self) -> float:
        (first_step, start), (last_step, end) = self.marks[0], self.marks[-1]
        return (last_step - first_step) / (end - start)


def make_env(work: Work) -> gym.Env:
    """With no render mode, which `make_vec_env` would set, and without Gymnasium's checks."""
    module = "ale_py:" if work.atari else ""
    env = Monitor(gym.make(module + work.env_name, disable_env_checker=True))
    return AtariWrapper(env) if work.atari else env


def train(library: str, work: Work, envs: str, threads: int, seconds: float) -> tuple[float, int]:
    torch.set_num_threads(threads)
    options = dict(start_method="fork") if envs == "subprocess" else {}
    env = VECTOR_ENVS[envs]([functools.partial(make_env, work)] * work.num_envs, **options)
    env = VecFrameStack(env, 4) if work.atari else env
    algorithm = getattr(importlib.import_module(library), work.algorithm.upper())
    model = algorithm("CnnPolicy" if work.atari else "MlpPolicy", env, seed=1, **copy.deepcopy(work.theirs))
    stopwatch = Stopwatch(work.warm_up, seconds)
    model.learn(work.steps, stopwatch)
    env.close()
    return stopwatch.rate, model.num_timesteps


def fastest_set_up(library: str, work: Work) -> tuple[str, int]:
    """Envs and threads are chosen one after the other. JAX picks its own threads."""
    trial = functools.cache(lambda envs, threads: train(library, work, envs, threads, TRIAL_SECONDS)[0])
    cores = os.cpu_count() or 1
    threads = max({1, cores}, key=lambda n: trial("in-process", n)) if library == "stable_baselines3" else 1
    envs = max(VECTOR_ENVS, key=lambda kind: trial(kind, threads)) if work.num_envs > 1 else "in-process"
    return envs, threads


if __name__ == "__main__":
    library, name, *set_up = sys.argv[1:]
    if set_up:
        print(json.dumps(train(library, WORKLOADS[name], set_up[0], int(set_up[1]), LONGEST_RUN_SECONDS)))
    else:
        print(json.dumps(fastest_set_up(library, WORKLOADS[name])))
