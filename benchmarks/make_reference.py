"""Writes data/reference/ and the figures of docs/results.md, from sweeps that have been run."""

from pathlib import Path

import tyro

from cs285.experiments.reference import write_reference
from cs285.experiments.sweeps.jobs import Planner
from cs285.experiments.sweeps.report import draw
from cs285.experiments.sweeps.results import Experiment
from cs285.experiments.sweeps.spec import read_sweeps

FIGURES = Path(__file__).parents[1] / "docs/figures"


def main(names: tyro.conf.Positional[tuple[str, ...]], out: Path = Path("data/sweeps")) -> None:
    """Takes each sweep's finished runs on seeds 1 to 3.

    Args:
        names: Named sweeps.
        out: The folder that they were run in.
    """
    for sweep in (sweep for name in names for sweep in read_sweeps(name)[2]):
        experiment = Experiment(sweep.model_copy(update={"seeds": [1, 2, 3]}), Planner(out))
        runs = {}
        for suffix, settings in {"": experiment.grid, "-with-best": experiment.plan_with_best()}.items():
            if results := experiment.results(settings):
                draw(sweep, results, FIGURES / f"{sweep.name}{suffix}.png")
            for result in results:
                runs |= {run.name: run for run in result.runs}
                print(f"{sweep.name}: {result.setting.label}, {result.final}, best {result.best}")
        write_reference(sweep.name, list(runs.values()))


if __name__ == "__main__":
    tyro.cli(main, use_underscores=True)
