"""An exported policy acts as the agent does, without cs285."""

import json
import os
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

pytestmark = pytest.mark.slow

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
        ("channels_first", "box", dict(halve_images=True)),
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
    assert "exists already" in refused("export", SAVED / "pg", "--out", "notes.txt", "--format", "onnx")


WITHOUT_TENSORFLOW = """
import sys
sys.modules.update(dict.fromkeys(["cs285", "gymnasium", "tensorflow", "keras"]))
import numpy as np, onnxruntime
for name in sys.argv[1:]:
    session = onnxruntime.InferenceSession(f"{name}.onnx")
    results = session.run(None, dict(np.load(f"{name}.npz")))
    np.savez(f"{name}_out.npz", **{output.name: x for output, x in zip(session.get_outputs(), results)})
"""
SHELF, MATCH = dict(env_name="own_envs:Shelf-v0"), dict(env_name="toy_envs:Match-v0")
FOR_ONNX = {
    "normalised": ("ppo", dict(env_name="Pendulum-v1", learning_rate=0.05)),
    "image": (
        "dqn",
        MATCH | dict(env_kwargs={"observation": "channels_first"}, preset="tuned", frame_history_len=1),
    ),
    "masks": ("ppo", dict(env_name="Taxi-v4")),
    "masked_frames": ("dqn", SHELF | dict(env_kwargs={"image": True}, preset="tuned")),
    "camera": ("ppo", dict(env_name="own_envs:Signpost-v0", env_kwargs={"side": 12})),
    "choices": ("pg", MATCH | dict(env_kwargs={"observation": "tuple", "action": "multi"})),
}


def test_onnx_runtime_acts_the_same_without_tensorflow(train, command, tmp_path):
    rng, expected = np.random.default_rng(0), {}
    for name, (algorithm, settings) in FOR_ONNX.items():
        small = dict(replay_buffer_size=999) if algorithm == "dqn" else {}
        folder = train(algorithm, size=16, **small, **settings).logdir
        command("export", folder, "--format", "onnx", "--out", f"{name}.onnx")
        agent = cs285.load(folder)
        spaces, masks = agent.spaces, {}
        spaces.observation.seed(0)
        obs = [spaces.observation.sample() for _ in range(200)]
        if spaces.history > 1:
            obs = [np.tile(ob, spaces.history) for ob in obs]
        if size := spaces.mask_size:
            masks = {
                "action_mask": (rng.random((200, size)) < 0.5)
                | np.eye(size, dtype=bool)[rng.integers(size, size=200)]
            }
        batch = tf.nest.map_structure(lambda *parts: np.array(parts), *obs)
        parts = (
            batch.items()
            if isinstance(batch, dict)
            else enumerate(batch)
            if isinstance(batch, tuple)
            else None
        )
        inputs = {f"observation_{key}": x for key, x in parts} if parts else {"observation": batch}
        np.savez(
            name, **masks, **{k: x.astype(np.int64) if x.dtype == np.int8 else x for k, x in inputs.items()}
        )
        expected[name] = {"action": agent.actor.get_action(obs, deterministic=True, **masks)}
        if algorithm == "dqn":
            expected[name]["q_values"] = agent.critic.qa_values(obs, **masks)
        elif not spaces.continuous:
            expected[name]["probabilities"] = agent.actor.action_probabilities(obs, **masks)
        if masks:
            export(agent, name)
            assert_allclose(tf.saved_model.load(name)(batch, masks["action_mask"]), expected[name]["action"])
    python = os.environ.get(
        "ONNX_PYTHON", sys.executable
    )  # such as one from a venv that has only onnxruntime
    subprocess.run([python, "-c", WITHOUT_TENSORFLOW, *FOR_ONNX], cwd=tmp_path, check=True)
    for name, outputs in expected.items():
        got = dict(np.load(f"{name}_out.npz"))
        assert got.keys() == outputs.keys()
        for key in got:
            assert_allclose(got[key], outputs[key], atol=1e-4, err_msg=f"{name} {key}")
