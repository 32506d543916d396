"""The `cs285 sweep` command."""

import contextlib
import dataclasses
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from cs285.configs import CONFIGS
from cs285.configs.flags import parse_grid, read_flags
from cs285.errors import BadInput, RunFailed
from cs285.experiments.sweeps.jobs import Planner
from cs285.experiments.sweeps.local import LocalRunner, Runner
from cs285.experiments.sweeps.report import write_report
from cs285.experiments.sweeps.results import Experiment
from cs285.experiments.sweeps.schedule import jobs_of, run_all
from cs285.experiments.sweeps.spec import Sweep, named_sweeps, read_sweeps, slug
from cs285.infrastructure.process import console
from cs285.infrastructure.runs import run_folder

DESCRIPTION = """Run a grid of settings by seeds, and report on it. Run again, it does only what is missing.

WHAT is an algorithm, a TOML file, or a named sweep: {named}.

Any of the algorithm's own flags may follow, each with one value or several:
cs285 sweep ppo --env_name CartPole-v1 --learning_rate 1e-3 3e-4 --seeds 1 2 3"""


@dataclasses.dataclass(frozen=True)
class Options:
    seeds: tuple[int, ...] = ()
    """By default the sweep's own, else 1 2 3."""
    out: Path | None = None
    """The folder for the runs and the report. None is data/sweeps."""
    jobs: int | None = None
    """How many runs at once. None is one for each core, as far as memory allows."""
    ray: str | None = None
    """The address of a Ray cluster to run on: HOST:PORT or auto."""


def sweep_command(args: Sequence[str], prog: str, data_dir: Path) -> None:
    what = args[0] if args and not args[0].startswith("-") else None
    options, flags = read_flags(
        Options,
        args[1:] if what else args,
        f"{prog} WHAT",
        description=DESCRIPTION.format(named=", ".join(named_sweeps())),
        return_unknown_args=True,
    )
    if not what:
        raise BadInput(f"First name an algorithm, a TOML file, or one of {', '.join(named_sweeps())}.")
    if options.jobs is not None and options.jobs < 1:
        raise BadInput("--jobs must be at least 1.")
    name, title, sweeps = (
        (what, "", [Sweep(name=what, algorithm=what)]) if what in CONFIGS else read_sweeps(what)
    )
    sweeps = [_with_command_line(sweep, flags, options.seeds, f"{prog} {what}") for sweep in sweeps]
    if what in CONFIGS:
        (sweep,) = sweeps
        named_by = [sweep.settings.get("exp_name"), sweep.settings.get("env_name"), *sweep.grid]
        name = slug("_".join([what, *filter(None, named_by)]))
        sweeps = [sweep.model_copy(update={"name": name})]
    run_sweeps(sweeps, title or name, (options.out or data_dir / "sweeps") / f"{name}.md", options)


def run_sweeps(sweeps: Sequence[Sweep], title: str, page: Path, options: Options) -> None:
    out = page.parent
    planner = Planner(out)
    experiments = [Experiment(sweep, planner) for sweep in sweeps]
    jobs = list({job.folder: job for e in experiments for job in jobs_of(e.grid)}.values())
    missing = [job for job in jobs if not job.is_finished]
    later = sum(len(sweep.with_best) * len(sweep.seeds) for sweep in sweeps)
    runner: Runner
    if options.ray:
        from cs285.experiments.sweeps.cluster import RayRunner  # Ray is an extra

        runner = RayRunner(options.ray, jobs, options.jobs)
    else:
        runner = LocalRunner(max(len(missing), later, 1), options.jobs, max(job.memory for job in jobs))
    out.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(run_folder.lock(out, "Wait for it, or name another --out").release)
        more = f", then {later} on the best setting" if later else ""
        console.say(f"{title}: {len(missing)} of {len(jobs)} runs to do{more}, in {out}")
        if missing and planner.has_other_runs(sweeps, jobs):
            console.notice(
                "runs made with other settings or other code stay where they are, and are not used."
            )
        failures = run_all(experiments, runner)
        write_report(experiments, failures, title, page)
    if failures:
        causes = "".join(f"\n  {folder}: {cause}" for folder, cause in failures.items())
        raise RunFailed(f"{len(failures)} of the runs failed. The same command tries them again.{causes}")


def _with_command_line(sweep: Sweep, flags: Sequence[str], seeds: Sequence[int], prog: str) -> Sweep:
    grid: dict[str, list[Any]] = {}
    for algorithm in {
        str((sweep.shared | point).get("algorithm")) for point in sweep.points()
    } & CONFIGS.keys():
        grid = parse_grid(CONFIGS[algorithm], flags, prog)
    seeds = [*seeds, *grid.pop("seed", ())] or sweep.seeds
    return sweep.with_flags(grid).model_copy(update={"seeds": seeds})
