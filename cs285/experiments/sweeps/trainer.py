"""A process that makes one of a sweep's runs after another, so that TensorFlow is imported only once.

Each line that it reads holds a file for the output, and a command. It answers with a line when the run has
finished. If the run fails, is stopped or is its last, the process ends with the command's status instead.
"""

import gc
import json
import os
import runpy
import sys

from cs285.errors import Interrupted
from cs285.infrastructure.process import console

MOST_RUNS = 25  # XLA never frees what it has compiled


def serve() -> None:
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for count, line in enumerate(requests, 1):
        path, *sys.argv = json.loads(line)
        with open(path, "ab") as output:
            for stream in (1, 2):
                os.dup2(output.fileno(), stream)
        console.notice_once.cache_clear()
        runpy.run_module(sys.argv[0], run_name="__main__")
        if count == MOST_RUNS:
            return
        gc.collect()  # a replay buffer may be gigabytes
        answers.write(b"finished\n")


if __name__ == "__main__":
    try:
        serve()
    except KeyboardInterrupt:  # between two runs. A status of 0 would count the next as finished
        sys.exit(Interrupted.exit_status)
