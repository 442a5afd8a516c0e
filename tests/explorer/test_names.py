import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from conceptgrid.concepts.profiles.contexts import Contexts
from conceptgrid.concepts.profiles.jobs import Profile
from conceptgrid.concepts.profiles.names_file import read_names
from conceptgrid.concepts.profiles.naming import (
    automatic_name,
    distinctive_words,
    spelling_traits,
)
from conceptgrid.concepts.reliance.jobs import MeasureReliance
from conceptgrid.corpus.content import Conversation
from conceptgrid.corpus.passages import with_roles
from conceptgrid.corpus.records import Sentence
from conceptgrid.corpus.words.table import Words
from conceptgrid.errors import InputError
from tests.explorer.study import CONFIG
from tests.planning import plan, run, run_for

STAMP = {"format": "names", "format_version": 1}


def test_distinctive_words_beat_frequent_ones_and_strays_stay_out():
    totals = {"the": 5000, "Cat": 9, "cat": 10, "dog": 8, "zebra": 1}
    counts = {"the": 12, "cat": 10, "Cat": 9, "dog": 8}
    assert distinctive_words(counts, totals) == ["cat", "dog", "the"]
    assert distinctive_words({"the": 400, "zebra": 1}, totals) == ["the"]
    assert distinctive_words({".": 3}, {".": 3}) == ["“.”"]
    verbs = {"is": 50} | {f"verb{n}": 1 for n in range(50)}
    assert distinctive_words(verbs, verbs) == ["is", "verb0", "verb1"]


@pytest.mark.parametrize(
    ("words", "traits"),
    [
        ("going eating sitting flying ate", ["-ing"]),
        ("Paris London Rome", ["Capitalised"]),
        ("NATO UN BBC", ["UPPER CASE"]),
        ("1999 20th 3.5", ["numbers"]),
        ("Germans Italians Koreans", ["-ans", "Capitalised"]),
        ("cat sat mat dog tree", []),
        ("cats " * 20 + "rats pets dogs lions", ["-s"]),
        ("going " * 20 + "to home", []),
        ("שלום 世界 !", []),
    ],
)
def test_shared_spelling(words, traits):
    assert spelling_traits(Counter(words.split())) == traits


def shared_context(words, spelling):
    rows = np.flatnonzero(np.array(words.word) == spelling)
    contexts = Contexts(words)
    traits = contexts.shared(rows, np.ones(len(rows)), 0.8)
    assert all(contexts.having(trait, rows).all() for trait in traits)
    return traits


def test_the_context_that_words_share():
    lines = ["so Of a x", "so of a y z", "so of a z", "so z"]
    words = Words.of([Sentence(tuple(line.split()), ()) for line in lines], tagged=False)
    assert shared_context(words, "so") == ["first word"]
    assert shared_context(words, "a") == ["after “of”"]
    assert shared_context(words, "z") == []


def test_in_conversations_the_context_follows_turns_and_sentences():
    def table(*roles):
        turns = [
            turn
            for n in range(3)
            for turn in (("user", f"Hi u{n} ask v{n}"), ("assistant", f"Sure a{n}. Then b{n} bye"))
        ]
        record = Sentence((), (), whole=Conversation.of(*turns, ("assistant", "Sure")))
        return Words.of([with_roles(record, roles)], tagged=False)

    replies, both = table("assistant"), table("user", "assistant")
    assert shared_context(replies, "Sure") == ["first word"]
    assert shared_context(replies, "Then") == ["starts a sentence"]
    assert shared_context(replies, "bye") == []  # The "Sure" after it is in another turn.
    assert shared_context(both, "ask") == ["user turns"]


def test_white_space_is_visible_in_names():
    counts = {"\n": 5, "  ": 4, "\t": 3}
    assert distinctive_words(counts, counts) == ["↵", "␣␣", "⇥"]


def test_a_name_states_a_tag_that_most_words_have():
    assert automatic_name(["a", "b"], ["-s"], "NNS", 0.9) == "a · b (-s, NNS)"
    assert automatic_name(["a", "b"], [], "NNS", 0.5) == "a · b"
    assert automatic_name(["?", "!"], [], ".", 1) == "? · !"


def test_a_name_stays_with_its_members_or_is_reported(own_study, caplog):
    def ward(clusters, **more):
        algorithm = {"name": "ward", "scale": "none"}
        concepts = {
            "layers": [1],
            "algorithms": [algorithm],
            "clusters": [clusters],
            "held_out": False,
        }
        config = {key: CONFIG[key] for key in ("models", "tasks")} | {"concepts": concepts} | more
        run_for(config, "alignment", "concept_names")
        clustering = pd.read_parquet("results/tables/alignment.parquet")["clustering"][0]
        rows = pd.read_parquet(clustering).groupby("concept")["row"].apply(tuple)
        return pd.read_parquet("results/tables/concept_names.parquet").join(rows, on="concept")

    before = ward(12)
    names = {row.key: {"name": f"mine {row.concept}"} for row in before.itertuples()}
    Path("names.json").write_text(json.dumps(STAMP | {"names": names}))
    after = ward(11, report={"names": "names.json"})  # Two concepts merge; later ones move up.
    kept = after[after["named_by"] == "user"].merge(before, on="row", suffixes=("", "_before"))
    assert len(kept) == (after["named_by"] == "user").sum() == 10
    assert (kept["name"] == "mine " + kept["concept_before"].astype(str)).all()
    assert (kept["concept"] != kept["concept_before"]).any()
    assert "2 of the 12 names in report.names are not used" in caplog.text


def test_names_and_thetas_rerun_nothing_that_reads_vectors(own_study):
    Path("names.json").write_text(json.dumps(STAMP | {"names": {"0": {"name": "x"}}}))
    changes = [
        {},
        {"report": {"names": "names.json"}},
        {"concepts": CONFIG["concepts"] | {"thetas": [0.8]}},
    ]
    plans = [plan(CONFIG | change, real=False) for change in changes]
    assert len({each.reports[-1].key for each in plans}) == 3
    for each in plans:
        jobs = [*each.jobs.of(Profile), *each.jobs.of(MeasureReliance)]
        assert jobs and all(job.output.exists() for job in jobs)


def test_assignment_and_reliance_stay_without_the_explorer(own_study):
    run(CONFIG | {"report": {"explorer": False}})
    assert not Path("results/report/index.html").exists()
    for name in ("assignment", "concept_names", "reliance", "costs"):
        assert len(pd.read_parquet(f"results/tables/{name}.parquet"))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (None, "cannot read .*names.json"),
        ('{\n"names": {,}}', "names.json, line 2"),
        ("[]", "not in conceptgrid's names format"),
        (json.dumps(STAMP), "has no `names`"),
        (json.dumps(STAMP | {"names": {"ab": {"name": " "}}}), "concept ab has no `name`"),
        ('{"names": {"ab": 1, "ab": 2}}', "'ab' is given twice"),
    ],
)
def test_a_bad_file_of_names(tmp_path, text, message):
    if text is not None:
        (tmp_path / "names.json").write_text(text)
    with pytest.raises(InputError, match=message):
        read_names(tmp_path / "names.json")
