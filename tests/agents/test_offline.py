"""Exploring, and learning from a dataset."""

import shutil

import minari
import numpy as np
import pytest
from gymnasium.spaces import Box, Discrete
from helpers import progress, weights
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

import cs285
from cs285.configs import AWACConfig, BCConfig, CQLConfig, DQNConfig, IQLConfig, PGConfig
from cs285.errors import BadInput
from cs285.experiments.evaluate import evaluate
from cs285.exploration.rnd_model import RNDModel
from cs285.infrastructure.engine import tf
from cs285.infrastructure.environments.spaces import Spaces
from cs285.infrastructure.replay_buffer.dataset_files import open_dataset, write_dataset
from cs285.infrastructure.replay_buffer.datasets import Episode
from cs285.infrastructure.runs.plan import plan_run
from cs285.infrastructure.runs.warm_start import inherited_settings, with_saved_env

EACH = pytest.mark.parametrize("algorithm", ["cql", "awac", "iql"])
EASY = dict(env_name="PointmassEasy-v0")
LINE = Box(0, 2, (1,))
FIT = dict(size=32, n_iter=2, num_agent_train_steps_per_iter=1000, train_batch_size=64, learning_rate=3e-3)


@pytest.fixture
def logged(tmp_path):
    """Writes episodes as a dataset that names no env, and gives the settings to learn from it."""

    def write(episodes, action_space):
        write_dataset(tmp_path / "logged", episodes, Spaces(LINE, action_space), None, "a test")
        return dict(dataset=tmp_path / "logged", env_name="NoEnv-v0")

    return write


def two_steps(is_terminal=True):
    """From 0 to 1 to 2. The first step pays nothing, and the second pays its action, which is 0 or 1."""
    obs = np.float32([[0], [1], [2]])
    return [Episode(obs, np.array([a, b]), np.array([0.0, b]), is_terminal) for a in (0, 1) for b in (0, 1)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("algorithm", "settings", "second_state"),
    [
        ("cql", {}, 1),  # the maximum
        ("iql", dict(iql_expectile=0.8), 0.8),  # that expectile of 0 and 1
        ("awac", dict(standardize_advantages=False, awac_lambda=1), np.e / (1 + np.e)),  # the policy's mean
    ],
)
def test_each_finds_its_own_known_value(train, logged, algorithm, settings, second_state):
    own = dict(cql_alpha=0) if algorithm == "cql" else settings
    agent = train(algorithm, discount=0.5, **logged(two_steps(), Discrete(2)) | FIT | own).agent
    q = agent.critic.forward([[0]]) if algorithm == "cql" else agent.critic.forward([[0]], [1])
    assert q == pytest.approx(0.5 * second_state, abs=0.02)
    assert agent.actor.get_action([1], deterministic=True) == 1


@pytest.mark.slow
def test_a_time_limit_is_no_ending_and_rewards_are_shifted_then_scaled(train, logged):
    loop = [Episode(np.zeros((3, 1), np.float32), np.array([0, 1]), np.ones(2), False)]
    changed = dict(exploit_rew_shift=1, exploit_rew_scale=0.25, discount=0.5, target_update_freq=50)
    made = train("cql", **logged(loop, Discrete(2)) | FIT | changed)
    assert made.agent.critic.forward([0]) == pytest.approx(0.5 / (1 - 0.5), abs=0.02)
    assert progress(made.logdir)[-1]["Dataset_AverageReturn"] == 2


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["awac", "iql"])
def test_continuous_actions_with_no_env_train_resume_and_export(
    train, logged, command, refused, tmp_path, algorithm
):
    throws = np.random.default_rng(0).uniform(100, 200, (20, 25, 1)).astype(np.float32)
    episodes = [Episode(np.ones((26, 1), np.float32), x, -np.abs(x[:, 0] - 170), False) for x in throws]
    run = train(algorithm, discount=0, **logged(episodes, Box(100, 200, (1,))) | FIT).logdir
    shutil.rmtree(tmp_path / "logged")
    assert "Finished" in command(algorithm, "--resume", run, "-n", 3).out
    command("export", run, "--out", "policy")
    assert tf.saved_model.load("policy")([[1.0]]).numpy() == pytest.approx(
        170, abs=5
    )  # the data's mean is 150
    assert "Name one to play with --env_name" in refused("eval", run)
    with pytest.raises(BadInput, match="needs an env_fn"):
        evaluate(cs285.load(run))


def test_a_dataset_that_names_no_env_needs_no_flag_and_cannot_play(command, refused, logged, tmp_path):
    logged(two_steps(), Discrete(2))
    assert "need an env" in refused("cql", "--dataset", "logged", "--online")
    assert "need an env" in refused("cql", "--dataset", "logged", "-eb", 5)
    said = command("cql", "--dataset", "logged", "-n", 1, "--num_agent_train_steps_per_iter", 1)
    assert "no env to play" in said.err and "Finished" in said.out and "cs285 eval" not in said.out


@EACH
@pytest.mark.slow
def test_it_does_better_than_its_data_without_a_step_and_goes_on_online(train, algorithm):
    made = train(algorithm, **EASY | FIT)
    logs = progress(made.logdir)[-1]
    assert logs["Train_EnvstepsSoFar"] == 0 and logs["Dataset_AverageReturn"] < -20
    assert (
        evaluate(cs285.load(made.logdir), 20).mean() > -17
        and Image.open(made.logdir / "maze.png").width == 500
    )
    online = train(
        algorithm, init_from=made.logdir, online=True, batch_size=100, **EASY | FIT | dict(n_iter=1)
    )
    assert_array_equal(weights(cs285.load(online.logdir / "checkpoints/first.ckpt")), weights(made.agent))
    assert len(online.agent.replay_buffer) == 10_000 + online.collector.env_steps >= 10_100
    assert progress(online.logdir)[0]["Train_AverageReturn"] > -30


@EACH
@pytest.mark.slow
def test_a_resumed_run_is_the_whole_one(train, algorithm):
    whole, resumed = train(algorithm, n_iter=3), train(algorithm, resume=train(algorithm).logdir, n_iter=3)
    assert_array_equal(weights(resumed.agent), weights(whole.agent))


@EACH
@pytest.mark.slow
@pytest.mark.parametrize(
    "env",
    [
        dict(env_name="own_envs:Shelf-v0"),
        dict(env_name="toy_envs:Match-v0", env_kwargs={"observation": "image"}),
    ],
    ids=["masks", "images"],
)
def test_it_learns_from_explored_masks_and_images(train, algorithm, env):
    explored = train("explore", learning_starts=300, num_timesteps=300, **env)
    made = train(
        algorithm, dataset=explored.logdir, **env | FIT | dict(n_iter=1, num_agent_train_steps_per_iter=300)
    )
    assert evaluate(made.agent, 30).mean() > made.agent.dataset_return + 0.2


@pytest.mark.slow
def test_dqns_q_runs_away_on_narrow_data_and_cqls_does_not(train):
    narrow = dict(size=128, n_iter=4, num_agent_train_steps_per_iter=2000, train_batch_size=256)
    plain, held = (
        progress(train("cql", cql_alpha=alpha, **narrow).logdir)[-1]["Mean_Q"] for alpha in (0, 0.1)
    )
    assert plain > 1000 and 20 < held < 100


def test_exploring_at_random_writes_every_step_and_again_when_resumed(command, tmp_path):
    command(
        "explore",
        "--env_name",
        "PointmassEasy-v0",
        "--num_exploration_steps",
        120,
        "-eb",
        0,
        "--logdir",
        "run",
    )
    assert open_dataset("run").steps == 120 and not int(cs285.load("run").critic.optimizer.iterations)
    command("explore", "--resume", "run", "-n", 2000)
    dataset = minari.MinariDataset(tmp_path / "run/dataset/data")
    assert dataset.total_steps == 2000 and dataset.recover_environment().spec.id == "PointmassEasy-v0"
    assert_allclose(np.bincount(np.concatenate([each.actions for each in dataset])) / 2000, 0.2, atol=0.03)
    cells = {tuple(cell) for each in dataset for cell in (each.observations * 10).astype(int)}
    assert progress("run")[-1]["Cells_Visited"] == len(cells) and (tmp_path / "run/maze.png").exists()


@pytest.mark.slow
def test_rnd_on_a_batched_env_whose_paths_differ_in_length(train):
    assert progress(train("ppo", use_rnd=True, batched=True).logdir)[-1]["RND_Bonus"] > 0


def test_with_no_env_the_dataset_gives_the_masks_and_the_scale_of_bytes(tmp_path):
    spaces, masks = Spaces(Box(0, 255, (2,), np.uint8), Discrete(2)), np.array([[True, False]] * 2)
    episode = Episode(np.uint8([[0, 3], [1, 1]]), np.array([0]), np.ones(1), True, masks)
    write_dataset(tmp_path / "steps", [episode], spaces, None, "a test")
    plan = plan_run(CQLConfig(dataset=tmp_path / "steps"), None, None)
    assert (plan.spaces.mask_size, plan.params.observation_scale) == (2, 3)


def test_a_new_run_takes_a_saved_ones_dataset_only_where_that_suits():
    source = IQLConfig(dataset="mine-v0").for_env("discrete")
    assert with_saved_env(AWACConfig(), source).dataset == "mine-v0"
    assert with_saved_env(IQLConfig(env_name="PointmassHard-v0"), source).dataset is None
    assert with_saved_env(BCConfig(expert_policy_file="expert"), source).dataset is None
    assert (
        with_saved_env(IQLConfig(env_name="Mine-v0"), source.changed(env_name="NoEnv-v0")).dataset
        == "mine-v0"
    )


def test_a_scaled_policy_is_not_handed_to_an_algorithm_that_cannot_scale():
    source = AWACConfig(env_name="Pendulum-v1", normalize_observations=False).for_env("continuous")
    with pytest.raises(BadInput, match="scale_actions=True, a setting that pg lacks"):
        inherited_settings(PGConfig(), source)


def test_the_bonus_falls_where_the_agent_has_been():
    rng, spaces, far_to_known = np.random.default_rng(0), Spaces(Box(-9, 9, (2,)), Discrete(2)), []
    known = rng.normal(size=(6400, 2)).astype(np.float32)
    for _ in range(5):  # how much more a far state pays depends on the networks' first weights
        rnd = RNDModel(DQNConfig(env_name="CartPole-v1", use_rnd=True), spaces)
        target = rnd.target_network.get_weights()[2:]
        first, _, last = (rnd.bonus(known, rng) for _ in range(3))
        assert first.std() == pytest.approx(1, abs=1e-3) and last.mean() < first.mean() / 5
        # In one batch, because each batch changes the scale of the bonus.
        far, near = np.split(rnd.bonus(np.vstack([known + 6, known]), rng), 2)
        far_to_known.append(far.mean() / near.mean())
        assert all(map(np.array_equal, target, rnd.target_network.get_weights()[2:], strict=True))
    assert np.median(far_to_known) > 5


@pytest.mark.slow
@pytest.mark.parametrize("algorithm", ["dqn", "ppo", "explore"])
def test_logs_and_datasets_hold_the_envs_own_reward_and_rnd_is_saved(train, algorithm):
    made = train(algorithm, env_name="toy_envs:Counter-v0", use_rnd=True, rnd_weight=50)
    logs = progress(made.logdir)[-1]
    assert logs["Train_AverageReturn"] == 3 and logs["RND_Bonus"] > 0
    if algorithm == "explore":
        assert {*np.concatenate([each.rewards for each in open_dataset(str(made.logdir)).episodes()])} == {1}
    obs = np.float32([[0], [7]])
    assert_array_equal(cs285.load(made.logdir).rnd.distances(obs), made.agent.rnd.distances(obs))


@pytest.mark.slow
def test_rnd_finds_more_of_the_hard_maze(command):
    for name, flags in {"random": [], "rnd": ["--use_rnd"]}.items():
        command("explore", "--env_name", "PointmassHard-v0", "-eb", 0, "--logdir", name, *flags)
    assert progress("rnd")[-1]["Cells_Visited"] > 1.25 * progress("random")[-1]["Cells_Visited"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("iql --env_name Acrobot-v1", "no dataset of Acrobot-v1, only of CartPole-v1"),
        ("cql --env_name Pendulum-v1", "CQL needs Discrete actions"),
        (
            "awac --env_name toy_envs:Match-v0 --env_kwargs {'action':'multi'}",
            "Discrete actions or a Box with bounds",
        ),
        ("iql --env_name NoEnv-v0", "needs a --dataset"),
        ("iql -b 5", "no effect without --online"),
        ("iql --discount 1", "less than 1"),
        ("explore -lr 0.1", "no effect without --use_rnd"),
        ("ppo --rnd_weight 2", "no effect without --use_rnd"),
    ],
)
def test_refusals(refused, flags, cause):
    assert cause in refused(*flags.split())
