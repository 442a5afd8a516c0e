# These outputs have fixed paths, so `grid` tells Snakemake when their rows change.

from conceptgrid.fingerprint import fingerprint


rule alignment_table:
    input:
        [cell.alignment for cell in plan.concepts.cells],
    output:
        table=plan.table("alignment.tsv"),
        exact=plan.table("alignment.parquet"),
    log:
        plan.log("alignment_table"),
    benchmark:
        plan.benchmark("alignment_table")
    conda:
        "../../envs/conceptgrid.yaml"
    params:
        cells=lambda wildcards, input: plan.concepts.cells,
        grid=fingerprint(repr(plan.concepts.cells)),
    script:
        "../scripts/alignment_table.py"


rule concept_table:
    input:
        [cell.alignment for cell in plan.concepts.cells],
    output:
        table=plan.table("concepts.tsv"),
        exact=plan.table("concepts.parquet"),
    log:
        plan.log("concept_table"),
    benchmark:
        plan.benchmark("concept_table")
    conda:
        "../../envs/conceptgrid.yaml"
    params:
        cells=lambda wildcards, input: plan.concepts.cells,
        grid=fingerprint(repr(plan.concepts.cells)),
    script:
        "../scripts/concept_table.py"


rule tagger_table:
    input:
        [path for tagger in plan.concepts.taggers for path in (tagger.folder, tagger.test_scores)],
    output:
        table=plan.table("taggers.tsv"),
        exact=plan.table("taggers.parquet"),
    log:
        plan.log("tagger_table"),
    benchmark:
        plan.benchmark("tagger_table")
    conda:
        "../../envs/conceptgrid.yaml"
    params:
        taggers=lambda wildcards, input: plan.concepts.taggers,
        grid=fingerprint(repr(plan.concepts.taggers)),
    script:
        "../scripts/tagger_table.py"


rule alignment_figure:
    input:
        table=plan.table("alignment.parquet"),
    output:
        png=plan.figure("alignment.png"),
        pdf=plan.figure("alignment.pdf"),
    log:
        plan.log("alignment_figure"),
    benchmark:
        plan.benchmark("alignment_figure")
    conda:
        "../../envs/conceptgrid.yaml"
    script:
        "../scripts/alignment_figure.py"
