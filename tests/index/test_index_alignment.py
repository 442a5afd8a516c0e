"""Alignment over the shards of an index is that of all its rows at once."""

import json
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from conceptgrid.cluster.codes import one_hot
from conceptgrid.concepts.alignment.chance import cases_of, score_rows, scores_with_chance
from conceptgrid.concepts.alignment.jobs import is_complete
from conceptgrid.concepts.alignment.overlap import Overlap, TaggedCorpus, TaggedRows, numbered
from conceptgrid.concepts.alignment.phrases import polarity
from conceptgrid.concepts.alignment.summary import describe_concepts
from conceptgrid.concepts.index.alignment import tagged_index, word_pool
from conceptgrid.concepts.index.alignment.sums import align_index
from conceptgrid.concepts.index.alignment.tagged_index import TaggedIndex, TaggedShard
from conceptgrid.concepts.index.shard_job import IndexShard
from conceptgrid.concepts.index.stored_shard import StoredShard, write_rows, write_shard_codes
from conceptgrid.concepts.reports.sharing import shared_concepts
from conceptgrid.corpus.content import spelled
from conceptgrid.corpus.words.derived import suffix
from conceptgrid.corpus.words.table import Words
from conceptgrid.store.atomic import read_json
from conceptgrid.store.parquet import write_columns
from tests import planning
from tests.index.studies import ALGORITHMS, all_codes, config, documents, stored_shards

THETAS = [0.5, 0.58, 0.62, 0.95]


def write_records(path, records):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(json.dumps(each) + "\n" for each in records))


def write_tagged(files=6):
    """Write sentences with two sets of tags, and return those by the sentences' text."""
    rng, found = random.Random(0), {}
    for number in range(files):
        records = []
        for text in documents(number):
            words = text.split()
            usual = ["ABC"[len(word) // 3 % 3] for word in words]
            tags = [rng.choices([tag, "B", f"N{number}", None], [80, 5, 5, 10])[0] for tag in usual]
            records.append({"words": words, "pos": tags, "other": [w[0].upper() for w in words]})
            found[text] = records[-1]
        write_records(f"data/{number}.jsonl", records)
    return found


def indexed_rows(cell, tag_of):
    """All the rows, with the tags that `tag_of` gives a passage and a row's first character."""
    sentences, words, tags, first = [], [], [], 0
    for shard in stored_shards(cell):
        rows = shard.rows()
        places = zip(rows.spans.passage.tolist(), rows.spans.start.tolist(), strict=True)
        tags += [tag_of(rows.spans.passages[number], start) for number, start in places]
        words += rows.word
        sentences.append(first + rows.sentence)
        first += rows.sentence.max(initial=0) + 1
    return Words(np.concatenate(sentences), np.arange(len(words)), words, tags)


def assert_equals_whole(cell, words, groups=None, chance=False):
    """Compare the stored files with those of `Overlap`, and return both tables of scores."""
    corpus = TaggedCorpus.of(words, is_complete(cell.align.tags))
    whole = Overlap(corpus, np.arange(len(words)), all_codes(cell))
    expected = pd.DataFrame(scores_with_chance(whole, THETAS, words, cases_of(words, groups), 0))
    found = pd.DataFrame(read_json(cell.align.output / "scores.json"))
    assert list(found) == list(expected)
    compared = [name for name in found if chance or not name.startswith("shuffled")]
    pd.testing.assert_frame_equal(found[compared], expected[compared])
    files = {"concepts.json": describe_concepts(whole, THETAS[0])}
    if cell.align.by_text_labels:
        files["polarity.json"] = polarity(whole, whole.members)
    for name, records in files.items():
        assert read_json(cell.align.output / name) == [pytest.approx(each) for each in records]
    by_tag = [dict(each) for each in read_json(cell.align.output / "tags.json")]
    counts = [[each.get(tag, 0) for tag in corpus.tag_names] for each in by_tag]
    assert len(corpus.tag_names) > 20 or counts == whole.members.toarray().tolist()
    return found, expected


@pytest.mark.parametrize(("unit", "shard_words"), [("word", 500), ("token", 10**6)])
def test_word_tags_score_as_all_the_rows_at_once(tiny_model, monkeypatch, unit, shard_words):
    monkeypatch.setattr(tagged_index, "ENTRIES_AT_ONCE", 2000)
    given, model = write_tagged(), tiny_model("gpt2")
    more = ["other", "suffix", "pieces"] if unit == "word" else ["other", "suffix"]
    task = {"data": "data", "text": "words", "labels": "pos", "align_with": more}
    study = config(model, task, unit=unit, clusters=30, algorithms=ALGORITHMS, thetas=THETAS)
    planned = planning.run_for(study | {"compute": {"shard_words": shard_words}}, "alignment")
    splitter = planned.models[0].load().splitter
    for record in given.values():
        record["suffix"] = list(map(suffix, record["words"]))
        counts = splitter.words([record["words"]]).counts
        record["pieces"] = [str(count) if count < 4 else "4+" for count in counts]
    assert len(planned.concepts.cells) == 2 * (1 + len(more))
    for cell in planned.concepts.cells:

        def tag_of(passage, start, labels=cell.columns["labels"]):
            return given[text := spelled(passage)][labels][text[: start + 1].count(" ")]

        found, _ = assert_equals_whole(cell, words := indexed_rows(cell, tag_of))
        assert cell.columns["labels"] != "pos" or found["aligned"].nunique() > 1
    table = pd.read_parquet("results/tables/alignment.parquet")
    assert set(table["words"]) == {len(words)} and len(words) > 2500


def test_chance_is_that_of_the_whole_where_each_file_has_its_own_tags():
    """No concept spans two shards, so a shuffle within each would leave them all aligned."""
    rows, shards = np.arange(6 * 4000), []
    tags = ["C" if row % 20 == 0 else "AB"[row // 12_000] for row in rows]
    words = Words(rows // 10, rows % 10, [f"w{row % 3000}" for row in rows], tags)
    codes = one_hot(rows // 10)
    for number, own in enumerate(np.split(rows, 6)):
        folder = Path(f"shard-{number}")
        write_rows(folder, words.take(own), own - own[0], np.ones_like(own), {"words": len(own)})
        write_shard_codes(folder, "key", codes[own], np.ones(len(own)))
        write_columns(folder / "tags", "shard tags", {"pos": words.take(own).tag})
        shards.append(TaggedShard(StoredShard(folder), folder / "tags"))
    index = TaggedIndex(shards, "pos", False, Path("types"))
    found, shuffles, _ = align_index(index, "key", np.arange(codes.shape[1]), seed=0)
    whole = Overlap(TaggedCorpus.of(words, False), rows, codes)
    expected = scores_with_chance(whole, [0.7, 0.9], words, words.sentence, 0)
    scores = score_rows(found, shuffles, [0.7, 0.9], len(rows))
    assert scores == [pytest.approx(row, abs=0.04) for row in expected]
    assert scores[0]["alignment"] == 1 and 0.15 < scores[0]["shuffled_alignment"] < 0.35


@pytest.mark.parametrize("pooled", [2**18, 300])
def test_the_pool_deals_whole_words_from_all_the_shards(monkeypatch, pooled):
    monkeypatch.setattr(word_pool, "POOLED_ROWS", pooled)
    pool, sizes = word_pool.WordPool(np.random.default_rng(0)), np.arange(600) % 3 + 1
    owners = np.repeat(np.arange(600), sizes)
    known, tokens = owners % 5 > 0, np.arange(len(owners))
    shards = [TaggedRows(tokens + 10_000 * n, np.where(known, n, -1), known) for n in range(3)]
    for rows in shards:
        pool.add(rows, owners)
    dealt = [pool.deal(rows, owners) for rows in shards]
    for rows, given in zip(dealt, shards, strict=True):
        assert (rows.types[~known] == given.types[~known]).all()
        assert (rows.tags[known] == rows.types[known] // 10_000).all()
        assert np.bincount(rows.tags[known]) / known.sum() == pytest.approx([1 / 3] * 3, abs=0.1)
        assert (np.diff(rows.types)[np.diff(owners) == 0] == 1).all()
        assert (sizes[owners[rows.types % 10_000]] == sizes[owners]).all()
    every = [np.sort(np.concatenate([x.types for x in each])) for each in (dealt, shards)]
    assert np.array_equal(*every) == (pooled > 3 * len(owners))


@pytest.mark.parametrize("settings", [{}, {"group": "author"}])
def test_labels_of_sorted_files_are_shuffled_across_shards_and_groups(tiny_model, settings):
    given = {}
    for number in range(8):
        label = ["good", "bad", "spare"][number // 4 + (number == 7)]
        records = [
            {
                "text": text,
                "mood": label,
                "topic": f"t{len(text) % 3}",
                "author": f"{label}{n % 15}",
            }
            for n, text in enumerate(documents(number))
        ]
        write_records(f"data/{number}.jsonl", records)
        given |= {each["text"]: each for each in records}
    task = {"data": "data", "text": "text", "labels": "mood", "align_with": "topic", "split": "all"}
    task |= {"label_map": {"good": "good", "bad": "bad", "spare": None}, "near_copies": "ignore"}
    study = config(tiny_model("bert"), task | settings, algorithms=ALGORITHMS, thetas=THETAS)
    study["concepts"] |= {"words": 900, "clusters": 30}
    study |= {"compute": {"shard_words": 500}}
    for cell in planning.run_for(study, "align_index").concepts.cells:
        name = cell.columns["labels"]
        words = indexed_rows(cell, lambda text, _, name=name: given[text][name])
        words = replace(words, tag=[None if tag == "spare" else tag for tag in words.tag])
        groups = indexed_rows(cell, lambda text, _: given[text]["author"]) if settings else None
        found, _ = assert_equals_whole(cell, words, groups, chance=True)
        assert len(cell.shards) > 4 and found["shuffled_alignment"].nunique() > 1


def test_keywords_label_a_shard_that_lacks_some_of_them(tiny_model):
    rng = random.Random(0)
    for number in range(8):
        # The last file has a commoner word of its own, and only one of the corpus's two.
        keywords = ["alpha", "beta"] if number < 7 else ["alpha gamma", "gamma"]
        fillers = (" ".join(f"w{rng.randrange(999)}" for _ in range(12)) for _ in range(40))
        texts = [f"{keywords[n % 2]} {filler}" for n, filler in enumerate(fillers)]
        write_records(f"data/{number}.jsonl", [{"text": text} for text in texts])
    expected = {
        "one_of": (2, {"alpha": "alpha", "beta": "beta", "gamma": None}),
        "contains": ("beta", {"alpha": "no beta", "beta": "beta", "gamma": "no beta"}),
    }
    for key, (value, labels) in expected.items():
        task = {"data": "data", "text": "text", "split": "all", key: value}
        study = config(tiny_model("bert"), task, thetas=THETAS, words=800)
        study |= {"compute": {"shard_words": 500}}
        cell = planning.run_for(study, "align_index").concepts.cells[0]
        words = indexed_rows(cell, lambda text, _, labels=labels: labels[text.split()[0]])
        assert_equals_whole(cell, words, chance=True)


def test_named_sources_and_plain_text_are_counted_in_the_whole_index(tiny_model):
    given = {}
    for number in range(7):
        texts = [text.upper() if number < 2 else text for text in documents(number)]
        name = "loud" if number < 2 else "quiet"
        write_records(f"{name}/{number}.jsonl", [{"text": text} for text in texts])
        given |= dict.fromkeys(texts, name)
    sources = [{"name": name, "data": name} for name in ("loud", "quiet")]
    task = {"sources": sources, "text": "text", "parallel": False}
    study = config(tiny_model("gpt2"), task, thetas=THETAS, clusters=30)
    cell = planning.run(study).concepts.cells[0]
    words = indexed_rows(cell, lambda text, _: given[text])
    assert_equals_whole(cell, replace(words, tag=None), chance=True)
    counts = read_json(cell.align.output / "sources.json")
    assert counts["rows"] == [words.tag.count(name) for name in counts["sources"]]
    shared = shared_concepts(all_codes(cell), numbered(words.tag)[0], 2).mean()
    table = pd.read_parquet("results/tables/sources.parquet")
    assert 0 < shared < 1 and table["shared"].item() == pytest.approx(shared, abs=1e-6)


def test_other_label_sets_and_thetas_do_not_run_the_model_again(tiny_model):
    write_tagged(4)
    task = {"data": "data", "text": "words", "labels": "pos"}
    planning.run(config(tiny_model("bert"), task))
    more = task | {"align_with": ["other", "pieces"]}
    for study in config(tiny_model("bert"), more), config(tiny_model("bert"), task, thetas=[0.5]):
        due = planning.to_do(planning.plan(study))
        assert due and not [job for job in due if isinstance(job, IndexShard)]


def test_tasks_that_share_their_words_keep_their_own_tags(tiny_model):
    given = write_tagged(4)
    tasks = {name: {"data": "data", "text": "words", "labels": name} for name in ("pos", "other")}
    study = config(tiny_model("bert"), thetas=THETAS) | {"tasks": tasks}
    planned = planning.run_for(study, "align_index")
    for cell in planned.concepts.cells:

        def tag_of(passage, start, labels=cell.columns["labels"]):
            return given[text := spelled(passage)][labels][text[: start + 1].count(" ")]

        assert_equals_whole(cell, indexed_rows(cell, tag_of))
