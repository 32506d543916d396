import numpy as np
import pytest
from helpers import traces
from numpy.testing import assert_allclose, assert_array_equal

from cs285.errors import BadInput, RunFailed
from cs285.policies.MLP_policy import MLPPolicy, MLPPolicyAC, MLPPolicyPG

rng = np.random.default_rng(0)


def flat(policy):
    return np.concatenate([np.ravel(variable) for variable in policy.trainable_variables])


@pytest.mark.parametrize("rows", [1, 3])
@pytest.mark.parametrize(("ac_dim", "discrete"), [(2, True), (1, False), (3, False)])
def test_one_log_prob_per_row(ac_dim, discrete, rows):
    policy, ob_no = MLPPolicy(ac_dim, 4, 1, 8, discrete=discrete), np.zeros((rows, 4), np.float32)
    ac_na = policy.get_action(ob_no)
    assert ac_na.shape == ((rows,) if discrete else (rows, ac_dim))
    assert policy.get_action(ob_no[0]).shape == (1, *ac_na.shape[1:])
    assert policy.distribution(ob_no).log_prob(ac_na).shape == (rows,)


def test_loss_is_the_sum_of_minus_log_prob_times_advantage():
    # At the observation 0 a new policy is a standard normal, whose 3-D log density at 0 is -2.75682.
    loss = MLPPolicyPG(3, 4, 1, 8).update(np.zeros((2, 4)), np.zeros((2, 3)), [1, 2])
    assert loss == pytest.approx(3 * 2.75682, abs=1e-4)


@pytest.mark.parametrize(("ac_dim", "discrete", "acs"), [(1, False, [0.0, 1, 2]), (3, True, [[0], [1], [2]])])
def test_actions_with_an_axis_more_or_less_do_not_broadcast(ac_dim, discrete, acs):
    loss = MLPPolicyPG(ac_dim, 4, 1, 8, discrete=discrete).update(np.zeros((3, 4)), acs, np.ones(3))
    assert loss == pytest.approx(3 * np.log(3) if discrete else 3 * 0.918939 + 2.5, abs=1e-4)


def test_all_60_numbers_train_and_survive_saving(tmp_path):
    policy, other = MLPPolicyPG(2, 4, 1, 8, 0.01), MLPPolicyPG(2, 4, 1, 8, 0.01)
    batch = rng.normal(size=(20, 4)), rng.normal(size=(20, 2)), rng.normal(size=20)
    before = flat(policy)
    policy.update(*batch)
    assert (flat(policy) != before).sum() == 60
    policy.save(tmp_path / "policy")
    other.restore(tmp_path / "policy")
    assert policy.update(*batch) == other.update(*batch)
    assert_array_equal(flat(other), flat(policy))  # so Adam's moments came too
    (slower := MLPPolicyPG(2, 4, 1, 8, 0.25)).restore(tmp_path / "policy")
    assert float(slower.optimizer.learning_rate) == 0.25
    with pytest.raises(BadInput, match="shapes"):
        MLPPolicyPG(2, 4, 1, 9).restore(tmp_path / "policy")


def test_baseline_learns_standardized_returns():
    policy = MLPPolicyPG(2, 1, 1, 8, 0.03, discrete=True, nn_baseline=True)
    for _ in range(200):
        policy.update([[-1], [1]], [0, 0], [0, 0], qvals=[100, 300])
    assert_allclose(policy.run_baseline_prediction([[-1], [1]]), [-1, 1], atol=0.02)


def test_changing_batch_lengths_trace_once():
    policy = MLPPolicyPG(2, 4, 1, 8, discrete=True)
    for rows in range(1, 51):
        policy.update(np.ones((rows, 4)), np.zeros(rows), np.ones(rows))
    assert traces(policy) == 1


def test_refusals():
    with pytest.raises(BadInput, match="nn_baseline"):
        MLPPolicyAC(2, 4, 1, 8, nn_baseline=True)
    with pytest.raises(BadInput, match="training=False"):
        MLPPolicyPG(2, 4, 1, 8, training=False).update(np.zeros((1, 4)), np.zeros((1, 2)), [1])
    with pytest.raises(BadInput, match=r"shape \(5,\)"):
        MLPPolicy(2, 4, 1, 8).get_action(np.zeros(5))
    with pytest.raises(ValueError, match="shape"):
        MLPPolicyPG(2, 4, 1, 8).update(np.zeros((3, 4)), np.zeros((3, 2)), np.ones((3, 1)))


def test_nan_weights_never_give_an_action():
    policy = MLPPolicy(2, 4, 1, 8, discrete=True)
    policy.network.layers[-1].bias.assign([np.nan, 0])
    with pytest.raises(RunFailed, match="NaN"):
        policy.get_action(np.zeros(4))
