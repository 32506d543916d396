"""Getting and setting the state of a run's parts. A checkpoint is the sum of these."""

import collections
import contextlib
import contextvars
import copy
from collections.abc import Collection, Iterable, Iterator
from typing import Any, ClassVar

import numpy as np

from cs285.errors import BadInput
from cs285.infrastructure.process import console

State = dict[str, Any]  # nested dicts and lists of arrays and JSON values
KIND = "__kind__"  # marks what JSON would change or lose
CONTAINERS = (dict, list, tuple, set, collections.deque)
_open: contextvars.ContextVar[tuple[int, ...]] = contextvars.ContextVar("open", default=())


class Stateful:
    """`saved` names the attributes that a checkpoint keeps, besides those that the base classes name.

    So that none can be forgotten, it also keeps any other attribute that holds weights or a generator, at any
    depth of lists and dicts, unless `unsaved` names it.
    """

    saved: ClassVar[tuple[str, ...]] = ()
    unsaved: ClassVar[tuple[str, ...]] = ("_compiled", "agent_params", "hparams", "params", "spaces")

    def get_state(self, skip: Collection[str] = ()) -> State:
        with _inside(self):
            return {
                name: _get(getattr(self, name), f"{type(self).__name__}.{name}") for name in self._kept(skip)
            }

    def set_state(self, state: State, skip: Collection[str] = ()) -> None:
        owner = type(self).__name__
        for name in state.keys() - {*self._kept(skip), *skip, *_declared(type(self), "unsaved")}:
            if name in _declared(type(self), "saved"):
                vars(self)[name] = _set(None, state[name])
            elif isinstance(state[name], list) and any(isinstance(item, np.ndarray) for item in state[name]):
                raise BadInput(
                    f"The checkpoint has weights called {name!r}, which {owner} must make in `build`."
                )
        with _inside(self):
            for name in self._kept(skip):
                if name in state:
                    vars(self)[name] = _set(getattr(self, name), state[name])
                elif _get(getattr(self, name), name):
                    if name in _declared(type(self), "saved"):
                        raise BadInput(f"The checkpoint has no {name!r} for {owner}.")
                    console.notice(f"the checkpoint has no {name!r} for {owner}, so that starts afresh.")

    def _kept(self, skip: Collection[str]) -> list[str]:
        saved, unsaved = _declared(type(self), "saved"), _declared(type(self), "unsaved")
        found = (name for name, x in vars(self).items() if name not in saved + unsaved and _holds_parts(x))
        return [name for name in (*saved, *found) if name not in skip and hasattr(self, name)]


@contextlib.contextmanager
def _inside(part: Stateful) -> Iterator[None]:
    token = _open.set((*_open.get(), id(part)))
    try:
        yield
    finally:
        _open.reset(token)


def _declared(kind: type, what: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for base in kind.__mro__ for name in vars(base).get(what, ())))


def _variables(part: Any) -> list[Any] | None:
    """Those of a model, an optimiser or a variable, or of a list of nothing else."""
    if isinstance(part, list | tuple):
        each = [_variables(item) for item in part]
        return [variable for item in each for variable in item or ()] if each and None not in each else None
    if hasattr(type(part), "variables"):
        return list(part.variables)
    if hasattr(type(part), "reset_from_seed"):  # TensorFlow's generator
        return [part.state]
    return [part] if hasattr(type(part), "assign") else None


def _items(container: Any) -> Iterable[tuple[Any, Any]]:
    return container.items() if isinstance(container, dict) else enumerate(container)


def _holds_parts(value: Any, depth: int = 0) -> bool:
    """Parts are restored in place, since compiled code and other parts hold on to them."""
    if id(value) in _open.get():  # a way back to the owner
        return False
    if isinstance(value, CONTAINERS):
        return any(_holds_parts(item, depth) for _, item in _items(value))
    if (
        isinstance(value, Stateful | np.random.Generator | np.random.RandomState)
        or _variables(value) is not None
    ):
        return True
    is_own_object = not depth and isinstance(getattr(value, "__dict__", None), dict)
    return is_own_object and any(_holds_parts(item, 1) for item in vars(value).values())


def _get(value: Any, where: str) -> Any:
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, np.ndarray | np.generic) and value.dtype != object:
        return value.copy() if isinstance(value, np.ndarray) else value.item()
    if isinstance(value, Stateful):
        return value.get_state()
    if isinstance(value, np.random.Generator):
        return value.bit_generator.state
    if isinstance(value, np.random.RandomState):
        return value.get_state(legacy=False)
    if (variables := _variables(value)) is not None:
        return [np.asarray(variable.numpy()) for variable in variables]
    if type(value) is list:
        return [_get(item, where) for item in value]
    if isinstance(value, CONTAINERS):
        kind = next(kind for kind in CONTAINERS if isinstance(value, kind)).__name__
        return {KIND: kind, "items": [[_get(key, where), _get(item, where)] for key, item in _items(value)]}
    raise BadInput(
        f"{where} cannot be saved: it holds a {type(value).__name__}. Use plain values, arrays, networks and "
        "containers of those, derive its class from Stateful, or name it in `unsaved`."
    )


def _set(current: Any, state: Any) -> Any:
    """The restored value: `current` itself wherever it is a part."""
    if isinstance(current, Stateful | np.random.RandomState):
        current.set_state(state)
    elif isinstance(current, np.random.Generator):
        current.bit_generator.state = state
    elif (variables := _variables(current)) is not None:
        shapes, saved_shapes = [tuple(v.shape) for v in variables], [value.shape for value in state]
        if shapes != saved_shapes:
            raise BadInput(
                f"The saved weights have the shapes {saved_shapes}, but this network has {shapes}."
            )
        for variable, value in zip(variables, state, strict=True):
            variable.assign(value)
    elif isinstance(state, list) or (isinstance(state, dict) and KIND in state):
        return _set_container(current, state)
    else:
        return state
    return current


def _set_container(current: Any, state: Any) -> Any:
    kind, pairs = ("list", enumerate(state)) if isinstance(state, list) else (state[KIND], state["items"])
    before = dict(_items(current)) if isinstance(current, CONTAINERS) else {}
    items = {(key := _set(None, saved_key)): _set(before.get(key), item) for saved_key, item in pairs}
    if _holds_parts(current) and items.keys() != before.keys():
        raise BadInput(f"The checkpoint has the parts {list(items)} where the agent has {list(before)}.")
    made = next(each for each in CONTAINERS if each.__name__ == kind)
    if made is tuple:
        return getattr(current, "_make", tuple)(items.values())
    result: Any = copy.copy(current) if isinstance(current, made) else made()  # a defaultdict stays one
    result.clear()
    (result.update if made in (dict, set) else result.extend)(items if made is dict else items.values())
    return result


def check_built(part: Any, where: str = "the agent") -> None:
    """Keras makes weights when they are first used, which is too late for a checkpoint to be loaded into."""
    if getattr(part, "built", True) is False:
        raise BadInput(
            f"{where} has no weights yet. Give a network its keras.Input, and `build` an optimiser."
        )
    if isinstance(part, Stateful):
        with _inside(part):
            for name in part._kept(()):
                check_built(getattr(part, name), f"{type(part).__name__}.{name}")
    elif isinstance(part, CONTAINERS):
        for _, item in _items(part):
            check_built(item, where)


def all_finite(state: Any) -> bool:
    """Of its arrays, that is: a plain number may start at infinity on purpose."""
    if isinstance(state, dict | list):
        return all(map(all_finite, state.values() if isinstance(state, dict) else state))
    return not isinstance(state, np.ndarray) or state.dtype.kind != "f" or bool(np.isfinite(state).all())
