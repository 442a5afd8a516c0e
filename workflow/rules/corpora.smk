from conceptgrid.plan.corpora import Corpus


rule corpus:
    output:
        Corpus.OUTPUT,
    log:
        "results/logs/corpus/{job}.log",
    benchmark:
        "results/benchmarks/corpus/{job}.tsv"
    conda:
        "../../envs/conceptgrid.yaml"
    params:
        job=plan.concepts.corpora.job,
    message:
        "Reading a corpus"
    script:
        "../scripts/corpus.py"
