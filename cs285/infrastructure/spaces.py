"""Between an env's spaces and the arrays that networks read and write."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from gymnasium import spaces as gym_spaces
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space, Tuple

from cs285.configs.fields import Family
from cs285.errors import BadInput

SMALLEST_IMAGE_SIDE = 8


@dataclasses.dataclass(frozen=True)
class Spaces:
    """All that an agent knows of its env.

    A frame is one observation, encoded: an image as channels-last bytes, anything else as a flat
    float32 vector. A network's input is the last `history` frames, joined along the last axis.
    """

    observation: Space[Any]
    action: Space[Any]
    history: int = 1
    atari: bool = False

    def __post_init__(self) -> None:
        describe(self.observation)  # refuses what cannot be flattened to a fixed length
        if not (self.continuous or isinstance(self.action, Discrete | MultiDiscrete | MultiBinary)):
            raise BadInput(
                f"The action space {self.action} is not supported. Wrap the env so that its actions "
                "are Discrete, MultiDiscrete, MultiBinary or a Box of floats."
            )

    @classmethod
    def from_sizes(cls, ob_dim: int, ac_dim: int, discrete: bool) -> Self:
        action = Discrete(ac_dim) if discrete else Box(-np.inf, np.inf, (ac_dim,))
        return cls(Box(-np.inf, np.inf, (ob_dim,)), action)

    @property
    def continuous(self) -> bool:
        return isinstance(self.action, Box) and np.issubdtype(self.action.dtype, np.floating)

    @functools.cached_property
    def pixels(self) -> bool:
        space = self.observation
        return (
            isinstance(space, Box)
            and space.dtype == np.uint8
            and len(space.shape) in (2, 3)
            and min(as_image(space.low).shape[:2]) >= SMALLEST_IMAGE_SIDE
        )

    @property
    def family(self) -> Family:
        if self.pixels:
            return "atari" if self.atari else "pixels"
        return "continuous" if self.continuous else "discrete"

    @functools.cached_property
    def input_shape(self) -> tuple[int, ...]:
        if self.pixels:
            height, width, channels = as_image(np.empty(self.observation.shape or ())).shape
            return (height, width, channels * self.history)
        return (gym_spaces.flatdim(self.observation) * self.history,)

    @property
    def input_dtype(self) -> type:
        return np.uint8 if self.pixels else np.float32

    def to_frame(self, ob: Any) -> np.ndarray:
        """Always a new array, since some envs reuse theirs."""
        if self.pixels:
            return np.array(as_image(np.asarray(ob)), np.uint8)
        if type(self.observation) is Box:  # flatten's result, without its cost at every step
            return np.array(ob, np.float32).ravel()
        return np.array(gym_spaces.flatten(self.observation, ob), np.float32)

    def to_inputs(self, obs: Any) -> np.ndarray:
        """A batch of network inputs, from one observation or many, raw or already encoded."""
        raw_shape = self.observation.shape
        if raw_shape is None and not isinstance(obs, np.ndarray):  # a Tuple or a Dict
            observations = obs if isinstance(obs, list) else [obs]
            array = np.array([self.to_frame(ob) for ob in observations])
        else:
            array = np.asarray(obs)
        if array.shape[1:] == self.input_shape and array.shape != raw_shape:
            return array.astype(self.input_dtype, copy=False)
        if self.history == 1 and raw_shape in (array.shape, array.shape[1:]):
            return np.array([self.to_frame(ob) for ob in array.reshape(-1, *raw_shape)])
        if array.shape == self.input_shape:
            return array.astype(self.input_dtype)[None]
        frames = f"{self.history} frames of " if self.history > 1 else ""
        raise BadInput(
            f"Observations of shape {array.shape} do not fit this agent, which takes {frames}"
            f"{self.observation}: one, or a batch of them."
        )

    @functools.cached_property
    def to_env_action(self) -> Callable[[Any], Any]:
        """Turns one of a policy's actions (flat, counted from 0, unbounded) into a valid one."""
        return self._action_converter(batch=())

    def to_env_actions(self, ac_na: np.ndarray) -> np.ndarray:
        return self._action_converter(batch=(len(ac_na),))(ac_na)

    def _action_converter(self, batch: tuple[int, ...]) -> Callable[[Any], Any]:
        space: Any = self.action
        shape, dtype = batch + space.shape, space.dtype
        if isinstance(space, Discrete):
            start, whole = int(space.start), np.int64 if batch else int
            return lambda ac: whole(ac) + start
        if isinstance(space, Box):
            low, high = space.low, space.high
            return lambda ac: np.minimum(np.maximum(ac.reshape(shape), low), high, dtype=dtype)
        return lambda ac: (ac.reshape(shape) + getattr(space, "start", 0)).astype(dtype)

    def to_action_batch(self, acs: Any, rows: int) -> np.ndarray:
        """A policy's actions for `rows` steps, in the shape that cannot broadcast in a log-probability."""
        array = np.asarray(acs, np.float32 if self.continuous else np.int32)
        shape = (rows,) if isinstance(self.action, Discrete) else (rows, math.prod(self.action.shape or ()))
        if array.shape[:1] != (rows,) or array.size != math.prod(shape):
            raise BadInput(f"Expected actions of shape {shape}, one for each observation, not {array.shape}.")
        return array.reshape(shape)

    def check_fits(self, other: "Spaces") -> None:
        """Refuse an env that a policy for these spaces cannot act in. Bounds may differ."""

        def sizes(spaces: Spaces) -> tuple[Any, ...]:
            action = spaces.action
            options = np.ravel(getattr(action, "nvec", getattr(action, "n", ()))).tolist()
            return spaces.input_shape, type(action), action.shape, options

        if sizes(self) != sizes(other):
            raise BadInput(
                f"The saved policy takes observations of shape {self.input_shape} and acts in {self.action}, "
                f"but this env has {other.input_shape} and {other.action}."
            )

    def description(self) -> dict[str, Any]:
        observation, action = describe(self.observation), describe(self.action)
        return {"observation": observation, "action": action, "history": self.history, "atari": self.atari}

    @classmethod
    def from_description(cls, saved: dict[str, Any]) -> Self:
        return cls(rebuild(saved["observation"]), rebuild(saved["action"]), saved["history"], saved["atari"])


def as_image(array: np.ndarray) -> np.ndarray:
    if array.ndim == 2:
        return array[:, :, None]
    return array.transpose(1, 2, 0) if is_channels_first(array.shape) else array


def is_channels_first(shape: tuple[int, ...]) -> bool:
    return shape[0] < SMALLEST_IMAGE_SIDE <= shape[2]


def describe(space: Space[Any]) -> dict[str, Any]:
    """A space as plain data, so that a checkpoint needs no pickle."""
    match space:
        case Box():
            return {"kind": "Box", "low": space.low, "high": space.high}
        case Discrete():
            return {"kind": "Discrete", "n": int(space.n), "start": int(space.start)}
        case MultiDiscrete():
            return {"kind": "MultiDiscrete", "nvec": space.nvec, "start": space.start.astype(space.dtype)}
        case MultiBinary():
            return {"kind": "MultiBinary", "n": space.n}
        case Tuple():
            return {"kind": "Tuple", "parts": [describe(part) for part in space.spaces]}
        case Dict():
            return {"kind": "Dict", "parts": [[key, describe(part)] for key, part in space.spaces.items()]}
    raise BadInput(
        f"The observation space {space} is not supported. Wrap the env so that its observations are "
        "made of Box, Discrete, MultiDiscrete, MultiBinary, Tuple and Dict."
    )


def rebuild(saved: dict[str, Any]) -> Space[Any]:
    match saved["kind"]:
        case "Box":
            return Box(saved["low"], saved["high"], dtype=saved["low"].dtype)
        case "Discrete":
            return Discrete(saved["n"], start=saved["start"])
        case "MultiDiscrete":
            return MultiDiscrete(saved["nvec"], saved["start"].dtype, start=saved["start"])
        case "MultiBinary":
            return MultiBinary(saved["n"])
        case "Tuple":
            return Tuple([rebuild(part) for part in saved["parts"]])
    return Dict([(key, rebuild(part)) for key, part in saved["parts"]])
