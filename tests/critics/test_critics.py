import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from helpers import traces
from numpy.testing import assert_allclose, assert_array_equal

from cs285.configs import ACConfig, DQNConfig
from cs285.critics.bootstrapped_continuous_critic import BootstrappedContinuousCritic
from cs285.critics.dqn_critic import DQNCritic
from cs285.infrastructure.engine.backend import keras
from cs285.infrastructure.environments.spaces import Spaces
from cs285.infrastructure.replay_buffer import Transitions


def table(shape, outputs):
    """With one-hot observations, a linear layer without a bias is a table."""
    return keras.Sequential([keras.Input(shape), keras.layers.Dense(outputs, use_bias=False)])


def q_critic(online, target, **settings):
    critic = DQNCritic(
        DQNConfig(preset="course", discount=0.5, **settings),
        spaces=Spaces.from_sizes(2, 2, True),
        network=table,
    )
    critic.q_network.set_weights([np.array(online)])
    critic.target_network.set_weights([np.array(target)])
    return critic


def test_value_critic_learns_a_chain():
    params = ACConfig(env_name="toy_envs:Counter-v0", discount=0.5, num_target_updates=30, learning_rate=0.01)
    critic = BootstrappedContinuousCritic(params)
    critic.update([[0], [1], [2]], [[1], [2], [3]], [1, 1, 1], [0, 0, 1])
    assert_allclose(critic.forward([[0], [1], [2]]), [1.75, 1.5, 1], atol=0.03)
    assert critic.forward([0]).shape == (1,)
    assert int(critic.optimizer.iterations) == 300


def test_changing_batch_lengths_trace_once():
    critic = BootstrappedContinuousCritic(ACConfig(batch_size=20, num_target_updates=1))
    for rows in range(1, 51):
        critic.update(np.ones((rows, 4)), np.ones((rows, 4)), np.ones(rows), np.zeros(rows))
    assert traces(critic) == 1


def transitions(*columns, discount=0.5, weight=1):
    ob_no, ac_n, *others = map(np.array, columns)
    more = [np.full(len(ac_n), value, np.float32) for value in (discount, weight)]
    return Transitions(np.float32(ob_no), ac_n, *map(np.float32, others), *more, np.arange(len(ac_n)))


@pytest.mark.parametrize(
    ("settings", "options", "loss"),
    [
        ({}, {}, 4.5),  # the target is 1 + 0.5 * 8, and Q is 0
        (dict(double_q=True), {}, 2.5),  # the online network picks action 0, which is worth 4
        ({}, dict(discount=0.25), 2.5),
        ({}, dict(weight=0.5), 2.25),
    ],
)
def test_dqn_loss_by_hand(settings, options, loss):
    critic = q_critic([[0, 0], [3, 2]], [[0, 0], [4, 8]], **settings)
    batch = transitions([[1, 0]], [1], [1], [[0, 1]], [0], **options)
    assert critic.update(batch)["Training_Loss"] == pytest.approx(loss)


def test_many_updates_at_once_are_those_updates_one_by_one():
    rng = np.random.default_rng(0)
    columns = (
        rng.normal(size=(40, 2)),
        rng.integers(2, size=40),
        rng.normal(size=40),
        rng.normal(size=(40, 2)),
    )
    batch = transitions(*columns, rng.integers(2, size=40))
    settings = dict(target_update_freq=3, batch_size=4, learning_rate=0.1, double_q=True)
    burst, single = (q_critic(np.eye(2), np.eye(2), **settings) for _ in range(2))
    burst.update(batch)
    for start in range(0, 40, 4):
        single.step(batch.rows(np.s_[start : start + 4]))
    assert_allclose(burst.q_network.get_weights(), single.q_network.get_weights(), atol=1e-5)
    assert_allclose(burst.target_network.get_weights(), single.target_network.get_weights(), atol=1e-5)


def test_a_new_rate_takes_effect_without_a_new_trace():
    critic = q_critic(np.zeros((2, 2)), np.zeros((2, 2)))
    for rate in (0.1, 0.0, 0.5):
        before, critic.optimizer.learning_rate = critic.qa_values([1, 0]), rate
        critic.update(transitions([[1, 0]], [1], [9], [[0, 1]], [1]))
        assert_allclose(critic.qa_values([1, 0]) - before, [[0, rate]], atol=1e-4)
    assert traces(critic) == 2  # of the update, and of Q


def test_td_errors_are_reported_row_by_row():
    settings = dict(prioritized_replay=True, target_update_freq=1, batch_size=1)
    critic = q_critic(np.zeros((2, 2)), np.zeros((2, 2)), **settings)
    assert_array_equal(
        critic.update(transitions(np.eye(2), [0, 1], [3, -2], np.eye(2), [1, 1]))["td_error_n"], [3, -2]
    )


def test_a_batch_of_one_image_trains():
    spaces = Spaces(Box(0, 255, (12, 12, 1), np.uint8), Discrete(2))
    critic = BootstrappedContinuousCritic(ACConfig(learning_rate=1e-3), spaces=spaces)
    image = np.full((1, 12, 12, 1), 99, np.uint8)
    critic.update(image, image, [1], [1])
    assert_allclose(critic.forward(image), [1], atol=0.05)
