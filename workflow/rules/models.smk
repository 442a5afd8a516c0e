from conceptgrid.plan.extractions import LAYERS, Extract, Shard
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
    message:
        "Downloading models and data"
    script:
        "../scripts/download.py"


rule tune:
    input:
        ancient(plan.concepts.tunings.inputs),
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
    threads: plan.needs.threads(plan.concepts.tunings)
    resources:
        **plan.needs.resources(plan.concepts.tunings),
    params:
        job=plan.concepts.tunings.job,
    message:
        "Tuning {wildcards.job}"
    script:
        "../scripts/tune.py"


rule score_tagger:
    input:
        ancient(plan.concepts.tagger_scores.inputs),
    output:
        ScoreTagger.OUTPUT,
    log:
        "results/logs/score_tagger/{job}.log",
    benchmark:
        "results/benchmarks/score_tagger/{job}.tsv"
    conda:
        "../../envs/conceptgrid.yaml"
    threads: plan.needs.threads(plan.concepts.tagger_scores)
    resources:
        **plan.needs.resources(plan.concepts.tagger_scores),
    params:
        job=plan.concepts.tagger_scores.job,
    message:
        "Testing {wildcards.job}"
    script:
        "../scripts/score_tagger.py"


rule extract:
    input:
        ancient(plan.concepts.extractions.inputs),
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
    threads: plan.needs.threads(plan.concepts.extractions)
    resources:
        **plan.needs.resources(plan.concepts.extractions),
    params:
        job=plan.concepts.extractions.job,
    message:
        "Extracting {wildcards.job}, layers {wildcards.layers}"
    script:
        "../scripts/extract.py"


rule extract_shard:
    input:
        ancient(plan.concepts.extractions.shards.inputs),
    output:
        Shard.OUTPUT,
    log:
        "results/logs/extract_shard/{job}-layers-{layers}-parts-{parts}.log",
    benchmark:
        "results/benchmarks/extract_shard/{job}-layers-{layers}-parts-{parts}.tsv"
    wildcard_constraints:
        layers=LAYERS,
        parts=LAYERS,
    conda:
        "../../envs/conceptgrid.yaml"
    threads: plan.needs.threads(plan.concepts.extractions.shards)
    resources:
        **plan.needs.resources(plan.concepts.extractions.shards),
    params:
        job=plan.concepts.extractions.shards.job,
    message:
        "Extracting {wildcards.job}, layers {wildcards.layers}, parts {wildcards.parts}"
    script:
        "../scripts/extract_shard.py"
