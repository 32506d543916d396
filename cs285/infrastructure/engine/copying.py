"""Copying a Keras network as it is now, so that envs can act on the copy while it learns on."""

import functools
import math
from collections.abc import Callable

import numpy as np

from cs285.errors import Diverged
from cs285.infrastructure.collecting.snapshots import ACTIVATIONS, NumpyMLP
from cs285.infrastructure.engine.backend import keras, tf
from cs285.infrastructure.engine.compiling import Compiled
from cs285.infrastructure.engine.layers import (
    BytesToUnit,
    Columns,
    FrameDifferences,
    Standardize,
    SubtractBackground,
)
from cs285.infrastructure.engine.private import reader

CNN_LAYERS = {
    BytesToUnit,
    FrameDifferences,
    SubtractBackground,
    keras.layers.Conv2D,
    keras.layers.Flatten,
    keras.layers.Dense,
}
FEW_ROWS = range(1, 17)  # on so few images, XLA is quicker than a plain graph


class NetworkCopier:
    """Gives a NumPy copy of a plain MLP. Any other network runs in TensorFlow, on copied weights."""

    def __init__(self, network: keras.Layer, keeps_episodes: bool = True) -> None:
        self._network, layers = network, _layers(network)
        self._columns = layers.pop(0).columns if isinstance(layers[0], Columns) else None
        self._standardize = layers.pop(0) if isinstance(layers[0], Standardize) else None
        self._is_mlp = all(map(_is_plain_dense, layers))
        if self._is_mlp:
            self._activations = [layer.activation.__name__ for layer in layers]
            scaling = [self._standardize.mean, self._standardize.std] if self._standardize else []
            self._read = reader(scaling + [w for layer in layers for w in (layer.kernel, layer.bias)])
        else:
            self._read = reader(network.variables)
            is_plain_cnn = all(map(_is_plain_cnn_layer, layers))  # any other may be beyond XLA
            # Between the images that an episode keeps, glibc can strand XLA's scratch memory at every step.
            self._forward = Compiled(self._forward_with, FEW_ROWS[keeps_episodes:] if is_plain_cnn else ())

    def __call__(self) -> Callable[[np.ndarray], np.ndarray]:
        if not self._is_mlp:
            return functools.partial(self._act, self._read())
        weights = [finite(np.asarray(tensor)) for tensor in self._read()]
        scaling = self._standardize and (weights.pop(0), weights.pop(0), self._standardize.limit)
        layers = list(zip(weights[::2], weights[1::2], self._activations, strict=True))
        return NumpyMLP(layers, scaling, self._columns)

    def _act(self, weights: list[tf.Tensor], ob_no: np.ndarray) -> np.ndarray:
        return finite(self._forward(ob_no, weights))

    def _forward_with(self, ob_no: tf.Tensor, weights: list[tf.Tensor]) -> tf.Tensor:
        with keras.StatelessScope(list(zip(self._network.variables, weights, strict=True))):
            return self._network(ob_no)


def read(variable: keras.Variable) -> np.ndarray:
    return finite(np.asarray(reader([variable])()[0]))


def finite(array: np.ndarray) -> np.ndarray:
    # An arg max over NaN is 0, a valid action, so nothing else would notice.
    if not math.isfinite(np.vdot(array, array)) and not np.isfinite(array).all():  # the first is quicker
        raise Diverged("the network holds NaN or infinity")
    return array


def _layers(model: keras.Layer) -> list[keras.Layer]:
    if type(model) is keras.Sequential:
        return [layer for part in model.layers for layer in _layers(part)]
    return [model]


def _is_plain_cnn_layer(layer: keras.Layer) -> bool:
    return type(layer) in CNN_LAYERS and (not hasattr(layer, "activation") or _has_known_activation(layer))


def _is_plain_dense(layer: keras.Layer) -> bool:
    return type(layer) is keras.layers.Dense and len(layer.weights) == 2 and _has_known_activation(layer)


def _has_known_activation(layer: keras.Layer) -> bool:
    return layer.activation in map(keras.activations.get, ACTIVATIONS)
