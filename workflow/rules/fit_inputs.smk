"""The paths of fit.smk, and its input and resource functions, which read the plans that its checkpoints write."""


def get_fit_path(relative_path, fit_name="{fit_name}"):
    return f"results/fit/{fit_name}/{relative_path}"


def get_fit_log(file_name):
    return f"logs/fit/{{fit_name}}/{file_name}"


def get_fit_graph(wildcards):
    """Return the graph for input functions, which wait for the checkpoints that they read."""

    def read_plan(rule_name, _path, **indices):
        planner = getattr(checkpoints, rule_name)
        return read_json(planner.get(fit_name=wildcards.fit_name, **indices).output.plan)

    return fit_graph.JobGraph(read_plan)


def get_written_graph(wildcards):
    """Return the graph for resource functions, in which Snakemake cannot wait for a checkpoint."""

    def read_plan(rule_name, _path, **indices):
        return read_json(str(getattr(rules, rule_name).output.plan).format(fit_name=wildcards.fit_name, **indices))

    return fit_graph.JobGraph(read_plan)


def list_fit_paths(list_relative_paths):
    """Make an input function from `list_relative_paths(graph, wildcards)`."""

    def list_paths(wildcards):
        paths = list_relative_paths(get_fit_graph(wildcards), wildcards)
        return [get_fit_path(path, wildcards.fit_name) for path in paths]

    return list_paths


def request_estimate(get_estimate):
    """Build a rule's resources from a function of the wildcards that returns its estimate."""

    def get_amount(wildcards, key):
        try:
            return get_estimate(wildcards)[key]
        except (FileNotFoundError, LookupError):  # In a dry run, plans may be missing or outdated.
            return 0

    return needs(
        megabytes=lambda wildcards: get_amount(wildcards, "megabytes"),
        seconds=lambda wildcards: get_amount(wildcards, "seconds"),
    )


def request_with_model(get_estimate):
    """Like `request_estimate`, for a job that also holds the factors of a sharded fit."""

    def get_total(wildcards):
        is_scattered = FIT_CONFIGS[wildcards.fit_name].is_scattered
        row_count = get_written_graph(wildcards).count_factor_rows() if is_scattered else 0
        return add_factors(get_estimate(wildcards), row_count)

    return request_estimate(get_total)


def list_table_files(wildcards):
    return FIT_CONFIGS[wildcards.fit_name].list_rule_inputs("table")


def list_query_files(wildcards):
    return FIT_CONFIGS[wildcards.fit_name].list_rule_inputs("queries")


def get_job_indices(wildcards):
    return {name: int(value) for name, value in wildcards.items() if name != "fit_name"}


def get_shard_job(graph, wildcards):
    return graph.get_shard_plan()["jobs"][int(wildcards["index"])]


def get_round_job(graph, wildcards):
    return graph.get_round_plan(wildcards.round)["jobs"][int(wildcards["index"])]


list_shard_job_parts = list_fit_paths(
    lambda graph, wildcards: [fit_graph.PART.format(index=index) for index in get_shard_job(graph, wildcards)["inputs"]]
)
list_round_job_shards = list_fit_paths(
    lambda graph, wildcards: [
        fit_graph.SHARD.format(index=index) for index in get_round_job(graph, wildcards)["inputs"]
    ]
)
list_model_inputs = list_fit_paths(
    lambda graph, wildcards: graph.list_round_inputs() if FIT_CONFIGS[wildcards.fit_name].is_scattered else []
)
# `list_model_inputs` returns only after the last round's checkpoint, so it would delay this job until then.
list_fallback = list_fit_paths(
    lambda graph, wildcards: (
        [fit_graph.FALLBACK] if FIT_CONFIGS[wildcards.fit_name].is_scattered and graph.is_sharded else []
    )
)


def estimate_model_job(wildcards):
    fit_config = FIT_CONFIGS[wildcards.fit_name]
    if fit_config.is_scattered:
        return get_written_graph(wildcards).get_estimate("finish_model")
    return fit_config.estimate_direct_fit()


def get_model_threads(wildcards):
    """After a sharded fit, the job only concatenates factors."""
    fit_config = FIT_CONFIGS[wildcards.fit_name]
    return 1 if fit_config.is_scattered and fit_config.may_shard else fit_config.section["threads"]


def count_stored_rows(wildcards):
    fit_config = FIT_CONFIGS[wildcards.fit_name]
    if fit_config.is_scattered:
        return get_written_graph(wildcards).get_estimate("stored_row_count")
    return fit_config.row_count
