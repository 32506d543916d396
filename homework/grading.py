"""Scoring submissions with the instructor's own tests."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import tyro

from homework import Refused, gradescope, reports
from homework.regions import REGION, contain_syntax_errors
from homework.runner import Limits, Outcome, run_pytest
from homework.starter import assignments_named, project_files, write_files
from homework.submissions import read_submission
from homework.tasks import FAILED, NOT_STARTED, PASSED, TASKS, Task

HIDDEN = "tests/homework/hidden"
MOST_AT_ONCE = 4


class Grader:
    """Lays a student's `cs285` over a blank starter, and runs each task's checks in a process of its own."""

    def __init__(self, hidden: Path | None = None, limits: Limits = Limits()) -> None:  # noqa: B008
        self.limits = limits
        self.files = project_files(None) | hidden_files(hidden)
        sources = {
            path: content.decode() for path, content in self.files.items() if path.startswith("cs285/")
        }
        self.skeletons = {path: source for path, source in sources.items() if REGION.search(source)}
        # The list of checks comes from our own files, so a check that never runs is a check not passed.
        listing = self._run({}, ["--collect-only"], Limits())
        if listing.problems:
            raise Refused(f"The tests cannot be loaded:\n{next(iter(listing.problems.values()))}")
        if unmarked := [test for test, task in listing.collected.items() if task is None]:
            raise Refused(f"{unmarked[0]} has no task marker, such as @pytest.mark.{TASKS[0].name}.")
        self.checks = {
            t.name: [test for test, of in listing.collected.items() if of == t.name] for t in TASKS
        }
        if unchecked := [name for name, tests in self.checks.items() if not tests]:
            raise Refused(f"The task {unchecked[0]} has no test with its marker.")

    def grade(self, submission: Path, tasks: Sequence[Task]) -> list[reports.Mark]:
        try:
            code = read_submission(submission, self.skeletons)
        except Refused as reason:
            return [reports.Mark(task, FAILED, f"{reports.NOT_GRADED} {reason}") for task in tasks]
        for path in code.keys() & self.skeletons.keys():
            code[path] = contain_syntax_errors(path, code[path], self.skeletons[path])
        with ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_AT_ONCE)) as pool:
            return list(pool.map(lambda task: self._mark(code, task), tasks))

    def _mark(self, code: Mapping[str, bytes], task: Task) -> reports.Mark:
        checks = self.checks[task.name]
        outcome = self._run(code, ["-x", *checks], self.limits)
        if set(checks) <= set(outcome.passed) and not outcome.problems:
            return reports.Mark(task, PASSED, "")
        where, message = next(iter(outcome.problems.items()), ("", "Your code stopped the checks early."))
        if where.startswith(HIDDEN):
            message = "A hidden check failed."
        return reports.Mark(task, NOT_STARTED if outcome.not_started else FAILED, message)

    def _run(self, code: Mapping[str, bytes], args: list[str], limits: Limits) -> Outcome:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            try:
                write_files(Path(folder), self.files | dict(code))
            except OSError as error:  # a file and a folder of one name, say
                return Outcome(
                    {}, [], {"": f"{reports.NOT_GRADED} Its files cannot be laid out: {error.strerror}"}
                )
            return run_pytest(Path(folder), args, limits)


def hidden_files(hidden: Path | None) -> dict[str, bytes]:
    if hidden is None:
        return {}
    if not any(hidden.rglob("test_*.py")):
        raise Refused(f"--hidden {hidden} holds no test_*.py files.")
    files = (file for file in hidden.rglob("*") if file.is_file() and "__pycache__" not in file.parts)
    return {f"{HIDDEN}/{file.relative_to(hidden).as_posix()}": file.read_bytes() for file in files}


def grade(
    submissions: tyro.conf.Positional[tuple[Path, ...]] = (),
    *,
    out: Path,
    assignment: str | None = None,
    hidden: Path | None = None,
    time_limit: float = Limits().seconds,
    memory_limit: float = Limits().megabytes,
    autograder: bool = False,
) -> None:
    """Grade submissions. This runs students' code with your rights: it is no sandbox.

    Args:
        submissions: Folders or zips, one for each student.
        out: Gets grades.csv, and NAME/results.json for each student. Earlier results there stay.
        assignment: hw2, hw3 or ppo. Without it, every task counts.
        hidden: A folder of further tests, each with a task's marker.
        time_limit: Seconds for each task's checks.
        memory_limit: Megabytes for each task's checks.
        autograder: Also write autograder.zip for Gradescope, with these same options.
    """
    tasks = [task for task in TASKS if task.assignment in assignments_named(assignment)]
    if not submissions and not autograder:
        raise Refused("Name at least one submission, or give --autograder.")
    if missing := [path for path in submissions if not path.exists()]:
        raise Refused(f"There is no submission at {missing[0]}.")
    if not (time_limit > 0 and memory_limit > 0):
        raise Refused("--time_limit and --memory_limit must be above 0.")
    limits = Limits(time_limit, memory_limit)
    grader = Grader(hidden, limits)
    out.mkdir(parents=True, exist_ok=True)
    if autograder:
        gradescope.write_autograder(out / "autograder.zip", grader.files, assignment, limits)
        print(f"Wrote {out / 'autograder.zip'}.")
    for name, submission in zip(reports.student_names(submissions), submissions, strict=True):
        print(reports.record(out, name, grader.grade(submission, tasks)), flush=True)
