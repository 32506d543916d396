"""Trains with rejax or RLtools, for bench.py. It runs in the peers' virtual environment.

compiled_peers.py LIBRARY WORK      does the work, and prints its steady steps a second and the steps done

This is apart from peers.py because RLtools cannot share a process with PyTorch.
"""

import ctypes
import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

from workloads import WORKLOADS, Work

Round = tuple[Callable[[], object], int]  # one round of training, and the env steps in it


def rejax_round(work: Work) -> Round:
    """Its own copy of the env is compiled in. A round is many rollouts, so that Python costs it nothing."""
    import jax
    import rejax

    rollout = work.num_envs * work.theirs["n_steps"]
    rollouts = max(work.steps // rollout // 10, 1)
    algorithm = rejax.PPO.create(
        env=work.env_name,
        agent_kwargs=dict(activation="tanh", hidden_layer_sizes=work.theirs["policy_kwargs"]["net_arch"]),
        num_envs=work.num_envs,
        num_steps=work.theirs["n_steps"],
        num_minibatches=rollout // work.theirs["batch_size"],
        num_epochs=work.theirs["n_epochs"],
        max_grad_norm=0.5,
        ent_coef=0.0,
    )
    state = algorithm.init_state(jax.random.PRNGKey(1))
    train = jax.jit(lambda s: jax.lax.fori_loop(0, rollouts, lambda _, s: algorithm.train_iteration(s), s))
    train = train.lower(state).compile()

    def one_round() -> None:
        nonlocal state
        state = jax.block_until_ready(train(state))

    return one_round, rollouts * rollout


def rltools_round(work: Work) -> Round:
    """It steps Gymnasium's env. Its SAC has no bursts, and updates after each step."""
    import gymnasium as gym
    import rltools

    # What it compiles needs Python's shared library, which a Python outside the system's folders hides.
    for library in Path(sys.base_prefix, "lib").glob("libpython3.*.so.*"):
        ctypes.CDLL(library)

    def make_env() -> gym.Env:
        env = gym.make(work.env_name, disable_env_checker=True)
        return env if (env.action_space.high == 1).all() else gym.wrappers.RescaleAction(env, -1, 1)

    size, batch_size = work.theirs["policy_kwargs"]["net_arch"][0], work.theirs["batch_size"]
    shared = dict(
        enable_evaluation=False,
        interface_name=f"{work.env_name.partition('-')[0]}_{size}",  # it keeps what it compiles by this name
        N_ENVIRONMENTS=work.num_envs,
        ACTOR_HIDDEN_DIM=size,
        CRITIC_HIDDEN_DIM=size,
        OPTIMIZER_ALPHA=3e-4,
    )
    if work.algorithm == "sac":
        sizes = dict(ACTOR_BATCH_SIZE=batch_size, CRITIC_BATCH_SIZE=batch_size)
        warm_up = work.theirs["learning_starts"]
        module = rltools.SAC(make_env, STEP_LIMIT=work.steps, N_WARMUP_STEPS=warm_up, **sizes, **shared)
        return module.State(1).step, 1
    module = rltools.PPO(
        make_env,
        TOTAL_STEP_LIMIT=work.steps,
        ON_POLICY_RUNNER_STEPS_PER_ENV=work.theirs["n_steps"],
        BATCH_SIZE=batch_size,
        N_EPOCHS=work.theirs["n_epochs"],
        ACTOR_ACTIVATION_FUNCTION="FAST_TANH",
        CRITIC_ACTIVATION_FUNCTION="FAST_TANH",
        ACTION_ENTROPY_COEFFICIENT=0.0,
        **shared,
    )
    return module.State(1).step, work.num_envs * work.theirs["n_steps"]


def train(library: str, work: Work) -> tuple[float, int]:
    one_round, steps = {"rejax": rejax_round, "rltools": rltools_round}[library](work)
    warm_rounds, rounds = -(-work.warm_up // steps), -(-work.steps // steps)
    for _ in range(warm_rounds):
        one_round()
    start = time.monotonic()
    for _ in range(rounds - warm_rounds):
        one_round()
    return (rounds - warm_rounds) * steps / (time.monotonic() - start), rounds * steps


if __name__ == "__main__":
    print(json.dumps(train(sys.argv[1], WORKLOADS[sys.argv[2]])))
