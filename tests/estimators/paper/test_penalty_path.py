"""A path with trial solves must find the same best fit as a path that solves every penalty."""

import numpy as np
import pytest

from smoothrank.core.axis_metadata import AxisMetadata
from smoothrank.core.observations import Observations
from smoothrank.core.settings import Settings
from smoothrank.core.space import MatrixSpace
from smoothrank.ensemble.validation_sample import prepare_search_in_memory
from smoothrank.estimators.paper import penalty_path
from smoothrank.estimators.paper.local_polynomial import SolverOptions
from smoothrank.estimators.paper.search import LocalPolynomialSearch

SPACE = MatrixSpace.create_rectangular(200, 150)


def compute_path_errors(n_samples, noise_std, monkeypatch):
    """Return the squared errors of a path on a rank-4 matrix: with trials, and without."""
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(SPACE.n_rows, 4)) @ rng.normal(size=(4, SPACE.n_cols)) / 2
    row, col = (rng.integers(size, size=n_samples) for size in SPACE.shape)
    value = truth[row, col] + noise_std * rng.normal(size=n_samples)
    observations = Observations.from_unsorted(SPACE, rng.random(n_samples), row, col, value)
    settings = Settings("local-polynomial", holdout="rows")
    table, data, _ = prepare_search_in_memory(
        observations, settings, AxisMetadata.from_space(SPACE)
    )
    search = LocalPolynomialSearch(0, 0.5, None, True, SolverOptions())
    (task,) = search.plan_tasks(data, [])
    with_trials = search.run_task(task, table, data).squared_errors
    monkeypatch.setattr(penalty_path, "_MIN_TRIAL_RANK", np.inf)
    return with_trials, search.run_task(task, table, data).squared_errors


def test_trial_replaces_only_the_overfitted_last_fit(monkeypatch):
    errors, expected = compute_path_errors(30_000, 0.33, monkeypatch)
    assert errors[:-1] == pytest.approx(expected[:-1], rel=1e-3)
    assert min(expected) < errors[-1] < 0.999 * expected[-1]


def test_nearly_interpolating_path_has_no_trials(monkeypatch):
    errors, expected = compute_path_errors(3500, 0.01, monkeypatch)
    assert errors == expected
