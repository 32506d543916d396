"""An exported policy acts as the agent does, without cs285."""

import json
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
from helpers import CHECKOUT, TINY
from numpy.testing import assert_allclose

import cs285
from cs285.configs import DQNConfig, PPOConfig
from cs285.experiments.export import export
from cs285.infrastructure.engine.backend import tf

SAVED = CHECKOUT / "tests/fixtures/format1"
WITHOUT_CS285 = """
import json, sys
sys.modules["cs285"] = sys.modules["gymnasium"] = sys.modules["tensorflow_probability"] = None
import tensorflow as tf
results = {}
for name, obs in json.load(sys.stdin).items():
    policy, obs = tf.saved_model.load(name), tf.constant(obs, tf.float32)
    served = policy.signatures["serving_default"](observation=obs)["action"]
    results[name] = [policy(obs).numpy().tolist(), served.numpy().tolist()]
print(json.dumps(results))
"""


def test_every_agent_acts_the_same_in_a_process_without_cs285(train, command, tmp_path):
    runs = {algorithm: SAVED / algorithm for algorithm in TINY}
    runs["bounded"] = train("ppo", env_name="Pendulum-v1", learning_rate=0.05).logdir
    obs, expected = {}, {}
    for name, folder in runs.items():
        command("export", folder, "--out", name)
        agent = cs285.load(folder)
        obs[name] = np.random.default_rng(0).normal(0, 3, (200, *agent.spaces.input_shape)).tolist()
        expected[name] = agent.actor.get_action(obs[name], deterministic=True)
    assert agent.agent_params.normalize_observations and np.abs(expected["bounded"]).max() == 2
    options = dict(input=json.dumps(obs), capture_output=True, text=True, cwd=tmp_path, check=True)
    results = json.loads(subprocess.run([sys.executable, "-c", WITHOUT_CS285], **options).stdout)
    for name in runs:
        assert_allclose(results[name], [expected[name]] * 2, atol=1e-4)


@pytest.mark.parametrize(
    ("observation", "action", "settings"),
    [
        ("matrix", "matrix", dict(use_sde=True)),
        ("discrete", "multi", {}),
        ("multi", "binary", {}),
        ("tuple", "box", dict(gaussian_head="state_dependent")),
        ("dict", "offset", dict(dueling=True)),
        ("image", "box", {}),
        ("channels_first", "box", {}),
        ("grey", "box", {}),
        ("box", "box", dict(frame_history_len=3)),
    ],
)
def test_every_kind_of_space(tmp_path, observation, action, settings):
    from cs285.agents.dqn_agent import DQNAgent
    from cs285.agents.ppo_agent import PPOAgent

    env = gym.make("toy_envs:Match-v0", observation=observation, action=action)
    agent_class, config = (DQNAgent, DQNConfig) if "dueling" in settings else (PPOAgent, PPOConfig)
    agent = agent_class(env, config(env_name="Own", weight_init="glorot", **settings))
    env.observation_space.seed(0)
    obs = [env.observation_space.sample() for _ in range(20)]
    if agent.spaces.history > 1:
        obs = [np.resize(ob, 3) for ob in obs]
    export(agent, tmp_path)
    policy = tf.saved_model.load(tmp_path)
    batch = tf.nest.map_structure(lambda *parts: np.array(parts).tolist(), *obs)
    assert_allclose(policy(batch), agent.actor.get_action(obs, deterministic=True), atol=1e-4)
    samples = policy.sample(batch).numpy()
    assert all(env.action_space.contains(sample) for sample in samples)
    assert np.array_equal(samples, policy(batch)) == (agent_class is DQNAgent)


def test_a_folder_in_use_is_refused(refused, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    assert "not empty" in refused("export", SAVED / "pg", "--out", ".")
