"""Finding the code that a user's own env is made of."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from cs285.configs import RunConfig
from cs285.configs.fields import keywords_as_saved
from cs285.errors import BadInput
from cs285.experiments import PACKAGE
from cs285.infrastructure.environments.making import EnvRecipe

PROBE = (
    "import json, sys; sys.path[:], *args = json.load(sys.stdin);"
    f"from {__name__} import write_loaded_modules; write_loaded_modules(*args)"
)


def own_env_sources(env_name: str, env_kwargs: dict[str, Any]) -> list[Path]:
    """The module of a module:Id env, and those beside it that the env loads. None if it is installed."""
    name = env_name.strip().rpartition(":")[0].partition(".")[0]
    if name not in sys.modules or "site-packages" in (own := _source(sys.modules[name])).parts:
        return []
    # In a new process, because this one may have loaded other envs from the same folder.
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as output:
        listing = Path(scratch) / "modules.json"
        question = json.dumps(
            [
                [*map(str, sys.path), str(PACKAGE.parent)],
                env_name,
                keywords_as_saved(env_kwargs),
                str(listing),
            ]
        )
        subprocess.run(
            [sys.executable, "-P", "-c", PROBE], input=question.encode(), stdout=output, stderr=output
        )
        if not listing.exists():
            output.seek(0)
            raise BadInput(
                f"{env_name} cannot be made in a new process:\n{output.read().decode(errors='replace')}"
            )
        loaded = map(Path, json.loads(listing.read_bytes()))
    return sorted({path for path in loaded if path.parent == own.parent} - {PACKAGE})


def write_loaded_modules(env_name: str, env_kwargs: Any, listing: str) -> None:
    def write() -> None:
        modules = [module for key, module in sys.modules.items() if "." not in key and key != "__main__"]
        Path(listing).write_text(json.dumps([str(_source(module)) for module in modules]))

    with EnvRecipe.of(RunConfig(env_name=env_name, env_kwargs=env_kwargs)).make() as env:
        write()  # if the env now fails, that is for its run to report
        env.reset(seed=0)
        env.step(env.action_space.sample() - getattr(env.action_space, "start", 0))
        write()  # some modules are imported only when they are needed


def _source(module: Any) -> Path:
    about = getattr(module, "__dict__", {})  # some modules compute their attributes
    return Path(next(iter(about.get("__path__", ())), None) or about.get("__file__") or "")
