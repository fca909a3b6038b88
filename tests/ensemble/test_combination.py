"""The weighted mean of members' predictions."""

import numpy as np

from smoothrank.core.predictor import PredictiveMoments
from smoothrank.ensemble.combination import combine_members


def test_posteriors_share_their_weight_by_inverse_variance():
    members = [
        PredictiveMoments(np.array([mean]), np.array([variance]), np.zeros(1))
        for mean, variance in [(10.0, 1.0), (1000.0, 99.0), (20.0, 0.01)]
    ]
    weights = np.array([[0.25], [0.25], [0.5]])
    combined = combine_members(members, weights, is_posterior=np.array([True, True, False]))
    np.testing.assert_allclose(combined.mean, 0.5 * (0.99 * 10 + 0.01 * 1000) + 0.5 * 20)
    np.testing.assert_allclose(combined.total_variance, 25.005)
