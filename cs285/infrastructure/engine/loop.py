"""One loop for every algorithm: any `step(batch) -> logs`, over many minibatches, as one compiled call."""

import contextlib
import contextvars
import itertools
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np

from cs285.infrastructure.engine import private
from cs285.infrastructure.engine.backend import tf
from cs285.infrastructure.engine.compiling import Compiled, graph_of, kept_for, typed
from cs285.infrastructure.replay_buffer import Batch, Minibatches

StepLogs = Mapping[str, tf.Tensor]  # each a number, or a number for each row
Logs = dict[str, Any]  # each a float, or an array with a number for each row
type Step[Kind] = Callable[[Kind], StepLogs]
Action = Callable[[], object]
Asked = list[tuple[tf.Tensor, Action]]
type Until[Kind] = Callable[[Kind], tf.Tensor] | None

# XLA ignores the seed of the likes of tf.random.normal, and an image may come as part of a flat input.
NOT_FOR_XLA = ("Random", "Multinomial", "TruncatedNormal", "Conv2D")

_asked: contextvars.ContextVar[Asked] = contextvars.ContextVar("asked")
_usual_count = contextvars.ContextVar("usual_count", default=0)


@contextlib.contextmanager
def expecting(minibatches: int) -> Iterator[None]:
    """Loops compile for this many from the start, though a warm-up may leave fewer the first time."""
    token = _usual_count.set(minibatches)
    try:
        yield
    finally:
        _usual_count.reset(token)


def when(condition: tf.Tensor, action: Action) -> None:
    """Inside a step: if the condition holds, call `action` after this step. It may be any Python."""
    asked = _asked.get(None)
    if asked is not None:
        asked.append((condition, action))
    elif condition:  # the step was called directly
        action()


def for_each[Kind: Batch](
    data: Minibatches[Kind] | Kind, *steps: Step[Kind], until: Until[Kind] = None
) -> Logs:
    """Take the steps in order, on each minibatch in turn, or once on a whole batch.

    A number in their logs comes back as its mean. A number for each row comes back for all the minibatches'
    rows. With `until`, it stops before the first minibatch for which that is true, and logs `Steps_Taken`.
    """
    if not all(map(callable, steps)):
        raise TypeError("for_each takes each step as an argument of its own: for_each(minibatches, *steps).")
    batch, rows_kb = (data.batch, data.rows_kb) if isinstance(data, Minibatches) else (data, None)
    columns = [typed(np.asarray(column)) for column in vars(batch).values()]
    if tf.config.functions_run_eagerly():
        each_rows = [slice(None)] if rows_kb is None else rows_kb
        return _eagerly(
            (type(batch)(*[tf.constant(x[rows]) for x in columns]) for rows in each_rows), steps, until
        )
    size = None if rows_kb is None else rows_kb.shape[1]
    key = (steps, until, size, *[(column.dtype, column.shape[1:]) for column in columns])
    if key not in (kept := kept_for(getattr(steps[0], "__self__", steps[0]))):
        specs = [tf.TensorSpec((size, *column.shape[1:]), column.dtype) for column in columns]
        kept[key] = _plan(type(batch), specs, steps, until)
    first, *others = kept[key]
    if not others:
        return first.run(columns, rows_kb)
    with ThreadPoolExecutor(len(others)) as threads:
        later = [threads.submit(loop.run, columns, rows_kb) for loop in others]
        return first.run(columns, rows_kb) | {tag: x for each in later for tag, x in each.result().items()}


def _noting[Kind: Batch](step: Step[Kind], batch: Kind) -> tuple[StepLogs, Asked]:
    """A step's logs, and its calls of `when`."""
    asked: Asked = []
    token = _asked.set(asked)
    try:
        return step(batch) or {}, asked
    finally:
        _asked.reset(token)


def _eagerly[Kind: Batch](
    minibatches: Iterable[Kind], steps: Sequence[Step[Kind]], until: Until[Kind]
) -> Logs:
    """What the rest of this file computes, and what --eager runs."""
    values: dict[str, list[np.ndarray]] = {}
    taken = 0
    for minibatch in minibatches:
        asked = []
        if until and until(minibatch):
            break
        for step in steps:
            logs, more = _noting(step, minibatch)
            asked += more
            for tag, value in logs.items():
                values.setdefault(tag, []).append(np.asarray(value))
        for action in [action for condition, action in asked if condition]:
            action()
        taken += 1
    means = {tag: np.concatenate(x) if x[0].ndim else float(np.mean(x)) for tag, x in values.items()}
    return means | ({"Steps_Taken": taken} if until else {})


class _Traced:
    """A step as a graph, which gives its logs and the conditions of its actions."""

    def __init__[Kind: Batch](self, kind: type[Kind], specs: list[tf.TensorSpec], step: Step[Kind]) -> None:
        def function(*columns: tf.Tensor) -> tuple[dict[str, tf.Tensor], list[tf.Tensor]]:
            logs, asked = _noting(step, kind(*columns))
            self.actions = [action for _, action in asked]
            values = {tag: tf.convert_to_tensor(value) for tag, value in logs.items()}
            numbers = {tag: x if x.shape.rank else tf.cast(x, tf.float32) for tag, x in values.items()}
            return numbers, [tf.cast(condition, tf.float32) for condition, _ in asked]

        self.graph = graph_of(function, *specs)
        self.touches, self.writes = private.variables_of(self.graph)


def _plan[Kind: Batch](
    kind: type[Kind], specs: list[tf.TensorSpec], steps: Sequence[Step[Kind]], until: Until[Kind]
) -> list[_Loop]:
    """One loop. But steps that cannot affect each other get a loop each, and so a core each."""
    traced = [_Traced(kind, specs, step) for step in steps]
    stop = _Traced(kind, specs, lambda batch: {"stop": until(batch)}) if until else None
    # XLA is fastest on small minibatches. It gains nothing on images, or on a whole batch of changing length.
    xla = all(spec.shape[0] is not None and spec.shape.rank < 3 for spec in specs)
    xla = xla and not any(private.uses(step.graph.name, NOT_FOR_XLA) for step in traced)
    if stop or any(a.actions or a.writes & b.touches for a, b in itertools.permutations(traced, 2)):
        return [_Loop(traced, stop, xla)]
    return [_Loop([step], None, xla) for step in traced]


class _Position(NamedTuple):
    k: tf.Tensor  # the next minibatch
    stopped: tf.Tensor
    sums: tf.Tensor  # of each log that is a number
    due: tf.Tensor  # for each action
    per_row: list[tf.Tensor]  # each other log, [K, B]


class _Loop:
    def __init__(self, steps: list[_Traced], stop: _Traced | None, xla: bool) -> None:
        self._steps, self._stop, self._xla, self._has_run = steps, stop, xla, False
        logs = {tag: x for step in steps for tag, x in step.graph.structured_outputs[0].items()}
        self._tags = [tag for tag, x in logs.items() if x.shape.rank == 0]
        self._row_tags = {tag: x.dtype for tag, x in logs.items() if tag not in self._tags}
        self._actions = [action for step in steps for action in step.actions]
        self._room = (0, 0)  # the rows and the minibatches that XLA has compiled for
        self._usual_count = _usual_count.get()
        self._compiled = Compiled(self._graph, range(sys.maxsize) if xla else ())

    def run(self, columns: list[np.ndarray], rows_kb: np.ndarray | None) -> Logs:
        end, done, stopped = 1 if rows_kb is None else len(rows_kb), 0, 0.0
        if self._xla and rows_kb is not None:
            columns, rows_kb = self._padded(columns, rows_kb)
        sums, per_row = [0.0] * len(self._tags), [0] * len(self._row_tags)
        while done < end and not stopped:  # the compiled loop pauses wherever an action is due
            numbers, *rows = self._call(*columns, () if rows_kb is None else (rows_kb, done, end))
            position, stopped, *rest = numbers.tolist()
            done, sums = int(position), [a + b for a, b in zip(sums, rest, strict=False)]
            per_row = [a + b for a, b in zip(per_row, rows, strict=True)]
            for action in itertools.compress(self._actions, rest[len(sums) :]):
                action()
        logs: Logs = {tag: total / max(done, 1) for tag, total in zip(self._tags, sums, strict=True)}
        logs |= {tag: np.asarray(x)[:done].ravel() for tag, x in zip(self._row_tags, per_row, strict=True)}
        return logs | ({"Steps_Taken": done} if self._stop else {})

    def _padded(self, columns: list[np.ndarray], rows_kb: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
        """XLA compiles again for each new shape, so smaller inputs are padded to the largest so far."""
        if (sizes := (len(columns[0]), len(rows_kb))) == self._room:
            return columns, rows_kb
        if sizes[0] == rows_kb.size and sizes[1] < self._usual_count:
            sizes = self._usual_count * rows_kb.shape[1], self._usual_count
        rows, count = self._room = max(sizes[0], self._room[0]), max(sizes[1], self._room[1])
        padded = [np.resize(x, (rows, *x.shape[1:])) for x in columns]
        return padded, np.resize(rows_kb, (count, rows_kb.shape[1]))

    def _call(self, *args: object) -> tuple[np.ndarray, ...]:
        try:
            results: tuple[np.ndarray, ...] = self._compiled(*args)
        except tf.errors.InvalidArgumentError, tf.errors.UnimplementedError:
            if self._has_run or not self._xla:
                raise
            self._xla, self._compiled = False, Compiled(self._graph)  # such as for tf.print, which XLA lacks
            return self._call(*args)
        self._has_run = True
        return results

    def _graph(self, *args: Any) -> tuple[tf.Tensor, ...]:
        """Gives the last position, with all of its numbers in one tensor, since each costs a copy."""
        *columns, minibatches = args
        rows_kb, start, end = minibatches or (None, 0, 1)
        shape = tf.shape(rows_kb) if minibatches else (1, tf.shape(columns[0])[0])
        sums, due = tf.zeros(len(self._tags)), tf.zeros(len(self._actions))
        first = _Position(
            tf.identity(start),
            tf.zeros(()),
            sums,
            due,
            [tf.zeros(shape, dtype) for dtype in self._row_tags.values()],
        )

        def advance(at: _Position) -> list[_Position]:
            minibatch = [tf.gather(x, tf.gather(rows_kb, at.k)) for x in columns] if minibatches else columns
            if not self._stop:
                return [self._after_steps(at, minibatch)]
            stops = self._stop.graph(*minibatch)[0]["stop"]
            return [
                tf.cond(
                    stops > 0, lambda: at._replace(stopped=stops), lambda: self._after_steps(at, minibatch)
                )
            ]

        def goes_on(at: _Position) -> tf.Tensor:
            return (at.k < end) & (at.stopped + tf.reduce_sum(at.due) == 0)

        (at,) = (
            tf.while_loop(goes_on, advance, [first], parallel_iterations=1) if minibatches else advance(first)
        )
        return tf.concat([[tf.cast(at.k, tf.float32), at.stopped], at.sums, at.due], axis=0), *at.per_row

    def _after_steps(self, at: _Position, minibatch: list[tf.Tensor]) -> _Position:
        results = [step.graph(*minibatch) for step in self._steps]
        logs = {tag: x for each, _ in results for tag, x in each.items()}
        sums = at.sums + tf.convert_to_tensor([logs[tag] for tag in self._tags], tf.float32)
        due = tf.convert_to_tensor([x for _, each in results for x in each], tf.float32)
        pairs = zip(at.per_row, self._row_tags, strict=True)
        per_row = [tf.tensor_scatter_nd_update(x, [[at.k]], logs[tag][None]) for x, tag in pairs]
        return _Position(at.k + 1, at.stopped, sums, due, per_row)
