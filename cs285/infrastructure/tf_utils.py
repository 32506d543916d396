"""Keras network builders."""

import math
from collections.abc import Callable
from typing import Any

from cs285.configs import RunConfig
from cs285.configs.fields import CONV_STACKS, ConvStack, WeightInit
from cs285.errors import BadInput
from cs285.infrastructure.backend import keras, tf
from cs285.infrastructure.normalizers import LARGEST_SCALED_VALUE
from cs285.objectives.shapes import Tensor

# (input shape, number of outputs) -> a Keras model
NetworkBuilder = Callable[[tuple[int, ...], int], Any]


def build_mlp(
    input_size: int,
    output_size: int,
    n_layers: int,
    size: int,
    activation: str = "tanh",
    output_activation: str | None = None,
    *,
    init: WeightInit = "glorot",
    output_gain: float = 1.0,
) -> Any:
    """`n_layers` hidden layers of `size` units. `output_gain` scales an orthogonal output layer."""
    hidden = [keras.layers.Dense(size, activation, kernel_initializer=_hidden(init)) for _ in range(n_layers)]
    if output_activation or init == "glorot":
        output_init = _hidden(init)
    else:
        output_init = keras.initializers.Orthogonal(output_gain) if init == "orthogonal" else "zeros"
    output = keras.layers.Dense(output_size, output_activation, kernel_initializer=output_init)
    return keras.Sequential([keras.Input((input_size,)), *hidden, output])


def build_cnn(
    input_shape: tuple[int, ...],
    output_size: int,
    n_layers: int = 1,
    size: int = 512,
    activation: str = "relu",
    output_activation: str | None = None,
    *,
    convs: ConvStack = "nature",
    centered: bool = False,
    init: WeightInit = "glorot",
    output_gain: float = 1.0,
) -> Any:
    """Bytes / 255 (or, if `centered`, less a background), ReLU convolutions, then an MLP."""
    scaling = SubtractBackground(input_shape) if centered else BytesToUnit()
    model = keras.Sequential([keras.Input(input_shape, dtype="uint8"), scaling])
    for filters, kernel, stride in CONV_STACKS[convs]:
        padding = "valid" if min(model.output_shape[1:3]) >= kernel else "same"  # for small images
        model.add(
            keras.layers.Conv2D(
                filters, kernel, stride, padding, activation="relu", kernel_initializer=_hidden(init)
            )
        )
    model.add(keras.layers.Flatten())
    sizes = (model.output_shape[1], output_size, n_layers, size)
    model.add(build_mlp(*sizes, activation, output_activation, init=init, output_gain=output_gain))
    return model


def network_builder(params: RunConfig, **changes: Any) -> NetworkBuilder:
    """Builds what the settings describe: a CNN for images, else an MLP. `changes` go to that builder."""
    layers = dict(n_layers=params.n_layers, size=params.size, activation=params.activation)
    options: dict[str, Any] = layers | dict(init=params.weight_init) | changes

    def build(input_shape: tuple[int, ...], output_size: int) -> Any:
        if len(input_shape) == 3:
            return build_cnn(input_shape, output_size, convs=params.cnn, **options)
        return build_mlp(input_shape[0], output_size, **options)

    return build


def build_checked(builder: NetworkBuilder, input_shape: tuple[int, ...], output_size: int) -> Any:
    """Build a network, which may be a user's, and see that it gives what was asked for."""
    network = builder(input_shape, output_size)
    if not isinstance(network, keras.Model):
        raise BadInput(f"The network builder must return a Keras 3 model, not {type(network).__name__}.")
    dtype = "uint8" if len(input_shape) == 3 else "float32"
    shape = network(tf.zeros((1, *input_shape), dtype)).shape
    if tuple(shape)[1:] != (output_size,):
        raise BadInput(f"The network must give {output_size} outputs for each input, not {tuple(shape)[1:]}.")
    # They would never be in training mode, and a policy must act as it learns.
    for layer in network._flatten_layers():
        if isinstance(layer, keras.layers.Dropout | keras.layers.BatchNormalization):
            raise BadInput(f"The network cannot use {type(layer).__name__}. LayerNormalization works.")
    return network


def _hidden(init: WeightInit) -> Any:
    return keras.initializers.Orthogonal(math.sqrt(2)) if init == "orthogonal" else f"{init}_uniform"


class BytesToUnit(keras.layers.Layer):
    """Keras's Rescaling makes one more pass over the pixels, to add an offset of zero."""

    def call(self, pixels: Tensor) -> Tensor:
        return tf.cast(pixels, tf.float32) * (1 / 255)


class SubtractBackground(keras.layers.Layer):
    """A ball is a few pixels among thousands that never change, and they drown its gradient."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.background = self.add_weight(shape, "zeros", trainable=False)

    def call(self, pixels: Tensor) -> Tensor:
        return (tf.cast(pixels, tf.float32) - self.background) * (1 / 64)


class Standardize(keras.layers.Layer):
    """(x - mean) / std, clipped. It is part of the network, so it is saved and frozen with it."""

    limit = LARGEST_SCALED_VALUE

    def __init__(self, size: int) -> None:
        super().__init__()
        self.mean = self.add_weight((size,), "zeros", trainable=False)
        self.std = self.add_weight((size,), "ones", trainable=False)

    def call(self, ob_no: Tensor) -> Tensor:
        return tf.clip_by_value((ob_no - self.mean) / self.std, -self.limit, self.limit)

    def before(self, builder: NetworkBuilder) -> NetworkBuilder:
        return lambda shape, outputs: keras.Sequential([keras.Input(shape), self, builder(shape, outputs)])
