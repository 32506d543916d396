"""`make bench`: cs285, Stable-Baselines3, SBX, rejax and RLtools do the same work in turn."""

import contextlib
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Literal, NamedTuple

import gymnasium as gym
import psutil
import tyro
from tabulate import tabulate
from workloads import WORKLOADS, Work

from cs285.infrastructure.atari_wrappers import FRAME_SKIP
from cs285.infrastructure.environments.making import EnvRecipe
from cs285.infrastructure.environments.naming import find_spec
from cs285.infrastructure.reporting.history import History

HERE = Path(__file__).resolve().parent
PEERS = {"SB3": "stable_baselines3", "SBX": "sbx", "rejax": "rejax", "RLtools": "rltools"}
GENERAL = ("SB3", "SBX")  # these can do all of the work


class Timing(NamedTuple):
    rate: float
    seconds: float
    gigabytes: float
    finished: bool = True

    def __str__(self) -> str:
        seconds = f"{self.seconds:.1f} s" if self.finished else f"stopped at {self.seconds:.0f} s"
        return f"{self.rate:,.0f}/s, {seconds}, {self.gigabytes:.1f} GB"


def timed(command: list[str]) -> tuple[str, float, float]:
    """The command's last line, its seconds, and the peak resident memory of it and its children."""
    with (
        tempfile.TemporaryFile("w+") as output,
        tempfile.TemporaryFile("w+") as errors,
        tempfile.TemporaryDirectory() as scratch,  # MuJoCo leaves a log file in the current folder
    ):
        start, peak = time.monotonic(), 0
        process = psutil.Popen(command, stdout=output, stderr=errors, cwd=scratch)
        while process.poll() is None:
            with contextlib.suppress(psutil.Error, psutil.TimeoutExpired):
                peak = max(peak, sum(p.memory_info().rss for p in (process, *process.children(True))))
                process.wait(0.25)
        seconds = time.monotonic() - start
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{errors.read()}")
        return output.read().splitlines()[-1], seconds, peak / 1e9


def run_ours(work: Work) -> Timing:
    with tempfile.TemporaryDirectory() as run:
        flags = (
            f"--env_name {work.env_name} --num_timesteps {work.steps} --num_envs {work.num_envs} {work.ours}"
        )
        _, *costs = timed([sys.executable, "-m", "cs285", work.algorithm, *flags.split(), "--logdir", run])
        steps, seconds = History.read(Path(run)).curve("TimeSinceStart")
    # The last log holds a closing evaluation, which a long run pays only once.
    steady = (steps >= work.warm_up) & (steps < steps[-1])
    steps, seconds = steps[steady], seconds[steady]
    return Timing((steps[-1] - steps[0]) / (seconds[-1] - seconds[0]), *costs)


def bare_env_rate(work: Work) -> float:
    """Steps a second of Gymnasium's env alone on one core, with random actions."""
    recipe = EnvRecipe(find_spec(work.env_name), {})
    recipe.make().close()  # loads the simulator quietly
    env = gym.make(recipe.source, disable_env_checker=True)
    env.reset(seed=1)
    actions = [env.action_space.sample() for _ in range(10_000)]
    start = time.monotonic()
    for action in actions:
        if any(env.step(action)[2:4]):
            env.reset()
    return len(actions) / (time.monotonic() - start) / (FRAME_SKIP if work.atari else 1)


def peer_commands(name: str, peers: tuple[str, ...], python: str) -> dict[str, list[str]]:
    commands, compiled = {}, WORKLOADS[name].compiled
    for peer in peers:
        if peer in GENERAL:
            command = [python, str(HERE / "peers.py"), PEERS[peer], name]
            commands[peer] = [*command, *map(str, json.loads(timed(command)[0]))]
            print(f"{name}: {peer} runs with envs and threads {' '.join(commands[peer][-2:])}", flush=True)
        elif compiled and peer == compiled[0]:
            commands[peer] = [python, str(HERE / "compiled_peers.py"), PEERS[peer], name]
    return commands


def compare(name: str, peers: tuple[str, ...], peers_python: Path, runs: int) -> list[str]:
    work, timings = WORKLOADS[name], {"cs285": []}
    commands = peer_commands(name, peers, str(peers_python.absolute()))
    for _ in range(runs):  # in turn, so that a slow spell of the machine falls on all
        timings["cs285"].append(run_ours(work))
        for peer, command in commands.items():
            line, *costs = timed(command)
            rate, steps = json.loads(line)
            timings.setdefault(peer, []).append(Timing(rate, *costs, finished=steps >= work.steps))
    for who, each in timings.items():
        print(f"{name}: {who}: {'; '.join(map(str, each))}", flush=True)
    medians = {who: Timing(*map(statistics.median, zip(*each, strict=True))) for who, each in timings.items()}

    def ratio(goal: float, *among: str) -> str:
        rates = [medians[peer].rate for peer in among if peer in medians]
        return f"{medians['cs285'].rate / max(rates):.2f} (goal {goal})" if rates else ""

    return [
        name,
        *(str(medians.get(who, "")) for who in ("cs285", *peers)),
        ratio(work.target_ratio, *GENERAL),
        ratio(work.compiled[1], work.compiled[0]) if work.compiled else "",
        f"{bare_env_rate(work):,.0f}/s",
    ]


def main(
    names: tyro.conf.Positional[tuple[Literal[*WORKLOADS], ...]] = tuple(WORKLOADS),
    runs: int = 3,
    peers: tuple[Literal[*PEERS], ...] = tuple(PEERS),
    peers_python: Path = HERE.parent / ".venv-peers/bin/python",
) -> None:
    """Prints steady steps a second, whole-process time and peak memory, as medians. Use an idle machine.

    Args:
        names: The rows to run.
        runs: How many runs each median is of.
        peers: Whom to compare with.
        peers_python: The Python that has the peers installed.
    """
    rows = [compare(name, peers, peers_python, runs) for name in names]
    headers = ["Work", "cs285", *peers, "Over SB3 and SBX", "Over the compiled", "Bare env, one core"]
    print(tabulate(rows, headers, tablefmt="github", disable_numparse=True))


if __name__ == "__main__":
    tyro.cli(main, use_underscores=True)
