import contextlib

import gymnasium as gym
import numpy as np
import psutil
import pytest
from helpers import NOT_ON_WINDOWS
from numpy.testing import assert_array_equal
from toy_envs import Counter, FakeAtari

from cs285.configs import DQNConfig, PGConfig, PPOConfig
from cs285.errors import RunFailed
from cs285.infrastructure.atari_wrappers import wrap_deepmind
from cs285.infrastructure.collecting.collectors import make_collector
from cs285.infrastructure.collecting.snapshots import Categorical, EpsilonGreedy, NumpyMLP
from cs285.infrastructure.environments.making import EnvRecipe
from cs285.infrastructure.utils import concatenate, sample_n_trajectories, sample_trajectory


def random_policy(ob_dim=1, actions=2):
    kernel = np.random.default_rng(0).normal(0, 0.1, (ob_dim, actions)).astype(np.float32)
    return Categorical(NumpyMLP([(kernel, np.zeros(actions, np.float32), "linear")]), actions)


@contextlib.contextmanager
def collector_for(params):
    collector = make_collector(params, EnvRecipe.of(params), in_process=False, pixels=False)
    with contextlib.closing(collector):
        collector.open()
        yield collector


@pytest.mark.parametrize("env", ["Counter", "ReusedArray"])
def test_autoreset_adds_no_dummy_step(env):
    with collector_for(PPOConfig(env_name=f"toy_envs:{env}-v0", num_envs=2, n_steps=4)) as collector:
        first, second = collector.collect(random_policy()), collector.collect(random_policy())
    for paths in zip(first, second, strict=True):
        assert_array_equal(concatenate(paths, "observation")[:, 0], [0, 1, 2, 0, 1, 2, 0, 1])
        assert_array_equal(concatenate(paths, "next_observation")[:, 0], [1, 2, 3, 1, 2, 3, 1, 2])
        assert_array_equal(concatenate(paths, "reward"), np.ones(8))
    assert (collector.env_steps, collector.returns) == (16, [3] * 4)


def test_parallel_episodes_do_not_favour_short_ones():
    lengths = []
    with collector_for(
        PGConfig(env_name="toy_envs:ShortOrLong-v0", batch_size=200, num_workers=2)
    ) as collector:
        for _ in range(300):
            collector.collect(random_policy())
            lengths += collector.lengths
    assert np.mean(lengths) == pytest.approx(26, abs=1.5)


@pytest.mark.parametrize(
    "params",
    [PGConfig(batch_size=700), PPOConfig(num_envs=5, n_steps=150), DQNConfig(num_envs=40, learning_freq=40)],
    ids=["episodes", "rollouts", "while learning"],
)
def test_workers_do_not_change_the_rollouts(params):
    results = []
    for num_workers in (0, 1, 2):
        with collector_for(params.changed(env_name="Acrobot-v1", num_workers=num_workers)) as collector:
            paths = [path for _ in range(2) for path in collector.collect(random_policy(6, 3))]
            results.append((concatenate(paths, "observation").tobytes(), collector.returns))
    assert results[0] == results[1] == results[2]


def test_workers_never_import_tensorflow_and_end_with_the_collector():
    with collector_for(PGConfig(num_workers=1)) as collector:
        collector.collect(random_policy(4))
        worker = psutil.Process(collector._workers[1]._process.pid)
        assert not any("tensorflow" in mapping.path for mapping in worker.memory_maps())
    assert not worker.is_running()


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("raises", "ZeroDivisionError: the simulator broke"),
        pytest.param("dies", "exit code -9", marks=NOT_ON_WINDOWS),
        ("nan_reward", "reward nan"),
    ],
)
def test_a_workers_fault_reaches_the_user(fault, message):
    params = DQNConfig(env_name="toy_envs:Faulty-v0", env_kwargs={"fault": fault, "after": 5}, num_workers=1)
    with collector_for(params) as collector, pytest.raises(RunFailed, match=message):
        collector.collect(random_policy())


def test_the_env_gets_the_clipped_action_and_the_path_keeps_the_sample():
    class Bounded(Counter):
        action_space = gym.spaces.Box(-1, 1, (1,))

        def act(self, action):
            return float(action[0]), True

    class Five:
        def get_action(self, obs):
            return np.array([[5.0]])

    path = sample_trajectory(Bounded(), Five(), 10)
    assert (path["reward"].tolist(), path["action"].tolist()) == ([1], [[5]])


@pytest.mark.parametrize(("limit", "terminal", "truncated"), [(2, [0, 0], [0, 1]), (3, [0, 0, 1], [0, 0, 0])])
def test_a_limit_truncates_and_an_ending_terminates(limit, terminal, truncated):
    for path in sample_n_trajectories(Counter(), random_policy(), 2, limit):
        assert (path["terminal"].tolist(), path["truncated"].tolist()) == (terminal, truncated)


@pytest.mark.parametrize(
    ("env_name", "ep_len", "limit"),
    [("CartPole-v1", None, 500), ("Pendulum-v1", 300, 300), ("toy_envs:Counter-v0", None, 1000)],
)
def test_episode_limits(env_name, ep_len, limit):
    env = EnvRecipe.of(PGConfig(env_name=env_name, ep_len=ep_len)).make()
    assert env.ep_len == env.env._max_episode_steps == limit


def test_atari_logs_whole_games_and_learns_from_lives():
    never_fire = EpsilonGreedy(lambda obs: np.zeros((len(obs), 2)), 2, 0.0)
    params = PPOConfig(env_name="toy_envs:FakeAtari-v0", n_steps=43, num_envs=1, frame_history_len=4)
    with collector_for(params) as collector:
        (path,) = collector.collect(never_fire)
    assert collector.returns == [21]
    ends = np.flatnonzero(path["terminal"])
    assert len(ends) == 3 and path["reward"][: ends[-1]].sum() == 3
    assert path["observation"].shape == (43, 84, 84, 4)
    new_life = path["observation"][ends[0] + 1, 0, 0]
    assert_array_equal(new_life, [0, 0, 0, path["next_observation"][ends[0], 0, 0, -1]])


def test_atari_evaluation_plays_whole_games_and_fires_for_each_life():
    game = FakeAtari()
    path = sample_trajectory(
        wrap_deepmind(game, learning=False), EpsilonGreedy(lambda _: np.zeros((1, 2)), 2, 0), 99
    )
    assert (path["reward"].sum(), game.games, set(game.fired_at)) == (21, 1, {3, 2, 1})


@pytest.mark.parametrize(("env_name", "sticky"), [("PongNoFrameskip-v4", 0), ("ALE/Pong-v5", 0.25)])
def test_a_step_is_four_frames(env_name, sticky):
    env = EnvRecipe.of(PGConfig(env_name=env_name)).make(learning=True)
    ob, _ = env.reset(seed=0)
    start = env.unwrapped.ale.getEpisodeFrameNumber()
    for _ in range(100):
        next_ob, *_ = env.step(0)
    assert env.unwrapped.ale.getEpisodeFrameNumber() - start == 400
    assert env.unwrapped.ale.getFloat("repeat_action_probability") == sticky
    assert (ob.shape, ob.dtype) == ((84, 84, 1), np.uint8) and (ob != next_ob).any()


@pytest.mark.slow
def test_workers_can_step_a_cnns_envs_without_changing_the_run(train):
    from helpers import weights

    images = dict(env_name="toy_envs:Match-v0", env_kwargs={"observation": "image"}, cnn="small", size=8)
    alone, shared = (train("ppo", **images, num_envs=3, n_steps=32, num_workers=n) for n in (0, 2))
    assert_array_equal(weights(alone.agent), weights(shared.agent))
    assert alone.collector.returns == shared.collector.returns
