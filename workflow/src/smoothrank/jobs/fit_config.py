"""The paths, settings and resource estimates of the `fit` target's jobs."""

import hashlib
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import NoneType

from smoothrank.fit_keywords import PYTHON_ONLY_KEYWORDS, FitKeywords
from smoothrank.io.file_size import estimate_row_count, is_parquet_path
from smoothrank.io.options import find_table_source
from smoothrank.io.suffixes import WORKBOOK_SUFFIXES
from smoothrank.jobs.config_schema import ConfigError
from smoothrank.jobs.fit import resources
from smoothrank.jobs.fit.job_graph import JobId
from smoothrank.jobs.job import JobSettings
from smoothrank.utils.option_fields import list_options

# The formats of a file are inferred from this many rows, or from two parts if those have more.
_PROBED_ROW_COUNT = 1_000_000
_QUERY_PART_ROW_COUNT = 1_000_000
_TABLE_OPTIONS = ("covariates", "holidays")
_LINK_DIRECTORY = Path(".snakemake/fit-inputs")
_JSON_TYPE_NAMES = {
    str: "string",
    bool: "boolean",
    int: "integer",
    float: "number",
    Sequence: "array",
    NoneType: "null",
}


def build_options_schema() -> JobSettings:
    """Build the JSON Schema of `fit.options`.

    It checks only names and types. `smoothrank.fit` validates the values, in the first job.
    """
    properties = {
        option.name: _build_type_schema(option.value_types)
        for option in list_options(FitKeywords, exclude=PYTHON_ONLY_KEYWORDS)
    }
    return {"type": "object", "additionalProperties": False, "properties": properties}


def _build_type_schema(value_types: set[type]) -> JobSettings:
    if not {str, bool} <= value_types:
        return {"type": sorted(_JSON_TYPE_NAMES[value_type] for value_type in value_types)}
    # --config passes `col: false` as a string, which must not be accepted as a column name.
    column_name_schema = {"type": "string", "not": {"enum": ["false", "False"]}}
    return {"anyOf": [_build_type_schema(value_types - {str}), column_name_schema]}


def build_table_configs(section: JobSettings) -> dict[str, "FitTargetConfig"]:
    """Build the config of each table, by name, from the validated `fit` section.

    An entry of `tables` overrides the section's other keys, and its `options` add to theirs.

    Raises
    ------
    ConfigError
        If two tables have the same name, or an input file does not exist.
    """
    sections = {
        str(name): section | entry | {"options": section["options"] | entry.get("options", {})}
        for name, entry in section["tables"].items()
    }
    locations = {name: f"fit.tables.{name}" for name in sections}
    if section["table"] is not None or not sections:
        if section["name"] in sections:
            raise ConfigError(
                f"Invalid config at fit.tables: {section['name']!r} is also fit.name. Rename one."
            )
        sections[section["name"]] = section
    configs = {name: FitTargetConfig(table_section) for name, table_section in sections.items()}
    for name, config in configs.items():
        config.require_input_files(locations.get(name, "fit"))
    return configs


@dataclass(frozen=True)
class FitTargetConfig:
    """A view of one table's config for the rules in fit.smk.

    Attributes
    ----------
    section
        The keys of `fit`, with the table's overrides. In the methods, an `input_key` is one of the
        keys that name an input file: "table" or "queries". The tables that the options `covariates`
        and `holidays` name count as files of "table".
    """

    section: JobSettings

    def require_input_files(self, location: str) -> None:
        """Raise `ConfigError`, citing the config's `location`, if an input file does not exist."""
        for input_key in ("table", "queries"):
            for key, path in self._find_input_paths(input_key).items():
                if not path.exists():
                    raise ConfigError(f"Invalid config at {location}.{key}: {path} does not exist.")

    @cached_property
    def row_count(self) -> int:
        """An estimate of the table's number of rows."""
        return self._estimate_row_count("table")

    @property
    def is_scattered(self) -> bool:
        """False for a table that is smaller than a shard, which one job fits."""
        return self.row_count >= self.section["shard_rows"]

    @property
    def may_shard(self) -> bool:
        """Whether the options and the file type allow a sharded fit. The content may still not."""
        options = self.section["options"]
        return (
            options.get("method") == "local-polynomial"
            and not any(map(options.get, ("wide", "count_every", *_TABLE_OPTIONS)))
            and options.get("kind") != "hermitian"
            and not str(self.section["table"]).lower().endswith(tuple(WORKBOOK_SUFFIXES))
        )

    def list_result_names(self) -> list[str]:
        """List the files that the target writes to the table's result directory, but jobs.csv."""
        predictions = [f"predictions.{self.section['format']}"] if self.section["queries"] else []
        return ["fitted.model", "report.html", *predictions]

    def list_final_jobs(self) -> list[JobId]:
        """List the jobs that write `list_result_names`."""
        predict = JobId("predict_queries", (self.section["format"],))
        jobs = [JobId("finish_model"), JobId("report_model"), predict]
        return jobs[: len(self.list_result_names())]

    def list_rule_inputs(self, input_key: str) -> list[Path]:
        """List the paths under which a rule declares the input file or its directory's files."""
        return list(map(_escape_braces, self._list_input_files(input_key)))

    def _list_input_files(self, input_key: str) -> list[Path]:
        """List the input files, and those in Parquet directories, as absolute paths."""
        return [
            file
            for path in self._find_input_paths(input_key).values()
            for file in (sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path])
        ]

    def _find_input_paths(self, input_key: str) -> dict[str, Path]:
        """Return an input's absolute paths, by their keys in the section."""
        paths = {input_key: self.section[input_key]}
        if input_key == "table":
            for name in _TABLE_OPTIONS:
                paths[f"options.{name}"] = find_table_source(self.section["options"].get(name))
        return {key: Path(path).expanduser().absolute() for key, path in paths.items() if path}

    def build_fit_settings(self) -> JobSettings:
        """Build the settings of the `finish_model` job."""
        # YAML may have parsed the ends of a time range as dates, which JSON cannot represent.
        options = json.loads(json.dumps(self.section["options"], default=str))
        return self._describe_input("table") | {
            "options": options,
            "is_scattered": self.is_scattered,
        }

    def build_read_settings(self) -> JobSettings:
        """Build the settings of the `read_table` job."""
        sharding = {"may_shard": self.may_shard, "shard_rows": self.section["shard_rows"]}
        return self.build_fit_settings() | sharding

    def build_predict_settings(self) -> JobSettings:
        """Build the settings of the `predict_queries` job.

        The model stores its table's format except for `encoding` and `header`, so those are passed.
        """
        options = self.section["options"]
        read_options = {name: options[name] for name in ("encoding", "header") if name in options}
        return self._describe_input("queries") | {
            "interval": self.section["interval"],
            "read_options": read_options,
            "part_rows": _QUERY_PART_ROW_COUNT,
        }

    def estimate_reading(self) -> resources.Estimate:
        """Estimate the `read_table` job, which holds the table unless it is sharded."""
        is_parquet = is_parquet_path(Path(self.section["table"]).expanduser())
        cost = resources.READ_PARQUET if is_parquet else resources.READ_TEXT
        estimate = resources.estimate_job((cost, self.row_count))
        if not self.may_shard:
            return estimate
        held_row_count = min(self.row_count, max(self.section["shard_rows"], _PROBED_ROW_COUNT))
        return estimate | {"megabytes": resources.estimate_job((cost, held_row_count))["megabytes"]}

    def estimate_direct_fit(self) -> resources.Estimate:
        return resources.estimate_in_memory_fit(self.section["options"], self.row_count)

    def estimate_predictions(self, stored_row_count: int) -> resources.Estimate:
        return resources.estimate_predictions(
            stored_row_count, self._estimate_row_count("queries"), _QUERY_PART_ROW_COUNT
        )

    def _estimate_row_count(self, input_key: str) -> int:
        path = self._get_input_path(input_key)
        return 0 if path is None else estimate_row_count(path)

    def _describe_input(self, input_key: str) -> JobSettings:
        """Return an input's path, and its files' sizes and modification times.

        As job settings, these rerun the job when a file is replaced by an older one, which
        Snakemake's own comparison of modification times does not detect.
        """
        path = self._get_input_path(input_key)
        stats = [file.stat() for file in self._list_input_files(input_key)]
        return {
            "path": None if path is None else str(path),
            "file_stats": [
                len(stats),
                sum(stat.st_size for stat in stats),
                sum(stat.st_mtime_ns for stat in stats),
            ],
        }

    def _get_input_path(self, input_key: str) -> Path | None:
        path = self.section[input_key]
        return None if path is None else Path(path).expanduser()


def _escape_braces(path: Path) -> Path:
    """Return `path` or, if Snakemake would parse a wildcard in it, a symbolic link to it."""
    if "{" not in str(path):
        return path
    link = _LINK_DIRECTORY.absolute() / hashlib.sha256(os.fsencode(path)).hexdigest()
    link.parent.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        link.symlink_to(path)
        # Snakemake takes the later of the link's time and the file's.
        os.utime(link, (0, 0), follow_symlinks=False)
    return link
