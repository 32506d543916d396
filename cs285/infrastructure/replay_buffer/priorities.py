"""Prioritised replay (Schaul et al., 2016): slots drawn in proportion to |TD error|^alpha."""

import numpy as np

from cs285.infrastructure.saving.state import Stateful

SMALLEST_ERROR = 1e-6  # so that no transition becomes impossible to draw


class Priorities(Stateful):
    """A sum tree: node i holds the sum of nodes 2i and 2i + 1, and the leaves are the priorities."""

    saved = ("tree", "highest", "new_slots")

    def __init__(self, size: int, alpha: float) -> None:
        self.alpha = alpha
        self.depth = max(size - 1, 1).bit_length()
        self.first_leaf = 2**self.depth
        self.tree = np.zeros(2 * self.first_leaf)
        self.highest = 1.0
        self.new_slots: list[int] = []

    def add(self, slot: int) -> None:
        """A new transition gets the highest priority yet, so that it is soon replayed."""
        self.new_slots.append(slot)

    def update(self, slot_n: np.ndarray, td_error_n: np.ndarray) -> None:
        priority_n = (np.abs(td_error_n, dtype=np.float64) + SMALLEST_ERROR) ** self.alpha
        self.highest = max(self.highest, float(priority_n.max()))
        self._set(slot_n, priority_n)

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        self._set_new_slots()
        mass_n, node_n = rng.random(count) * self.tree[1], np.ones(count, np.int64)
        for _ in range(self.depth):
            left_n = self.tree[2 * node_n]
            right_n = (mass_n >= left_n) & (self.tree[2 * node_n + 1] > 0)
            mass_n -= left_n * right_n
            node_n = 2 * node_n + right_n
        return node_n - self.first_leaf

    def weights(self, slot_n: np.ndarray, beta: float) -> np.ndarray:
        """Importance weights, priority^-beta, scaled to a mean of 1 so that the step size stays."""
        weight_n = self.tree[slot_n + self.first_leaf] ** -beta
        return np.asarray(weight_n / weight_n.mean(), np.float32)

    def _set_new_slots(self) -> None:
        if self.new_slots:
            self._set(np.array(self.new_slots), self.highest)
            self.new_slots = []

    def _set(self, slot_n: np.ndarray, priority_n: np.ndarray | float) -> None:
        node_n = slot_n + self.first_leaf
        self.tree[node_n] = priority_n
        for _ in range(self.depth):
            node_n = node_n // 2
            self.tree[node_n] = self.tree[2 * node_n] + self.tree[2 * node_n + 1]
