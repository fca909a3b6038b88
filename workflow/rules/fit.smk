"""The `fit` target: fit users' tables, in one job or scattered over many; see docs/cluster.md."""

from smoothrank.jobs.fit import job_graph as fit_graph
from smoothrank.jobs.fit.resources import add_factors, estimate_report
from smoothrank.jobs.fit_config import build_options_schema, build_table_configs
from smoothrank.jobs.job import read_json

use_config("fit", fit_options=build_options_schema())
with config_errors():
    FIT_CONFIGS = build_table_configs(config["fit"])
FIT_JOB = f"SMOOTHRANK_REQUESTED_MB={{resources.mem_mb}} {JOB}"
FIT_JOB_ON_TERMINAL = f"SMOOTHRANK_REQUESTED_MB={{resources.mem_mb}} {JOB_ON_TERMINAL}"


include: "fit_inputs.smk"


wildcard_constraints:
    fit_name=r"\w[\w.-]*",


rule fit:
    input:
        [
            get_fit_path(file_name, name)
            for name, fit_config in FIT_CONFIGS.items()
            for file_name in [*fit_config.list_result_names(), "jobs.csv"]
        ],


checkpoint read_table:
    input:
        list_table_files,
    output:
        plan=get_fit_path(fit_graph.TABLE_PLAN),
        data=get_fit_path(fit_graph.get_data_path(fit_graph.TABLE_PLAN)),
        usage=get_fit_path("benchmarks/read_table.json"),
    log:
        get_fit_log("read_table.log"),
    benchmark:
        get_fit_path("benchmarks/read_table.tsv")
    params:
        **job(
            "smoothrank.jobs.fit.prepare_data",
            lambda wildcards: FIT_CONFIGS[wildcards.fit_name].build_read_settings(),
        ),
    resources:
        **request_estimate(lambda wildcards: FIT_CONFIGS[wildcards.fit_name].estimate_reading()),
    conda:
        ENVIRONMENT
    shell:
        FIT_JOB_ON_TERMINAL


rule parse_part:
    input:
        get_fit_path(fit_graph.get_data_path(fit_graph.TABLE_PLAN)),
    output:
        columns=get_fit_path(fit_graph.PART),
        summary=get_fit_path(fit_graph.PART_SUMMARY),
        usage=get_fit_path("benchmarks/parse_part-{index}.json"),
    log:
        get_fit_log("parse_part-{index}.log"),
    benchmark:
        get_fit_path("benchmarks/parse_part-{index}.tsv")
    params:
        **job("smoothrank.jobs.fit.parse_part", get_job_indices),
    resources:
        **request_estimate(
            lambda wildcards: get_written_graph(wildcards).get_table_plan()["jobs"][int(wildcards["index"])]
        ),
    conda:
        ENVIRONMENT
    shell:
        FIT_JOB


checkpoint plan_shards:
    input:
        list_fit_paths(lambda graph, wildcards: graph.list_parts()),
    output:
        plan=get_fit_path(fit_graph.SHARD_PLAN),
        data=get_fit_path(fit_graph.get_data_path(fit_graph.SHARD_PLAN)),
        usage=get_fit_path("benchmarks/plan_shards.json"),
    log:
        get_fit_log("plan_shards.log"),
    benchmark:
        get_fit_path("benchmarks/plan_shards.tsv")
    params:
        **job("smoothrank.jobs.fit.plan_shards"),
    resources:
        **request_estimate(lambda wildcards: get_written_graph(wildcards).get_table_plan()["plan_shards"]),
    conda:
        ENVIRONMENT
    shell:
        FIT_JOB_ON_TERMINAL


rule write_shard:
    input:
        get_fit_path(fit_graph.get_data_path(fit_graph.SHARD_PLAN)),
        list_shard_job_parts,
    output:
        columns=get_fit_path(fit_graph.SHARD),
        usage=get_fit_path("benchmarks/write_shard-{index}.json"),
    log:
        get_fit_log("write_shard-{index}.log"),
    benchmark:
        get_fit_path("benchmarks/write_shard-{index}.tsv")
    params:
        **job("smoothrank.jobs.fit.write_shard", get_job_indices),
    resources:
        **request_estimate(lambda wildcards: get_shard_job(get_written_graph(wildcards), wildcards)),
    conda:
        ENVIRONMENT
    shell:
        FIT_JOB_ON_TERMINAL


rule draw_validation:
    input:
        list_fit_paths(lambda graph, wildcards: graph.list_shards()),
    output:
        sample=get_fit_path(fit_graph.SAMPLE),
        search_data=get_fit_path(fit_graph.SEARCH_DATA),
        usage=get_fit_path("benchmarks/draw_validation.json"),
    log:
        get_fit_log("draw_validation.log"),
    benchmark:
        get_fit_path("benchmarks/draw_validation.tsv")
    params:
        **job("smoothrank.jobs.fit.draw_validation"),
    resources:
        **request_estimate(lambda wildcards: get_written_graph(wildcards).get_estimate("draw_validation")),
    conda:
        ENVIRONMENT
    shell:
        FIT_JOB


rule fit_fallback:
    input:
        get_fit_path(fit_graph.SAMPLE),
        list_fit_paths(lambda graph, wildcards: graph.list_shards()),
    output:
        fallback=get_fit_path(fit_graph.FALLBACK),
        usage=get_fit_path("benchmarks/fit_fallback.json"),
    log:
        get_fit_log("fit_fallback.log"),
    benchmark:
        get_fit_path("benchmarks/fit_fallback.tsv")
    params:
        **job("smoothrank.jobs.fit.fit_fallback"),
    resources:
        **request_estimate(lambda wildcards: get_written_graph(wildcards).get_estimate("fit_fallback")),
    conda:
        ENVIRONMENT
    shell:
        FIT_JOB


checkpoint plan_round:
    input:
        list_fit_paths(lambda graph, wildcards: graph.list_round_inputs(int(wildcards.round))),
    output:
        plan=get_fit_path(fit_graph.ROUND_PLAN),
        data=get_fit_path(fit_graph.get_data_path(fit_graph.ROUND_PLAN)),
        usage=get_fit_path("benchmarks/plan_round-{round}.json"),
    log:
        get_fit_log("plan_round-{round}.log"),
    benchmark:
        get_fit_path("benchmarks/plan_round-{round}.tsv")
    params:
        **job(
            "smoothrank.jobs.fit.plan_round",
            lambda wildcards: {
                "round": int(wildcards.round),
                "batches": FIT_CONFIGS[wildcards.fit_name].section["batches"],
            },
        ),
    resources:
        **request_estimate(lambda wildcards: get_written_graph(wildcards).get_estimate("plan_round")),
    conda:
        ENVIRONMENT
    shell:
        FIT_JOB


rule try_candidates:
    input:
        get_fit_path(fit_graph.get_data_path(fit_graph.ROUND_PLAN)),
    output:
        results=get_fit_path(fit_graph.ROUND_RESULTS["try_candidates"]),
        usage=get_fit_path("benchmarks/try_candidates-{round}-{index}.json"),
    log:
        get_fit_log("try_candidates-{round}-{index}.log"),
    benchmark:
        get_fit_path("benchmarks/try_candidates-{round}-{index}.tsv")
    params:
        **job("smoothrank.jobs.fit.validate_estimators", get_job_indices),
    resources:
        **request_estimate(lambda wildcards: get_round_job(get_written_graph(wildcards), wildcards)),
    conda:
        ENVIRONMENT
    shell:
        FIT_JOB


rule try_windows:
    input:
        get_fit_path(fit_graph.get_data_path(fit_graph.ROUND_PLAN)),
        list_round_job_shards,
    output:
        results=get_fit_path(fit_graph.ROUND_RESULTS["try_windows"]),
        usage=get_fit_path("benchmarks/try_windows-{round}-{index}.json"),
    log:
        get_fit_log("try_windows-{round}-{index}.log"),
    benchmark:
        get_fit_path("benchmarks/try_windows-{round}-{index}.tsv")
    params:
        **job("smoothrank.jobs.fit.validate_windows", get_job_indices),
    resources:
        **request_estimate(lambda wildcards: get_round_job(get_written_graph(wildcards), wildcards)),
    conda:
        ENVIRONMENT
    shell:
        FIT_JOB


rule fit_windows:
    input:
        get_fit_path(fit_graph.get_data_path(fit_graph.ROUND_PLAN)),
        list_round_job_shards,
    output:
        factors=get_fit_path(fit_graph.ROUND_RESULTS["fit_windows"]),
        usage=get_fit_path("benchmarks/fit_windows-{round}-{index}.json"),
    log:
        get_fit_log("fit_windows-{round}-{index}.log"),
    benchmark:
        get_fit_path("benchmarks/fit_windows-{round}-{index}.tsv")
    params:
        **job("smoothrank.jobs.fit.fit_windows", get_job_indices),
    resources:
        **request_estimate(lambda wildcards: get_round_job(get_written_graph(wildcards), wildcards)),
    conda:
        ENVIRONMENT
    shell:
        FIT_JOB


rule finish_model:
    input:
        list_table_files,
        list_model_inputs,
        list_fallback,
    output:
        model=get_fit_path("fitted.model"),
        usage=get_fit_path("benchmarks/finish_model.json"),
    log:
        get_fit_log("finish_model.log"),
    benchmark:
        get_fit_path("benchmarks/finish_model.tsv")
    params:
        **job(
            "smoothrank.jobs.fit.finalize_model",
            lambda wildcards: FIT_CONFIGS[wildcards.fit_name].build_fit_settings(),
        ),
    threads: get_model_threads
    resources:
        **request_with_model(estimate_model_job),
    conda:
        ENVIRONMENT
    shell:
        FIT_JOB_ON_TERMINAL


rule report_model:
    input:
        model=get_fit_path("fitted.model"),
    output:
        page=get_fit_path("report.html"),
        usage=get_fit_path("benchmarks/report_model.json"),
    log:
        get_fit_log("report_model.log"),
    benchmark:
        get_fit_path("benchmarks/report_model.tsv")
    params:
        **job(
            "smoothrank.jobs.fit.render_report",
            lambda wildcards: {key: FIT_CONFIGS[wildcards.fit_name].section[key] for key in ("cells", "interval")},
            assets=["report/templates/model/*", "report/templates/base.*", "report/templates/*.css"],
        ),
    resources:
        **request_with_model(
            lambda wildcards: estimate_report(
                FIT_CONFIGS[wildcards.fit_name].section["options"], count_stored_rows(wildcards)
            )
        ),
    conda:
        ENVIRONMENT
    shell:
        FIT_JOB


rule predict_queries:
    input:
        list_query_files,
        model=get_fit_path("fitted.model"),
    output:
        table=get_fit_path("predictions.{format}"),
        usage=get_fit_path("benchmarks/predict_queries-{format}.json"),
    log:
        get_fit_log("predict_queries-{format}.log"),
    benchmark:
        get_fit_path("benchmarks/predict_queries-{format}.tsv")
    params:
        **job(
            "smoothrank.jobs.fit.predict_queries",
            lambda wildcards: FIT_CONFIGS[wildcards.fit_name].build_predict_settings(),
        ),
    resources:
        **request_with_model(
            lambda wildcards: FIT_CONFIGS[wildcards.fit_name].estimate_predictions(count_stored_rows(wildcards))
        ),
    conda:
        ENVIRONMENT
    shell:
        FIT_JOB_ON_TERMINAL


rule tabulate_jobs:
    input:
        list_fit_paths(lambda graph, wildcards: FIT_CONFIGS[wildcards.fit_name].list_result_names()),
    output:
        table=get_fit_path("jobs.csv"),
    log:
        get_fit_log("tabulate_jobs.log"),
    localrule: True
    params:
        **job(
            "smoothrank.jobs.fit.tabulate_jobs",
            lambda wildcards: {
                "is_scattered": FIT_CONFIGS[wildcards.fit_name].is_scattered,
                "final_jobs": FIT_CONFIGS[wildcards.fit_name].list_final_jobs(),
            },
        ),
    conda:
        ENVIRONMENT
    shell:
        JOB
