"""The autograder zip for Gradescope: the grader and a blank starter, with no solution in it."""

import stat
import zipfile
from collections.abc import Mapping
from pathlib import Path

from homework.runner import Limits
from homework.starter import read_files

SETUP = """#!/usr/bin/env bash
set -euo pipefail
cd "$(dirname "$0")"
# The base image's Python may be too old, so uv brings its own.
python3 -m pip install uv
python3 -m uv venv --python 3.12 .venv
python3 -m uv pip install --python .venv ".[test]"
"""

RUN = """#!/usr/bin/env bash
set -euo pipefail
cd "$(dirname "$0")"
source/.venv/bin/python source/scripts/grade.py submission --out graded {options}
mkdir -p results
cp graded/submission/results.json results/results.json
"""


def write_autograder(
    path: Path, project: Mapping[str, bytes], assignment: str | None, limits: Limits
) -> None:
    options = f"--time_limit {limits.seconds} --memory_limit {limits.megabytes}"
    if assignment:
        options += f" --assignment {assignment}"
    if any(file.startswith("tests/homework/hidden/") for file in project):
        options += " --hidden source/tests/homework/hidden"
    scripts = {"setup.sh": SETUP.encode(), "run_autograder": RUN.format(options=options).encode()}
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (
            dict(project) | read_files("homework/*.py", "scripts/grade.py") | scripts
        ).items():
            member = zipfile.ZipInfo(name)
            member.external_attr = (stat.S_IFREG | (0o755 if name in scripts else 0o644)) << 16
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
