"""Recorded episodes, in the env's own terms, and how they become an agent's paths and back."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator
from pathlib import Path as FilePath
from typing import Any, NamedTuple

import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.spaces import Box, Dict, Space, Tuple, flatdim, unflatten
from gymnasium.vector.utils import concatenate, create_empty_array

from cs285.errors import BadInput
from cs285.infrastructure.environments.frames import join_frames
from cs285.infrastructure.environments.masks import allows, as_mask, options_of
from cs285.infrastructure.environments.observations import as_vector
from cs285.infrastructure.environments.spaces import Spaces, bounded_entries, center_and_scale
from cs285.infrastructure.replay_buffer.transitions import MemoryOptimizedReplayBuffer
from cs285.infrastructure.utils import Path, PathDict


class Episode(NamedTuple):
    """T steps. A Dict or Tuple of observations is a dict or tuple of arrays."""

    observations: Any  # T + 1
    actions: np.ndarray
    rewards: np.ndarray
    is_terminal: bool  # or else its last step was cut off
    masks: Any = None  # T + 1


@dataclasses.dataclass
class Dataset:
    name: str
    steps: int
    episodes: Callable[[], Iterator[Episode]]
    observation_space: Space[Any]
    action_space: Space[Any]
    env_spec: EnvSpec | None
    files: list[FilePath]
    knows_its_spaces: bool = True  # or only its arrays' shapes

    @property
    def ob_dim(self) -> int:
        return math.prod(self.observation_space.shape or ())

    def has_masks(self) -> bool:
        with contextlib.suppress(Exception):  # `paths` says what is wrong with a damaged one
            return next(self.episodes()).masks is not None
        return False

    def check_fits(self, spaces: Spaces) -> None:
        own = dataclasses.replace(spaces, observation=self.observation_space, action=self.action_space)
        own.check_fits(spaces, f"The policy behind {self.name}")
        has_bounds = spaces.continuous and bounded_entries(self.action_space).any()
        if has_bounds and not np.allclose(
            center_and_scale(self.action_space), center_and_scale(spaces.action)
        ):
            raise BadInput(
                f"The actions of {self.name} are in {self.action_space}, and this env's are in "
                f"{spaces.action}. If a wrapper rescaled them, name it with --wrappers."
            )

    def bytes_per_step(self, spaces: Spaces, observations: int) -> float:
        observation = math.prod(spaces.input_shape) * np.dtype(spaces.input_dtype).itemsize
        return observations * observation + 4 * math.prod(spaces.action.shape or ())

    def paths(self, spaces: Spaces) -> Iterator[PathDict]:
        """One episode at a time, so that the whole is never in memory twice."""
        episodes = steps = 0
        try:
            for episode in self.episodes():
                if len(episode.rewards):
                    yield as_path(episode, spaces)
                episodes, steps = episodes + 1, steps + len(episode.rewards)
        except MemoryError:
            raise
        except Exception as error:  # a damaged file can make its reader raise almost anything
            raise BadInput(f"{self.name} is damaged, in episode {episodes}: {error}") from error
        if steps != self.steps:
            raise BadInput(f"{self.name} is damaged: it should have {self.steps:,} steps, and has {steps:,}.")


def as_path(episode: Episode, spaces: Spaces) -> PathDict:
    """As the agent would have seen it."""
    steps, frames = len(episode.rewards), _frames(episode.observations, spaces)
    if (len(frames), len(episode.actions)) != (steps + 1, steps):
        raise ValueError(
            f"it has {steps} rewards, {len(episode.actions)} actions and {len(frames)} observations"
        )
    actions = np.asarray(episode.actions) - getattr(spaces.action, "start", 0)
    if not all(np.isfinite(x).all() for x in (frames, actions, episode.rewards)):
        raise ValueError("it holds NaN or infinity")
    ac_ta = spaces.to_action_batch(actions, steps)
    if (options := options_of(spaces.action)) and (
        ((ac_ta < 0) | (ac_ta >= options)).any() or (actions % 1).any()
    ):
        raise ValueError(f"it has an action that is not in {spaces.action}")
    if spaces.mask_size:
        masks = [None] * len(frames) if episode.masks is None else episode.masks
        allowed = np.array([as_mask(spaces.action, mask, t == steps) for t, mask in enumerate(masks)])
        if not allows(spaces.action, allowed[:-1], ac_ta):
            raise ValueError("it has an action that its own mask forbids")
        frames = np.hstack([frames.reshape(len(frames), -1), allowed])
    padded = np.concatenate([np.zeros_like(frames, shape=(spaces.history - 1, *frames.shape[1:])), frames])
    ob_to = join_frames([padded[i : i + len(frames)] for i in range(spaces.history)])
    last_t = np.arange(steps) == steps - 1
    ended, cut_off = last_t & episode.is_terminal, last_t & (not episode.is_terminal)
    return Path(ob_to[:-1], (), ac_ta, episode.rewards, ob_to[1:], ended, truncated=cut_off)


def _frames(observations: Any, spaces: Spaces) -> np.ndarray:
    if spaces.image_axes:
        return np.array([spaces.to_frame(ob) for ob in observations])
    return _vectors(spaces.observation, observations)


def _vectors(space: Space[Any], observations: Any) -> np.ndarray:
    """`as_vector`, for a batch."""
    if isinstance(space, Dict | Tuple):
        parts = space.spaces.items() if isinstance(space, Dict) else enumerate(space.spaces)
        return np.hstack([_vectors(part, observations[key]) for key, part in parts])
    if isinstance(space, Box):
        return np.asarray(observations, np.float32).reshape(len(observations), flatdim(space))
    return np.array([as_vector(space, ob) for ob in observations])


def stacked(space: Space[Any], values: list[Any]) -> Any:
    room: Any = create_empty_array(space, len(values))
    return concatenate(space, values, room)


def replayed_episodes(buffer: MemoryOptimizedReplayBuffer, spaces: Spaces) -> Iterator[Episode]:
    """What the buffer holds. Where it has only part of an episode, that part counts as one."""
    for slot_t, frames in buffer.stretches():
        masks = None
        if size := spaces.mask_size:
            frames, masks = frames[:, :-size], frames[:, -size:].astype(bool)
        actions, is_terminal = spaces.to_env_actions(buffer.action[slot_t]), bool(buffer.terminal[slot_t[-1]])
        yield Episode(_observations(frames, spaces), actions, buffer.reward[slot_t], is_terminal, masks)


def _observations(frames: np.ndarray, spaces: Spaces) -> Any:
    """The reverse of `_frames`."""
    space = spaces.observation
    if not (spaces.image_axes or isinstance(space, Box)):
        return stacked(space, [unflatten(space, frame) for frame in frames])
    shape = space.shape or ()
    axes = spaces.image_axes or range(len(shape))
    if spaces.view.halve_images:  # each pixel stands for the four that it was the mean of
        rows, columns = (
            np.minimum(np.arange(side) // 2, side // 2 - 1) for side in spaces.full_size.input_shape[:2]
        )
        frames = frames.reshape(len(frames), *spaces.unmasked.input_shape[:2], -1)[:, rows][:, :, columns]
    as_seen = frames.reshape(len(frames), *(shape[axis] for axis in axes))
    return as_seen.transpose(0, *(1 + np.argsort(axes))).astype(space.dtype)
