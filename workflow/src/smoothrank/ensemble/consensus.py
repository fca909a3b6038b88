"""Trimming of a forecast combination (Jose and Winkler 2008), separately in each cell.

No origin can show that a final fit explodes, or that it reverts after a recent level shift.
"""

from dataclasses import replace

import numpy as np

from smoothrank.core.observations import Observations
from smoothrank.core.query_points import QueryPoints
from smoothrank.ensemble.cell_scores import CellScores
from smoothrank.ensemble.config import ENSEMBLE_CONFIG as CONFIG
from smoothrank.ensemble.weighted_ensemble import WeightedEnsemble
from smoothrank.model_selection.regimes import FORECAST_REGIME


def penalize_outlying_forecasts(ensemble: WeightedEnsemble) -> WeightedEnsemble:
    """Score the factor models' forecasts against all members' median, as one more origin.

    The other members are deterministic and remove shifts, so validation vouches for them.
    """
    scores, gate = ensemble.cell_scores, ensemble.regime_gate
    weights = ensemble.weights[FORECAST_REGIME]
    is_factor_model = np.array([bool(member.factor_summary) for member in ensemble.members])
    if not (scores and gate and weights[is_factor_model].any()):
        return ensemble
    max_steps = max(CONFIG.consensus_range / gate.time_step, 1)
    steps = np.unique(np.rint(np.linspace(1, max_steps, CONFIG.n_consensus_steps)))
    row, col = np.divmod(np.repeat(scores.cell_ids, len(steps)), ensemble.space.n_cols)
    times = np.tile(gate.last_time + gate.time_step * steps, len(scores.cell_ids))
    points = QueryPoints(times, row.astype(np.int32), col.astype(np.int32))
    # Future covariates are unknown, and all members share their effects.
    forecasts = replace(ensemble, effects=None).predict_forecasters(points)
    means = np.array([forecast.mean for forecast in forecasts])
    weights = np.broadcast_to(weights[:, None], means.shape)
    medians = np.quantile(means, 0.5, axis=0, weights=weights, method="inverted_cdf")
    forecasts = [
        forecast if is_scored else replace(forecast, mean=medians)
        for is_scored, forecast in zip(is_factor_model, forecasts, strict=True)
    ]
    consensus = Observations(ensemble.space, times, points.row, points.col, medians)
    later = CellScores.from_forecasts(consensus, forecasts, np.zeros(len(times), int))
    return replace(ensemble, cell_scores=later.add_scores(scores))
