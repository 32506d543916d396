"""Every setting takes effect or is refused, and what is shown is what runs."""

import dataclasses

import gymnasium as gym
import numpy as np
import pytest
from helpers import progress, slow_if_box2d, weights
from numpy.testing import assert_allclose, assert_array_equal
from toy_envs import Counter

from cs285.configs import CONFIGS, DQNConfig, PGConfig, PPOConfig
from cs285.configs.families import KNOWN_TASKS, family_by_name
from cs285.configs.flags import parse_flags, to_flags
from cs285.errors import BadInput
from cs285.infrastructure.engine.backend import keras
from cs285.infrastructure.environments.making import resolve
from cs285.infrastructure.rl_trainer import RL_Trainer


@pytest.mark.parametrize("config", CONFIGS.values())
def test_replace_names_a_setting_whatever_its_value(config):
    for name, default in config.defaults().items():
        assert dataclasses.replace(config(seed=3), **{name: default}).chosen() == {"seed": 3, name: default}


def test_replacing_the_env_brings_its_own_preset():
    params = dataclasses.replace(PPOConfig(learning_rate=3e-4), env_name="LunarLander-v3")
    assert (params.learning_rate, params.num_timesteps, params.discount) == (3e-4, 1_000_000, 0.999)
    with pytest.raises(ValueError, match="filled in already"):
        dataclasses.replace(params.for_env("discrete"), preset="default")


@pytest.mark.parametrize(
    "task", [slow_if_box2d(task, task) for tasks in KNOWN_TASKS.values() for task in tasks]
)
def test_a_config_shows_what_a_known_env_will_run(task):
    env_name = max(name for name in gym.registry if name.startswith(f"{task}-v"))
    params, spaces = resolve(shown := PPOConfig(env_name=env_name))
    assert family_by_name(env_name) == spaces.family and repr(shown) == repr(params) and shown == params


def test_a_config_shows_no_value_that_the_env_may_change():
    assert repr(shown := PPOConfig(env_name="mine:Mine-v0", size=9)).endswith(", ...)")
    assert "size=9" in repr(shown) and "learning_rate=0" not in repr(shown)
    assert repr(PGConfig(resume="run")).startswith("PGConfig(resume=")


def test_help_gives_the_presets_values(command, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "300")
    with pytest.raises(SystemExit):
        command("ppo", "--help")
    assert "by preset and env; 0.001 on CartPole-v1" in capsys.readouterr().out


def test_flags_as_people_type_them(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    flags = [
        "--num_timesteps",
        "2.5e5",
        "--logdir=~/x",
        "--no_gpu",
        "-ngpu",
        "--env_kwargs",
        "{'at': (1, 2)}",
    ]
    expected = dict(num_timesteps=250_000, logdir=tmp_path / "x", use_gpu=False, env_kwargs={"at": (1, 2)})
    assert parse_flags(DQNConfig, flags, "dqn").chosen() == expected
    assert parse_flags(DQNConfig, to_flags(expected), "dqn").chosen() == expected
    assert DQNConfig(num_timesteps=2.5e5, logdir="~/x", seed=np.int64(1)).logdir == tmp_path / "x"


def test_env_kwargs_reach_the_env_as_they_were_given_after_a_resume_too(train):
    given, seen = {"goal": (1, 2), "length": np.int64(3), "pay": {1: np.float32(0.5)}}, []
    parts = dict(env_fn=lambda **kwargs: seen.append(kwargs) or Counter())
    train("pg", parts=parts, resume=train("pg", parts=parts, env_kwargs=given).logdir, n_iter=4)
    assert all(kwargs == {"goal": (1, 2), "length": 3, "pay": {1: 0.5}} for kwargs in seen) and seen


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("ppo -eb 0 --eval_freq 500", "--eval_freq has no effect"),
        ("ppo -eb 0 --best_by eval", "needs evaluations"),
        ("pg -l 0 -s 9", "--size has no effect"),
        ("pg --observation_scale 9", "no bytes"),
        ("pg --network_type cnn", "height and a width"),
        ("pg --channels first", "--channels has no effect"),
        ("pg -n 1.5", "whole number"),
        ("dqn --epsilon_late_steps 9", "without --epsilon_late"),
    ],
)
def test_refusals(refused, flags, message):
    assert message in refused(*flags.split())


def test_resuming_refuses_what_has_no_effect_too(train, refused):
    assert "no effect" in refused("pg", "--resume", train("pg").logdir, "-n", 5, "--eval_freq", 2)


def test_sparse_logs_are_not_made_denser_by_the_presets_evaluations():
    assert PPOConfig(scalar_log_freq=100_000).eval_freq is None


def linear(**options):
    return dict(network=lambda _, outputs: keras.Sequential([keras.layers.Dense(outputs, **options)]))


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["pg", "ac", "dqn", "ppo"])
def test_a_networks_regulariser_shrinks_its_weights(train, algorithm):
    plain, heavy = (
        np.abs(
            train(algorithm, parts=linear(kernel_regularizer=penalty)).agent.actor.network.weights[-2]
        ).sum()
        for penalty in (None, keras.regularizers.L2(1e4))
    )
    assert heavy < plain - 0.02


@pytest.mark.parametrize(
    ("algorithm", "parts", "settings", "message"),
    [
        ("trpo", linear(kernel_regularizer="l2"), {}, "regularisers"),
        ("pg", linear(activity_regularizer="l2"), {}, "loss on its outputs"),
        ("pg", linear(dtype="float64"), {}, "float32"),
        ("pg", linear(), dict(size=9), "size has no effect"),
        ("pg", dict(network=lambda _, n: keras.Sequential([keras.layers.GaussianNoise(1), keras.layers.Dense(n)])), {}, "GaussianNoise"),
        ("dqn", dict(network=lambda *_, one=keras.Sequential([keras.layers.Dense(2)]): one), {}, "new layers"),  # noqa: B008
    ],
)  # fmt: skip
def test_what_an_own_network_would_lose_is_refused(trainer, algorithm, parts, settings, message):
    with pytest.raises(BadInput, match=message):
        trainer(algorithm, parts=parts, **settings)


def column(folder, tag):
    return [row[tag] for row in progress(folder)]


@pytest.mark.slow
@pytest.mark.parametrize(("length", "shares"), [(768, [1, 2 / 3, 1 / 3]), (512, [1 / 2])])
def test_training_longer_lets_the_rate_fall_again(train, length, shares):
    resumed = train("ppo", resume=train("ppo", final_lr_factor=0).logdir, num_timesteps=length).logdir
    assert_allclose(column(resumed, "Learning_Rate")[3:], 1e-3 * np.array(shares))


@pytest.mark.slow
def test_a_schedule_that_was_to_end_early_still_does_and_the_run_says_so(train, capsys):
    run = train("ppo", resume=train("ppo", schedule_timesteps=128).logdir, num_timesteps=768).logdir
    assert_allclose(column(run, "Learning_Rate")[1:], 2e-5)
    assert "schedule_timesteps=768" in capsys.readouterr().err


@pytest.mark.parametrize("settings", [{}, dict(epsilon_final=0.5, epsilon_late=0.1), dict(preset="tuned")])
def test_training_longer_never_raises_epsilon(train, trainer, settings):
    first = train("dqn", **settings)
    longer = trainer("dqn", resume=first.logdir, num_timesteps=10**6)
    assert longer.params.schedule_timesteps == 10**6 and longer.agent.epsilon == first.agent.epsilon
    longer.run_training_loop(640)
    assert max(column(first.logdir, "Epsilon")[2:]) == first.agent.epsilon


def test_the_loops_length_is_the_runs_length(tmp_path):
    shared = dict(env_name="CartPole-v1", eval_batch_size=0, num_workers=0)
    named = RL_Trainer(DQNConfig(num_timesteps=640, logdir=tmp_path / "a", **shared))
    called = RL_Trainer(DQNConfig(logdir=tmp_path / "b", **shared))
    named.run_training_loop()
    assert called.run_training_loop(640)["Epsilon"] == 0.02
    assert_array_equal(weights(called.agent), weights(named.agent))


@pytest.mark.slow
def test_training_in_chunks_does_not_wear_the_rate_down(tmp_path):
    made = RL_Trainer(PPOConfig(n_steps=8, n_epochs=1, eval_batch_size=0, num_workers=0, logdir=tmp_path))
    rates = [made.run_training_loop(64 * chunks)["Learning_Rate"] for chunks in range(1, 7)]
    assert min(rates[2:]) > 0.99e-3


def test_training_in_chunks_stores_only_true_transitions(trainer):
    made = trainer("dqn", env_name="toy_envs:Counter-v0", env_kwargs={"length": 50}, num_envs=2)
    for steps in (80, 160, 240):
        made.run_training_loop(steps)
    ob_no, _, _, next_ob_no, _ = made.agent.replay_buffer.sample(3000)
    assert_array_equal(next_ob_no, ob_no + 1)


def test_dqn_is_tuned_by_default_and_leaves_double_q_to_its_flag():
    for env_name in ("CartPole-v1", "LunarLander-v3", "ALE/Pong-v5"):
        params = DQNConfig(env_name=env_name)
        assert params.preset == "tuned" and not params.double_q and params.num_timesteps <= 1_500_000


def test_settings_that_are_known_to_fail_say_what_works(command):
    short = ["--env_name", "Pendulum-v1", "-n", 1]
    assert "cs285 ppo" in command("pg", *short).err and not command("pg", *short, "--discount", 0.9).err


def test_edits_through_asdict_and_a_subclasss_defaults_win_over_the_preset():
    edited = PPOConfig(**dataclasses.asdict(PPOConfig(size=9)) | {"learning_rate": 7e-5})
    assert edited.chosen() == {"size": 9, "learning_rate": 7e-5}

    @dataclasses.dataclass(frozen=True)
    class Slow(PPOConfig):
        learning_rate: float = 7e-5

    assert Slow().for_env("discrete").learning_rate == 7e-5


def test_each_call_of_the_loop_returns_its_own_logs(trainer):
    made = trainer("ppo")
    assert [logs["Train_EnvstepsSoFar"] for logs in list(map(made.run_training_loop, (128, 256)))] == [
        128,
        256,
    ]


def test_a_late_epsilon_waits_for_a_named_fall(trainer):
    assert (
        trainer("dqn", epsilon_steps=300, epsilon_final=0.5, epsilon_late=0).agent.exploration.value(150)
        == 0.75
    )
