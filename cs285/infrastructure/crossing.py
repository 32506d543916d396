"""The cheapest ways into TensorFlow. Each public one adds as much as a small network's whole update costs.

This is the only file that uses TensorFlow's private parts. No algorithm needs you to read it.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cs285.infrastructure.backend import tf
from cs285.objectives.shapes import Tensor

from tensorflow.python.eager import context, execute  # isort: skip  (after the backend, which quietens it)

ALIGNMENT = 64  # bytes; TensorFlow aborts on a tensor that starts anywhere else


def caller(graph: Any) -> Callable[[list[Tensor]], Any]:
    """Runs a concrete function without checking its inputs against its signature."""
    variables = graph.captured_inputs
    return lambda inputs: graph._call_flat(inputs, variables)


def xla_caller(graph: Any) -> Callable[[list[Tensor]], Any]:
    """Also skips the search for an error's line of Python, since XLA's errors name theirs."""
    variables, outputs = graph.captured_inputs, len(graph.outputs)
    gives_one = isinstance(graph.structured_outputs, tf.Tensor)

    def call(inputs: list[Tensor]) -> Any:
        results = context.context().call_function(graph.name, inputs + variables, outputs)
        return results[0] if gives_one else results

    return call


def reader(variables: Sequence[Any]) -> Callable[[], list[Tensor]]:
    """Gives Keras variables' values in one operation, uncopied. Later updates leave those values alone."""
    handles = [variable.value.handle for variable in variables]
    attributes = ("N", len(handles), "dtypes", [v.value.dtype.as_datatype_enum for v in variables])
    return lambda: execute.execute(b"_ReadVariablesOp", len(handles), handles, attributes, context.context())


def to_tensor(array: np.ndarray) -> Tensor:
    """A copy that TensorFlow uses where it lies."""
    memory = np.empty(array.nbytes + ALIGNMENT, np.uint8)
    start = -memory.__array_interface__["data"][0] % ALIGNMENT
    aligned: Any = np.ndarray(array.shape, array.dtype, memory, start)
    aligned[...] = array
    return tf.experimental.dlpack.from_dlpack(aligned.__dlpack__())


def pack(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Arrays of four-byte numbers as one, which crosses at the price of one."""
    return np.frombuffer(b"".join([array.tobytes() for array in arrays]), np.int32)


def unpack(packed: Tensor, specs: Sequence[Any]) -> list[Tensor]:
    pieces = tf.split(packed, [spec.shape.num_elements() for spec in specs])
    return [tf.reshape(tf.bitcast(x, spec.dtype), spec.shape) for x, spec in zip(pieces, specs, strict=True)]
