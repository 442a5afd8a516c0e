from conceptgrid.fingerprint import fingerprint
from conceptgrid.engine.cost import table_work
from conceptgrid.plan.extractions import LAYERS
from conceptgrid.plan.probe_jobs import (
    Analyse,
    Embed,
    FitProbe,
    Prepare,
    ScoreTexts,
    States,
    Window,
)
from conceptgrid.plan.probe_outputs import twins

probes = plan.probes
probe_outputs = plan.probe_outputs
probe_rows = table_work(100 * len(probes.cells))


rule probe_texts:
    output:
        directory(Prepare.OUTPUT),
    log:
        "results/logs/probe_texts/{job}.log",
    benchmark:
        "results/benchmarks/probe_texts/{job}.tsv"
    localrule: plan.needs.is_light(probes.stores.texts)
    conda:
        "../../envs/conceptgrid.yaml"
    resources:
        **plan.needs.resources(probes.stores.texts),
    params:
        job=probes.stores.texts.job,
    message:
        "Reading texts for {wildcards.job}"
    script:
        "../scripts/probe_texts.py"


rule probe_states:
    input:
        ancient(probes.stores.states.inputs),
    output:
        directory(States.OUTPUT),
    log:
        "results/logs/probe_states/{job}-layers-{layers}.log",
    benchmark:
        "results/benchmarks/probe_states/{job}-layers-{layers}.tsv"
    wildcard_constraints:
        layers=LAYERS,
    conda:
        "../../envs/conceptgrid.yaml"
    threads: plan.needs.threads(probes.stores.states)
    resources:
        **plan.needs.resources(probes.stores.states),
    params:
        job=probes.stores.states.job,
    message:
        "Extracting {wildcards.job}, layers {wildcards.layers}"
    script:
        "../scripts/probe_states.py"


rule probe_window:
    input:
        ancient(probes.stores.windows.inputs),
    output:
        directory(Window.OUTPUT),
    log:
        "results/logs/probe_window/{job}.log",
    benchmark:
        "results/benchmarks/probe_window/{job}.tsv"
    conda:
        "../../envs/conceptgrid.yaml"
    threads: plan.needs.threads(probes.stores.windows)
    resources:
        **plan.needs.resources(probes.stores.windows),
    params:
        job=probes.stores.windows.job,
    message:
        "Extracting the windows {wildcards.job}"
    script:
        "../scripts/probe_window.py"


rule probe_sentences:
    input:
        ancient(probes.stores.sentences.inputs),
    output:
        directory(Embed.OUTPUT),
    log:
        "results/logs/probe_sentences/{job}.log",
    benchmark:
        "results/benchmarks/probe_sentences/{job}.tsv"
    conda:
        "../../envs/conceptgrid.yaml"
    threads: plan.needs.threads(probes.stores.sentences)
    resources:
        **plan.needs.resources(probes.stores.sentences),
    params:
        job=probes.stores.sentences.job,
    message:
        "Running the sentence encoder for {wildcards.job}"
    script:
        "../scripts/probe_sentences.py"


rule probe_fit:
    input:
        ancient(probes.fits.inputs),
    output:
        directory(FitProbe.OUTPUT),
    log:
        "results/logs/probe_fit/{job}.log",
    benchmark:
        "results/benchmarks/probe_fit/{job}.tsv"
    conda:
        "../../envs/conceptgrid.yaml"
    threads: plan.needs.threads(probes.fits)
    resources:
        **plan.needs.resources(probes.fits),
    params:
        job=probes.fits.job,
    message:
        "Fitting {wildcards.job}"
    script:
        "../scripts/probe_fit.py"


rule probe_score:
    input:
        ancient(probes.scorings.inputs),
    output:
        ScoreTexts.OUTPUT,
    log:
        "results/logs/probe_score/{job}.log",
    benchmark:
        "results/benchmarks/probe_score/{job}.tsv"
    localrule: plan.needs.is_light(probes.scorings)
    conda:
        "../../envs/conceptgrid.yaml"
    resources:
        **plan.needs.resources(probes.scorings),
    params:
        job=probes.scorings.job,
    message:
        "Scoring other texts with {wildcards.job}"
    script:
        "../scripts/probe_score.py"


rule probe_analysis:
    input:
        ancient(probes.analyses.inputs),
    output:
        Analyse.OUTPUT,
    log:
        "results/logs/probe_analysis/{job}.log",
    benchmark:
        "results/benchmarks/probe_analysis/{job}.tsv"
    conda:
        "../../envs/conceptgrid.yaml"
    threads: plan.needs.threads(probes.analyses)
    resources:
        **plan.needs.resources(probes.analyses),
    params:
        job=probes.analyses.job,
    message:
        "Computing the figure {wildcards.job}"
    script:
        "../scripts/probe_analysis.py"


# These outputs have fixed paths, so `grid` tells Snakemake when their rows change.
rule probe_tables:
    input:
        probe_outputs.fitted,
    output:
        report(probe_outputs.tables, caption="../report/probe_table.rst", category="Probes"),
        twins(probe_outputs.tables, ".parquet"),
        directory(probe_outputs.best),
    log:
        plan.log("probe_tables"),
    benchmark:
        plan.benchmark("probe_tables")
    localrule: plan.needs.is_light(probe_rows)
    conda:
        "../../envs/conceptgrid.yaml"
    resources:
        **plan.needs.resources(probe_rows),
    params:
        job=lambda wildcards, input: probe_outputs,
        grid=fingerprint(repr(probe_outputs)),
    message:
        "Writing the probes' tables"
    script:
        "../scripts/probe_tables.py"


rule probe_figures:
    input:
        twins(probe_outputs.tables, ".parquet"),
        [drawing.analysis for drawing in probes.drawings],
    output:
        report(probe_outputs.figures, caption="../report/probe_figure.rst", category="Probes"),
        twins(probe_outputs.figures, ".pdf"),
        report(probe_outputs.figure_tables, caption="../report/probe_table.rst", category="Probes"),
        twins(probe_outputs.figure_tables, ".parquet"),
    log:
        plan.log("probe_figures"),
    benchmark:
        plan.benchmark("probe_figures")
    localrule: plan.needs.is_light(probe_rows)
    conda:
        "../../envs/conceptgrid.yaml"
    resources:
        **plan.needs.resources(probe_rows),
    params:
        job=lambda wildcards, input: probe_outputs,
        grid=fingerprint(repr(probe_outputs)),
    message:
        "Drawing the probes' figures"
    script:
        "../scripts/probe_figures.py"
