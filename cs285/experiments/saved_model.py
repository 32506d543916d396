"""A policy as one TensorFlow graph, from raw observations to actions that the env takes.

A SavedModel cannot call `Spaces`, so its two conversions are written in TensorFlow here.
"""

from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Space, Tuple

from cs285.errors import BadInput
from cs285.infrastructure.engine.backend import tf
from cs285.infrastructure.engine.stock import is_stock
from cs285.infrastructure.environments.spaces import Spaces
from cs285.policies.base_policy import BasePolicy


def save_policy(policy: BasePolicy, folder: Path) -> None:
    spaces = policy.spaces
    in_python = [policy.get_action, *[each for each in policy.mirrored() if each.__name__ == "qa_values"]]
    if not all(map(is_stock, in_python)):
        raise BadInput(
            "This policy acts through Python code of your own, which cannot be exported. "
            "Override `actions`, `distribution` or `q_values` instead."
        )
    joined = tf.TensorSpec((None, *spaces.input_shape), spaces.input_dtype, "observation")
    signature = [joined if spaces.history > 1 else _specs(spaces.observation, "observation")]

    def acting(deterministic: bool) -> Any:
        def act(observation: Any) -> tf.Tensor:
            ob_no = observation if spaces.history > 1 else _to_inputs(spaces, observation)
            seed = None if deterministic else tf.random.uniform((2,), maxval=2**31 - 1, dtype=tf.int32)
            return _to_env_actions(spaces.action, policy.actions(ob_no, seed))

        return tf.function(act, input_signature=signature, autograph=False)

    module = tf.Module()
    module.__call__, module.sample = acting(deterministic=True), acting(deterministic=False)
    # tf.Module cannot see inside a Keras 3 model, so it is handed the variables that the graphs read.
    module.weights = list(module.sample.get_concrete_function().variables)
    serve = tf.function(lambda observation: {"action": module.__call__(observation)}, autograph=False)
    tf.saved_model.save(module, str(folder), signatures=serve.get_concrete_function(*signature))


def _specs(space: Space[Any], name: str) -> Any:
    """A batch of the space's values. Floats are float32 and whole numbers int64, apart from bytes."""
    if isinstance(space, Dict):
        return {key: _specs(part, f"{name}_{key}") for key, part in space.spaces.items()}
    if isinstance(space, Tuple):
        return tuple(_specs(part, f"{name}_{i}") for i, part in enumerate(space.spaces))
    dtype = (tf.uint8 if space.dtype == np.uint8 else tf.float32) if isinstance(space, Box) else tf.int64
    return tf.TensorSpec((None, *(space.shape or ())), dtype, name)


def _to_inputs(spaces: Spaces, obs: Any) -> tf.Tensor:
    if not spaces.image_axes:
        return _flatten(spaces.observation, obs)
    image = tf.transpose(obs, (0, *(axis + 1 for axis in spaces.image_axes)))
    return tf.cast(tf.reshape(image, (-1, *spaces.input_shape)), spaces.input_dtype)


def _flatten(space: Space[Any], obs: Any) -> tf.Tensor:
    """Gymnasium's `flatten`, for a batch."""
    if isinstance(space, Dict | Tuple):
        parts = space.spaces.items() if isinstance(space, Dict) else enumerate(space.spaces)
        return tf.concat([_flatten(part, obs[key]) for key, part in parts], axis=1)
    obs_nk = tf.reshape(obs, (-1, int(np.prod(space.shape or ()))))
    if not isinstance(space, Discrete | MultiDiscrete):
        return tf.cast(obs_nk, tf.float32)
    sizes, starts = np.ravel(space.n if isinstance(space, Discrete) else space.nvec), np.ravel(space.start)
    return tf.concat([tf.one_hot(obs_nk[:, k] - starts[k], sizes[k]) for k in range(len(sizes))], axis=1)


def _to_env_actions(space: Any, ac_na: tf.Tensor) -> tf.Tensor:
    actions = tf.cast(tf.reshape(ac_na, (-1, *space.shape)), space.dtype)
    if isinstance(space, Box):
        return tf.clip_by_value(actions, space.low, space.high)
    return actions + getattr(space, "start", 0)
