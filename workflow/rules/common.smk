from conceptgrid.activations.passes import LAYERS
from conceptgrid.engine.execution.script import PickledJob

ENVIRONMENT, SCRIPT = "../../envs/conceptgrid.yaml", "../scripts/job.py"


# This is what all rules share. Each rule names the kinds of result that it reads, and its `step`.
# Its `cell` spells the coordinates of the grid that it spans, and ends in `key`, a fingerprint of
# all else that decides its result.
rule job:
    input:
        unpack(study.reads()),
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
    threads: study.requests.threads
    resources:
        **study.requests.resources,
    params:
        # Snakemake does not track a function that takes `input`, and must not: a job may hold the
        # path of a user's file, which can move without changing any result.
        job=lambda wildcards, input: PickledJob(study.job(wildcards)),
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
        job=study.untracked(study.plan.download),
    message:
        "Downloading models and data"
    script:
        SCRIPT
