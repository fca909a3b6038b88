"""The option `quantiles` of predictions, forecasts and totals."""

import numpy as np
import pytest
from click.testing import CliRunner

import smoothrank
from smoothrank.cli import main

LEVELS = [0.05, 0.3, 0.5, 0.95]
NAMES = ["q0.05", "q0.3", "q0.5", "q0.95"]


def test_quantiles_are_calibrated_and_agree_with_interval(sales_model, sales_table):
    queries = sales_table.query("not is_observed")
    predictions = sales_model.predict(queries, interval=0.9, quantiles=LEVELS)
    fractions = predictions[NAMES].ge(predictions["value"], axis=0).mean()
    np.testing.assert_allclose(fractions, LEVELS, atol=0.05)
    np.testing.assert_allclose(predictions[["q0.05", "q0.95"]], predictions[["lower", "upper"]])


def test_forecasts_and_totals_have_increasing_quantiles(sales_model, sales_table):
    totals = sales_model.total(sales_table, by="row", quantiles=LEVELS)
    for table in (sales_model.forecast(3, quantiles=np.array(LEVELS)), totals):
        assert (np.diff(table[NAMES]) > 0).all()


@pytest.mark.parametrize("quantiles", [[0.5, 1], [50], "0.5", [np.nan], [None]])
def test_invalid_quantiles_raise_input_error(sales_model, quantiles):
    with pytest.raises(smoothrank.InputError, match="quantiles must lie between 0 and 1"):
        sales_model.forecast(1, quantiles=quantiles)


def test_command_line_takes_comma_separated_quantiles(sales_model, tmp_path):
    sales_model.save(tmp_path / "model")
    arguments = ["forecast", str(tmp_path / "model"), "--steps", "1", "--quantiles"]
    result = CliRunner().invoke(main, [*arguments, "0.1,0.9"])
    assert result.stdout.splitlines()[0].endswith("q0.1,q0.9")
    assert CliRunner().invoke(main, [*arguments, "median"]).exit_code == 2
