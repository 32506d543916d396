"""A config's fields as command-line flags."""

import inspect
from collections.abc import Sequence
from typing import Annotated, Any, TypedDict, TypeVar, get_type_hints

import tyro

from cs285.configs.base import RunConfig
from cs285.configs.fields import Alias

Config = TypeVar("Config", bound=RunConfig)


def parse_flags(config_class: type[Config], args: Sequence[str], prog: str) -> Config:
    """The config that `args` describe. It knows which flags were given, as those win over a preset."""
    types = get_type_hints(config_class) | {"env_kwargs": str}
    flags = {}
    for name, default in config_class().values().items():
        # Only the class that declares a field has its docstring.
        declarer = next(base for base in config_class.__mro__ if name in inspect.get_annotations(base))
        field = declarer.__pydantic_fields__[name]  # type: ignore[attr-defined]
        aliases = [note.flag for note in field.metadata if isinstance(note, Alias)]
        hint = f"(default: {default})"
        flag = tyro.conf.arg(aliases=aliases, help=field.description, help_behavior_hint=hint)
        flags[name] = Annotated[types[name], flag]
    # Unlike a dataclass, a TypedDict that is not total comes back with the given flags alone.
    given_flags: Any = TypedDict("given_flags", flags, total=False)  # type: ignore[misc]
    given = tyro.cli(
        given_flags, args=args, prog=prog, description=config_class.__doc__, use_underscores=True
    )
    return config_class.create(**given)
