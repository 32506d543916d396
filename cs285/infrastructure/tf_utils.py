"""Building Keras networks, and taking a gradient step on one."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cs285.configs import RunConfig
from cs285.configs.fields import CONV_STACKS, ConvStack, WeightInit
from cs285.errors import BadInput
from cs285.infrastructure.engine import Adam, keras, private, tf
from cs285.infrastructure.engine.layers import (
    BytesToUnit,
    Columns,
    FrameDifferences,
    Standardize,
    SubtractBackground,
)
from cs285.infrastructure.environments.spaces import Spaces
from cs285.objectives.masks import masked

NetworkBuilder = Callable[[tuple[int, ...], int], keras.Model]  # from the input's shape and the output's size
Variables = Sequence[keras.Variable]
TRAINING_MODE_LAYERS = ("Dropout", "BatchNormalization", "GaussianNoise", "SpectralNormalization", "Random")
CONTRAST_OF_MOTION = 16  # what the network is given for a pixel that turns from black to white


def adam(variables: Variables, learning_rate: float, epsilon: float = 1e-8) -> Adam:
    """Built at once, so that a checkpoint can hold its moments before the first step."""
    optimizer = Adam(learning_rate, epsilon=epsilon)
    optimizer.build(variables)
    return optimizer


def minimize(
    optimizer: keras.Optimizer,
    loss: tf.Tensor,
    variables: Variables,
    max_norm: float | None = None,
    *,
    tape: tf.GradientTape,
) -> None:
    """One step down the loss that `tape` has recorded, with the whole gradient scaled down to `max_norm`."""
    gradients = _gradients(tape, loss, variables)
    optimizer.apply(tf.clip_by_global_norm(gradients, max_norm)[0] if max_norm else gradients, variables)


def minimize_and_clip(
    optimizer: keras.Optimizer,
    objective: tf.Tensor | Callable[[], tf.Tensor],
    var_list: Variables,
    clip_val: float = 10,
    *,
    tape: tf.GradientTape | None = None,
) -> None:
    """As `minimize`, clipping each variable's gradient alone. Without a tape, give the loss as a function."""
    if tape is None:
        if not callable(objective):
            raise TypeError("minimize_and_clip needs the tape that recorded this loss. Add tape=tape.")
        with tf.GradientTape() as tape:
            objective = objective()
    # For one tensor this is tf.clip_by_norm, in half the passes over it.
    clipped = [tf.clip_by_global_norm([g], clip_val)[0][0] for g in _gradients(tape, objective, var_list)]
    optimizer.apply(clipped, var_list)


def _gradients(tape: tf.GradientTape, loss: tf.Tensor, variables: Variables) -> list[tf.Tensor]:
    """As if the penalties of a network's own regularisers were part of the loss."""
    gradients = list(tape.gradient(loss, variables))
    if any(gradient is None for gradient in gradients):  # Keras would only warn, and not learn
        raise ValueError(
            "Some weights have no gradient: the loss does not depend on them through TensorFlow."
        )
    for i, variable in enumerate(variables):
        if getattr(variable, "regularizer", None):
            with tf.GradientTape() as own_tape:
                penalty = variable.regularizer(variable)
            gradients[i] = tf.convert_to_tensor(gradients[i]) + own_tape.gradient(penalty, variable)
    return gradients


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
    layer_norm: bool = False,
) -> keras.Model:
    """`n_layers` hidden layers of `size` units. `output_gain` scales an orthogonal output layer."""
    initializers = [_hidden(init) for _ in range(n_layers)]
    if output_activation or init == "glorot":
        initializers.append(_hidden(init))
    else:
        initializers.append(keras.initializers.Orthogonal(output_gain) if init == "orthogonal" else "zeros")
    sizes = (input_size, output_size, n_layers, size)
    if not layer_norm:
        return dense_network(*sizes, activation, output_activation, initializers)
    *hidden, output = dense_network(*sizes, None, output_activation, initializers).layers
    layers = [keras.Input((input_size,))]
    for dense in hidden:
        norm = keras.layers.LayerNormalization(center=False, scale=False)
        layers += [dense, norm, keras.layers.Activation(activation)]
    return keras.Sequential([*layers, output])


def dense_network(
    input_size: int,
    output_size: int,
    n_layers: int,
    size: int,
    activation: str | None,
    output_activation: str | None,
    initializers: Sequence[keras.Initializer | str],
) -> keras.Sequential:
    """A `keras.Input`, then `n_layers` hidden `keras.layers.Dense` of `size` units, then an output layer.

    `initializers` has each layer's `kernel_initializer` in turn, so its last is the output layer's.
    """
    # task: mlp
    hidden = [
        keras.layers.Dense(size, activation, kernel_initializer=each) for each in initializers[:n_layers]
    ]
    output = keras.layers.Dense(output_size, output_activation, kernel_initializer=initializers[-1])
    return keras.Sequential([keras.Input((input_size,)), *hidden, output])
    # end task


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
    differenced_frames: int = 1,
    divisor: float = 255,
    padded: bool = True,
    dtype: str = "uint8",
    init: WeightInit = "glorot",
    output_gain: float = 1.0,
) -> keras.Model:
    """Pixels / `divisor` (or, if `centered`, less a background), ReLU convolutions, then an MLP."""
    scaling = SubtractBackground(input_shape, divisor) if centered else BytesToUnit(divisor)
    model = keras.Sequential([keras.Input(input_shape, dtype=dtype), scaling])
    if differenced_frames > 1:
        gain = CONTRAST_OF_MOTION / divisor / scaling.factor
        model.add(FrameDifferences(differenced_frames, input_shape[-1], gain))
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


def build_mixed(
    spaces: Spaces, output_size: int, convolutions: dict[str, Any], size: int, **layers: Any
) -> keras.Model:
    """A CNN gives `size` features of each image, and an MLP reads those together with the other numbers."""
    inputs = keras.Input(spaces.input_shape)
    features = [Columns(spaces.other_columns)(inputs)] if len(spaces.other_columns) else []
    for image in spaces.inner_images:
        scaled = dict(divisor=1, dtype="float32", init=layers["init"])
        cnn = build_cnn(image.shape, size, 0, output_activation="relu", **convolutions | scaled)
        features.append(cnn(Columns(image)(inputs)))
    joined = keras.layers.Concatenate()(features)
    return keras.Model(inputs, build_mlp(joined.shape[1], output_size, size=size, **layers)(joined))


def network_builder(params: RunConfig, spaces: Spaces | None = None, **changes: Any) -> NetworkBuilder:
    """Builds what the settings describe: a CNN for each image, and an MLP. `changes` go to that builder."""
    convolutions = dict(convs=params.cnn, padded=params.pad_images, centered=changes.pop("centered", False))
    convolutions["differenced_frames"] = params.frame_history_len if params.frame_differences else 1
    is_scaled = changes.pop("normalize_observations", getattr(params, "normalize_observations", False))
    layers = dict(n_layers=params.n_layers, size=params.size, activation=params.activation)
    options: dict[str, Any] = layers | dict(init=params.weight_init) | changes
    if spaces and spaces.image_axes:
        convolutions |= dict(divisor=float(spaces.divisors[0]), dtype=np.dtype(spaces.input_dtype).name)

    def build(input_shape: tuple[int, ...], output_size: int) -> keras.Model:
        if spaces and spaces.mask_size and input_shape == spaces.input_shape:
            return _behind_masks(build(spaces.unmasked.input_shape, output_size), spaces)
        if len(input_shape) == 3:
            return build_cnn(input_shape, output_size, **convolutions | options)
        if spaces and spaces.inner_images and input_shape == spaces.unmasked.input_shape:
            model = build_mixed(spaces.unmasked, output_size, convolutions, **options)
        else:
            model = build_mlp(input_shape[0], output_size, **options)
        if not spaces or (spaces.divisors == 1).all() or is_scaled:
            return model
        divisors = np.ones(input_shape)  # a critic's input may go on with an action
        divisors[: len(spaces.divisors)] = spaces.divisors
        return keras.Sequential([keras.Input(input_shape), Standardize(divisors, math.inf), model])

    return build


def q_network_builder(
    params: RunConfig, spaces: Spaces, own: NetworkBuilder | None, scaling: keras.Layer | None, **changes: Any
) -> Callable[[], keras.Model]:
    """Builds networks from [observations, continuous actions] to [N, 1].

    A vector is joined with the action at once. Images first become `size` features, for an MLP to read.
    """

    def build() -> keras.Model:
        ob_no = keras.Input(spaces.input_shape, dtype=np.dtype(spaces.input_dtype).name)
        ac_na = keras.Input((math.prod(spaces.action.shape or ()),))
        features = scaling(ob_no) if scaling else ob_no
        mlp = own or network_builder(params, spaces, **changes)
        if spaces.pixels:
            encoder = own or network_builder(params, spaces, n_layers=0, output_activation="tanh")
            features = encoder(spaces.input_shape, params.size)(features)
            mlp = network_builder(params, **changes)
        joined = keras.layers.Concatenate()([features, ac_na])
        return keras.Model([ob_no, ac_na], mlp(joined.shape[1:], 1)(joined))

    return build


def _behind_masks(network: keras.Model, spaces: Spaces) -> keras.Model:
    inputs = keras.Input(spaces.input_shape, dtype=np.dtype(spaces.input_dtype).name)
    return keras.Sequential([inputs, Columns(spaces.seen_columns), network])


def only_allowed(outputs_na: tf.Tensor, ob_no: tf.Tensor, spaces: Spaces) -> tf.Tensor:
    """Logits or Q-values under the action masks that the observations end in, if the env gives any."""
    if not spaces.mask_size:
        return outputs_na
    return masked(outputs_na, tf.cast(ob_no[:, -spaces.mask_size :], tf.float32))


def build_checked(builder: NetworkBuilder, spaces: Spaces, output_size: int) -> keras.Model:
    """Build a network, which may be a user's, and see that it gives what was asked for."""
    network = builder(spaces.unmasked.input_shape, output_size)
    if not isinstance(network, keras.Model):
        raise BadInput(f"The network builder must return a Keras 3 model, not {type(network).__name__}.")
    outputs = network(tf.zeros((1, *spaces.unmasked.input_shape), spaces.input_dtype))
    if tuple(outputs.shape)[1:] != (output_size,):
        raise BadInput(
            f"The network must give {output_size} outputs for each input, not {tuple(outputs.shape)[1:]}."
        )
    if outputs.dtype != tf.float32:
        raise BadInput(f"The network must give float32 outputs, not {outputs.dtype.name}.")
    return _behind_masks(network, spaces) if spaces.mask_size else network


def check_trainable(network: keras.Model, takes_gradient_steps: bool = True) -> None:
    """Refuse the parts of a Keras model that training would silently leave out."""
    for layer, adds_loss in private.layers_of(network):
        name, rate = type(layer).__name__, getattr(layer, "dropout", 0)
        # These work only in training mode, which is never on: a policy must act as it learns.
        if (isinstance(rate, float) and rate > 0) or _needs_training_mode(layer):
            raise BadInput(
                f"The network cannot use {name}, which needs a training mode. LayerNormalization works."
            )
        if layer.activity_regularizer or adds_loss:
            raise BadInput(f"The network's {name} has a loss on its outputs. Regularise its weights instead.")
    if not takes_gradient_steps and any(v.regularizer or v.constraint for v in network.trainable_variables):
        raise BadInput("TRPO's policy step cannot take a network with regularisers or constraints.")


def _needs_training_mode(layer: keras.Layer) -> bool:
    stock = (kind.__name__ for kind in type(layer).__mro__ if kind.__module__.startswith("keras."))
    return any(word in name for name in stock for word in TRAINING_MODE_LAYERS)


def _hidden(init: WeightInit) -> keras.Initializer | str:
    return keras.initializers.Orthogonal(math.sqrt(2)) if init == "orthogonal" else f"{init}_uniform"
