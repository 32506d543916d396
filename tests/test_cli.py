"""The commands, as users run them."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from helpers import (
    CHECKOUT,
    ENVIRONMENT,
    EVERY_TINY,
    NOT_ON_WINDOWS,
    SCRIPTS,
    endless,
    finish,
    flags,
    progress,
    run,
    wait_for,
    weights,
)

import cs285
from cs285 import cli
from cs285.configs import CONFIGS


@pytest.mark.parametrize(("script", "algorithm"), SCRIPTS.items())
@pytest.mark.slow
def test_scripts_train_quietly_and_in_one_seeds_way(train, tmp_path, script, algorithm):
    checkout = tmp_path / "a checkout"
    shutil.copytree(CHECKOUT / "scripts", checkout / "scripts")
    result = run(*flags(algorithm), script=checkout / "scripts" / script, cwd=tmp_path)
    assert (result.returncode, result.err) == (0, "")
    env_name = EVERY_TINY[algorithm].get("env_name", "CartPole-v1")
    (folder,) = (checkout / "data").glob(f"{algorithm}_*{env_name}_20??-??-??_*")
    assert result.out.startswith(f"{algorithm.upper()} on {env_name}") and "\r" not in result.out
    assert f"tensorboard --logdir '{folder}'" in result.out
    here = train(algorithm)
    assert progress(folder) == progress(here.logdir)
    assert np.array_equal(weights(cs285.load(folder)), weights(here.agent))


@pytest.mark.parametrize("command", [*CONFIGS, *cli.TOOLS])
def test_help_needs_no_tensorflow(command):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "cs285", command, "--help"],
        capture_output=True,
        text=True,
        env=ENVIRONMENT,
    )
    assert result.returncode == 0 and "tensorflow" not in result.stderr
    assert command not in CONFIGS or "Seeds the weights" in result.stdout


@pytest.mark.slow
@NOT_ON_WINDOWS
def test_a_terminal_gets_a_progress_bar(tmp_path):
    import pty
    import termios

    screen, terminal = pty.openpty()
    termios.tcsetwinsize(terminal, (24, 100))
    assert run("ac", "-n", 12, "--logdir", tmp_path, stderr=terminal).returncode == 0
    assert re.search(
        r"%\|.*return \d+\.\d, [\d,]+ steps/s, .* left", os.read(screen, 10_000).decode(errors="ignore")
    )


@pytest.mark.slow
def test_own_env_from_the_current_folder_and_eval(tmp_path):
    shutil.copy(CHECKOUT / "tests/toy_envs.py", tmp_path / "toy_envs.py")
    options = dict(cwd=tmp_path, env=os.environ, script="run_hw3_actor_critic.py")
    env = ["--env_name", "toy_envs:Counter-v0", "--env_kwargs", '{"length": 7}']
    result = run(*env, "-n", 1, "--num_workers", 1, "--logdir", "run", **options)
    assert "Train_AverageReturn : 7.0" in result.out and not result.err
    assert "Eval_AverageReturn : 7.0" in run("eval", "run", "--best", cwd=tmp_path).out


MATCH = ["--env_name", "toy_envs:Match-v0", "--env_kwargs"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("ac --env_name cartpole-v1", "nearest ids are CartPole-v1"),
        ("ac --env_name nowhere:Env-v0", "Cannot import 'nowhere'"),
        ("ac --env_kwargs g=3", "should be JSON"),
        (["ac", "--env_kwargs", '{"colour": 1}'], "colour"),
        ("ac -b 0", "--batch_size 0"),
        ("ac --discount 1.5", "--discount 1.5"),
        ("ac -lr nan", "--learning_rate nan"),
        ("ac --scalar_log_freq 0", "-1 for never"),
        ("ac --nn_baseline", "--nn_baseline"),
        ("ac --use_gpu --which_gpu 99", "GPU"),
        ("ac --resume nowhere", "no run folder"),
        ("ac --resume .", "no readable checkpoint"),
        ("ac -b 100000000000", "Lower --batch_size"),
        ("ac --env_name toy_envs:Counter-v0 --video_log_freq 1", "render_mode"),
        ("pg --gae_lambda 0.9", "--nn_baseline"),
        (["pg", *MATCH, '{"observation": "text"}'], "Text("),
        (["pg", *MATCH, '{"action": "tuple"}'], "Tuple(Discrete(2))"),
        (["ppo", *MATCH, '{"action": "integers"}'], "int64"),
        ("dqn --env_name Pendulum-v1", "DQN needs Discrete actions, and this env's are Box"),
        ("dqn --replay_buffer_size 1000000000", "Lower --replay_buffer_size"),
        ("dqn --replay_buffer_size 3", "cannot hold a whole transition"),
        ("dqn --priority_alpha 0.1", "without --prioritized_replay"),
        ("ppo --use_sde", "on discrete actions"),
        ("ppo --preset continuous_control", "needs Box actions"),
        ("ppo --objective penalty --clip_range 0.5", "nothing is clipped"),
        ("ppo --initial_beta 3", "without --objective penalty"),
        ("ppo --replace_probability 0.5", "without --replay_buffer_size"),
        ("ppo --replay_buffer_size 500 --gae_lambda 0.5", "one-step"),
        ("ppo --n_steps 2 -b 999", "more than"),
        ("ppo --env_name Pendulum-v1 --use_sde --gaussian_head state_dependent", "pick one"),
        ("trpo --clip_range 0.5", "nothing is clipped"),
        ("eval nowhere", "no run folder"),
        ("sarsa", "not a command"),
    ],
)
def test_bad_input(refused, command, message):
    assert message in refused(*(command.split() if isinstance(command, str) else command))


def test_a_missing_extra_is_named(refused, monkeypatch):
    monkeypatch.setitem(sys.modules, "mujoco", None)
    assert "install mujoco" in refused("ac", "--env_name", "HalfCheetah-v2")


def test_a_run_is_never_overwritten(train, refused):
    folder = train("pg").logdir
    assert "already holds a run" in refused("pg", "--logdir", folder)
    assert "--learning_rate cannot change" in refused("pg", "--resume", folder, "-lr", 0.3)
    assert "trained with pg" in refused("ac", "--resume", folder)
    for path in folder.glob("checkpoints/latest*"):
        path.write_bytes(b"")
    assert "no readable checkpoint" in refused("pg", "--resume", folder)


def test_retired_ids_run_as_their_successors(train, capsys):
    folder = train("pg", env_name="InvertedPendulum-v2").logdir
    assert "InvertedPendulum-v2 is retired" in capsys.readouterr().err
    assert json.loads((folder / "config.json").read_text())["env_name"] == "InvertedPendulum-v4"
    assert train("pg", env_name="InvertedPendulum-v2", resume=folder, n_iter=4).collector.iterations == 4


def test_mujoco_without_a_display_says_what_to_set(refused, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "glfw")
    for display in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(display, raising=False)
    assert "MUJOCO_GL=" in refused("pg", "--env_name", "Hopper-v4", "--video_log_freq", 1)


def test_the_courses_atari_settings_say_how_long_they_take(trainer, capsys):
    made = trainer("dqn", env_name="ALE/Pong-v5", num_timesteps=200_000_000, replay_buffer_size=100_000)
    made.agent.add_to_replay_buffer = lambda _: 1 / 0
    with pytest.raises(ZeroDivisionError):
        made.run_training_loop()
    assert re.search(r"(?s)0\.7 GB.* days .*preset='tuned'", capsys.readouterr().err)


def test_a_failed_run_exits_1_without_a_traceback(tmp_path):
    result = run(
        "pg", "--env_name", "toy_envs:Faulty-v0", "--env_kwargs", '{"fault": "nan_ob"}', cwd=tmp_path
    )
    assert result.returncode == 1 and "NaN" in result.err and "Traceback" not in result.err


@pytest.mark.parametrize(("algorithm", "stop"), [("pg", signal.SIGINT), ("dqn", signal.SIGTERM)])
@pytest.mark.slow
def test_a_signal_saves_and_says_how_to_resume(tmp_path, algorithm, stop):
    process = endless(algorithm, tmp_path, start_new_session=True)
    try:
        wait_for(lambda: (tmp_path / "progress.csv").exists() and progress(tmp_path))
        rival = run(algorithm, "--resume", tmp_path)
    finally:
        os.killpg(process.pid, stop)  # to the workers too, as a terminal does
        process.send_signal(stop)  # and once more, as a wrapper that forwards it does
    result = finish(process)
    assert rival.returncode == 2 and "Another process" in rival.err
    assert result.returncode == 130 and "Traceback" not in result.err
    assert f"cs285 {algorithm} --resume {tmp_path}" in result.err
    saved = int(max(tmp_path.glob("checkpoints/latest*")).stem.split("_")[1])
    assert saved >= progress(tmp_path)[-1]["step"]
