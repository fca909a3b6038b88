"""The `comparison` and `ablation` targets; see docs/comparison.md."""

from smoothrank.evaluation.comparison.dataset_specs import build_dataset_specs

use_config("comparison")
with config_errors():
    DATASET_SPECS = build_dataset_specs(config["comparison"], CATALOG)


rule comparison:
    input:
        scores=[
            f"results/comparison/{table}/{method}.json"
            for table, spec in DATASET_SPECS.items()
            for method in spec.methods
        ],
    output:
        table="results/comparison.csv",
        page="reports/comparison.html",
    log:
        "logs/comparison.log",
    params:
        **job("smoothrank.evaluation.comparison.collect_scores", assets=["report/templates/*.*"]),
    resources:
        **needs(),
    conda:
        ENVIRONMENT
    shell:
        JOB


rule score_method:
    input:
        files=lambda wildcards: DATASET_SPECS[wildcards.table].source.get("files", []),
    output:
        score="results/comparison/{table}/{method}.json",
    log:
        "logs/comparison/{table}/{method}.log",
    params:
        **job(
            "smoothrank.evaluation.comparison.scoring",
            lambda wildcards: {
                "source": DATASET_SPECS[wildcards.table].source,
                "method": wildcards.method,
                "estimator": DATASET_SPECS[wildcards.table].methods.get(wildcards.method),
                "seed": config["seed"],
            },
        ),
    resources:
        **needs(megabytes=2000, seconds=600),
    conda:
        ENVIRONMENT
    shell:
        JOB


rule ablation:
    input:
        scores=[
            f"results/ablation/{table}.json"
            for table, spec in DATASET_SPECS.items()
            if not spec.source.keys() & {"truth", "gaps"}
        ],
    output:
        table="results/ablation.csv",
    log:
        "logs/ablation.log",
    params:
        **job("smoothrank.evaluation.comparison.collect_ablation"),
    resources:
        **needs(),
    conda:
        ENVIRONMENT
    shell:
        JOB


rule ablate_parts:
    input:
        files=lambda wildcards: DATASET_SPECS[wildcards.table].source.get("files", []),
    output:
        scores="results/ablation/{table}.json",
    log:
        "logs/ablation/{table}.log",
    params:
        **job(
            "smoothrank.evaluation.comparison.ablation",
            lambda wildcards: {
                "source": DATASET_SPECS[wildcards.table].source,
                "seed": config["seed"],
            },
        ),
    resources:
        **needs(megabytes=2000, seconds=600),
    conda:
        ENVIRONMENT
    shell:
        JOB
