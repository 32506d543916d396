"""Installs what a command needs into .venv, and runs it. This works where there is no `make`."""

import os
import sys

sys.dont_write_bytecode = True  # a Python that gets refused must leave nothing behind
sys.path.insert(0, os.path.join(os.path.dirname(os.path.abspath(__file__)), "scripts"))

from bootstrap import Target, main  # noqa: E402

FOR_TESTS = "mujoco onnx notebook test dev"
FOR_SLOW_TESTS = FOR_TESTS + " box2d ray envpool"
FOR_ALL = FOR_SLOW_TESTS + " lint"
PYTEST = "-m pytest -n auto --maxprocesses 4 --dist worksteal -m "

TARGETS = [
    Target(
        "run",
        "Learn CartPole with actor-critic.",
        extras="",
        commands=["scripts/run_hw3_actor_critic.py --env_name CartPole-v0 -ntu 10"],
    ),
    Target("test", "Run all but the slow tests.", extras=FOR_TESTS, commands=[PYTEST + "'not slow'"]),
    Target("test-slow", "Run the slow tests.", extras=FOR_SLOW_TESTS, commands=[PYTEST + "slow"]),
    Target(
        "lint",
        "Run ruff and mypy.",
        extras=FOR_ALL,  # mypy reads the types of every library that we import
        commands=["-m ruff check .", "-m ruff format --check .", "-m mypy"],
    ),
]

if __name__ == "__main__":
    os.environ.setdefault("PYTHONUTF8", "1")  # the tests read pages and sources, and Windows would use cp1252
    main(TARGETS)
