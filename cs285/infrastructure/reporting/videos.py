"""Filming episodes."""

import io
import itertools
import math
import os
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from PIL import Image

from cs285.errors import BadInput, RunFailed
from cs285.infrastructure.collecting.rollouts import EnvRunner
from cs285.infrastructure.collecting.snapshots import Snapshot
from cs285.infrastructure.collecting.workers import ProcessWorker
from cs285.infrastructure.environments.agent_env import AgentEnv
from cs285.infrastructure.environments.making import EnvRecipe, LimitedEnv
from cs285.infrastructure.process.seeds import borrowed_globals
from cs285.infrastructure.utils import PathDict, sample_n_trajectories

LONGEST_SIDE = 300
MOST_FRAMES = 1000
FASTEST_GIF_FPS = 50  # browsers slow down anything faster


class SmallPictures(gym.Wrapper[Any, Any, Any, Any]):
    def render(self) -> Any:
        picture = Image.fromarray(np.asarray(self.env.render(), np.uint8)).convert("RGB")
        return np.asarray(picture.reduce(math.ceil(max(picture.size) / LONGEST_SIDE)))


def film(
    recipe: EnvRecipe, snapshot: Snapshot, episodes: int, first_seed: int
) -> tuple[list[PathDict], float]:
    """Episodes with pictures, from an env of their own, and the frames per second of real time."""
    with borrowed_globals(first_seed), recipe.make(render_mode="rgb_array") as env:
        small = LimitedEnv(SmallPictures(env.env), recipe, env.ep_len)
        length, seeds = min(env.ep_len, MOST_FRAMES), itertools.count(first_seed)
        paths = sample_n_trajectories(small, snapshot, episodes, length, render=True, seeds=seeds)
        return paths, frames_per_second(env)


def frames_per_second(env: AgentEnv) -> float:
    return float(env.metadata.get("render_fps") or 30)


def check_rendering(recipe: EnvRecipe) -> None:
    """Render once in another process, because OpenGL without a display can abort the one it is in."""
    worker = ProcessWorker(EnvRunner(recipe))
    try:
        worker.start(_render_once)
        worker.result()
    except (RunFailed, BadInput) as error:
        cause = str(error).strip().splitlines()[-1]
        mend = (
            "With no display, MuJoCo needs MUJOCO_GL=osmesa (Debian: libosmesa6) or MUJOCO_GL=egl."
            if "mujoco" in str(getattr(recipe.source, "entry_point", ""))
            else "It, or its factory, must take render_mode='rgb_array'."
        )
        raise BadInput(f"The env cannot render a video: {cause}\n{mend} Or do without videos.") from error
    finally:
        worker.close()


def _render_once(runner: EnvRunner) -> None:
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)  # the caller words the failure
    with runner.recipe.make(render_mode="rgb_array") as env:
        env.reset(seed=0)
        SmallPictures(env).render()


def side_by_side(videos: Sequence[np.ndarray]) -> np.ndarray:
    """[T, H, W, C] videos as one; those that end early hold their last frame."""
    times = np.arange(max(map(len, videos)))
    return np.concatenate([video[np.minimum(times, len(video) - 1)] for video in videos], axis=2)


def to_gif(frames: np.ndarray, fps: float) -> bytes:
    stride = math.ceil(fps / FASTEST_GIF_FPS)
    first, *rest = (Image.fromarray(f).quantize(method=Image.Quantize.FASTOCTREE) for f in frames[::stride])
    gif = io.BytesIO()
    first.save(gif, "GIF", save_all=True, append_images=rest, duration=1000 * stride / fps, loop=0)
    return gif.getvalue()
