"""--halve_images changes what the network sees, and nothing that a user gives or gets."""

import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import cs285
from cs285.agents.ppo_agent import PPOAgent
from cs285.configs import DQNConfig, PPOConfig
from cs285.experiments.export import export
from cs285.infrastructure.engine import keras, tf
from cs285.infrastructure.environments.observations import View
from cs285.infrastructure.environments.spaces import Spaces
from cs285.infrastructure.replay_buffer.dataset_files import open_dataset
from cs285.infrastructure.tf_utils import build_cnn


@given(st.integers(8, 13), st.integers(8, 13), st.integers(1, 3), st.integers(0, 99))
def test_each_pixel_is_the_mean_of_four(height, width, channels, seed):
    space = Box(0, 255, (height, width, channels), np.uint8, seed=seed)
    one, two = (Spaces(space, Discrete(2), View(history, halve_images=True)) for history in (1, 2))
    ob = space.sample()
    expected = [
        [ob[y : y + 2, x : x + 2].sum(axis=(0, 1)) // 4 for x in range(0, width - 1, 2)]
        for y in range(0, height - 1, 2)
    ]
    assert_array_equal(one.to_inputs(ob), [expected])
    assert one.to_inputs(ob).dtype == np.uint8
    joined = np.concatenate([expected] * 2, axis=2)[None]
    assert_array_equal(two.to_inputs(np.concatenate([ob, ob], axis=2)), joined)
    assert_array_equal(two.to_inputs(joined), joined)  # what has been halved is not halved again


@pytest.mark.parametrize("config", [DQNConfig, PPOConfig])
def test_the_atari_preset_halves_only_for_its_own_convolutions(config):
    pong = config(env_name="PongNoFrameskip-v4")
    assert pong.halve_images and pong.changed(cnn="tiny").halve_images
    assert not pong.changed(cnn="nature").halve_images
    assert pong.changed(cnn="nature", halve_images=True).halve_images


def test_a_network_of_your_own_gets_whole_frames(trainer):
    def network(shape, outputs):
        return keras.Sequential([keras.Input(shape), keras.layers.Flatten(), keras.layers.Dense(outputs)])

    pong = dict(env_name="PongNoFrameskip-v4", preset="tuned", parts=dict(network=network))
    spaces = trainer("ppo", **pong).agent.spaces
    assert (
        spaces.input_shape == PPOAgent(spaces, PPOConfig(), network=network).spaces.input_shape == (84, 84, 4)
    )
    assert trainer("ppo", halve_images=True, **pong).agent.spaces.input_shape == (42, 42, 4)


@pytest.mark.parametrize(("frames", "channels"), [(2, 3), (4, 1)])
def test_frame_differences_keep_the_newest_frame(frames, channels):
    each = np.random.default_rng(0).integers(256, size=(frames, 2, 8, 8, channels))
    scaling, differences, *_ = build_cnn((8, 8, frames * channels), 1, differenced_frames=frames).layers
    seen = differences(scaling(np.concatenate(each, axis=-1).astype(np.uint8)))
    assert_allclose(seen * 255, np.concatenate([*16 * np.diff(each, axis=0), each[-1]], axis=-1), atol=1e-2)


def test_it_is_refused_without_an_image(refused):
    assert "--halve_images has no effect" in refused("ppo", "--env_name", "CartPole-v1", "--halve_images")


@pytest.mark.slow
def test_an_atari_run_still_takes_and_records_whole_frames(train, command, tmp_path):
    run = train(
        "dqn",
        env_name="PongNoFrameskip-v4",
        preset="tuned",
        halve_images=True,
        replay_buffer_size=999,
        ep_len=20,
    ).logdir
    agent, obs = cs285.load(run), np.random.default_rng(0).integers(256, size=(5, 84, 84, 4), dtype=np.uint8)
    assert agent.spaces.input_shape == (42, 42, 4)
    export(agent, tmp_path / "policy")
    served = tf.saved_model.load(tmp_path / "policy").signatures["serving_default"](observation=obs)
    assert_allclose(served["q_values"], agent.critic.qa_values(obs), atol=1e-5)
    assert_array_equal(served["action"], agent.actor.get_action(obs))

    command("collect", run, "--replay", "--out", "replayed")
    dataset = open_dataset(str(tmp_path / "replayed"))
    assert next(dataset.episodes()).observations.shape[1:] == (84, 84, 1)
    _, frames = next(train("dqn", resume=run).agent.replay_buffer.stretches())
    assert_array_equal(next(dataset.paths(agent.spaces))["observation"][..., -1:], frames[:-1])

    clone = train("bc", env_name="PongNoFrameskip-v4", expert_policy_file=run)
    assert clone.agent.spaces.input_shape == (42, 42, 4)
