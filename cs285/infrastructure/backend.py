"""TensorFlow and Keras, imported without their start-up chatter, and the choice of device."""

import contextlib
import os
import random
import sys
from collections.abc import Iterator

import numpy as np

from cs285.errors import BadInput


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
os.environ["KERAS_BACKEND"] = "tensorflow"
with _quiet():
    import keras
    import tensorflow as tf

    GPUS = tf.config.list_physical_devices("GPU")

__all__ = ["configure", "keras", "seeded_weights", "tf"]


def configure(*, use_gpu: bool, which_gpu: int, eager: bool) -> None:
    if use_gpu and which_gpu >= len(GPUS):
        raise BadInput(
            f"--use_gpu asks for GPU {which_gpu}, but TensorFlow sees {len(GPUS) or 'no'} GPUs. "
            "Leave the flag out to train on the CPU."
        )
    with contextlib.suppress(RuntimeError):  # a program that has already run TensorFlow keeps its devices
        tf.config.set_visible_devices([GPUS[which_gpu]] if use_gpu else [], "GPU")
    tf.config.run_functions_eagerly(eager)


@contextlib.contextmanager
def seeded_weights(seed: int) -> Iterator[None]:
    """Keras seeds new weights from the global generators. The caller gets those back as they were."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    keras.utils.set_random_seed(seed)
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
