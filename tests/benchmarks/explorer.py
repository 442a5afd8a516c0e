"""The explorer's size with 13 layers x 3 algorithms x 600 concepts over 250,000 words.

Only sizes are measured, so the model is a tiny random one, the words are made up with Zipf's
frequencies, and each clustering sends every word to the nearest of 600 random ones.

    python -m tests.benchmarks.explorer
"""

import shutil
import string
import sys
import tempfile
from contextlib import chdir
from pathlib import Path
from unittest.mock import patch

import numpy as np
from playwright.sync_api import sync_playwright
from transformers import AutoConfig, AutoModel

from conceptgrid.activations.stored import WORDS_FILE, open_layer
from conceptgrid.cluster.codes import one_hot
from conceptgrid.cluster.vectors import blocks, squared_distances
from conceptgrid.concepts.dictionaries.jobs import FitFlat
from conceptgrid.concepts.dictionaries.stored import StoredClustering, write_clustering
from conceptgrid.corpus.words.stored import read_words
from tests.explorer.browser import Visit
from tests.planning import run
from tests.tiny_models import save_tiny_model
from tests.workflow.project import conllu

WORDS, TYPES, TAGS, DEPTH, K = 250_000, 20_000, 45, 12, 600
LIMIT = 2_000_000
CONFIG = {
    "models": {"tiny": "model"},
    "tasks": {"pos": {"data": "corpus.conllu", "labels": "upos", "split": "all"}},
    "concepts": {
        "algorithms": [{"name": f"random{n}", "method": "kmeans", "effort": n} for n in (1, 2, 3)],
        "clusters": [K],
        "thetas": [0.95, 0.9],
    },
}


def write_inputs():
    folder = save_tiny_model("bert", Path("model"))
    config = AutoConfig.from_pretrained(folder, num_hidden_layers=DEPTH, hidden_size=16)
    AutoModel.from_config(config).save_pretrained(folder)
    rng = np.random.default_rng(0)
    letters = list(string.ascii_lowercase)
    types = ["".join(rng.choice(letters, int(1 + np.log(n + 1) / 1.4))) for n in range(TYPES)]
    weights = 1 / np.arange(1, TYPES + 1)
    drawn = rng.choice(TYPES, (WORDS // 20, 20), p=weights / weights.sum())
    sentences = [[(types[n], f"T{n % TAGS}") for n in row] for row in drawn.tolist()]
    Path("corpus.conllu").write_text(conllu(sentences))


def cluster_at_random(job):
    vectors = open_layer(job.extraction.output, job.layer)[:]
    rng = np.random.default_rng(job.settings["effort"])
    centres = vectors[rng.choice(len(vectors), K, replace=False)]
    found = [squared_distances(block, centres).argmin(axis=1) for _, block in blocks(vectors)]
    words = read_words(job.extraction.output / WORDS_FILE)
    codes = one_hot(np.concatenate(found))
    clustering = StoredClustering(words, np.arange(len(words)), codes, job.provenance)
    write_clustering(job.output, clustering)


def loaded_bytes(report):
    """What each view loads in a new tab."""
    word = Path("corpus.conllu").read_text().split("\t")[1]
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        for view in ("overview", "concepts", "concept", "word"):
            visit = Visit(browser.new_page(), report)
            visit.open(view, layer=6, concept=0, word=word)
            assert not visit.problems, visit.problems
            yield view, sum(path.stat().st_size for path in visit.files)
            visit.page.close()


def main():
    if not shutil.which("chromium"):
        print("Skipped: this needs Chromium. On Debian, .ci/browser installs it.")
        return
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        write_inputs()
        with patch.object(FitFlat, "run", cluster_at_random):
            plan = run(CONFIG)
        report = Path("results/report").resolve()
        sizes = dict(loaded_bytes(report))
        sizes["all files"] = sum(p.stat().st_size for p in report.rglob("*") if p.is_file())
        sizes["zipped"] = Path(shutil.make_archive("report", "zip", report)).stat().st_size
    print(f"{len(plan.concepts.cells)} clusterings of {WORDS:,} words into {K} concepts")
    for name, size in sizes.items():
        print(f"{name:10} {size / 1e6:6.2f} MB")
    if sizes["overview"] >= LIMIT:
        sys.exit("The first view is over 2 MB.")


if __name__ == "__main__":
    main()
