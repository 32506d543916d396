"""`cs285 sweep` on this machine."""

import csv
import json
import re
import shutil
import signal
import subprocess
import textwrap

import numpy as np
import psutil
import pytest
from helpers import CHECKOUT, ENVIRONMENT, TINY, finish, flags, progress, run, start, wait_for
from hypothesis import given
from hypothesis import strategies as st

from cs285.configs import PPOConfig
from cs285.configs.flags import parse_flags, to_flags
from cs285.experiments.statistics import Estimate
from cs285.experiments.sweeps.jobs import Planner
from cs285.experiments.sweeps.local import LocalRunner
from cs285.experiments.sweeps.spec import Sweep, named_sweeps, read_sweeps
from cs285.experiments.sweeps.trainer import MOST_RUNS


def table(folder, name="table.csv"):
    with (folder / name).open(newline="") as file:
        return {row["setting"]: row for row in csv.DictReader(file)}


@pytest.mark.slow
def test_a_grid_from_the_command_line_then_only_what_is_missing(command, train, figures, tmp_path):
    flags = [
        "dqn",
        "--env_name",
        "CartPole-v1",
        "--preset=course",
        "--double_q",
        "--num_timesteps",
        384,
        "--learning_starts",
        64,
    ]
    flags += ["--update_burst", 16, "--scalar_log_freq", 128, "-eb", 0, "-lr", "1e-3"]
    out = command("sweep", *flags, "--seeds", 1, 2).out
    folder = tmp_path / "data/sweeps/dqn_CartPole-v1"
    runs = sorted(folder.glob("dqn_seed*"))
    assert progress(runs[1]) == progress(train("dqn", double_q=True, seed=2).logdir)
    final = Estimate.of([progress(each)[-1]["Train_AverageReturn"] for each in runs])
    assert str(final) in out and float(table(folder)["dqn"]["final_margin"]) == pytest.approx(final.margin)
    assert "![" in folder.with_suffix(".md").read_text() and (folder / "plot.png").exists()
    out = command("sweep", *flags, 0.01, "--seed", 1).out
    assert "1 of 2 runs to do" in out and len(list(tmp_path.glob("data/sweeps/*/*_seed*"))) == 3
    labels = [text.get_text() for text in figures[-1].axes[0].get_legend().get_texts()]
    assert labels == ["learning_rate=0.001", "learning_rate=0.01"]


def test_the_course_holds_every_named_sweep_but_pong():
    every = {sweep.name for name in named_sweeps() for sweep in read_sweeps(name)[2]}
    assert every - {sweep.name for sweep in read_sweeps("course")[2]} == {"hw3-pong"}


@pytest.mark.slow
def test_runs_that_share_a_process_are_as_they_would_be_alone(command, train, tmp_path):
    seeds = range(1, MOST_RUNS + 2)  # the last needs a new process
    command("sweep", "pg", *flags("pg"), "--jobs", 1, "--seeds", *seeds, "--out", tmp_path / "out")
    for seed in (2, *seeds[-2:]):
        (folder,) = tmp_path.glob(f"out/*/*_seed{seed}_*")
        assert progress(folder) == progress(train("pg", seed=seed).logdir)
        assert re.findall(r"seed (\d+)\n", (folder / "output.txt").read_text()) == [str(seed)]


@pytest.mark.slow
def test_a_failure_spares_the_rest_and_changed_code_is_run_again(tmp_path):
    shutil.copy(CHECKOUT / "tests/toy_envs.py", tmp_path)
    text = """
        algorithm = "pg"
        seeds = [1]
        with_best = [{ ep_len = 4 }]
        variants = [
            { env_name = "toy_envs:Faulty-v0", env_kwargs = { fault = "raises", after = 5 } },
            { env_name = "toy_envs:Counter-v0", env_kwargs = { length = 7 } },
        ]
        [settings]
        n_iter = 1
        batch_size = 1e1
        ep_len = "None"
    """
    (tmp_path / "my sweep.toml").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    options = dict(cwd=tmp_path, env=ENVIRONMENT | {"PYTHONPATH": str(CHECKOUT)})
    result = run("sweep", "my sweep.toml", "--out", "out", **options)
    assert result.returncode == 1 and "1 of the runs failed" in result.err and "simulator broke" in result.err
    folder = tmp_path / "out/my_sweep"
    assert [(row["seeds"], row["final"]) for row in table(folder).values()] == [("0", ""), ("1", "7.0")]
    assert [row["final"] for row in table(folder, "table-with-best.csv").values()] == ["7.0", "4.0"]
    assert "simulator broke" in folder.with_suffix(".md").read_text()
    source = (tmp_path / "toy_envs.py").read_text()
    (tmp_path / "toy_envs.py").write_text(source.replace("return 1, self.t", "return 20, self.t"))
    again = ["pg", "--env_name", "toy_envs:Counter-v0", "--env_kwargs", '{"length": 7}', "-n", 1, "-b", 10]
    assert "140.0" in run("sweep", *again, "--seeds", 1, "--out", "out", **options).out


@pytest.mark.slow
def test_a_stopped_sweep_keeps_to_its_cores_and_carries_on(tmp_path, train):
    flags = [
        "sweep",
        "pg",
        "-n",
        300,
        "-b",
        100,
        "--env_name",
        "CartPole-v1",
        "--ep_len",
        20,
        "--out",
        tmp_path,
    ]
    process = start(*flags, "--seeds", *range(1, psutil.cpu_count() + 2), stdout=subprocess.DEVNULL)
    wait_for(
        lambda: any(map(progress, (table.parent for table in tmp_path.glob("*/*_seed1_*/progress.csv"))))
    )
    children = psutil.Process(process.pid).children(recursive=True)
    threads = [child.environ()["TF_NUM_INTRAOP_THREADS"] for child in children]
    assert run(*flags).returncode == 2  # the folder is in use
    process.send_signal(signal.SIGTERM)
    assert finish(process).returncode == 130 and not any(child.is_running() for child in children)
    assert set(threads) == {"1"} and len(threads) <= psutil.cpu_count()
    assert run(*flags, "--seeds", 1).returncode == 0
    (folder,) = tmp_path.glob("*/*_seed1_*")
    assert [row["step"] for row in progress(folder)] == list(range(300))
    whole = train("pg", n_iter=300, ep_len=20, eval_batch_size=400)
    assert np.allclose(*([row["Eval_AverageReturn"] for row in progress(f)] for f in (folder, whole.logdir)))


def test_a_change_to_a_module_that_the_env_loads_makes_a_new_run(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "registers_maze.py").write_text(
        "import gymnasium\ngymnasium.register('Maze-v0', 'maze:Counter')"
    )
    sweep, folders = Sweep(name="a", algorithm="pg", settings={"env_name": "registers_maze:Maze-v0"}), []
    for remark in ("", "", "# mended"):
        (tmp_path / "maze.py").write_text(f"from toy_envs import Counter {remark}")
        folders.append(Planner(tmp_path).settings(sweep, [{}])[0].jobs[0].folder)
    assert folders[0] == folders[1] != folders[2]


def test_a_runs_folder_does_not_depend_on_the_sweeps_other_envs(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    sweep, folders = Sweep(name="a", algorithm="pg"), []
    for name in ("Hill", "Dale"):
        (tmp_path / f"own_{name}.py").write_text(
            f"import gymnasium\ngymnasium.register('{name}-v0', 'toy_envs:Counter')"
        )
    for names in (["Hill"], ["Dale", "Hill"]):
        points = [{"env_name": f"own_{name}:{name}-v0"} for name in names]
        folders.append(Planner(tmp_path).settings(sweep, points)[-1].jobs[0].folder)
    assert folders[0] == folders[1]


def test_an_env_may_start_processes_hold_locks_and_import_late(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "late_physics.py").touch()
    (tmp_path / "simulated.py").write_text(
        textwrap.dedent("""
        import multiprocessing, threading, gymnasium, toy_envs
        lock = threading.Lock()
        class Late(toy_envs.Counter):
            def step(self, action):
                import late_physics
                return super().step(action)
        def make():
            multiprocessing.Process(target=int).start()
            return Late()
        gymnasium.register("Simulated-v0", lambda: lock and make())
        """)
    )
    sweep = Sweep(name="a", algorithm="pg", settings={"env_name": "simulated:Simulated-v0"})
    job = Planner(tmp_path).settings(sweep, [{}])[0].jobs[0]
    assert [path.name for path in job.env_sources] == ["late_physics.py", "simulated.py"]


def test_switches_that_a_variant_turns_off_are_named(tmp_path):
    variants = [{}, {"double_q": True}, {"dueling": False}]
    shared = {"env_name": "CartPole-v1", "preset": "tuned"}
    sweep = Sweep(name="a", algorithm="dqn", settings=shared, variants=variants, grid={"size": [8]})
    labels = [setting.label for setting in Planner(tmp_path).settings(sweep, sweep.points())]
    assert labels == ["size=8", "size=8, double_q", "size=8, no dueling"]


def test_no_more_runs_at_once_than_fit_in_memory():
    assert LocalRunner(runs=9, slots=None, bytes_per_run=0.6 * psutil.virtual_memory().total).slots == 1


@pytest.mark.slow
def test_every_agent_in_one_sweep(tmp_path, command):
    variants = [
        "{" + ", ".join(f"{k} = {json.dumps(v)}" for k, v in (TINY[name] | {"algorithm": name}).items()) + "}"
        for name in TINY
    ]
    (tmp_path / "all.toml").write_text(f"seeds = [1]\nvariants = [{', '.join(variants)}]")
    (tmp_path / "both.toml").write_text('sweeps = ["all.toml", "hw2-lander"]')
    command("sweep", "both.toml", "--env_name", "CartPole-v1", "--size", 8, "-b", 64)
    assert [row["seeds"] for row in table(tmp_path / "data/sweeps/all").values()] == ["1"] * 5
    assert (tmp_path / "data/sweeps/both.md").read_text().count("![") == 2


@given(
    st.fixed_dictionaries(
        {},
        optional=dict(
            exp_name=st.text(st.characters(codec="utf-8", exclude_categories=["Cc"]), min_size=1, max_size=9),
            env_kwargs=st.dictionaries(st.text(max_size=3), st.integers() | st.text(max_size=3), max_size=2),
            log_std_init=st.floats(-1e9, 1e9),
            max_grad_norm=st.none() | st.floats(1e-9, 9),
            use_sde=st.booleans(),
            video_log_freq=st.just(-1),
        ),
    )
)
def test_settings_survive_the_trip_through_flags(settings):
    assert parse_flags(PPOConfig, to_flags(settings), "test").chosen() == settings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('algorithm = "pg"\nseed = [1]', "seed is not a key of a sweep. Did you mean seeds?"),
        ('algorithm = "pg"\nn_iter = 3', "goes under [settings]"),
        (
            'algorithm = "pg"\n[grid]\nlearning_rat = [1]',
            "no setting learning_rat. Did you mean learning_rate",
        ),
        ('algorithm = "pg"\n[grid]\nlearning_rate = 0.1', "grid.learning_rate = 0.1"),
        ('algorithm = "pg"\n[grid]\nlearning_rate = [0.1, "fast"]', "learning_rate fast"),
        ('algorithm = "pg"\n[grid]\nsize = []', "grid.size"),
        ('algorithm = "pg"\n[grid]\nseed = [1, 2]', "Use seeds"),
        ('algorithm = "pg"\n[settings]\nbatch_size = true', "batch_size takes a value"),
        ('algorithm = "pg"\n[settings]\nreward_to_go = True', "reward_to_go = True"),
        ('algorithm = "pg"\n[settings]\nenv_name = "Cartpole-v1"', "nearest ids are CartPole-v1"),
        ('algorithm = "pg"\n[settings]\nsize = 3\n[grid]\nsize = [4]', "size is in the grid"),
        ('algorithm = "pg"\nwith_best = [{ sise = 3 }]', "no setting sise"),
        (
            'algorithm = "ppo"\nwith_best = [{ initial_beta = 2 }]\n[grid]\nobjective = ["penalty", "clip"]',
            "no effect",
        ),
        ('algorithm = "pg"\nseeds = [-1]', "--seed -1"),
        ('algorithm = "pg"\nx = "step"', "x = 'step'"),
        ('algorithm = "pg"\npanels = "size"', "panels = 'size'"),
        ('algorithm = "sarsa"', "'sarsa' must be one of"),
        ('algorithm = "ppo"\n[grid]\ninitial_beta = [1, 2]', "without --objective penalty"),
        (f'algorithm = "pg"\n[grid]\nsize = {list(range(99))}\nn_iter = {list(range(99))}', "at most"),
        ('sweeps = ["hw2-cartpol"]', "Did you mean hw2-cartpole"),
        ('sweeps = ["s.toml"]', "would include itself"),
        ('sweeps = ["hw1", "hw1-data"]', "hw1-data must be listed only once"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_mistake_in_the_file_is_named(refused, tmp_path, text, message):
    (tmp_path / "s.toml").write_text(text)
    assert message in refused("sweep", "s.toml")


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("", "First name"),
        ("hw9", "The named sweeps are course, hw1"),
        ("pg --sise 3", "--sise"),
        ("pg --size", "at least one value"),
        ("pg --jobs 0", "at least 1"),
    ],
)
def test_a_mistake_on_the_command_line_is_named(refused, flags, message):
    assert message in refused("sweep", *flags.split())
