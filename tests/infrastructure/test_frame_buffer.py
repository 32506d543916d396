"""DQN's buffer against a naive list of transitions."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from cs285.infrastructure.dqn_utils import MemoryOptimizedReplayBuffer
from cs285.infrastructure.saving.archive import read_state, write_state
from cs285.infrastructure.utils import Path

DISCOUNT = 0.5


class NaiveEnv:
    """Numbers its frames, and keeps every transition whole, under the number of its newest frame."""

    def __init__(self, first_number, history, shape):
        self.number, self.history, self.shape, self.steps = first_number, history, shape, {}
        self.reset()

    def reset(self):
        self.stack = [0] * self.history
        self.show_frame()

    def show_frame(self):
        self.number += 1
        self.stack = [*self.stack[1:], self.number]

    def encode(self, stack):
        return np.concatenate([np.full(self.shape, number, np.uint8) for number in stack], axis=-1)

    def play(self, endings):
        rows = []
        for ending in endings:
            number, ob = self.number, self.encode(self.stack)
            self.show_frame()
            step = (
                ob,
                number % 3,
                number / 4,
                self.encode(self.stack),
                ending == "terminal",
                ending == "limit",
            )
            self.steps[number] = step
            rows.append(step)
            if ending:
                self.reset()
        obs, acs, rewards, next_obs, terminals, truncated = zip(*rows, strict=True)
        return Path(obs, [], acs, rewards, next_obs, terminals, truncated=truncated)

    def n_step(self, number, n_step):
        ob, action, *_ = self.steps[number]
        total = count = 0
        while count < n_step and number + count in self.steps:  # an episode's last frame starts no step
            _, _, reward, next_ob, terminal, _ = self.steps[number + count]
            total, count = total + DISCOUNT**count * reward, count + 1
        return ob, action, total, next_ob, terminal, DISCOUNT**count


# To the buffer, a lost life is a terminal step like any other.
endings = st.sampled_from([None, None, None, "terminal", "limit"])


@settings(max_examples=150)
@given(
    st.data(),
    st.integers(1, 3),
    st.integers(1, 4),
    st.integers(1, 4),
    st.integers(0, 9),
    st.booleans(),
    st.booleans(),
)
def test_matches_a_naive_list(tmp_path_factory, data, num_envs, history, n_step, spare, pixels, prioritized):
    ring = 2 * history + n_step + spare

    def new_buffer():
        options = dict(num_envs=num_envs, n_step=n_step, discount=DISCOUNT, rng=np.random.default_rng(0))
        alpha = 0.6 if prioritized else None
        return MemoryOptimizedReplayBuffer(
            ring * num_envs, history, not pixels, priority_alpha=alpha, **options
        )

    buffer = new_buffer()
    envs = [NaiveEnv(80 * i, history, (2, 3, 1) if pixels else (2,)) for i in range(num_envs)]
    for length in data.draw(st.lists(st.integers(1, 6), min_size=1, max_size=5)):
        buffer.add_rollouts(
            [env.play(data.draw(st.lists(endings, min_size=length, max_size=length))) for env in envs]
        )
        if data.draw(st.booleans()):  # a resume, which starts new episodes
            file = tmp_path_factory.getbasetemp() / "buffer"
            write_state(file, buffer.get_state())
            buffer = new_buffer()
            buffer.set_state(read_state(file))
            for env in envs:
                env.reset()
        batch, seen = buffer.sample(600), {}
        for row, ob in enumerate(batch.ob_no):
            seen[int(ob.flat[-1])] = row
        for number, row in seen.items():
            for actual, expected in zip(
                vars(batch).values(), envs[number // 80].n_step(number, n_step), strict=False
            ):
                assert_allclose(actual[row], expected)
        # Nothing recent is lost: each step takes two slots at most.
        for env in envs:
            assert set(list(env.steps)[::-1][: (ring - history) // 2]) <= seen.keys()


def test_the_homeworks_calls():
    buffer, acted_on = MemoryOptimizedReplayBuffer(8, 3), {}
    assert not buffer.can_sample(1)
    for number in range(1, 21):
        slot = buffer.store_frame(np.full((2, 2, 1), number))
        acted_on[number] = np.tile(
            [n * (n > max(e for e in (0, 7, 15, 17) if e < number)) for n in range(number - 2, number + 1)],
            (2, 2, 1),
        )
        buffer.store_effect(slot, number, number, number == 15, truncated=number in (7, 17))
    assert_array_equal(acted_on[17][0, 0], [0, 16, 17])
    ob_no, ac_n, re_n, next_ob_no, done_n = buffer.sample(200)
    assert ob_no.dtype == np.uint8
    assert set(ac_n) == {15, 16, 18, 19}  # 13 and 14 have lost frames; 17 and 20 have no next one
    assert_array_equal(ob_no, [acted_on[number] for number in ac_n])
    assert_array_equal(re_n, ac_n)
    assert_array_equal(done_n, ac_n == 15)
    assert_array_equal(next_ob_no[done_n == 0, 0, 0, -1], ac_n[done_n == 0] + 1)


def test_an_empty_buffer_says_so():
    with pytest.raises(ValueError, match="no whole transition"):
        MemoryOptimizedReplayBuffer(8, 1).sample(1)


def test_a_million_atari_steps_take_7_1_gb():
    buffer = MemoryOptimizedReplayBuffer(10_000, 4)
    buffer.store_frame(np.zeros((84, 84, 1)))
    held = sum(value.nbytes for value in vars(buffer).values() if isinstance(value, np.ndarray))
    assert round(100 * held / 1e9, 1) == 7.1


def test_priorities_set_the_odds_and_the_weights_undo_them():
    buffer = MemoryOptimizedReplayBuffer(9, 1, True, priority_alpha=0.5, rng=np.random.default_rng(0))
    for number in range(3):
        buffer.store_effect(buffer.store_frame(np.ones(1)), number, 0, True)
    assert_allclose(np.bincount(buffer.sample(9000).ac_na) / 9000, 1 / 3, atol=0.02)
    buffer.priorities.update(np.arange(3), np.array([1, -4, 25]))
    buffer.store_effect(buffer.store_frame(np.ones(1)), 3, 0, True)  # new, so as high as the highest
    batch = buffer.sample(20_000, beta=1)
    assert_allclose(np.bincount(batch.ac_na) / 20_000, np.array([1, 2, 5, 5]) / 13, atol=0.01)
    assert_allclose(np.bincount(batch.ac_na, batch.weight_n) / 20_000, 1 / 4, atol=0.02)
