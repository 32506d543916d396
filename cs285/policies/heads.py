"""Heads turn a network's outputs into a distribution over actions.

A distribution's parameters are one [N, P] array, so that an old policy's can be stored and compared.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium.spaces import Discrete, MultiBinary, MultiDiscrete, Space

from cs285.errors import BadInput
from cs285.infrastructure.collecting import snapshots
from cs285.infrastructure.engine.backend import keras, tf
from cs285.infrastructure.engine.copying import NetworkCopier, read
from cs285.infrastructure.environments.spaces import bounded_entries
from cs285.objectives.shapes import Tensor

import tensorflow_probability as tfp  # isort: skip  (after the backend, which quietens TensorFlow)

tfd = tfp.distributions
Network = Callable[[np.ndarray], np.ndarray]


class Head(keras.layers.Layer):
    num_outputs: int

    def parameters(self, outputs: Tensor) -> Tensor:
        """From the network's first `num_outputs` outputs; a shared critic may own one more."""
        return outputs[:, : self.num_outputs]

    def distribution(self, parameters_np: Tensor) -> Any:
        """A TFP distribution whose `log_prob`, `entropy` and `kl_divergence` are [N]."""
        raise NotImplementedError

    def snapshot(self, network: Network) -> snapshots.Snapshot:
        raise NotImplementedError


class CategoricalHead(Head):
    def __init__(self, num_actions: int) -> None:
        super().__init__()
        self.num_outputs = num_actions

    def distribution(self, parameters_np: Tensor) -> Any:
        return tfd.Categorical(logits=parameters_np)

    def snapshot(self, network: Network) -> snapshots.Snapshot:
        return snapshots.Categorical(network, self.num_outputs)


class MultiCategoricalHead(Head):
    """Several independent choices. Padding their logits to one width lets one distribution hold all."""

    def __init__(self, options_k: np.ndarray) -> None:
        super().__init__()
        self.num_outputs = int(options_k.sum())
        option_m, first_k = np.arange(options_k.max()), np.cumsum(options_k) - options_k
        exists_km = option_m < options_k[:, None]
        self.columns_km = np.where(exists_km, first_k[:, None] + option_m, 0)
        self.padding_km = np.where(exists_km, 0, -1e9).astype(np.float32)

    def distribution(self, parameters_np: Tensor) -> Any:
        logits = tf.gather(parameters_np, self.columns_km, axis=1) + self.padding_km
        return tfd.Independent(tfd.Categorical(logits=logits), 1)

    def snapshot(self, network: Network) -> snapshots.Snapshot:
        return snapshots.MultiCategorical(network, self.columns_km, self.padding_km)


class NormalHead(Head):
    """A diagonal Gaussian, whose parameters are the means and then the standard deviations."""

    def __init__(self, space: Any, scaled: bool) -> None:
        super().__init__()
        low, high = space.low.ravel(), space.high.ravel()
        scaled_a = scaled & bounded_entries(space) & (high > low)
        low, high = (
            np.where(scaled_a, low, -1).astype(np.float32),
            np.where(scaled_a, high, 1).astype(np.float32),
        )
        self.ac_dim, self.center, self.scale = len(low), high / 2 + low / 2, high / 2 - low / 2

    def distribution(self, parameters_np: Tensor) -> Any:
        return tfd.Independent(tfd.Normal(*tf.split(parameters_np, 2, axis=1)), 1)


class GaussianHead(NormalHead):
    """The network gives the mean. The spread is learnt too, but is the same in every state."""

    def __init__(self, space: Any, scaled: bool = False, log_std_init: float = 0.0) -> None:
        super().__init__(space, scaled)
        self.num_outputs = self.ac_dim
        self.logstd = self.add_weight((self.ac_dim,), keras.initializers.Constant(log_std_init))

    def parameters(self, outputs: Tensor) -> Tensor:
        mean_na = self.center + self.scale * super().parameters(outputs)
        return tf.concat([mean_na, tf.ones_like(mean_na) * (self.scale * tf.exp(self.logstd))], axis=1)

    def snapshot(self, network: Network) -> snapshots.Snapshot:
        return snapshots.Gaussian(network, self.center, self.scale, self.scale * np.exp(read(self.logstd)))


class StateDependentHead(NormalHead):
    """The network gives the spread as well, and tanh keeps the mean within the action bounds."""

    def __init__(self, space: Any) -> None:
        if not bounded_entries(space).all():
            raise BadInput(f"--gaussian_head state_dependent needs bounded actions, not {space}.")
        super().__init__(space, scaled=True)
        self.num_outputs = 2 * self.ac_dim

    def parameters(self, outputs: Tensor) -> Tensor:
        mean_na, std_na = tf.split(super().parameters(outputs), 2, axis=1)
        mean_na = self.center + self.scale * tf.tanh(mean_na)
        return tf.concat([mean_na, tf.nn.softplus(std_na) + snapshots.MIN_STD], axis=1)

    def snapshot(self, network: Network) -> snapshots.Snapshot:
        return snapshots.StateDependentGaussian(network, self.center, self.scale)


class SDEHead(NormalHead):
    """gSDE (Raffin et al., 2021). The network stops at its last hidden layer, h.

    The noise is h W, for a Gaussian matrix W that is held for several steps, so exploration is
    smooth. Averaged over W, an action is Gaussian with the variance h^2 std^2.
    """

    def __init__(
        self, space: Any, scaled: bool, log_std_init: float, features: int, redraw_every: int
    ) -> None:
        super().__init__(space, scaled)
        self.num_outputs, self.redraw_every = features, redraw_every
        self.mean_layer = keras.layers.Dense(
            self.ac_dim, kernel_initializer=keras.initializers.Orthogonal(0.01)
        )
        self.mean_layer.build((None, features))
        self.logstd = self.add_weight((features, self.ac_dim), keras.initializers.Constant(log_std_init))
        self._freeze_mean_layer = NetworkCopier(self.mean_layer)

    def parameters(self, outputs: Tensor) -> Tensor:
        features_nh = super().parameters(outputs)
        # The features should serve the mean, not shrink to lower the noise.
        variance_na = tf.square(tf.stop_gradient(features_nh)) @ tf.exp(2 * self.logstd)
        std_na = self.scale * tf.sqrt(variance_na + snapshots.SDE_MIN_VARIANCE)
        return tf.concat([self.center + self.scale * self.mean_layer(features_nh), std_na], axis=1)

    def snapshot(self, network: Network) -> snapshots.Snapshot:
        mean_layer, std_ha = self._freeze_mean_layer(), np.exp(read(self.logstd))
        return snapshots.SmoothGaussian(
            network, self.center, self.scale, mean_layer, std_ha, self.redraw_every
        )


def default_head(space: Space[Any]) -> Head:
    if isinstance(space, Discrete):
        return CategoricalHead(int(space.n))
    if isinstance(space, MultiDiscrete):
        return MultiCategoricalHead(space.nvec.ravel().astype(int))
    if isinstance(space, MultiBinary):
        return MultiCategoricalHead(np.full(math.prod(space.shape), 2))
    return GaussianHead(space)
