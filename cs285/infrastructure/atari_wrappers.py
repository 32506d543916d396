"""DeepMind's Atari preprocessing: Gymnasium's wrappers, and the two things that they lack."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import AtariPreprocessing, RecordEpisodeStatistics, TimeLimit, TransformReward

Env = gym.Env[Any, Any]
Step = tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]

SCORE = "score"  # the info key under which a finished game reports its raw return and length
FRAME_SKIP = 4
FRAMES_PER_SECOND = 60  # the console's, though ale-py says 30


def is_atari(env: Env) -> bool:
    return hasattr(env.unwrapped, "ale")


class FireToStart(gym.Wrapper[Any, Any, Any, Any]):
    """Presses FIRE when a life begins, for games such as Breakout that otherwise wait for ever."""

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self._game: Any = env.unwrapped
        self._fire = env.get_wrapper_attr("get_action_meanings")().index("FIRE")

    def reset(self, **kwargs: Any) -> tuple[Any, dict[str, Any]]:
        self.env.reset(**kwargs)
        ob, *_, info = self.env.step(self._fire)
        return ob, info

    def step(self, action: Any) -> Step:
        lives = self._game.ale.lives()
        ob, reward, terminated, truncated, info = self.env.step(action)
        if 0 < self._game.ale.lives() < lives and not (terminated or truncated):
            ob, more, terminated, truncated, info = self.env.step(self._fire)
            reward = float(reward) + float(more)
        return ob, reward, terminated, truncated, info


class LifeLossEndsEpisode(gym.Wrapper[Any, Any, Any, Any]):
    """Ends the learning episode at each lost life, while `reset` lets the same game go on.

    Gymnasium's `terminal_on_life_loss` restarts the game, so later lives would never be played.
    """

    def __init__(self, env: Env) -> None:
        super().__init__(env)
        self._game: Any = env.unwrapped
        self._next_life: tuple[Any, dict[str, Any]] | None = None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[Any, dict[str, Any]]:
        next_life, self._next_life = self._next_life, None
        return next_life if next_life and seed is None else self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> Step:
        lives = self._game.ale.lives()
        ob, reward, terminated, truncated, info = self.env.step(action)
        # Some games show no lives for a few frames before they end, so wait for that end.
        life_lost = 0 < self._game.ale.lives() < lives
        self._next_life = (ob, info) if life_lost and not (terminated or truncated) else None
        return ob, reward, terminated or life_lost, truncated, info


def wrap_deepmind(
    env: Env, *, learning: bool = True, max_episode_steps: int | None = None, frame_skip: int = FRAME_SKIP
) -> Env:
    """84x84 grey frames, one per `frame_skip` of the emulator's, after up to 30 no-ops and FIRE.

    For `learning`, a lost life ends the episode and rewards are cut to their sign. Either way,
    a finished game reports its raw score in `info["score"]`.
    """
    game: Any = env.unwrapped
    game._frameskip = 1  # ids such as ALE/Pong-v5 skip frames themselves, which would multiply with our skip
    game._obs_type = "ram"  # the cheapest: the wrapper drops these, and reads only the screens that it needs
    noops = 30 if game.get_action_meanings()[0] == "NOOP" else 0  # a few board games cannot wait
    env = AtariPreprocessing(env, noop_max=noops, frame_skip=frame_skip, grayscale_newaxis=True)
    env.metadata = env.metadata | {"render_fps": FRAMES_PER_SECOND / frame_skip}
    if "FIRE" in game.get_action_meanings():
        env = FireToStart(env)
    if max_episode_steps:
        env = TimeLimit(env, max_episode_steps)
    env = RecordEpisodeStatistics(env, stats_key=SCORE)
    return TransformReward(LifeLossEndsEpisode(env), lambda r: np.sign(float(r))) if learning else env
