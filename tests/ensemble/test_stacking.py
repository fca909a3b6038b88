"""Stacking weights, for errors with a known distribution."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from smoothrank.ensemble.stacking import fit_stacking_weights


def test_stacking_weights_are_inverse_variances_for_independent_errors():
    rng = np.random.default_rng(0)
    errors = rng.standard_normal((3, 40_000)) * np.array([[1], [2], [30]])
    weights = fit_stacking_weights(errors, np.ones(40_000), ridge=0.02)
    np.testing.assert_allclose(weights, [0.8, 0.2, 0], atol=0.01)


def test_stacking_weights_cancel_opposite_errors():
    rng = np.random.default_rng(0)
    shared, independent = rng.standard_normal((2, 5000))
    errors = np.array([3 * shared, -shared, 0.9 * independent])
    weights = fit_stacking_weights(errors, np.ones(5000), ridge=1e-6)
    np.testing.assert_allclose(weights, [0.25, 0.75, 0], atol=1e-3)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(1, 6), st.integers(1, 200))
def test_stacking_weights_are_on_simplex_and_scale_invariant(n_estimators, n_observations):
    errors = np.random.default_rng(n_observations).standard_t(3, (n_estimators, n_observations))
    weights, rescaled_weights = (
        fit_stacking_weights(scale * errors, np.ones(n_observations), 0.02) for scale in (1, 1e9)
    )
    assert weights.min() >= 0
    assert np.isclose(weights.sum(), 1)
    np.testing.assert_allclose(rescaled_weights, weights, atol=1e-6)
