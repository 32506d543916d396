"""Starting a new run from a saved policy: --init_from."""

from typing import Any

from cs285.configs import RunConfig
from cs285.configs.families import NO_ENV
from cs285.configs.fields import VIEW_SETTINGS
from cs285.errors import BadInput
from cs285.infrastructure.runs.checkpoints import REPLAY
from cs285.infrastructure.saving.state import State, Stateful

# The same weights would mean another policy if any of these changed.
POLICY_SETTINGS = (
    *VIEW_SETTINGS,
    *"pad_images frame_differences n_layers size activation cnn dueling subtract_background".split(),
    *"normalize_observations gaussian_head use_sde log_std_init scale_actions share_network".split(),
)
CRITIC_SETTINGS = (
    "critic_n_layers critic_size weight_init num_critics layer_norm "
    "ensemble_size learn_reward sac_n_layers sac_size sac_normalize_observations "
    "exploit_rew_shift exploit_rew_scale"
).split()
FRESH = {"optimizer", "v_optimizer"}


def with_saved_env(params: RunConfig, source: RunConfig) -> RunConfig:
    """The saved run's env, preset and dataset, wherever the user has named none."""
    chosen = params.chosen()
    names = ["preset"] if params.algorithm == source.algorithm and "preset" in params.names() else []
    if is_same_env := chosen.get("env_name", source.env_name) == source.env_name:
        names += ["env_name", "env_kwargs", "wrappers", "batched", "ep_len"]
    data_suits = (is_same_env or source.env_name == NO_ENV) and not params.given.expert
    if data_suits and source.given.dataset and "dataset" in params.names():
        names.append("dataset")
    return params.changed(**{name: getattr(source, name) for name in names if name not in chosen})


def inherited_settings(params: RunConfig, source: RunConfig) -> dict[str, Any]:
    """What the new run must share with the saved one, for the saved weights to mean the same."""
    if params.algorithm != source.algorithm and not params.policy_gives == source.policy_gives != "":
        raise BadInput(
            f"{params.init_from} was trained with {source.algorithm}, and {params.algorithm} cannot start "
            f"from it. The outputs of the two networks differ: {source.policy_gives or 'its own'}, "
            f"and {params.policy_gives or 'its own'}."
        )
    # An algorithm that lacks a setting acts as its default does.
    saved, defaults = source.values(), source.defaults() | params.defaults()
    names = [*POLICY_SETTINGS, *(CRITIC_SETTINGS if params.algorithm == source.algorithm else ())]
    needed = {name: saved.get(name, defaults[name]) for name in names if name in defaults}
    for name, value in needed.items():
        if name not in params.names() and value != defaults[name]:
            raise BadInput(f"The saved policy has {name}={value}, a setting that {params.algorithm} lacks.")
        if params.chosen().get(name, value) != value:
            raise BadInput(f"--{name} cannot change with --init_from: the saved policy has {value}.")
    return {name: value for name, value in needed.items() if name in params.names()}


def take_weights(agent: Stateful, saved: State, same_algorithm: bool) -> None:
    """The policy and its input scaling, and from the same algorithm the critic. All else starts afresh."""
    fresh = FRESH if same_algorithm else FRESH | {"returns"}  # the rewards' scale goes with the critic
    for name in ("actor", "scaling", "critic") if same_algorithm else ("actor", "scaling"):
        if (part := getattr(agent, name, None)) and saved["agent"].get(name):
            part.set_state(_overlay(part.get_state(), saved["agent"][name], fresh))
    if same_algorithm:  # an agent may have networks under other names
        state, declared = (
            agent.get_state(REPLAY),
            {n for kind in type(agent).__mro__ for n in getattr(kind, "saved", ())},
        )
        own = [name for name in state.keys() & saved["agent"].keys() - declared if "optimizer" not in name]
        agent.set_state(
            state | {name: _overlay(state[name], saved["agent"][name], FRESH) for name in own}, REPLAY
        )


def _overlay(own: Any, saved: Any, fresh: set[str]) -> Any:
    if not isinstance(own, dict):
        return saved
    taken = [
        name
        for name in own.keys() & saved.keys() - fresh
        if own[name] is not None and saved[name] is not None
    ]
    return own | {name: _overlay(own[name], saved[name], fresh) for name in taken}
