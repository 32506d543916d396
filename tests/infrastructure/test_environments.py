"""The network sees all of each observation, at a sensible scale, and the env's own limits hold."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Tuple
from helpers import TINY, progress
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from toy_envs import Counter, Toy

import cs285
from cs285.configs import PGConfig
from cs285.errors import BadInput, RunFailed
from cs285.experiments.evaluate import evaluate
from cs285.infrastructure.engine.backend import tf
from cs285.infrastructure.environments.making import EnvRecipe
from cs285.infrastructure.environments.spaces import Spaces
from cs285.infrastructure.reporting.videos import frames_per_second
from cs285.infrastructure.tf_utils import build_cnn


class Shows(Toy):
    def __init__(self, space, ob, action_space=None):
        self.observation_space, self.observe = space, lambda: ob
        self.action_space = action_space or Discrete(2)

    def act(self, action):
        return 1.0, self.t == 3


def showing(*args):
    return dict(env_fn=lambda: Shows(*args))


def bytes_of(shape, high=255):
    return Box(0, high, shape, np.uint8)


@pytest.mark.parametrize("algorithm", ["pg", "dqn", "ppo"])
@pytest.mark.parametrize(
    ("space", "ob", "options"),
    [
        (bytes_of((10, 10, 2), 1), np.ones((10, 10, 2), np.uint8), {}),
        (bytes_of((10, 10, 2)), np.full((10, 10, 2), 3, np.uint8), {}),
        (bytes_of((9, 9)), np.full((9, 9), 255, np.uint8), dict(network_type="mlp")),
        (Box(0, 255, (5, 5)), np.full((5, 5), 255.0), dict(network_type="cnn")),
        (Dict(a=bytes_of((9, 9)), b=Box(0, 9, (1,))), {"a": np.full((9, 9), 255), "b": [1.0]}, {}),
    ],
    ids=["zeros and ones", "small codes", "flattened", "floats", "in a Dict"],
)
def test_the_largest_value_reaches_the_network_as_one(trainer, algorithm, space, ob, options):
    small = dict(replay_buffer_size=99) if algorithm == "dqn" else {}
    agent = trainer(algorithm, parts=showing(space, ob), frame_history_len=1, **options, **small).agent
    assert_allclose(agent.actor.network.layers[0](agent.spaces.to_inputs(ob)), 1, rtol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["dqn", "ppo"])
def test_one_cell_in_a_boards_corner_is_learnt(train, capsys, algorithm):
    quick = (
        dict(preset="tuned", size=32, learning_freq=2)
        if algorithm == "dqn"
        else dict(n_epochs=8, batch_size=32)
    )
    made = train(
        algorithm,
        env_name="toy_envs:Match-v0",
        env_kwargs={"observation": "board"},
        num_timesteps=768,
        **quick,
    )
    assert "a CNN on 10x10x" in (out := capsys.readouterr().out) and "network_type='mlp'" in out
    assert evaluate(cs285.load(made.logdir), 20).mean() == 1


@settings(max_examples=12)
@given(st.integers(1, 70), st.integers(1, 70), st.sampled_from(["nature", "small"]))
def test_a_cnn_reads_every_pixel(height, width, convs):
    network = build_cnn((height, width, 1), 1, 0, convs=convs, dtype="float32")
    network.set_weights([np.ones_like(weight) for weight in network.get_weights()])
    with tf.GradientTape() as tape:
        tape.watch(image := tf.ones((1, height, width, 1)))
        output = network(image)
    assert np.all(tape.gradient(output, image) > 0)


@pytest.mark.parametrize(
    ("shape", "read_as"),
    [((12, 40, 40), (40, 40, 12)), ((8, 8, 12), (8, 8, 12)), ((3, 20, 30), (20, 30, 3)), ((20, 30, 3), (20, 30, 3)),
     ((4, 20, 30, 3), (20, 30, 12)), ((4, 3, 20, 30), (20, 30, 12)), ((20, 30), (20, 30, 1))],
)  # fmt: skip
def test_an_images_axes(shape, read_as):
    ob = np.zeros(shape, np.uint8)
    np.moveaxis(ob, shape.index(read_as[0]), 0)[5] = 1  # one row of every channel
    (image,) = Spaces(bytes_of(shape), Discrete(2)).to_inputs(ob)
    assert image.shape == read_as and image[5].all() and image.sum() == image[5].size


@pytest.mark.parametrize(
    ("space", "ob"),
    [
        (bytes_of((9, 9)), np.full((9, 9), 0.5)),
        (bytes_of((9, 9)), np.full((9, 9), 256)),
        (bytes_of((9, 9), 1), np.full((9, 9), 255, np.uint8)),
        (bytes_of((9, 12, 3)), np.zeros((12, 9, 3), np.uint8)),
        (Dict(a=bytes_of((2,))), {"a": [0.5, 0.5]}),
        (Dict(a=Discrete(2)), {"b": 0}),
        (Tuple([Box(0, 1, (1,)), Box(0, 1, (2,))]), ([0, 0], [0])),
        (Discrete(3), -1),
        (Discrete(3), 0.5),
        (MultiDiscrete([2, 3]), [2, 0]),
    ],
)
def test_an_observation_that_its_space_cannot_hold_is_named(train, space, ob):
    with pytest.raises(RunFailed, match="an observation that is not in"):
        train("pg", parts=showing(space, ob))


@pytest.mark.parametrize(
    ("space", "ob"),
    [
        (Discrete(3, dtype=np.int32), 1),
        (Dict({(1, 2): Discrete(2)}), {(1, 2): 0}),
        (gym.spaces.MultiBinary([1, 2]), [[0, 1]]),
    ],
)
def test_an_unchanged_env_resumes(train, space, ob):
    parts = showing(space, ob, Discrete(2, dtype=np.int8))
    assert (
        len(progress(train("pg", parts=parts, resume=train("pg", parts=parts).logdir, n_iter=4).logdir)) == 4
    )


@pytest.mark.parametrize(
    ("trained", "other", "ob"),
    [
        (Dict([("a", Discrete(2)), ("b", Discrete(2))]), Dict([("b", Discrete(2)), ("a", Discrete(2))]), dict(a=0, b=1)),
        (Discrete(2), Discrete(2, start=1), 1),
        (Discrete(2), Box(0, 1, (2,)), 1),
        (Box(0, 1, (2, 3)), Box(0, 1, (3, 2)), np.zeros((2, 3))),
        (bytes_of((2,), 1), bytes_of((2,), 100), [1, 1]),
    ],
)  # fmt: skip
def test_inputs_of_the_same_size_but_another_meaning_are_refused(train, trainer, trained, other, ob):
    made, changed = train("pg", parts=showing(trained, ob), ep_len=3), showing(other, ob)
    with pytest.raises(BadInput, match="saved policy takes"):
        evaluate(made.agent, 1, **changed)
    with pytest.raises(BadInput, match="saved policy takes"):
        trainer("pg", parts=changed, init_from=made.logdir, ep_len=3)
    with pytest.raises(BadInput, match="has changed"):
        trainer("pg", parts=changed, resume=made.logdir)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_the_largest_float_is_no_bound(train, dtype):
    most = np.finfo(dtype).max
    actions = Box(np.array([-most, 0], dtype), np.array([most, 10], dtype), dtype=dtype)
    head = train("ppo", parts=showing(Discrete(2), 0, actions)).agent.actor.head
    assert_array_equal([head.center, head.scale], [[0, 5], [1, 5]])


class CutsItself(Counter):
    def step(self, action):
        ob, reward, ended, _, info = super().step(action)
        return ob, reward, False, ended, info


gym.register("Wrapped-v0", entry_point=lambda: gym.wrappers.TimeLimit(Counter(None), 1200))


@pytest.mark.parametrize(
    ("options", "length"),
    [
        (dict(parts=dict(env_fn=lambda: Counter(7))), 7),
        (dict(parts=dict(env_fn=lambda: Counter(1500))), 1500),
        (dict(parts=dict(env_fn=lambda: CutsItself(12_000))), 12_000),
        (dict(env_name="Wrapped-v0"), 1200),
        (dict(env_name="Pendulum-v1", env_kwargs={"max_episode_steps": 300}), 300),
    ],
)
def test_an_envs_own_limit_holds_wherever_it_is_set(train, capsys, options, length):
    made = train("pg", n_iter=1, discount=0.9, **options)
    assert progress(made.logdir)[0]["Train_AverageEpLen"] == length and "note" not in capsys.readouterr().err


@pytest.mark.parametrize("algorithm", ["dqn", "ppo"])
def test_one_env_object_is_not_taken_for_several(trainer, algorithm):
    env = Counter()
    with pytest.raises(BadInput, match="same env each time"):
        trainer(algorithm, parts=dict(env_fn=lambda: gym.Wrapper(env)), eval_batch_size=5)


def test_evaluate_plays_the_env_that_the_agent_was_made_for(train):
    own = dict(env_fn=lambda: gym.wrappers.TransformReward(gym.make("CartPole-v1"), lambda r: -r))
    made = train("pg", parts=own)
    for agent in (cs285.load(made.logdir), type(made.agent)(own["env_fn"](), made.params)):
        with pytest.raises(BadInput, match="env_fn"):
            evaluate(agent, 1)
    assert (
        evaluate(made.agent, 1)
        == evaluate(made.agent, 1, **own)
        == evaluate(cs285.load(made.logdir, **own), 1)
        < 0
    )


@pytest.mark.parametrize("algorithm", TINY)
def test_eval_plays_as_the_runs_evaluations_did(train, command, algorithm):
    made = train(algorithm)
    out, greedy = command("eval", made.logdir, "--episodes", 3).out, algorithm not in ("pg", "ac")
    assert ("the most likely action" if greedy else "sampled actions") + ", as in" in out
    assert f": {evaluate(made.agent, 3, deterministic=greedy).mean()}\n" in out
    assert_array_equal(evaluate(made.agent, 3), evaluate(made.agent, 3, deterministic=greedy))
    if algorithm != "dqn":
        assert "unlike" in command("eval", made.logdir, "--sample" if greedy else "--deterministic").out


def test_a_constructor_that_raises(refused, trainer, tmp_path):
    (tmp_path / "broken.py").write_text("import gymnasium\ngymnasium.register('B-v0', lambda: {}['map'])")
    (tmp_path / "unfinished.py").write_text("def")
    assert "KeyError: 'map'" in refused("pg", "--env_name", "broken:B-v0")
    assert "SyntaxError" in refused("pg", "--env_name", "unfinished:B-v0")
    with pytest.raises(BadInput, match="ZeroDivisionError"):
        trainer("pg", parts=dict(env_fn=lambda: 1 / 0))


def atari(name, **kwargs):
    return EnvRecipe.of(PGConfig(env_name=name, env_kwargs=kwargs)).make()


@pytest.mark.parametrize(("kwargs", "skip"), [({}, 4), (dict(frameskip=2), 2), (dict(frameskip=1), 1)])
def test_ataris_frameskip_holds_and_videos_play_in_real_time(kwargs, skip):
    with atari("ALE/Pong-v5", **kwargs) as env:
        before = env.reset(seed=0)[1]["episode_frame_number"]
        assert (
            env.step(0)[-1]["episode_frame_number"] - before == skip and frames_per_second(env) == 60 / skip
        )


def test_odd_atari_games_play_or_are_refused():
    for name in ("ALE/Backgammon-v5", "ALE/VideoCheckers-v5"):
        with atari(name) as env:
            assert env.reset(seed=0)[0].shape == (84, 84, 1)
    with pytest.raises(BadInput, match="continuous"):
        atari("ALE/Pong-v5", continuous=True)


def test_a_normalising_wrapper_and_another_env_on_resume_are_named(train, trainer, capsys):
    own = dict(env_fn=lambda: gym.wrappers.NormalizeObservation(gym.make("CartPole-v1")))
    train("pg", parts=own)
    assert "starts afresh in each evaluation" in capsys.readouterr().err
    with pytest.raises(BadInput, match="had no env_fn"):
        trainer("pg", parts=own, resume=train("pg").logdir)


def test_each_byte_of_a_vector_has_its_own_scale():
    assert_array_equal(Spaces(Box(0, np.uint8([1, 200]), dtype=np.uint8), Discrete(2)).divisors, [1, 200])
