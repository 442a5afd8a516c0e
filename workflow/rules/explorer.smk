from conceptgrid.plan.explorer_jobs import Profile, Rely
from conceptgrid.plan.probe_outputs import twins

explorer = plan.explorer


rule profile:
    input:
        ancient(explorer.profiles.inputs),
    output:
        directory(Profile.OUTPUT),
    log:
        "results/logs/profile/{job}.log",
    benchmark:
        "results/benchmarks/profile/{job}.tsv"
    localrule: plan.needs.is_light(explorer.profiles)
    conda:
        "../../envs/conceptgrid.yaml"
    threads: plan.needs.threads(explorer.profiles)
    resources:
        **plan.needs.resources(explorer.profiles),
    params:
        job=explorer.profiles.job,
    message:
        "Describing the concepts of {wildcards.job}"
    script:
        "../scripts/explorer_profile.py"


rule reliance:
    input:
        ancient(explorer.reliances.inputs),
    output:
        Rely.OUTPUT,
    log:
        "results/logs/reliance/{job}.log",
    benchmark:
        "results/benchmarks/reliance/{job}.tsv"
    conda:
        "../../envs/conceptgrid.yaml"
    resources:
        **plan.needs.resources(explorer.reliances),
    params:
        job=explorer.reliances.job,
    message:
        "Finding what probes rely on in {wildcards.job}"
    script:
        "../scripts/explorer_reliance.py"


# These outputs have fixed paths, so `grid` tells Snakemake when their content changes.
rule explorer_tables:
    input:
        explorer.site.described,
    output:
        report(
            explorer.site.concept_tables,
            caption="../report/explorer_table.rst",
            category="Concepts",
        ),
        twins(explorer.site.concept_tables, ".parquet"),
    log:
        plan.log("explorer_tables"),
    benchmark:
        plan.benchmark("explorer_tables")
    localrule: plan.needs.is_light(explorer.site.cost)
    conda:
        "../../envs/conceptgrid.yaml"
    resources:
        **plan.needs.resources(explorer.site.cost),
    params:
        job=lambda wildcards, input: explorer.site,
        grid=explorer.site.fingerprint,
    message:
        "Writing the tables of names, stability and reliance"
    script:
        "../scripts/explorer_tables.py"


rule explorer:
    input:
        twins(explorer.site.shown_tables, ".parquet"),
        explorer.site.sources,
    output:
        explorer.site.page,
        directory(explorer.site.files),
        report(
            explorer.site.table("costs"), caption="../report/explorer_table.rst", category="Costs"
        ),
        twins([explorer.site.table("costs")], ".parquet"),
    log:
        plan.log("explorer"),
    benchmark:
        plan.benchmark("explorer")
    localrule: plan.needs.is_light(explorer.site.cost)
    conda:
        "../../envs/conceptgrid.yaml"
    resources:
        **plan.needs.resources(explorer.site.cost),
    params:
        job=lambda wildcards, input: explorer.site,
        grid=explorer.site.fingerprint,
    message:
        "Building the explorer"
    script:
        "../scripts/explorer_site.py"
