"""The vocabulary of settings: their value ranges, short flags and the class decorator."""

import ast
import contextlib
import dataclasses
import json
import os
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, cast, dataclass_transform, get_args

import numpy as np
import pydantic
from pydantic import AfterValidator, BeforeValidator, Field

from cs285.errors import SETTINGS


@dataclasses.dataclass(frozen=True)
class Alias:
    """Another spelling of a setting's flag."""

    flag: str


@dataclass_transform(frozen_default=True, kw_only_default=True)
def settings[T](cls: type[T]) -> type[T]:
    """Make a frozen dataclass that checks its values and keeps each field's docstring as help."""
    rules = pydantic.ConfigDict(
        extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )
    made = pydantic.dataclasses.dataclass(cls, frozen=True, kw_only=True, repr=False, config=rules)
    for name, field in made.__pydantic_fields__.items():
        SETTINGS.setdefault(name, set()).update(x for x in get_args(field.annotation) if isinstance(x, str))
    return cast(type[T], made)


class Footprint(NamedTuple):
    """Sizes in bytes, for `memory_needs`."""

    observation: float
    step: float  # as collected, as joined into a batch, and as a network's activations
    features: int  # not bytes: the numbers that the first dense layer reads

    def network(self, size: int, n_layers: int) -> float:
        """With its gradient, its two moments and their saved copies, a weight takes 60 bytes or more."""
        return 56.0 * (size * self.features + size**2 * (n_layers - 1)) if n_layers else 0.0


class Given(NamedTuple):
    """What an agent learns from, besides its own play."""

    dataset: str | None = None
    expert: Path | None = None  # None is the one that we ship for the env, if one is needed
    expert_steps: int = 0  # for the expert to play before training
    asks_expert: bool = False  # during training
    needs_steps: bool = False  # whole ones, with rewards. Without a dataset, ours for the env
    most_steps: int | None = None  # that the agent will keep


def _period(value: int) -> int:
    if value < 1 and value != -1:
        raise ValueError("should be at least 1, or -1 for never")
    return value


def _full_if_a_path(value: Any) -> Any:
    """So that a run which starts from this one finds it, from any folder."""
    if isinstance(value, Path) or (
        isinstance(value, str) and value and os.path.exists(os.path.expanduser(value))
    ):
        return str(Path(value).expanduser().absolute())
    return value


def _keywords(value: Any) -> Any:
    if not isinstance(value, str):
        return plain(value)
    with contextlib.suppress(json.JSONDecodeError):
        return plain(json.loads(value))
    try:
        return plain(ast.literal_eval(value.strip()))
    except SyntaxError, ValueError, TypeError:
        raise ValueError("""should be JSON or a Python dict, such as '{"g": 3.7, "wind": true}'""") from None


def plain(value: Any) -> Any:
    """A copy that can be saved as text, and read back as it was."""
    if isinstance(value, dict):
        return {plain(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(plain, value))
    value = value.item() if isinstance(value, np.generic) else value
    if value is None or type(value) in (bool, int, float, str):
        return value
    raise ValueError(f"cannot save {value!r} with the run. Hand it to the env in an env_fn of your own")


def keywords_as_saved(keywords: dict[str, Any]) -> dict[str, Any] | str:
    """JSON would turn tuples into lists and keys into strings, so those are kept as Python text."""
    with contextlib.suppress(TypeError):
        if repr(json.loads(json.dumps(keywords))) == repr(keywords):
            return keywords
    return repr(keywords)


Count = Annotated[int, Field(ge=1)]
Natural = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Period = Annotated[int, AfterValidator(_period)]
Keywords = Annotated[dict[str, Any], BeforeValidator(_keywords)]
Names = Annotated[tuple[str, ...], BeforeValidator(lambda x: (x,) if isinstance(x, str) else x)]
UserPath = Annotated[Path, AfterValidator(Path.expanduser)]
FullPath = Annotated[UserPath, AfterValidator(Path.absolute)]  # for one that a resumed run reads again
PathOrId = Annotated[str, BeforeValidator(_full_if_a_path), Field(min_length=1)]

# Settings that several algorithms declare, each with a default of its own.
BatchSize = Annotated[Count, Alias("-b")]
Discount = Annotated[Fraction, Alias("--gamma")]
EvalBatchSize = Annotated[Natural, Alias("-eb")]
LearningRate = Annotated[Positive, Alias("-lr")]
Activation = Literal["tanh", "relu"]
WeightInit = Literal["glorot", "orthogonal", "he"]
ConvStack = Literal["nature", "small", "tiny"]
# (filters, kernel size, stride)
CONV_STACKS = {
    "nature": ((32, 8, 4), (64, 4, 2), (64, 3, 1)),
    "small": ((16, 8, 4), (32, 4, 2)),
    "tiny": ((16, 4, 2), (32, 3, 2), (32, 3, 2)),
}
NetworkType = Literal["auto", "mlp", "cnn"]
Channels = Literal["auto", "first", "last"]
# They say how an agent reads its observations.
VIEW_SETTINGS = ("frame_history_len", "network_type", "channels", "observation_scale", "halve_images")
