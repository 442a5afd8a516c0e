import json
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from conceptgrid.concepts.profiles.jobs import Profile
from conceptgrid.concepts.profiles.names_file import read_names
from conceptgrid.concepts.profiles.naming import (
    automatic_name,
    context_traits,
    distinctive_words,
    spelling_traits,
)
from conceptgrid.concepts.reliance.jobs import MeasureReliance
from conceptgrid.errors import InputError
from tests.explorer.study import CONFIG
from tests.planning import plan, run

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


def test_shared_context_and_tag():
    varied = ["a", "b", None]
    assert context_traits(np.zeros(3), [None] * 3, varied) == ["first word"]
    assert context_traits(np.ones(3), ["Of", "of", "of"], varied) == ["after “of”"]
    assert context_traits(np.ones(3), varied, [None] * 3) == []
    assert automatic_name(["a", "b"], ["-s"], "NNS", 0.9) == "a · b (-s, NNS)"
    assert automatic_name(["a", "b"], [], "NNS", 0.5) == "a · b"
    assert automatic_name(["?", "!"], [], ".", 1) == "? · !"


def test_a_name_stays_with_its_members_or_is_reported(own_study, caplog):
    def ward(clusters, **more):
        algorithm = {"name": "ward", "scale": "none"}
        concepts = {"layers": [1], "algorithms": [algorithm], "clusters": [clusters]}
        run({key: CONFIG[key] for key in ("models", "tasks")} | {"concepts": concepts} | more)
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
