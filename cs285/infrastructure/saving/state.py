"""Getting and setting the state of a run's parts. A checkpoint is the sum of these."""

import copy
from collections.abc import Collection
from typing import Any, ClassVar

import numpy as np

from cs285.errors import BadInput

State = dict[str, Any]  # nested dicts and lists of arrays and JSON values


class Stateful:
    """Saves every public attribute that is a Keras model, optimiser or variable (or a list of them),
    a NumPy generator or itself Stateful, so none is forgotten. `saved` names plain values to keep too."""

    saved: ClassVar[tuple[str, ...]] = ()

    def get_state(self, skip: Collection[str] = ()) -> State:
        plain = {name: copy.copy(getattr(self, name)) for name in self.saved}
        return plain | {name: _get(part) for name, part in self._parts(skip).items()}

    def set_state(self, state: State, skip: Collection[str] = ()) -> None:
        for name in self.saved:
            setattr(self, name, state[name])
        for name, part in self._parts(skip).items():
            if name not in state:
                raise BadInput(f"The checkpoint has no {name!r} for {type(self).__name__}.")
            _set(part, state[name])

    def _parts(self, skip: Collection[str]) -> dict[str, Any]:
        return {
            name: part
            for name, part in vars(self).items()
            if not name.startswith("_") and name not in skip
            if isinstance(part, Stateful | np.random.Generator) or _variables(part)
        }


def _variables(part: Any) -> list[Any]:
    if isinstance(part, list | tuple):
        return [variable for item in part for variable in _variables(item)]
    if hasattr(type(part), "variables"):
        return list(part.variables)
    return [part] if hasattr(type(part), "assign") else []


def _get(part: Any) -> Any:
    if isinstance(part, Stateful):
        return part.get_state()
    if isinstance(part, np.random.Generator):
        return part.bit_generator.state
    return [np.asarray(variable.numpy()) for variable in _variables(part)]


def _set(part: Any, state: Any) -> None:
    if isinstance(part, Stateful):
        part.set_state(state)
    elif isinstance(part, np.random.Generator):
        part.bit_generator.state = state
    else:
        variables = _variables(part)
        shapes, saved_shapes = [tuple(v.shape) for v in variables], [value.shape for value in state]
        if shapes != saved_shapes:
            raise BadInput(
                f"The saved weights have the shapes {saved_shapes}, but this network has {shapes}."
            )
        for variable, value in zip(variables, state, strict=True):
            variable.assign(value)


def all_finite(state: Any) -> bool:
    if isinstance(state, dict | list):
        return all(map(all_finite, state.values() if isinstance(state, dict) else state))
    return not isinstance(state, np.ndarray | float) or bool(np.isfinite(state).all())
