"""From what the user asked for to a run that can start. All checks that need no TensorFlow are here."""

import dataclasses
import os
import sys
from collections.abc import Collection
from pathlib import Path
from typing import Any

from cs285.configs import RunConfig
from cs285.configs.families import NO_ENV, Family
from cs285.configs.known_failures import advice
from cs285.configs.saved import from_saved
from cs285.configs.stepwise import StepwiseConfig
from cs285.errors import BadInput
from cs285.infrastructure.environments import probing
from cs285.infrastructure.environments.making import EnvFactory, EnvRecipe, LimitedEnv, resolve
from cs285.infrastructure.environments.naming import SUCCESSORS, modules_named
from cs285.infrastructure.environments.observations import View, holds_bytes, parts_of
from cs285.infrastructure.environments.spaces import Spaces
from cs285.infrastructure.reporting.videos import check_rendering
from cs285.infrastructure.runs import run_folder, warm_start
from cs285.infrastructure.runs.checkpoints import read_run
from cs285.infrastructure.runs.memory import check_memory
from cs285.infrastructure.runs.own_parts import check_own_parts
from cs285.infrastructure.runs.teachers import Teachers, still_needed
from cs285.infrastructure.saving.state import State

RUNNING_STATISTICS = (
    "the env's Normalize wrapper is not saved, and starts afresh in each evaluation, so scores will mislead. "
    "Remove it: most algorithms have normalize_observations, and PPO and TRPO normalize_rewards."
)
STATISTICS = ("obs_rms", "return_rms")
NO_AUTORESET_MODE = (
    "the VectorEnv has no metadata['autoreset_mode'], so we take Gymnasium's default: an env that has ended "
    "resets in its next step. If yours resets at once, declare AutoresetMode.SAME_STEP."
)
NETWORK_SETTINGS = set(
    "n_layers size activation weight_init cnn pad_images observation_scale subtract_background "
    "frame_differences critic_n_layers critic_size layer_norm sac_size sac_n_layers".split()
)


@dataclasses.dataclass
class RunPlan:
    asked: RunConfig  # before the preset
    inherited: dict[str, Any]  # from the run that --init_from names
    params: RunConfig
    spaces: Spaces
    recipe: EnvRecipe
    notes: list[str]
    source: State | None  # the checkpoint that --init_from names
    guessed_ep_len: int | None
    teachers: Teachers

    def with_length(self, length: int, params: RunConfig, done: int, chosen: dict[str, Any]) -> RunConfig:
        """For `run_training_loop(length)`, when the run has `params` and has got as far as `done`."""
        setting, planned = params.length_setting, self.params.length
        # A length in the settings is the plan. So is the preset's, once the calls come in small chunks.
        is_chunk = setting in chosen or length < 2 * done
        span = max(length, planned) if is_chunk else length
        if not done and self.asked.named is not None:
            anew = self.asked.changed(**{setting: span}).for_env(self.spaces.family, self.inherited).values()
            params = params.changed(**{k: x for k, x in anew.items() if x != getattr(self.params, k)})
        elif "schedule_timesteps" not in chosen or self.asked.named is None:
            params = params.trained_to(span)
        return params.changed(**{setting: length})


def plan_run(
    asked: RunConfig, env_fn: EnvFactory | None, saved: State | None, own_network: bool = False
) -> RunPlan:
    notes, source, inherited, chosen = [], None, {}, asked.chosen()
    env_is_named = bool(env_fn) or "env_name" in chosen
    if asked.env_name in SUCCESSORS:
        notes.append(f"{asked.env_name} is retired, so this runs {SUCCESSORS[asked.env_name]}.")
        asked = asked.changed(env_name=SUCCESSORS[asked.env_name])
    if saved:
        before = from_saved(saved["settings"], type(asked))
        asked = asked.resuming(before)
        asked.refuse_without_effect(chosen, before, Spaces.from_description(saved["spaces"]).family)
        teachers = Teachers(still_needed(asked.given), asked.env_name)
    else:
        if asked.logdir:
            run_folder.check_unused(asked.logdir)
        if env_fn and "env_name" not in chosen:
            asked = asked.changed(env_name="OwnEnv")  # so that no other env's preset applies
        if asked.init_from:
            source = read_run(asked.init_from)
            if not env_is_named:
                check_own_parts(source, {"env_fn": None})
            inherited = warm_start.inherited_settings(asked, from_saved(source["settings"]))
            asked = warm_start.with_saved_env(asked, from_saved(source["settings"]))
        teachers = Teachers(asked.given, asked.env_name)
        asked = teachers.with_their_env(asked.for_own_network() if own_network else asked)
        inherited = teachers.view_settings | inherited
        notes += advice(asked) if not env_fn else []
    for origin in filter(None, [asked.resume or asked.init_from, teachers.saved_run]):
        check_saved_modules(asked, origin, {*chosen, *["env_name"] * env_is_named})
    recipe = EnvRecipe.of(asked.changed(**inherited), env_fn)
    with recipe.make() as env:
        asked = _for_batch(asked, recipe, env)
        notes += [RUNNING_STATISTICS] * any(
            map(env.batch.has if env.batch else env.has_wrapper_attr, STATISTICS)
        )
        notes += [NO_AUTORESET_MODE] * bool(env.batch and not env.batch.mode)
        if own_network and env.spaces.inner_images and "network_type" not in {*chosen, *inherited}:
            asked = asked.changed(network_type="mlp")  # its builder gets one flat vector
        params, spaces = resolve(asked.for_env(_family(asked.changed(**inherited), env), inherited), env)
    has_env = params.env_name != NO_ENV
    if saved:
        masks = saved["spaces"]["view"].get("masks", False)
    elif has_env:
        masks = probing.gives_masks(params, env_fn, spaces)
    else:
        masks = params.action_masks and not spaces.continuous and teachers.has_masks()
    guessed_ep_len = None
    if not saved:
        _check_network_settings(asked, spaces, own_network)
        if env.limit_is_guess:
            ep_len, ends_itself = probing.guess_ep_len(params, env_fn, masks)
            asked, guessed_ep_len = asked.changed(ep_len=ep_len), ep_len if ends_itself else None
            if not ends_itself:
                notes.append(f"the env has no time limit, so episodes end after {ep_len} steps (--ep_len).")
        if not (source or own_network or params.observation_scale) and spaces.divisors.max() >= 255:
            scale = (
                probing.guess_observation_scale(params, env_fn, masks)
                if has_env
                else teachers.observation_scale(spaces)
            )
            asked = asked.changed(observation_scale=scale)
    params, spaces = resolve(asked.for_env(spaces.family, inherited), spaces)
    recipe = dataclasses.replace(EnvRecipe.of(params, env_fn, masks), batched=bool(env.batch))
    spaces = dataclasses.replace(spaces, view=recipe.view)
    plan = RunPlan(asked, inherited, params, spaces, recipe, notes, source, guessed_ep_len, teachers)
    if saved:
        Spaces.from_description(saved["spaces"]).check_unchanged(spaces)
    if source:
        Spaces.from_description(source["spaces"]).check_fits(spaces)
    notes += teachers.check_fit(params, spaces)
    if env_fn:
        probing.check_makes_new_envs(params, env_fn)
    notes += check_memory(params, spaces)
    if params.video_log_freq != -1:
        check_rendering(plan.recipe)
    return plan


def _family(params: RunConfig, env: LimitedEnv) -> Family:
    return dataclasses.replace(env.spaces, view=View.of(params)).family


def _for_batch(asked: RunConfig, recipe: EnvRecipe, env: LimitedEnv) -> RunConfig:
    """A factory that cannot be told how many envs to make decides their number."""
    if not env.batch:
        if asked.batched:
            raise BadInput("--batched is for a registered env. An env_fn may simply return a VectorEnv.")
        return asked
    size = env.batch.size
    if (recipe.takes_num_envs and size == 1) or not isinstance(asked, StepwiseConfig):
        return asked
    if asked.chosen().get("num_envs", size) != size:
        raise BadInput(
            f"--num_envs is {asked.num_envs}, but the factory makes {size} envs. "
            "Leave the setting out, or give the factory an argument called num_envs, and use it."
        )
    return asked.changed(num_envs=size)


def _check_network_settings(asked: RunConfig, spaces: Spaces, own_network: bool) -> None:
    defaults, named = asked.defaults(), asked.chosen() if asked.named is not None else {}
    changed = {name for name, value in named.items() if value and value != defaults[name]}
    if "observation_scale" in changed and not any(map(holds_bytes, parts_of(spaces.observation))):
        raise BadInput(f"--observation_scale has no effect on {spaces.observation}, which holds no bytes.")
    if not spaces.continuous and (lost := changed & {"log_std_init", "scale_actions"}):
        raise BadInput(f"--{min(lost)} has no effect on discrete actions.")
    if "use_sde" in changed:  # its noise reads that many of the network's outputs
        changed.discard("size")
    if own_network and (lost := changed & NETWORK_SETTINGS):
        raise BadInput(f"{min(lost)} has no effect with a network of your own. Leave it out.")


def check_saved_modules(params: RunConfig, run: Path, typed: Collection[str]) -> None:
    """A run may name modules to import, but never one that could have come with it in its folder.

    The user vouches for the settings that they have `typed` themselves.
    """
    run = run.resolve()
    folder = run if run.is_dir() else run.parents[1] if run.parent.name == "checkpoints" else run.parent
    named = {"env_name": modules_named(params.env_name, ()), "wrappers": modules_named("", params.wrappers)}
    for setting in named.keys() - set(typed):
        for parts in (module.split(".") for module in named[setting]):
            places = (
                Path(root, *parts[:n]) for root in (os.getcwd(), *sys.path) for n in range(len(parts) + 1)
            )
            if "__main__" in parts or any(place.resolve().is_relative_to(folder) for place in places):
                raise BadInput(
                    f"The run's {setting} is {getattr(params, setting)}, whose module could come from "
                    f"the run's own folder. If you trust that code, name it yourself with --{setting}."
                )
