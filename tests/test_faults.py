"""Whatever goes wrong, with any agent: nothing saved is lost, nothing hangs, and the message names the cause."""

import errno
import os
import random
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from helpers import (
    ENVIRONMENT,
    TINY,
    events,
    finish,
    flags,
    is_alive,
    progress,
    start,
    unshared,
    wait_for,
    weights,
)
from numpy.testing import assert_array_equal

import cs285
from cs285.configs import CONFIGS
from cs285.errors import BadInput, RunFailed
from cs285.infrastructure.runs import run_folder

pytestmark = [pytest.mark.slow, pytest.mark.parametrize("algorithm", TINY)]


def longer(algorithm, times=2):
    setting = CONFIGS[algorithm].length_setting
    return {setting: times * TINY[algorithm][setting]}


def saved_progress(folder):
    return max((int(path.stem.split("_")[1]) for path in folder.glob("checkpoints/latest*")), default=0)


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("raises", "toy_envs.py.*ZeroDivisionError: the simulator broke"),
        ("nan_ob", "NaN"),
        ("nan_reward", "reward nan"),
        ("two_rewards", "reward array"),
        ("shape", "shape"),
        ("none", "NaN"),
        ("old_api", "terminated, truncated"),
    ],
)
def test_a_bad_env(trainer, save_always, algorithm, fault, cause):
    made = trainer(algorithm, env_name="toy_envs:Faulty-v0", env_kwargs={"fault": fault, "after": 53})
    with pytest.raises(RunFailed, match=rf"(?s)(?=.*{cause}).* at step 4 of an episode.*env steps"):
        made.run_training_loop()
    assert np.isfinite(weights(cs285.load(made.logdir))).all()


def test_an_odd_but_sound_env_trains_as_the_plain_one(train, algorithm):
    plain = train(algorithm, env_name="toy_envs:Counter-v0")
    assert progress(plain.logdir)[-1]["Train_AverageReturn"] == 3
    odd = train(algorithm, env_name="toy_envs:Odd-v0")
    assert_array_equal(weights(odd.agent), weights(plain.agent))
    assert progress(odd.logdir) == progress(plain.logdir)


def test_an_episode_that_never_ends_is_cut_off(train, capsys, algorithm):
    made = train(algorithm, env_name="toy_envs:Counter-v0", env_kwargs={"length": None}, eval_batch_size=1)
    assert progress(made.logdir)[-1]["Eval_AverageReturn"] == 1000
    assert "no time limit" in capsys.readouterr().err


def test_a_killed_worker(trainer, save_always, algorithm):
    before = set(psutil.Process().children())
    made = trainer(algorithm, num_workers=1, **longer(algorithm, 100))
    (worker,) = [
        child for child in set(psutil.Process().children()) - before if "popen" in str(child.cmdline())
    ]
    train = made.agent.train
    alive = [worker]
    made.agent.train = lambda *batch: (alive and alive.pop().kill(), train(*batch))[1]
    with pytest.raises(
        RunFailed, match=f"worker process died, with exit code {15 if psutil.WINDOWS else -9}"
    ):
        made.run_training_loop()
    assert saved_progress(made.logdir) > 0


def test_a_truncated_checkpoint_gives_way_to_the_one_before(train, save_always, capsys, algorithm):
    first = train(algorithm)
    rows, newest = progress(first.logdir), max(first.logdir.glob("checkpoints/latest*"))
    newest.write_bytes(newest.read_bytes()[:1000])
    with (first.logdir / "progress.csv").open("a") as file:
        file.write("4,12.")
    resumed = train(algorithm, resume=first.logdir)
    assert "not a readable checkpoint" in capsys.readouterr().err
    steps = [row["step"] for row in rows]
    assert [row["step"] for row in progress(first.logdir)] == steps
    assert [event.step for event in events(first.logdir).Scalars("Train_EnvstepsSoFar")] == steps
    if algorithm in ("pg", "ac"):
        assert_array_equal(weights(resumed.agent), weights(first.agent))


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EROFS])
def test_a_disk_that_fails_while_saving(train, trainer, monkeypatch, algorithm, code):
    first = train(algorithm)
    files = sorted(first.logdir.glob("checkpoints/*"))
    second = trainer(algorithm, resume=first.logdir, **longer(algorithm))

    def fail(*_, **__):
        raise OSError(code, os.strerror(code))

    with monkeypatch.context() as patch, pytest.raises(RunFailed, match=os.strerror(code)):
        patch.setattr(np.lib.format, "write_array", fail)
        second.run_training_loop()
    assert_array_equal(weights(cs285.load(first.logdir)), weights(first.agent))
    assert sorted(first.logdir.glob("checkpoints/*")) == files


def test_two_processes_resuming_one_run(train, trainer, algorithm):
    folder = train(algorithm).logdir
    rows, rival = progress(folder), trainer(algorithm, resume=folder, **longer(algorithm))
    held = run_folder.lock(folder)
    with pytest.raises(BadInput, match="Another process is training"):
        rival.run_training_loop()
    held.release()
    assert progress(folder) == rows
    train(algorithm, resume=folder, **longer(algorithm))
    with pytest.raises(BadInput, match="meanwhile"):
        rival.run_training_loop()


def test_sizes_beyond_memory_are_refused_at_once(refused, algorithm):
    assert "Lower --size" in refused(algorithm, "--size", 10**8)


def test_a_closed_pipe_does_not_end_the_run(tmp_path, algorithm):
    process = start(algorithm, *flags(algorithm, logdir=tmp_path))
    process.stdout.close()
    assert process.wait(120) == 0 and len(progress(tmp_path)) == 3


FULL_DISK = """
"$@" --logdir disk/run > /dev/null 2> errors & run=$!
until ls disk/run/checkpoints/latest*[1-9]* > /dev/null 2>&1; do sleep 0.1; done
while kill -0 $run 2> /dev/null; do cat /dev/zero >> disk/filler 2> /dev/null; sleep 0.01; done
wait $run; echo "full: $?"
rm disk/filler; mount -o remount,ro disk
"$1" -m cs285 "$4" --resume disk/run 2>> errors; echo "read-only: $?"
cp -r disk/run kept
"""


def test_a_real_disk_that_fills_up_and_is_then_read_only(tmp_path, train, algorithm):
    (tmp_path / "disk").mkdir()
    isolated = unshared("--mount", setup=f"mount -t tmpfs -o size=20m none '{tmp_path}/disk'")
    training = [sys.executable, "-m", "cs285", algorithm, *flags(algorithm, **longer(algorithm, 10**6))]
    options = dict(cwd=tmp_path, env=ENVIRONMENT, capture_output=True, text=True, timeout=240)
    result = subprocess.run([*isolated, "sh", "-c", FULL_DISK, "sh", *training], **options)
    errors = (tmp_path / "errors").read_text()
    assert result.stdout == "full: 1\nread-only: 2\n" and "Traceback" not in errors
    assert "No space left" in errors and "Read-only file system" in errors
    kept = tmp_path / "kept"
    goal = {CONFIGS[algorithm].length_setting: saved_progress(kept) + 1}
    assert train(algorithm, resume=kept, **goal).collector.iterations > 1


# Each start forks from a process that has imported TensorFlow, and saves after every iteration, so that
# many kills fall inside a save.
RESTARTER = """
import os, sys
from cs285 import cli
from cs285.agents import ac_agent, dqn_agent, pg_agent, ppo_agent, trpo_agent
from cs285.infrastructure.runs.checkpoints import Checkpoints
Checkpoints.is_due = lambda _: True
for line in sys.stdin:
    if not (pid := os.fork()):
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        sys.argv[1:] = line.rstrip("\\n").split("\\t")
        cli.main()
        sys.exit()
    print(pid, flush=True)
    print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
"""


def test_kill_9_at_20_random_moments(train, tmp_path, algorithm):
    folder, moments = tmp_path / "killed", random.Random(0)
    pipes = dict(stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=ENVIRONMENT)
    restarter = subprocess.Popen([sys.executable, "-c", RESTARTER], **pipes)
    args = flags(algorithm, logdir=folder, num_workers=1, **longer(algorithm, 10**6))
    try:
        for kill in range(20):
            saved, starts = saved_progress(folder), set(folder.glob("events*"))
            print(algorithm, *args, sep="\t", file=restarter.stdin, flush=True)
            process = psutil.Process(int(restarter.stdout.readline()))
            if kill % 4:  # while training and saving
                wait_for(lambda: saved_progress(folder) > saved)  # noqa: B023
            else:  # while the logs are being cut back, or the update is being compiled
                wait_for(lambda: set(folder.glob("events*")) - starts)  # noqa: B023
            time.sleep(moments.uniform(0, 0.15))
            workers = process.children()
            process.kill()
            assert int(restarter.stdout.readline()) == -signal.SIGKILL
            wait_for(lambda: not any(map(is_alive, workers)))  # noqa: B023
            assert saved_progress(folder) >= saved
            args = ["--resume", folder]
    finally:
        for process in psutil.Process(restarter.pid).children(recursive=True):
            process.kill()
        finish(restarter)
    length = {CONFIGS[algorithm].length_setting: saved_progress(folder) + 1}
    train(algorithm, resume=folder, **length)
    rows = progress(folder)
    steps = [row["step"] for row in rows]
    assert len(steps) > 3 and steps == sorted(set(steps))
    assert [event.step for event in events(folder).Scalars("Train_EnvstepsSoFar")] == steps
    if algorithm in ("pg", "ac"):
        whole = train(algorithm, **length)
        assert rows == progress(whole.logdir)
        assert_array_equal(weights(cs285.load(folder)), weights(whole.agent))
