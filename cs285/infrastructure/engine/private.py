"""The cheapest ways into TensorFlow. Each public one adds as much as a small network's whole update costs.

This is the only file that uses TensorFlow's private parts. No algorithm needs you to read it.
"""

import copy
import hashlib
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cs285.infrastructure.engine.backend import tf
from cs285.objectives.shapes import Tensor

from tensorflow.python.eager import context, execute  # isort: skip  (after the backend, which quietens it)

ALIGNMENT = 64  # bytes; TensorFlow aborts on a tensor that starts anywhere else
NOT_COMPUTED = ("_class", "_gradient_op_type")  # attributes that hold names


def caller(graph: Any) -> Callable[[list[Tensor]], Any]:
    """Runs a concrete function without checking its inputs against its signature."""
    variables = graph.captured_inputs
    return lambda inputs: graph._call_flat(inputs, variables)


def xla_caller(graph: Any) -> Callable[[list[Tensor]], Any]:
    """Also skips the search for an error's line of Python, since XLA's errors name theirs."""
    variables, outputs = graph.captured_inputs, len(graph.outputs)
    name = _shared(graph.name).encode()
    gives_one = isinstance(graph.structured_outputs, tf.Tensor)

    def call(inputs: list[Tensor]) -> Any:
        results = context.context().call_function(name, inputs + variables, outputs)
        return results[0] if gives_one else results

    return call


def _shared(name: str | bytes) -> str:
    """Registers a copy of a traced function under a name that depends only on what it computes.

    XLA knows functions by name, and never frees the 8 MB that it compiles each into. So runs must share them.
    """
    function = copy.deepcopy(context.context().get_function_def(name))
    for attribute in (attribute for node in function.node_def for attribute in node.attr.values()):
        for inner in [attribute.func] if attribute.HasField("func") else attribute.list.func:
            inner.name = _shared(inner.name)
    function.signature.name = f"cs285_{_fingerprint(function)}"
    if not context.context().has_function(function.signature.name):
        context.context().add_function_def(function)
    return str(function.signature.name)


def _fingerprint(function: Any) -> str:
    """Leaves out the names of arguments and operations, which differ from one trace to the next."""
    args, nodes = function.signature.input_arg, function.node_def
    numbers = {item.name: number for number, item in enumerate([*args, *nodes])}

    def source(reference: str) -> tuple[int, list[str]]:
        node, *output = reference.split(":")
        return ~numbers[node[1:]] if node[0] == "^" else numbers[node], output

    def operation(node: Any) -> object:
        inputs = [source(reference) for reference in node.input]
        attributes = [
            (key, node.attr[key].SerializeToString(deterministic=True))
            for key in sorted(node.attr)
            if key not in NOT_COMPUTED
        ]
        return node.op, [x for x in inputs if x[0] >= 0], sorted(x for x in inputs if x[0] < 0), attributes

    outputs = [source(function.ret[arg.name]) for arg in function.signature.output_arg]
    kept = sorted(numbers[node] for node in function.control_ret.values())
    parts = [arg.type for arg in args], list(map(operation, nodes)), outputs, kept
    return hashlib.sha256(repr(parts).encode()).hexdigest()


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
