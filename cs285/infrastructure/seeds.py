"""Independent random streams from the run's seed, so that one use of chance never shifts another."""

import enum

import numpy as np


class Stream(enum.IntEnum):
    TRAINING = 1
    EVALUATION = 2
    AGENT = 3
    SCORING = 4


def derive_seed(seed: int, stream: Stream, *position: int) -> int:
    """A seed below 2^31, which leaves room to add an episode's or an env's index."""
    sequence = np.random.SeedSequence(seed, spawn_key=(stream, *position))
    return int(sequence.generate_state(1)[0] >> 1)


def action_rng(env_seed: int) -> np.random.Generator:
    """The policy's generator for an env seeded so. `default_rng(env_seed)` would be the env's own."""
    return np.random.default_rng([env_seed, 1])
