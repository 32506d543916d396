"""A sweep on a Ray cluster of two nodes, one of which is killed. test_ray.py runs this with no network."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil

assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this in a network namespace of its own"
ADDRESS, RAY = "127.0.0.1:6379", Path(sys.executable).with_name("ray")
here, nodes_disk = Path.cwd(), Path(sys.argv[1])


def start_node(*flags):
    """In another folder, so that it sees none of the sweep's files."""
    common = ["--node-ip-address=127.0.0.1", "--num-cpus=1", "--object-store-memory=100000000", "--block"]
    command = [RAY, "start", "--disable-usage-stats", *common, *flags]
    return psutil.Popen(
        command, cwd=nodes_disk, env=os.environ | {"TMPDIR": str(nodes_disk)}, stdout=sys.stderr
    )


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)


def is_running(node, word):
    assert node.poll() is None, "the node has ended"
    try:
        return any(word in " ".join(child.cmdline()) for child in node.children(recursive=True))
    except psutil.Error:
        return False


def kill(node):
    for process in [*node.children(recursive=True), node]:
        if process.is_running():
            process.kill()


def sweep(*flags):
    return subprocess.Popen(
        [sys.executable, "-m", "cs285", "sweep", *flags, "--ray", ADDRESS, "--out", "out"]
    )


head = start_node("--head", "--port=6379", "--include-dashboard=false", f"--temp-dir={nodes_disk}")
wait_for(lambda: is_running(head, "raylet"))
other = start_node(f"--address={ADDRESS}")
wait_for(lambda: is_running(other, "raylet"))

first = sweep("grid.toml")
wait_for(lambda: is_running(other, "--logdir="))
kill(other)
print("killed a node that was training", flush=True)
print("first:", first.wait(300), flush=True)
(source,) = here.glob("out/grid/*CartPole*_seed1_*")
(source / "finished").unlink()  # as if it had been stopped: a node must carry it on, not start it over
print("again:", sweep("pg", "--env_name", "CartPole-v1", *"-n 3 -b 100 -eb 0 --seeds 1".split()).wait(300))
print("tuning:", sweep("pg", "--init_from", source, "-n", "1", "--seeds", "1").wait(300), flush=True)
kill(head)
