"""The combination of members' predictions, which validation and prediction share."""

from collections.abc import Sequence

import numpy as np

from smoothrank.core.predictor import PredictiveMoments
from smoothrank.utils.arrays import Array


def combine_members(
    predictions: Sequence[PredictiveMoments], weights: Array, is_posterior: Array
) -> PredictiveMoments:
    """Average the members' means, and their variances.

    The variance between the means is left out: it grows with the number of members, and the final
    ensemble has more members than the out-of-fold one that calibrates it.

    Parameters
    ----------
    predictions
        One per member. All or none have variances.
    weights : (n_members, n_queries) or (n_members, 1)
        Non-negative, and summing to 1 over the members.
    is_posterior : (n_members,)
        These members' variances are comparable, so in each query's mean they share their total
        weight by inverse variance too. If there are several, the predictions need variances.
    """
    moments = np.array([prediction.to_arrays() for prediction in predictions])
    combined = np.sum(weights[:, None] * moments, axis=0)
    if is_posterior.sum() > 1:
        means, variances = moments[is_posterior, 0], moments[is_posterior, 1:].sum(axis=1)
        weights = weights[is_posterior]
        precisions = weights / (variances / (variances.max(axis=0) + 1e-300) + 1e-12)
        shares = precisions / (precisions.sum(axis=0) + 1e-300)
        combined[0] += np.sum((shares * weights.sum(axis=0) - weights) * means, axis=0)
    return PredictiveMoments(*combined)
