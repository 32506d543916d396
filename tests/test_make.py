"""make.py installs what a command needs and no more, and a Python that cannot work spoils nothing."""

import json
import os
import shutil
import subprocess
import sys

import pytest
from helpers import CHECKOUT

PIP = """import json, os, sys
print(json.dumps(sys.argv[1:]), file=open("pip.log", "a"))
sys.exit("no network" if "-e" in sys.argv and os.path.exists("offline") else 0)
"""


@pytest.fixture
def project(tmp_path):
    """The real make.py, with a training script that prints its flags and a pip that notes its own."""
    folder = tmp_path / "my project"
    (folder / "scripts").mkdir(parents=True)
    for name in ("make.py", "scripts/bootstrap.py", "setup.py", "constraints.txt"):
        shutil.copy(CHECKOUT / name, folder / name)
    (folder / "scripts/run_hw3_actor_critic.py").write_text("import sys; print(sys.prefix, *sys.argv[1:])")
    (tmp_path / "site/pip").mkdir(parents=True)
    (tmp_path / "site/pip/__main__.py").write_text(PIP)
    (tmp_path / "site/pip/__init__.py").touch()
    return folder


def make(project, *args, pretend="", path=""):
    program = f"import platform, runpy, sys\n{pretend}\nrunpy.run_path('make.py', run_name='__main__')"
    env = os.environ | {"PYTHONPATH": str(project.parent / "site"), "PATH": str(path)}
    line = [sys.executable, "-c", program, *args]
    return subprocess.run(line, cwd=project, env=env, capture_output=True, text=True)


def installs(project):
    calls = map(json.loads, (project / "pip.log").read_text().splitlines())
    return [" ".join(call[1:]) for call in calls if "-c" in call]


@pytest.mark.parametrize(
    ("pretend", "cause"),
    [
        ("sys.version_info = (3, 9, 6)", "needs Python 3.14"),
        ("sys.version_info = (3, 15, 0)", "needs Python 3.14"),
        ("import sysconfig; sysconfig.get_config_vars(); sys.platform, platform.machine = 'darwin', lambda: 'x86_64'", "Intel"),
    ],
)  # fmt: skip
def test_an_unfit_python_gets_one_line_and_leaves_nothing(project, pretend, cause):
    before = set(project.rglob("*"))
    result = make(project, "run", pretend=pretend)
    assert result.returncode == 2 and len((result.stdout + result.stderr).splitlines()) == 1
    assert cause in result.stderr and set(project.rglob("*")) == before


def test_a_folder_of_other_things_is_not_cleared(project):
    assert "Move it away" in make(project, "--venv", "scripts", "run").stderr
    assert (project / "scripts/bootstrap.py").exists()


def test_a_misspelt_extra_is_refused(project):
    assert "There are mujoco, box2d, ray" in make(project, "install", "mujco").stderr


@pytest.mark.slow
def test_only_what_is_missing_is_installed(project):
    (project / ".venv").mkdir()
    (project / ".venv/pyvenv.cfg").write_text("home = /a/python/that/is/gone")
    (project / "offline").touch()
    assert "did not finish" in make(project, "run").stderr
    (project / "offline").unlink()
    assert make(project, "run", "--seed", "3").stdout.endswith(
        ".venv --env_name CartPole-v0 -ntu 10 --seed 3\n"
    )
    assert make(project, "run", pretend="sys.version_info = (3, 9, 6)").returncode == 0  # .venv's own will do
    make(project, "install", "ray")
    make(project, "install", "mujoco")
    make(project, "install", "ray")
    (project / "constraints.txt").write_text("numpy==2.0")
    make(project, "run")
    packages = [".", ".", ".[ray]", ".[mujoco,ray]", ".[mujoco,ray]"]
    assert installs(project) == [f"-c constraints.txt --only-binary=:all: -e {name}" for name in packages]


@pytest.mark.slow
def test_another_python_hands_over_to_the_right_one(project, tmp_path):
    (tmp_path / "python3.14").symlink_to(sys.executable)
    result = make(project, "run", "--seed", "3", pretend="sys.version_info = (3, 15, 0)", path=tmp_path)
    assert result.stdout.endswith(".venv --env_name CartPole-v0 -ntu 10 --seed 3\n")


@pytest.mark.slow
def test_box2d_alone_is_compiled_and_after_the_wheels(project):
    make(project, "install", "box2d", "mujoco")
    steps = ["--only-binary=:all: -e .[mujoco]", "swig", "--no-build-isolation box2d-py"]
    assert installs(project) == [f"-c constraints.txt {step}" for step in steps]
