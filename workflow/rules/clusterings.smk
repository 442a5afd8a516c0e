from conceptgrid.plan.clusterings import Align, Cut, FitDendrogram, FitKMeans

clusterings = plan.concepts.clusterings


rule kmeans:
    input:
        clusterings.kmeans.inputs,
    output:
        FitKMeans.OUTPUT,
    log:
        "results/logs/kmeans/{job}.log",
    benchmark:
        "results/benchmarks/kmeans/{job}.tsv"
    conda:
        "../../envs/conceptgrid.yaml"
    threads: lambda wildcards: clusterings.kmeans.find(wildcards).threads
    params:
        job=clusterings.kmeans.job,
    message:
        "Clustering {wildcards.job}"
    script:
        "../scripts/kmeans.py"


rule dendrogram:
    input:
        clusterings.dendrograms.inputs,
    output:
        FitDendrogram.OUTPUT,
    log:
        "results/logs/dendrogram/{job}.log",
    benchmark:
        "results/benchmarks/dendrogram/{job}.tsv"
    conda:
        "../../envs/conceptgrid.yaml"
    threads: lambda wildcards: clusterings.dendrograms.find(wildcards).threads
    params:
        job=clusterings.dendrograms.job,
    message:
        "Clustering {wildcards.job}"
    script:
        "../scripts/dendrogram.py"


rule cut:
    input:
        clusterings.cuts.inputs,
    output:
        Cut.OUTPUT,
    log:
        "results/logs/cut/{job}.log",
    benchmark:
        "results/benchmarks/cut/{job}.tsv"
    conda:
        "../../envs/conceptgrid.yaml"
    params:
        job=clusterings.cuts.job,
    message:
        "Cutting {wildcards.job}"
    script:
        "../scripts/cut.py"


rule align:
    input:
        clusterings.alignments.inputs,
    output:
        directory(Align.OUTPUT),
    log:
        "results/logs/align/{job}.log",
    benchmark:
        "results/benchmarks/align/{job}.tsv"
    conda:
        "../../envs/conceptgrid.yaml"
    params:
        job=clusterings.alignments.job,
    message:
        "Aligning {wildcards.job}"
    script:
        "../scripts/align.py"
