"""What conceptgrid 0.2.0 stored of prompts is reused only where it spelled them rightly."""

import json
from pathlib import Path

import pytest

from conceptgrid.corpus.records import SPLITS
from conceptgrid.corpus.tasks import keyword_spans, read_texts
from conceptgrid.fingerprint import fingerprint
from tests.chat_models import save_chat_model
from tests.planning import plan
from tests.probes.texts import cat_sentences


def fingerprint_of_the_release(task):
    splits = read_texts(task, 0)
    rows = {
        split: [
            [text.text, text.label, keyword_spans(task, text), text.whole.to_json(), text.group]
            for text in getattr(splits, split)
        ]
        for split in SPLITS
    }
    return fingerprint(rows)


@pytest.mark.parametrize(
    ("system", "is_reused"), [("Be brief.", True), ("Be brief. /no_think", False), ("", False)]
)
def test_prompts_that_a_mark_could_change_are_read_again(
    system, is_reused, tiny_model, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    save_chat_model(tiny_model("gpt2"), Path("model"))
    with Path("t.jsonl").open("w") as file:
        for text in cat_sentences(40):
            turns = [{"role": "system", "content": system}, {"role": "user", "content": text}]
            print(json.dumps({"messages": turns, "label": "cat" in text}), file=file)
    probes = {"layers": 1, "features": "mean", "classifiers": "means", "baselines": []}
    tasks = {"t": {"data": "t.jsonl", "near_copies": "ignore"}}
    planned = plan({"models": {"m": "model"}, "tasks": tasks, "probes": probes})
    source = planned.probes.cells[0].fit.reading.examples.source
    assert (source.fingerprint == fingerprint_of_the_release(source.content)) == is_reused
