"""An env as the agent sees it."""

import collections
import math
import traceback
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from cs285.errors import RunFailed
from cs285.infrastructure.atari_wrappers import is_atari
from cs285.infrastructure.environments.frames import join_frames
from cs285.infrastructure.environments.observations import View
from cs285.infrastructure.environments.spaces import Spaces


class Score(NamedTuple):
    """A finished episode, or a whole Atari game."""

    raw_return: float
    length: int


class AgentEnv(gym.Wrapper[np.ndarray, Any, Any, Any]):
    """Gives network inputs, takes a policy's actions as sampled, and stops at the first bad number."""

    def __init__(self, env: gym.Env[Any, Any], view: View | None = None) -> None:
        super().__init__(env)
        self.spaces = Spaces(env.observation_space, env.action_space, view or View(), is_atari(env))
        history = self.spaces.history
        *image_size, width = self.spaces.input_shape
        self._frame_shape = (*image_size, width // history)
        self._frames: collections.deque[np.ndarray] = collections.deque(maxlen=history)
        self.episode_return, self.episode_steps = 0.0, 0

    def __exit__(self, *args: Any) -> None:  # type: ignore[override]
        self.close()

    @classmethod
    def of(cls, env: gym.Env[Any, Any]) -> "AgentEnv":
        return env if isinstance(env, cls) else cls(env)

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        self.episode_return, self.episode_steps = 0.0, 0
        try:
            result = self.env.reset(seed=seed, options=options)
        except Exception as error:
            raise self._crash(error) from error
        if not (isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], dict)):
            raise self._failure("something other than (observation, info) from reset")
        ob, info = result
        self._frames.extend([np.zeros(self._frame_shape, self.spaces.input_dtype)] * self.spaces.history)
        return self._observe(ob), info

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        env_action = self.spaces.to_env_action(action)
        self.episode_steps += 1
        try:
            ob, reward, terminated, truncated, info = self.env.step(env_action)
        except Exception as error:
            raise self._crash(error) from error
        reward = self._number(reward)
        self.episode_return += reward
        return self._observe(ob), reward, terminated, truncated, info

    def _number(self, reward: Any) -> float:
        try:
            number = float(reward if isinstance(reward, float) else np.asarray(reward).item())
        except (TypeError, ValueError):
            raise self._failure(f"the reward {reward!r}, which is not one number,") from None
        if not math.isfinite(number):
            raise self._failure(f"the reward {number}")
        return number

    def _observe(self, ob: Any) -> np.ndarray:
        try:
            frame = self.spaces.to_frame(ob)
        except (TypeError, ValueError, LookupError) as error:
            cause = f"it has no {error}" if isinstance(error, KeyError) else error
            raise self._failure(f"an observation that is not in {self.observation_space} ({cause})") from None
        if frame.shape != self._frame_shape:
            raise self._failure(f"an observation of shape {frame.shape}, not {self.observation_space},")
        # Either sum is quicker than np.isfinite.
        if frame.dtype != np.uint8 and not math.isfinite(
            sum(frame.tolist()) if frame.ndim == 1 else frame.sum()
        ):
            raise self._failure("an observation with NaN or infinity in it")
        if self.spaces.history == 1:
            return frame
        self._frames.append(frame)
        return join_frames(self._frames)

    def _failure(self, what: str) -> RunFailed:
        return RunFailed(f"The env returned {what} at step {self.episode_steps} of an episode.")

    def _crash(self, error: Exception) -> RunFailed:
        """With the env's own part of the traceback, which is all that its author needs."""
        frames = "".join(traceback.format_tb(error.__traceback__)[1:])
        if "values to unpack (expected 5" in str(error):
            frames += "Gymnasium's step returns observation, reward, terminated, truncated, info.\n"
        where = f"at step {self.episode_steps} of an episode"
        return RunFailed(f"The env raised an error {where}:\n{frames}{type(error).__name__}: {error}")
