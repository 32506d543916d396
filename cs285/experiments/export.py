"""The `cs285 export` command."""

import os
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

import tyro

import cs285
from cs285.errors import BadInput
from cs285.infrastructure.process import console

if TYPE_CHECKING:
    from cs285.agents.base_agent import BaseAgent


def export(agent: "BaseAgent[Any]", out: str | os.PathLike[str]) -> None:
    """Write the agent's policy as a SavedModel, which needs only TensorFlow to run."""
    from cs285.experiments.saved_model import save_policy

    folder = Path(out).expanduser().resolve()
    _check_free(folder)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:  # so that it appears whole or not at all
        save_policy(agent.actor, Path(scratch) / "policy")
        folder.mkdir(exist_ok=True)
        for part in (Path(scratch) / "policy").iterdir():
            part.rename(folder / part.name)


def export_command(run: tyro.conf.Positional[Path], out: Path, best: bool = False) -> None:
    """Write a saved policy as a SavedModel, which needs only TensorFlow to run.

    Args:
        run: A run folder, or one checkpoint file.
        out: A new or empty folder.
        best: Take the best checkpoint instead of the latest.
    """
    _check_free(out)
    export(cs285.load(run, best), out)
    console.say(f"Wrote {out}. To act: tf.saved_model.load({str(out)!r})(batch_of_observations)")


def _check_free(out: Path) -> None:
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise BadInput(f"{out} is not empty. Name a new folder.")
