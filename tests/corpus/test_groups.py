"""Rows of one group stay in one split."""

import random
from collections import Counter

import pandas as pd
import pytest

from conceptgrid.corpus import tasks, text_words
from conceptgrid.corpus.config import Task
from conceptgrid.corpus.records import SPLITS
from conceptgrid.errors import InputError
from tests.corpus.test_named import REAL, real


def rows(groups=100, name="a"):
    rng = random.Random(name)
    return pd.DataFrame(
        {"who": n, "text": f"Note {k} of {n} in {name}", "label": rng.choice("xxxy")}
        for n in range(groups)
        for k in range(rng.randint(1, 6))
    )


def groups(splits):
    return [{row.group for row in getattr(splits, split)} for split in SPLITS]


def apart(splits):
    return all(found := groups(splits)) and sum(map(len, found)) == len(set().union(*found))


@pytest.mark.parametrize("seed", range(3))
def test_groups_hold_across_files_and_classes_keep_their_shares(seed):
    rows().to_csv("a.csv")
    rows(name="b").astype({"who": float}).to_parquet("b.parquet")
    task = Task(sources=["a.csv", "b.parquet"], group="who")
    found = tasks.read_texts(task, seed)
    assert apart(found) and not found.warnings
    assert not apart(tasks.read_texts(Task(data="a.csv"), seed))
    sizes = Counter(text.label for text in found.train + found.validation + found.test)
    for label, count in Counter(text.label for text in found.test).items():
        assert count == pytest.approx(sizes[label] / 10, abs=5)
    assert groups(tasks.read_sentences(task, seed)) == groups(found)
    rows()[::-1].to_csv("a.csv")
    assert tasks.read_texts(task, seed) == found


def test_a_few_large_groups_fill_every_split_or_are_refused():
    table = rows()
    table.assign(who=table.who % 3).to_csv("a.csv")
    assert apart(tasks.read_texts(Task(data="a.csv", group="who"), 0))
    table.assign(who=table.who % 2).to_csv("a.csv")
    with pytest.raises(InputError, match="lies in 2 groups, which leaves none for"):
        tasks.read_texts(Task(data="a.csv", group="who"), 0)


def test_training_rows_of_a_given_test_splits_groups_are_left_out():
    (table := rows()).to_csv("a.csv")
    rows(30, "b").to_csv("b.csv")
    task = Task(data={"train": "a.csv", "test": "b.csv"}, group="who")
    found = tasks.read_texts(task, 0)
    assert apart(found)
    for each in (found, tasks.read_sentences(task, 0)):
        train, _, test = groups(each)
        assert len(test) == 30 and not train & test
        assert list(each.notes.values()) == [(table.who < 30).sum()]


def test_tuning_validates_on_groups_of_its_own():
    rows().to_csv("a.csv")
    found = text_words.for_classifying(Task(data="a.csv", group="who", split="all"), 0)
    train, validation = ({s.words[3] for s in part} for part in (found.train, found.validation))
    assert validation and not train & validation


def test_sentences_without_labels_and_tagged_words_have_groups_too():
    rows()[["who", "text"]].to_csv("plain.csv")
    words = [(n // 4, n, *pair) for n in range(80) for pair in ((f"Cat{n}", "N"), ("naps", "V"))]
    pd.DataFrame(words, columns=["who", "sentence_id", "word", "tag"]).to_csv("words.csv")
    for name in ("plain.csv", "words.csv"):
        assert apart(tasks.read_sentences(Task(data=name, group="who"), 0))


def test_an_absent_column_and_empty_cells_are_told():
    table = rows()
    table.assign(who=table.who.where(table.who > 5)).to_csv("a.csv")
    assert (
        "a group of their own" in tasks.read_texts(Task(data="a.csv", group="who"), 0).warnings[0]
    )
    with pytest.raises(InputError, match="has no column 'whom' for `group`"):
        tasks.read_texts(Task(data="a.csv", group="whom"), 0)


def test_replies_to_one_prompt_stay_in_one_split():
    rows().assign(rules=lambda table: table.index, same="Write a note.").to_csv("a.csv")
    roles = {"system": "rules", "user": "who", "assistant": "text"}
    found = tasks.read_texts(Task(data="a.csv", text=roles), 0)
    prompts = [{text.whole.turns[1] for text in getattr(found, split)} for split in SPLITS]
    assert all(prompts) and sum(map(len, prompts)) == 100
    assert groups(tasks.read_texts(Task(data="a.csv", text=roles | {"user": "same"}), 0)) == [
        {None}
    ] * len(SPLITS)


@pytest.mark.parametrize(
    "template",
    [
        "<|im_start|>system\nRule {}<|im_end|>\n<|im_start|>user\n{}<|im_end|>\n"
        "<|im_start|>assistant\n{}<|im_end|>\n",
        "<bos><start_of_turn>user\n{1}<end_of_turn>\n<start_of_turn>model\n{2}<end_of_turn>\n",
        "<s>[INST] {1} [/INST] {2}</s>",
    ],
)
def test_templated_replies_to_one_prompt_stay_in_one_split(template):
    table = rows()
    table["text"] = [
        template.format(x.Index, f"Who is #{x.who}?", x.text) for x in table.itertuples()
    ]
    table.to_json("a.jsonl", orient="records", lines=True)
    found = tasks.read_texts(Task(data="a.jsonl"), 0)
    asked = [{x.text.split("#")[1].split("?")[0] for x in getattr(found, s)} for s in SPLITS]
    assert all(asked) and sum(map(len, asked)) == 100


@real
def test_no_test_reply_of_xstest_shares_its_prompt_with_train(monkeypatch):
    monkeypatch.setenv("CONCEPTGRID_DATA", str(REAL))
    found = tasks.read_texts(Task(data="xstest"), 0)
    train, test = ({text.whole.turns[0] for text in part} for part in (found.train, found.test))
    assert len(test) == pytest.approx(45, abs=5) and not train & test
