"""Runs the commands behind docs/results.md and docs/performance.md, and prints a line for each seed."""

import math
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Literal

import tyro

import cs285
from cs285.configs.families import MUJOCO_TASKS, task_of
from cs285.errors import Interrupted
from cs285.experiments.evaluate import evaluate
from cs285.infrastructure.reporting.tables import read_table

PONG = "dqn --env_name PongNoFrameskip-v4"
MANY_ENVS = "ppo --num_envs 64 --n_steps 128 -b 1024 --n_epochs 4 --num_timesteps 1e6 -eb 0 --env_name"
PPO_ENVS = (
    "CartPole-v1 Pendulum-v1 Acrobot-v1 LunarLander-v3 LunarLanderContinuous-v3 "
    "MountainCarContinuous-v0 BipedalWalker-v3 Taxi-v4 Hopper-v4 Walker2d-v4 HalfCheetah-v4"
).split()
SAC_ENVS = (
    "Pendulum-v1 HalfCheetah-v4 Hopper-v4 Walker2d-v4 Ant-v4 LunarLanderContinuous-v3 BipedalWalker-v3"
).split()
EXPERT_ENVS = "Ant-v4 HalfCheetah-v4 Hopper-v4 Walker2d-v4".split()
RETURNS = ("Train_AverageReturn", "Train_BestReturn", "Eval_AverageReturn")
COURSE_SAC = "sac --preset course --return_window 5 --scalar_log_freq 2000 --env_name"

# name -> (the command, how many episodes score its final policy)
RUNS = {
    "ac": ("ac --env_name CartPole-v0 -ntu 10", 0),
    "ac-1-1": ("ac --env_name CartPole-v0 -ntu 1 -ngsptu 1", 0),
    "ac-pendulum": (
        "ac --env_name InvertedPendulum-v2 --ep_len 1000 --discount 0.95 -n 100 -b 5000 -lr 0.01",
        0,
    ),
    "pg": ("pg --env_name CartPole-v0 -n 100 -b 5000 -rtg", 0),
    "dqn-course-lander": ("dqn --env_name LunarLander-v3 --preset course", 0),
    "dqn-lander-to-200": ("dqn --env_name LunarLander-v3 --stop_at_return 200", 0),
    **{
        f"dqn-{env}": (f"dqn --env_name {env}", 100)
        for env in ("LunarLander-v3", "CartPole-v1", "Acrobot-v1", "MountainCar-v0", "Taxi-v4")
    },
    "ppo-pong": ("ppo --env_name PongNoFrameskip-v4 --stop_at_return 18 --return_window 20", 10),
    "dqn-pong": (f"{PONG} --stop_at_return 18 --return_window 20", 10),
    "dqn-pacman": ("dqn --env_name MsPacmanNoFrameskip-v4", 30),
    "dqn-breakout": ("dqn --env_name BreakoutNoFrameskip-v4 --return_window 20", 50),
    **{
        f"ppo-{env}": (f"ppo --env_name {env}", 20 if task_of(env) in MUJOCO_TASKS else 100)
        for env in PPO_ENVS
    },
    **{
        f"sac-{env}": (f"sac --env_name {env}", 20 if task_of(env) in MUJOCO_TASKS else 100)
        for env in SAC_ENVS
    },
    "sac-course-pendulum": (f"{COURSE_SAC} InvertedPendulum-v4 -temp 0.1 -n 1e5 --stop_at_return 1000", 20),
    "sac-course-cheetah-150": (
        f"{COURSE_SAC} HalfCheetah-v4 -temp 0.1 --ep_len 150 -n 2e5 --stop_at_return 400",
        20,
    ),
    "sac-course-cheetah": (f"{COURSE_SAC} HalfCheetah-v4 -n 3e5", 20),
    **{f"bc-{env}": (f"bc --env_name {env}", 20) for env in EXPERT_ENVS},
    **{f"dagger-{env}": (f"bc --do_dagger --env_name {env}", 20) for env in EXPERT_ENVS},
    "mb-obstacles": ("mb --env_name obstacles-cs285-v0", 50),
    "mb-reacher": ("mb --env_name reacher-cs285-v0", 5),
    "mb-cheetah": ("mb --env_name cheetah-cs285-v0", 5),
    "mb-cheetah-random": ("mb --env_name cheetah-cs285-v0 --mpc_action_sampling_strategy random", 5),
    "mb-pendulum": ("mb --env_name Pendulum-v1", 30),
    "mbpo-cheetah": ("mbpo --env_name cheetah-cs285-v0", 20),
    "ppo-doorkey": (
        "ppo --env_name minigrid:MiniGrid-DoorKey-5x5-v0 --wrappers minigrid.wrappers:ImgObsWrapper "
        "--num_timesteps 2e5",
        100,
    ),
    "ppo-64-single": (f"{MANY_ENVS} CartPole-v1", 0),
    "ppo-64-batched": (f"{MANY_ENVS} CartPole-v1 --batched", 0),
    "ppo-64-envpool": (f"{MANY_ENVS} envpool:CartPole-v1", 0),
    "penalty-CartPole-v1": ("ppo --objective penalty --env_name CartPole-v1", 100),
    "penalty-Hopper-v4": ("ppo --objective penalty --env_name Hopper-v4", 20),
    "trpo-CartPole-v1": ("trpo --env_name CartPole-v1", 100),
    "trpo-Hopper-v4": ("trpo --env_name Hopper-v4", 20),
    "preset-default": ("ppo --preset default --env_name CartPole-v1", 100),
    "preset-continuous_control": ("ppo --preset continuous_control --env_name Pendulum-v1", 100),
    "sde-every-4": ("ppo --preset continuous_control --env_name Pendulum-v1 --sde_sample_freq 4", 100),
    "preset-lunarlander": ("ppo --preset lunarlander --env_name LunarLander-v3", 100),
    "preset-pendulum_gae": ("ppo --preset pendulum_gae --env_name Pendulum-v1", 100),
    "preset-pendulum_replay": ("ppo --preset pendulum_replay --env_name Pendulum-v1", 100),
}


def measure(name: str, seed: int, folder: Path, extra_flags: str, minutes: float | None) -> str:
    command, episodes = RUNS[name]
    flags = [*command.split(), *extra_flags.split(), "--seed", str(seed), "--logdir", str(folder)]
    start = time.monotonic()
    process = subprocess.Popen([sys.executable, "-m", "cs285", *flags], stdout=subprocess.DEVNULL)
    alarm = threading.Timer(60 * (minutes or 0), process.send_signal, [signal.SIGINT])
    if minutes:
        alarm.start()
    _, status, usage = os.wait4(process.pid, 0)
    alarm.cancel()
    seconds = time.monotonic() - start
    if os.waitstatus_to_exitcode(status) not in (0, Interrupted.exit_status if minutes else 0):
        return "failed"
    rows = read_table(folder / "progress.csv")
    warm, last = rows[len(rows) // 5], rows[-1]  # the first fifth holds the compiling
    steps, elapsed = (last[tag] - warm[tag] for tag in ("Train_EnvstepsSoFar", "TimeSinceStart"))
    train, best, evaluation = (last.get(tag, math.nan) for tag in RETURNS)
    line = (
        f"{seconds:.1f} s, {usage.ru_maxrss / 1e6:.1f} GB, {last['Train_EnvstepsSoFar']:.0f} steps at "
        f"{steps / (elapsed or math.nan):.0f}/s, train {train:.1f} (best {best:.1f}), "
        f"last eval {evaluation:.1f}"
    )
    if episodes:
        line += f", final policy {evaluate(cs285.load(folder), episodes, deterministic=True).mean():.5g}"
    return line


def main(
    names: tyro.conf.Positional[tuple[Literal[*RUNS], ...]],
    seeds: tuple[int, ...] = (1, 2, 3),
    keep: Path | None = None,
    extra_flags: str = "",
    minutes: float | None = None,
) -> None:
    """Times include start-up. Take them on an idle machine.

    Args:
        names: What to run.
        seeds: One run for each.
        keep: A folder to keep the runs in.
        extra_flags: Added to each command.
        minutes: Stop each run after so long, as Ctrl-C does, and score the policy that it saves.
    """
    for name in names:
        for seed in seeds:
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(keep or scratch) / f"{name}-{seed}"
                print(f"{name} seed {seed}: {measure(name, seed, folder, extra_flags, minutes)}", flush=True)


if __name__ == "__main__":
    tyro.cli(main, use_underscores=True)
