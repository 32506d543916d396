"""Running pytest on a project in a process of its own, within limits. This is no sandbox."""

import contextlib
import json
import multiprocessing
import multiprocessing.forkserver
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import psutil
import pytest

from homework import scorecard
from homework.regions import CHECKOUT

LONGEST_MESSAGE = 2000
_starting = threading.Lock()


class Limits(NamedTuple):
    seconds: float = 30
    megabytes: float = 2000


class Outcome(NamedTuple):
    collected: dict[str, str | None]  # test id -> its task, or "" for an unscored check
    passed: list[str]
    problems: dict[str, str]  # test id or file -> message
    not_started: bool = False


class Recorder:
    def __init__(self) -> None:
        self.collected: dict[str, str | None] = {}
        self.passed: list[str] = []
        self.problems: dict[str, str] = {}
        self.not_started = False

    def pytest_itemcollected(self, item: pytest.Item) -> None:
        self.collected[item.nodeid] = "" if item.get_closest_marker("needs") else scorecard.task_of(item)

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.problems[report.nodeid] = report.longreprtext[-LONGEST_MESSAGE:]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        notes = dict(report.user_properties)
        self.not_started |= "status" in notes
        if not report.passed:
            self.problems[report.nodeid] = str(notes.get("hint", report.longreprtext))[:LONGEST_MESSAGE]
        elif report.when == "call":
            self.passed.append(report.nodeid)


def run_pytest(project: Path, args: list[str], limits: Limits) -> Outcome:
    context = multiprocessing.get_context("forkserver")
    with _starting, mock.patch.dict(os.environ, PYTHONPATH=str(CHECKOUT), PYTHONHASHSEED="0"):
        context.set_forkserver_preload(["homework.preload"])
        reader, writer = context.Pipe(duplex=False)
        process = context.Process(target=_run, args=(project, args, writer))
        process.start()  # returns once the libraries are loaded, so that takes none of the student's time
        writer.close()
    assert process.pid
    try:
        deadline = time.monotonic() + limits.seconds
        while not reader.poll(0.02):
            if time.monotonic() > deadline:
                return _stopped(f"Stopped after {limits.seconds:g} s. Is there an endless loop?")
            if _megabytes(process.pid) > limits.megabytes:
                return _stopped(f"Stopped for using more than {limits.megabytes:g} MB of memory.")
        return Outcome(**json.loads(reader.recv_bytes()))
    except EOFError:
        return _stopped("Your code ended the process before the checks were done.")
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)  # and whatever it started
        process.kill()
        process.join()
        reader.close()


def _stopped(message: str) -> Outcome:
    return Outcome({}, [], {"": message})


def _megabytes(pid: int) -> float:
    try:
        process = psutil.Process(pid)
        return sum(each.memory_info().rss for each in (process, *process.children(recursive=True))) / 1e6
    except psutil.Error:
        return 0


def _run(project: Path, args: list[str], results: Any) -> None:
    os.setsid()
    # This pipe ends when the grader does. A thread could not act on that while a student's code hogs Python.
    grader: Any = multiprocessing.parent_process()
    subprocess.Popen(["sh", "-c", "read _; kill -9 0"], stdin=grader.sentinel)
    os.chdir(project)
    sys.path.insert(0, str(project))  # the project always has a cs285, so an installed one is never reached
    sys.dont_write_bytecode = True
    tempfile.tempdir = str(project)  # this process is killed, so it cannot clear up after itself
    recorder = Recorder()
    # Without capture, prints go nowhere instead of filling the disk.
    pytest.main([*args, "-s", "--tb=line", "-p", "no:cacheprovider"], plugins=[recorder])
    results.send_bytes(json.dumps(vars(recorder)).encode())
