"""The command-line interface.

Heavy modules are imported inside the commands, so that `--help` starts quickly. By click's
convention, a command has its function's name and shows its docstring as help.
"""

import atexit
import gc
import os
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from types import NoneType
from typing import Any

import click

import smoothrank
from smoothrank.fit_keywords import PYTHON_ONLY_KEYWORDS, FitKeywords
from smoothrank.io.options import NON_QUERY_OPTIONS, ReadOptions
from smoothrank.utils.address_space import require_address_space
from smoothrank.utils.choices import CONFLICT_POLICIES
from smoothrank.utils.errors import TRAINING_DATA_NOTICE
from smoothrank.utils.files import open_binary_stdout, translate_write_errors, write_atomically
from smoothrank.utils.option_fields import Option, list_options

_CommandFunction = Callable[..., None]
_CommandDecorator = Callable[[_CommandFunction], _CommandFunction]

# Net allocations between two runs of the garbage collector.
_GC_THRESHOLD = 500_000

_PLOT_SUFFIXES = (".png", ".svg", ".pdf")

# A directory is read as a Parquet dataset.
_TABLE_PATH = click.Path(readable=False, allow_dash=True)
_FILE_PATH = click.Path(dir_okay=False, readable=False)

_TABLE_OUTPUT_OPTION = click.option(
    "-o", "--output", type=_FILE_PATH, help="Default: CSV on standard output."
)
_MODEL_OUTPUT_OPTION = click.option(
    "-o", "--output", type=_FILE_PATH, required=True, help="The model file to write."
)
_INTERVAL_OPTION = click.option(
    "--interval", type=float, help="Add the columns lower and upper at this level, such as 0.9."
)
_QUANTILES_OPTION = click.option(
    "--quantiles",
    type=lambda text: [float(level) for level in text.split(",")],
    metavar="LEVELS",
    help="Add a column for each of these comma-separated levels, such as 0.1,0.5,0.9.",
)
_COVARIATES_OPTION = click.option(
    "--covariates", type=_TABLE_PATH, help="A table with more values of the model's covariates."
)
_INTERVAL_TARGET_OPTION = click.option(
    "--of",
    type=click.Choice(["observation", "mean"]),
    help="Whether the interval is for a new observation or for the mean.",
)


class _CommandGroup(click.Group):
    """A command group that prints errors and warnings as single lines, without a traceback."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Run as the entry point of a process.

        Imported libraries create many objects that live until exit, so garbage collection is made
        infrequent, and is skipped at exit.
        """
        gc.set_threshold(_GC_THRESHOLD)
        atexit.register(gc.freeze)
        return self.main(*args, **kwargs)

    def main(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return super().main(*args, **kwargs)
        except OSError as error:  # For example, help written to a full disk.
            click.echo(f"Error: {error}", err=True)
            sys.stdout = None  # Otherwise Python flushes the unwritten bytes again at exit.
            sys.exit(1)

    def invoke(self, context: click.Context) -> Any:
        with warnings.catch_warnings():
            warnings.showwarning = _print_warning
            try:
                require_address_space()
                return super().invoke(context)
            except smoothrank.InputError as error:
                raise click.ClickException(str(error)) from None
            except MemoryError:
                raise click.ClickException(
                    "Out of memory. Use fewer observations, or a machine with more memory."
                ) from None


def _print_warning(message: Warning | str, *_args: Any, **_kwargs: Any) -> None:
    click.echo(f"Warning: {message}", err=True)


def _add_options(options: list[Option]) -> _CommandDecorator:
    """Return a decorator that adds `options` to a command.

    An option that takes a column name or False also gets the flag `--no-NAME`.
    """

    def apply_options(command: _CommandFunction) -> _CommandFunction:
        for option in reversed(options):
            if {str, bool} <= option.value_types:
                help_text = f"The table has no {option.name}."
                command = click.option(f"--no-{option.name}", is_flag=True, help=help_text)(command)
            command = _build_click_option(option)(command)
        return command

    return apply_options


def _build_click_option(option: Option) -> _CommandDecorator:
    flag_name = option.name.replace("_", "-")
    value_types = option.value_types - {NoneType}
    if value_types == {bool}:
        return click.option(f"--{flag_name}/--no-{flag_name}", default=None, help=option.help_text)
    value_count = len(option.metavar.split()) or 1
    return click.option(
        f"--{flag_name}",
        type=click.Choice(option.choices) if option.choices else _select_value_type(value_types),
        metavar=option.metavar or None,
        nargs=value_count,
        multiple=Sequence in value_types and value_count == 1,
        help=option.help_text,
    )


def _select_value_type(value_types: set[type]) -> type:
    """Return int or float if it is the only accepted type, and otherwise str."""
    return next(iter(value_types)) if value_types in ({int}, {float}) else str


def _collect_keywords(options: dict[str, Any]) -> dict[str, Any]:
    """Convert parsed `options` to library keywords: drop unset ones; `--no-NAME` means False."""
    keywords = dict(options)
    negatable_names = [name.removeprefix("no_") for name in options if name.startswith("no_")]
    for name in negatable_names:
        if keywords.pop(f"no_{name}"):
            if keywords[name] is not None:
                raise click.UsageError(f"Give --{name} or --no-{name}, not both.")
            keywords[name] = False
    return {name: value for name, value in keywords.items() if value not in (None, ())}


def _print_text(text: str) -> None:
    """Print `text` in the encoding of standard output, escaping characters that it lacks."""
    encoding = sys.stdout.encoding or "utf-8"
    if not "×".encode(encoding, "ignore").decode(encoding):
        text = text.replace("×", "x")
    with open_binary_stdout() as stream:
        stream.write(f"{text}\n".encode(encoding, "backslashreplace"))


def _validate_output_path(output: str, *input_paths: str) -> None:
    """Fail before any long computation if `output` is unwritable or is one of `input_paths`."""
    if output == "-":
        raise click.UsageError("This command writes a file, not standard output. Give -o a path.")
    output_path = Path(output)
    if output_path.exists() and any(
        Path(path).is_file() and output_path.samefile(path) for path in input_paths
    ):
        raise click.ClickException(f"{output} is also an input. Choose another output path.")
    nearest_existing = next(
        path for path in (output_path, *output_path.absolute().parents) if path.exists()
    )
    has_file_ancestor = nearest_existing != output_path and not nearest_existing.is_dir()
    if has_file_ancestor or not os.access(nearest_existing, os.W_OK):
        raise click.ClickException(f"Cannot write {output}. Choose another output path.")


def _validate_table_output(output: str | None, *input_paths: str) -> None:
    """Validate the path and the suffix of `output`, unless it is standard output."""
    from smoothrank.io.writers.table_writer import get_output_suffix

    if output is not None and output != "-":
        _validate_output_path(output, *input_paths)
        get_output_suffix(output)


def _write_model_table(
    compute_table: Callable[[Any], Any], output: str | None, model_path: str, *input_paths: str
) -> None:
    """Load the model at `model_path`, and write `compute_table(model)` to `output`."""
    from smoothrank.io.writers.table_writer import write_table

    _validate_table_output(output, model_path, *input_paths)
    write_table(compute_table(smoothrank.load(model_path)), output)


def _save_and_summarize(model: Any, output: str) -> None:
    model.save(output)
    _print_text(model.summary())
    click.echo(TRAINING_DATA_NOTICE.format(output), err=True)


@click.group(cls=_CommandGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="smoothrank")
def main() -> None:
    """Estimate a smooth, low-rank matrix function from sparse noisy entries."""


@main.command()
@click.argument("data", type=_TABLE_PATH)
@_MODEL_OUTPUT_OPTION
@_add_options(list_options(FitKeywords, exclude=PYTHON_ONLY_KEYWORDS))
def fit(data: str, output: str, **options: Any) -> None:
    """Fit a model to a table of time, row, col, value.

    DATA is a CSV, TSV, Parquet or Excel file, or - for standard input.
    """
    _validate_output_path(output, data)
    _save_and_summarize(smoothrank.fit(data, **_collect_keywords(options)), output)


@main.command()
@click.argument("data", type=_TABLE_PATH)
@click.option("-o", "--output", type=_FILE_PATH, help="Default: standard output.")
@_add_options(list_options(FitKeywords, exclude=[*PYTHON_ONLY_KEYWORDS, "count_every"]))
def fill(data: str, output: str | None, **options: Any) -> None:
    """Impute the missing values of a long or wide table."""
    from smoothrank.imputation import fill_table

    _validate_table_output(output, data)
    fill_table(data, _collect_keywords(options)).write(output)


@main.command()
@click.argument("model", type=_FILE_PATH)
@click.argument("queries", type=_TABLE_PATH)
@_TABLE_OUTPUT_OPTION
@_INTERVAL_OPTION
@_QUANTILES_OPTION
@_INTERVAL_TARGET_OPTION
@_add_options(list_options(ReadOptions, exclude=NON_QUERY_OPTIONS))
def predict(model: str, queries: str, output: str | None, **options: Any) -> None:
    """Predict the cells and times listed in QUERIES."""
    _write_model_table(
        lambda fitted: fitted.predict(queries, **_collect_keywords(options)), output, model, queries
    )


@main.command()
@click.argument("model", type=_FILE_PATH)
@click.option("--steps", type=int, help="The number of times that continue the table's calendar.")
@click.option(
    "--time",
    "times",
    multiple=True,
    metavar="TIME",
    help="An explicit time, instead of --steps. Repeatable.",
)
@_TABLE_OUTPUT_OPTION
@_INTERVAL_OPTION
@_QUANTILES_OPTION
@_COVARIATES_OPTION
@_add_options(
    [option for option in list_options(ReadOptions) if option.name in ("date_order", "timezone")]
)
def forecast(model: str, output: str | None, **options: Any) -> None:
    """Forecast every observed cell."""
    if (options["steps"] is None) == (not options["times"]):
        raise click.UsageError("Give either --steps or --time.")
    _write_model_table(lambda fitted: fitted.forecast(**_collect_keywords(options)), output, model)


@main.command()
@click.argument("model", type=_FILE_PATH)
@click.argument("queries", type=_TABLE_PATH)
@click.option("--by", multiple=True, metavar="COLUMN", help="A column to group by. Repeatable.")
@_TABLE_OUTPUT_OPTION
@_INTERVAL_OPTION
@_QUANTILES_OPTION
@_INTERVAL_TARGET_OPTION
@_add_options(list_options(ReadOptions, exclude=NON_QUERY_OPTIONS))
def total(model: str, queries: str, output: str | None, **options: Any) -> None:
    """Sum the predictions for QUERIES by group."""
    _write_model_table(
        lambda fitted: fitted.total(queries, **_collect_keywords(options)), output, model, queries
    )


@main.command()
@click.argument("model", type=_FILE_PATH)
@click.argument("queries", type=_TABLE_PATH)
@click.option(
    "-n", "--n-samples", type=int, default=100, show_default=True, help="The number of draws."
)
@click.option("--seed", type=int, default=0, show_default=True, help="The seed of the draws.")
@_TABLE_OUTPUT_OPTION
@_add_options(list_options(ReadOptions, exclude=NON_QUERY_OPTIONS))
def sample(model: str, queries: str, output: str | None, **options: Any) -> None:
    """Draw joint samples of the values at QUERIES."""
    _write_model_table(
        lambda fitted: fitted.draw_samples(queries, **_collect_keywords(options)),
        output,
        model,
        queries,
    )


@main.command()
@click.argument("data", type=_TABLE_PATH)
@click.option(
    "--steps", type=int, default=7, show_default=True, help="The number of times in each window."
)
@click.option("--n-windows", type=int, default=3, show_default=True, help="The number of origins.")
@click.option("--step-size", type=int, help="The number of times between origins. Default: steps.")
@click.option("--refit", is_flag=True, help="Fit from scratch at every origin, without updates.")
@click.option("-o", "--output", type=_FILE_PATH, help="Write the predictions to this table.")
@click.option("--metrics", type=_FILE_PATH, help="Write the metrics to this table.")
@click.option("--plot", type=_FILE_PATH, help="Write a plot to this .png, .svg or .pdf file.")
@click.option("--interval", type=float, help="The level of the intervals. Default: 0.9.")
@_QUANTILES_OPTION
@_add_options(list_options(FitKeywords, exclude=PYTHON_ONLY_KEYWORDS))
def backtest(
    data: str, output: str | None, metrics: str | None, plot: str | None, **options: Any
) -> None:
    """Score forecasts of DATA from rolling origins, beside naive ones."""
    from smoothrank.io.writers.table_writer import write_table

    paths = [Path(path).resolve() for path in (output, metrics, plot) if path is not None]
    if len(set(paths)) < len(paths):
        raise click.UsageError("Give different paths to -o, --metrics and --plot.")
    _validate_table_output(output, data)
    _validate_table_output(metrics, data)
    if plot is not None:
        _validate_output_path(plot, data)
        if Path(plot).suffix.lower() not in _PLOT_SUFFIXES:
            raise click.UsageError(f"--plot must end with one of {', '.join(_PLOT_SUFFIXES)}.")
    result = smoothrank.run_backtest(data, **_collect_keywords(options))
    if "-" in (output, metrics):
        click.echo(str(result), err=True)
    else:
        _print_text(str(result))
    for table, path in ((result.predictions, output), (result.metrics, metrics)):
        if path is not None:
            write_table(table, path)
    if plot is not None:
        from smoothrank.report.plots import plot_backtest

        with translate_write_errors(plot), write_atomically(plot) as temporary_path:
            plot_backtest(result).savefig(temporary_path)


@main.command()
@click.argument("model", type=_FILE_PATH)
@_TABLE_OUTPUT_OPTION
def anomalies(model: str, output: str | None) -> None:
    """List the training observations, most anomalous first."""
    _write_model_table(lambda fitted: fitted.anomalies(), output, model)


@main.command()
@click.argument("model", type=_FILE_PATH)
@click.option(
    "-k", "n_components", type=int, default=3, show_default=True, help="The number of components."
)
@_TABLE_OUTPUT_OPTION
def components(model: str, n_components: int, output: str | None) -> None:
    """List the leading components over rows, columns and times."""
    _write_model_table(lambda fitted: fitted.components(n_components).table(), output, model)


@main.command()
@click.argument("model", type=_FILE_PATH)
@click.argument("row")
@click.option("-n", type=int, default=10, show_default=True, help="The number of columns.")
@click.option("--time", metavar="TIME", help="Default: the last observed time.")
@_TABLE_OUTPUT_OPTION
def top(model: str, output: str | None, **options: Any) -> None:
    """Rank the unobserved columns of ROW by predicted value."""
    _write_model_table(lambda fitted: fitted.top(**options), output, model)


@main.command()
@click.argument("model", type=_FILE_PATH)
@click.argument("t", metavar="TIME")
@click.option("--dimensions", type=int, default=3, show_default=True)
@_TABLE_OUTPUT_OPTION
def coordinates(model: str, output: str | None, **options: Any) -> None:
    """Embed the labels of a distance table at TIME."""
    _write_model_table(
        lambda fitted: fitted.coordinates(**options).rename(columns=str).reset_index(),
        output,
        model,
    )


@main.command()
@click.argument("model", type=_FILE_PATH)
@click.argument("rows", type=_TABLE_PATH)
@click.option(
    "-o",
    "--output",
    type=_FILE_PATH,
    required=True,
    help="The model file to write. It may be MODEL.",
)
@click.option(
    "--on-conflict",
    type=click.Choice(CONFLICT_POLICIES),
    default="auto",
    help="What a row does to a stored one with its time and labels. auto: replace it, unless "
    "the table has replicates.",
)
@_COVARIATES_OPTION
@_add_options(list_options(ReadOptions, exclude=["count_every"]))
def update(model: str, rows: str, output: str, **options: Any) -> None:
    """Add the table ROWS to a model: later times, late observations or new labels."""
    _validate_output_path(output, rows)
    updated_model = smoothrank.load(model).update(rows, **_collect_keywords(options))
    _save_and_summarize(updated_model, output)


@main.command()
@click.argument("model", type=_FILE_PATH)
@_MODEL_OUTPUT_OPTION
def strip(model: str, output: str) -> None:
    """Copy a model without its training values, for serving."""
    _validate_output_path(output, model)
    smoothrank.load(model).save(output, rows=False)


@main.command()
@click.argument("model", type=_FILE_PATH)
@click.option("-o", "--output", type=_FILE_PATH, required=True, help="The HTML page to write.")
@click.option(
    "--cell",
    "cells",
    nargs=2,
    multiple=True,
    metavar="ROW COL",
    help="Show this cell's curve. Repeatable. Default: three well-observed cells.",
)
@click.option(
    "--row",
    "row_labels",
    multiple=True,
    metavar="ROW",
    help="Like --cell, for a table with one label column.",
)
@click.option("--interval", type=float, help="The level of the curves' intervals. Default: 0.9.")
def report(model: str, output: str, row_labels: tuple[str, ...], **options: Any) -> None:
    """Write a self-contained HTML report of a fitted model."""
    from smoothrank.report.model_page import write_report

    _validate_output_path(output, model)
    options["cells"] += row_labels
    write_report(smoothrank.load(model), output, **_collect_keywords(options))


@main.command(context_settings={"ignore_unknown_options": True, "help_option_names": []})
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def study(arguments: tuple[str, ...]) -> None:
    """Run the Snakemake workflow in the current directory."""
    from smoothrank.jobs.launcher import run_snakemake

    sys.exit(run_snakemake(arguments))
