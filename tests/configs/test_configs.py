import dataclasses

import pytest

from cs285.configs import CONFIGS, ACConfig, DQNConfig, PGConfig, PPOConfig, ppo_presets
from cs285.configs.flags import parse_flags


def test_the_courses_short_flags():
    flags = "-n 3 -b 4 -eb 5 -tb 6 -lr 0.1 -l 1 -s 7 -dsa -ntu 8 -ngsptu 9 -gpu -gpu_id 2"
    expected = dict(
        n_iter=3, batch_size=4, eval_batch_size=5, train_batch_size=6, learning_rate=0.1, n_layers=1
    )
    expected |= dict(
        size=7, dont_standardize_advantages=True, num_target_updates=8, use_gpu=True, which_gpu=2
    )
    assert parse_flags(ACConfig, flags.split(), "ac") == ACConfig(
        num_grad_steps_per_target_update=9, **expected
    )
    assert parse_flags(PGConfig, ["-rtg", "--env_kwargs", '{"g": 2}'], "pg") == PGConfig(
        reward_to_go=True, env_kwargs={"g": 2}
    )


def test_a_flag_wins_over_the_preset_even_at_its_default_value():
    flags = "--env_name LunarLander-v3 --preset tuned --no_double_q --n_step 1".split()
    params = parse_flags(DQNConfig, flags, "dqn").for_env("discrete")
    assert (params.double_q, params.n_step, params.size) == (False, 1, 128)
    assert params.for_env("discrete") == params


def test_replace_keeps_the_preset_beneath():
    params = dataclasses.replace(DQNConfig(preset="course"), n_step=9).for_env("atari")
    assert (params.n_step, params.learning_freq) == (9, 4)


@pytest.mark.parametrize("config", CONFIGS.values())
@pytest.mark.parametrize("family", ["discrete", "continuous", "pixels", "atari"])
def test_defaults_hold_together_for_every_kind_of_env(config, family):
    assert config(env_name="Unknown-v0").for_env(family).named is None


def test_tuned_ppo_normalises_an_unknown_env_and_scales_its_actions():
    params = PPOConfig(env_name="Unknown-v0").for_env("continuous")
    assert params.normalize_observations and params.scale_actions


@pytest.mark.parametrize("env", ppo_presets.PPO_BY_ENV)
@pytest.mark.parametrize(
    "choice",
    [
        dict(objective="penalty"),
        dict(n_steps=4),
        dict(standardize_rewards=True),
        dict(gaussian_head="state_dependent"),
    ],
)
def test_a_preset_gives_way_to_a_choice(env, choice):
    assert choice.items() <= PPOConfig(env_name=f"{env}-v1", **choice).for_env("continuous").values().items()
