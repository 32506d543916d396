"""Grades as files: Gradescope's results.json for each student, and one grades.csv."""

import csv
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from homework.tasks import PASSED, Task

NOT_GRADED = "The submission was not graded."
# What a spreadsheet would take for a formula, a number, a date or a truth value.
NOT_PLAIN_TEXT = re.compile(
    r"[\W\d_]|(true|false)$|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[\W\d]*\d$", re.IGNORECASE
)


class Mark(NamedTuple):
    task: Task
    status: str
    message: str

    @property
    def points(self) -> int:
        return self.task.points if self.status == PASSED else 0


def student_names(submissions: Sequence[Path]) -> list[str]:
    """File names, led by their folder's name where they clash, as alice/submission.zip and bob's do."""
    paths = [path.resolve() for path in submissions]
    stems = [path.name if path.is_dir() else path.stem for path in paths]
    names: list[str] = []
    for path, stem in zip(paths, stems, strict=True):
        shared = (stem == "submission" and path.is_file()) or stems.count(stem) > 1
        name = base = (f"{path.parent.name}-{stem}" if shared else stem).strip(". ") or "unnamed"
        copies = 1
        while name.lower() in (*map(str.lower, names), "grades.csv", "autograder.zip"):
            copies += 1
            name = f"{base}-{copies}"
        names.append(name)
    return names


def record(out: Path, name: str, marks: Sequence[Mark]) -> str:
    """Save one student's marks, bring grades.csv up to date, and return a line for the screen."""
    score, possible = sum(mark.points for mark in marks), sum(mark.task.points for mark in marks)
    note = marks[0].message if marks[0].message.startswith(NOT_GRADED) else ""
    tests = [
        {
            "name": mark.task.name,
            "score": mark.points,
            "max_score": mark.task.points,
            "status": "passed" if mark.status == PASSED else "failed",
            "output": mark.message,
        }
        for mark in marks
    ]
    (out / name).mkdir(exist_ok=True)
    results = {"score": score, "output": note, "tests": tests}
    (out / name / "results.json").write_text(json.dumps(results, indent=2), "utf-8")
    _write_table(out)
    return f"{name}: {score} / {possible} {note}".rstrip()


def _write_table(out: Path) -> None:
    rows = []
    for file in sorted(out.glob("*/results.json")):
        results, name = json.loads(file.read_text("utf-8")), file.parent.name
        row = {"name": f"'{name}" if NOT_PLAIN_TEXT.match(name) else name, "score": results["score"]}
        row["possible"] = sum(test["max_score"] for test in results["tests"])
        rows.append(
            row | {test["name"]: test["score"] for test in results["tests"]} | {"note": results["output"]}
        )
    # Excel reads UTF-8 only after a byte order mark.
    with (out / "grades.csv").open("w", newline="", encoding="utf-8-sig", errors="replace") as table:
        writer = csv.DictWriter(table, list(dict.fromkeys(column for row in rows for column in row)))
        writer.writeheader()
        writer.writerows(rows)
