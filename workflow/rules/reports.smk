# These outputs have fixed paths, so `grid` tells Snakemake when their rows change.

from conceptgrid.fingerprint import fingerprint
from conceptgrid.engine.cost import table_work

concept_rows = table_work(sum(cell.columns["clusters"] for cell in plan.concepts.cells))


rule alignment_table:
    input:
        [cell.alignment for cell in plan.concepts.cells],
    output:
        table=report(
            plan.table("alignment.tsv"),
            caption="../report/alignment_table.rst",
            category="Concepts",
        ),
        exact=plan.table("alignment.parquet"),
    log:
        plan.log("alignment_table"),
    benchmark:
        plan.benchmark("alignment_table")
    localrule: plan.needs.is_light(concept_rows)
    conda:
        "../../envs/conceptgrid.yaml"
    resources:
        **plan.needs.resources(concept_rows),
    params:
        cells=lambda wildcards, input: plan.concepts.cells,
        grid=fingerprint(repr(plan.concepts.cells)),
    message:
        "Writing the table of alignment"
    script:
        "../scripts/alignment_table.py"


rule concept_table:
    input:
        [cell.alignment for cell in plan.concepts.cells],
    output:
        table=report(
            plan.table("concepts.tsv"), caption="../report/concept_table.rst", category="Concepts"
        ),
        exact=plan.table("concepts.parquet"),
    log:
        plan.log("concept_table"),
    benchmark:
        plan.benchmark("concept_table")
    localrule: plan.needs.is_light(concept_rows)
    conda:
        "../../envs/conceptgrid.yaml"
    resources:
        **plan.needs.resources(concept_rows),
    params:
        cells=lambda wildcards, input: plan.concepts.cells,
        grid=fingerprint(repr(plan.concepts.cells)),
    message:
        "Writing the table of concepts"
    script:
        "../scripts/concept_table.py"


rule detail_table:
    input:
        lambda wildcards: [cell.alignment for cell in plan.concepts.details[wildcards.table]],
    output:
        table=report(
            plan.table("{table}.tsv"), caption="../report/detail_table.rst", category="Concepts"
        ),
        exact=plan.table("{table}.parquet"),
    log:
        plan.log("{table}_table"),
    benchmark:
        plan.benchmark("{table}_table")
    wildcard_constraints:
        table="|".join(plan.concepts.details),
    localrule: plan.needs.is_light(concept_rows)
    conda:
        "../../envs/conceptgrid.yaml"
    resources:
        **plan.needs.resources(concept_rows),
    params:
        cells=lambda wildcards, input: plan.concepts.details[wildcards.table],
        grid=fingerprint(repr(plan.concepts.cells)),
    message:
        "Writing the table of {wildcards.table}"
    script:
        "../scripts/detail_table.py"


rule tagger_table:
    input:
        [path for tagger in plan.concepts.taggers for path in (tagger.folder, tagger.test_scores)],
    output:
        table=report(
            plan.table("taggers.tsv"), caption="../report/tagger_table.rst", category="Concepts"
        ),
        exact=plan.table("taggers.parquet"),
    log:
        plan.log("tagger_table"),
    benchmark:
        plan.benchmark("tagger_table")
    localrule: plan.needs.is_light(concept_rows)
    conda:
        "../../envs/conceptgrid.yaml"
    resources:
        **plan.needs.resources(concept_rows),
    params:
        taggers=lambda wildcards, input: plan.concepts.taggers,
        grid=fingerprint(repr(plan.concepts.taggers)),
    message:
        "Writing the table of tuned models"
    script:
        "../scripts/tagger_table.py"


rule alignment_figure:
    input:
        table=plan.table("alignment.parquet"),
    output:
        png=report(
            plan.figure("alignment.png"),
            caption="../report/alignment_figure.rst",
            category="Concepts",
        ),
        pdf=plan.figure("alignment.pdf"),
    log:
        plan.log("alignment_figure"),
    benchmark:
        plan.benchmark("alignment_figure")
    localrule: plan.needs.is_light(concept_rows)
    conda:
        "../../envs/conceptgrid.yaml"
    resources:
        **plan.needs.resources(concept_rows),
    message:
        "Drawing alignment by layer"
    script:
        "../scripts/alignment_figure.py"


rule paper:
    input:
        list(plan.paper.tables.values()),
    output:
        directory(plan.paper.output),
    log:
        plan.log("paper"),
    benchmark:
        plan.benchmark("paper")
    localrule: plan.needs.is_light(concept_rows)
    conda:
        "../../envs/conceptgrid.yaml"
    resources:
        **plan.needs.resources(concept_rows),
    params:
        job=lambda wildcards, input: plan.paper,
        grid=plan.paper.fingerprint,
    message:
        "Writing the concept paper's tables and figures"
    script:
        "../scripts/paper.py"
