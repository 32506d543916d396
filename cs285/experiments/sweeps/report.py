"""A sweep's tables and figures, and the page that holds them."""

import csv
import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from tabulate import tabulate

from cs285.errors import BadInput
from cs285.experiments.grouping import describe, split
from cs285.experiments.sweeps.results import Experiment, Result
from cs285.experiments.sweeps.spec import Sweep
from cs285.infrastructure.process import console
from cs285.infrastructure.reporting import charts

KEY = (
    "Final is a run's mean over the last tenth of its logs, and best is its highest log. Both are means over "
    "seeds, with a 95% confidence interval. A band runs from the lowest seed to the highest."
)


def write_report(
    experiments: Sequence[Experiment], failures: Mapping[Path, str], title: str, page: Path
) -> None:
    """Print each table, and write them with the figures to `page`."""
    sections, empty = [f"# {title}", KEY], None
    for experiment in experiments:
        sweep = experiment.sweep
        folder = page.parent / sweep.name
        folder.mkdir(exist_ok=True)
        sections += [f"## {sweep.name}: {sweep.title}" if sweep.title else f"## {sweep.name}"]
        sections += [f"Shared settings: `{describe(sweep.shared)}`."] * bool(sweep.shared)
        sections += [f"Expected: {sweep.expect}"] * bool(sweep.expect)
        for suffix, settings in {"": experiment.grid, "-with-best": experiment.with_best}.items():
            if not settings:
                continue
            results = experiment.results(settings)
            sections.append(table := _table(results))
            console.say(f"\n{sweep.name}{suffix}\n{table}")
            _write_csv(results, folder / f"table{suffix}.csv")
            if any(not math.isnan(result.final.mean) for result in results):
                draw(sweep, results, folder / f"plot{suffix}.png")
                sections.append(f"![{sweep.name}{suffix}]({sweep.name}/plot{suffix}.png)")
            elif runs := [run for result in results for run in result.runs]:
                empty = (
                    f"{sweep.name} has no values of {results[0].tag}. It logs {', '.join(runs[0].columns)}."
                )
    if failures:
        lines = [f"- `{run.relative_to(page.parent)}`: {cause}" for run, cause in failures.items()]
        sections += ["## Failed runs", "\n".join(lines)]
    page.write_text("\n\n".join(sections) + "\n", "utf-8")
    console.say(f"\nThe report, with its figures, is {page}.")
    if empty:
        raise BadInput(f"{empty} The runs are kept, so another `tag` costs no time.")


def draw(sweep: Sweep, results: Sequence[Result], out: Path) -> None:
    parts = split(results, lambda result: str(result.setting.point.get(sweep.panels or "")))
    figure, (panels,) = charts.new_figure(1, len(parts), sweep.title or sweep.name)
    for panel, part in zip(panels, parts, strict=True):
        points = [result.setting.point for result in part]
        shared = dict(item for item in points[0].items() if all(item in point.items() for point in points))
        labels = [describe({k: v for k, v in point.items() if k not in shared}) for point in points]
        plain = "unchanged" if len(part) > 1 else part[0].setting.label
        groups = {label or plain: result.runs for label, result in zip(labels, part, strict=True)}
        charts.draw_panel(panel, groups, part[0].tag, sweep.x, sweep.smoothing)
        if len(part) > 1:
            panel.set_title(charts.as_text(describe(shared)), fontsize=10)
        charts.add_legend([panel])
    charts.save(figure, out)


def _table(results: Sequence[Result]) -> str:
    def seeds(result: Result) -> str:
        done, asked = len(result.runs), len(result.setting.jobs)
        return str(done) if done == asked else f"{done} of {asked}"

    rows = [[r.setting.label.replace("|", r"\|"), seeds(r), r.final, r.best] for r in results]
    headers = ["Setting", "Seeds", f"Final {results[0].tag}", "Best"]
    return tabulate([map(str, row) for row in rows], headers, tablefmt="github", disable_numparse=True)


def _write_csv(results: Sequence[Result], path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["setting", "tag", "seeds", "final", "final_margin", "best", "best_margin"])
        for result in results:
            numbers = ["" if math.isnan(x) else x for x in (*result.final, *result.best)]
            # A spreadsheet would run text that starts like a formula.
            texts = [f"'{t}" if t[0] in "=+-@" else t for t in (result.setting.label, result.tag)]
            table.writerow([*texts, len(result.runs), *numbers])
