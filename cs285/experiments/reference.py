"""The curves that this code gave on the named sweeps, to hold a student's run against."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cs285.configs import RunConfig
from cs285.experiments.grouping import learning_settings
from cs285.infrastructure.history import History
from cs285.infrastructure.run_folder import params_from, saved_settings, versions

PACKAGE = Path(__file__).parents[1]
# A wheel carries the checkout's data/reference inside the package.
FOLDER = PACKAGE / "reference" if (PACKAGE / "reference").is_dir() else PACKAGE.parent / "data/reference"
TAGS = ("Eval_AverageReturn", "Train_AverageReturn")
CLOCKS = ("step", "Train_EnvstepsSoFar", "TimeSinceStart")
MOST_ROWS = 150


def read_references() -> list[History]:
    """Each run once, though several sweeps may share it."""
    runs = {}
    for path in sorted(FOLDER.glob("*.json")):
        for run in json.loads(path.read_bytes())["runs"]:
            columns = {tag: np.array(values, float) for tag, values in run["columns"].items()}
            runs[json.dumps(run["settings"])] = History(path.stem, columns, params_from(run))
    return list(runs.values())


def mismatches(params: RunConfig, reference: History) -> dict[str, Any]:
    """The reference's settings, where they would make it learn otherwise."""
    assert reference.params
    own, known = learning_settings(params), learning_settings(reference.params)
    return {name: value for name, value in known.items() if own.get(name, value) != value}


def write_reference(name: str, runs: Sequence[History]) -> Path:
    lines = []
    for run in runs:
        assert run.params
        rows = len(run.columns["step"])
        kept = np.unique(np.linspace(0, rows - 1, min(rows, MOST_ROWS)).round().astype(int))
        columns = {tag: _rounded(run.columns[tag][kept]) for tag in (*CLOCKS, *TAGS) if tag in run.columns}
        lines.append(
            json.dumps({"settings": saved_settings(run.params), "columns": columns}, separators=(",", ":"))
        )
    seeds = sorted({run.params.seed for run in runs if run.params})
    command = f"cs285 sweep {name} --seeds {' '.join(map(str, seeds))}"
    head = json.dumps({"command": command, "seeds": seeds, "versions": versions()})
    path = FOLDER / f"{name}.json"
    path.write_text(head[:-1] + ', "runs": [\n' + ",\n".join(lines) + "\n]}\n", "utf-8")  # a run on each line
    return path


def _rounded(values: np.ndarray) -> list[float | None]:
    return [None if np.isnan(x) else int(x) if x.is_integer() else round(x, 1) for x in values.tolist()]
