import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from cs285.objectives import returns

rewards = st.lists(st.floats(-100, 100), min_size=1, max_size=30).map(np.array)
fractions = st.floats(0, 1)


def test_integer_rewards_are_not_rounded():
    assert_allclose(returns.reward_to_go(np.array([1, 2, 3]), 0.5), [2.75, 3.5, 3])
    assert_allclose(returns.discounted_return(np.array([1, 2, 3]), 0.5), [2.75, 2.75, 2.75])


@given(rewards, fractions)
def test_reward_to_go_is_the_whole_return_of_what_remains(re_t, discount):
    expected = [returns.discounted_return(re_t[t:], discount)[0] for t in range(len(re_t))]
    assert_allclose(returns.reward_to_go(re_t, discount), expected, atol=1e-9)


def test_long_episodes_do_not_underflow():
    assert_allclose(returns.reward_to_go(np.ones(5000), 0.5)[[0, 4000, -1]], [2, 2, 1])


@pytest.mark.parametrize(
    ("terminal", "truncated", "discount", "target"),
    [(0, 1, 0.9, 10), (1, 0, 0.9, 1), (1, 1, 0.9, 1), (0, 0, 0.9, 10), (0, 1, 1.0, 1), (0, 0, 1.0, 11)],
)
def test_time_limit_rule(terminal, truncated, discount, target):
    ended_n = returns.no_future_value([terminal], [truncated], discount)
    assert_allclose(returns.td_targets(np.array([1.0]), np.array([10.0]), ended_n, discount), [target])


def test_gae_stops_at_episode_boundaries():
    adv_n = returns.generalized_advantages(np.array([1, 1, 100]), np.array([0, 1, 1]), 0.9, 1.0)
    assert_allclose(adv_n, [1.9, 1, 100])


@given(rewards, fractions, st.integers(0, 99))
def test_gae_runs_from_td_error_to_monte_carlo(re_t, discount, seed):
    v_t = np.random.default_rng(seed).normal(size=len(re_t))
    last_t = np.arange(len(re_t)) == len(re_t) - 1
    delta_t = returns.td_errors(re_t, v_t, np.roll(v_t, -1), last_t, discount)
    assert_allclose(returns.generalized_advantages(delta_t, last_t, discount, 0), delta_t)
    monte_carlo = returns.reward_to_go(re_t, discount) - v_t
    assert_allclose(returns.generalized_advantages(delta_t, last_t, discount, 1), monte_carlo, atol=1e-9)


@pytest.mark.parametrize("x_n", [np.ones(1), np.full(1000, 0.1, np.float32), np.full(7, 200)])
def test_equal_advantages_standardize_to_zero(x_n):
    assert_allclose(returns.standardize(x_n), 0, atol=1e-6)


def test_explained_variance():
    target_n = np.array([1.0, 3.0])
    values = [returns.explained_variance(v_n, target_n) for v_n in (target_n, np.zeros(2), target_n / 2)]
    assert values == [1, 0, 0.75]


@pytest.mark.parametrize("shape", [(3, 1), (1,), (2,), ()])
def test_wrong_shapes_never_broadcast(shape):
    with pytest.raises(ValueError, match="shape"):
        returns.td_targets(np.ones(3), np.ones(shape), np.zeros(3), 0.9)
