"""The gaps that validation folds hold out."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from smoothrank.core.axis_metadata import AxisMetadata
from smoothrank.core.observations import Observations
from smoothrank.core.space import MatrixSpace
from smoothrank.core.time_axis import TimeAxis
from smoothrank.model_selection.gap_splitter import GapSplitter
from smoothrank.model_selection.missingness import (
    CONSECUTIVE_GAP,
    ENTRY_GAP,
    TIME_BLOCK_GAP,
    MissingnessPattern,
)


def build_pattern(counts, time_axis=None):
    """Build the pattern of a mask, or of replicate counts, of shape (n_times, n_rows, n_cols)."""
    n_times, n_rows, n_cols = counts.shape
    repeats = counts[counts > 0].astype(int)
    time_index, row, col = (np.repeat(index, repeats) for index in np.nonzero(counts))
    space = MatrixSpace.create_rectangular(n_rows, n_cols)
    observations = Observations.from_unsorted(
        space, time_index / (n_times - 1), row, col, np.arange(len(row))
    )
    axis_metadata = AxisMetadata(time_axis or TimeAxis(), np.full(n_cols, -1, np.int32))
    return MissingnessPattern(observations, axis_metadata)


def sample_fold(pattern, fold_index=0):
    """Return one fold's validation set, and the gap type of its observations."""
    splitter = GapSplitter("auto", fold_index + 1, 0.12, np.random.default_rng(0))
    split = splitter.split(pattern)[fold_index]
    return split.validation_set, split.validation_features.gap_descriptor.gap_type


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.integers(3, 60),
    st.integers(1, 6),
    st.integers(1, 4),
    st.sampled_from(["auto", "rows", "times"]),
)
def test_folds_are_non_empty_and_keep_replicates_together(n_times, n_rows, n_folds, holdout):
    rng = np.random.default_rng(n_times)
    counts = rng.poisson(1, (n_times, n_rows, 3))
    counts[:, 0, 0] += 1
    splits = GapSplitter(holdout, n_folds, 0.2, rng).split(build_pattern(counts))
    assert splits
    for split in splits:
        training_set = split.build_training_set()
        validation_set = split.validation_set
        assert len(training_set) and len(validation_set)
        training_points = set(zip(*training_set.points, strict=True))
        assert training_points.isdisjoint(zip(*validation_set.points, strict=True))
        if holdout == "times":
            assert set(training_set.time).isdisjoint(validation_set.time)


def test_folds_imitate_outages_of_whole_days():
    is_observed_day = np.random.default_rng(0).random((40, 20, 1)) < 0.7
    is_observed_day[:, 0] = True
    validation_set, gap_type = sample_fold(build_pattern(np.repeat(is_observed_day, 24, axis=0)))
    in_outages = validation_set.select_subset(gap_type == CONSECUTIVE_GAP)
    day = np.rint(in_outages.time * 959).astype(int) // 24
    _, hours_per_day = np.unique(in_outages.row * 100 + day, return_counts=True)
    assert len(in_outages) > 0.35 * len(validation_set)
    assert np.sum(hours_per_day[hours_per_day == 24]) > 0.7 * len(in_outages)


@pytest.mark.parametrize("fold_index", [0, 2])
def test_folds_have_every_gap_type_and_mostly_single_entries(fold_index):
    pattern = build_pattern(np.random.default_rng(0).random((200, 12, 10)) < 0.3)
    _, gap_type = sample_fold(pattern, fold_index)
    assert np.mean(gap_type == ENTRY_GAP) > 0.55
    assert len(set(gap_type)) == 4


def test_unobserved_hours_are_detected_and_not_imitated():
    hours = np.arange(24 * 30)
    is_open = hours % 24 > 8
    time_axis = TimeAxis(20_000, 719 / 24, has_dates=True)
    pattern = build_pattern(np.tile(is_open[:, None, None], (1, 6, 1)), time_axis)
    np.testing.assert_array_equal(pattern.is_unobserved_calendar_bin(hours / 719), ~is_open)
    validation_set, gap_type = sample_fold(pattern)
    block_hours = np.unique(np.rint(validation_set.time[gap_type == TIME_BLOCK_GAP] * 719))
    assert 0 < len(block_hours) < 12


def test_single_outage_is_copied_to_many_series_in_added_folds():
    mask = np.ones((30, 40, 1), bool)
    mask[18:, 0] = False
    splits = GapSplitter("auto", 2, 0.2, np.random.default_rng(0), can_add_folds=True).split(
        build_pattern(mask)
    )
    n_copies = sum(
        np.sum(np.bincount(held_out.row[held_out.time > 0.6]) == 12)
        for held_out in (split.validation_set for split in splits)
    )
    assert len(splits) == 5
    assert n_copies > 20
