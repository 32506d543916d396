"""Between an env's spaces and the arrays that networks read and write."""

import dataclasses
import functools
import math
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from gymnasium import spaces as gym_spaces
from gymnasium.spaces import Box, Discrete, MultiBinary, MultiDiscrete, Space

from cs285.configs.families import Family
from cs285.errors import BadInput
from cs285.infrastructure.environments.descriptions import as_text, describe, outline, rebuild
from cs285.infrastructure.environments.masks import as_mask, options_of
from cs285.infrastructure.environments.observations import (
    View,
    as_bytes,
    as_vector,
    divisors,
    halved,
    image_axes,
    in_each_frame,
    inner_images,
    parts_of,
)

NO_BOUND = 1e18  # its square is beyond float32


@dataclasses.dataclass(frozen=True)
class Spaces:
    """All that an agent knows of its env.

    A frame is one observation, encoded: an image with its channels last, anything else as a flat
    float32 vector. A network's input is the last `history` frames, joined along the last axis.

    With action masks, each frame is flat and ends in its mask. So every buffer keeps the masks, of the
    next observation too, and no algorithm has to carry them. Networks see the frames without them.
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
        if self.view.network_type == "cnn" and not self.pixels:
            raise BadInput(
                f"--network_type cnn needs observations with a height and a width, not {self.observation}."
            )
        if self.view.halve_images and self.image_axes and 0 in self.input_shape:
            raise BadInput(f"--halve_images would leave nothing of {self.observation}.")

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

    @functools.cached_property
    def inner_images(self) -> list[np.ndarray]:
        return inner_images(self.observation, self.view)

    @functools.cached_property
    def other_columns(self) -> np.ndarray:
        """Those of a flat input that belong to none of its images."""
        pixels = [column for image in self.inner_images for column in image.ravel().tolist()]
        return np.setdiff1d(np.arange(self.unmasked.input_shape[0]), pixels)

    @property
    def byte_columns(self) -> np.ndarray:
        """For each entry of a flat frame, whether it holds a byte."""
        parts = [[part.dtype == np.uint8] * gym_spaces.flatdim(part) for part in parts_of(self.observation)]
        return np.concatenate([*parts, [True] * self.mask_size]).astype(bool)

    @property
    def pixels(self) -> bool:
        return bool(self.image_axes or self.inner_images)

    @functools.cached_property
    def mask_size(self) -> int:
        return sum(options_of(self.action)) if self.view.masks else 0

    @functools.cached_property
    def unmasked(self) -> Spaces:
        """As the networks see them."""
        return dataclasses.replace(self, view=self.view._replace(masks=False)) if self.view.masks else self

    @functools.cached_property
    def full_size(self) -> Spaces:
        """As users give their joined frames: without masks, and not yet halved."""
        return dataclasses.replace(self, view=self.view._replace(masks=False, halve_images=False))

    def _resized(self, image: np.ndarray) -> np.ndarray:
        resized = halved(image.astype(np.float32)) if self.view.halve_images else image
        return np.array(resized, self.input_dtype)

    @functools.cached_property
    def seen_columns(self) -> np.ndarray:
        """Where each entry of what the networks see lies in an input that has masks."""
        *size, width = self.unmasked.input_shape
        frame = np.arange(math.prod(size) * width // self.history).reshape(*size, -1)
        return in_each_frame(frame, frame.size + self.mask_size, self.view)

    @functools.cached_property
    def masked_columns(self) -> np.ndarray:
        """The reverse: from what the networks see, flattened, and then one mask, to an input."""
        seen = self.seen_columns.ravel()
        columns = np.empty(self.input_shape, int)
        columns.reshape(self.history, -1)[:, -self.mask_size :] = len(seen) + np.arange(self.mask_size)
        columns[seen] = np.arange(len(seen))
        return columns

    def without_masks(self, ob_no: np.ndarray) -> np.ndarray:
        return ob_no[:, self.seen_columns] if self.mask_size else ob_no

    @functools.cached_property
    def divisors(self) -> np.ndarray:
        """What the stock networks divide their inputs by: one number for an image, else one for each."""
        each = divisors(self.observation, self.view.observation_scale)
        return each[:1] if self.image_axes else np.tile(each, self.history)

    @property
    def family(self) -> Family:
        if self.inner_images:
            return "mixed"
        if self.pixels:
            return "atari" if self.atari else "pixels"
        return "continuous" if self.continuous else "discrete"

    @functools.cached_property
    def input_shape(self) -> tuple[int, ...]:
        if self.mask_size:
            return (math.prod(self.unmasked.input_shape) + self.mask_size * self.history,)
        if self.image_axes:
            height, width, *channels = np.empty(self.observation.shape or ()).transpose(self.image_axes).shape
            shrink = 2 if self.view.halve_images else 1
            return (height // shrink, width // shrink, math.prod(channels) * self.history)
        return (gym_spaces.flatdim(self.observation) * self.history,)

    @property
    def input_dtype(self) -> type:
        return np.uint8 if self.image_axes and self.observation.dtype == np.uint8 else np.float32

    @functools.cached_property
    def to_frame(self) -> Callable[[Any], np.ndarray]:
        """Encodes one observation, but not its mask. It gives a new array, since some envs reuse theirs."""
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
            image = array.reshape(space.shape).transpose(axes)
            return self._resized(image.reshape(*self.full_size.input_shape[:2], -1))

        return to_image

    def to_inputs(self, obs: Any) -> np.ndarray:
        """A batch of network inputs, from one observation or many, raw or already encoded."""
        if self.mask_size:  # a value function needs no mask, so raw observations get one that allows all
            return obs if self._has_masks(obs) else self.with_masks(obs, np.ones(self.mask_size))
        try:
            return self._to_inputs(obs)
        except (TypeError, ValueError, LookupError) as error:
            frames = f"{self.history} frames of " if self.history > 1 else ""
            raise BadInput(
                f"These observations do not fit this agent, which takes {frames}{self.observation}, "
                f"one or a batch of them: {error}."
            ) from None

    def with_masks(self, obs: Any, action_mask: Any) -> Any:
        """The observations that a policy acts on, with one mask for all of them or one for each."""
        if action_mask is None:
            if self.mask_size and not self._has_masks(obs):
                raise BadInput("This agent learnt with the env's action masks, so give it action_mask too.")
            return obs
        if not self.mask_size:
            raise BadInput("This agent learnt without action masks, so it takes no action_mask.")
        seen_no = self.unmasked.to_inputs(obs)
        try:
            try:
                masks = [as_mask(self.action, action_mask)] * len(seen_no)
            except ValueError:
                if len(action_mask) != len(seen_no) or np.isscalar(action_mask[0]):
                    raise
                masks = [as_mask(self.action, mask) for mask in action_mask]
        except (TypeError, ValueError) as error:
            raise BadInput(f"The action_mask does not fit: {error}.") from None
        return np.hstack([seen_no.reshape(len(seen_no), -1), masks])[:, self.masked_columns]

    def _has_masks(self, obs: Any) -> bool:
        is_batch = isinstance(obs, np.ndarray) and obs.shape[1:] == self.input_shape
        return is_batch and obs.dtype == self.input_dtype

    def _to_inputs(self, obs: Any) -> np.ndarray:
        raw_shape = self.observation.shape
        if raw_shape is None and not isinstance(obs, np.ndarray):  # a Tuple or a Dict
            observations = obs if isinstance(obs, list) else [obs]
            array = np.array([self.to_frame(ob) for ob in observations])
        else:
            array = np.asarray(obs)
        if self.view.halve_images and self.history > 1 and array.shape[-3:] == self.full_size.input_shape:
            return self._resized(self.full_size._to_inputs(array))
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
        shapes = [image.shape for image in self.inner_images] or [self.unmasked.input_shape]
        size = " and ".join("x".join(map(str, shape)) for shape in shapes)
        inputs = f"{size} images (height x width x channels)" if self.pixels else f"{size} numbers"
        if self.inner_images and len(self.other_columns):
            inputs += f", joined with {len(self.other_columns)} numbers"
        masks = "\nActions: only those that the env's masks allow" * bool(self.mask_size)
        if is_own:
            return f"your own, on {inputs}{masks}"
        scales = " or ".join(f"{x:g}" for x in np.unique(self.divisors) if x != 1)
        text = (
            f"{'a CNN' if self.pixels else 'an MLP'} on {inputs}"
            + f", with bytes divided by {scales}" * bool(scales)
        )
        if (self.inner_images or len(self.observation.shape or ()) > 1) and not self.atari:
            text += f". For the other kind: --network_type {'mlp' if self.pixels else 'cnn'}"
        return text + masks

    def check_fits(self, other: Spaces, owner: str = "The saved policy") -> None:
        """Refuse an env whose observations or actions would mean something else. Bounds may differ."""

        def form(spaces: Spaces) -> str:
            action = {key: x for key, x in describe(spaces.action).items() if key != "start"}
            return as_text([outline(describe(spaces.observation)), outline(action), spaces.divisors])

        if form(self) != form(other):
            raise BadInput(
                f"{owner} takes {self.observation}, as inputs of shape {self.input_shape}, and acts "
                f"in {self.action}. This env has {other.observation} and {other.action}."
            )

    def check_unchanged(self, now: Spaces) -> None:
        """Gymnasium's `==` minds a Discrete's dtype, which changes nothing, but not the order of a Dict."""
        if as_text(self.description()) != as_text(now.description()):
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


def center_and_scale(space: Any) -> tuple[np.ndarray, np.ndarray]:
    """For each entry of a Box, what maps -1 and 1 to its bounds. One without bounds stays as it is."""
    low, high = (
        np.where(bounded_entries(space), bound.ravel(), unit).astype(np.float32)
        for bound, unit in ((space.low, -1), (space.high, 1))
    )
    return high / 2 + low / 2, high / 2 - low / 2
