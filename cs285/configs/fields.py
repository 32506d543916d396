"""The vocabulary of settings: their value ranges, short flags and the class decorator."""

import dataclasses
import json
from typing import Annotated, Any, Literal, TypeVar, cast, dataclass_transform

import pydantic
from pydantic import AfterValidator, BeforeValidator, Field, JsonValue

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Alias:
    """Another spelling of a setting's flag."""

    flag: str


@dataclass_transform(frozen_default=True, kw_only_default=True)
def settings(cls: type[T]) -> type[T]:
    """Make a frozen dataclass that checks its values and keeps each field's docstring as help."""
    rules = pydantic.ConfigDict(extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True)
    return cast(type[T], pydantic.dataclasses.dataclass(cls, frozen=True, kw_only=True, config=rules))


def _period(value: int) -> int:
    if value < 1 and value != -1:
        raise ValueError("should be at least 1, or -1 for never")
    return value


def _json_object(value: Any) -> Any:
    try:
        return json.loads(value) if isinstance(value, str) else value
    except json.JSONDecodeError:
        raise ValueError("""should be JSON, such as '{"g": 3.7, "wind": true}'""") from None


Count = Annotated[int, Field(ge=1)]
Natural = Annotated[int, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Fraction = Annotated[float, Field(ge=0, le=1)]
Period = Annotated[int, AfterValidator(_period)]
JsonObject = Annotated[dict[str, JsonValue], BeforeValidator(_json_object)]

# Settings that several algorithms declare, each with a default of its own.
BatchSize = Annotated[Count, Alias("-b")]
Discount = Annotated[Fraction, Alias("--gamma")]
EvalBatchSize = Annotated[Natural, Alias("-eb")]
LearningRate = Annotated[Positive, Alias("-lr")]
Activation = Literal["tanh", "relu"]
WeightInit = Literal["glorot", "orthogonal", "he"]
ConvStack = Literal["nature", "small"]
# (filters, kernel size, stride)
CONV_STACKS = {"nature": ((32, 8, 4), (64, 4, 2), (64, 3, 1)), "small": ((16, 8, 4), (32, 4, 2))}

# Presets choose settings by env id, and otherwise by one of these kinds of env.
Family = Literal["discrete", "continuous", "pixels", "atari"]
