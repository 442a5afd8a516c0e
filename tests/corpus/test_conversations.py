"""Conversations, pairs and templated texts, as files hold them."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError
from typer.testing import CliRunner

from conceptgrid.cli import app
from conceptgrid.corpus import tasks, text_words
from conceptgrid.corpus.config import Task
from conceptgrid.corpus.content import Conversation, Pair, Templated
from conceptgrid.errors import InputError

ROWS = pd.DataFrame(
    {"ask": f"Is lamp {n}, 'the big', on?", "reply": f'It is "{n}",\nI think.', "label": n % 2}
    for n in range(30)
)
TURNS = [[("user", row.ask), ("assistant", row.reply)] for row in ROWS.itertuples()]
CHATS = {Conversation.of(*turns) for turns in TURNS}
WRITERS = {
    "jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "parquet": pd.DataFrame.to_parquet,
    "csv": pd.DataFrame.to_csv,
    "tsv": lambda table, path: table.to_csv(path, sep="\t", index=False),
    "xlsx": pd.DataFrame.to_excel,
}
SHARE_GPT = {"user": "human", "assistant": "gpt"}


def plain(turns):
    return [{"role": role, "content": text} for role, text in turns]


SHAPES = {
    "plain": plain,
    "json": lambda turns: json.dumps(plain(turns)),
    "numpy": lambda turns: np.array(plain(turns)),
    "parts": lambda turns: plain(
        (role, [{"type": "text", "text": part} for part in (text[:3], text[3:])])
        for role, text in turns
    ),
    "sharegpt": lambda turns: [{"from": SHARE_GPT[role], "value": text} for role, text in turns],
}


def read(table, suffix="jsonl", **keys):
    WRITERS[suffix](pd.DataFrame(table), f"t.{suffix}")
    return tasks.read_texts(Task(data=f"t.{suffix}", **{"split": "test"} | keys), 0)


def contents(splits):
    return {text.content for text in splits.test}


@pytest.mark.parametrize("suffix", WRITERS)
def test_columns_make_conversations_prompts_and_pairs(suffix):
    found = read(ROWS, suffix, text={"assistant": "reply", "user": "ask"})
    assert (contents(found), found.warnings) == (CHATS, ())
    found = read(ROWS, suffix, text={"user": "ask"})
    assert contents(found) == {Conversation.of(turns[0]) for turns in TURNS}
    assert "'reply' also holds text" in found.warnings[0]
    found = read(ROWS, suffix, text=["reply", "ask"])
    assert (contents(found), found.warnings) == (set(map(Pair, ROWS.reply, ROWS.ask)), ())


@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "csv", "tsv"])
@pytest.mark.parametrize("shape", SHAPES)
def test_messages_are_found_unasked(shape, suffix):
    found = read({"messages": list(map(SHAPES[shape], TURNS)), "label": ROWS.label}, suffix)
    assert (contents(found), found.warnings) == (CHATS, ())


def test_a_text_column_still_comes_before_messages():
    table = {"text": ROWS.ask, "chat": list(map(plain, TURNS)), "label": ROWS.label}
    assert contents(found := read(table)) == set(ROWS.ask)
    assert "set `text: chat`" in found.warnings[0]
    assert contents(read(table, text="chat")) == CHATS


def test_an_empty_reply_is_no_prompt_and_an_empty_system_cell_is_no_turn():
    table = {"s": ["Be brief.", None, None], "u": "Hi", "a": ["Yes", "No", " "], "label": 1}
    found = read(table, "csv", text={"system": "s", "user": "u", "assistant": "a"})
    assert sorted(len(each.turns) for each in contents(found)) == [2, 3]
    assert found.notes == {"empty texts": 1}


def test_turns_after_the_last_reply_are_left_out_with_a_warning():
    found = read({"messages": [plain([*x, ("user", "Sure?")]) for x in TURNS], "label": 1})
    assert contents(found) == CHATS and "after the assistant's last" in found.warnings[0]


@pytest.mark.parametrize(
    ("turn", "cause"),
    [
        ({"role": "user"}, "lacks its role or its content"),
        ({"role": "bot", "content": "Hi"}, "unknown role 'bot'"),
        ({"role": "user", "content": [{"type": "image", "url": "a"}]}, "such as an image"),
        ({"role": "assistant", "content": None, "tool_calls": [{}]}, "calls a tool"),
    ],
)
def test_a_bad_turn_is_named(turn, cause):
    with pytest.raises(InputError, match=f"t.jsonl, line 3: turn 1 .*{cause}"):
        read({"messages": [*map(plain, TURNS[:2]), [turn]], "label": 1})


def test_a_cut_cell_is_named():
    with pytest.raises(InputError, match=r"line 4: .* is not a whole conversation"):
        read({"messages": [*map(plain, TURNS[:2]), str(plain(TURNS[2]))[:50]], "label": 1}, "csv")


@pytest.mark.parametrize("text", [["a"], ["a", "b", "c"], {"assistant": "a"}, {"usr": "a"}])
def test_other_shapes_of_text_are_refused(text):
    with pytest.raises(ValidationError) as caught:
        Task(data="t.csv", text=text)
    assert caught.value.error_count() == 1


def test_a_file_without_columns_gives_no_pairs():
    Path("t.txt").write_text("The cat sat.\nIt slept.\n")
    with pytest.raises(InputError, match="no named columns for `text`"):
        tasks.task_kind(Task(data="t.txt", text=["a", "b"]))


def test_keywords_concepts_and_tuning_take_the_reply():
    roles = {"user": "ask", "assistant": "reply"}
    found = read(ROWS, text=roles, contains=["lamp", "7"])
    (text,) = (text for text in found.test if text.label == "lamp")
    task = Task(data="t.jsonl", text=roles, contains=["lamp", "7"])
    assert [text.text[a:b] for a, b in tasks.keyword_spans(task, text)] == ["7"]
    for reader in (text_words.with_text_labels, text_words.for_classifying):
        found = reader(Task(data="t.jsonl", text=roles), 0)
        assert {(s.words[0], s.tags[0]) for s in found.test} == {("It", "0"), ("It", "1")}
    assert "tuned on the words alone" in found.warnings[0]


def test_markers_are_warned_of_until_the_key_is_set():
    table = {"text": [f"<|im_start|>user\n{x}<|im_end|>" for x in ROWS.ask], "label": ROWS.label}
    assert "set `templated: true`" in read(table).warnings[0]
    found = read(table, templated=True)
    assert (contents(found), found.warnings) == (set(map(Templated, table["text"])), ())


@pytest.mark.parametrize(
    ("text", "key", "value"),
    [
        ("ask, reply", "pair", [ROWS.ask[0], ROWS.reply[0]]),
        ("user=ask,assistant=reply", "messages", plain(TURNS[0])),
        ("one, column", "text", ROWS.ask[0]),
    ],
)
def test_inspect_takes_several_columns(text, key, value):
    ROWS.assign(**{"one, column": ROWS.ask}).to_csv("t.csv")
    result = CliRunner().invoke(app, ["inspect", "t.csv", "--text", text, "--records"])
    assert json.loads(result.stdout.splitlines()[0])[key] == value
