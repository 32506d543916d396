import gymnasium as gym
import numpy as np
import pytest
from numpy.testing import assert_allclose

from cs285.agents.ac_agent import ACAgent
from cs285.agents.pg_agent import PGAgent
from cs285.configs import ACConfig, PGConfig
from cs285.infrastructure.environments.spaces import Spaces
from cs285.infrastructure.utils import Path, sample_trajectories

LINE = Spaces.from_sizes(1, 2, discrete=True)


def make_identity(network):
    network.set_weights([np.ones((1, 1)), np.zeros(1)])


@pytest.mark.parametrize(("rtg", "q_n"), [(False, [2.75, 2.75, 2.75, 8]), (True, [2.75, 3.5, 3, 8])])
def test_q_values(rtg, q_n):
    agent = PGAgent(LINE, PGConfig(discount=0.5, reward_to_go=rtg))
    assert_allclose(agent.calculate_q_vals([[1, 2, 3], [8]]), q_n)


def test_baseline_is_rescaled_to_the_batch():
    agent = PGAgent(LINE, PGConfig(nn_baseline=True, dont_standardize_advantages=True, n_layers=0))
    make_identity(agent.critic.network)
    # Q has mean 20 and deviation 10, so predictions of 0.5 and 1 mean 25 and 30.
    assert_allclose(agent.estimate_advantage([[0.5], [1]], [10, 30]), [-15, 0])


def test_pg_gae_at_lambda_1_is_reward_to_go_minus_baseline():
    settings = dict(nn_baseline=True, reward_to_go=True, discount=0.9, gae_lambda=1)
    agent, rews_list = PGAgent(LINE, PGConfig(**settings)), [np.array([1.0, 2]), np.array([5.0])]
    obs, next_obs, q_n = [[0], [1], [7]], [[1], [2], [8]], agent.calculate_q_vals(rews_list)
    adv_n = agent.estimate_gae(obs, q_n, rews_list, next_obs, [0, 1, 1])
    assert_allclose(adv_n, agent.estimate_advantage(obs, q_n), atol=1e-5)


@pytest.mark.parametrize(("terminal", "truncated", "adv"), [(0, 1, 10), (1, 0, 1)])
def test_a_cut_off_episode_bootstraps_from_its_own_last_observation(terminal, truncated, adv):
    agent = ACAgent(LINE, ACConfig(discount=0.9, dont_standardize_advantages=True, n_layers=0))
    make_identity(agent.critic.network)
    ending = Path([[0]], [], [0], [1], [[10]], [terminal], truncated=[truncated])
    agent.add_to_replay_buffer([ending, Path([[100]], [], [0], [0], [[0]], [1])])
    ob_no, _, re_n, next_ob_no, terminal_n = agent.sample(2)
    assert_allclose(agent.estimate_advantage(ob_no, next_ob_no, re_n, terminal_n), [adv, -100])


@pytest.mark.parametrize(("agent_class", "config"), [(PGAgent, PGConfig), (ACAgent, ACConfig)])
def test_the_homeworks_own_loop_works_on_a_plain_env(agent_class, config):
    env = gym.make("CartPole-v1")
    env.reset(seed=0)
    agent, lengths = agent_class(env, config(discount=0.99, learning_rate=0.01)), []
    for _ in range(12):
        paths, steps = sample_trajectories(env, agent.actor, 1000, 200)
        agent.add_to_replay_buffer(paths)
        agent.train(*agent.sample(1000))
        lengths.append(steps / len(paths))
    assert lengths[-1] > 2 * lengths[0]


def test_a_sample_larger_than_the_buffer_is_refused():
    with pytest.raises(ValueError, match="train_batch_size"):
        ACAgent(LINE, ACConfig(batch_size=10)).sample(11)
