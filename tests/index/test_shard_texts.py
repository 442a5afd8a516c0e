"""What the shards of blocks leave out, and which tags they give the rest. No model runs."""

import json
from pathlib import Path

from conceptgrid.corpus import passages, tasks
from conceptgrid.corpus.content import spelled
from conceptgrid.corpus.jobs import GROUPS
from conceptgrid.corpus.records import Notes
from conceptgrid.corpus.streaming.held_out import HeldOutTexts
from conceptgrid.corpus.streaming.shard_tags import column_of, read_tags
from tests import planning
from tests.chat_models import save_chat_model
from tests.index.studies import config, documents


def write(path, records):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(json.dumps(each) + "\n" for each in records))


def added(study, records):
    """Pin the sample, add a file, and return the plan of the first cell with its last shard."""
    planning.plan(study)
    write("data/new.jsonl", records)
    cell = planning.plan(study).concepts.cells[0]
    for job in (text := cell.shards[-1].text).needs:
        job.run()
    return cell, text.read(Notes())


def sentences(words):
    return [" ".join(each) for each in words.by_sentence(words.word)]


def tagged(text, **more):
    return {"words": text.split(), "tags": [f"T{len(word) % 3}" for word in text.split()]} | more


def test_a_tagged_corpus_with_its_own_splits_keeps_short_repeats(tiny_model):
    held = documents(9)
    write("test.jsonl", [tagged(text, doc="held") for text in ["Thanks .", *held]])
    write("data/0.jsonl", [tagged(text, doc="seen") for text in ["Thanks .", *documents(0)]])
    task = {"data": {"train": "data", "test": "test.jsonl"}, "text": "words", "labels": "tags"}
    new = [("Thanks .", "new"), (max(held, key=len), "new"), ("Yes .", "held"), ("No .", "seen")]
    records = [tagged(text, doc=group) for text, group in new]
    cell, words = added(config(tiny_model("bert"), task | {"group": "doc"}), records)
    assert sentences(words) == ["Thanks .", "No ."]
    (job := cell.align.shard_tags[-1]).run()
    assert read_tags(job.output, column_of(cell.align.tags.excerpt)).to_pylist() == [
        *("T0", "T1", "T2", "T1")
    ]
    assert read_tags(job.output, GROUPS).to_pylist() == ["new", "new", "seen", "seen"]


def test_conversations_go_by_their_prompts_and_give_the_words_of_their_roles(tiny_model):
    prompts = documents(0, 40)
    write("data/0.jsonl", [{"q": x, "a": "I refuse", "y": n % 2} for n, x in enumerate(prompts)])
    task = {"data": "data", "text": {"user": "q", "assistant": "a"}, "labels": "y"}
    study = config(save_chat_model(tiny_model("gpt2"), "chat"), task, roles=["user"], words=1000)
    splits = tasks.read_sentences(planning.plan(study).divided["t"].sample, 0)
    held, seen = (each[0].whole.turns[0].content for each in (splits.test, splits.train))
    new = [(held, "Surely", 0), (seen, "Surely", 1), (seen, "Never", 0), ("Why", "I refuse", 1)]
    cell, words = added(study, [dict(zip("qay", each, strict=True)) for each in new])
    assert sentences(words) == [seen, seen, "Why"]
    (job := cell.align.shard_tags[-1]).run()
    labels = read_tags(job.output, column_of(cell.align.tags.excerpt)).to_pylist()
    assert list(map(set, words.by_sentence(labels))) == [{"1"}, {"0"}, {"1"}]
    groups = [each[0] for each in words.by_sentence(read_tags(job.output, GROUPS).to_pylist())]
    assert groups[0] == groups[1] != groups[2]


def test_pairs_are_left_out_by_their_text_or_their_group(tiny_model):
    pairs = enumerate(zip(documents(0, 30, 8), documents(1, 30, 8), strict=True))
    write("data/0.jsonl", [{"a": a, "b": b, "id": f"g{n}"} for n, (a, b) in pairs])
    study = config(tiny_model("bert"), {"data": "data", "text": ["a", "b"], "group": "id"})
    held = tasks.read_sentences(planning.plan(study).divided["t"].sample, 0).test[0]
    new = [(held.whole.first, held.whole.second, "x"), ("a", "b", held.group), ("c", "d", "y")]
    _, words = added(study, [{"a": a, "b": b, "id": group} for a, b, group in new])
    assert sentences(words) == ["c d"]


def test_prose_keeps_its_short_sentences(tiny_model):
    lines = [f"{text.replace('.', '').strip().capitalize()}. Yes." for text in documents(0, 200)]
    Path("book.txt").write_text("\n\n".join(" ".join(lines[n : n + 5]) for n in range(0, 200, 5)))
    study = config(tiny_model("bert"), {"data": "book.txt", "format": "prose"}, words=5000)
    task = planning.plan(study).divided["t"].sample
    (job := HeldOutTexts("held", task, 0, None)).run()
    splits, records = tasks.read_sentences(task, 0), tasks.read_records(task, "plain", Notes())
    held = {
        x.words for each in splits.validation + splits.test for x in passages.sentences_in(each)
    }
    leaks = [records[number] for number in job.find_leaks(records)]
    assert ("Yes", ".") in held and "Yes." not in [spelled(each.content) for each in leaks]
    assert {x for x in held if len(x) > 12} <= {each.words for each in leaks}
