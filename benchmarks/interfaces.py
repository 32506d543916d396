"""Times what `make bench` does not: variants, sizes, Python calls and the commands that follow training."""

import contextlib
import io
import shutil
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

import numpy as np
import psutil
import tyro
from bench import timed

import cs285
from cs285.configs import CONFIGS
from cs285.configs.flags import parse_flags
from cs285.experiments.evaluate import evaluate, evaluate_command
from cs285.experiments.export import export
from cs285.experiments.plot import plot
from cs285.infrastructure.environments.frames import join_frames
from cs285.infrastructure.environments.making import EnvRecipe
from cs285.infrastructure.logger import Logger
from cs285.infrastructure.reporting.history import History
from cs285.infrastructure.reporting.videos import film
from cs285.infrastructure.rl_trainer import RL_Trainer

CARTPOLE = ["--env_name", "CartPole-v1", "-eb", "0"]
PPO = "ppo --preset default --num_envs 8 --n_steps 256 --num_timesteps 61440 --scalar_log_freq 2048"
DQN = "dqn --preset course --num_timesteps 30000 --scalar_log_freq 1000"
SWING = "--env_name Pendulum-v1"
VARIANTS = [
    "pg -n 12 -b 5000 -rtg --nn_baseline",
    "pg -n 4 -b 50000 -rtg --nn_baseline",
    "pg -n 6 -b 5000 -rtg --nn_baseline -s 512",
    "ac -n 20 --scalar_log_freq 1",
    "ac -n 3 -b 50000 --scalar_log_freq 1",
    "ac -n 3 -s 512 --scalar_log_freq 1",
    DQN,
    f"{DQN} --double_q --dueling --n_step 3",
    f"{DQN} --prioritized_replay",
    f"{DQN} --num_envs 16",
    f"{DQN} --num_envs 256",
    f"{DQN} --num_timesteps 8000 -s 512",
    PPO,
    f"{PPO} --objective penalty",
    f"{PPO} --target_kl 0.03",
    f"{PPO} --normalize_observations --normalize_rewards",
    f"{PPO} --replay_buffer_size 2048 --replace_probability 0.5",
    f"{PPO} {SWING}",
    f"{PPO} {SWING} --use_sde",
    f"{PPO} {SWING} --gaussian_head state_dependent",
    f"{PPO} --num_envs 1 --n_steps 2048",
    f"{PPO} --num_envs 256 --n_steps 8",
    f"{PPO} --n_steps 6250 --num_timesteps 200000",
    f"{PPO} --num_timesteps 16384 -s 512",
    PPO.replace("ppo", "trpo"),
    f"{PPO} -eb 1000",
    f"{PPO} --save_params",
]
PONG = "dqn --env_name PongNoFrameskip-v4 --num_timesteps 256 --replay_buffer_size 1000"
POLICIES = [
    PONG,
    f"{PONG} --cnn small --no_frame_differences",
    f"sac {SWING} --num_timesteps 512",
    "bc -n 1",
    "iql --env_name PointmassMedium-v0 -n 1",
    "mb --env_name obstacles-cs285-v0 -n 1",
]
GROWING = {
    "pg -n 30 -rtg --nn_baseline -b {n}": 5000,
    "ac -n 10 -b {n}": 5000,
    "dqn --preset course --num_timesteps {n} --replay_buffer_size {n}": 50_000,
    "ppo --num_timesteps {n}": 100_000,
    "ppo --preset default --num_envs {n} --n_steps 128 --num_timesteps {n}000": 25,
    "trpo --num_envs 1 --n_steps {n} --num_timesteps {n}0": 5000,
}


def train(command: str, folder: Path) -> RL_Trainer:
    algorithm, *flags = command.split()
    args = [*CARTPOLE, *flags, "--logdir", str(folder)]
    trainer = RL_Trainer(parse_flags(CONFIGS[algorithm], args, algorithm))
    with contextlib.redirect_stdout(io.StringIO()):
        trainer.run_training_loop()
    return trainer


def variants(scratch: Path) -> None:
    for i, command in enumerate(VARIANTS):
        steps, seconds = History.read(train(command, scratch / f"variant{i}").logdir).curve("TimeSinceStart")
        warm = max(len(steps) // 3, 1)
        rate = (steps[-1] - steps[warm]) / (seconds[-1] - seconds[warm])
        print(f"{rate:9,.0f} steps/s  {command.replace(PPO, 'PPO').replace(DQN, 'DQN')}", flush=True)


def report(name: str, call: Callable[[], object], times: int = 1) -> None:
    with contextlib.redirect_stdout(io.StringIO()):
        if times > 1:
            call()  # so that tracing is left out
        seconds = timeit.timeit(call, number=times) / times
    print(f"{seconds * 1000:9.3f} ms  {name}", flush=True)


def calls(scratch: Path) -> None:
    run = train("pg -n 100 -rtg", scratch / "run").logdir
    agent, ob_no = cs285.load(run), np.zeros((50_000, 4), np.float32)

    def log_video() -> None:
        paths, fps = film(EnvRecipe.of(agent.agent_params), agent.actor.snapshot(), 2, 0)
        with contextlib.closing(Logger(scratch / "video")) as logger:
            logger.log_paths_as_videos(paths, 0, fps=fps)

    report("cs285.load", lambda: cs285.load(run), 5)
    report("resuming, up to the first step", lambda: RL_Trainer(CONFIGS["pg"](resume=run, num_workers=0)), 5)
    report("policy.save", lambda: agent.actor.save(scratch / "policy.ckpt"), 5)
    for rows in (1, 1000, 50_000):
        batch = ob_no[:rows], np.zeros(rows, int), np.zeros(rows)
        report(f"get_action on {rows}", lambda batch=batch: agent.actor.get_action(batch[0]), 20)
        report(f"update on {rows}", lambda batch=batch: agent.actor.update(*batch), 20)
    report("evaluate, 100 episodes", lambda: evaluate(agent))
    report("eval --video, one episode", lambda: evaluate_command(run, episodes=1, video=scratch / "a.mp4"))
    report("a video for TensorBoard, two episodes", log_video)
    report("export", lambda: export(agent, scratch / "exported"))
    for count in (10, 100):
        for i in range(count):
            copy = shutil.copytree(run, scratch / f"{count}/{i}")
            text = (copy / "config.json").read_text().replace('"seed": 1', f'"seed": {i % 5}')
            (copy / "config.json").write_text(text.replace('"size": 64', f'"size": {i // 5 + 1}'))
        report(f"plot {count} runs", lambda count=count: plot((scratch / str(count),), scratch / "a.png"))


def policies(scratch: Path) -> None:
    """Using a saved policy of each other kind. Its run is short, since only its size matters."""
    for i, command in enumerate(POLICIES):
        print(command)
        use_policy(train(command, scratch / f"policy{i}").logdir)


def use_policy(run: Path) -> None:
    agent = cs285.load(run)
    ob = join_frames([agent.spaces.observation.sample()] * agent.spaces.history)
    one, many = ob[None], np.stack([ob] * 1000)
    report("cs285.load", lambda: cs285.load(run), 2)
    report("get_action on 1", lambda: agent.actor.get_action(one), 20)
    report("get_action on 1000", lambda: agent.actor.get_action(many), 2)
    report("evaluate, one episode", lambda: evaluate(agent, 1))
    if agent.agent_params.algorithm != "mb":  # a planner cannot be exported
        report("export", lambda: export(agent, run / "exported"))


def growth(scratch: Path) -> None:
    """The real command, at a usual size and at ten times that."""
    for i, (command, size) in enumerate(GROWING.items()):
        algorithm, flags = command.split(maxsplit=1)
        costs = []
        for n in (size, 10 * size):
            run = scratch / f"growth{i}-{n}"
            args = [algorithm, *CARTPOLE, *flags.format(n=n).split(), "--logdir", str(run)]
            _, seconds, gigabytes = timed([sys.executable, "-m", "cs285", *args])
            costs.append(f"n={n:,}: {seconds:.1f} s, {gigabytes:.2f} GB")
        print(f"{'; '.join(costs)}  {command}", flush=True)


def memory(scratch: Path) -> None:
    for algorithm, length in dict(ppo=5_000_000, dqn=5_000_000, pg=5000).items():
        config = CONFIGS[algorithm]
        settings = {"env_name": "CartPole-v1", config.length_setting: length, "logdir": scratch / algorithm}
        trainer, megabytes = RL_Trainer(config(**settings)), {}
        with contextlib.redirect_stdout(io.StringIO()), ThreadPoolExecutor(1) as thread:
            training = thread.submit(trainer.run_training_loop)
            while not training.done():  # the last reading in each half million steps
                half_millions = trainer.collector.env_steps // 500_000 + 1
                megabytes[half_millions / 2] = psutil.Process().memory_info().rss / 1e6
                time.sleep(0.5)
            training.result()
        print(
            algorithm, *(f"{steps}M steps: {size:.0f} MB;" for steps, size in megabytes.items()), flush=True
        )


# Memory comes first, since a leak could hide in the room that the other parts leave free.
PARTS = {"memory": memory, "variants": variants, "calls": calls, "policies": policies, "growth": growth}


def main(parts: tyro.conf.Positional[tuple[Literal[*PARTS], ...]] = tuple(PARTS)) -> None:
    """All on CartPole unless an env is named, and in one process but for `growth`. Use an idle machine."""
    with tempfile.TemporaryDirectory() as scratch:
        for part in parts:
            PARTS[part](Path(scratch))


if __name__ == "__main__":
    tyro.cli(main)
