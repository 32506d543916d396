"""Exploration for Q-learning, in NumPy, where the envs are stepped.

Watkins (1989), "Learning from Delayed Rewards".
"""

import numpy as np


def epsilon_greedy(q_na: np.ndarray, epsilon: float, rng: np.random.Generator) -> np.ndarray:
    """Each row's best action or, with chance epsilon, any action at even odds. [N, A] -> [N] integers."""
    # task: epsilon_greedy
    ac_n = q_na.argmax(axis=1)
    for row in (rng.random(len(ac_n)) < epsilon).nonzero()[0]:
        ac_n[row] = rng.integers(q_na.shape[1])
    return ac_n
    # end task
