import os
import re
import subprocess
import sys
import zipfile

import pytest
from helpers import CHECKOUT, progress, run

from homework import Refused, regions
from homework.regions import REGION, package_sources
from homework.starter import make_starter
from homework.tasks import ASSIGNMENTS, BY_NAME, TASKS


def in_starter(folder, *args):
    """Run Python as a student would, with nothing of the checkout on the path."""
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "PYTEST"))
    }
    return subprocess.run(
        [sys.executable, *args], cwd=folder, env=environment, capture_output=True, text=True
    )


@pytest.mark.parametrize("assignment", [None, *ASSIGNMENTS])
def test_no_solution_survives(tmp_path, assignment):
    make_starter(tmp_path, assignment)
    files = [file for file in tmp_path.rglob("*") if file.is_file() and file.suffix != ".png"]
    everything = re.sub(r"\s", "", "".join(file.read_text() for file in files))
    assert not [file for file in files if ".git" in file.parts or file.suffix == ".pyc"]
    blank_assignments = ASSIGNMENTS[ASSIGNMENTS.index(assignment or "hw2") :]
    for source in package_sources([]).values():
        for region in REGION.finditer(source):
            name, lines = region["name"], [re.sub(r"\s", "", line) for line in region["body"].splitlines()]
            found = [line for line in lines if len(line) > 25 and line in everything]
            if BY_NAME[name].assignment in blank_assignments:
                assert not found and f"pytest-m{name}" in everything
            else:
                assert "".join(lines) in everything
    assert (tmp_path / "docs/homework" / f"{assignment or 'hw2'}.md").exists()


def test_handouts_cover_every_task():
    for task in TASKS:
        assert f"pytest -m {task.name}`" in (CHECKOUT / f"docs/homework/{task.assignment}.md").read_text()


def test_a_folder_in_use_is_left_alone(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    result = run(tmp_path, script="make_starter.py")
    assert result.returncode == 2 and "not empty" in result.err
    assert [file.name for file in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("edit", [("# end task", "#end task"), ("# task: gae", "# task: gea")])
def test_a_mistyped_marker_stops_the_starter(tmp_path, submission, monkeypatch, edit):
    checkout = submission()
    file = checkout / "cs285/objectives/returns.py"
    file.write_text(file.read_text().replace(*edit, 1))
    monkeypatch.setattr(regions, "CHECKOUT", checkout)
    with pytest.raises(Refused, match="marke"):
        make_starter(tmp_path / "out")


@pytest.mark.slow
def test_a_students_first_hour(tmp_path, submission, grader):
    starter = tmp_path / "my homework"
    assert run(starter, "--assignment", "hw2", script="make_starter.py").returncode == 0
    untouched = in_starter(starter, "-m", "pytest").stdout
    assert re.search(r"reward_to_go +0 / 20  not started", untouched)
    assert re.search(r"total +0 /100  0%\n=+ \d+ failed, 3 skipped", untouched)

    submission(["episode_return", "reward_to_go"], {"reward_to_go": ("discount * ", "")}, starter)
    scorecard = in_starter(starter, "-m", "pytest", "-m", "hw2").stdout.split("scorecard")[-1]
    assert re.search(r"episode_return +15 / 15  passed", scorecard)
    assert re.search(r"reward_to_go +0 / 20  failed\n +You do not discount", scorecard)

    training = in_starter(starter, "scripts/run_hw2_policy_gradient.py")
    assert training.returncode == 1 and "pytest -m episode_collection" in training.stderr

    assert in_starter(starter, "scripts/pack_submission.py").returncode == 0
    assert not [name for name in zipfile.ZipFile(starter / "submission.zip").namelist() if "test" in name]
    marks = grader.grade(starter / "submission.zip", [BY_NAME["episode_return"], BY_NAME["reward_to_go"]])
    assert [mark.points for mark in marks] == [15, 0]


@pytest.mark.slow
@pytest.mark.parametrize(("edits", "learns"), [({}, True), ({"pg_loss": ("-tf", "tf")}, False)])
def test_a_filled_in_starter_trains_with_the_students_code(tmp_path, submission, edits, learns):
    make_starter(tmp_path, "hw3")
    submission([task.name for task in TASKS if task.assignment != "ppo"], edits, tmp_path)
    in_starter(tmp_path, "scripts/run_hw3_actor_critic.py", "-n", "60", "--logdir", "run")
    final = progress(tmp_path / "run")[-1]["Train_AverageReturn"]
    assert final > 150 if learns else final < 20
