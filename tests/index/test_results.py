"""The tables of a study with an index, and its occurrences from Python, against all its rows."""

import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import conceptgrid
from conceptgrid.cluster.codes import as_codes
from conceptgrid.concepts import task_choice
from conceptgrid.concepts.fitted import FittedConcepts
from conceptgrid.concepts.index import shard_job
from conceptgrid.concepts.index.joined import with_absent
from conceptgrid.concepts.paper import page, tables
from conceptgrid.concepts.profiles.naming import NameReader
from conceptgrid.concepts.profiles.stored import read_concept_profiles
from conceptgrid.concepts.reports.findings import of_alignment
from conceptgrid.concepts.reports.rows import described
from conceptgrid.corpus.content import spelled
from conceptgrid.errors import InputError
from conceptgrid.study.findings import verdicts
from tests import planning
from tests.index.studies import (
    WORDS,
    all_codes,
    config,
    documents,
    stored_shards,
    write_corpus,
    write_texts,
)

ALGORITHMS = ["kmeans", {"name": "sae", "active": 2, "clusters": 200}]


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tiny_model):
    """A study whose later file has words that no fitted row has. It was moved after its run."""
    folder = tmp_path_factory.mktemp("indexed")
    study = config(tiny_model("bert"), algorithms=ALGORITHMS, held_out=True, words=300)
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder)
        patch.setattr(task_choice, "FEWEST_SAMPLED", 0)
        write_corpus(8)
        keys = [x["key"] for x in described(planning.run(study).concepts.cells[1])]
        write_texts("data/new.jsonl", [f"{n}x{n} {word[::-1]} ?" for n, word in enumerate(WORDS)])
        planned = planning.run(study)
    return folder.rename(folder.with_name("moved")), planned.concepts.cells, keys


@pytest.fixture(params=[0, 1], ids=["kmeans", "sae"])
def opened(request, finished, monkeypatch):
    folder, cells, _ = finished
    found = conceptgrid.load(folder).clustering(algorithm=cells[request.param].columns["algorithm"])
    monkeypatch.chdir(folder)
    return found, cells[request.param]


def all_rows(cell):
    """Every indexed row with its passage's text, read shard by shard."""
    frames = []
    for shard in stored_shards(cell):
        rows = shard.rows()
        texts = [spelled(rows.spans.passages[number]) for number in rows.spans.passage]
        frames.append(pd.DataFrame({"word": rows.word, "start": rows.spans.start, "text": texts}))
    return pd.concat(frames, ignore_index=True)


def test_sizes_and_top_words_are_those_of_the_whole_index(opened):
    found, cell = opened
    words, codes = all_rows(cell)["word"], all_codes(cell).toarray().astype(np.float64)
    concepts = found.concepts.set_index("concept")
    assert concepts["size"].sum() == np.count_nonzero(codes) > 5 * found.codes.nnz
    for unit in np.flatnonzero(codes.any(axis=0)):
        sums = pd.Series(codes[:, unit]).groupby(words, sort=False).sum()
        top = sums[sums > 0].sort_values(ascending=False, kind="stable")
        expected = [np.count_nonzero(codes[:, unit]), len(top), " ".join(top.index[:10])]
        assert concepts.loc[unit, ["size", "types", "top_words"]].tolist() == expected


def test_a_latent_that_only_the_index_has_is_a_concept_too(finished, monkeypatch):
    folder, (_, cell), earlier_keys = finished
    monkeypatch.chdir(folder)
    concepts = {each["concept"]: each for each in described(cell)}
    fitted = {each["concept"]: each["key"] for each in read_concept_profiles(cell.profile.output)}
    added = set(all_codes(cell).indices) - set(fitted)
    assert added and set(concepts) == added | set(fitted)
    assert all(concepts[unit]["key"] == key for unit, key in fitted.items())
    keys = {each["key"] for each in concepts.values()}
    assert len(keys) == len(concepts) and keys >= set(earlier_keys)
    for each in map(concepts.get, added):
        assert each["automatic_name"] and each["typical_words"] and np.isfinite(each["place"]).all()
        assert {unit for unit, _ in each["nearest"]} <= set(concepts)
    row = conceptgrid.load().table("index").iloc[1]
    assert (row["only_indexed"], row["words"]) == (len(added), all_codes(cell).shape[0])
    (line,) = verdicts(Path("results"), [Path("results/tables/index.tsv")])
    assert f"{row['words']:,} words in {len(cell.shards)} shards" in line
    assert f"fitted to {row['fitted_words']}." in line and row["fitted_words"] <= 300


def test_a_fitted_concept_that_the_index_lacks_has_size_0():
    facts = [{"concept": 2, "size": 5, "tagged_words": 3}]
    found = with_absent(facts, [{"concept": 1}, {"concept": 2}])
    assert [(x["concept"], x["size"], x["tagged_words"]) for x in found] == [(1, 0, 0), (2, 5, 3)]


def test_the_name_that_is_scored_is_the_one_shown(opened):
    _, cell = opened
    held, fitted = cell.score.held_out, FittedConcepts.of(cell.profile)
    words = held.read()[0]
    codes = fitted.encode(words, cell.fit.extraction.model.load()).toarray()
    reader, names = NameReader(words), read_concept_profiles(cell.profile.output)
    concepts = described(cell)
    assert [each["words"] for each in concepts] != [each["words"] for each in names]
    for each in concepts:
        members = set(np.flatnonzero(codes[:, each["concept"]]))
        named = set(reader.described(each["words"], each["traits"]))
        f1 = 2 * len(members & named) / (len(members) + len(named)) if members else None
        assert each["name_f1"] == pytest.approx(f1)


def test_occurrences_are_the_rows_in_which_a_unit_is_active(opened):
    found, cell = opened
    rows, codes = all_rows(cell), all_codes(cell).toarray()
    for unit in np.argsort(-np.count_nonzero(codes, axis=0))[[0, 3]]:
        expected = rows.assign(strength=codes[:, unit]).query("strength > 0")
        every = found.occurrences(unit)
        assert every[[*expected]].to_numpy().tolist() == expected.to_numpy().tolist()
        assert all(x.text[x.start : x.end] == x.word for x in every.itertuples())
        assert all(found.passage(x.passage) == x.text for x in every[::20].itertuples())
        batches = list(found.occurrence_batches(unit))
        assert len(batches) > 1 and pd.concat(batches, ignore_index=True).equals(every)
        best = every.sort_values("strength", ascending=False, kind="stable", ignore_index=True)
        assert found.occurrences(unit, strongest=7).equals(best[:7])
        assert found.occurrences(unit, sample=10**6).equals(every)
        some, others = (found.occurrences(unit, sample=15, seed=seed) for seed in (0, 1))
        assert len(some.merge(every)) == 15 and not some.equals(others)
        assert some.equals(found.occurrences(unit, sample=15))


def test_the_shards_are_the_whole_index_and_number_their_passages_as_one(opened):
    found, cell = opened
    frames, codes = zip(*found.shards(), strict=True)
    words = pd.concat(frames, ignore_index=True)
    assert (sparse.vstack(codes) != all_codes(cell)).nnz == 0
    assert words["word"].tolist() == all_rows(cell)["word"].tolist()
    assert list(words) == list(found.words)
    assert not words.duplicated(["passage", "start"]).any()
    assert not words.duplicated(["sentence", "position"]).any()
    assert len(found.words.drop(columns="concept").merge(words)) == len(found.words)
    assert len(found.plot().collections[0].get_offsets()) == len(found.concepts)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"concept": 10**6}, "no concept 1000000"),
        ({"concept": "cats"}, "no concept 'cats'"),
        ({"concept": 0, "strongest": True}, "how many rows"),
        ({"concept": 0, "sample": 0}, "how many rows"),
        ({"concept": 0, "sample": 1, "strongest": 1}, "not both"),
    ],
)
def test_a_wrong_request_is_refused(finished, asked, message):
    with pytest.raises(InputError, match=message):
        conceptgrid.load(finished[0]).clustering(algorithm="kmeans").occurrences(**asked)


def test_a_missing_shard_is_never_read_as_empty(finished):
    folder, cells, _ = finished
    shutil.copytree(folder, "copy")
    shutil.rmtree("copy" / (shard := cells[0].shards[2].output))
    found = conceptgrid.load("copy").clustering(algorithm="kmeans")
    for read in (lambda: found.occurrences(0, strongest=1), lambda: list(found.shards())):
        with pytest.raises(InputError, match=f"copy/{shard}.* is damaged: it is missing"):
            read()


@pytest.mark.parametrize("kind", ["texts", "tagged"])
def test_without_an_index_occurrences_are_the_fitted_rows(tiny_model, finished, kind):
    texts, task = write_corpus(1), None
    if kind == "tagged":
        write_tagged("tagged.jsonl", texts)
        task = {"data": "tagged.jsonl"}
    study = config(tiny_model("bert"), task, frequency={"cap": 3})
    planning.run(study)
    planning.run(study | {"concepts": study["concepts"] | {"index": False}})
    assert not Path("results/tables/index.tsv").exists()
    found = conceptgrid.load().clustering()
    indexed = conceptgrid.load(finished[0]).clustering(algorithm="kmeans").occurrences(0)
    for unit, size in Counter(found.words["concept"]).items():
        every = found.occurrences(unit)
        assert len(every) == size and every.dtypes.equals(indexed.dtypes)
        own = found.words[found.words["concept"] == unit]
        assert len(every[["sentence", "position", "word"]].merge(own)) == size
        assert all(
            x.text in texts and x.text[x.start : x.end] == x.word for x in every.itertuples()
        )
    ((words, codes),) = found.shards()
    assert words is found.words and codes.shape == found.codes.shape


def write_tagged(path, texts, tag_of=lambda word: "AB"[len(word) % 2]):
    lines = ({"tokens": x.split(), "tags": list(map(tag_of, x.split()))} for x in texts)
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("".join(json.dumps(each) + "\n" for each in lines))


def test_a_budget_within_the_sample_takes_no_other_sentences(tiny_model):
    """Whole sentences fall short of the budget. Others would get the numbers of fitted ones."""
    for number in range(12):
        write_tagged(f"data/{number}.jsonl", documents(number))
    planning.run(config(tiny_model("bert"), {"data": "data"}, index={"words": 200}))
    found = conceptgrid.load().clustering()
    ((words, _),) = found.shards()
    both = words.merge(found.words, on=["sentence", "position"])
    assert 150 < len(both) == len(words) < 200 and both["word_x"].equals(both["word_y"])


def test_too_few_tags_in_the_index_are_not_blamed_on_the_fit(tiny_model):
    write_tagged("tagged.jsonl", documents(0, 100), {"the": "A", "and": "B"}.get)
    study = config(tiny_model("bert"), {"data": "tagged.jsonl"}, index={"words": 60}, clusters=3)
    with pytest.raises(InputError, match=r"indexed words have a tag.* `concepts.index.words`"):
        planning.run(study)


def test_an_index_in_which_no_unit_is_active_has_its_reports(tiny_model, monkeypatch):
    def nothing(runtime, rows, dictionaries):
        codes = as_codes((len(rows), dictionaries[0].dictionary.n_units))
        return np.ones(len(rows), np.int64), [(codes, codes.data)]

    monkeypatch.setattr(shard_job, "encode_table", nothing)
    for number, name in enumerate("ab"):
        write_texts(f"{name}.jsonl", documents(number))
    sources = [{"name": name, "data": f"{name}.jsonl"} for name in "ab"]
    task = {"sources": sources, "text": "text", "parallel": False, "align_with": "suffix"}
    planning.run(config(tiny_model("bert"), task) | {"report": {"paper": False}})
    study = conceptgrid.load()
    assert study.table("concepts")["size"].tolist() == [0] * 6
    assert study.table("sources")["concepts"].item() == 0
    assert not [*of_alignment(study.table("alignment"))]
    assert study.clustering().occurrences(0, sample=3).empty


def test_tags_are_the_indexs_and_the_papers_budgets_are_the_fitted_words(tiny_model, monkeypatch):
    write_tagged("tagged.jsonl", write_corpus(6))
    study = config(tiny_model("bert"), {"data": "tagged.jsonl"}, held_out=True, clusters=30)
    with planning.brief_linear_probes():
        planned = planning.run(study | {"report": {"paper": True, "explorer": False}})
    (cell,), grids = planned.concepts.cells, []
    words = cell.score.held_out.read()[0]
    codes = FittedConcepts.of(cell.profile).encode(words, cell.fit.extraction.model.load())
    concepts = [each for each in described(cell) if each["held_out_words"]]
    for each in concepts:
        tags = np.array(words.tag)[codes.indices == each["concept"]]
        assert each["held_out_precision"] == pytest.approx(np.mean(tags == each["best_tag"]))
    monkeypatch.setattr(page, "write_page", lambda grid, _: grids.append(grid))
    next(each for each in planned.reports if each.RULE == "paper").write()
    found, scores = conceptgrid.load().clustering(), grids[0].scores
    assert concepts and set(scores["words"]) == {len(found.words)}
    assert set(scores["indexed"]) == {found.concepts["size"].sum()} != {len(found.words)}
    assert "sentences are those of the sample" in "".join(tables.data(grids[0]).views)
