import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from numpy.testing import assert_allclose, assert_array_equal

from cs285.configs import ACConfig, DQNConfig
from cs285.critics.bootstrapped_continuous_critic import BootstrappedContinuousCritic
from cs285.critics.dqn_critic import DQNCritic
from cs285.infrastructure.engine.backend import keras
from cs285.infrastructure.environments.spaces import Spaces


def table(shape, outputs):
    """With one-hot observations, a linear layer without a bias is a table."""
    return keras.Sequential([keras.Input(shape), keras.layers.Dense(outputs, use_bias=False)])


def q_critic(online, target, **settings):
    critic = DQNCritic(
        DQNConfig(discount=0.5, **settings), spaces=Spaces.from_sizes(2, 2, True), network=table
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
    assert len(critic._compiled_update.traces) == 1


@pytest.mark.parametrize(
    ("settings", "options", "loss"),
    [
        ({}, {}, 4.5),  # the target is 1 + 0.5 * 8, and Q is 0
        (dict(double_q=True), {}, 2.5),  # the online network picks action 0, which is worth 4
        ({}, dict(steps_n=2), 2.5),
        ({}, dict(weight_n=0.5), 2.25),
    ],
)
def test_dqn_loss_by_hand(settings, options, loss):
    critic = q_critic([[0, 0], [3, 2]], [[0, 0], [4, 8]], **settings)
    assert critic.update([[1, 0]], [1], [1], [[0, 1]], [0], **options) == pytest.approx(loss)


def test_a_burst_is_its_updates_one_by_one():
    rng = np.random.default_rng(0)
    batch = rng.normal(size=(40, 2)), rng.integers(2, size=40), rng.normal(size=40), rng.normal(size=(40, 2))
    batch = (*batch, rng.integers(2, size=40))
    settings = dict(target_update_freq=3, batch_size=4, update_burst=10, learning_rate=0.1, double_q=True)
    burst, single = (q_critic(np.eye(2), np.eye(2), **settings) for _ in range(2))
    burst.update(*batch, minibatch_size=4)
    for start in range(0, 40, 4):
        single.update(*(column[start : start + 4] for column in batch))
    assert_allclose(burst.q_network.get_weights(), single.q_network.get_weights(), atol=1e-5)
    assert_allclose(burst.target_network.get_weights(), single.target_network.get_weights(), atol=1e-5)


def test_a_new_rate_takes_effect_without_a_new_trace():
    critic, batch = q_critic(np.zeros((2, 2)), np.zeros((2, 2))), ([[1, 0]], [1], [9], [[0, 1]], [1])
    for rate in (0.1, 0.0, 0.5):
        before = critic.qa_values([1, 0])
        critic.update(*batch, learning_rate=rate)
        assert_allclose(critic.qa_values([1, 0]) - before, [[0, rate]], atol=1e-4)
    assert len(critic._compiled_steps.traces) == 1


def test_td_errors_are_reported_row_by_row():
    critic = q_critic(np.zeros((2, 2)), np.zeros((2, 2)), prioritized_replay=True, target_update_freq=1)
    critic.update(np.eye(2), [0, 1], [3, -2], np.eye(2), [1, 1], minibatch_size=1)
    assert_array_equal(critic.td_error_n, [3, -2])


def test_a_batch_of_one_image_trains():
    spaces = Spaces(Box(0, 255, (12, 12, 1), np.uint8), Discrete(2))
    critic = BootstrappedContinuousCritic(ACConfig(learning_rate=1e-3), spaces=spaces)
    image = np.full((1, 12, 12, 1), 99, np.uint8)
    critic.update(image, image, [1], [1])
    assert_allclose(critic.forward(image), [1], atol=0.05)
