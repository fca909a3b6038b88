"""The covariates of a fit, of an update and of a forecast, from the sources that users give."""

from dataclasses import replace
from typing import Any

import numpy as np

from smoothrank.core.covariates import CovariateTable
from smoothrank.core.observations import Observations
from smoothrank.core.query_points import QueryPoints
from smoothrank.core.remapping import IndexRemapping
from smoothrank.io.covariates import CovariateSource, read_covariate_table, warn_of_new_categories
from smoothrank.io.holidays import read_holidays
from smoothrank.io.loading import ObservationTable
from smoothrank.io.options import CovariateOptions, ReadOptions, find_table_source
from smoothrank.io.schema import TableSchema
from smoothrank.utils.errors import InputError


def attach_fit_covariates(
    loaded: ObservationTable, covariate_options: CovariateOptions, read_options: ReadOptions
) -> TableSchema:
    """Return the schema of `loaded` with the covariates and holidays of a fit."""
    schema, observations = loaded.schema, loaded.observations
    if not covariate_options.is_used:
        return schema
    if schema.is_hermitian:
        raise InputError("Complex values take no covariates or holidays. Omit them.")
    # Only the first of several tables is in the sheet that `read_options` names.
    read_options = replace(read_options, sheet=None)
    source = loaded.covariate_source
    if (table := find_table_source(covariate_options.covariates)) is not None:
        source = read_covariate_table(table, schema, read_options)
    covariates = source.encode(schema, observations.space) if source else ()
    holidays: tuple[Any, ...] = ()
    if covariate_options.holidays is not None:
        holidays = read_holidays(covariate_options.holidays, schema.time_scale, read_options)
    covariate_table = CovariateTable(covariates, holidays).with_observed_times(observations.time)
    values, _ = covariate_table.look_up(observations.points)
    for covariate, column in zip(covariates, values.T, strict=True):
        if np.isnan(column).all():
            raise InputError(f"The covariate {covariate.name!r} has no value at any observation.")
    return replace(schema, covariate_table=covariate_table)


def merge_batch_covariates(
    schema: TableSchema,
    remapping: IndexRemapping,
    stored: Observations,
    batch: Observations,
    sources: list[CovariateSource],
) -> TableSchema:
    """Convert the covariates of `schema` to its new times and labels, and add those of `sources`.

    Raises
    ------
    InputError
        If a later observation of `batch` needs a covariate that no source has a column for.
    """
    if not schema.covariate_table:
        return schema
    table = schema.covariate_table.remap_indices(remapping).with_observed_times(stored.time)
    covariates = {covariate.name: covariate for covariate in table.covariates}
    observed = QueryPoints(*map(np.append, stored.points, batch.points))
    for source in sources:
        for newer in source.encode(schema, remapping.space, list(covariates.values())):
            covariates[newer.name] = covariates[newer.name].add_entries(newer, observed)
    table = replace(table, covariates=tuple(covariates.values()))
    given_names = {name for source in sources for name in source.value_columns}
    replace(schema, covariate_table=table).require_covariates(batch.points, given_names)
    return replace(schema, covariate_table=table.with_observed_times(observed.time))


def read_later_covariates(
    source: Any, schema: TableSchema, options: ReadOptions
) -> CovariateSource:
    """Read the argument `covariates` of a fitted model's method."""
    if not schema.covariate_names:
        raise InputError("This model was fitted without covariates. Omit them, or fit it again.")
    options = replace(options, sheet=None)  # That names a sheet of the table of values.
    return read_covariate_table(source, schema, options, schema.covariate_names)


def attach_future_covariates(
    points: QueryPoints,
    source: Any,
    schema: TableSchema,
    observations: Observations,
    options: ReadOptions,
) -> QueryPoints:
    """Give `points` the values that the table `source` has for them."""
    covariate_source = read_later_covariates(source, schema, options)
    assert schema.covariate_table
    fitted = schema.covariate_table.covariates
    values = np.full((len(points.time), len(fitted)), np.nan)
    for covariate in covariate_source.encode(schema, observations.space, fitted):
        index = schema.covariate_names.index(covariate.name)
        warn_of_new_categories(fitted[index], covariate.levels)
        found, is_given = covariate.look_up(points, schema.covariate_table.time_step)
        values[is_given, index] = found[is_given]
    return replace(points, covariates=values)
