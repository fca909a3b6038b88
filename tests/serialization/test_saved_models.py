"""Backward compatibility with the models that earlier releases wrote.

Never rewrite the files in `saved/`. A new format or stored field adds a model, with a CSV of its
predictions.
"""

import re
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import smoothrank
from smoothrank.estimators.dynamic_factor.posterior import DynamicFactorPosterior
from smoothrank.serialization.legacy.factor_posterior import CorrectedFactorPosterior
from smoothrank.serialization.legacy.migration import FORMAT_1_TAGS
from smoothrank.serialization.model_file import FORMAT_VERSION, MODEL_SCHEMA

SAVED_DIRECTORY = Path(__file__).with_name("saved")
TAGS_BY_VERSION = {1: set(FORMAT_1_TAGS), 2: set(MODEL_SCHEMA.types_by_tag)}


def get_factor_posteriors(model):
    return [
        member for member in model.predictor.members if isinstance(member, DynamicFactorPosterior)
    ]


@pytest.mark.filterwarnings("ignore::smoothrank.DataWarning")
@pytest.mark.parametrize(
    "path", sorted(SAVED_DIRECTORY.glob("format-*.smoothrank")), ids=lambda path: path.stem
)
def test_saved_model_reproduces_recorded_predictions(path, tmp_path):
    expected = pd.read_csv(path.with_suffix(".csv"), keep_default_na=False, dtype={"row": str})
    resaved_path = tmp_path / "resaved"
    smoothrank.load(path).save(resaved_path)
    for model in map(smoothrank.load, (path, resaved_path)):
        predictions = model.predict(expected[["time", "row", "col"]], interval=0.9)
        if model.state.fitted_ensemble.validation_report is None:
            # The file has no calibration, so the current validation computes its intervals.
            bounds = ["lower", "upper"]
            widths = [np.diff(table[bounds]).mean() for table in (predictions, expected)]
            assert widths[0] == pytest.approx(widths[1], rel=0.25)
            predictions[bounds] = expected[bounds]
        pd.testing.assert_frame_equal(predictions, expected, rtol=1e-4, check_dtype=False)


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_saved_models_contain_every_tag_of_their_format(version):
    stored_tags = set()
    for path in SAVED_DIRECTORY.glob(f"format-{version}*.smoothrank"):
        with zipfile.ZipFile(path) as archive:
            stored_tags.update(
                re.findall(r'"type": "([^"]+)"', archive.read("index.json").decode())
            )
    assert stored_tags == TAGS_BY_VERSION[version]


def test_format_1_model_updates_by_refitting():
    model = smoothrank.load(SAVED_DIRECTORY / "format-1.smoothrank")
    schema = model.table_schema
    observations = model.state.observations
    batch = schema.label_cells(*observations.points).head(1)
    batch = batch.assign(**{schema.value_name: observations.value.mean()})
    updated_model = model.update(batch)
    assert len(updated_model.state.observations) == len(observations) + 1
    assert not updated_model.state.is_format_v1


def test_uncentered_sampler_state_warm_starts():
    """This model was saved before the mean of all cells had its own dynamics."""
    model = smoothrank.load(SAVED_DIRECTORY / "format-2-panel.smoothrank")
    posterior = get_factor_posteriors(model)[0]
    assert not posterior.state.low_rank.is_centered
    # In such a state the time effect may be inactive, while the factors carry the mean.
    time_effect_index = 2
    log_variance_indices = slice(0, 6, 2)
    posterior.state.low_rank.hyperparameters[time_effect_index, :, log_variance_indices] = -24
    observations = model.state.observations

    resumed = posterior.warm_start(observations, "origin", np.random.default_rng(0))

    error_before, error_after = (
        np.std(predictor.predict_mean(*observations.points) - observations.value)
        for predictor in (posterior, resumed)
    )
    assert error_after < 1.2 * error_before
    hyperparameters = resumed.state.low_rank.hyperparameters
    assert hyperparameters[time_effect_index, 0, log_variance_indices].max() > -10


def test_corrected_factor_posterior_updates_by_refitting():
    model = smoothrank.load(SAVED_DIRECTORY / "format-2-panel.smoothrank")
    assert set(map(type, get_factor_posteriors(model))) == {CorrectedFactorPosterior}
    batch = model.forecast(1).head(3).rename(columns={"prediction": "value"})
    updated_model = model.update(batch[["time", "row", "col", "value"]])
    assert not updated_model.state.added_row_count
    assert set(map(type, get_factor_posteriors(updated_model))) == {DynamicFactorPosterior}


@pytest.mark.parametrize("name", ["format-2-panel", "format-2-anchored"])
def test_corrected_factor_posterior_scores_anomalies(name):
    model = smoothrank.load(SAVED_DIRECTORY / f"{name}.smoothrank")
    anomalies = model.anomalies()
    assert len(anomalies) == len(model.state.observations)
    assert (anomalies["value"] - anomalies["expected"]).std() < 0.5 * anomalies["value"].std()
