"""Making the student's project out of the real code."""

from collections.abc import Mapping
from pathlib import Path

import tyro

from homework import Refused
from homework.regions import CHECKOUT, package_sources
from homework.tasks import ASSIGNMENTS, TASKS

# Only what is listed goes out, so no other test, doc or git history can give an answer away.
FOR_STUDENTS = (
    "setup.py",
    "pyproject.toml",
    ".gitignore",
    "cs285/experiments/sweeps/named/*.toml",
    "data/reference/*.json",
    "scripts/run_*.py",
    "scripts/pack_submission.py",
    "homework/__init__.py",
    "homework/checks.py",
    "homework/pack.py",
    "homework/scorecard.py",
    "homework/tasks.py",
    "tests/toy_envs.py",
    "tests/homework/conftest.py",
)


def assignments_named(assignment: str | None) -> tuple[str, ...]:
    if assignment is not None and assignment not in ASSIGNMENTS:
        raise Refused(f"There is no assignment {assignment!r}. There are {', '.join(ASSIGNMENTS)}.")
    return (assignment,) if assignment else ASSIGNMENTS


def read_files(*patterns: str) -> dict[str, bytes]:
    files = (file for pattern in patterns for file in sorted(CHECKOUT.glob(pattern)))
    return {file.relative_to(CHECKOUT).as_posix(): file.read_bytes() for file in files}


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    for path, content in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_bytes(content)


def project_files(assignment: str | None) -> dict[str, bytes]:
    """Code and tests: earlier assignments filled in, this one and later ones blank."""
    assignments = assignments_named(assignment)
    blank_assignments = ASSIGNMENTS[ASSIGNMENTS.index(assignments[0]) :]
    sources = package_sources([task.name for task in TASKS if task.assignment in blank_assignments])
    tests = [f"tests/homework/test_{name}*.py" for name in assignments]
    return {path: text.encode() for path, text in sources.items()} | read_files(*FOR_STUDENTS, *tests)


def make_starter(out: tyro.conf.Positional[Path], assignment: str | None = None) -> None:
    """Write a standalone student project, with each task replaced by a NotImplementedError.

    Args:
        out: A new or empty folder.
        assignment: hw2, hw3 or ppo; earlier ones come filled in. Without it, every task is blank.
    """
    assignments = assignments_named(assignment)
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise Refused(f"{out} is not empty. Name a new folder.")
    templates = CHECKOUT / "homework/templates"
    handouts = "\n".join(f"- [{name}](docs/homework/{name}.md): `pytest -m {name}`" for name in assignments)
    first_task = next(task.name for task in TASKS if task.assignment in assignments)
    readme = (templates / "README.md").read_text("utf-8").format(handouts=handouts, first_task=first_task)
    files = project_files(assignment) | read_files(*(f"docs/homework/{name}.*" for name in assignments))
    write_files(
        out, files | {"README.md": readme.encode(), "Makefile": (templates / "Makefile").read_bytes()}
    )
    print(f"Wrote the {assignment or 'whole'} starter to {out}.")
