"""Finding the code that a user's own env is made of."""

import contextlib
import sys
from pathlib import Path
from typing import Any

from cs285.experiments import PACKAGE
from cs285.infrastructure.envs import EnvRecipe, find_spec
from cs285.infrastructure.rollouts import Playground
from cs285.infrastructure.workers import ProcessWorker


def own_env_sources(env_name: str, recipe: EnvRecipe) -> list[Path]:
    """The module of a module:Id env, and those beside it that the env loads. None if it is installed."""
    name = env_name.strip().rpartition(":")[0].partition(".")[0]
    if name not in sys.modules or "site-packages" in (own := _source(sys.modules[name])).parts:
        return []
    # In a new process, because this one may have loaded other envs from the same folder.
    with contextlib.closing(ProcessWorker(Playground(recipe))) as worker:
        worker.start(_loaded_by_env, env_name)
        return sorted({path for path in worker.result() if path.parent == own.parent} - {PACKAGE})


def _loaded_by_env(playground: Playground, env_name: str) -> list[Path]:
    find_spec(env_name)
    playground.recipe.make().close()
    return [_source(module) for key, module in sys.modules.items() if "." not in key and key != "__main__"]


def _source(module: Any) -> Path:
    about = getattr(module, "__dict__", {})  # some modules compute their attributes
    return Path(next(iter(about.get("__path__", ())), None) or about.get("__file__") or "")
