from conceptgrid.activations.passes import LAYERS
from conceptgrid.engine.execution.script import Packed

ENVIRONMENT, SCRIPT = "../../envs/conceptgrid.yaml", "../scripts/job.py"


# What all rules share. Each names its `step`, and spells its `cell`: the coordinates of the grid
# that it spans, and as `key` a fingerprint of all else that decides its result.
rule job:
    input:
        lambda wildcards: study.due.inputs(study.job(wildcards)),
    log:
        "results/logs/<step>/<cell>.log",
    pathvars:
        step="job",
        cell="none",
    wildcard_constraints:
        key="[0-9a-f]{16}",
        model="[A-Za-z0-9-]+",
        layer=r"\d+",
        layers=LAYERS,
        method=r"\w+",
        reads=r"layer\d+|tfidf",
        k=r"\d+",
    conda:
        ENVIRONMENT
    threads: study.needs.threads
    resources:
        **study.needs.resources,
    params:
        # Snakemake does not track a function that takes `input`, and must not: a job may hold the
        # path of a user's file, which can move without changing any result.
        job=lambda wildcards, input: Packed(study.job(wildcards)),
    script:
        SCRIPT


# Planning fetches the data and `onstart` the models. This target stops there.
rule download:
    log:
        "results/logs/download/download.log",
    localrule: True
    conda:
        ENVIRONMENT
    params:
        job=study.fixed(study.plan.download),
    message:
        "Downloading models and data"
    script:
        SCRIPT
