import numpy as np
import pytest
from gymnasium.spaces import Box
from helpers import progress, weights
from numpy.testing import assert_allclose, assert_array_equal

import cs285
from cs285.agents.ppo_agent import PPOAgent
from cs285.configs import PPOConfig, ppo_presets
from cs285.experiments.evaluate import evaluate
from cs285.infrastructure.engine import keras
from cs285.infrastructure.environments.spaces import Spaces
from cs285.infrastructure.utils import Path

PENDULUM = dict(env_name="Pendulum-v1", ep_len=20)


def prepared(paths, **settings):
    """The batch that PPO makes of `paths`, with V(s) = s and a standard normal policy."""
    sizes = dict(n_layers=0, n_steps=len(paths[0]["reward"]), num_envs=len(paths), weight_init="he")
    params = PPOConfig(preset="default", discount=0.9, dont_standardize_advantages=True, **sizes, **settings)
    agent = PPOAgent(Spaces(Box(-999, 999, (1,)), Box(-1, 1, (1,))), params)
    agent.critic.network.set_weights([np.ones((1, 1)), np.zeros(1)])
    agent.add_to_replay_buffer(paths)
    return agent, agent.with_advantages(agent.sample(agent.train_batch_size))


def path(obs, rewards, next_obs, terminals, truncated=None, action=0.0):
    obs, next_obs = np.float32(obs)[:, None], np.float32(next_obs)[:, None]
    return Path(obs, [], np.full((len(obs), 1), action), rewards, next_obs, terminals, truncated=truncated)


def test_advantages_stop_at_episode_boundaries():
    _, batch = prepared([path([0, 0, 0], [1, 1, 100], [0, 0, 0], [0, 0, 1], [0, 1, 0])], gae_lambda=1)
    assert_allclose(batch.adv_n, [1.9, 1, 100])


@pytest.mark.parametrize(("terminal", "truncated", "target"), [(0, 1, 10), (1, 0, 1)])
def test_a_time_limit_bootstraps_from_the_true_last_observation(terminal, truncated, target):
    _, batch = prepared([path([0, 100], [1, 0], [10, 0], [terminal, 0], [truncated, 0])])
    assert batch.target_n[0] == pytest.approx(target)


@pytest.mark.parametrize(("value_target", "targets"), [("gae", [6.4, 10, 0, 0]), ("td", [2.8, 10, 0, 0])])
def test_a_rollouts_end_bootstraps_and_envs_stay_apart(value_target, targets):
    paths = [path([1, 2], [1, 1], [2, 10], [0, 0]), path([50, 0], [0, 0], [0, 0], [0, 0])]
    _, batch = prepared(paths, gae_lambda=0.5, value_target=value_target)
    assert_allclose(batch.adv_n, [1.8 + 0.45 * 8, 8, -50, 0], atol=1e-5)
    assert_allclose(batch.target_n, targets, atol=1e-5)


@pytest.mark.parametrize(
    "settings", [dict(num_agent_train_steps_per_iter=2), dict(replay_buffer_size=256)], ids=str
)
def test_steps_that_are_used_again_keep_the_policy_that_chose_them(trainer, settings):
    made, kls = trainer("ppo", share_network=True, learning_rate=0.01, **settings), []
    agent, with_advantages = made.agent, made.agent.with_advantages

    def watched(rollout):
        batch = with_advantages(rollout)
        assert_allclose(batch.old_v_n, agent.critic.forward(batch.ob_no), atol=1e-5)
        kls.append(agent.measure(batch)["KL"])
        return batch

    agent.with_advantages = watched
    made.run_training_loop()
    assert kls[0] < 1e-7 < 1e-5 < kls[1]


def test_a_shared_network_runs_once_for_each_minibatch(train):
    calls = []

    class Counted(keras.layers.Dense):
        def call(self, ob_no):
            calls.append(ob_no.shape[0])
            return super().call(ob_no)

    parts = dict(network=lambda _, outputs: keras.Sequential([Counted(outputs)]))
    train("ppo", parts=parts, share_network=True, num_timesteps=128, batch_size=32, eager=True)
    assert calls.count(32) == 8


def test_the_log_prob_is_of_the_unclipped_action():
    agent, batch = prepared([path([0], [0], [0], [1], action=5.0)])
    assert_allclose(batch.old_logp_n, [-13.41894], atol=5e-6)
    expected = {"KL": 0, "Clip_Fraction": 0, "Entropy": 1.41894, "Explained_Variance": 0}
    assert agent.measure(batch) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize(
    ("settings", "rewards"), [(dict(reward_shift=8), [0.5, -1]), (dict(standardize_rewards=True), [1, -1])]
)
def test_reward_transforms(settings, rewards):
    _, batch = prepared([path([0, 0], [-4, -16], [0, 0], [1, 1])], **settings)
    assert_allclose(batch.adv_n, rewards)


@pytest.mark.parametrize(("value_loss", "loss"), [("mse", 4), ("huber", 1.5), ("clipped", 0.5 * 4.8**2)])
def test_value_losses(value_loss, loss):
    agent, batch = prepared([path([0], [5], [0], [1])], value_loss=value_loss, value_coef=1)
    batch.ob_no, batch.target_n = np.float32([[3]]), np.float32(batch.target_n)
    assert float(agent.critic_loss(batch)) == pytest.approx(loss)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, dict(use_sde=True), dict(gaussian_head="state_dependent")])
def test_first_ratios_are_one_while_the_normaliser_moves(trainer, settings):
    made, ratios = trainer("ppo", normalize_observations=True, **PENDULUM, **settings), []
    agent, train = made.agent, made.agent.train
    frozen = []  # the policy that acted, with the normaliser as it was then
    collection_policy = agent.collection_policy
    agent.collection_policy = lambda: frozen.append(collection_policy()) or frozen[-1]

    def watched(rollout):
        assert_allclose(agent.actor.network(rollout.ob_no), frozen[-1].network(rollout.ob_no), atol=1e-5)
        batch = agent.with_advantages(rollout)
        ratios.append(agent.ratios(agent.actor.distribution(batch.ob_no), batch))
        return train(rollout)

    agent.train = watched
    made.run_training_loop()
    assert_allclose(ratios, np.ones((3, 128)), atol=1e-5)


def test_an_odd_step_and_constant_advantages_leave_finite_weights(train):
    env = dict(env_name="toy_envs:Counter-v0", env_kwargs={"length": 1})
    assert np.isfinite(weights(train("ppo", num_envs=1, n_steps=65, batch_size=64, **env).agent)).all()


def test_early_stop_ends_the_update(train):
    rows = progress(train("ppo", target_kl=1e-7, n_epochs=10, batch_size=64).logdir)
    assert [row["Epochs_Run"] for row in rows] == [0.5] * 3  # only the first minibatch, whose KL is 0


@pytest.mark.parametrize(("target", "betas"), [(1e-9, [4, 8, 10]), (100, [4, 2, 1])])
def test_beta_adapts_once_per_update(train, target, betas):
    rows = progress(train("ppo", objective="penalty", initial_beta=4, penalty_target_kl=target).logdir)
    assert [row["Beta"] for row in rows] == betas


def test_the_entropy_bonus_raises_entropy(train):
    rows = progress(train("ppo", entropy_coef=10, **PENDULUM).logdir)
    assert rows[0]["Entropy"] < rows[1]["Entropy"] < rows[2]["Entropy"]


@pytest.mark.slow
def test_resuming_keeps_the_state_and_stretches_the_schedule(train, trainer):
    drop = dict(lr_drop_at_return=-1e4, lr_drop_factor=0.5, return_window=8)
    first = train("ppo", learning_rate=0.006, final_lr_factor=0.5, replay_buffer_size=100, **drop, **PENDULUM)
    second = trainer("ppo", resume=first.logdir, num_timesteps=640)
    assert_array_equal(second.agent.sample(100).ob_no, first.agent.sample(100).ob_no)
    assert second.agent.scaling.returns.moments.variance == first.agent.scaling.returns.moments.variance
    second.run_training_loop()
    rates = [row["Learning_Rate"] for row in progress(first.logdir)]
    assert_allclose(rates, [0.006, 0.0025, 0.002, 0.0027, 0.0021])


def test_the_normaliser_is_saved_with_the_policy_and_frozen_in_evaluation(train):
    trainer = train("ppo", env_name="toy_envs:Counter-v0", env_kwargs={"length": 4}, eval_batch_size=50)
    agent = cs285.load(trainer.logdir)
    evaluate(agent, 5)
    layer = agent.actor.network.layers[0]
    assert_allclose([layer.mean[0], layer.std[0]], [1.5, 1.25**0.5], atol=1e-5)
    assert agent.scaling.observations.count == 384
    assert progress(trainer.logdir)[-1]["Train_AverageReturn"] == 4  # raw, though rewards are scaled


@pytest.mark.parametrize("max_kl", [0.002, 0.05])
def test_trpo_uses_and_keeps_its_trust_region(train, max_kl):
    for row in progress(train("trpo", max_kl=max_kl).logdir):
        assert max_kl / 5 < row["KL"] <= max_kl
        assert row["Actor_Loss"] < 0


@pytest.mark.parametrize("preset", ppo_presets.NAMED)
@pytest.mark.slow
def test_presets_run_and_log_their_tags(tmp_path, preset):
    from cs285.infrastructure.rl_trainer import RL_Trainer

    own_env = {"atari_discrete": "toy_envs:FakeAtari-v0", "lunarlander": "Acrobot-v1"}
    small = dict(n_steps=8, n_epochs=1) if preset == "atari_discrete" else {}
    params = PPOConfig(preset=preset, env_name=own_env.get(preset, "Pendulum-v1"), num_workers=0, **small)
    logs = RL_Trainer(params.changed(eval_batch_size=1, logdir=tmp_path)).run_training_loop(1)
    tags = "KL Clip_Fraction Entropy Explained_Variance Beta Epochs_Run Actor_Loss Critic_Loss Eval_AverageReturn"
    assert np.isfinite([logs[tag] for tag in tags.split()]).all()


@pytest.mark.slow
@pytest.mark.parametrize("objective", ["clip", "penalty"])
def test_logging_less_often_changes_neither_learning_nor_the_values_logged(train, objective):
    work = dict(objective=objective, num_envs=1, n_steps=32, num_timesteps=7 * 32, eval_batch_size=1)
    dense = train("ppo", scalar_log_freq=32, eval_freq=64, **work)
    sparse = train("ppo", scalar_log_freq=96, eval_freq=64, **work)
    tags = ["KL", "Entropy", "Clip_Fraction", "Beta", "Actor_Loss"]
    every, some = (
        {row["step"]: [row[t] for t in tags] for row in progress(r.logdir)} for r in (dense, sparse)
    )
    assert some == {step: every[step] for step in (64, 96, 128, 192, 224)}
