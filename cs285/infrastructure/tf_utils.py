"""Keras network builders."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from cs285.configs import RunConfig
from cs285.configs.fields import CONV_STACKS, ConvStack, WeightInit
from cs285.errors import BadInput
from cs285.infrastructure.engine.backend import keras, tf
from cs285.infrastructure.environments.normalizers import LARGEST_SCALED_VALUE
from cs285.infrastructure.environments.spaces import Spaces
from cs285.objectives.shapes import Tensor

# (input shape, number of outputs) -> a Keras model
NetworkBuilder = Callable[[tuple[int, ...], int], Any]
TRAINING_MODE_LAYERS = ("Dropout", "BatchNormalization", "GaussianNoise", "SpectralNormalization", "Random")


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
    divisor: float = 255,
    padded: bool = True,
    dtype: str = "uint8",
    init: WeightInit = "glorot",
    output_gain: float = 1.0,
) -> Any:
    """Pixels / `divisor` (or, if `centered`, less a background), ReLU convolutions, then an MLP."""
    scaling = SubtractBackground(input_shape, divisor) if centered else BytesToUnit(divisor)
    model = keras.Sequential([keras.Input(input_shape, dtype=dtype), scaling])
    for filters, kernel, stride in CONV_STACKS[convs]:
        sides = model.output_shape[1:3]
        misses_edge = padded and any((side - kernel) % stride for side in sides)
        padding = "same" if min(sides) < kernel or misses_edge else "valid"
        model.add(
            keras.layers.Conv2D(
                filters, kernel, stride, padding, activation="relu", kernel_initializer=_hidden(init)
            )
        )
    model.add(keras.layers.Flatten())
    sizes = (model.output_shape[1], output_size, n_layers, size)
    model.add(build_mlp(*sizes, activation, output_activation, init=init, output_gain=output_gain))
    return model


def network_builder(params: RunConfig, spaces: Spaces | None = None, **changes: Any) -> NetworkBuilder:
    """Builds what the settings describe: a CNN for images, else an MLP. `changes` go to that builder."""
    layers = dict(n_layers=params.n_layers, size=params.size, activation=params.activation)
    options: dict[str, Any] = layers | dict(init=params.weight_init) | changes
    if spaces and spaces.pixels:
        options |= dict(divisor=float(spaces.divisors[0]), dtype=np.dtype(spaces.input_dtype).name)

    def build(input_shape: tuple[int, ...], output_size: int) -> Any:
        if len(input_shape) == 3:
            return build_cnn(input_shape, output_size, convs=params.cnn, padded=params.pad_images, **options)
        mlp = build_mlp(input_shape[0], output_size, **options)
        if not spaces or (spaces.divisors == 1).all() or getattr(params, "normalize_observations", False):
            return mlp
        return keras.Sequential([keras.Input(input_shape), Standardize(spaces.divisors, math.inf), mlp])

    return build


def build_checked(builder: NetworkBuilder, spaces: Spaces, output_size: int) -> Any:
    """Build a network, which may be a user's, and see that it gives what was asked for."""
    network = builder(spaces.input_shape, output_size)
    if not isinstance(network, keras.Model):
        raise BadInput(f"The network builder must return a Keras 3 model, not {type(network).__name__}.")
    outputs = network(tf.zeros((1, *spaces.input_shape), spaces.input_dtype))
    if tuple(outputs.shape)[1:] != (output_size,):
        raise BadInput(
            f"The network must give {output_size} outputs for each input, not {tuple(outputs.shape)[1:]}."
        )
    if outputs.dtype != tf.float32:
        raise BadInput(f"The network must give float32 outputs, not {outputs.dtype.name}.")
    return network


def check_trainable(network: Any, takes_gradient_steps: bool = True) -> None:
    """Refuse the parts of a Keras model that training would silently leave out."""
    for layer in network._flatten_layers():
        name, rate = type(layer).__name__, getattr(layer, "dropout", 0)
        # These work only in training mode, which is never on: a policy must act as it learns.
        if (isinstance(rate, float) and rate > 0) or _needs_training_mode(layer):
            raise BadInput(
                f"The network cannot use {name}, which needs a training mode. LayerNormalization works."
            )
        if layer.activity_regularizer or layer._losses:
            raise BadInput(f"The network's {name} has a loss on its outputs. Regularise its weights instead.")
    if not takes_gradient_steps and any(v.regularizer or v.constraint for v in network.trainable_variables):
        raise BadInput("TRPO's policy step cannot take a network with regularisers or constraints.")


def _needs_training_mode(layer: Any) -> bool:
    stock = (kind.__name__ for kind in type(layer).__mro__ if kind.__module__.startswith("keras."))
    return any(word in name for name in stock for word in TRAINING_MODE_LAYERS)


def _hidden(init: WeightInit) -> Any:
    return keras.initializers.Orthogonal(math.sqrt(2)) if init == "orthogonal" else f"{init}_uniform"


class BytesToUnit(keras.layers.Layer):
    """Keras's Rescaling makes one more pass over the pixels, to add an offset of zero."""

    def __init__(self, divisor: float) -> None:
        super().__init__()
        self.divisor = divisor

    def call(self, pixels: Tensor) -> Tensor:
        return tf.cast(pixels, tf.float32) * (1 / self.divisor)


class SubtractBackground(keras.layers.Layer):
    """A ball is a few pixels among thousands that never change, and they drown its gradient."""

    def __init__(self, shape: tuple[int, ...], divisor: float) -> None:
        super().__init__()
        self.factor = 255 / 64 / divisor  # what is left is small, so it is magnified
        self.background = self.add_weight(shape, "zeros", trainable=False)

    def call(self, pixels: Tensor) -> Tensor:
        return (tf.cast(pixels, tf.float32) - self.background) * self.factor


class Standardize(keras.layers.Layer):
    """(x - mean) / std, clipped. It is part of the network, so it is saved and frozen with it."""

    def __init__(self, std_o: np.ndarray, limit: float = LARGEST_SCALED_VALUE) -> None:
        super().__init__()
        self.limit = limit
        self.mean = self.add_weight(std_o.shape, "zeros", trainable=False)
        self.std = self.add_weight(std_o.shape, "ones", trainable=False)
        self.std.assign(std_o)

    def call(self, ob_no: Tensor) -> Tensor:
        return tf.clip_by_value((ob_no - self.mean) / self.std, -self.limit, self.limit)

    def before(self, builder: NetworkBuilder) -> NetworkBuilder:
        return lambda shape, outputs: keras.Sequential([keras.Input(shape), self, builder(shape, outputs)])
