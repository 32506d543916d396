"""What a sweep is, and reading one from a TOML file."""

import difflib
import itertools
import re
import tomllib
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import pydantic
from pydantic import Field

from cs285.configs import CONFIGS
from cs285.errors import BadInput
from cs285.infrastructure.reporting.history import Axis

NAMED = Path(__file__).parent / "named"
MOST_RUNS = 10_000
Values = dict[str, Any]


class Sweep(pydantic.BaseModel, extra="forbid", frozen=True):
    """Every variant, at every point of the grid, on every seed."""

    name: str
    title: str = ""
    expect: str = ""
    """What should come out, for the report."""
    algorithm: str | None = None
    seeds: Annotated[list[pydantic.StrictInt], Field(min_length=1)] = [1, 2, 3]
    settings: Values = {}
    grid: dict[str, Annotated[list[Any], Field(min_length=1)]] = {}
    variants: Annotated[list[Values], Field(min_length=1)] = [{}]
    with_best: list[Values] = []
    """Changes to try on the setting that scored best."""
    tag: str | None = None
    x: Axis = "steps"
    smoothing: Annotated[float, Field(ge=0, lt=1)] | None = None
    panels: str | None = None
    """A setting of the grid whose values get a panel each."""

    @property
    def shared(self) -> Values:
        return ({"algorithm": self.algorithm} if self.algorithm else {}) | self.settings

    def points(self) -> list[Values]:
        """What sets each setting of the sweep apart."""
        count = len(self.variants) * len(self.seeds)
        for name, values in self.grid.items():
            count *= len(values)
            if name in self.settings or any(name in variant for variant in self.variants):
                raise BadInput(f"{name} is in the grid, so it cannot be set anywhere else.")
        if count > MOST_RUNS:
            raise BadInput(f"That is {count:,} runs, and a sweep takes {MOST_RUNS:,} at most.")
        if self.panels and self.panels not in self.grid:
            raise BadInput(f"panels = {self.panels!r} must name a setting of the grid.")
        grid = [
            dict(zip(self.grid, values, strict=True)) for values in itertools.product(*self.grid.values())
        ]
        return [point | variant for point in grid for variant in self.variants]

    def with_flags(self, flags: dict[str, list[Any]]) -> Sweep:
        """Flags win over the file. One value fixes a setting, and several add it to the grid."""

        def without(values: Values) -> Values:
            return {name: value for name, value in values.items() if name not in flags}

        fixed = {name: values[0] for name, values in flags.items() if len(values) == 1}
        changes = dict(
            settings=without(self.settings) | fixed,
            grid=without(self.grid) | {name: values for name, values in flags.items() if name not in fixed},
            variants=[without(variant) for variant in self.variants],
            with_best=[change for change in map(without, self.with_best) if change],
            panels=None if self.panels in fixed else self.panels,
        )
        return self.model_copy(update=changes)


class Collection(pydantic.BaseModel, extra="forbid", frozen=True):
    """Sweeps that run together and share a report."""

    name: str
    title: str = ""
    sweeps: Annotated[list[str], Field(min_length=1)]


def named_sweeps() -> list[str]:
    return sorted(path.stem for path in NAMED.glob("*.toml"))


def read_sweeps(source: str, beside: Path = Path()) -> tuple[str, str, list[Sweep]]:
    """The name, the title and the sweeps of a named sweep or a file."""
    path = _locate(source, beside)
    content = _read(path)
    sweeps = _members(content, [path.resolve()])
    if twice := [name for name, count in Counter(sweep.name for sweep in sweeps).items() if count > 1]:
        raise BadInput(f"{path}: the sweep {twice[0]} must be listed only once.")
    return content.name, content.title, sweeps


def _members(content: Sweep | Collection, within: list[Path]) -> list[Sweep]:
    if isinstance(content, Sweep):
        return [content]
    sweeps = []
    for member in content.sweeps:
        if (path := _locate(member, within[-1].parent).resolve()) in within:
            raise BadInput(f"{within[-1]}: {member} would include itself.")
        sweeps += _members(_read(path), [*within, path])
    return sweeps


def slug(text: str) -> str:
    """Safe as a file's name."""
    return re.sub(r"[^\w.=+-]+", "_", text).strip("._")[:100]


def did_you_mean(word: str, known: Any) -> str:
    nearest = difflib.get_close_matches(word.lstrip("-"), known, 3, cutoff=0.5)
    return f" Did you mean {' or '.join(nearest)}?" if nearest else ""


def _locate(source: str, beside: Path) -> Path:
    if source in named_sweeps():
        return NAMED / f"{source}.toml"
    if (path := beside / Path(source).expanduser()).is_file():
        return path
    raise BadInput(
        f"{source!r} is no algorithm, file or named sweep.{did_you_mean(source, named_sweeps())} "
        f"The named sweeps are {', '.join(named_sweeps())}."
    )


def _read(path: Path) -> Sweep | Collection:
    try:
        content = tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise BadInput(f"{path} must be saved as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        number = re.search(r"at line (\d+)", str(error))
        line = path.read_text("utf-8-sig").split("\n")[int(number[1]) - 1 if number else -1]
        raise BadInput(f"{path} is not valid TOML: {error}\n  {line}") from None
    kind = Collection if "sweeps" in content else Sweep
    try:
        return kind.model_validate(content | {"name": slug(str(content.get("name", path.stem))) or "sweep"})
    except pydantic.ValidationError as error:
        problem = error.errors()[0]
        key = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            is_setting = key != "seed" and any(key in config.names() for config in CONFIGS.values())
            hint = (
                " It goes under [settings] or [grid]." if is_setting else did_you_mean(key, kind.model_fields)
            )
            raise BadInput(f"{path}: {key} is not a key of a sweep.{hint}") from None
        raise BadInput(f"{path}: {key} = {problem['input']!r}: {problem['msg']}.") from None
