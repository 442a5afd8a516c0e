from conceptgrid.plan.extractions import LAYERS, Extract
from conceptgrid.plan.taggers import ScoreTagger, Tune


# Planning fetches the data and `onstart` the models. This target stops there.
rule download:
    log:
        "results/logs/download.log",
    localrule: True
    conda:
        "../../envs/conceptgrid.yaml"
    params:
        downloads=lambda wildcards, input: plan.downloads,
    script:
        "../scripts/download.py"


rule tune:
    input:
        plan.concepts.tunings.inputs,
    output:
        directory(Tune.OUTPUT),
    log:
        "results/logs/tune/{job}.log",
    benchmark:
        "results/benchmarks/tune/{job}.tsv"
    wildcard_constraints:
        job=r"[\w-]+",
    conda:
        "../../envs/conceptgrid.yaml"
    threads: 8
    params:
        job=plan.concepts.tunings.job,
    message:
        "Tuning {wildcards.job}"
    script:
        "../scripts/tune.py"


rule score_tagger:
    input:
        plan.concepts.tagger_scores.inputs,
    output:
        ScoreTagger.OUTPUT,
    log:
        "results/logs/score_tagger/{job}.log",
    benchmark:
        "results/benchmarks/score_tagger/{job}.tsv"
    conda:
        "../../envs/conceptgrid.yaml"
    threads: 8
    params:
        job=plan.concepts.tagger_scores.job,
    message:
        "Testing {wildcards.job}"
    script:
        "../scripts/score_tagger.py"


rule extract:
    input:
        plan.concepts.extractions.inputs,
    output:
        directory(Extract.OUTPUT),
    log:
        "results/logs/extract/{job}-layers-{layers}.log",
    benchmark:
        "results/benchmarks/extract/{job}-layers-{layers}.tsv"
    wildcard_constraints:
        layers=LAYERS,
    conda:
        "../../envs/conceptgrid.yaml"
    threads: 8
    params:
        job=plan.concepts.extractions.job,
    message:
        "Extracting {wildcards.job}, layers {wildcards.layers}"
    script:
        "../scripts/extract.py"
