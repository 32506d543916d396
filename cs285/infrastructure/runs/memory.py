"""Refusing sizes that cannot fit, before any time is spent on them."""

import math
import os
import sys
from pathlib import Path

import numpy as np
import psutil

from cs285.configs import DQNConfig, PPOConfig, RunConfig
from cs285.configs.episodic import EpisodicConfig
from cs285.configs.fields import CONV_STACKS
from cs285.configs.ppo import OnPolicyConfig
from cs285.errors import BadInput
from cs285.infrastructure.environments.spaces import Spaces

GB = 1e9
CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
BYTES_PER_SLOT = 14  # a replay slot's action, reward, age and flags
BYTES_PER_ENV = 20_000
WORTH_MENTIONING = 0.1 * GB


def check_memory(params: RunConfig, spaces: Spaces) -> list[str]:
    """Refuse a run that cannot fit. Returns notes on one that is large."""
    needs = memory_needs(params, spaces)
    if (total := sum(needs.values())) > usable_memory():
        raise BadInput(
            f"This run needs {total / GB:.1f} GB of memory or more, and can have {usable_memory() / GB:.1f}. "
            f"Lower {max(needs, key=lambda flags: needs[flags])}."
        )
    replay = needs.get("--replay_buffer_size", 0)
    return [f"the replay buffer grows to {replay / GB:.1f} GB."] if replay >= WORTH_MENTIONING else []


def usable_memory() -> float:
    """The machine's, or less under a container's limit or `ulimit`."""
    limits = [psutil.virtual_memory().total]
    if sys.platform == "linux":
        process = psutil.Process()
        limits += [process.rlimit(kind)[0] for kind in (psutil.RLIMIT_AS, psutil.RLIMIT_DATA)]
        limits += [
            int(text) for file in _cgroup_limit_files() if (text := file.read_text().strip()).isdigit()
        ]
    return 0.9 * min(limit for limit in limits if limit > 0)


def _cgroup_limit_files() -> list[Path]:
    """Those of our groups and of the groups above them, in either version of cgroups."""
    groups = (
        [Path(line.split(":", 2)[2]) for line in OWN_CGROUPS.read_text().splitlines()]
        if OWN_CGROUPS.exists()
        else []
    )
    folders = {
        folder.relative_to("/") for group in [Path("/"), *groups] for folder in (group, *group.parents)
    }
    files = [CGROUPS / f / "memory.max" for f in folders] + [
        CGROUPS / "memory" / f / "memory.limit_in_bytes" for f in folders
    ]
    return [file for file in files if os.access(file, os.R_OK)]


def memory_needs(params: RunConfig, spaces: Spaces) -> dict[str, float]:
    """Lower bounds in bytes, by the flags that decide them."""
    ob_bytes = math.prod(spaces.input_shape) * np.dtype(spaces.input_dtype).itemsize
    # A step is held as collected and as joined, and has its activations.
    features = _feature_sizes(params, spaces)
    step_bytes = 4 * ob_bytes + 4 * (sum(features) + params.size * params.n_layers)
    needs = {"--size and --n_layers": _network_bytes(params.size, params.n_layers, features[-1])}
    if isinstance(params, OnPolicyConfig) and not params.shares_network:
        width = params.critic_size or params.size
        depth = params.n_layers if params.critic_n_layers is None else params.critic_n_layers
        if (width, depth) != (params.size, params.n_layers):
            needs["--critic_size and --critic_n_layers"] = _network_bytes(width, depth, features[-1])
    if isinstance(params, EpisodicConfig):
        needs["--batch_size"] = step_bytes * max(params.batch_size, params.train_batch_size or 0)
    if isinstance(params, OnPolicyConfig):
        needs["--n_steps and --num_envs"] = (step_bytes * params.n_steps + BYTES_PER_ENV) * params.num_envs
        needs["--n_epochs"] = 8.0 * params.n_epochs * params.steps_per_update  # the minibatches' row numbers
    if isinstance(params, PPOConfig):
        needs["--replay_buffer_size"] = step_bytes * (params.replay_buffer_size or 0)
    if isinstance(params, DQNConfig):
        replay = params.replay_buffer_size * (ob_bytes / spaces.history + BYTES_PER_SLOT)
        needs["--replay_buffer_size"] = replay
        needs["--batch_size and --update_burst"] = (
            4 * ob_bytes * params.batch_size * params.updates_per_rollout
        )
        needs["--num_envs"] = BYTES_PER_ENV * params.num_envs
    return needs


def _network_bytes(size: int, n_layers: int, inputs: int) -> float:
    """Each weight has a gradient and two moments too."""
    return 16.0 * (size * inputs + size**2 * (n_layers - 1)) if n_layers else 0.0


def _feature_sizes(params: RunConfig, spaces: Spaces) -> list[int]:
    """The numbers in one input, and in the output of each convolution."""
    sizes = [math.prod(spaces.input_shape)]
    sides = spaces.input_shape[:2]
    for filters, kernel, stride in CONV_STACKS[params.cnn] if spaces.pixels else ():
        sides = tuple(max(side - kernel, 0) // stride + 1 for side in sides)
        sizes.append(math.prod(sides) * filters)
    return sizes
