"""Reading or simulating the dataset that a `DatasetSpec.source` describes."""

from pathlib import Path

import numpy as np
import pandas as pd

from smoothrank.evaluation.comparison.dataset import ComparisonDataset, build_long_table
from smoothrank.evaluation.comparison.synthetic_datasets import (
    DATASET_SIMULATORS,
    simulate_dynamic_matrix_recovery,
)
from smoothrank.io.loading import read_table
from smoothrank.jobs.job import JobSettings
from smoothrank.study.components.sample import Sample
from smoothrank.study.components.sampling_designs import sample_uniform_points
from smoothrank.study.components.simulation import build_truth, simulate_sample
from smoothrank.study.components.tuning import seed_global_generators
from smoothrank.utils.seeds import derive_rng

_HELD_OUT_TIME_FRACTION = 0.15
_N_GROUND_TRUTH_TEST_OBSERVATIONS = 50_000


def load_dataset(source: JobSettings, seed: int) -> ComparisonDataset:
    """Read or simulate a dataset.

    Parameters
    ----------
    source
        A `DatasetSpec.source`. It has a `name` and one of `files` (the train and test paths),
        `dlr` (observations per time), `kind` (a key of `DATASET_SIMULATORS`) and `truth` (a
        `ComponentSource`). If `gaps` is true, the test set is replaced by entire held-out times.
    seed
        With the name, it determines the random stream.
    """
    if "truth" in source:
        train, test = (
            build_long_table(sample.time, sample.row, sample.col, sample.value)
            for sample in simulate_train_test(source, seed)
        )
        is_symmetric = source["truth"]["name"] == "moving_points"
        return ComparisonDataset(train, test, is_symmetric, has_noiseless_test=True)
    rng = derive_rng(seed, "comparison", source["name"])
    if "files" in source:
        train, test = (build_sorted_table(Path(path)) for path in source["files"])
        dataset = ComparisonDataset(train, test, source["symmetric"])
    elif "dlr" in source:
        dataset = simulate_dynamic_matrix_recovery(rng, source["dlr"])
    else:
        dataset = DATASET_SIMULATORS[source["kind"]](rng)
    return _split_by_time(dataset, rng) if source.get("gaps") else dataset


def simulate_train_test(source: JobSettings, seed: int) -> tuple[Sample, Sample]:
    """Sample the registered truth of `source` uniformly. The test set is noiseless."""
    stream = (seed, "comparison", source["name"])
    seed_global_generators(derive_rng(*stream, "global"))
    rng = derive_rng(*stream)
    truth = build_truth(source["truth"], source, rng)
    train = simulate_sample(truth, sample_uniform_points, source["samples"], source["noise"], rng)
    test = simulate_sample(truth, sample_uniform_points, _N_GROUND_TRUTH_TEST_OBSERVATIONS, 0, rng)
    return train, test


def build_sorted_table(source: Path | pd.DataFrame, is_symmetric: bool = False) -> pd.DataFrame:
    """Read any input as a long table with its own times and labels, in `Observations` order."""
    table = read_table(source, symmetric=is_symmetric)
    observations = table.observations
    return build_long_table(
        table.schema.time_scale.from_normalized(observations.time),
        table.schema.row_labels.index[observations.row],
        table.schema.col_labels.index[observations.col],
        observations.value,
    )


def _split_by_time(dataset: ComparisonDataset, rng: np.random.Generator) -> ComparisonDataset:
    """Remove random interior times from training, and test on all observations at those times."""
    interior_times = np.unique(dataset.train["time"])[1:-1]
    n_held_out = max(1, int(_HELD_OUT_TIME_FRACTION * len(interior_times)))
    held_out_times = rng.choice(interior_times, n_held_out, replace=False)
    combined = pd.concat([dataset.train, dataset.test], ignore_index=True)
    return dataset._replace(
        train=dataset.train[~dataset.train["time"].isin(held_out_times)],
        test=combined[combined["time"].isin(held_out_times)],
    )
