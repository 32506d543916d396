"""Running a function as one call into TensorFlow. The call costs more than a small network's arithmetic."""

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
        tensors = [_to_tensor(value) for value in tf.nest.flatten(args)]
        if tf.config.functions_run_eagerly():
            result = self._function(*tf.nest.pack_sequence_as(args, tensors))
        else:
            xla = self._xla_rows is not None and tensors[0].shape[0] == self._xla_rows
            key = tuple((tensor.dtype, *tuple(tensor.shape)[0 if xla else 1 :]) for tensor in tensors)
            if key not in self.traces:
                self.traces[key] = self._trace(args, tensors, xla)
            result = self.traces[key](*tensors)
        return tf.nest.map_structure(lambda value: np.asarray(value)[()], result)

    def _trace(self, args: Any, tensors: list[Any], xla: bool) -> Any:
        structure, function = tf.nest.map_structure(lambda _: None, args), self._function
        # Tensors that are passed as such are weights, whose first dimension is no batch.
        is_batch = [
            not xla and not isinstance(arg, tf.Tensor) and np.ndim(arg) for arg in tf.nest.flatten(args)
        ]
        shapes = [
            [None, *t.shape[1:]] if batch else t.shape for t, batch in zip(tensors, is_batch, strict=True)
        ]
        specs = [tf.TensorSpec(shape, tensor.dtype) for shape, tensor in zip(shapes, tensors, strict=True)]

        def flat_function(*flat: Any) -> Any:
            return function(*tf.nest.pack_sequence_as(structure, flat))

        with _tracing:
            return tf.function(flat_function, jit_compile=xla).get_concrete_function(*specs)


def at_once(first: Callable[[], A], second: Callable[[], B]) -> tuple[A, B]:
    """Make two independent calls side by side; eagerly, one after the other, for the debugger's sake."""
    if tf.config.functions_run_eagerly():
        return first(), second()
    with ThreadPoolExecutor(1) as thread:
        later = thread.submit(second)
        return first(), later.result()


def _to_tensor(value: Any) -> Any:
    if isinstance(value, tf.Tensor):
        return value
    array = np.asarray(value)
    if array.dtype != np.uint8:  # pixels stay bytes until the network reads them
        array = array.astype(np.int32 if array.dtype.kind in "iu" else np.float32, copy=False)
    return tf.constant(array)
