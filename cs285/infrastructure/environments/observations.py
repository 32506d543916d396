"""Reading an observation: as an image or as a flat vector, on which axes, and at what scale."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, Space, Tuple, flatdim, flatten

from cs285.configs import RunConfig
from cs285.configs.fields import VIEW_SETTINGS, Channels, NetworkType
from cs285.objectives.shapes import Array

SMALLEST_IMAGE_SIDE = 8


class View(NamedTuple):
    """The settings that say how an agent reads its observations."""

    frame_history_len: int = 1
    network_type: NetworkType = "auto"
    channels: Channels = "auto"
    observation_scale: float | None = None
    halve_images: bool = False
    masks: bool = False  # no setting: whether the env was found to give action masks, and they are used

    @classmethod
    def of(cls, params: RunConfig, masks: bool = False) -> Self:
        return cls(**{name: getattr(params, name) for name in VIEW_SETTINGS}, masks=masks)


def image_axes(space: Space[Any], view: View) -> tuple[int, ...] | None:
    """The axes in the order height, width, channels. None if the observation is not read as an image."""
    shape = space.shape or ()
    if view.network_type == "mlp":
        return None
    if not isinstance(space, Box | MultiBinary) or len(shape) < 2:
        return None
    height = len(shape) - (2 if len(shape) == 2 or _has_channels_first(shape, view.channels) else 3)
    is_image = space.dtype == np.uint8 and min(shape[height : height + 2]) >= SMALLEST_IMAGE_SIDE
    if not is_image and view.network_type == "auto":
        return None
    return (height, height + 1, *(axis for axis in range(len(shape)) if axis - height not in (0, 1)))


def halved(image: Array) -> Array:
    """The mean of each 2x2 block of floats [..., H, W, C]. An odd last row or column is left out."""
    rows = image[..., :-1:2, :, :] + image[..., 1::2, :, :]
    return (rows[..., :-1:2, :] + rows[..., 1::2, :]) / 4


def inner_images(space: Space[Any], view: View) -> list[np.ndarray]:
    """For each image in a Tuple or Dict, where its pixels lie among the flattened frames: [H, W, C]."""
    images, start, width = [], 0, flatdim(space)
    for part in parts_of(space) if isinstance(space, Dict | Tuple) else ():
        if axes := image_axes(part, view):
            columns = start + np.arange(flatdim(part)).reshape(part.shape or ()).transpose(axes)
            images.append(in_each_frame(columns.reshape(*columns.shape[:2], -1), width, view))
        start += flatdim(part)
    return images


def in_each_frame(columns: np.ndarray, width: int, view: View) -> np.ndarray:
    """The same columns of each joined frame, oldest first."""
    return np.concatenate([columns + k * width for k in range(view.frame_history_len)], axis=-1)


def _has_channels_first(shape: tuple[int, ...], channels: Channels) -> bool:
    """Two equal sides are the height and the width. Failing that, the shorter end is the channels."""
    first, middle, last = shape[-3:]
    return channels == "first" if channels != "auto" else first != middle and (middle == last or first < last)


def parts_of(space: Space[Any]) -> list[Space[Any]]:
    """The spaces inside Tuples and Dicts, in the order in which they are flattened."""
    if isinstance(space, Dict | Tuple):
        parts = space.spaces.values() if isinstance(space, Dict) else space.spaces
        return [leaf for part in parts for leaf in parts_of(part)]
    return [space]


def holds_bytes(space: Space[Any]) -> bool:
    """Bytes, or a picture from 0 to 255 in some other type. Raw, either would saturate a network."""
    if not isinstance(space, Box):
        return False
    return space.dtype == np.uint8 or bool(
        len(space.shape) > 1 and (space.high == 255).all() and not space.low.any()
    )


def divisors(space: Space[Any], scale: float | None) -> np.ndarray:
    """What each entry of the flattened observation is divided by."""

    def of(part: Any) -> np.ndarray | float:
        if not holds_bytes(part):
            return 1
        return scale or np.maximum(part.high if part.high.ndim == 1 else part.high.max(), 1)

    return np.concatenate([np.full(flatdim(part), of(part), np.float32) for part in parts_of(space)])


def as_bytes(space: Any, ob: Any, highest: int = 255) -> np.ndarray:
    """A plain cast would turn 0.5 into 0 and 256 into 0, and say nothing."""
    array = np.asarray(ob)
    if array.dtype == np.uint8 and (highest == 255 or array.max() <= highest):
        return array
    if not ((array >= 0) & (array <= highest) & (array == np.floor(array))).all():
        raise ValueError(f"it has values from {array.min()} to {array.max()}, not whole numbers of {space}")
    return array.astype(np.uint8)


def as_vector(space: Space[Any], ob: Any) -> np.ndarray:
    """Gymnasium's `flatten`, but in float32, and refusing what it would silently change."""
    if isinstance(space, Dict):
        return np.concatenate([as_vector(part, ob[key]) for key, part in space.spaces.items()])
    if isinstance(space, Tuple):
        return np.concatenate([as_vector(part, x) for part, x in zip(space.spaces, ob, strict=True)])
    array = np.asarray(ob)
    if array.size != math.prod(space.shape or ()):
        raise ValueError(f"it has the shape {array.shape}, not that of {space}")
    if isinstance(space, Box | MultiBinary):
        if isinstance(space, Box) and space.dtype == np.uint8:
            array = as_bytes(space, array, int(space.high.max()))
        return np.array(array, np.float32).ravel()
    if isinstance(space, Discrete) and (index := array.item() - int(space.start)) in range(space.n):
        return np.eye(1, space.n, int(index), np.float32)[0]  # the commonest case, at a tenth of the cost
    counted: Any = space
    index = array.reshape(counted.shape) - counted.start
    if not (
        (index >= 0) & (index < getattr(counted, "nvec", getattr(counted, "n", 0))) & (index % 1 == 0)
    ).all():
        raise ValueError(f"{ob} is not one of {space}")
    return np.array(flatten(space, (index + counted.start).astype(counted.dtype)), np.float32)
