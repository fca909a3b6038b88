"""Calibrated quantiles and intervals, for errors with a known distribution."""

from types import SimpleNamespace

import numpy as np
import pytest
import scipy.stats

from smoothrank.calibration.base import CalibrationFeatures, Extrapolation
from smoothrank.calibration.calibrator import fit_calibration
from smoothrank.calibration.distributions import COUNT, GAUSSIAN
from smoothrank.calibration.error_correlation import (
    build_groupings,
    compute_forecast_shares,
    estimate_gap_correlations,
    estimate_variance_components,
)
from smoothrank.core.observations import Observations
from smoothrank.core.predictor import PredictiveMoments
from smoothrank.core.query_points import QueryPoints
from smoothrank.core.space import MatrixSpace
from smoothrank.model_selection.missingness import (
    CONSECUTIVE_GAP,
    ENTRY_GAP,
    FORECAST_GAP,
    TIME_BLOCK_GAP,
    GapDescriptor,
)
from smoothrank.model_selection.observation_counts import N_SPARSITY_FEATURES


def calibrate_predictions(
    values, moments, row=0, time=0.0, gap_type=ENTRY_GAP, sparsity=0.0, family=GAUSSIAN
):
    """Calibrate on `values`, where each time is an origin. Return the calibration and features."""
    size = len(values)
    row, time, gap_type = (np.broadcast_to(array, size) for array in (row, time, gap_type))
    space = MatrixSpace.create_rectangular(row.max() + 1, 1)
    validation_set = Observations(
        space, time, row.astype(np.int32), np.zeros(size, np.int32), values
    )
    features = CalibrationFeatures(
        validation_set.points,
        moments,
        GapDescriptor(gap_type, np.full(size, 0.1)),
        np.broadcast_to(sparsity, (N_SPARSITY_FEATURES, size)),
        np.full(size, family),
        Extrapolation.create_zero(size),
    )
    out_of_fold = SimpleNamespace(
        validation_set=validation_set,
        sample_weights=np.ones(size),
        imputation_mask=np.ones(size, bool),
        forecast_mask=gap_type == FORECAST_GAP,
        splits={0: SimpleNamespace(validation_indices=np.arange(size))},
        split_indices=np.unique(time, return_inverse=True)[1],
    )
    return fit_calibration(out_of_fold, features, (values, values)), features


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_half_widths_match_noise_quantiles_in_every_gap_type(level):
    rng = np.random.default_rng(0)
    size = 30_000
    row = rng.integers(4, size=size)
    sparsity = rng.random((N_SPARSITY_FEATURES, size))
    gap_type = rng.choice([ENTRY_GAP, TIME_BLOCK_GAP], size)
    std = (1.0 + row) * np.exp(sparsity[2]) * np.where(gap_type == TIME_BLOCK_GAP, 3, 1)
    calibration, features = calibrate_predictions(
        rng.normal(0, std), PredictiveMoments(np.zeros(size)), row, 0.0, gap_type, sparsity
    )
    lower, upper = calibration.predict_interval(features, level)
    expected = std * scipy.stats.norm.ppf((1 + level) / 2)
    np.testing.assert_allclose((upper - lower) / 2, expected, rtol=0.12)


def test_quantiles_match_skewed_errors_and_are_monotone():
    values = np.random.default_rng(0).exponential(size=20_000) - 1
    calibration, features = calibrate_predictions(values, PredictiveMoments(0 * values))
    levels = np.array([1e-9, 0.05, 0.5, 0.9, 0.99, 1 - 1e-9])
    quantiles = calibration.predict_quantiles(features.take([0]), levels)[:, 0]
    np.testing.assert_allclose(quantiles[1:-1], scipy.stats.expon.ppf(levels[1:-1]) - 1, rtol=0.07)
    assert (np.diff(quantiles) > 0).all()


def test_count_medians_are_integers_and_intervals_do_not_overcover():
    rng = np.random.default_rng(0)
    rate = rng.lognormal(-0.5, 1, 20_000)
    counts = 1.0 * rng.poisson(rate)
    moments = PredictiveMoments(rate, 0 * rate, rate)
    calibration, features = calibrate_predictions(counts, moments, family=COUNT)
    (medians,) = calibration.predict_quantiles(features, np.array([0.5]))
    assert np.mean(medians == scipy.stats.poisson.median(rate)) > 0.9
    lower, upper = calibration.predict_interval(features, 0.9)
    # The exact Poisson quantiles cover 97%.
    assert 0.87 < np.mean((lower <= counts) & (counts <= upper)) < 0.93


def test_forecast_intervals_from_three_origins_cover_new_common_shocks():
    """All cells share one shock per time, so three origins are a sample of only three shocks."""
    row, origin = np.indices((30, 3)).reshape(2, -1)
    coverages = []
    for seed in range(200):
        rng = np.random.default_rng(seed)
        errors = rng.normal(rng.standard_normal(3)[origin], 0.5)
        calibration, features = calibrate_predictions(
            errors, PredictiveMoments(0 * errors), row, origin / 3, FORECAST_GAP
        )
        _, upper = calibration.predict_interval(features, 0.9)
        coverages.append(2 * scipy.stats.norm.cdf(upper, scale=np.hypot(1, 0.5)).mean() - 1)
    assert np.mean(coverages) == pytest.approx(0.9, abs=0.03)


def test_variance_components_give_true_variances_of_sums():
    rng = np.random.default_rng(0)
    origin, row, col, time = np.indices((60, 8, 5, 6)).reshape(4, -1)
    cell_errors = rng.normal(0, 1, (60, 8, 5))[origin, row, col]
    column_shocks = rng.normal(0, 0.7, (60, 5, 6))[origin, col, time]
    errors = rng.normal(cell_errors + column_shocks, 0.5)
    points = QueryPoints(1.0 * time, row, col)
    components, _ = estimate_variance_components(errors, points, origin, np.ones(len(errors)))
    for group_ids, expected in (
        (5 * row + col, 6**2 + 6 * (0.49 + 0.25)),
        (6 * col + time, 8**2 * 0.49 + 8 * 1.25),
    ):
        mask = origin == 0
        covariance = sum(
            component * np.equal.outer(ids, ids)
            for component, ids in zip(components, build_groupings(points.take(mask)), strict=True)
        )
        is_in_group = group_ids[mask] == 0
        assert is_in_group @ covariance @ is_in_group == pytest.approx(expected, rel=0.1)


def test_forecast_shares_make_signal_persistent_and_keep_correlations_at_one_time():
    components = np.array([1, 0, 0, 1, 2, 0, 1, 5.0])
    signal_variance = np.array([0.1, 0.5, 0.9])
    moments = PredictiveMoments(np.zeros(3), signal_variance, 1 - signal_variance)
    persistent, transient = np.split(compute_forecast_shares(components, moments), 2)
    np.testing.assert_allclose(persistent.sum(axis=0), [0.2, 0.5, 0.9])
    np.testing.assert_allclose((persistent + transient).T, [[0.3, 0, 0.1, 0.6]] * 3)


def test_run_correlation_is_that_of_errors_in_one_gap():
    rng = np.random.default_rng(0)
    run_ids, time = np.indices((2000, 5)).reshape(2, -1)
    errors = rng.normal(rng.normal(0, 0.4**0.5, 2000)[run_ids], 0.6**0.5)
    gap_type = np.full(len(errors), CONSECUTIVE_GAP)
    points = QueryPoints(1.0 * time, run_ids, 0 * time)
    correlations = estimate_gap_correlations(errors, points, 0 * time, run_ids, gap_type)
    np.testing.assert_allclose(
        correlations.get_run_correlation(gap_type[:3], np.array([2, 5, 10])),
        [0.4, 0.4, 0.2],
        atol=0.03,
    )


@pytest.mark.parametrize("family", [GAUSSIAN, COUNT])
def test_calibrated_distribution_has_predicted_mean_despite_chance_bias(family):
    values = np.random.default_rng(0).poisson(50, 4000) + 1.0
    calibration, features = calibrate_predictions(
        values, PredictiveMoments(np.full(4000, 50.0)), family=family
    )
    quantiles = calibration.predict_quantiles(features.take([0]), (np.arange(999) + 0.5) / 999)
    assert quantiles.mean() == pytest.approx(50, abs=0.15)


@pytest.mark.parametrize(
    ("n_gaps", "factor", "expected_range"),
    [(3, 0.5, (0.85, 1.1)), (200, 0.5, (0.4, 0.6)), (3, 8, (4, 8))],
)
def test_long_gaps_correct_the_scale_only_with_enough_evidence(n_gaps, factor, expected_range):
    """The model's variance of 1 is right in single entries, and off by `factor` in long gaps."""
    row = np.append(np.arange(2000) % 100, 100 + np.arange(20 * n_gaps) // 20)
    is_long = row >= 100
    errors = np.random.default_rng(0).normal(0, np.where(is_long, factor, 1))
    calibration, features = calibrate_predictions(
        errors,
        PredictiveMoments(0 * errors, *np.full((2, len(row)), 0.5)),
        row,
        gap_type=np.where(is_long, CONSECUTIVE_GAP, ENTRY_GAP),
    )
    low, high = expected_range
    assert low < calibration.predict_std(features)[is_long].mean() < high
