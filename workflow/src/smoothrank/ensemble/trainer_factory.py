"""The choice of a trainer for a method."""

from smoothrank.core.axis_metadata import AxisMetadata
from smoothrank.core.covariates import CovariateTable
from smoothrank.core.observations import Observations
from smoothrank.core.settings import Settings
from smoothrank.ensemble.search_trainer import create_search_trainer
from smoothrank.ensemble.stacking_trainer import StackingTrainer
from smoothrank.ensemble.trainer import Trainer


def create_trainer(
    observations: Observations,
    settings: Settings,
    axis_metadata: AxisMetadata,
    covariate_table: CovariateTable | None = None,
) -> Trainer:
    if settings.is_paper_method:
        return create_search_trainer(observations, settings, axis_metadata)
    return StackingTrainer(observations, settings, axis_metadata, covariate_table)
