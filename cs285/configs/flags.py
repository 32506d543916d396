"""A config's fields as command-line flags."""

import inspect
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, TypedDict, TypeVar, get_type_hints

import tyro

from cs285.configs.base import RunConfig
from cs285.configs.fields import Alias
from cs285.errors import BadInput

Config = TypeVar("Config", bound=RunConfig)


def parse_flags(config_class: type[Config], args: Sequence[str], prog: str) -> Config:
    """The config that `args` describe. It knows which flags were given, as those win over a preset."""
    return config_class.create(**_given(config_class, args, prog, lambda one: one))


def parse_grid(config_class: type[RunConfig], args: Sequence[str], prog: str) -> dict[str, list[Any]]:
    """The same flags, each with any number of values. A switch alone is True, and --no_NAME False."""
    switches = {name for name, default in config_class().values().items() if isinstance(default, bool)}
    off = {f"--no_{name}": [f"--{name}", "False"] for name in switches}
    args = [word for arg in args for word in off.get(arg, [arg])]
    grid = _given(config_class, args, prog, lambda one: list[one])  # type: ignore[valid-type]
    for name, values in grid.items():
        if not values and name not in switches:
            raise BadInput(f"--{name} needs at least one value.")
    return {name: values or [True] for name, values in grid.items()}


def to_flags(values: Mapping[str, Any]) -> list[str]:
    """The flags that `parse_flags` reads as these values."""
    return [
        f"--{'' if value else 'no_'}{name}"
        if isinstance(value, bool)
        else f"--{name}={json.dumps(value) if isinstance(value, dict) else value}"
        for name, value in values.items()
    ]


def _given(
    config_class: type[RunConfig], args: Sequence[str], prog: str, flag_type: Callable[[Any], Any]
) -> dict[str, Any]:
    types = get_type_hints(config_class) | {"env_kwargs": str}
    flags = {}
    for name, default in config_class().values().items():
        # Only the class that declares a field has its docstring.
        declarer = next(base for base in config_class.__mro__ if name in inspect.get_annotations(base))
        field = declarer.__pydantic_fields__[name]  # type: ignore[attr-defined]
        aliases = [note.flag for note in field.metadata if isinstance(note, Alias)]
        hint = f"(default: {default})"
        flag = tyro.conf.arg(aliases=aliases, help=field.description, help_behavior_hint=hint)
        flags[name] = Annotated[flag_type(types[name]), flag]
    # Unlike a dataclass, a TypedDict that is not total comes back with the given flags alone.
    given_flags: Any = TypedDict("given_flags", flags, total=False)  # type: ignore[misc]
    description = config_class.__doc__
    return dict(tyro.cli(given_flags, args=args, prog=prog, description=description, use_underscores=True))
