"""A sweep's settings with their runs, and their scores."""

import dataclasses
import math

import numpy as np

from cs285.experiments.plot import common_return_tag
from cs285.experiments.statistics import Estimate
from cs285.experiments.sweeps.jobs import Planner, Setting
from cs285.experiments.sweeps.spec import Sweep
from cs285.infrastructure.reporting.history import History

FINAL_SHARE = 0.1


@dataclasses.dataclass
class Result:
    """A setting's finished runs. Unfinished ones would pull its mean towards the untrained policy's."""

    setting: Setting
    runs: list[History]
    tag: str

    @property
    def final(self) -> Estimate:
        """Each seed's mean over the last tenth of its logs, since one log is mostly noise."""
        return Estimate.of([y[-math.ceil(FINAL_SHARE * len(y)) :].mean() for y in self._values()])

    @property
    def best(self) -> Estimate:
        return Estimate.of([y.max() for y in self._values()])

    def _values(self) -> list[np.ndarray]:
        return [y for run in self.runs if len(y := run.curve(self.tag)[1])]


class Experiment:
    """A sweep's settings: the grid's and, once those have run, the changes to the best of them."""

    def __init__(self, sweep: Sweep, planner: Planner) -> None:
        self.sweep, self._planner = sweep, planner
        self.grid = planner.settings(sweep, sweep.points())
        self.with_best: list[Setting] = []
        for setting in self.grid:  # any may turn out the best, and a mistake should show now
            self._changes_to(setting)

    def plan_with_best(self) -> list[Setting]:
        scored = [result for result in self.results(self.grid) if not math.isnan(result.final.mean)]
        if scored:
            best = max(scored, key=lambda result: result.final.mean).setting
            self.with_best = self._changes_to(best)
        return self.with_best

    def results(self, settings: list[Setting]) -> list[Result]:
        runs = [[History.read(job.folder) for job in setting.jobs if job.is_finished] for setting in settings]
        tag = self.sweep.tag or common_return_tag([run for seeds in runs for run in seeds])
        return [Result(setting, seeds, tag) for setting, seeds in zip(settings, runs, strict=True)]

    def _changes_to(self, setting: Setting) -> list[Setting]:
        changes = self.sweep.with_best
        # The setting itself is named by the values that the others change.
        values = setting.jobs[0].params.values()
        same = {name: values[name] for change in changes for name in change if name in values}
        points = [setting.point | same | change for change in ({}, *changes)] if changes else []
        return self._planner.settings(self.sweep, points)
