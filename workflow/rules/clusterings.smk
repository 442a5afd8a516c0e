from conceptgrid.plan.clusterings import Align, Cut, FitDendrogram, FitKMeans, Restart

clusterings = plan.concepts.clusterings


rule kmeans:
    input:
        ancient(clusterings.kmeans.inputs),
    output:
        FitKMeans.OUTPUT,
    log:
        "results/logs/kmeans/{job}.log",
    benchmark:
        "results/benchmarks/kmeans/{job}.tsv"
    localrule: plan.needs.is_light(clusterings.kmeans)
    conda:
        "../../envs/conceptgrid.yaml"
    threads: plan.needs.threads(clusterings.kmeans)
    resources:
        **plan.needs.resources(clusterings.kmeans),
    params:
        job=clusterings.kmeans.job,
    message:
        "Clustering {wildcards.job}"
    script:
        "../scripts/kmeans.py"


rule kmeans_restart:
    input:
        ancient(clusterings.restarts.inputs),
    output:
        Restart.OUTPUT,
    log:
        "results/logs/kmeans_restart/{job}.log",
    benchmark:
        "results/benchmarks/kmeans_restart/{job}.tsv"
    localrule: plan.needs.is_light(clusterings.restarts)
    conda:
        "../../envs/conceptgrid.yaml"
    threads: plan.needs.threads(clusterings.restarts)
    resources:
        **plan.needs.resources(clusterings.restarts),
    params:
        job=clusterings.restarts.job,
    message:
        "Clustering {wildcards.job}"
    script:
        "../scripts/kmeans.py"


rule dendrogram:
    input:
        ancient(clusterings.dendrograms.inputs),
    output:
        FitDendrogram.OUTPUT,
    log:
        "results/logs/dendrogram/{job}.log",
    benchmark:
        "results/benchmarks/dendrogram/{job}.tsv"
    localrule: plan.needs.is_light(clusterings.dendrograms)
    conda:
        "../../envs/conceptgrid.yaml"
    threads: plan.needs.threads(clusterings.dendrograms)
    resources:
        **plan.needs.resources(clusterings.dendrograms),
    params:
        job=clusterings.dendrograms.job,
    message:
        "Clustering {wildcards.job}"
    script:
        "../scripts/dendrogram.py"


rule cut:
    input:
        ancient(clusterings.cuts.inputs),
    output:
        Cut.OUTPUT,
    log:
        "results/logs/cut/{job}.log",
    benchmark:
        "results/benchmarks/cut/{job}.tsv"
    localrule: plan.needs.is_light(clusterings.cuts)
    conda:
        "../../envs/conceptgrid.yaml"
    resources:
        **plan.needs.resources(clusterings.cuts),
    params:
        job=clusterings.cuts.job,
    message:
        "Cutting {wildcards.job}"
    script:
        "../scripts/cut.py"


rule align:
    input:
        ancient(clusterings.alignments.inputs),
    output:
        directory(Align.OUTPUT),
    log:
        "results/logs/align/{job}.log",
    benchmark:
        "results/benchmarks/align/{job}.tsv"
    localrule: plan.needs.is_light(clusterings.alignments)
    conda:
        "../../envs/conceptgrid.yaml"
    resources:
        **plan.needs.resources(clusterings.alignments),
    params:
        job=clusterings.alignments.job,
    message:
        "Aligning {wildcards.job}"
    script:
        "../scripts/align.py"
