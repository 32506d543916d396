"""SAC: its density, the values that it finds, and all that the other algorithms can do."""

import json
import shutil
from statistics import NormalDist

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box
from helpers import progress, weights
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from toy_envs import Darts

import cs285
from cs285.agents.sac_agent import SACAgent
from cs285.configs import SACConfig
from cs285.configs.flags import parse_flags
from cs285.errors import BadInput
from cs285.experiments.evaluate import evaluate
from cs285.experiments.export import export
from cs285.infrastructure.engine import keras, tf
from cs285.infrastructure.environments.spaces import Spaces
from cs285.objectives.soft_values import squashed_log_prob

DARTS = dict(env_name="toy_envs:Darts-v0", ep_len=2, discount=0.8, num_timesteps=8000, learning_rate=5e-3)
DARTS |= dict(size=32, batch_size=64, update_burst=64, learning_freq=1, actor_update_frequency=1)
ODD_BOX = Box(np.array([[-1.0], [2], [5]]), np.array([[1.0], [800], [5]]), dtype=np.float64)


@pytest.fixture
def sac(train):
    return lambda parts=None, **changes: train("sac", parts=parts, **changes)


def log_prob(u, mean, log_std):
    columns = np.broadcast_arrays(np.float32(u), np.float32(mean), np.float32(log_std))
    return squashed_log_prob(*(tf.constant(np.reshape(x, (-1, 1))) for x in columns)).numpy()


@settings(max_examples=20)
@given(st.floats(-2, 2), st.floats(-2, 0.3), st.floats(-1, 1))
def test_the_density_integrates_to_the_gaussians_own_chance(mean, log_std, z):
    edges = np.tanh(np.linspace(-12, mean + z * np.exp(log_std), 40_001))
    middles = np.arctanh((edges[1:] + edges[:-1]) / 2)
    chance = np.exp(log_prob(middles, mean, log_std)) @ np.diff(edges)
    assert chance == pytest.approx(NormalDist().cdf(z), abs=1e-3)


@pytest.mark.parametrize("u", [9.0, -20.0, 500.0])
def test_a_saturated_action_has_its_true_log_probability_and_gradient(u):
    assert log_prob(u, u, 0) == pytest.approx(2 * abs(u) - np.log(4 * np.sqrt(2 * np.pi)))
    mean = tf.Variable([[u]])
    with tf.GradientTape() as tape:
        result = squashed_log_prob(mean + 0.1, mean, tf.zeros((1, 1)))
    assert tape.gradient(result, mean).numpy() == pytest.approx(2 * np.sign(u), abs=1e-4)


def test_the_numpy_policy_is_the_one_that_learns():
    actor = SACAgent(Spaces(Box(-5, 5, (3,)), ODD_BOX), SACConfig(size=8, replay_buffer_size=99)).actor
    rng, rows = np.random.default_rng(0), 50
    for spread in (0.3, 3):  # the second reaches the limits of the log deviation
        for variable in actor.network.trainable_variables:
            variable.assign(rng.normal(0, spread, variable.shape))
        ob_no = rng.normal(size=(rows, 3)).astype(np.float32)
        drawn = actor.snapshot().seeded(np.random.default_rng(1)).get_action(ob_no)
        unit_na, _ = actor.sample(ob_no, np.random.default_rng(1).standard_normal((rows, 3), np.float32))
        assert_allclose(drawn, [0, 401, 5] + [1, 399, 0] * unit_na.numpy(), atol=0.05)
        assert_allclose(actor.get_action(ob_no, True)[..., 0], actor.actions(ob_no, None), atol=0.05)
        assert all(map(ODD_BOX.contains, actor.get_action(ob_no)))


def test_the_warm_up_is_uniform_over_the_bounds():
    agent = SACAgent(Spaces(Box(-5, 5, (3,)), ODD_BOX), SACConfig(size=8, replay_buffer_size=99))
    ac_na = agent.collection_policy().seeded(np.random.default_rng(0)).get_action(np.zeros((20_000, 3)))
    quartiles = np.quantile(ac_na, [0, 0.25, 0.5, 0.75, 1], axis=0).T
    assert_allclose((quartiles[:2] - [[-1], [2]]) / [[2], [798]], [np.linspace(0, 1, 5)] * 2, atol=0.015)
    assert (quartiles[2] == 5).all()


# With an entropy of -1, the best policy for Darts is a Gaussian with std = exp(-1) / sqrt(2 pi e) = 0.089.
# It is proportional to exp(Q / temperature), so the temperature is 20 std^2 = 0.158. A step then earns
# 1 - 10 std^2 - 0.158 = 0.763, and a throw at the centre is worth 1 + 0.8 x 0.763 / (1 - 0.8) = 4.05.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("changes", "value"),
    [
        (dict(n_step=1), 4.05),  # each episode is cut off after two steps, and the value goes on past that
        (dict(n_step=1, env_kwargs={"ends": True}), 1),
        (dict(n_step=1, ep_len=1, discount=1.0), 1),
        (dict(n_step=1, env_kwargs={"low": 100, "high": 5100}, num_critics=3), 4.05),
        (dict(preset="course", learning_starts=500, target_rate=0.02, final_lr_factor=0.05), 4.05),
    ],
)
def test_the_soft_value_is_the_known_one(sac, changes, value):
    trainer = sac(**DARTS | changes)
    agent, logs = cs285.load(trainer.logdir), progress(trainer.logdir)[-1]
    space = agent.spaces.action
    center, width = (space.high + space.low) / 2, space.high - space.low
    assert agent.critic.forward([0], center) == pytest.approx(value, abs=0.12)
    assert agent.critic.forward([0], center + width / 20) == pytest.approx(value - 0.1, abs=0.12)
    assert (logs["Temperature"], logs["Entropy"]) == pytest.approx((0.158, -1), rel=0.15)
    assert abs(agent.actor.get_action([0], deterministic=True) - center) < width / 50


@pytest.mark.slow
@pytest.mark.parametrize(
    ("observation", "action"), [("box", "matrix"), ("dict", "box"), ("image", "box"), ("camera", "box")]
)
def test_it_learns_whatever_it_sees(sac, observation, action):
    env = dict(env_name="toy_envs:Match-v0", env_kwargs=dict(observation=observation, action=action))
    trainer = sac(**env, num_timesteps=3000, learning_rate=3e-3, learning_freq=2, actor_update_frequency=1)
    assert evaluate(cs285.load(trainer.logdir), 20).mean() > 0.85


@pytest.mark.slow
def test_negative_control_no_rate_no_learning(sac):
    trainer = sac(**DARTS | dict(learning_rate=1e-9))
    assert evaluate(trainer.agent, 100, deterministic=False).mean() < 0


@pytest.mark.parametrize("bound", [np.inf, np.finfo(np.float32).max])
def test_actions_without_bounds_are_refused(bound):
    with pytest.raises(BadInput, match="Give the Box finite bounds"):
        SACAgent(Darts(0, bound), SACConfig())


def test_discrete_actions_are_refused(refused):
    assert "SAC needs a Box of actions with bounds, and this env's are Discrete(2)" in refused(
        "sac", "--env_name", "CartPole-v1"
    )


def test_the_courses_flags_keep_their_meaning_or_are_refused(refused):
    params = parse_flags(SACConfig, "-n 900 -tb 7 -temp 0.3 -l 1 -s 9".split(), "sac")
    assert (params.num_timesteps, params.batch_size, params.init_temperature) == (900, 7, 0.3)
    assert "-b" in refused("sac", "-b", 1000)  # there it counts the random steps


@pytest.mark.slow
def test_all_is_saved_and_a_resumed_run_carries_on(sac):
    first = sac()
    loaded = cs285.load(first.logdir)
    assert_array_equal(weights(loaded), weights(first.agent))
    rows, updates = progress(first.logdir), int(first.agent.critic.optimizer.iterations)
    twin = shutil.copytree(first.logdir, first.logdir.with_name("twin"))
    resumed = sac(resume=first.logdir, num_timesteps=1024)
    agent = resumed.agent
    assert progress(first.logdir)[:2] == rows and len(progress(first.logdir)) == 4
    assert int(agent.critic.optimizer.iterations) == updates + 512 // agent.agent_params.learning_freq
    assert int(agent.temperature_optimizer.iterations) == int(agent.actor.optimizer.iterations) > updates / 2
    assert agent.scaling.observations.count == 1024
    # Training on in the same trainer is the same, so nothing that matters was left out of the checkpoint.
    shutil.rmtree(first.logdir)
    twin.rename(first.logdir)
    first.run_training_loop(1024)
    assert_array_equal(weights(first.agent), weights(agent))


@pytest.mark.slow
def test_workers_evaluations_and_eager_change_nothing(sac, monkeypatch):
    plain = weights(sac().agent)
    assert_array_equal(weights(sac(num_workers=2, eval_batch_size=30).agent), plain)
    # XLA turns the same random bits into other normal numbers.
    monkeypatch.setattr(tf.random.Generator, "normal", lambda _, shape: tf.fill(shape, 0.5))
    short = dict(num_timesteps=192)
    assert_allclose(weights(sac(eager=True, **short).agent), weights(sac(**short).agent), atol=2e-3)


@pytest.mark.slow
def test_a_new_run_starts_from_a_saved_one(sac):
    source = sac(num_critics=3)
    tuned = sac(init_from=source.logdir, env_kwargs={"g": 3.7})
    first = cs285.load(tuned.logdir / "checkpoints/first.ckpt")
    assert_array_equal(weights(first), weights(source.agent))
    assert int(first.critic.optimizer.iterations) == 0


@pytest.mark.slow
def test_own_parts_are_what_trains_and_acts(sac):
    def network(shape, outputs):
        return keras.Sequential(
            [keras.Input(shape), keras.layers.Dense(5, "gelu"), keras.layers.Dense(outputs)]
        )

    class Still(SACAgent):
        def build(self, network):
            super().build(network)
            self.actor.get_action = lambda obs: np.zeros((len(obs), 1))

    defaults = dict(size=SACConfig.defaults()["size"], env_name="toy_envs:Darts-v0")
    trainer = sac(dict(network=network, agent_class=Still), **defaults)
    assert trainer.collector.returns[-1] == 20
    assert trainer.agent.critic.q_networks[0].trainable_variables[0].shape == (2, 5)


@pytest.mark.slow
def test_a_batched_env(sac):
    def pendulums(num_envs):
        return gym.make_vec("Pendulum-v1", num_envs, "sync", max_episode_steps=20)

    trainer = sac(dict(env_fn=pendulums), ep_len=None)
    assert set(trainer.collector.lengths) == {20} and trainer.agent.t == 512


@pytest.mark.slow
def test_eval_export_and_sweep(sac, command, tmp_path):
    import onnxruntime

    trainer = sac()
    assert f": {evaluate(trainer.agent, 3).mean()}\n" in command("eval", trainer.logdir, "--episodes", 3).out
    obs = np.random.default_rng(0).normal(size=(50, 3)).astype(np.float32)
    expected = trainer.agent.actor.get_action(obs, deterministic=True)
    export(trainer.agent, tmp_path / "policy.onnx")
    export(trainer.agent, tmp_path / "policy")
    (in_onnx,) = onnxruntime.InferenceSession(tmp_path / "policy.onnx").run(["action"], {"observation": obs})
    saved_model = tf.saved_model.load(tmp_path / "policy")
    assert_allclose([in_onnx, saved_model(obs)], [expected] * 2, atol=1e-5)
    assert 0 < np.abs(saved_model.sample(obs) - expected).max() <= 4
    command(
        "sweep", "sac", "-n", 640, "--ep_len", 20, "--size", 8, "--num_critics", 1, 2, "--seeds", 1, "-eb", 1
    )
    configs = [json.loads(path.read_text()) for path in tmp_path.glob("data/sweeps/**/config.json")]
    assert sorted(config["num_critics"] for config in configs) == [1, 2]
