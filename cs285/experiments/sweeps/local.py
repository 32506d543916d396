"""Running a sweep's jobs on this machine, in a process for each core."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Protocol

from loky import cpu_count

from cs285.experiments import PACKAGE
from cs285.experiments.sweeps.jobs import Job, own_algorithm
from cs285.infrastructure.collecting.workers import BLAS_THREADS
from cs285.infrastructure.environments.naming import modules_named
from cs285.infrastructure.process import interrupts
from cs285.infrastructure.runs.memory import usable_memory

TENSORFLOW_BYTES = 1e9
OUTPUT = "output.txt"
PYTHON = (sys.executable, "-P", "-m")
THREAD_LIMITS = ("TF_NUM_INTRAOP_THREADS", "TF_NUM_INTEROP_THREADS", *BLAS_THREADS)


class Runner(Protocol):
    slots: int
    """How many jobs may be under way at once."""

    def start(self, job: Job) -> Future[int]:
        """Gives the exit status, once the run is in the job's folder."""

    def stop(self) -> None:
        """End what is under way, and wait for it."""


class LocalRunner:
    def __init__(self, runs: int, slots: int | None, bytes_per_run: float) -> None:
        room = usable_memory() // (bytes_per_run + TENSORFLOW_BYTES)
        self.slots = slots or max(min(cpu_count(), int(room)), 1)
        self._cores = max(cpu_count() // min(self.slots, runs), 1)
        self._waiters = ThreadPoolExecutor(self.slots)
        self._stop_file = Path(tempfile.gettempdir()) / f"cs285-stop-{uuid.uuid4().hex}"
        self._idle: list[subprocess.Popen[bytes]] = []

    def start(self, job: Job) -> Future[int]:
        params = job.params
        if not (
            modules_named(params.env_name, params.wrappers) or params.is_own_algorithm() or params.use_gpu
        ):
            return self._waiters.submit(self._train_in_turn, job)
        # A user's code may keep something from one run to the next, and a run on the CPU hides the GPU.
        code = own_algorithm(params)
        process = start_training(job.args, job.folder, self._cores, code=code, stop_file=self._stop_file)
        return self._waiters.submit(process.wait)

    def _train_in_turn(self, job: Job) -> int:
        try:
            process = self._idle.pop()
        except IndexError:
            process = subprocess.Popen(
                [*PYTHON, "cs285.experiments.sweeps.trainer"],
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=_environment(self._cores, (), self._stop_file),
            )
        assert process.stdin and process.stdout
        job.folder.mkdir(parents=True, exist_ok=True)
        (job.folder / OUTPUT).touch()
        request = [str(job.folder / OUTPUT), *_command(job.args, job.folder, self._cores)]
        with contextlib.suppress(OSError):  # its status will say why it has gone
            process.stdin.write(f"{json.dumps(request)}\n".encode())
        if process.stdout.readline():
            self._idle.append(process)
            return 0
        process.communicate()
        return process.returncode

    def stop(self) -> None:
        self._stop_file.touch()  # each run sees it, saves and ends
        try:
            self._waiters.shutdown()
            for process in self._idle:
                process.terminate()  # it has nothing to save
                process.communicate()
        finally:
            self._stop_file.unlink()


def start_training(
    args: Sequence[str],
    folder: Path,
    cores: int,
    cwd: str | None = None,
    code: Sequence[Path] = (),
    stop_file: Path | None = None,
) -> subprocess.Popen[bytes]:
    """Start a run in a process of its own."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / OUTPUT).open("ab") as output:
        return subprocess.Popen(
            [*PYTHON, *_command(args, folder, cores)],
            cwd=cwd,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env=_environment(cores, code, stop_file),
        )


def _command(args: Sequence[str], folder: Path, cores: int) -> list[str]:
    """The run keeps to its cores, and carries on if the folder holds its beginning."""
    flags = list(args)
    where = "--resume" if any(folder.glob("checkpoints/*.ckpt")) else "--logdir"
    if where == "--resume":  # the start is behind it, and may have had another path on another machine
        flags = [flag for flag in flags if not flag.startswith("--init_from=")]
    if cores < cpu_count() and not any(flag.startswith(("--num_workers=", "--eager")) for flag in flags):
        flags.append(f"--num_workers={cores - 1}")
    return [*flags, f"{where}={folder}"]


def _environment(cores: int, code: Sequence[Path], stop_file: Path | None) -> dict[str, str]:
    # The run must use this very code, wherever it is and whatever else is installed.
    python_path = os.pathsep.join(
        filter(None, [*(str(path.parent) for path in (PACKAGE, *code)), os.environ.get("PYTHONPATH")])
    )
    limits = dict.fromkeys(THREAD_LIMITS if cores < cpu_count() else (), str(cores))
    python = {"PYTHONPATH": python_path, "PYTHONIOENCODING": "utf-8"}  # which is how the output is read
    return os.environ | limits | interrupts.as_parent(stop_file) | python
