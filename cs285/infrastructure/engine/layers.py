"""The layers that scale a network's inputs. They are here because copying a network must know them."""

import numpy as np

from cs285.infrastructure.engine.backend import keras, tf
from cs285.infrastructure.environments.normalizers import LARGEST_SCALED_VALUE


class Columns(keras.layers.Layer):
    """Picks the entries of a flat input that `columns` lists, in its shape."""

    def __init__(self, columns: np.ndarray) -> None:
        super().__init__()
        self.columns = columns

    def call(self, ob_no: tf.Tensor) -> tf.Tensor:
        first, flat = int(self.columns.flat[0]), self.columns.ravel()
        is_one_run = np.array_equal(flat, first + np.arange(len(flat)))  # which is much quicker to copy
        picked = ob_no[:, first : first + len(flat)] if is_one_run else tf.gather(ob_no, flat, axis=1)
        return tf.reshape(picked, (-1, *self.columns.shape))


class BytesToUnit(keras.layers.Layer):
    """Keras's Rescaling makes one more pass over the pixels, to add an offset of zero."""

    def __init__(self, divisor: float) -> None:
        super().__init__()
        self.factor = 1 / divisor

    def call(self, pixels: tf.Tensor) -> tf.Tensor:
        return tf.cast(pixels, tf.float32) * self.factor


class SubtractBackground(keras.layers.Layer):
    """A ball is a few pixels among thousands that never change, and they drown its gradient."""

    def __init__(self, shape: tuple[int, ...], divisor: float) -> None:
        super().__init__()
        self.factor = 255 / 64 / divisor  # what is left is small, so it is magnified
        self.background = self.add_weight(shape, "zeros", trainable=False)

    def call(self, pixels: tf.Tensor) -> tf.Tensor:
        return (tf.cast(pixels, tf.float32) - self.background) * self.factor


class FrameDifferences(keras.layers.Layer):
    """Keeps the newest of the joined frames, and gives for each other how the next differs from it.

    Nothing is lost, but what moves now stands out from a scene that changes slowly, such as a wall of bricks.
    """

    def __init__(self, frames: int, channels: int, gain: float) -> None:
        super().__init__()
        mixing = gain * (np.eye(frames, k=-1) - np.eye(frames))
        mixing[-1, -1] = 1
        self.mixing = np.kron(mixing, np.eye(channels // frames)).astype(np.float32)

    def call(self, images: tf.Tensor) -> tf.Tensor:
        pixels = tf.reshape(images, (-1, len(self.mixing)))
        return tf.reshape(pixels @ self.mixing, (-1, *images.shape[1:]))


class Standardize(keras.layers.Layer):
    """(x - mean) / std, clipped. It is part of the network, so it is saved and frozen with it."""

    def __init__(self, std_o: np.ndarray, limit: float = LARGEST_SCALED_VALUE) -> None:
        super().__init__()
        self.limit = limit
        self.mean = self.add_weight(std_o.shape, "zeros", trainable=False)
        self.std = self.add_weight(std_o.shape, "ones", trainable=False)
        self.std.assign(std_o)

    def call(self, ob_no: tf.Tensor) -> tf.Tensor:
        return tf.clip_by_value((ob_no - self.mean) / self.std, -self.limit, self.limit)
