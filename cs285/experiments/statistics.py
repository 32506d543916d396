"""How sure a mean is."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit


class Estimate(NamedTuple):
    """A mean, and half the width of its 95% confidence interval: NaN if there is only one value."""

    mean: float
    margin: float

    @classmethod
    def of(cls, values: ArrayLike) -> "Estimate":
        """Student's t interval, which stays honest about three seeds."""
        x_n = np.asarray(values, np.float64)
        if len(x_n) < 2:
            return cls(float(x_n[0]) if len(x_n) else math.nan, math.nan)
        standard_error = x_n.std(ddof=1) / math.sqrt(len(x_n))
        return cls(float(x_n.mean()), float(stdtrit(len(x_n) - 1, 0.975) * standard_error))

    def __str__(self) -> str:
        if math.isnan(self.mean):
            return "-"
        digits = ".1f" if abs(self.mean) >= 10 else ".3g"
        return f"{self.mean:{digits}}" + ("" if math.isnan(self.margin) else f" +/- {self.margin:{digits}}")
