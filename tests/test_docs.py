"""The docs' examples and commands run, their flags exist, and their links lead somewhere."""

import dataclasses
import importlib
import inspect
import pkgutil
import re
import shlex
import shutil
import sys

import numpy as np
import pytest
from helpers import CHECKOUT, SCRIPTS, progress, slow_if_box2d

import cs285
from cs285 import cli
from cs285.configs import CONFIGS
from cs285.configs.flags import parse_flags
from cs285.configs.supervised import SupervisedConfig
from cs285.experiments.collect import collect
from cs285.experiments.sweeps import command as sweep_command

PAGES = [CHECKOUT / "README.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]
TEXT = "\n".join(page.read_text() for page in PAGES)
NOTEBOOK = (CHECKOUT / "docs/notebooks.md").read_text()  # test_notebooks.py runs its cells in a kernel
EXAMPLES = re.findall(r"```python\n(.*?)```", TEXT.replace(NOTEBOOK, ""), re.DOTALL)
SWEEP_FILES = re.findall(r"```toml\n# (\S+)\n(.*?)```", TEXT, re.DOTALL)
COMMANDS = sorted(
    {
        (name or SCRIPTS[script], *shlex.split(flags, comments=True))
        for script, name, flags in re.findall(r"^ *(?:python scripts/(run_\S+)|cs285 (\w+))( .*)", TEXT, re.M)
    }
)
TRAINING = [args for args in COMMANDS if args[0] in CONFIGS]
SWEEPS = [args for args in COMMANDS if args[0] == "sweep" and "--ray" not in args]  # test_ray.py has that
TOOLS = [args for args in COMMANDS if args[0] in ("eval", "collect", "plot", "export", "check")]


@pytest.fixture(scope="module")
def saved_runs(tmp_path_factory):
    """What the docs call RUN, PENDULUM_RUN, DATASET and the like."""
    from cs285.infrastructure.rl_trainer import RL_Trainer

    folder = tmp_path_factory.mktemp("docs")
    RL_Trainer(CONFIGS["ac"](n_iter=2, logdir=folder / "RUN")).run_training_loop()
    pendulum = CONFIGS["ppo"](env_name="Pendulum-v1", num_timesteps=1, logdir=folder / "PENDULUM_RUN")
    RL_Trainer(pendulum).run_training_loop()
    shutil.copytree(folder / "RUN", folder / "data/RUN")
    RL_Trainer(CONFIGS["dqn"](num_timesteps=64, logdir=folder / "DQN_RUN")).run_training_loop()
    RL_Trainer(CONFIGS["explore"](num_timesteps=64, logdir=folder / "EXPLORE_RUN")).run_training_loop()
    RL_Trainer(
        CONFIGS["iql"](n_iter=1, num_agent_train_steps_per_iter=1, logdir=folder / "IQL_RUN")
    ).run_training_loop()
    collect(cs285.load(folder / "RUN"), folder / "DATASET")
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_python_examples(example, command, saved_runs, tmp_path):
    names = {}
    if "saved_model.load" in example:
        command("export", saved_runs / "RUN", "--out", "policy")
    if "onnxruntime" in example:
        command("export", saved_runs / "RUN", "--out", "policy.onnx")
    exec(example, names)
    if "study" in names:
        assert len(names["study"].trials) == len(list(tmp_path.glob("data/*/checkpoints/best.ckpt")))
    elif "agent" in names or "trainer" in names:
        assert list(tmp_path.glob("data/*/checkpoints/best.ckpt"))
    elif "actions" in names:
        assert np.array(names["actions"]).tolist() in ([0], [1])
    else:
        names["test_negative_rewards"]()


@pytest.mark.slow
@pytest.mark.parametrize("args", TRAINING, ids=" ".join)
def test_training_commands_run_when_cut_short(command, saved_runs, tmp_path, args):
    shutil.copytree(saved_runs, tmp_path, dirs_exist_ok=True)
    params = parse_flags(CONFIGS[args[0]], args[1:], "docs")
    short = [f"--{params.length_setting}", 3, "-eb", 0]
    if isinstance(params, SupervisedConfig):  # their iterations are long
        short = [
            "-n",
            1,
            "-eb",
            0,
            "--num_agent_train_steps_per_iter",
            1,
            *["--sac_n_iter", 1] * (args[0] == "mbpo"),
        ]
    folder = params.resume or "short"
    assert "Finished" in command(*args, *short, "--logdir", folder).out and progress(folder)


@pytest.mark.slow
@pytest.mark.parametrize("args", TOOLS, ids=" ".join)
def test_commands_on_finished_runs(command, saved_runs, tmp_path, monkeypatch, args):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    shutil.copytree(saved_runs, tmp_path, dirs_exist_ok=True)
    assert re.search("Wrote|Mean return|No problem", command(*args).out)


@pytest.mark.parametrize("args", [slow_if_box2d(args, args[1]) for args in SWEEPS], ids=" ".join)
def test_sweeps_pass_their_checks(command, tmp_path, monkeypatch, args):
    for name, text in SWEEP_FILES:
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(sweep_command, "run_all", lambda *_: {})  # the runs themselves take many minutes
    assert re.search(r"(\d+) of \1 runs to do", command(*args).out)


def test_flags_and_links_exist():
    assert min(map(len, (TRAINING, SWEEPS, TOOLS))) >= 3
    known = {name for config in CONFIGS.values() for name in config.names()}
    known |= {field.name for field in dataclasses.fields(sweep_command.Options)}
    for function, _ in cli.TOOLS.values():
        known |= set(inspect.signature(pkgutil.resolve_name(function)).parameters)
    known |= {f"no_{name}" for name in known} | {
        "no_gpu",
        "policy_delay",
        "expert_data",
        "num_exploration_steps",
    }
    known |= set(
        "help no_NAME assignment hidden time_limit memory_limit autograder peers only python venv tasks algorithm experiments roster column workers".split()
    )
    assert set(re.findall(r"[ `]--(\w+)", re.sub("(pip install|xcode-select) [^`\\n]*`", "", TEXT))) <= known
    for page in PAGES:
        for target in re.findall(r"\]\(([\w./-]+)(?:#[\w-]+)?\)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_names_that_the_example_imports_are_documented():
    manual = (CHECKOUT / "docs/python.md").read_text()
    for module, names in re.findall(
        r"from (cs285\S+) import (.*)", (CHECKOUT / "examples/td3.py").read_text()
    ):
        assert all(f"`{name}" in manual for name in names.split(", "))
        assert f"`{module}`" in manual or module.startswith("cs285.objectives")


@pytest.mark.slow
def test_every_course_function_that_we_keep_runs_in_training(train):
    modules = "utils schedules atari_wrappers tf_utils logger dqn_utils replay_buffer.episodes replay_buffer.transitions"
    kept, ran = set(), set()
    for module in (importlib.import_module(f"cs285.infrastructure.{name}") for name in modules.split()):
        owners = [
            module,
            *(x for x in vars(module).values() if inspect.isclass(x) and not getattr(x, "_is_protocol", 0)),
        ]
        for function in (x for owner in owners for x in vars(owner).values() if inspect.isfunction(x)):
            if function.__module__ == module.__name__ and not function.__name__.startswith("_"):
                kept.add(function.__code__)
    sys.setprofile(lambda frame, *_: ran.add(frame.f_code))
    try:
        train("pg", resume=train("pg", n_iter=1, video_log_freq=1, eager=True).logdir, n_iter=2)
        train("dqn", resume=train("dqn", num_timesteps=80, eager=True).logdir, num_timesteps=81)
        atari = dict(
            env_name="toy_envs:FakeAtari-v0", replay_buffer_size=99, subtract_background=True, size=4
        )
        train("dqn", num_timesteps=68, eager=True, **atari)
        train("pg", env_name="own_envs:Signpost-v0", n_iter=1, batch_size=9, size=4, eager=True)
        train("sac", num_timesteps=2)
        train("explore", num_timesteps=2)
    finally:
        sys.setprofile(None)
    assert not [code.co_qualname for code in kept - ran]
