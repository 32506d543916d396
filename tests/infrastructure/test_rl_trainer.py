import io
import json
import random
import shutil
import time
import types

import numpy as np
import pytest
from helpers import TINY, events, progress, weights
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageSequence
from toy_envs import Counter

import cs285
from cs285.agents.pg_agent import PGAgent
from cs285.errors import BadInput, RunFailed
from cs285.infrastructure.engine.backend import keras, tf
from cs285.infrastructure.runs.checkpoints import Checkpoints
from cs285.infrastructure.saving import archive


def checkpoint_names(trainer):
    return sorted(
        path.stem.replace("_00000000000", "_") for path in (trainer.logdir / "checkpoints").iterdir()
    )


def test_logs_hold_the_courses_tags_and_the_last_iteration(train, capsys):
    trainer = train("ac", n_iter=6, scalar_log_freq=4, eval_batch_size=30)
    rows, logged = progress(trainer.logdir, drop=()), events(trainer.logdir)
    statistics = ("AverageReturn", "StdReturn", "MaxReturn", "MinReturn", "AverageEpLen")
    tags = [f"{kind}_{name}" for kind in ("Eval", "Train") for name in statistics]
    tags += "Train_EnvstepsSoFar TimeSinceStart Initial_DataCollection_AverageReturn Critic_Loss Actor_Loss".split()
    printed = capsys.readouterr().out
    for tag in tags:
        assert [event.step for event in logged.Scalars(tag)] == [0, 4, 5]
        assert_allclose([event.value for event in logged.Scalars(tag)], [row[tag] for row in rows], rtol=1e-6)
        assert printed.count(f"\n{tag} : ") == 3
    assert rows[-1]["Initial_DataCollection_AverageReturn"] == rows[0]["Train_AverageReturn"]
    config = json.loads((trainer.logdir / "config.json").read_text())
    assert (config["n_iter"], config["versions"]["tensorflow"]) == (6, tf.__version__)


def test_logging_can_be_off(train, capsys):
    assert progress(train("pg", scalar_log_freq=-1).logdir) == []
    assert " : " not in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", TINY)
def test_evaluation_videos_and_workers_do_not_change_training(train, algorithm):
    plain = train(algorithm, ep_len=15)
    watched = train(
        algorithm, ep_len=15, eval_batch_size=30, eval_freq=1, video_log_freq=10_000, num_workers=1
    )
    assert_array_equal(weights(plain.agent), weights(watched.agent))
    assert plain.collector.returns == watched.collector.returns
    for title in ("train_rollouts", "eval_rollouts"):
        gif = Image.open(io.BytesIO(events(watched.logdir).Images(title)[-1].encoded_image_string))
        assert len({frame.convert("RGB").tobytes() for frame in ImageSequence.Iterator(gif)}) > 3


def test_a_video_failure_does_not_lose_the_run(trainer, monkeypatch, capsys):
    made = trainer("pg", video_log_freq=1)
    monkeypatch.setattr("cs285.infrastructure.runs.reporter.film", lambda *_: 1 / 0)
    made.run_training_loop()
    assert len(progress(made.logdir)) == 3 and "video failed" in capsys.readouterr().err


@pytest.mark.parametrize("algorithm", TINY)
def test_eager_runs_the_same_code(train, algorithm):
    short = dict(num_timesteps=128) if "num_timesteps" in TINY[algorithm] else dict(n_iter=1)
    compiled, eager = (weights(train(algorithm, eager=eager, **short).agent) for eager in (False, True))
    assert_allclose(eager, compiled, atol=2e-3)


def test_eager_gives_the_loss_real_numbers(train, monkeypatch):
    seen = []
    spy = lambda logp_n, adv_n: seen.append(logp_n.numpy()) or tf.reduce_sum(logp_n)  # noqa: E731
    monkeypatch.setattr("cs285.policies.MLP_policy.policy_gradient_loss", spy)
    train("pg", eager=True)
    assert len(seen) == 3


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [
        ("pg", dict(nn_baseline=True, reward_to_go=True, env_name="Pendulum-v1", ep_len=30)),
        ("ac", dict(train_batch_size=350, env_name="Acrobot-v1")),
    ],
)
def test_a_resumed_run_is_an_uninterrupted_one(train, algorithm, settings):
    whole = train(algorithm, n_iter=6, eval_batch_size=20, **settings)
    stopped = train(algorithm, n_iter=2, eval_batch_size=20, **settings)
    moved = shutil.move(stopped.logdir, stopped.logdir.with_name("moved [elsewhere]"))
    resumed = train(algorithm, resume=moved, n_iter=6)
    assert_array_equal(weights(resumed.agent), weights(whole.agent))
    assert progress(moved) == progress(whole.logdir)


@pytest.mark.parametrize(("took", "wait"), [(0.01, 3), (0.6, 20)])
def test_saving_takes_three_percent_of_the_time_at_most(tmp_path, monkeypatch, took, wait):
    clock = types.SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr("cs285.infrastructure.runs.checkpoints.time", clock)
    checkpoints = Checkpoints(tmp_path)
    with checkpoints.saving():
        clock.now += took
    clock.now += wait - 0.1
    assert not checkpoints.is_due()
    clock.now += 0.2
    assert checkpoints.is_due()


def test_checkpoints_kept(train, save_always):
    trainer = train("pg", n_iter=5, scalar_log_freq=3, save_params=True)
    assert checkpoint_names(trainer) == [
        "best",
        "first",
        "latest_4",
        "latest_5",
        "logged_0",
        "logged_3",
        "logged_4",
    ]


def test_the_best_checkpoint_is_the_policy_that_earned_the_best_return(train):
    trainer = train("pg", n_iter=12, learning_rate=0.1, save_params=True)
    returns = [row["Train_AverageReturn"] for row in progress(trainer.logdir)]
    best = int(np.argmax(returns))
    assert 0 < best < 11
    earner = cs285.load(trainer.logdir / "checkpoints" / f"logged_{best - 1:012}.ckpt")
    assert_array_equal(weights(cs285.load(trainer.logdir, best=True)), weights(earner))


def test_a_newer_format_is_named(train, monkeypatch):
    run = train("pg").logdir
    monkeypatch.setattr(archive, "FORMAT_VERSION", 0)
    with pytest.raises(BadInput, match="newer release"):
        cs285.load(run)


@pytest.mark.parametrize("algorithm", ["ac", "dqn", "ppo"])
def test_divergence_stops_the_run_and_spares_the_checkpoints(trainer, save_always, algorithm):
    made = trainer(algorithm, learning_rate=1e30)
    with pytest.raises(RunFailed, match="diverged"):
        made.run_training_loop()
    assert all(np.isfinite(weights(cs285.load(made.logdir, best))).all() for best in (False, True))


@pytest.mark.parametrize(("algorithm", "steps"), [("pg", 102), ("dqn", 160), ("ppo", 256)])
def test_stop_at_return_waits_for_a_full_window(train, algorithm, steps):
    window = {} if algorithm == "pg" else dict(return_window=50)
    trainer = train(algorithm, env_name="toy_envs:Counter-v0", stop_at_return=3, **window)
    assert progress(trainer.logdir)[-1]["Train_EnvstepsSoFar"] == steps


def test_runs_of_the_same_second_get_two_folders(train, tmp_path, monkeypatch):
    monkeypatch.setattr(time, "strftime", lambda *_: "02-01-2027_10-00-00")
    runs = [
        train("pg", logdir=None, exp_name="../a b", parts=dict(data_dir=tmp_path)).logdir for _ in range(2)
    ]
    name = "pg_..-a-b_CartPole-v1_02-01-2027_10-00-00"
    assert runs == [tmp_path / name, tmp_path / f"{name}_2"]


def test_own_env_network_and_agent(train):
    class Counting(PGAgent):
        def build(self, network):
            super().build(network)
            self.calls = keras.Variable(0.0)

        def train(self, *batch):
            self.calls.assign_add(1)
            return super().train(*batch) | {"Calls": float(self.calls)}

    def network(input_shape, output_size):
        inputs = keras.Input(input_shape)
        return keras.Model(inputs, keras.layers.Dense(output_size)(keras.layers.Dense(5, "gelu")(inputs)))

    parts = dict(env_fn=lambda length: Counter(length), network=network, agent_class=Counting)
    run = train("pg", parts=parts, env_kwargs={"length": 7}).logdir
    with pytest.raises(BadInput, match=r"agent_class=\.\.\., env_fn=\.\.\., network=\.\.\."):
        train("pg", resume=run, n_iter=4)
    resumed = train("pg", parts=parts, resume=run, n_iter=4)
    assert [(row["Calls"], row["Train_AverageReturn"]) for row in progress(run)] == [
        (n, 7) for n in (1, 2, 3, 4)
    ]
    assert_array_equal(
        weights(cs285.load(run, network=network, agent_class=Counting)), weights(resumed.agent)
    )


@pytest.mark.parametrize(
    ("layers", "message"),
    [
        (lambda n: [keras.layers.Dense(n + 1)], "must give 2 outputs"),
        (lambda n: [keras.layers.Dropout(0.1), keras.layers.Dense(n)], "Dropout"),
        (lambda n: [keras.layers.Dense(n, "gelu")], "^num_workers"),
    ],
)
def test_networks_that_cannot_work_are_refused(trainer, layers, message):
    with pytest.raises(BadInput, match=message):
        trainer("pg", num_workers=1, parts=dict(network=lambda _, n: keras.Sequential(layers(n))))


def test_a_stale_trainer_does_not_undo_anothers_work(train, trainer):
    run = train("pg").logdir
    stale = trainer("pg", resume=run, n_iter=4)
    train("pg", resume=run, n_iter=6)
    with pytest.raises(BadInput, match="Another process"):
        stale.run_training_loop()
    assert len(progress(run)) == 6


def test_loading_leaves_the_callers_random_numbers_alone(train):
    run = train("pg").logdir
    random.seed(7)
    cs285.load(run)
    assert random.random() == random.Random(7).random()


@pytest.mark.parametrize(("goal", "goal_after"), [(3, None), (4, 4)])
def test_resuming_keeps_a_goal_until_it_is_reached(train, goal, goal_after):
    run = train("pg", env_name="toy_envs:Counter-v0", stop_at_return=goal).logdir
    assert train("pg", resume=run, n_iter=5).params.stop_at_return == goal_after
    assert len(progress(run)) == 5


def test_an_own_agent_may_log_tensors_and_switches(train):
    class Chatty(PGAgent):
        def train(self, *batch):
            return {"Tensor": tf.constant(2.5), "Switch": True}

    folder = train("pg", parts=dict(agent_class=Chatty)).logdir
    assert {"Tensor": 2.5, "Switch": 1}.items() <= progress(folder)[-1].items()
    assert (folder / "curve.png").exists()


def test_a_blank_task_ends_training_in_one_line_and_leaves_nothing(refused, monkeypatch, tmp_path):
    message = "Task pg_loss is not written yet. Test it with: pytest -m pg_loss"

    def blank(*_):
        raise NotImplementedError(message)

    monkeypatch.setattr("cs285.policies.MLP_policy.policy_gradient_loss", blank)
    assert refused("pg", "-b", 50, "--num_workers", 0, "--logdir", "run") == f"error: {message}\n"
