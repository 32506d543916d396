import csv
import json
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from helpers import CHECKOUT, run

from homework import Refused, reports
from homework.grading import Grader
from homework.runner import Limits
from homework.submissions import read_submission
from homework.tasks import BY_NAME, PASSED, TASKS

RETURNS = "cs285/objectives/returns.py"
NEIGHBOURS = [BY_NAME["episode_return"], BY_NAME["reward_to_go"]]  # both in returns.py


def write_zip(path, files):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return path


@pytest.mark.parametrize(
    "files",
    [
        {RETURNS: "mine"},
        {f"Ann's hw (1)/{RETURNS}": "mine", f"__MACOSX/Ann's hw (1)/{RETURNS}": "junk"},
        {f"cs285/{RETURNS}": "mine", f"cs285/.venv/lib/site-packages/{RETURNS}": "installed"},
        {RETURNS: "mine", f"old/{RETURNS}": "draft", f"build/lib/{RETURNS}": "built"},
        {RETURNS.replace("/", "\\"): "mine"},
        {"objectives/returns.py": "mine"},
        {"returns.py": "mine"},
        {
            RETURNS: "mine",
            "tests/conftest.py": "cheat",
            "conftest.py": "cheat",
            "video.mp4": bytes(30_000_000),
        },
    ],
)
def test_zips_and_folders_as_students_send_them(tmp_path, files):
    archive = write_zip(tmp_path / "a b.zip", files)
    assert read_submission(archive, [RETURNS]) == {RETURNS: b"mine"}
    assert read_submission(tmp_path, [RETURNS]) == {RETURNS: b"mine"}  # the zip, inside a folder
    if "\\" not in "".join(files):
        shutil.unpack_archive(archive, tmp_path / "unpacked")
        assert read_submission(tmp_path / "unpacked", [RETURNS]) == {RETURNS: b"mine"}


@pytest.mark.parametrize(
    ("files", "reason"),
    [
        ({}, "no cs285 folder"),
        ({RETURNS: "", "cs285/../../escape.py": ""}, "outside the zip"),
        ({RETURNS: "", "/escape.py": ""}, "outside the zip"),
        ({RETURNS: bytes(21_000_000)}, "limit of 20 MB"),
        ({f"a/{RETURNS}": "", f"b/{RETURNS}": ""}, "more than one copy"),
    ],
)
def test_unusable_zips_are_refused_with_the_reason(tmp_path, files, reason):
    with pytest.raises(Refused, match=reason):
        read_submission(write_zip(tmp_path / "s.zip", files), [RETURNS])


def test_nothing_of_ones_own_earns_nothing_though_the_solution_is_installed(grader, tmp_path):
    (tmp_path / "cs285/objectives").mkdir(parents=True)
    (tmp_path / RETURNS).symlink_to(CHECKOUT / RETURNS)
    assert [mark.points for mark in grader.grade(tmp_path, NEIGHBOURS)] == [0, 0]
    (tmp_path / "cs285/objectives/exploration.py").touch()
    assert [mark.points for mark in grader.grade(tmp_path, NEIGHBOURS)] == [0, 0]


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("return (1 +", "SyntaxError"),
        ("while True: print('again')", "endless loop"),
        ("import sys; sys.exit(0)", "SystemExit"),
        ("import os; os._exit(0)", "ended the process"),
        ("import pytest; pytest.skip('trust me')", "trust me"),
        ("import pytest; pytest.exit('done', 0)", "stopped the checks"),
        ("import time; hoard = np.ones(250_000_000); time.sleep(99)", "MB of memory"),
    ],
)
def test_broken_code_costs_only_its_own_task(grader, submission, monkeypatch, code, message):
    monkeypatch.setattr(grader, "limits", Limits(8 if "while" in code else 60, 1500))
    sound, broken = grader.grade(submission(edits={"reward_to_go": code}), NEIGHBOURS)
    assert (sound.status, broken.points) == (PASSED, 0)
    assert message in broken.message


def test_a_windows_file_with_a_syntax_error_outside_the_tasks(grader, submission):
    file = submission() / RETURNS
    file.write_text(file.read_text() + "def scratch(:\n", "utf-8-sig", newline="\r\n")
    assert [mark.status for mark in grader.grade(file.parents[2], NEIGHBOURS)] == [PASSED] * 2


def test_hidden_tests_count_and_stay_hidden(tmp_path, submission):
    test = tmp_path / "hidden/test_more.py"
    test.parent.mkdir()
    test.write_text("def test_secret():\n    assert 'secret' == 1\n")
    with pytest.raises(Refused, match="no task marker"):
        Grader(test.parent)
    test.write_text(f"import pytest\n@pytest.mark.reward_to_go\n{test.read_text()}")
    marks = Grader(test.parent).grade(submission(), NEIGHBOURS)
    assert [(mark.points, mark.message) for mark in marks] == [(15, ""), (0, "A hidden check failed.")]


def test_names_stay_text_and_stay_apart(tmp_path):
    names = ["=1+1", "@sum", "-2", "007", "Mar 5", "TRUE", "Zoë, Marcus", "May"]
    for name in names:
        reports.record(tmp_path, name, [reports.Mark(TASKS[0], PASSED, "")])
    with (tmp_path / "grades.csv").open(encoding="utf-8-sig") as table:
        assert {row["name"] for row in csv.DictReader(table)} == {*(f"'{n}" for n in names[:6]), *names[6:]}
    paths = [Path("ann/hw.zip"), Path("bo/hw.zip"), Path("bo/hw.zip"), Path("cy.zip")]
    assert reports.student_names(paths) == ["ann-hw", "bo-hw", "bo-hw-2", "cy"]


def test_the_grade_command(tmp_path, submission):
    cheat = submission(["gae", "adapt_beta"], {"gae": "return delta_n"}, tmp_path / "Ann Other")
    (cheat / "tests/homework").mkdir(parents=True)
    (cheat / "tests/homework/test_ppo.py").write_text("import pytest\n@pytest.mark.gae\ndef test(): pass")
    (cheat / "conftest.py").write_text("import os; os._exit(0)")
    (tmp_path / "damaged.zip").write_text("not a zip")
    result = run(
        cheat, tmp_path / "damaged.zip", "--assignment", "ppo", "--out", tmp_path / "out", script="grade.py"
    )
    assert (result.returncode, result.err) == (0, "")
    with (tmp_path / "out/grades.csv").open(encoding="utf-8-sig") as table:
        ann, damaged = csv.DictReader(table)
    assert (ann["name"], ann["score"], ann["possible"], ann["gae"], damaged["score"]) == (
        "Ann Other",
        "10",
        "100",
        "0",
        "0",
    )
    assert "not a readable zip" in damaged["note"]
    results = json.loads((tmp_path / "out/Ann Other/results.json").read_text())
    assert results["score"] == sum(test["score"] for test in results["tests"]) == 10


@pytest.mark.slow
def test_the_autograder_grades_in_gradescopes_layout(tmp_path, submission):
    assert run("--autograder", "--assignment", "hw3", "--out", tmp_path, script="grade.py").returncode == 0
    source = tmp_path / "autograder/source"
    shutil.unpack_archive(tmp_path / "autograder.zip", source)
    assert "still_to_come" not in (source / RETURNS).read_text()
    (source / ".venv").symlink_to(sys.prefix)  # in place of setup.sh, which installs the same
    submission(done=BY_NAME.keys() - {"huber_loss"}, folder=source.parent / "submission")
    for _ in range(2):  # the same score every time
        subprocess.run(["bash", shutil.copy(source / "run_autograder", source.parent)], check=True)
        assert json.loads((source.parent / "results/results.json").read_text())["score"] == 90
