"""A model that is only a tensor completion."""

import pytest

import smoothrank


def test_save_without_rows_rejects_pure_completion(wave_table, tmp_path):
    table = wave_table(1500, noise=0.3).drop_duplicates(["time", "row", "col"])
    model = smoothrank.fit(table, method="unfoldings")
    with pytest.raises(smoothrank.InputError, match="straight from its rows"):
        model.save(tmp_path / "model", rows=False)
