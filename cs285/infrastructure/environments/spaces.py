"""Between an env's spaces and the arrays that networks read and write."""

import dataclasses
import functools
import json
import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from gymnasium import spaces as gym_spaces
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Space, Tuple

from cs285.configs.families import Family
from cs285.errors import BadInput
from cs285.infrastructure.environments.observations import View, as_bytes, as_vector, divisors, image_axes

NO_BOUND = 1e18  # its square is beyond float32


@dataclasses.dataclass(frozen=True)
class Spaces:
    """All that an agent knows of its env.

    A frame is one observation, encoded: an image with its channels last, anything else as a flat
    float32 vector. A network's input is the last `history` frames, joined along the last axis.
    """

    observation: Space[Any]
    action: Space[Any]
    view: View = View()  # noqa: RUF009 (a tuple)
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

    @property
    def history(self) -> int:
        return self.view.frame_history_len

    @functools.cached_property
    def image_axes(self) -> tuple[int, ...] | None:
        return image_axes(self.observation, self.view)

    @property
    def pixels(self) -> bool:
        return self.image_axes is not None

    @functools.cached_property
    def divisors(self) -> np.ndarray:
        """What the stock networks divide their inputs by: one number for an image, else one for each."""
        each = divisors(self.observation, self.view.observation_scale)
        return each[:1] if self.pixels else np.tile(each, self.history)

    @property
    def family(self) -> Family:
        if self.pixels:
            return "atari" if self.atari else "pixels"
        return "continuous" if self.continuous else "discrete"

    @functools.cached_property
    def input_shape(self) -> tuple[int, ...]:
        if self.image_axes:
            height, width, *channels = np.empty(self.observation.shape or ()).transpose(self.image_axes).shape
            return (height, width, math.prod(channels) * self.history)
        return (gym_spaces.flatdim(self.observation) * self.history,)

    @property
    def input_dtype(self) -> type:
        return np.uint8 if self.pixels and self.observation.dtype == np.uint8 else np.float32

    @functools.cached_property
    def to_frame(self) -> Callable[[Any], np.ndarray]:
        """Encodes one observation. It always gives a new array, since some envs reuse theirs."""
        space: Any = self.observation
        if not (axes := self.image_axes):
            if type(space) is Box and space.dtype != np.uint8:  # the same result, without its cost
                return lambda ob: np.array(ob, np.float32).ravel()
            return functools.partial(as_vector, space)
        highest = int(space.high.max()) if space.dtype == np.uint8 else None

        def to_image(ob: Any) -> np.ndarray:
            array = np.asarray(ob) if highest is None else as_bytes(space, ob, highest)
            if array.shape != space.shape and array.squeeze().shape != np.empty(space.shape).squeeze().shape:
                raise ValueError(f"it has the shape {array.shape}, not that of {space}")
            return np.array(
                array.reshape(space.shape).transpose(axes).reshape(*self.input_shape[:2], -1),
                self.input_dtype,
            )

        return to_image

    def to_inputs(self, obs: Any) -> np.ndarray:
        """A batch of network inputs, from one observation or many, raw or already encoded."""
        try:
            return self._to_inputs(obs)
        except (TypeError, ValueError, LookupError) as error:
            frames = f"{self.history} frames of " if self.history > 1 else ""
            raise BadInput(
                f"These observations do not fit this agent, which takes {frames}{self.observation}, "
                f"one or a batch of them: {error}."
            ) from None

    def _to_inputs(self, obs: Any) -> np.ndarray:
        raw_shape = self.observation.shape
        if raw_shape is None and not isinstance(obs, np.ndarray):  # a Tuple or a Dict
            observations = obs if isinstance(obs, list) else [obs]
            array = np.array([self.to_frame(ob) for ob in observations])
        else:
            array = np.asarray(obs)
        if array.shape[1:] != self.input_shape or array.shape == raw_shape:
            if self.history == 1 and raw_shape in (array.shape, array.shape[1:]):
                return np.array([self.to_frame(ob) for ob in array.reshape(-1, *raw_shape)])
            if array.shape != self.input_shape:
                raise ValueError(f"they have the shape {array.shape}")
            array = array[None]
        if self.input_dtype is np.uint8:
            return as_bytes(self.observation, array)
        return array.astype(np.float32, copy=False)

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

    def summary(self, is_own: bool) -> str:
        """For the first screen: which network reads the observations, and how to choose the other."""
        size = "x".join(map(str, self.input_shape))
        inputs = f"{size} images (height x width x channels)" if self.pixels else f"{size} numbers"
        if is_own:
            return f"your own, on {inputs}"
        scales = " or ".join(f"{x:g}" for x in np.unique(self.divisors) if x != 1)
        text = (
            f"{'a CNN' if self.pixels else 'an MLP'} on {inputs}"
            + f", with bytes divided by {scales}" * bool(scales)
        )
        if len(self.observation.shape or ()) > 1 and not self.atari:
            text += f". For the other kind: --network_type {'mlp' if self.pixels else 'cnn'}"
        return text

    def check_fits(self, other: "Spaces") -> None:
        """Refuse an env whose observations or actions would mean something else. Bounds may differ."""

        def form(spaces: Spaces) -> str:
            action = {key: x for key, x in describe(spaces.action).items() if key != "start"}
            return _as_text([_outline(describe(spaces.observation)), _outline(action), spaces.divisors])

        if form(self) != form(other):
            raise BadInput(
                f"The saved policy takes {self.observation}, as inputs of shape {self.input_shape}, and acts "
                f"in {self.action}. This env has {other.observation} and {other.action}."
            )

    def check_unchanged(self, now: "Spaces") -> None:
        """Gymnasium's `==` minds a Discrete's dtype, which changes nothing, but not the order of a Dict."""
        if _as_text(self.description()) != _as_text(now.description()):
            raise BadInput(
                f"The env has changed since the run was saved. It had {self.observation} and {self.action}, "
                f"and now has {now.observation} and {now.action}."
            )

    def description(self) -> dict[str, Any]:
        observation, action = describe(self.observation), describe(self.action)
        return {
            "observation": observation,
            "action": action,
            "view": self.view._asdict(),
            "atari": self.atari,
        }

    @classmethod
    def from_description(cls, saved: dict[str, Any]) -> Self:
        return cls(
            rebuild(saved["observation"]), rebuild(saved["action"]), View(**saved["view"]), saved["atari"]
        )


def bounded_entries(space: Any) -> np.ndarray:
    """Which entries of a Box have true bounds. Many envs write the largest float to mean none."""
    size = np.maximum(np.abs(space.low), np.abs(space.high)).ravel().astype(np.float64)
    return size < min(NO_BOUND, float(np.finfo(space.dtype).max))


def _outline(described: Any) -> Any:
    """A space's description with each Box's shape in place of its bounds."""
    if isinstance(described, list):
        return [_outline(item) for item in described]
    if not isinstance(described, dict):
        return described
    return described["low"].shape if described["kind"] == "Box" else _outline(list(described.values()))


def _as_text(described: Any) -> str:
    return json.dumps(described, default=lambda array: array.tolist(), sort_keys=True)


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
            return {"kind": "MultiBinary", "n": np.asarray(space.n).tolist()}
        case Tuple():
            return {"kind": "Tuple", "parts": [describe(part) for part in space.spaces]}
        case Dict():
            return {"kind": "Dict", "parts": [[key, describe(part)] for key, part in space.spaces.items()]}
    raise BadInput(
        f"The observation space {space} is not supported. Wrap the env so that its observations are "
        "made of Box, Discrete, MultiDiscrete, MultiBinary, Tuple and Dict."
    )


def _hashable(key: Any) -> Any:
    return tuple(key) if isinstance(key, list) else key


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
    return Dict([(_hashable(key), rebuild(part)) for key, part in saved["parts"]])
