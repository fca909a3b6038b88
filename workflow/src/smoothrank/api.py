"""The two entry points: `fit` and `load`."""

import os
from dataclasses import dataclass, replace
from typing import Any

from smoothrank.core.settings import Settings
from smoothrank.ensemble.trainer import FittedEnsemble, Trainer
from smoothrank.ensemble.trainer_factory import create_trainer
from smoothrank.fit_keywords import FitKeywords, select_options, split_keywords
from smoothrank.io.hermitian import require_imaginary_part
from smoothrank.io.loading import read_table
from smoothrank.io.options import CovariateOptions
from smoothrank.io.schema import TableSchema
from smoothrank.model.covariates import attach_fit_covariates
from smoothrank.model.model import Model
from smoothrank.model.schema_metadata import build_axis_metadata
from smoothrank.preprocessing.cleaning import CleanedData, clean_observations
from smoothrank.serialization.model_file import read_model_file
from smoothrank.serialization.state import ModelState
from smoothrank.utils.option_fields import with_keyword_options

__all__ = ["Model", "fit", "load"]


@with_keyword_options(FitKeywords)
def fit(table: Any, **options: Any) -> Model:
    """Estimate A(t) from a table of (time, row, col, value). Nothing needs tuning.

    Returns
    -------
    Model

    Raises
    ------
    InputError
        If the table or an option is invalid. The message names the remedy.
    LimitError
        If the table passes a stated limit, or its fit would not fit in memory.

    Examples
    --------
    >>> model = smoothrank.fit("trips.csv", time="date", row="origin", col="destination")
    >>> model.forecast(7, interval=0.9)

    Parameters
    ----------
    table : DataFrame, path or array
        A CSV, TSV, Parquet or Excel file, or an array of shape times × rows × cols with NaN for
        missing cells. All other parameters are keywords.
    """
    prepared = prepare_fit(table, **options)
    return prepared.build_model(prepared.create_trainer().run())


def load(path: str | os.PathLike[str]) -> Model:
    """Open a model that `Model.save` or `smoothrank fit` wrote.

    Parameters
    ----------
    path
        A model file of this or any earlier release.

    Returns
    -------
    Model

    Raises
    ------
    InputError
        If the file is unreadable, damaged, not a model, or from a newer release.
    """
    return Model(read_model_file(path))


@dataclass(frozen=True)
class PreparedFit:
    """A table that has been read and cleaned, with the settings of its fit."""

    table_schema: TableSchema
    cleaned_data: CleanedData
    settings: Settings

    def create_trainer(self) -> Trainer:
        return create_trainer(
            self.cleaned_data.observations,
            self.settings,
            build_axis_metadata(self.table_schema),
            self.table_schema.covariate_table,
        )

    def build_model(self, fitted: FittedEnsemble) -> Model:
        return Model(
            ModelState(
                self.table_schema,
                self.cleaned_data.observations,
                self.settings,
                fitted,
                self.cleaned_data.excluded_outliers,
            )
        )


def prepare_fit(table: Any, **options: Any) -> PreparedFit:
    """Validate the options of `fit`, and read and clean its table."""
    read_options, axis_options, settings = split_keywords(options)
    axis_options = replace(
        axis_options, symmetric=axis_options.symmetric or settings.kind == "distance"
    )
    may_infer_hermitian = settings.kind == "auto" and not axis_options.symmetric
    is_hermitian = None if may_infer_hermitian else settings.kind == "hermitian"
    covariate_options = select_options(CovariateOptions, options)
    loaded = read_table(
        table,
        read_options,
        **vars(axis_options),
        hermitian=is_hermitian,
        covariate_names=covariate_options.column_names,
    )
    schema = attach_fit_covariates(loaded, covariate_options, read_options)
    if schema.is_hermitian:
        require_imaginary_part(loaded.observations)
        settings = replace(settings, kind="hermitian")
    may_be_symmetric = (
        schema.row_labels.names == schema.col_labels.names and not schema.is_hermitian
    )
    cleaned = clean_observations(
        loaded.observations,
        settings,
        build_axis_metadata(schema).time_axis,
        loaded.locate_observations,
        may_be_symmetric,
        loaded.source_locator.find_source_order,
        schema.covariate_table,
    )
    return PreparedFit(schema, cleaned, settings)
