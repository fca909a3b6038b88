"""`Model.draw_samples` and its command: margins, correlations, supports and kinds of model."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.signal
from click.testing import CliRunner

import smoothrank
from smoothrank.cli import main

SAVED_DIRECTORY = Path(__file__).parents[1] / "serialization/saved"
LEVELS = [0.05, 0.5, 0.9]

pytestmark = pytest.mark.filterwarnings("ignore:.*low confidence:smoothrank.DataWarning")


def draw_matrix(model, queries, n_samples=1000):
    return model.draw_samples(queries, n_samples)["value"].to_numpy().reshape(n_samples, -1)


def assert_margins_match_quantiles(model, queries, draws, tolerance=0.02):
    """A quantile of a distribution with atoms has its level between P(<) and P(≤)."""
    predictions = model.predict(queries, quantiles=LEVELS)
    for level in LEVELS:
        quantile = predictions[f"q{level}"].to_numpy()
        assert (
            (draws < quantile).mean() - tolerance < level < (draws <= quantile).mean() + tolerance
        )


@pytest.fixture(scope="module")
def outage_table():
    """A common wave plus autocorrelated noise. Each of 60 series has two outages of 8 times."""
    rng = np.random.default_rng(0)
    noise = scipy.signal.lfilter([0.6], [1, -0.8], rng.standard_normal((60, 60)))
    row, time = np.indices(noise.shape).reshape(2, -1)
    is_missing = (time - rng.integers(1, 21, 60)[row]) % 30 < 8
    value = np.sin(time / 10) * (1 + row % 3) + noise.ravel()
    table = pd.DataFrame({"time": time, "row": row, "value": value})
    return table[~is_missing], table[is_missing].assign(outage=(2 * row + time // 30)[is_missing])


def test_draws_agree_with_quantiles_and_totals(sales_model, sales_table):
    """The queries are gaps and forecasts."""
    queries = sales_table.query("not is_observed and time > '2024-03-24'")
    draws = draw_matrix(sales_model, queries)
    assert_margins_match_quantiles(sales_model, queries, draws, tolerance=0.01)
    for by in ("row", "time", "is_past"):
        sums = pd.DataFrame(draws.T).groupby(queries[by].to_numpy()).sum()
        totals = sales_model.total(queries, by=by, interval=0.9)
        bounds = np.quantile(sums, [0.05, 0.95], axis=1).T
        widths = (totals["upper"] - totals["lower"]).to_numpy()[:, None]
        assert np.abs((bounds - totals[["lower", "upper"]].to_numpy()) / widths).max() < 0.15


@pytest.mark.parametrize(
    "options", [{}, {"method": "kernel", "bandwidth": 0.2, "degree": 0, "penalty": 0}]
)
def test_sums_of_draws_cover_sums_over_outages(outage_table, options):
    observed, missing = outage_table
    draws = draw_matrix(smoothrank.fit(observed, **options), missing, 300)
    expected = missing.groupby("outage")["value"].sum()

    def compute_sum_coverage(draws):
        sums = pd.DataFrame(draws.T).groupby(missing["outage"].to_numpy()).sum()
        return expected.between(*np.quantile(sums, [0.05, 0.95], axis=1)).mean()

    assert compute_sum_coverage(draws) == pytest.approx(0.9, abs=0.07)
    assert compute_sum_coverage(np.random.default_rng(0).permuted(draws, axis=0)) < 0.7


def test_draws_lie_in_every_variables_support():
    rng = np.random.default_rng(0)
    times = np.arange(120)
    variables = {
        "temperature": rng.normal(np.sin(times / 9), 0.5),
        "visits": rng.poisson(np.exp(np.sin(times / 7))),
        "is_open": rng.random(120) < 0.4,
        "humidity": np.minimum(rng.normal(92, 9, 120), 100),
        "direction": rng.normal(0, 25, 120) % 360,
    }
    table = pd.DataFrame(variables, dtype=float).rename_axis(index="time", columns="row")
    queries = table.stack().index.to_frame(index=False).query("time % 10 == 5")
    model = smoothrank.fit(table.drop(times[5::10]), wide=True)
    draws = model.draw_samples(queries, 300)
    values = dict(list(draws.groupby("row")["value"]))
    assert set(values["is_open"]) == {0, 1}
    assert values["visits"].min() == 0 and (values["visits"] % 1 == 0).all()
    assert values["humidity"].max() == 100
    assert values["direction"].between(0, 360).all()
    assert 0.3 < (values["direction"] > 270).mean() < 0.7
    is_linear = (queries["row"] != "direction").to_numpy()
    matrix = draws["value"].to_numpy().reshape(300, -1)
    assert_margins_match_quantiles(model, queries[is_linear], matrix[:, is_linear])


def test_draws_repeat_queries_and_depend_only_on_seed(sales_model, sales_table):
    queries = sales_table.iloc[[70, 3, 4400]].assign(row=["shop1", "a new shop", "shop2"])
    draws = sales_model.draw_samples(queries, 2, seed=5)
    assert draws.index.tolist() == [70, 3, 4400] * 2
    assert draws["sample"].tolist() == [0, 0, 0, 1, 1, 1]
    assert draws["value_input"].tolist() == queries["value"].tolist() * 2
    pd.testing.assert_frame_equal(draws, sales_model.draw_samples(queries, 2, seed=5))
    assert (draws["value"] != sales_model.draw_samples(queries, 2, seed=6)["value"]).all()


def test_stripped_and_updated_models_draw_samples(sales_model, sales_table, tmp_path):
    queries = sales_table.query("not is_observed").iloc[::50]
    sales_model.save(tmp_path / "stripped", rows=False)
    np.testing.assert_allclose(
        draw_matrix(smoothrank.load(tmp_path / "stripped"), queries, 20),
        draw_matrix(sales_model, queries, 20),
        atol=0.05,
    )
    updated = sales_model.update(sales_table.query("not is_past").head(40))
    assert_margins_match_quantiles(updated, queries, draw_matrix(updated, queries))


@pytest.mark.parametrize("name", ["format-1", "format-2", "format-2-panel", "format-2-stacked"])
def test_saved_models_draw_from_their_intervals(name):
    path = SAVED_DIRECTORY / f"{name}.smoothrank"
    model = smoothrank.load(path)
    queries = pd.read_csv(path.with_suffix(".csv"), keep_default_na=False, dtype={"row": str})
    queries = queries[["time", "row", "col"]]
    assert_margins_match_quantiles(model, queries, draw_matrix(model, queries, 4000), 0.03)


def test_symmetric_table_has_symmetric_draws():
    model = smoothrank.load(SAVED_DIRECTORY / "format-2-distances.smoothrank")
    cell = model.table_schema.label_cells(np.array([0.5]), [0], [1]).iloc[0]
    time, first, second = cell
    queries = pd.DataFrame([[time, first, second], [time, second, first]], columns=cell.index)
    draws = draw_matrix(model, queries, 50)
    assert draws[:, 0].std() > 0
    np.testing.assert_allclose(draws[:, 0], draws[:, 1], atol=1e-3 * draws.std())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_samples": 0}, "n_samples must be a whole number"),
        ({"seed": 0.5}, "seed must be an integer"),
        ({"n_samples": 10**12}, "GB of memory"),
    ],
)
def test_invalid_options_raise_input_error(sales_model, sales_table, options, message):
    with pytest.raises(smoothrank.InputError, match=message):
        sales_model.draw_samples(sales_table, **options)


def test_command_matches_library(sales_model, sales_table, tmp_path):
    sales_model.save(tmp_path / "model")
    queries = sales_table[["time", "row", "col"]].tail(3)
    arguments = ["sample", str(tmp_path / "model"), "-", "--n-samples", "4", "--seed", "2"]
    stdout = CliRunner().invoke(main, arguments, queries.to_csv(index=False)).stdout
    np.testing.assert_allclose(
        pd.read_csv(io.StringIO(stdout))[["sample", "value"]],
        sales_model.draw_samples(queries, 4, seed=2)[["sample", "value"]],
    )
