"""Reading back what a run logged, whether it has finished, is still going or was killed."""

import csv
import dataclasses
import io
import json
from pathlib import Path
from typing import Any, Literal

import numpy as np

from cs285.configs import CONFIGS, RunConfig
from cs285.configs.ppo import RolloutConfig
from cs285.errors import BadInput

Axis = Literal["steps", "iterations", "time"]
AXIS_LABELS = {"steps": "Env steps", "iterations": "Iterations", "time": "Seconds of training"}
TABLE, EVENTS = "progress.csv", "events.out.tfevents.*"


@dataclasses.dataclass
class History:
    """A column for `step` and for each tag, with NaN where a row has no value."""

    name: str
    columns: dict[str, np.ndarray]
    params: RunConfig | None = None  # the course's code saves no settings

    @classmethod
    def read(cls, run: Path) -> "History":
        rows = read_table(run / TABLE) if (run / TABLE).exists() else _read_events(run)
        tags = dict.fromkeys(tag for row in rows for tag in row)
        try:
            columns = {tag: np.array([float(row.get(tag) or "nan") for row in rows]) for tag in tags}
        except (TypeError, ValueError) as error:
            raise BadInput(f"{run / TABLE} must hold only numbers, a column for each tag: {error}.") from None
        return cls(run.resolve().name, columns, _read_params(run / "config.json"))

    @property
    def return_tag(self) -> str:
        """The homework judges whole-episode agents by evaluation, and DQN by its training episodes."""
        is_stepwise = self.params is not None and self.params.length_setting == "num_timesteps"
        evaluated = "Eval_AverageReturn" in self.columns and not is_stepwise
        return "Eval_AverageReturn" if evaluated else "Train_AverageReturn"

    def curve(self, tag: str, axis: Axis = "steps") -> tuple[np.ndarray, np.ndarray]:
        """The x and y values of the rows that have both."""
        if tag not in self.columns:
            return np.empty(0), np.empty(0)
        x_tag = {"steps": "Train_EnvstepsSoFar", "iterations": "step", "time": "TimeSinceStart"}[axis]
        if x_tag not in self.columns:
            raise BadInput(f"{self.name} has no {x_tag}, so it cannot be plotted against {axis}.")
        x, y = self.columns[x_tag], self.columns[tag]
        if axis == "iterations" and isinstance(self.params, RolloutConfig):
            x = x / (self.params.n_steps * self.params.num_envs)
        known = np.isfinite(x) & np.isfinite(y)
        return x[known], y[known]


def read_table(path: Path) -> list[dict[str, Any]]:
    text = path.read_text("utf-8-sig", errors="replace")
    rows = list(csv.DictReader(io.StringIO(text), skipinitialspace=True))
    if rows and not text.endswith("\n"):  # a write may have been cut off, even inside a number
        *whole, (last_tag, last_value) = rows.pop().items()
        if last_value is not None:
            rows.append({**dict(whole), last_tag: ""})
    if rows and "step" not in rows[0]:
        raise BadInput(f"{path} has no `step` column. It must be UTF-8, with commas between its values.")
    return [row for row in rows if (row["step"] or "").strip()]


def _read_events(run: Path) -> list[dict[str, Any]]:
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    from cs285.infrastructure import backend  # noqa: F401 (the reader would import TensorFlow noisily)

    events = EventAccumulator(str(run), size_guidance={"scalars": 0}).Reload()  # 0 keeps every value
    rows: dict[int, dict[str, Any]] = {}
    for tag in events.Tags()["scalars"]:
        for event in events.Scalars(tag):
            rows.setdefault(event.step, {"step": str(event.step)})[tag] = str(event.value)
    return [rows[step] for step in sorted(rows)]


def _read_params(path: Path) -> RunConfig | None:
    if not path.exists():
        return None
    try:
        record = json.loads(path.read_bytes())
        config = CONFIGS[record["algorithm"]]
        return config.create(**{k: v for k, v in record.items() if k in config.names()}, named=None)
    except (ValueError, KeyError, TypeError) as error:
        raise BadInput(f"{path} is not a run's settings: {error}") from None
