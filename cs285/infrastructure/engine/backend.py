"""TensorFlow and Keras, imported without their start-up chatter, and the choice of device."""

import contextlib
import logging
import os
import platform
import re
import sys
from collections.abc import Iterator

from cs285.errors import BadInput
from cs285.infrastructure.process.seeds import borrowed_globals


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """Some of TensorFlow's C++ messages come before it reads its own logging settings."""
    sys.stderr.flush()
    stderr, nowhere = os.dup(2), os.open(os.devnull, os.O_WRONLY)
    os.dup2(nowhere, 2)
    try:
        yield
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)
        os.close(nowhere)


os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# Otherwise XLA hands part of each tiny update to another thread, and waking that costs more than it saves.
os.environ.setdefault("XLA_FLAGS", "--xla_cpu_enable_concurrency_optimized_scheduler=false")
if platform.machine() in ("x86_64", "AMD64"):  # left alone, only recent CPUs get the quick convolutions
    os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", "1")
os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # or the first run takes the whole card
os.environ["KERAS_BACKEND"] = "tensorflow"
# Only the Windows build says these: of each old name that its own libraries use, and that it has no GPU.
CHATTER = re.compile("The name %s is deprecated|GPU support is not available on native Windows")
logging.getLogger("tensorflow").addFilter(lambda record: not CHATTER.search(str(record.msg)))
with _quiet():
    import keras
    import tensorflow as tf

    tf.config.list_physical_devices("GPU")  # the first look for them is noisy too

__all__ = ["building", "keras", "running", "tf"]


@contextlib.contextmanager
def running(*, use_gpu: bool, which_gpu: int, eager: bool) -> Iterator[None]:
    """A run's device and mode. Unlike hiding devices, this works after TensorFlow has run, and is undone."""
    gpus = tf.config.get_visible_devices("GPU")
    if use_gpu and which_gpu >= len(gpus):
        raise BadInput(
            f"--use_gpu asks for GPU {which_gpu}, but TensorFlow sees {len(gpus) or 'no'} GPUs. "
            "Leave the flag out to train on the CPU, or see the GPU section of docs/install.md."
        )
    device = tf.device(f"/GPU:{which_gpu}" if use_gpu else "/CPU:0") if gpus else contextlib.nullcontext()
    was_eager = tf.config.functions_run_eagerly()
    tf.config.run_functions_eagerly(eager or was_eager)
    try:
        with device, stock_keras():
            yield
    finally:
        tf.config.run_functions_eagerly(was_eager)


@contextlib.contextmanager
def stock_keras() -> Iterator[None]:
    """Our networks are float32 with channels last, whatever the caller has set for theirs."""
    config = keras.config
    floatx, policy, layout = config.floatx(), config.dtype_policy(), config.image_data_format()

    def choose(floatx: str, policy: object, layout: str) -> None:
        config.set_floatx(floatx)
        config.set_dtype_policy(policy)
        config.set_image_data_format(layout)

    choose("float32", "float32", "channels_last")
    try:
        yield
    finally:
        choose(floatx, policy, layout)


@contextlib.contextmanager
def building(seed: int) -> Iterator[None]:
    """Keras seeds new weights from Python's global generator."""
    with borrowed_globals(seed), stock_keras():
        yield


@contextlib.contextmanager
def seeded_operations(seed: int) -> Iterator[None]:
    """For a user's agent that calls tf.random. The caller's stream cannot be put back, so it goes on anew."""
    later = int(tf.random.uniform((), maxval=2**31 - 1, dtype=tf.int32))
    tf.random.set_seed(seed)
    try:
        yield
    finally:
        tf.random.set_seed(later)
