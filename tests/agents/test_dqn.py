import numpy as np
import pytest
from helpers import progress, traces, weights
from numpy.testing import assert_allclose, assert_array_equal

from cs285.configs import DQNConfig
from cs285.infrastructure import dqn_utils
from cs285.infrastructure.engine.backend import tf
from cs285.infrastructure.environments.making import resolve


@pytest.mark.parametrize(("burst", "envs"), [(1, 1), (64, 1), (5, 2), (1, 7)])
def test_periods_keep_their_units(trainer, burst, envs):
    periods = dict(learning_starts=0, learning_freq=4, target_update_freq=7, num_timesteps=280)
    trainer = trainer("dqn", update_burst=burst, num_envs=envs, **periods)
    critic, copies = trainer.agent.critic, []
    copy = critic.update_target_network
    critic.update_target_network = lambda: (copies.append(int(critic.optimizer.iterations)), copy())
    trainer.run_training_loop()
    assert (trainer.collector.env_steps, int(critic.optimizer.iterations)) == (280, 70)
    assert copies == list(range(7, 71, 7))
    assert_array_equal(critic.target_network.get_weights()[0], critic.q_network.get_weights()[0])


def test_a_burst_of_one_acts_on_the_newest_weights(train):
    trainer = train("dqn", update_burst=1, learning_starts=0, num_timesteps=20)
    seen, collect = [], trainer.collector.collect

    def spy(snapshot):
        seen.append(np.array_equal(snapshot.network.layers[0][0], trainer.agent.actor.network.weights[0]))
        paths = collect(snapshot)
        assert len(paths[0]["reward"]) == 1 and not trainer.collector._under_way
        return paths

    trainer.collector.collect = spy
    trainer.run_training_loop(30)
    assert seen == [True] * 10


def test_logs(train):
    rows = progress(train("dqn", eval_batch_size=20, epsilon_steps=512, epsilon_final=0).logdir, drop=())
    assert [row["step"] for row in rows] == [row["Train_EnvstepsSoFar"] for row in rows] == [128, 256, 384]
    assert [row["Epsilon"] for row in rows] == [0.75, 0.5, 0.25]
    tags = "Train_AverageReturn Train_BestReturn TimeSinceStart Training_Loss Mean_Q Eval_AverageReturn"
    assert set(tags.split()) <= rows[-1].keys()


def test_resuming_carries_everything_on(train, trainer):
    first = train(
        "dqn", prioritized_replay=True, target_update_freq=100, epsilon_steps=1000, final_lr_factor=0.5
    )
    second = trainer("dqn", resume=first.logdir, num_timesteps=768, schedule_timesteps=384)
    before, after = first.agent, second.agent
    pairs = [(before.critic.optimizer.variables, after.critic.optimizer.variables)]
    pairs += [(before.critic.target_network.weights, after.critic.target_network.weights)]
    assert all(np.array_equal(a, b) for olds, news in pairs for a, b in zip(olds, news, strict=True))
    assert_array_equal(weights(before), weights(after))
    for old, new in zip(before.sample(50), after.sample(50), strict=True):
        assert_array_equal(old, new)
    second.run_training_loop()
    rows = progress(first.logdir)
    assert [row["step"] for row in rows] == list(range(128, 769, 128))
    assert_allclose([row["Epsilon"] for row in rows], 1 - 0.98 * np.arange(128, 769, 128) / 1000)
    assert int(after.critic.optimizer.iterations) == 768 - 64
    assert float(after.critic.optimizer.learning_rate) == pytest.approx(
        5e-4
    )  # the schedule did not turn back


@pytest.mark.slow  # only that suite has Box2D
def test_course_settings_for_the_lander():
    kwargs = dqn_utils.get_env_kwargs("LunarLander-v2")
    expected = dict(
        num_timesteps=500_000, replay_buffer_size=50_000, gamma=1.0, learning_starts=1000, lander=True
    )
    expected |= dict(learning_freq=1, target_update_freq=3000, frame_history_len=1, grad_norm_clipping=10)
    assert {name: kwargs[name] for name in expected} == expected
    assert_allclose(
        [kwargs["exploration_schedule"].value(t) for t in (0, 25_000, 50_000, 1e6)], [1, 0.51, 0.02, 0.02]
    )
    assert dqn_utils.lander_exploration_schedule(1000).value(50) == pytest.approx(0.51)
    assert dqn_utils.lander_optimizer().lr_schedule.value(1e5) == 1e-3
    assert kwargs["q_func"](8, 4).count_params() == 8 * 64 + 64 + 64 * 64 + 64 + 64 * 4 + 4
    assert dqn_utils.get_env_kwargs("CartPole-v1")["gamma"] == 0.99


def test_course_settings_for_atari():
    kwargs = dqn_utils.get_env_kwargs("PongNoFrameskip-v4")
    expected = dict(num_timesteps=2e8, replay_buffer_size=1e6, gamma=0.99, learning_starts=50_000)
    expected |= dict(learning_freq=4, target_update_freq=10_000, frame_history_len=4, input_shape=(84, 84, 4))
    assert {name: kwargs[name] for name in expected} == expected
    epsilon = kwargs["exploration_schedule"].value
    assert_allclose([epsilon(t) for t in (0, 5e5, 1e6, 1.3e7, 2.5e7)], [1, 0.55, 0.1, 0.055, 0.01])
    spec = dqn_utils.atari_optimizer(200_000_000)
    assert spec.kwargs == {"epsilon": 1e-4}
    assert_allclose(
        [spec.lr_schedule.value(t) for t in (0, 5e6, 1.5e7, 2.5e7, 1e9)], [1e-4, 1e-4, 7.5e-5, 5e-5, 5e-5]
    )
    assert kwargs["q_func"]((84, 84, 4), 6).count_params() == 1_687_206
    short = dqn_utils.atari_exploration_schedule(8000)
    assert_allclose([short.value(t) for t in (0, 500, 1000)], [1, 0.55, 0.01])


def test_each_variables_gradient_is_clipped_on_its_own():
    import keras

    steep, gentle = keras.Variable([0.0, 0.0]), keras.Variable([0.0])
    objective = lambda: tf.reduce_sum(steep * [30.0, 40.0]) + 2 * gentle[0]  # noqa: E731
    dqn_utils.minimize_and_clip(keras.optimizers.SGD(1.0), objective, [steep, gentle], 10)
    assert_allclose(np.concatenate([steep, gentle]), [-6, -8, -2])


@pytest.mark.parametrize(
    ("settings", "factors"),
    [
        ({}, [1, 0.65, 0.3, 0.3, 0.165, 0.03]),
        (dict(num_timesteps=10**6, lr_decay_start=0.1, lr_decay_end=0.35), [1, 0.65, 0.3, 0.3, 0.3, 0.3]),
    ],
)
def test_the_tuned_rate_on_images(settings, factors):
    schedule = dqn_utils.parts_for(*resolve(DQNConfig(**settings))).kwargs["optimizer_spec"].lr_schedule
    steps = (100_000, 225_000, 350_000, 750_000, 1_125_000, 2_000_000)
    assert_allclose([schedule.value(t) / 8e-4 for t in steps], factors)


def test_a_warm_up_that_ends_within_a_burst_costs_no_second_compiling(train):
    assert traces(train("dqn", learning_starts=70).agent.critic) == 1
