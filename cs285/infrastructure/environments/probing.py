"""What only playing an env can tell: whether its episodes end, and how large its bytes really get."""

import contextlib
import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from gymnasium.spaces import Dict

from cs285.configs import RunConfig
from cs285.configs.stepwise import StepwiseConfig
from cs285.errors import BadInput, RunFailed
from cs285.infrastructure.atari_wrappers import is_atari
from cs285.infrastructure.environments.making import DEFAULT_EP_LEN, EnvFactory, EnvRecipe, LimitedEnv
from cs285.infrastructure.environments.masks import MASK, MASK_METHOD, random_action
from cs285.infrastructure.environments.spaces import Spaces, bounded_entries

LONGEST_EPISODE, LONGEST_WAIT_SECONDS = 100_000, 5.0
ROOM_TO_GROW = 10  # a trained policy's episodes may be much longer than a random one's
STEPS_TO_SEE_MASKS = 10
STEPS_TO_SEE_BYTES, LARGEST_CODE = 200, 15


def gives_masks(params: RunConfig, env_fn: EnvFactory | None, spaces: Spaces) -> bool:
    """Whether the env says which actions it allows. No step is taken once it has."""
    if not params.action_masks or spaces.continuous or spaces.atari:
        return False
    recipe = EnvRecipe.of(params, env_fn)
    with recipe.isolated(), recipe.make() as env:
        observation = env.spaces.observation
        if env.has_wrapper_attr(MASK_METHOD) or (
            isinstance(observation, Dict) and MASK in observation.spaces
        ):
            return True
        return any(
            MASK in (env.last_info or ()) for _ in itertools.islice(random_steps(env), STEPS_TO_SEE_MASKS)
        )


def guess_ep_len(params: RunConfig, env_fn: EnvFactory | None, masks: bool) -> tuple[int, bool]:
    """A limit for an env that declares none, and whether the env ended an episode itself.

    If it did, it may be counting steps where we cannot see, so our limit must stay out of the way.
    """
    recipe = EnvRecipe.of(params.changed(ep_len=LONGEST_EPISODE), env_fn, masks or None)
    with recipe.isolated(), recipe.make() as env:
        deadline = time.monotonic() + LONGEST_WAIT_SECONDS
        for steps, (_, ended) in enumerate(random_steps(env)):
            if ended and steps < LONGEST_EPISODE:
                room = 1 if recipe.is_stock else ROOM_TO_GROW * max(steps / DEFAULT_EP_LEN, 1)
                return round(room * DEFAULT_EP_LEN), True
            if ended or (steps >= DEFAULT_EP_LEN and (recipe.is_stock or time.monotonic() > deadline)):
                return DEFAULT_EP_LEN, False
    return ROOM_TO_GROW * DEFAULT_EP_LEN, True


def guess_observation_scale(params: RunConfig, env_fn: EnvFactory | None, masks: bool) -> float | None:
    recipe = EnvRecipe.of(params.changed(frame_history_len=1), env_fn, masks or None)
    with recipe.isolated(), recipe.make() as env:
        steps = itertools.islice(random_steps(env), STEPS_TO_SEE_BYTES + 1)
        return None if is_atari(env) else scale_of_codes(env.spaces, (frame[None] for frame, _ in steps))


def scale_of_codes(spaces: Spaces, batches: Iterable[np.ndarray]) -> float | None:
    """Boards often hold a few small codes under a space of 0 to 255. Divided by 255, they would vanish."""
    largest = 0.0
    for ob_no in batches:
        largest = max(largest, float((spaces.without_masks(ob_no) * (spaces.divisors > 1)).max()))
        if largest > LARGEST_CODE:
            return None
    return float(np.ceil(largest)) or None


def check_makes_new_envs(params: RunConfig, env_fn: EnvFactory) -> None:
    """Episodes that are under way at the same time cannot share one env."""
    if isinstance(params, StepwiseConfig) and (
        params.num_envs > 1 or params.evaluates or params.video_log_freq != -1
    ):
        recipe, made = EnvRecipe.of(params, env_fn), []
        for _ in range(2):
            with recipe.make() as env:
                made.append((env.batch.env if env.batch else env).unwrapped)
        if made[0] is made[1]:
            raise BadInput(
                "env_fn gives the same env each time, but this run plays several episodes at once. "
                "Make a new env inside it: env_fn=lambda: MyEnv()."
            )


def random_steps(env: LimitedEnv) -> Iterator[tuple[np.ndarray, bool]]:
    """As `play_randomly`, up to the first fault. The run itself will report a broken env."""
    with contextlib.suppress(RunFailed):
        yield from ((ob, ended) for ob, _, ended in play_randomly(env))


def play_randomly(env: LimitedEnv) -> Iterator[tuple[np.ndarray, float, bool]]:
    """The first observation, and then each step's, with its reward and whether it ended an episode."""
    choose = random_policy(env.spaces)
    ob, _ = env.reset(seed=0)
    yield ob, 0.0, False
    while True:
        ob, reward, terminal, truncated, _ = env.step(choose(ob))
        yield ob, reward, terminal or truncated
        if terminal or truncated:
            ob, _ = env.reset()


def random_policy(spaces: Spaces) -> Callable[[np.ndarray], Any]:
    """From one network input to an allowed action. It always draws the same numbers."""
    rng = np.random.default_rng(0)
    space: Any = spaces.action
    if spaces.mask_size:
        return lambda ob: random_action(space, ob[-spaces.mask_size :], rng)
    if spaces.continuous:
        bounds = ((space.low, -1), (space.high, 1))
        low, high = (np.where(bounded_entries(space), x.ravel(), y) for x, y in bounds)
        return lambda _: rng.uniform(low, high)
    options = getattr(space, "nvec", np.full(space.shape, 2)) if space.shape else space.n
    return lambda _: rng.integers(options)
