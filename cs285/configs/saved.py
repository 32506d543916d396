"""Settings as JSON values, and back."""

from typing import Any

import pydantic_core

from cs285.configs import CONFIGS, EpisodicConfig, RunConfig
from cs285.configs.base import checked_subclass
from cs285.configs.fields import keywords_as_saved
from cs285.configs.stepwise import StepwiseConfig
from cs285.errors import BadInput


def as_saved(params: RunConfig) -> dict[str, Any]:
    """Without the run's own path, so that its folder can move."""
    try:
        values = pydantic_core.to_jsonable_python(
            params.values() | dict(logdir=None, resume=None, env_kwargs=None)
        )
    except pydantic_core.PydanticSerializationError as error:
        raise BadInput(f"A setting cannot be saved with the run: {error}.") from None
    return {"algorithm": params.algorithm, **values, "env_kwargs": keywords_as_saved(params.env_kwargs)}


def from_saved(saved: dict[str, Any], own_class: type[RunConfig] | None = None) -> RunConfig:
    """A run holds no code, so without its own class, the settings that that added are plain values."""
    values = {name: value for name, value in saved.items() if name != "algorithm"}
    base: Any = (
        own_class
        if own_class and own_class.algorithm == saved["algorithm"]
        else CONFIGS.get(saved["algorithm"])
    )
    base = base or (EpisodicConfig if "n_iter" in values else StepwiseConfig)
    added = tuple(name for name in values if name not in base.names())
    if added or not hasattr(base, "algorithm"):
        base = checked_subclass(base, saved["algorithm"], *added)
    return base.create(named=None, **values)
