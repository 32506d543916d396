"""The curves that this code gave on the named sweeps, to hold a student's run against."""

import json
from typing import Any

import numpy as np

from cs285.configs import RunConfig
from cs285.configs.saved import from_saved
from cs285.experiments import PACKAGE
from cs285.experiments.grouping import learning_settings
from cs285.infrastructure.reporting.history import History

# A wheel carries the checkout's data/reference inside the package.
FOLDER = PACKAGE / "reference" if (PACKAGE / "reference").is_dir() else PACKAGE.parent / "data/reference"


def read_references() -> list[History]:
    """Each run once, though several sweeps may share it."""
    runs = {}
    for path in sorted(FOLDER.glob("*.json")):
        for run in json.loads(path.read_bytes())["runs"]:
            columns = {tag: np.array(values, float) for tag, values in run["columns"].items()}
            runs[json.dumps(run["settings"])] = History(path.stem, columns, from_saved(run["settings"]))
    return list(runs.values())


def mismatches(params: RunConfig, reference: History) -> dict[str, Any]:
    """The reference's settings, where they would make it learn otherwise."""
    assert reference.params
    own, known = learning_settings(params), learning_settings(reference.params)
    return {name: value for name, value in known.items() if own.get(name, value) != value}
