"""From what the user asked for to a run that can start. All checks that need no TensorFlow are here."""

import dataclasses
import os
import sys
from pathlib import Path
from typing import Any

from cs285.configs import RunConfig
from cs285.errors import BadInput
from cs285.infrastructure import run_folder, warm_start
from cs285.infrastructure.checkpoints import read_run
from cs285.infrastructure.envs import SUCCESSORS, EnvFactory, EnvRecipe, settle
from cs285.infrastructure.memory import check_memory
from cs285.infrastructure.spaces import Spaces
from cs285.infrastructure.state import State
from cs285.infrastructure.videos import check_rendering


@dataclasses.dataclass
class RunPlan:
    params: RunConfig
    recipe: EnvRecipe
    spaces: Spaces
    notes: list[str]
    source: State | None  # the checkpoint that --init_from names


def plan_run(params: RunConfig, env_fn: EnvFactory | None, saved: State | None) -> RunPlan:
    notes, source, inherited = [], None, {}
    env_is_named = bool(env_fn) or "env_name" in params.chosen()
    if saved:
        if params.env_name in SUCCESSORS:
            params = params.changed(env_name=SUCCESSORS[params.env_name])
        params = params.resuming(run_folder.params_from(saved))
    else:
        if params.logdir:
            run_folder.check_unused(params.logdir)
        if env_fn and "env_name" not in params.chosen():
            params = params.changed(env_name="OwnEnv")  # so that no other env's preset applies
        if params.init_from:
            source = read_run(params.init_from)
            if not env_is_named:
                check_own_parts(source, {"env_fn": None})
            inherited = warm_start.inherited_settings(params, run_folder.params_from(source))
            params = warm_start.with_saved_env(params, run_folder.params_from(source))
    if not env_is_named and (origin := params.resume or params.init_from):
        check_saved_env_name(params.env_name, origin)
    if params.env_name in SUCCESSORS:
        notes.append(f"{params.env_name} is retired, so this runs {SUCCESSORS[params.env_name]}.")
        params = params.changed(env_name=SUCCESSORS[params.env_name])
    with EnvRecipe.of(params, env_fn).make() as env:
        params, spaces = settle(params.for_env(env.spaces.family, inherited), env)
        if env.limit_is_guess:
            notes.append(f"the env has no time limit, so episodes end after {env.ep_len} steps (--ep_len).")
    if saved and spaces != (before := Spaces.from_description(saved["spaces"])):
        raise BadInput(f"The env has changed since the run was saved: it had {before}, and now has {spaces}.")
    if source:
        Spaces.from_description(source["spaces"]).check_fits(spaces)
    notes += check_memory(params, spaces)
    recipe = EnvRecipe.of(params, env_fn)
    if params.video_log_freq != -1:
        check_rendering(recipe)
    return RunPlan(params, recipe, spaces, notes, source)


def check_own_parts(saved: State, given: dict[str, Any]) -> None:
    """A run holds no code, so whatever the user handed to the trainer must be handed in again."""
    needed, named = set(saved["own_parts"]) & given.keys(), {name for name, part in given.items() if part}
    if missing := needed - named:
        arguments = ", ".join(f"{name}=..." for name in sorted(missing))
        raise BadInput(f"This run was trained with your own code. Open it from Python, with {arguments}.")


def check_saved_env_name(env_name: str, run: Path) -> None:
    """A run may name a module to import, but never one that could have come with it in its folder."""
    module = env_name.rpartition(":")[0]
    if not module:
        return
    run = run.resolve()
    folder = run if run.is_dir() else run.parents[1] if run.parent.name == "checkpoints" else run.parent
    parts = module.strip().split(".")
    places = (Path(root, *parts[:n]) for root in (os.getcwd(), *sys.path) for n in range(len(parts) + 1))
    if "__main__" in parts or any(place.resolve().is_relative_to(folder) for place in places):
        raise BadInput(
            f"The run's env is {env_name}, whose module could come from the run's own folder. "
            "If you trust that code, name the env yourself with --env_name."
        )
