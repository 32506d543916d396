"""Copying a Keras network as it is now, so that envs can act on the copy while it learns on."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from cs285.errors import Diverged
from cs285.infrastructure.backend import keras, tf
from cs285.infrastructure.compiling import Compiled
from cs285.infrastructure.tf_utils import Standardize
from cs285.objectives.shapes import Tensor
from cs285.policies.snapshots import ACTIVATIONS, NumpyMLP


class Freezer:
    """Gives a NumPy copy of a plain MLP. Any other network runs in TensorFlow, on copied weights."""

    def __init__(self, network: Any) -> None:
        self._network = network
        layers = _layers(network)
        self._standardize = layers.pop(0) if isinstance(layers[0], Standardize) else None
        self._dense = layers if all(map(_is_plain_dense, layers)) else None
        self._forward = Compiled(self._forward_with)

    def __call__(self) -> Callable[[np.ndarray], np.ndarray]:
        if self._dense is None:
            groups = (self._network.trainable_variables, self._network.non_trainable_variables)
            weights = [[_current(variable) for variable in group] for group in groups]
            return functools.partial(self._act, weights)
        layers = [(read(layer.kernel), read(layer.bias), layer.activation.__name__) for layer in self._dense]
        scaling = self._standardize
        return NumpyMLP(layers, scaling and (read(scaling.mean), read(scaling.std), scaling.limit))

    def _act(self, weights: list[list[Tensor]], ob_no: np.ndarray) -> np.ndarray:
        return _finite(self._forward(ob_no, *weights))

    def _forward_with(self, ob_no: Tensor, trainable: list[Tensor], fixed: list[Tensor]) -> Tensor:
        return self._network.stateless_call(trainable, fixed, ob_no)[0]


def read(variable: Any) -> np.ndarray:
    """A view that later updates leave alone, got in a third of the time that `variable.numpy()` takes."""
    return _finite(np.asarray(_current(variable)))


def _current(variable: Any) -> Tensor:
    return tf.raw_ops.ReadVariableOp(resource=variable.value.handle, dtype=variable.value.dtype)


def _finite(array: np.ndarray) -> np.ndarray:
    # An arg max over NaN is 0, a valid action, so nothing else would notice.
    if not np.isfinite(array).all():
        raise Diverged("the network holds NaN or infinity")
    return array


def _layers(model: Any) -> list[Any]:
    if type(model) is keras.Sequential:
        return [layer for part in model.layers for layer in _layers(part)]
    return [model]


def _is_plain_dense(layer: Any) -> bool:
    known = [keras.activations.get(name) for name in ACTIVATIONS]
    return type(layer) is keras.layers.Dense and layer.use_bias and layer.activation in known
