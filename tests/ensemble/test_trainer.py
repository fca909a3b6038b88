"""The stages of training: isolation of validation data, batching, screening and failures."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import smoothrank
from smoothrank.api import prepare_fit
from smoothrank.ensemble.trainer import SCREENING_STAGE, SELECTION_STAGES, VALIDATION_STAGE
from smoothrank.estimators.dynamic_factor.estimator import DynamicFactorEstimator
from smoothrank.estimators.subsampling import LabelSubset
from smoothrank.evaluation.benchmarks.instances import BenchmarkInstance
from smoothrank.model_selection.metrics import compute_rms


@pytest.mark.parametrize(
    "options",
    [{"method": "factors"}, {"method": "local-polynomial", "bandwidth": 0.2, "penalty": 0.01}],
)
def test_validation_values_do_not_leak_into_training(wave_table, options):
    prepared = prepare_fit(wave_table(500), **options)
    trainer = prepared.create_trainer()
    corrupted_values = np.where(trainer.splits[0].train_mask, trainer.observations.value, 1e6)
    corrupted = trainer.observations.with_values(corrupted_values)
    corrupted_trainer = prepared.create_trainer()
    corrupted_trainer.splits = [replace(split, observations=corrupted) for split in trainer.splits]

    expected_results, actual_results = (
        [
            result
            for result in tested_trainer.run_stage(SCREENING_STAGE, [])
            if result.split_index == 0
        ]
        for tested_trainer in (trainer, corrupted_trainer)
    )
    assert len(expected_results) > 3
    for actual, expected in zip(actual_results, expected_results, strict=True):
        np.testing.assert_array_equal(actual.predictions.mean, expected.predictions.mean)


def test_later_values_do_not_leak_into_forecasts_from_any_origin():
    time, row = np.indices((60, 6)).reshape(2, -1)
    value = np.random.default_rng(0).normal(10 + np.sin(time / 5 + row), 0.2)
    prepared = prepare_fit(pd.DataFrame({"time": time, "row": row, "value": value}))
    trainer = prepared.create_trainer()
    expected_results = trainer.run_stage(SCREENING_STAGE, [])
    for index in (trainer.n_folds, len(trainer.splits) - 1):
        is_past = trainer.splits[index].train_mask
        corrupted = trainer.observations.with_values(trainer.observations.value + 5 * ~is_past)
        corrupted_trainer = prepared.create_trainer()
        corrupted_trainer.splits = [
            replace(split, observations=corrupted) for split in trainer.splits
        ]
        corrupted_trainer.n_folds = trainer.n_folds
        expected, actual = (
            {
                result.key: result.predictions.mean
                for result in results
                if result.split_index == index
            }
            for results in (expected_results, corrupted_trainer.run_stage(SCREENING_STAGE, []))
        )
        assert {"static factors", "autoregression", "ets"} <= expected.keys()
        np.testing.assert_equal(actual, expected)


def test_batched_stages_give_same_model_as_single_run(wave_table):
    trainer = prepare_fit(wave_table(400)).create_trainer()
    results = []
    for stage_name in SELECTION_STAGES:
        batches = [trainer.run_stage(stage_name, results, batch, 3) for batch in (2, 0, 1)]
        results += [result for batch in batches for result in batch]
    np.testing.assert_array_equal(
        trainer.refit_ensemble(results).predictor.predict_matrix(0.3),
        trainer.run().predictor.predict_matrix(0.3),
    )


def test_screening_eliminates_poor_candidates(wave_table):
    trainer = prepare_fit(wave_table(900)).create_trainer()
    screening_results = trainer.run_stage(SCREENING_STAGE, [])
    validation_results = trainer.run_stage(VALIDATION_STAGE, screening_results)
    validated_keys = {result.key for result in validation_results if result.split_index == 1}
    assert validated_keys < {result.key for result in screening_results}


def test_further_origins_validate_only_screened_labels():
    table = BenchmarkInstance(300, 20, 30_000, times=30).to_dataframe()
    trainer = prepare_fit(table).create_trainer()
    trainer._label_subset = LabelSubset(0, np.arange(300) < 100)
    assert trainer.splits[0].validation_set.row.max() >= 100
    origin_splits = trainer.splits[trainer.n_folds :]
    assert {split.validation_set.row.max() for split in origin_splits} == {99}


def raise_linalg_error(posterior):
    raise np.linalg.LinAlgError("Singular matrix")


def make_non_finite(posterior):
    return replace(posterior, signal_bounds=(np.nan, np.nan))


def make_diverged(posterior):
    return replace(posterior, signal_bounds=(2.0, 2.0))


@pytest.mark.parametrize(
    ("method_name", "inject_fault"),
    [
        ("fit", raise_linalg_error),
        ("fit", make_non_finite),
        ("refit", raise_linalg_error),
        ("refit", make_diverged),
    ],
)
def test_failed_candidate_is_dropped_and_reported(
    wave_table, monkeypatch, method_name, inject_fault
):
    """A fault in `fit` occurs at screening. One in `refit` is limited to the final refit."""
    table = wave_table(400)
    original_method = getattr(DynamicFactorEstimator, method_name)

    def fit_with_fault(estimator, observations, *arguments):
        result = original_method(estimator, observations, *arguments)
        if method_name == "refit" and len(observations) < len(table):
            return result
        return replace(result, predictor=inject_fault(result.predictor))

    monkeypatch.setattr(DynamicFactorEstimator, method_name, fit_with_fault)
    with pytest.warns(smoothrank.DataWarning, match="Dropped .* static loadings"):
        model = smoothrank.fit(table)
    assert "Dropped: dynamic factor model" in model.summary()
    assert compute_rms(model.predict(table)["prediction"] - table["truth"]) < table["truth"].std()


def test_forecasters_are_weighted_if_a_fold_holds_out_the_last_time():
    table = pd.DataFrame(
        {"time": np.arange(60), "row": 0, "value": np.arange(60) % 2 + np.arange(60)}
    )
    trainer = prepare_fit(table).create_trainer()
    train_mask = trainer.splits[0].train_mask & (np.arange(60) < 59)
    trainer.splits[0] = replace(
        trainer.splits[0], train_mask=train_mask, validation_indices=np.flatnonzero(~train_mask)
    )
    assert {"autoregression", "ets"} & set(trainer.run().member_keys)
