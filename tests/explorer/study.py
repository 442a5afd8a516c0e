"""Runs a study's jobs in this process, which spares each of them the import of torch."""

import random
from pathlib import Path

from conceptgrid.stages import cluster, probe_features, probe_fit, probe_report, tables
from conceptgrid.stages.align import align
from conceptgrid.stages.corpus import write_corpus
from conceptgrid.stages.explorer_profile import profile
from conceptgrid.stages.explorer_reliance import rely
from conceptgrid.stages.explorer_site import build_explorer
from conceptgrid.stages.explorer_tables import write_concept_tables
from conceptgrid.stages.extract import extract
from conceptgrid.stages.tune import score_tagger, tune_tagger
from conceptgrid.study.config import validate
from conceptgrid.study.plan import Plan
from tests.workflow.project import conllu, tagged_sentences

MARKUP = ["<script>", "</script>", "{{x}}", "<img/src=x/onerror=alert(1)>", "__proto__", "$$x$$"]
HEBREW, ARABIC, CHINESE = "שלום", "مرحبا", "世界"
CONFIG = {
    "models": {"tiny": {"name": "bert", "tuned": {"pos": "tuned"}}},
    "tasks": {
        "pos": {"data": "corpus.conllu", "labels": "upos", "split": "all"},
        "cat": {"data": "texts.txt", "contains": ["cat"]},
    },
    "seeds": [0, 1],
    "concepts": {
        "variants": ["base", "tuned"],
        "layers": [0, 1, 3],
        "algorithms": ["kmeans", "ward", "leaders"],
        "clusters": [12],
        "thetas": [0.5, 0.95],
    },
    "probes": {
        "layers": [1, 3],
        "classifiers": ["logistic", {"name": "attention", "epochs": 6}],
        "baselines": ["majority", "tfidf"],
    },
}


def write_data(folder):
    sentences = tagged_sentences()
    for word in MARKUP * 3:
        sentences.append([("the", "DET"), (word, "<b>X</b>"), ("sat", "VERB")])
    sentences += [[(HEBREW, "INTJ"), (ARABIC, "NOUN"), ("!", "PUNCT")]] * 3
    sentences += [[("你好", "INTJ"), (CHINESE, "NOUN")]] * 3
    (folder / "corpus.conllu").write_text(conllu(sentences), encoding="utf-8")
    rng = random.Random(0)
    texts = [[word for word, _ in each if word != "cat"] for each in tagged_sentences(300, seed=1)]
    for words in texts[::2]:
        words.insert(rng.randrange(len(words)), "cat")
    (folder / "texts.txt").write_text("".join(" ".join(words) + "\n" for words in texts))


def run_study(config, fit_kmeans=cluster.fit_kmeans):
    """Make what is missing in the current folder, then the tables and the explorer."""
    plan = Plan(validate(config), real=True)
    concepts, probes, explorer = plan.concepts, plan.probes, plan.explorer
    for stage, run in [
        (concepts.corpora, write_corpus),
        (concepts.tunings, tune_tagger),
        (concepts.tagger_scores, score_tagger),
        (concepts.extractions, extract),
        (concepts.clusterings.kmeans, fit_kmeans),
        (concepts.clusterings.dendrograms, cluster.fit_dendrogram),
        (concepts.clusterings.cuts, cluster.cut),
        (concepts.clusterings.alignments, align),
        (probes.stores.texts, probe_features.prepare),
        (probes.stores.states, probe_features.extract_states),
        (probes.fits, probe_fit.fit_probe),
        (explorer.profiles, profile),
        (explorer.reliances, rely),
    ]:
        for job in stage.jobs.values():
            if not job.output.exists():
                run(job)
    if probes.cells:
        probe_report.write_tables(plan.probe_outputs)
    if concepts.cells:
        tables.write_alignment_table(concepts.cells, Path(plan.table("alignment.tsv")))
    if explorer.site.cells:
        write_concept_tables(explorer.site)
    if explorer.targets:
        build_explorer(explorer.site)
    return plan
