"""Seasonality detection on single series with known periods."""

import numpy as np
import pandas as pd
import pytest

from smoothrank.core.observations import Observations
from smoothrank.core.space import MatrixSpace
from smoothrank.core.time_axis import TimeAxis, TimeGrid
from smoothrank.estimators.seasonality.detection import detect_seasonalities


def detect_in_series(time, values, time_axis):
    labels = np.zeros(len(time), int)
    space = MatrixSpace.create_rectangular(1, 1)
    observations = Observations.from_unsorted(space, time, labels, labels, values)
    return detect_seasonalities(observations, TimeGrid.from_times(time), time_axis)


def test_detection_finds_sinusoid_but_nothing_in_random_walk():
    time = np.linspace(0, 1, 500)
    random_walk = 0.1 * np.random.default_rng(0).standard_normal(500).cumsum()
    assert detect_in_series(time, random_walk, TimeAxis()) == ()
    detected = detect_in_series(time, random_walk + np.sin(2 * np.pi * 20.3 * time), TimeAxis())
    assert [1 / seasonality.period for seasonality in detected] == pytest.approx([20.3], abs=0.15)


def test_detection_treats_holiday_as_sunday_in_local_time():
    timestamps = pd.date_range("2024-03-11", "2024-04-14 23:00", freq="h", tz="Europe/Berlin")
    is_day_off = (timestamps.day_of_week > 4) | (timestamps.strftime("%m-%d") == "04-01")
    morning_peak = np.where(is_day_off, 0, 3 * (timestamps.hour == 8))
    values = morning_peak + np.sin(timestamps.hour / 4).to_numpy()
    values += 0.1 * np.random.default_rng(0).standard_normal(len(values))
    days = ((timestamps - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1)).to_numpy()
    time_axis = TimeAxis(days[0], np.ptp(days), True, "Europe/Berlin")
    time = np.linspace(0, 1, len(days))
    day, working_days, week = detect_in_series(time, values, time_axis)[:3]
    np.testing.assert_array_equal(day.find_nearest_phase(time_axis, time), timestamps.hour)
    is_weekend_phase = working_days.find_nearest_phase(time_axis, time) >= 24
    np.testing.assert_array_equal(is_weekend_phase, is_day_off)
    assert week.n_bins == 168


def detect_in_panel(values, time_axis):
    row, step = np.indices(values.shape).reshape(2, -1)
    time = step / step.max()
    space = MatrixSpace.create_rectangular(len(values), 1)
    observations = Observations.from_unsorted(space, time, row, 0 * row, values.ravel())
    return detect_seasonalities(observations, TimeGrid.from_times(time), time_axis)


def test_detection_pools_weak_seasons_of_all_series():
    rng = np.random.default_rng(0)
    patterns = rng.normal(0, 0.25, (700, 7))
    patterns[:50] = 0
    detected = detect_in_panel(rng.normal(np.tile(patterns, 5)), TimeAxis(19_000, 34, True))
    assert [seasonality.name for seasonality in detected] == ["week"]


def test_detection_seldom_takes_shared_noise_for_season():
    rng = np.random.default_rng(0)
    panels = rng.normal(rng.standard_normal((20, 1, 70)), 0.3, (20, 100, 70))
    assert sum(bool(detect_in_panel(panel, TimeAxis(19_000, 69, True))) for panel in panels) <= 2
