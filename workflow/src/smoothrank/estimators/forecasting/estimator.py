"""The adapter from a forecasting function to the `Estimator` protocol."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from smoothrank.core.observations import Observations
from smoothrank.core.predictor import FitStage
from smoothrank.core.time_axis import TimeGrid
from smoothrank.estimators.base import EstimatorTags, FitContext, FitResult
from smoothrank.estimators.dynamic_factor.temporal_structure import TemporalStructure
from smoothrank.estimators.forecasting.forecast_table import ForecastTable
from smoothrank.estimators.forecasting.panel import ForecastPaths, Panel
from smoothrank.estimators.step_grid import compute_density
from smoothrank.utils.arrays import Array
from smoothrank.utils.indexing import compute_cell_ids


@dataclass(frozen=True)
class ForecasterConfig:
    """The tables that forecasters apply to, and the horizons that they store.

    Attributes
    ----------
    min_density, min_series_length
        The observations per entry of the panel, and per cell.
    max_delay
        A series has ended after this fraction of the time range without an observation, if that is
        also `min_series_length` of its usual intervals.
    max_panel_entries
        Bounds the memory.
    min_horizon, max_stored_forecasts
        Within these limits, forecasts reach as far as the table is long.
    """

    min_density: float = 0.1
    min_series_length: int = 4
    max_delay: float = 0.1
    max_panel_entries: int = 4_000_000
    min_horizon: int = 24
    max_stored_forecasts: int = 150_000


CONFIG = ForecasterConfig()


def can_forecast_panel(observations: Observations, time_grid: TimeGrid) -> bool:
    """Whether the cells are series on a regular grid, with enough observations."""
    n_cells = len(observations.cell_starts) - 1
    n_entries = np.count_nonzero(observations.mask_first_replicates())
    density = compute_density(int(n_entries), n_cells, time_grid)
    return bool(
        time_grid.is_regular
        and n_entries >= CONFIG.min_series_length * n_cells
        and density >= max(CONFIG.min_density, n_entries / CONFIG.max_panel_entries)
    )


def find_ended_series(observations: Observations) -> Array:
    """Mask the observed cells whose last observation is long before the table's.

    Forecasters leave those to the estimators that follow other series in the meantime.
    """
    starts = observations.cell_starts
    first_times, last_times = observations.time[starts[:-1]], observations.time[starts[1:] - 1]
    mean_intervals = (last_times - first_times) / np.maximum(np.diff(starts) - 1, 1)
    max_delay = np.maximum(
        CONFIG.max_delay * np.ptp(observations.time), CONFIG.min_series_length * mean_intervals
    )
    return last_times.max() - last_times > max_delay


class PanelBuilder:
    """Converts a table's training sets to panels, on a grid whose step is `time_step`.

    It keeps the latest panel, so that the forecasters of one training set share its decomposition.
    """

    def __init__(
        self, structure: TemporalStructure, time_step: float, is_nonnegative: bool
    ) -> None:
        self.structure = structure
        self.time_step = time_step
        self.is_nonnegative = is_nonnegative
        self._latest: tuple[Observations, Panel] | None = None

    def build_panel(self, observations: Observations, horizon: int) -> Panel:
        if latest := self._latest:
            previous, panel = latest
            arrays = zip(
                (*previous.points, previous.value),
                (*observations.points, observations.value),
                strict=True,
            )
            if panel.horizon == horizon and all(np.array_equal(*pair) for pair in arrays):
                return panel
        panel = Panel.from_observations(
            observations,
            self.structure.axis_metadata.time_axis,
            self.structure.seasonalities,
            self.time_step,
            horizon,
            self.is_nonnegative,
        )
        self._latest = observations, panel
        return panel

    def select_horizon(self, observations: Observations) -> tuple[int, int]:
        """Return the number of horizons to store, and the period with which they then repeat."""
        n_cells = len(observations.cell_starts) - 1
        horizon = min(CONFIG.max_stored_forecasts // n_cells, round(1 / self.time_step))
        primary = self.structure.primary_seasonality
        period = max(round(primary.full_period / self.time_step), 1) if primary else 1
        horizon = max(horizon, CONFIG.min_horizon, period)
        # A longer seasonality repeats after the nearest whole number of primary periods.
        lengths = [
            period * round(seasonality.period / self.time_step / period)
            for seasonality in self.structure.seasonalities
        ]
        return horizon, max([period, *(length for length in lengths if length <= horizon)])


@dataclass(frozen=True)
class PanelForecaster:
    """Tabulates the result of `forecast_function`."""

    tags: ClassVar[EstimatorTags] = EstimatorTags(fills_gaps=False)

    key: str
    label: str
    forecast_function: Callable[[Panel], ForecastPaths]
    panel_builder: PanelBuilder

    def fit(
        self, observations: Observations, context: FitContext, rng: np.random.Generator
    ) -> FitResult:
        return self.refit(observations, None, "origin", rng)

    def refit(
        self, observations: Observations, state: Any, stage: FitStage, rng: np.random.Generator
    ) -> FitResult:
        last_time, time_step = float(observations.time.max()), self.panel_builder.time_step
        horizon, period = self.panel_builder.select_horizon(observations)
        if stage == "origin":
            # Validation needs no forecast past the table's end.
            horizon = min(horizon, int((1 - last_time) / time_step) + 2)
        panel = self.panel_builder.build_panel(observations, horizon)
        mean, std, noise_fraction = self.forecast_function(panel)
        # A series' horizon counts from its own last observation.
        delay = np.argmax(panel.is_observed[:, ::-1], axis=1)[:, None]
        horizons = np.arange(1, horizon + 1)
        std = std * np.sqrt(1 + delay * (1 - noise_fraction[:, None]) / horizons)
        centers = mean[:, :1]
        is_active = ~find_ended_series(observations)
        scales = np.maximum(np.abs(mean - centers), std).max(axis=1, keepdims=True) + 1e-300
        table = ForecastTable(
            observations.space,
            compute_cell_ids(panel.row, panel.col, observations.space.n_cols)[is_active],
            last_time,
            time_step,
            centers=(panel.magnitudes * centers)[is_active, 0],
            scales=(panel.magnitudes * scales)[is_active, 0],
            means=((mean - centers) / scales)[is_active].astype(np.float32),
            stds=(std / scales)[is_active].astype(np.float16),
            noise_fractions=np.clip(noise_fraction[is_active], 0, 1),
            period=min(period, horizon),
        )
        return FitResult(table)
