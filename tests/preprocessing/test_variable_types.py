"""The type and support of each variable of a table, and the predictions that they constrain."""

import warnings

import numpy as np
import pandas as pd
import pytest

import smoothrank
from smoothrank.api import prepare_fit
from smoothrank.preprocessing.variable_types import infer_variable_types

N_TIMES = 200


def sample_variables(rng):
    wave = np.sin(np.arange(N_TIMES) / 9)
    return pd.DataFrame(
        {
            "temperature": rng.normal(8 * wave, 1),
            "pollutant": rng.lognormal(2 * wave - 1, 0.5),
            "humidity": np.minimum(rng.normal(88 + 15 * wave, 3), 100),
            "visits": rng.poisson(np.exp(wave)),
            "door": 1 * (rng.logistic(3 * wave) > 0),
            "direction": rng.normal(30 * wave + 4 * np.arange(N_TIMES), 5) % 360,
            "meter": np.cumsum(rng.exponential(5, N_TIMES) * (rng.random(N_TIMES) < 0.4)),
        }
    )


@pytest.fixture(scope="module")
def variables_model():
    """A model of 80% of the entries, and its predictions of the others."""
    rng = np.random.default_rng(0)
    table = sample_variables(rng).rename_axis("time").melt(var_name="row", ignore_index=False)
    table = table.reset_index()
    is_observed = rng.random(len(table)) < 0.8
    model = smoothrank.fit(table[is_observed])
    with warnings.catch_warnings(action="ignore", category=smoothrank.DataWarning):
        predictions = model.predict(table, interval=0.9)
    return model, predictions.assign(is_observed=is_observed).set_index("row")


def test_summary_names_every_variable_type(variables_model):
    model, _ = variables_model
    for line in (
        "Angles: direction.",
        "Running totals: meter.",
        "Binary: door.",
        "Percentages: humidity.",
        "Whole numbers: visits.",
        "Non-negative: pollutant.",
    ):
        assert line in model.summary().splitlines()


def test_predictions_and_intervals_stay_in_every_variable_support(variables_model):
    _, predictions = variables_model
    assert predictions.loc[["pollutant", "visits", "door", "meter"], "lower"].min() >= 0
    assert predictions.loc["humidity", "upper"].max() == 100
    assert predictions.loc["door", "upper"].max() == 1
    assert predictions.loc["temperature", "prediction"].min() < -5


def test_angles_are_filled_across_north(variables_model):
    directions = variables_model[1].loc["direction"]
    assert directions["prediction"].between(0, 360).all()
    errors = (directions["prediction"] - directions["value"] + 180) % 360 - 180
    assert errors.abs().max() < 30


def test_running_total_lies_between_neighboring_observations(variables_model):
    model, predictions = variables_model
    meter = predictions.loc["meter"].reset_index()
    observed = meter["value"].where(meter["is_observed"])
    for name in ("lower", "prediction", "upper"):
        assert (
            meter[name].between(observed.ffill().fillna(0), observed.bfill().fillna(np.inf)).all()
        )
    assert model.forecast(5, interval=0.9).query("row == 'meter'")["lower"].min() >= observed.max()


@pytest.mark.parametrize(
    "sample_values",
    [
        lambda rng: rng.normal(350, 3, N_TIMES) * (np.arange(N_TIMES) % 7 > 0),
        lambda rng: np.cumsum(rng.normal(5, 0.3, N_TIMES)),
        lambda rng: rng.poisson(0.05, N_TIMES),
        lambda rng: rng.uniform(0, 360, N_TIMES),
    ],
    ids=["closed days near 360", "steady growth", "rare counts", "uniform up to 360"],
)
def test_similar_values_have_no_special_type(sample_values):
    rng = np.random.default_rng(0)
    time, row = np.indices((3, N_TIMES))[::-1].reshape(2, -1)
    values = np.concatenate([sample_values(rng), sample_values(rng), rng.poisson(200, N_TIMES)])
    prepared = prepare_fit(pd.DataFrame({"time": time, "row": row, "value": values}))
    types = infer_variable_types(prepared.cleaned_data.observations, prepared.settings)
    assert types is None or (
        not {"angle", "binary"} & set(types.value_types) and types.running_totals is None
    )
