"""What the graded tests in tests/homework leave out."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from cs285.infrastructure.engine.backend import tf
from cs285.objectives import policy_losses, value_losses


@pytest.mark.parametrize(
    "loss",
    [
        policy_losses.policy_gradient_loss,
        policy_losses.surrogate_objective,
        lambda column, row: policy_losses.clipped_loss(column, row, 0.2),
        lambda column, row: policy_losses.kl_penalty_loss(row, row, column, 1.0),
        value_losses.squared_errors,
        value_losses.huber_errors,
        lambda column, row: value_losses.clipped_value_errors(column, row, row, 0.2),
    ],
)
def test_a_column_against_a_row_is_an_error(loss):
    with pytest.raises(ValueError, match=r"\(3, 1\)"):
        loss(tf.ones((3, 1)), tf.ones(3))


def test_dueling_centres_the_advantages():
    assert_allclose(value_losses.dueling_q_values(tf.constant([[1.0, 2, 6, 10]])), [[8, 9, 13]])


def test_value_of_actions():
    assert_allclose(value_losses.value_of_actions(tf.constant([[1.0, 2], [3, 4]]), np.array([1, 0])), [2, 3])
