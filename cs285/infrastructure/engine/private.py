"""Every private part of TensorFlow and Keras that we use. setup.py pins the minor version of both.

TensorFlow: `_call_flat`, `context`, `execute`, `_ReadVariablesOp`, `auto_control_deps_utils`.
Keras: `Layer._flatten_layers` and `_losses`; Adam's `_momentums`, `_velocities` and `_get_variable_index`.
Each public way into TensorFlow adds as much as a small network's whole update costs.
"""

import copy
import hashlib
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

# isort: split  (after the backend, which quietens TensorFlow)
from tensorflow.python.eager import context, execute
from tensorflow.python.framework import auto_control_deps_utils

from cs285.infrastructure.engine.backend import keras, tf

type Graph = tf.types.experimental.ConcreteFunction
ALIGNMENT = 64  # bytes; TensorFlow aborts on a tensor that starts anywhere else
NOT_COMPUTED = ("_class", "_gradient_op_type")  # attributes that hold names


def caller(graph: Graph) -> Callable[[list[tf.Tensor]], Any]:
    """Runs a concrete function without checking its inputs against its signature, or fusing its layers.

    On some CPUs oneDNN's fused dense layer is far slower than its parts. Its fused convolution gains little.
    """
    variables, eager, config = graph.captured_inputs, context.context(), context.context().config
    config.allow_soft_placement = True
    config.graph_options.rewrite_options.remapping = config.graph_options.rewrite_options.OFF
    unfused = context.FunctionCallOptions(config_proto=config)

    def call(inputs: list[tf.Tensor]) -> Any:
        usual, eager.function_call_options = eager.function_call_options, unfused  # each thread has its own
        try:
            return graph._call_flat(inputs, variables)
        finally:
            eager.function_call_options = usual

    return call


def xla_caller(graph: Graph) -> Callable[[list[tf.Tensor]], Any]:
    """Also skips the search for an error's line of Python: a step that XLA refuses runs as a plain graph."""
    variables, outputs = graph.captured_inputs, len(graph.outputs)
    name = _shared(graph.name).encode()
    gives_one = isinstance(graph.structured_outputs, tf.Tensor)

    def call(inputs: list[tf.Tensor]) -> Any:
        results = context.context().call_function(name, inputs + variables, outputs)
        return results[0] if gives_one else results

    return call


def _shared(name: str | bytes) -> str:
    """Registers a copy of a traced function under a name that depends only on what it computes.

    XLA knows functions by name, and never frees the 8 MB that it compiles each into. So runs must share them.
    """
    function = copy.deepcopy(context.context().get_function_def(name))
    for inner in _inner_functions(function):
        inner.name = _shared(inner.name)
    function.signature.name = f"cs285_{_fingerprint(function)}"
    if not context.context().has_function(function.signature.name):
        context.context().add_function_def(function)
    return str(function.signature.name)


def _inner_functions(function: Any) -> Iterator[Any]:
    for attribute in (attribute for node in function.node_def for attribute in node.attr.values()):
        yield from [attribute.func] if attribute.HasField("func") else attribute.list.func


def uses(name: str | bytes, operations: tuple[str, ...]) -> bool:
    """Whether a traced function has an operation whose name starts with one of these."""
    function = context.context().get_function_def(name)
    own = any(node.op.startswith(operations) for node in function.node_def)
    return own or any(uses(inner.name, operations) for inner in _inner_functions(function))


def variables_of(graph: Graph) -> tuple[set[int], set[int]]:
    """The ids of the variables that a traced function touches, and of those that it writes."""
    only_read = auto_control_deps_utils.get_read_only_resource_input_indices_graph(graph.graph)
    captured = enumerate(graph.captured_inputs, len(graph.inputs) - len(graph.captured_inputs))
    handles = {index: id(handle) for index, handle in captured if handle.dtype == tf.resource}
    return set(handles.values()), {handle for index, handle in handles.items() if index not in only_read}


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


def reader(variables: Sequence[keras.Variable]) -> Callable[[], list[tf.Tensor]]:
    """Gives Keras variables' values in one operation, uncopied. Later updates leave those values alone."""
    handles = [variable.value.handle for variable in variables]
    attributes = ("N", len(handles), "dtypes", [v.value.dtype.as_datatype_enum for v in variables])
    return lambda: execute.execute(b"_ReadVariablesOp", len(handles), handles, attributes, context.context())


def to_tensor(array: np.ndarray) -> tf.Tensor:
    """A copy that TensorFlow uses where it lies."""
    memory = np.empty(array.nbytes + ALIGNMENT, np.uint8)
    start = -memory.__array_interface__["data"][0] % ALIGNMENT
    aligned: Any = np.ndarray(array.shape, array.dtype, memory, start)
    aligned[...] = array
    return tf.experimental.dlpack.from_dlpack(aligned.__dlpack__())


def pack(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Arrays of four-byte numbers as one, which crosses at the price of one."""
    return np.frombuffer(b"".join([array.tobytes() for array in arrays]), np.int32)


def unpack(packed: tf.Tensor, specs: Sequence[tf.TensorSpec]) -> list[tf.Tensor]:
    pieces = tf.split(packed, [spec.shape.num_elements() for spec in specs])
    return [tf.reshape(tf.bitcast(x, spec.dtype), spec.shape) for x, spec in zip(pieces, specs, strict=True)]


def layers_of(network: keras.Model) -> Iterator[tuple[keras.Layer, bool]]:
    """Each layer at any depth, and whether it has added a loss of its own."""
    return ((layer, bool(layer._losses)) for layer in network._flatten_layers())


class Adam(keras.optimizers.Adam):
    """Keras's Adam, with each variable updated by TensorFlow's one fused kernel instead of a dozen ops."""

    _rate: float | None = None

    def _set_rate(self, rate: float) -> None:
        """Assigning costs more than a small update, and a schedule often repeats its value."""
        if not isinstance(rate, float) or rate != self._rate:
            self.learning_rate.assign(rate)
            self._rate = rate if isinstance(rate, float) else None

    learning_rate = property(keras.optimizers.Adam.learning_rate.fget, _set_rate)

    def update_step(self, gradient: tf.Tensor, variable: tf.Variable, learning_rate: tf.Tensor) -> None:
        index, step = self._get_variable_index(variable), tf.cast(self.iterations + 1, tf.float32)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=self._momentums[index].handle,
            v=self._velocities[index].handle,
            beta1_power=self.beta_1**step,
            beta2_power=self.beta_2**step,
            lr=learning_rate,
            beta1=self.beta_1,
            beta2=self.beta_2,
            epsilon=self.epsilon,
            grad=tf.convert_to_tensor(gradient),
        )
