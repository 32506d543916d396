"""A policy as one TensorFlow graph, from raw observations to actions that the env takes.

An exported graph cannot call `Spaces`, so its two conversions are written in TensorFlow here.
"""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Space, Tuple

from cs285.errors import BadInput
from cs285.infrastructure.engine.backend import tf
from cs285.infrastructure.engine.stock import is_stock
from cs285.infrastructure.environments.observations import halved
from cs285.infrastructure.environments.spaces import Spaces
from cs285.policies.argmax_policy import ArgMaxPolicy
from cs285.policies.base_policy import BasePolicy
from cs285.policies.MLP_policy import MLPPolicy
from cs285.policies.MPC_policy import MPCPolicy

ONNX_OPSET = 17


def save_policy(policy: BasePolicy, folder: Path) -> None:
    module, signature = tf.Module(), _signature(policy)

    def most_likely(observation: Any, action_mask: Any = None) -> tf.Tensor:
        return _act(policy, _to_inputs(policy.spaces, observation, action_mask), None)

    def sample(observation: Any, action_mask: Any = None) -> tf.Tensor:
        seed = tf.random.uniform((2,), maxval=2**31 - 1, dtype=tf.int32)
        return _act(policy, _to_inputs(policy.spaces, observation, action_mask), seed)

    module.__call__, module.sample = (
        tf.function(act, input_signature=signature, autograph=False) for act in (most_likely, sample)
    )
    # tf.Module cannot see inside a Keras 3 model, so it is handed the variables that the graphs read.
    module.weights = list(module.sample.get_concrete_function().variables)
    tf.saved_model.save(module, str(folder), signatures=_serving(policy).get_concrete_function(*signature))


def as_onnx(policy: BasePolicy) -> bytes:
    try:
        import onnx
        import tf2onnx
    except ImportError:
        raise BadInput("ONNX is an extra. In the checkout: python make.py install onnx") from None

    signature = _signature(policy)
    model, _ = tf2onnx.convert.from_function(_serving(policy), signature, opset=ONNX_OPSET)
    try:  # the converter only logs an operation that it does not know
        onnx.checker.check_model(model)
    except onnx.checker.ValidationError as error:
        raise BadInput(f"This network cannot be written as ONNX: {str(error).splitlines()[0]}") from None
    return model.SerializeToString()


def _signature(policy: BasePolicy) -> list[Any]:
    if isinstance(policy, MPCPolicy):
        raise BadInput(
            "A planner searches anew at each step, and cannot be exported. Clone it into a network with "
            "`cs285 bc --expert_policy_file RUN --do_dagger`, and export that."
        )
    in_python = [policy.get_action, *[each for each in policy.mirrored() if each.__name__ == "qa_values"]]
    if not all(map(is_stock, in_python)):
        raise BadInput(
            "This policy acts through Python code of your own, which cannot be exported. "
            "Override `actions`, `distribution` or `q_values` instead."
        )
    spaces = policy.spaces
    joined = tf.TensorSpec((None, *spaces.full_size.input_shape), spaces.input_dtype, "observation")
    mask = [tf.TensorSpec((None, spaces.mask_size), tf.bool, "action_mask")] if spaces.mask_size else []
    return [joined if spaces.history > 1 else _specs(spaces.observation, "observation"), *mask]


def _serving(policy: BasePolicy) -> Any:
    def serve(observation: Any, action_mask: Any = None) -> dict[str, tf.Tensor]:
        ob_no = _to_inputs(policy.spaces, observation, action_mask)
        outputs = {"action": _act(policy, ob_no, None)}
        if isinstance(policy, ArgMaxPolicy):
            outputs["q_values"] = policy.critic.q_values(ob_no)
        elif isinstance(policy, MLPPolicy) and not policy.spaces.continuous:
            outputs["probabilities"] = policy.probabilities(ob_no)
        return outputs

    return tf.function(serve, autograph=False)


def _act(policy: BasePolicy, ob_no: tf.Tensor, seed: tf.Tensor | None) -> tf.Tensor:
    return _to_env_actions(policy.spaces.action, policy.actions(ob_no, seed))


def _specs(space: Space[Any], name: str) -> Any:
    """A batch of the space's values. Floats are float32 and whole numbers int64, apart from bytes."""
    if isinstance(space, Dict):
        return {
            key: _specs(part, re.sub(r"(?a)\W", "_", f"{name}_{key}")) for key, part in space.spaces.items()
        }
    if isinstance(space, Tuple):
        return tuple(_specs(part, f"{name}_{i}") for i, part in enumerate(space.spaces))
    dtype = (tf.uint8 if space.dtype == np.uint8 else tf.float32) if isinstance(space, Box) else tf.int64
    return tf.TensorSpec((None, *(space.shape or ())), dtype, name)


def _to_inputs(spaces: Spaces, obs: Any, action_mask: tf.Tensor | None) -> tf.Tensor:
    if spaces.history > 1:
        seen_no = obs
    elif spaces.image_axes:
        image = tf.transpose(obs, (0, *(axis + 1 for axis in spaces.image_axes)))
        seen_no = tf.cast(tf.reshape(image, (-1, *spaces.full_size.input_shape)), spaces.input_dtype)
    else:
        seen_no = _flatten(spaces.observation, obs)
    if spaces.view.halve_images:
        seen_no = tf.cast(halved(tf.cast(seen_no, tf.float32)), spaces.input_dtype)
    if action_mask is None:
        return seen_no
    parts = [
        tf.reshape(seen_no, (-1, math.prod(spaces.unmasked.input_shape))),
        tf.cast(action_mask, spaces.input_dtype),
    ]
    return tf.gather(tf.concat(parts, axis=1), spaces.masked_columns, axis=1)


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
