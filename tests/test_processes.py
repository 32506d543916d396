"""A run leaves its caller's process as it found it, and no process of its own behind."""

import os
import random
import signal
import subprocess
import sys
import tracemalloc

import numpy as np
import psutil
import pytest
from helpers import (
    CHECKOUT,
    ENVIRONMENT,
    endless,
    finish,
    flags,
    is_alive,
    progress,
    run,
    start,
    wait_for,
    weights,
)
from numpy.testing import assert_array_equal

import cs285
from cs285.agents.pg_agent import PGAgent
from cs285.errors import Interrupted, RunFailed
from cs285.experiments.evaluate import evaluate
from cs285.infrastructure.engine.backend import keras, tf
from cs285.infrastructure.runs import memory

pytestmark = pytest.mark.slow

DICE = dict(env_name="toy_envs:GlobalDice-v0")


def global_state():
    config = keras.config
    keras_state = config.floatx(), config.dtype_policy().name, config.image_data_format()
    generators = random.getstate(), repr(np.random.get_state()[1:3])  # noqa: NPY002
    return generators, keras_state, tf.config.functions_run_eagerly(), signal.getsignal(signal.SIGTERM)


def test_the_callers_generators_and_modes_are_left_alone(train, trainer):
    before, made = global_state(), trainer("pg", eager=True, eval_batch_size=4, **DICE)
    assert global_state() == before
    made.run_training_loop()
    evaluate(cs285.load(made.logdir), 2)
    assert global_state() == before


def test_an_own_agents_draws_follow_the_seed_and_the_callers_do_not_repeat(train):
    class Noisy(PGAgent):
        def train(self, *batch):
            return {"Draw": random.random() + np.random.rand() + float(tf.random.uniform(()))}  # noqa: NPY002

    logs, draws = [], set()
    for _ in range(3):
        logs.append(progress(train("pg", parts=dict(agent_class=Noisy)).logdir))
        draws.add(float(tf.random.uniform(())))
    assert logs[0] == logs[1] == logs[2] and len(draws) == 3


@pytest.mark.parametrize(
    ("algorithm", "observation"), [("pg", "box"), ("dqn", "box"), ("ppo", "box"), ("ppo", "image")]
)
def test_a_seed_decides_the_run_of_an_env_that_uses_the_global_generators(train, algorithm, observation):
    env = DICE | dict(env_kwargs={"observation": observation}, size=8)
    plain, watched = train(algorithm, **env), train(algorithm, eval_batch_size=5, num_workers=1, **env)
    assert_array_equal(weights(plain.agent), weights(watched.agent))


@pytest.mark.parametrize(
    ("choose", "other", "usual"),
    [
        (keras.config.set_floatx, "float64", "float32"),
        (keras.config.set_image_data_format, "channels_first", "channels_last"),
        (keras.config.set_dtype_policy, "mixed_float16", "float32"),
    ],
)
def test_the_callers_keras_settings_change_nothing(train, choose, other, usual):
    env = dict(env_name="toy_envs:Match-v0", env_kwargs={"observation": "image", "action": "box"}, size=8)
    plain = train("ppo", num_timesteps=128, **env)
    choose(other)
    try:
        before, made = global_state(), train("ppo", num_timesteps=128, **env)
        agent, image = cs285.load(made.logdir), np.ones((12, 12, 3), np.uint8)
        assert_array_equal(agent.actor.get_action(image, True), plain.agent.actor.get_action(image, True))
        assert global_state() == before
    finally:
        choose(usual)


def test_a_signal_in_the_last_iteration_is_not_swallowed(trainer):
    made = trainer("pg", n_iter=1)
    made.agent.train = lambda *_: signal.raise_signal(signal.SIGTERM) or {}
    with pytest.raises(Interrupted, match="finished and saved"):
        made.run_training_loop()


def test_evaluation_keeps_no_observations(train):
    from toy_envs import Match

    class Long(Match):
        def act(self, action):
            return 1.0, False

    own = dict(env_fn=lambda: Long("planes"))
    agent = train("pg", parts=own, network_type="mlp", ep_len=5, n_iter=1).agent
    agent.agent_params = agent.agent_params.changed(ep_len=5000)  # 23 MB of observations
    tracemalloc.start()
    assert evaluate(agent, 1, **own) == 5000
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2e6


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has cgroups")
def test_a_containers_memory_limit_counts(refused, monkeypatch, tmp_path):
    (tmp_path / "memory.max").write_text("2000000000\n")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    assert "can have 1.8" in refused("dqn", "--replay_buffer_size", "2e6")
    assert "Lower --size" in refused("pg", "--size", 6000)  # which would take 2.2 GB for its weights


def test_running_out_of_memory_is_a_failed_run(trainer):
    made = trainer("pg")
    made.agent.train = lambda *_: np.empty(2**60, np.uint8)
    with pytest.raises(RunFailed, match="out of memory"):
        made.run_training_loop()


def test_ulimit_counts(tmp_path):
    line = [
        "sh",
        "-c",
        'ulimit -v 4000000; exec "$@"',
        "sh",
        sys.executable,
        "-m",
        "cs285",
        "dqn",
        "--preset=course",
    ]
    result = subprocess.run(line, env=ENVIRONMENT, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 2 and "can have 3.7" in result.stderr


def test_a_notebooks_backend_a_narrow_console_and_a_reader_that_leaves(tmp_path):
    env = ENVIRONMENT | {"MPLBACKEND": "inline", "PYTHONIOENCODING": "ascii"}
    chatty = flags("pg", env_name="toy_envs:Chatty-v0", exp_name="\u5b66\u7fd2", num_workers=1)
    result = run("pg", *chatty, env=env, cwd=tmp_path)
    assert (result.returncode, result.err) == (0, "") and r"pg_\u5b66\u7fd2" in result.out
    process = start("pg", *chatty, "--logdir", tmp_path / "unread")
    process.stdout.close()
    assert process.wait(120) == 0 and len(progress(tmp_path / "unread")) == 3


def test_a_closed_terminal_saves(tmp_path):
    process = endless("ppo", tmp_path, start_new_session=True)
    wait_for(lambda: (tmp_path / "progress.csv").exists() and progress(tmp_path))
    os.killpg(process.pid, signal.SIGHUP)
    assert finish(process).returncode == 130
    assert (tmp_path / f"checkpoints/latest_{int(progress(tmp_path)[-1]['step']):012}.ckpt").exists()


def assert_nothing_outlives(process, is_ready):
    children = []
    try:
        wait_for(is_ready)
        children = psutil.Process(process.pid).children(recursive=True)
        process.kill()
        wait_for(lambda: not any(map(is_alive, children)))
        assert children
    finally:
        for each in [process, *filter(is_alive, children)]:
            each.kill()


def test_a_worker_in_a_slow_episode_ends_with_its_trainer(tmp_path):
    env = ["--env_name=toy_envs:Faulty-v0", '--env_kwargs={"fault": "hangs", "after": 20}']
    process = start("dqn", "--preset=course", *env, "--num_workers=1", "--logdir", tmp_path)
    assert_nothing_outlives(process, (tmp_path / "progress.csv").exists)


def test_a_killed_sweeps_run_saves_and_ends(tmp_path):
    process = start("sweep", "pg", "-n", "1e6", "--seeds", 1, cwd=tmp_path)
    assert_nothing_outlives(process, lambda: any(tmp_path.rglob("progress.csv")))
    assert "The run is saved" in next(tmp_path.rglob("output.txt")).read_text()


def test_a_students_endless_loop_ends_with_the_grader(tmp_path):
    (tmp_path / "test_loop.py").write_text("def test():\n    open('began', 'w')\n    sum(range(10**15))")
    grader = f"import pathlib; from homework.runner import *; run_pytest(pathlib.Path({str(tmp_path)!r}), [], Limits(900))"
    process = subprocess.Popen([sys.executable, "-c", grader], cwd=CHECKOUT)
    assert_nothing_outlives(process, (tmp_path / "began").exists)


def test_many_runs_in_one_process_do_not_grow_it(tmp_path):
    program = """
import gc, psutil
from cs285.configs import PPOConfig
from cs285.infrastructure.rl_trainer import RL_Trainer
for trial in range(1, 13):
    RL_Trainer(PPOConfig(num_timesteps=1, seed=trial, learning_rate=trial / 1e4, num_workers=0)).run_training_loop()
    gc.collect()
    print("bytes", psutil.Process().memory_info().rss)
"""
    out = subprocess.check_output([sys.executable, "-c", program], env=ENVIRONMENT, cwd=tmp_path, text=True)
    sizes = [int(line.split()[1]) for line in out.splitlines() if line.startswith("bytes")]
    assert (sizes[-1] - sizes[3]) / 8 < 4e6
