"""From an env's name, or a user's factory, to as many ready envs as a run needs."""

import contextlib
import dataclasses
import difflib
import importlib
import os
import sys
import traceback
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.wrappers import TimeLimit

from cs285.configs import RunConfig
from cs285.configs.families import MUJOCO_TASKS
from cs285.errors import BadInput
from cs285.infrastructure.atari_wrappers import FRAME_SKIP, SCORE, Env, is_atari, wrap_deepmind
from cs285.infrastructure.environments.agent_env import AgentEnv, Score
from cs285.infrastructure.environments.observations import View
from cs285.infrastructure.environments.spaces import Spaces
from cs285.infrastructure.process.seeds import borrowed_globals, seed_globals

EnvFactory = Callable[..., Env]
Config = TypeVar("Config", bound=RunConfig)

DEFAULT_EP_LEN = 1000
ATARI_FRAME_CAP = 108_000
SUCCESSORS = {
    "LunarLander-v2": "LunarLander-v3",
    "LunarLanderContinuous-v2": "LunarLanderContinuous-v3",
    "Pendulum-v0": "Pendulum-v1",
    "Pusher-v2": "Pusher-v5",
    **{f"{task}-v2": f"{task}-v4" for task in MUJOCO_TASKS},
}


@dataclasses.dataclass(frozen=True)
class EnvRecipe:
    """How to make the run's env, in a form that can be sent to a worker."""

    source: EnvSpec | EnvFactory
    kwargs: dict[str, Any]
    ep_len: int | None = None
    view: View = View()  # noqa: RUF009 (a tuple)
    seed: int = 0  # for a constructor that draws from the global generators

    @classmethod
    def of(cls, params: RunConfig, env_fn: EnvFactory | None = None) -> "EnvRecipe":
        source = env_fn or find_spec(params.env_name)
        return cls(source, params.env_kwargs, params.ep_len, View.of(params), params.seed)

    @property
    def is_stock(self) -> bool:
        """Gymnasium's own envs can run twice at once and in any thread, and keep to their own generators."""
        entry_point = str(getattr(self.source, "entry_point", ""))
        return entry_point.startswith(("gymnasium.", "ale_py."))

    def isolated(self, seed: int | None = None) -> contextlib.AbstractContextManager[None]:
        """Keeps an env that may draw from the global generators apart from all other users of them."""
        return contextlib.nullcontext() if self.is_stock else borrowed_globals(seed)

    def make(self, *, learning: bool = False, render_mode: str | None = None) -> "LimitedEnv":
        """A new env. With `learning`, Atari's lives are episodes and its rewards are signs."""
        kwargs: dict[str, Any] = self.kwargs | ({"render_mode": render_mode} if render_mode else {})
        declared = None  # a limit that is ours to enforce, and so ours to change
        if isinstance(self.source, EnvSpec):
            declared = kwargs.pop("max_episode_steps", self.source.max_episode_steps)
        with self.isolated(self.seed):
            env = _construct(self.source, kwargs)
        if is_atari(env) and env.observation_space == env.unwrapped.observation_space and _has_screen(env):
            skip = _frame_skip(env, kwargs)
            limit = self.ep_len or declared or ATARI_FRAME_CAP // skip
            env = wrap_deepmind(env, learning=learning, max_episode_steps=limit, frame_skip=skip)
            return AtariGame(env, self, limit)
        built_in = min((layer._max_episode_steps for layer in _time_limits(env)), default=None)
        if built_in and self.ep_len and self.ep_len > built_in:
            raise BadInput(f"ep_len {self.ep_len} is beyond the env's own time limit of {built_in}.")
        limits = [limit for limit in (declared, built_in) if limit and limit > 0]
        own_limit = min(limits, default=ATARI_FRAME_CAP if is_atari(env) else None)
        limit = self.ep_len or own_limit or DEFAULT_EP_LEN
        return LimitedEnv(TimeLimit(env, limit), self, limit, limit_is_guess=not (self.ep_len or own_limit))


class LimitedEnv(AgentEnv):
    """An env whose episodes are sure to end, after `ep_len` steps at the latest."""

    def __init__(self, env: Env, recipe: EnvRecipe, ep_len: int, limit_is_guess: bool = False) -> None:
        super().__init__(env, recipe.view)
        self.ep_len, self.limit_is_guess, self._is_stock = ep_len, limit_is_guess, recipe.is_stock

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        if seed is not None and not self._is_stock:
            seed_globals(seed)
        return super().reset(seed=seed, options=options)

    def score(self, info: dict[str, Any]) -> Score | None:
        """What to log for the episode that has just ended with this `info`."""
        return Score(self.episode_return, self.episode_steps)


class AtariGame(LimitedEnv):
    def score(self, info: dict[str, Any]) -> Score | None:
        """Only whole games count, though a lost life may end an episode."""
        return Score(float(info[SCORE]["r"]), int(info[SCORE]["l"])) if SCORE in info else None


def resolve(params: Config, env: Env | Spaces | None = None) -> tuple[Config, Spaces]:
    """The settings with their preset applied, and the spaces, for `env` or else for the env they name."""
    if env is None:
        with EnvRecipe.of(params).make() as named_env:
            env = named_env.spaces
    spaces = env if isinstance(env, Spaces) else AgentEnv.of(env).spaces
    params = params.for_env(dataclasses.replace(spaces, view=View.of(params)).family)
    return params, dataclasses.replace(spaces, view=View.of(params))


def find_spec(env_name: str) -> EnvSpec:
    module, _, env_id = env_name.strip().rpartition(":")
    env_id = SUCCESSORS.get(env_id, env_id)
    if module:
        if os.getcwd() not in sys.path:
            sys.path.append(os.getcwd())
        try:
            importlib.import_module(module)
        except (ModuleNotFoundError, TypeError) as error:
            raise BadInput(
                f"Cannot import {module!r} for --env_name {env_name}: {error}. "
                "Name a module, without .py, that is installed or in the current folder."
            ) from error
        except Exception as error:
            raise BadInput(f"Importing {module!r} failed:\n{_own_traceback(error)}") from error
    if env_id not in gym.registry:
        _load_atari()
    if env_id not in gym.registry:
        known = {name.lower(): name for name in gym.registry if name not in SUCCESSORS}
        nearest = [known[name] for name in difflib.get_close_matches(env_id.lower(), known, 3, cutoff=0.4)]
        hint = f"The nearest ids are {', '.join(nearest)}." if nearest else "Try CartPole-v1."
        raise BadInput(f"There is no env called {env_id!r}. {hint}")
    return gym.registry[env_id]


def _construct(source: EnvSpec | EnvFactory, kwargs: dict[str, Any]) -> Env:
    try:
        env = _make_registered(source, kwargs) if isinstance(source, EnvSpec) else source(**kwargs)
    except (BadInput, MemoryError):
        raise
    except Exception as error:
        raise BadInput(f"Making the env failed:\n{_own_traceback(error)}") from error
    if not isinstance(env, gym.Env):
        raise BadInput(f"The env factory must return a gymnasium.Env, not {type(env).__name__}.")
    for name in ("observation_space", "action_space"):
        if not isinstance(getattr(env, name, None), gym.Space):
            raise BadInput(f"The env's {name} must be a Gymnasium space.")
    return env


def _own_traceback(error: Exception) -> str:
    """The last line that ran, which is where the env's author must look, and the error."""
    return "".join(
        traceback.format_tb(error.__traceback__)[-1:] + traceback.format_exception_only(error)
    ).rstrip()


def _make_registered(spec: EnvSpec, kwargs: dict[str, Any]) -> Env:
    entry_point = str(spec.entry_point)
    if entry_point.startswith("gymnasium.envs.mujoco"):
        _load_mujoco(spec.id)
    if entry_point.startswith("ale_py"):
        _load_atari()
    try:
        # The recipe adds the time limit, and AgentEnv makes the checks.
        spec = dataclasses.replace(spec, order_enforce=False)
        return gym.make(spec, max_episode_steps=-1, disable_env_checker=True, **kwargs)
    except (gym.error.Error, ImportError, TypeError, ValueError, AssertionError) as error:
        reason = str(error).split(" was raised from the environment creator")[0]
        hint = " Check --env_kwargs." if kwargs else ""
        raise BadInput(f"Cannot make {spec.id}: {reason.rstrip('.')}.{hint}") from error


def _time_limits(env: Any) -> list[Any]:
    """Each wrapper that limits an episode's length, and the env itself if it does."""
    inner = _time_limits(env.env) if isinstance(env, gym.Wrapper) else []
    return [env, *inner] if getattr(env, "_max_episode_steps", None) else inner


def _frame_skip(env: Env, kwargs: dict[str, Any]) -> int:
    """Frames to an action. The skipping moves to our wrapper, so a limit beneath it must count frames."""
    if not isinstance(env.action_space, gym.spaces.Discrete):
        raise BadInput("Atari's preprocessing needs its discrete actions. Leave `continuous` out.")
    own = getattr(env.unwrapped, "_frameskip", 1)
    skip = kwargs.get("frameskip", own if type(own) is int and own > 1 else FRAME_SKIP)
    if type(skip) is not int:
        raise BadInput(f"Atari's preprocessing needs one whole number as frameskip, not {skip}.")
    for layer in _time_limits(env):
        layer._max_episode_steps *= skip if own != 1 else 1
    return skip


def _has_screen(env: Env) -> bool:
    return len(env.observation_space.shape or ()) > 1  # as opposed to the console's RAM


def _load_atari() -> None:
    import ale_py  # registers its ids

    ale_py.ALEInterface.setLoggerMode(ale_py.LoggerMode.Error)


def _load_mujoco(env_id: str) -> None:
    try:
        import mujoco
    except ImportError:
        raise BadInput(
            f"{env_id} needs the MuJoCo extra. In the checkout: pip install -e '.[mujoco]'"
        ) from None

    def warn(message: str) -> None:
        if "deprecated" not in message:  # that is about Gymnasium's model files, not about the run
            warnings.warn(f"MuJoCo: {message}", stacklevel=1)

    mujoco.set_mju_user_warning(warn)  # its default handler leaves a log file in the current folder
