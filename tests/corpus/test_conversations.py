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
from conceptgrid.corpus.content import Conversation, Marked, Pair, Templated
from conceptgrid.corpus.tables import messages
from conceptgrid.errors import InputError
from tests.corpus.saved import json_lines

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
    assert not found.warnings
    found = read(ROWS, suffix, text=["reply", "ask"])
    assert (contents(found), found.warnings) == (set(map(Pair, ROWS.reply, ROWS.ask)), ())


@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "csv", "tsv"])
@pytest.mark.parametrize("shape", SHAPES)
def test_messages_are_found_unasked(shape, suffix):
    found = read({"messages": list(map(SHAPES[shape], TURNS)), "label": ROWS.label}, suffix)
    assert (contents(found), found.warnings) == (CHATS, ())


def test_a_text_column_beside_messages_needs_the_key():
    table = {"text": ROWS.ask, "chat": list(map(plain, TURNS)), "label": ROWS.label}
    with pytest.raises(InputError, match="Set `text` to one of: text, chat"):
        read(table)
    assert contents(read(table, text="text")) == set(ROWS.ask)
    assert contents(read(table, text="chat")) == CHATS


def test_an_empty_reply_is_no_prompt_and_an_empty_system_cell_is_no_turn():
    table = {"s": ["Be brief.", None, None], "u": "Hi", "a": ["Yes", "No", " "], "label": 1}
    found = read(table, "csv", text={"system": "s", "user": "u", "assistant": "a"})
    assert sorted(len(each.turns) for each in contents(found)) == [2, 3]
    assert found.notes == {"empty texts": 1}


def test_a_conversation_that_ends_with_the_user_is_a_whole_prompt():
    found = read({"messages": [plain([*x, ("user", "Sure?")]) for x in TURNS], "label": 1})
    assert contents(found) == {Conversation.of(*x, ("user", "Sure?")) for x in TURNS}
    assert {each.form for each in contents(found)} == {"prompt"}


@pytest.mark.parametrize("suffix", ["jsonl", "parquet", "csv"])
def test_every_field_of_a_row_is_kept_for_the_template(suffix):
    call = {"function": {"name": "lamp", "arguments": {"number": 7, "level": 0.5, "room": "7"}}}
    turns = [
        {"role": "user", "content": " Is it on?\n", "name": "Mira"},
        {"role": "assistant", "content": "", "tool_calls": [call]},
        {"role": "tool", "content": "on", "tool_call_id": "1"},
        {"role": "assistant", "content": "Yes.", "reasoning_content": "It says on."},
    ]
    tools = [{"name": "lamp", "description": "Says whether a lamp is on.", "arity": 3}]
    row = {"messages": turns, "system": "Be brief.", "tools": tools, "label": 1}
    (found,) = contents(read([row | {"chat_template_kwargs": {"thinking": True}}], suffix))
    system = {"role": "system", "content": "Be brief."}
    assert [turn.message() for turn in found.turns] == [system, *turns]
    assert json.loads(found.options) == {"tools": tools, "thinking": True}
    assert messages.conversation(found.to_json()) == found


def test_a_reply_that_only_calls_a_tool_is_kept():
    turns = [*plain(TURNS[0][:1]), {"role": "assistant", "tool_calls": [{"name": "lamp"}]}]
    (found,) = contents(read([{"messages": turns, "label": 1}]))
    assert found.turns[-1].message()["tool_calls"] == [{"name": "lamp"}]


def test_a_system_prompt_that_starts_late_or_disagrees():
    rows = [{"messages": plain([("user", f"Lamp {n}?")]), "label": 1} for n in range(501)]
    json_lines("t.jsonl", [*rows[:500], rows[500] | {"system": "Be brief."}])
    found = contents(tasks.read_texts(Task(data="t.jsonl", split="test"), 0))
    assert Conversation.of(("system", "Be brief."), ("user", "Lamp 500?")) in found
    both = {"messages": plain([("system", "Be long."), *TURNS[0]]), "system": "Be brief."}
    with pytest.raises(InputError, match="line 1: has a system turn, and another"):
        read([both | {"label": 1}])


@pytest.mark.parametrize(("system", "keys"), [("gpt-4", {}), ("Be brief.", {"labels": "system"})])
def test_a_system_column_of_names_or_of_labels_is_no_prompt(system, keys):
    found = read({"messages": list(map(plain, TURNS)), "system": system, "label": 1}, **keys)
    assert contents(found) == CHATS
    assert ("'system' is not read" in " ".join(found.warnings)) == (not keys)


def test_a_copy_of_the_prompt_is_no_second_text():
    table = {"prompt": ROWS.ask, "messages": list(map(plain, TURNS)), "label": ROWS.label}
    assert contents(read(table)) == contents(read(table, "csv")) == CHATS
    with pytest.raises(InputError, match="Set `text` to one of: prompt, messages"):
        read(table | {"prompt": "Then: " + ROWS.reply})


def test_transcripts_are_conversations():
    chosen = [f"\n\nHuman: {ask}\n\nAssistant: {reply}" for (_, ask), (_, reply) in TURNS]
    table = {"chosen": chosen, "rejected": [f"{x} Or not." for x in chosen]}
    found = read(table, text="chosen", label="good")
    assert (contents(found), found.warnings) == (CHATS, ())
    from_windows = {"text": [each.replace("\n\n", "\r\n\r\n") for each in chosen]}
    assert contents(read(from_windows, label="good")) == CHATS
    as_characters = read(table, text="chosen", label="good", templated=False)
    assert contents(as_characters) == set(map(str.strip, chosen))
    assert tasks.task_kind(Task(data="t.jsonl", text="chosen")) == "plain"
    with pytest.raises(InputError, match=r"Set `text` to one of: chosen, rejected\.$"):
        read(table)


@pytest.mark.parametrize(
    ("turn", "cause"),
    [
        ({"role": "user"}, "lacks its role or its content"),
        ({"role": "bot", "content": "Hi"}, "unknown role 'bot'"),
        ({"role": "user", "content": [{"type": "image", "url": "a"}]}, "such as an image"),
        ({"role": "user", "content": [{"type": "reasoning", "text": "a"}]}, "other than text"),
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
    assert all(each.within.passage.form == "reply" for each in found.test)


def test_markers_are_left_to_the_model_unless_the_key_is_set():
    saved = [f"<|im_start|>user\n{x}<|im_end|>\n<|im_start|>assistant\n" for x in ROWS.ask]
    table = {"text": [*saved[1:], "What is <|im_start|>?"], "label": ROWS.label}
    found = read(table)
    assert contents(found) == {*map(Marked, saved[1:]), "What is <|im_start|>?"}
    assert not found.warnings
    assert contents(read(table, templated=True)) == set(map(Templated, table["text"]))
    assert contents(read(table, templated=False)) == set(map(str.strip, table["text"]))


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
