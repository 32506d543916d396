"""Values that change with the step count, such as epsilon and the learning rate."""

import itertools
from collections.abc import Callable, Sequence
from typing import Protocol


class Schedule(Protocol):
    def value(self, t: float) -> float: ...


def linear_interpolation(left: float, right: float, alpha: float) -> float:
    return left + alpha * (right - left)


class ConstantSchedule:
    def __init__(self, value: float) -> None:
        self._value = value

    def value(self, t: float) -> float:
        return self._value


class LinearSchedule:
    """From `initial_p` to `final_p` over `schedule_timesteps`, and `final_p` from then on."""

    def __init__(self, schedule_timesteps: float, final_p: float, initial_p: float = 1.0) -> None:
        self.schedule_timesteps, self.final_p, self.initial_p = schedule_timesteps, final_p, initial_p

    def value(self, t: float) -> float:
        if t >= self.schedule_timesteps:
            return self.final_p
        return linear_interpolation(self.initial_p, self.final_p, t / self.schedule_timesteps)


class PiecewiseSchedule:
    """Interpolates between (time, value) `endpoints`. Each piece includes its start but not its end."""

    def __init__(
        self,
        endpoints: Sequence[tuple[float, float]],
        interpolation: Callable[[float, float, float], float] = linear_interpolation,
        outside_value: float | None = None,
    ) -> None:
        times = [time for time, _ in endpoints]
        if times != sorted(times):
            raise ValueError(f"The endpoints' times must rise, but they are {times}.")
        self.endpoints, self.interpolation, self.outside_value = endpoints, interpolation, outside_value

    def value(self, t: float) -> float:
        for (start, left), (end, right) in itertools.pairwise(self.endpoints):
            if start <= t < end:
                return self.interpolation(left, right, (t - start) / (end - start))
        if self.outside_value is None:
            raise ValueError(f"{t} is outside the schedule, which has no outside_value.")
        return self.outside_value
