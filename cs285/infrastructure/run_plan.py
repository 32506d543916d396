"""From what the user asked for to a run that can start. All checks that need no TensorFlow are here."""

import dataclasses
from typing import Any

from cs285.configs import RunConfig
from cs285.errors import BadInput
from cs285.infrastructure import run_folder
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


def plan_run(params: RunConfig, env_fn: EnvFactory | None, saved: State | None) -> RunPlan:
    notes = []
    if saved:
        if params.env_name in SUCCESSORS:
            params = params.changed(env_name=SUCCESSORS[params.env_name])
        params = params.resuming(run_folder.params_from(saved))
    elif params.logdir:
        run_folder.check_unused(params.logdir)
    if env_fn and "env_name" not in params.chosen():
        params = params.changed(env_name="OwnEnv")  # so that no other env's preset applies
    if params.env_name in SUCCESSORS:
        notes.append(f"{params.env_name} is retired, so this runs {SUCCESSORS[params.env_name]}.")
        params = params.changed(env_name=SUCCESSORS[params.env_name])
    with EnvRecipe.of(params, env_fn).make() as env:
        params, spaces = settle(params, env)
        if env.limit_is_guess:
            notes.append(f"the env has no time limit, so episodes end after {env.ep_len} steps (--ep_len).")
    if saved and spaces != (before := Spaces.from_description(saved["spaces"])):
        raise BadInput(f"The env has changed since the run was saved: it had {before}, and now has {spaces}.")
    notes += check_memory(params, spaces)
    recipe = EnvRecipe.of(params, env_fn)
    if params.video_log_freq != -1:
        check_rendering(recipe)
    return RunPlan(params, recipe, spaces, notes)


def check_own_parts(saved: State, given: dict[str, Any]) -> None:
    """A run holds no code, so whatever the user handed to the trainer must be handed in again."""
    needed, named = set(saved["own_parts"]) & given.keys(), {name for name, part in given.items() if part}
    if missing := needed - named:
        arguments = ", ".join(f"{name}=..." for name in sorted(missing))
        raise BadInput(f"This run was trained with your own code. Open it from Python, with {arguments}.")
