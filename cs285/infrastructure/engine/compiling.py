"""Running a function as one call into TensorFlow. The call costs more than a small network's arithmetic."""

import contextlib
import functools
import threading
from collections.abc import Callable, Container, Iterator
from typing import Any, cast

import numpy as np

from cs285.infrastructure.engine import private
from cs285.infrastructure.engine.backend import keras, tf

DTYPES = {np.dtype(t) for t in (np.float32, np.int32, np.uint8)}  # pixels stay bytes until they are read
Trace = Callable[[list[Any]], Any]
_tracing = threading.RLock()  # Keras and AutoGraph do not promise to trace in two threads at once


def compiled[Method: Callable[..., Any]](method: Method) -> Method:
    """Given NumPy values, the method runs as one call and gives NumPy values. Given tensors, it is itself."""

    @functools.wraps(method)
    def call(owner: object, *args: Any) -> Any:
        if any(map(tf.is_tensor, tf.nest.flatten(args))):
            return method(owner, *args)
        kept = kept_for(owner)
        if method not in kept:
            kept[method] = Compiled(functools.partial(method, owner))
        return kept[method](*args)

    return cast(Method, call)


def fused[Method: Callable[..., Any]](method: Method) -> Method:
    """A method on tensors that XLA compiles, though it is called in a graph that XLA could not compile."""

    @functools.wraps(method)
    def call(owner: object, *args: tf.Tensor) -> Any:
        kept = kept_for(owner)
        if method not in kept:
            kept[method] = tf.function(functools.partial(method, owner), jit_compile=True)
        return kept[method](*args)

    return cast(Method, call)


def through_numpy(function: Callable[..., Any], *batches: tf.Tensor, outputs: int) -> list[tf.Tensor]:
    """Inside a graph, calls a NumPy function that gives `outputs` numbers for each row of its arguments."""

    def call(*arrays: np.ndarray) -> list[np.ndarray]:
        return [np.asarray(x, np.float32).ravel() for x in function(*arrays)]

    results = tf.numpy_function(call, batches, [tf.float32] * outputs, stateful=False)
    return [tf.ensure_shape(x, batches[0].shape[:1]) for x in results]


def kept_for(owner: object) -> dict[object, Any]:
    """What has been compiled for an object lives, and dies, with it."""
    return cast(dict[object, Any], vars(owner).setdefault("_compiled", {}))


def by_halves(function: Callable[[tf.Tensor], tf.Tensor], x_n: tf.Tensor) -> tf.Tensor:
    """`function(x_n)`, for one that treats each row alone. Each half of the batch gets a core."""
    half = (
        tf.shape(x_n)[0] // 2
    )  # the first has a spare row, because a convolution cannot take an empty batch
    return tf.concat([function(x_n[: half + 1])[:half], function(x_n[half:])], axis=0)


@contextlib.contextmanager
def one_pass(network: keras.Model) -> Iterator[None]:
    """Inside, calling the network again on the very same tensor gives the first call's outputs."""
    forward, seen = network.call, {}

    def call(inputs: tf.Tensor, **options: object) -> tf.Tensor:
        if id(inputs) not in seen:
            seen[id(inputs)] = inputs, forward(inputs, **options)
        return seen[id(inputs)][1]

    vars(network)["call"] = tf.autograph.experimental.do_not_convert(call)
    try:
        yield
    finally:
        del vars(network)["call"]


class Compiled:
    """A TensorFlow function that takes and returns NumPy values, and is not traced again and again.

    XLA is fastest on small inputs but compiles again for each shape, so it runs only when the first
    argument's length is in `xla_rows`. Any other length runs in one plain graph with an open first dimension.
    Numbers go in as tensors, so a new learning rate takes effect without a new trace.
    """

    def __init__(self, function: Callable[..., Any], xla_rows: Container[int] = ()) -> None:
        self._function, self._xla_rows = function, xla_rows
        self.traces: dict[Any, Trace] = {}

    def __call__(self, *args: Any) -> Any:
        values = list(map(typed, tf.nest.flatten(args)))
        if tf.config.functions_run_eagerly():
            return _to_numpy(self._function(*tf.nest.pack_sequence_as(args, _tensors(values))))
        xla = bool(self._xla_rows) and len(values[0]) in self._xla_rows
        key = tuple([(x.dtype, x.shape[0 if xla else 1 :]) for x in values if type(x) is np.ndarray])
        trace = self.traces.get(key) or self.traces.setdefault(key, self._trace(args, values, xla))
        return _to_numpy(trace(values))

    def _trace(self, args: Any, values: list[Any], xla: bool) -> Trace:
        structure, function = tf.nest.map_structure(lambda _: 0, args), self._function

        def flat_function(*flat: Any) -> Any:
            return function(*tf.nest.pack_sequence_as(structure, flat))

        with _tracing:  # two threads must not register one shared function at once, either
            return (_xla_trace if xla else _plain_trace)(flat_function, values)


def graph_of(function: Callable[..., Any], *inputs: object, xla: bool | None = None) -> private.Graph:
    """AutoGraph takes longer than the rest of tracing, and only loops and branches on tensors need it."""
    with _tracing:
        with contextlib.suppress(Exception):
            return tf.function(function, autograph=False, jit_compile=xla).get_concrete_function(*inputs)
        return tf.function(function, jit_compile=xla).get_concrete_function(*inputs)


def _plain_trace(function: Callable[..., Any], examples: list[Any]) -> Trace:
    specs = [tf.TensorSpec([None, *x.shape[1:]] if _is_batch(x) else x.shape, x.dtype) for x in examples]
    graph = graph_of(function, *specs)
    call = private.caller(graph)
    gives_rows = all(x.shape.rank and x.shape[0] is None for x in graph.outputs)
    only_acts = gives_rows and private.uses(graph.name, ("Conv2D",)) and not private.variables_of(graph)[1]

    def run(values: list[Any]) -> Any:
        if not (only_acts and _is_one_row(values[0])):
            return call(_tensors(values))
        # Without AVX-512, oneDNN takes many times longer over one image than over two.
        twice = [x.repeat(2, axis=0) if _is_one_row(x) else x for x in values]
        return tf.nest.map_structure(lambda x: np.asarray(x)[:1], call(_tensors(twice)))

    return run


def _xla_trace(function: Callable[..., Any], examples: list[Any]) -> Trace:
    """Its shapes are fixed, so its batches of numbers can cross as one tensor."""
    packed = [i for i, x in enumerate(examples) if _is_batch(x) and x.dtype != np.uint8]
    loose = [i for i in range(len(examples)) if i not in packed]
    specs = [tf.TensorSpec(examples[i].shape, examples[i].dtype) for i in packed]

    def inputs(values: list[Any]) -> list[Any]:
        others = [values[i] for i in loose]
        return _tensors([*others, private.pack([values[i] for i in packed])] if packed else others)

    def unpacking_function(*crossed: Any) -> Any:
        tensors = [*crossed[:-1], *private.unpack(crossed[-1], specs)] if packed else crossed
        by_place = dict(zip(loose + packed, tensors, strict=True))
        return function(*[by_place[i] for i in sorted(by_place)])

    graph = graph_of(unpacking_function, *inputs(examples), xla=True)
    call = private.xla_caller(graph)
    return lambda values: call(inputs(values))


@functools.lru_cache(maxsize=64, typed=True)
def _scalar(value: float) -> Any:
    """Most calls repeat the last one's numbers."""
    return tf.constant(value, tf.int32 if isinstance(value, int) else tf.float32)


def typed(value: Any) -> Any:
    if type(value) is not np.ndarray:
        if isinstance(value, (int, float)):
            return _scalar(value)
        if isinstance(value, tf.Tensor):
            return value
        value = np.asarray(value)
    if value.dtype in DTYPES:
        return value
    return value.astype(np.int32 if value.dtype.kind in "iu" else np.float32)


def _is_batch(value: Any) -> bool:
    """Tensors that are passed as such are weights, whose first dimension is no batch."""
    return type(value) is np.ndarray and value.ndim > 0


def _is_one_row(value: Any) -> bool:
    return _is_batch(value) and len(value) == 1


def _tensors(values: list[Any]) -> list[Any]:
    return [private.to_tensor(x) if type(x) is np.ndarray else x for x in values]


def _to_numpy(result: Any) -> Any:
    return tuple(map(_to_numpy, result)) if isinstance(result, (tuple, list)) else np.asarray(result)[()]
