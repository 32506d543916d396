import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from cs285.infrastructure.engine.backend import tf
from cs285.infrastructure.engine.distributions import parameters_of
from cs285.objectives import trust_region
from cs285.policies.MLP_policy import MLPPolicy


@given(st.integers(1, 8), st.integers(0, 999))
def test_conjugate_gradient_matches_a_direct_solve(size, seed):
    rng = np.random.default_rng(seed)
    root, b = rng.normal(size=(size, size)), rng.normal(size=size)
    a = root @ root.T + np.eye(size)
    assert_allclose(trust_region.conjugate_gradient(a.__matmul__, b), np.linalg.solve(a, b), atol=1e-4)


@pytest.mark.parametrize("discrete", [True, False])
def test_fisher_vector_product_matches_the_explicit_matrix(discrete):
    rng = np.random.default_rng(0)
    policy = MLPPolicy(3 if discrete else 1, 2, 1, 4, discrete=discrete)
    variables, ob_no = policy.trainable_variables, rng.normal(size=(3, 2)).astype(np.float32)
    old_pi = policy.distribution(ob_no)
    old_np = parameters_of(old_pi).numpy()

    # F = E[score score^T]: an exact sum over actions, by Gauss-Hermite quadrature for the Gaussian.
    fisher = 0
    for ob, old in zip(ob_no, old_np, strict=True):
        if discrete:
            actions, chances = np.arange(3), np.exp(old) / np.exp(old).sum()
        else:
            nodes, node_weights = np.polynomial.hermite_e.hermegauss(5)
            actions, chances = np.float32(old[0] + old[1] * nodes)[:, None], node_weights / node_weights.sum()
        for action, chance in zip(actions, chances, strict=True):
            log_prob = lambda: policy.distribution(ob[None]).log_prob(action[None])[0]  # noqa: B023, E731
            score = trust_region.flat_gradient(log_prob, variables).numpy()
            fisher += chance * np.outer(score, score) / len(ob_no)

    def mean_kl():
        return tf.reduce_mean(old_pi.kl_divergence(policy.distribution(ob_no)))

    v_p = rng.normal(size=len(fisher)).astype(np.float32)
    assert_allclose(trust_region.fisher_vector_product(mean_kl, variables, v_p), fisher @ v_p, atol=1e-4)


def test_the_step_meets_the_quadratic_bound():
    assert_allclose(trust_region.step_to_kl_bound(np.array([1.0, 0]), np.array([8.0, 3]), 0.01), [0.05, 0])
    assert_allclose(trust_region.step_to_kl_bound(np.zeros(2), np.zeros(2), 0.01), [0, 0])


def test_line_search_takes_the_first_good_step_or_none():
    assert trust_region.line_search(lambda size: size < 0.7, 10) == pytest.approx(0.64)
    assert trust_region.line_search(lambda size: size < 0.7, 2) == 0
