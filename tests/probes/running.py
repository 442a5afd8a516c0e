"""Runs a config's probe jobs in this process, sparing each job its seconds of imports."""

from conceptgrid.plan.context import Context
from conceptgrid.plan.probe_jobs import (
    Analyse,
    Embed,
    FitProbe,
    Prepare,
    ScoreTexts,
    States,
    Window,
)
from conceptgrid.plan.probe_outputs import ProbeOutputs
from conceptgrid.plan.probes import ProbePlan
from conceptgrid.stages import probe_analyses, probe_features, probe_fit, probe_report
from conceptgrid.study.config import validate

_RUN = {
    Prepare: probe_features.prepare,
    States: probe_features.extract_states,
    Window: probe_features.extract_window,
    Embed: probe_features.embed_sentences,
    FitProbe: probe_fit.fit_probe,
    ScoreTexts: probe_fit.score_texts,
    Analyse: probe_analyses.analyse,
}


def plan(config):
    config = validate(config)
    return ProbePlan(Context(config, real=True), config.probes), config.folder


def to_do(config):
    """The jobs whose outputs are missing, in an order in which they can run."""
    probes, _ = plan(config)
    stores = probes.stores
    passes = [
        stores.states.holding(n, layer)
        for n, job in stores.states.jobs.items()
        for layer in job.layers
    ]
    later = (stores.windows, stores.sentences, probes.fits, probes.scorings, probes.analyses)
    jobs = [
        *stores.texts.jobs.values(),
        *passes,
        *(j for stage in later for j in stage.jobs.values()),
    ]
    return [job for path, job in {job.output: job for job in jobs}.items() if not path.exists()]


def run(config, figures=False):
    for job in to_do(config):
        _RUN[type(job)](job)
    outputs = ProbeOutputs(*plan(config))
    probe_report.write_tables(outputs)
    if figures:
        probe_report.draw_figures(outputs)
    return outputs
