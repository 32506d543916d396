"""Running a function as one call into TensorFlow. The call costs more than a small network's arithmetic."""

import functools
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numpy as np

from cs285.infrastructure.backend import tf

A = TypeVar("A")
B = TypeVar("B")
_tracing = threading.RLock()  # Keras and AutoGraph do not promise to trace in two threads at once


class Compiled:
    """A TensorFlow function that takes and returns NumPy values, and is traced at most twice.

    XLA is fastest on small networks but compiles again for each shape, so it runs only when the first
    argument has `xla_rows` rows. Any other length runs in one plain graph with an open first dimension.
    Numbers go in as tensors, so a new learning rate takes effect without a new trace.
    """

    def __init__(self, function: Callable[..., Any], xla_rows: int | None = None) -> None:
        self._function, self._xla_rows = function, xla_rows
        self.traces: dict[Any, Any] = {}

    def __call__(self, *args: Any) -> Any:
        values = [_typed(value) for value in tf.nest.flatten(args)]
        tensors = [tf.constant(value) if type(value) is np.ndarray else value for value in values]
        if tf.config.functions_run_eagerly():
            return _to_numpy(self._function(*tf.nest.pack_sequence_as(args, tensors)))
        xla = self._xla_rows is not None and len(values[0]) == self._xla_rows
        key = tuple((x.dtype, x.shape[0 if xla else 1 :]) for x in values if type(x) is np.ndarray)
        if key not in self.traces:
            self.traces[key] = self._trace(args, values, xla)
        trace = self.traces[key]
        # The key has matched the signature already. The public call does so again, which doubles its cost.
        return _to_numpy(trace._call_flat(tensors, trace.captured_inputs))

    def _trace(self, args: Any, values: list[Any], xla: bool) -> Any:
        structure, function = tf.nest.map_structure(lambda _: None, args), self._function

        def spec(value: Any) -> Any:
            # Tensors that are passed as such are weights, whose first dimension is no batch.
            is_batch = not xla and type(value) is np.ndarray and value.ndim
            return tf.TensorSpec([None, *value.shape[1:]] if is_batch else value.shape, value.dtype)

        def flat_function(*flat: Any) -> Any:
            return function(*tf.nest.pack_sequence_as(structure, flat))

        with _tracing:
            return tf.function(flat_function, jit_compile=xla).get_concrete_function(*map(spec, values))


def at_once(first: Callable[[], A], second: Callable[[], B]) -> tuple[A, B]:
    """Make two independent calls side by side; eagerly, one after the other, for the debugger's sake."""
    if tf.config.functions_run_eagerly():
        return first(), second()
    with ThreadPoolExecutor(1) as thread:
        later = thread.submit(second)
        return first(), later.result()


@functools.lru_cache(maxsize=64, typed=True)
def _scalar(value: float) -> Any:
    """Most calls repeat the last one's numbers."""
    return tf.constant(value, tf.int32 if isinstance(value, int) else tf.float32)


def _typed(value: Any) -> Any:
    if isinstance(value, int | float):
        return _scalar(value)
    if type(value) is not np.ndarray and isinstance(value, tf.Tensor):
        return value
    array = np.asarray(value)
    if array.dtype == np.uint8:  # pixels stay bytes until the network reads them
        return array
    return array.astype(np.int32 if array.dtype.kind in "iu" else np.float32, copy=False)


def _to_numpy(result: Any) -> Any:
    return tuple(map(_to_numpy, result)) if isinstance(result, tuple | list) else np.asarray(result)[()]
