from conceptgrid.corpus.jobs import Corpus


rule corpus:
    output:
        Corpus.OUTPUT,
    log:
        "results/logs/corpus/{job}.log",
    benchmark:
        "results/benchmarks/corpus/{job}.tsv"
    localrule: plan.needs.is_light(plan.concepts.corpora)
    conda:
        "../../envs/conceptgrid.yaml"
    resources:
        **plan.needs.resources(plan.concepts.corpora),
    params:
        job=plan.concepts.corpora.job,
    message:
        "Reading a corpus"
    script:
        "../scripts/corpus.py"
