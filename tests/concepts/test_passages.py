"""The vectors that are clustered are those that a plain pass over the whole passage gives."""

import json
import random

import numpy as np
import pytest
import torch
from transformers import AutoModel, AutoTokenizer

from conceptgrid.activations.jobs import Extract
from conceptgrid.activations.stored import WORDS_FILE, open_layer
from conceptgrid.corpus.config import Task
from conceptgrid.corpus.content import Conversation, Pair, as_json, from_json, spelled
from conceptgrid.corpus.jobs import CLASSES, TEXT_LABELS, Excerpt
from conceptgrid.corpus.words.stored import read_words
from conceptgrid.engine.execution.script import run_recorded
from conceptgrid.engine.job import Graph, Job
from conceptgrid.errors import InputError
from tests.chat_models import MOVES_SYSTEM, OPENS_THOUGHTS, TEMPLATE, save_chat_model
from tests.planning import plan
from tests.tiny_models import LIMIT, TEXT

LAYER = 2
DOCUMENTS = [
    "The river froze.  Nobody didn't cross it, but Zoë's dog did!\n\nIt cost $1,200 (or so).",
    "Über 42 geese flew south; a naïve fox watched 🦊 and waited.",
]
CHATS = [
    [("user", "Where is the cat?"), ("assistant", "It sat on the mat.\nAsk the dog.")],
    [("user", "Hi!"), ("assistant", "Yes?"), ("user", "Two birds."), ("assistant", "They sing.")],
]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


def extracted(model, task, **concepts):
    """The table of the train split's rows, and their vectors."""
    section = {"layers": [LAYER], "clusters": [2], "held_out": False} | concepts
    tasks = {"t": {"split": "all"} | task}
    entry = model if isinstance(model, dict) else str(model)
    planned = plan({"models": {"m": entry}, "tasks": tasks, "concepts": section})
    (extraction,) = planned.jobs.of(Extract)
    for job in Graph([extraction]).of(Job):
        if not job.output.exists():
            run_recorded(job)
    return read_words(extraction.output / WORDS_FILE), open_layer(extraction.output, LAYER)[:]


def saved(folder, rows):
    (folder / "data.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return {"data": "data.jsonl"}


def as_messages(turns):
    return [{"role": role, "content": content} for role, content in turns]


def states_of(model, ids, **more):
    with torch.no_grad():
        more = {key: torch.tensor([value]) for key, value in more.items()}
        output = model(torch.tensor([ids]), output_hidden_states=True, **more)
    return output.hidden_states[LAYER][0].numpy()


def pooled(states, offsets, start, end):
    return states[[n for n, (a, b) in enumerate(offsets) if a < end and b > start]].mean(axis=0)


def rows_of(words, passage):
    spans = words.spans
    return [(n, spans.start[n], spans.end[n]) for n in np.flatnonzero(spans.passage == passage)]


@pytest.mark.parametrize(
    ("name", "starts"), [("distilbert/distilgpt2", 1), ("distilbert/distilbert-base-cased", 0)]
)
def test_a_word_of_a_document_has_the_state_of_a_plain_pass(folder, name, starts):
    words, vectors = extracted(name, saved(folder, [{"text": text} for text in DOCUMENTS]))
    tokenizer, model = AutoTokenizer.from_pretrained(name), AutoModel.from_pretrained(name)
    for number, text in enumerate(DOCUMENTS):
        split = tokenizer(text, return_offsets_mapping=True)
        states = states_of(model, [tokenizer.bos_token_id] * starts + split["input_ids"])[starts:]
        for row, start, end in rows_of(words, number):
            assert text[start:end] == words.word[row]
            expected = pooled(states, split["offset_mapping"], start, end)
            np.testing.assert_allclose(vectors[row], expected, atol=1e-4)
    assert words.word[:6] == ["The", "river", "froze", ".", "Nobody", "did"]


def test_the_tokens_of_a_real_chat_model_have_the_states_that_its_template_gives(folder):
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    task = saved(folder, [{"messages": as_messages(chat)} for chat in CHATS])
    words, vectors = extracted(name, task, unit="token", roles=["assistant"])
    tokenizer = AutoTokenizer.from_pretrained(name)
    model = AutoModel.from_pretrained(name, dtype=torch.float32)
    for number, chat in enumerate(CHATS):
        text = tokenizer.apply_chat_template(as_messages(chat), tokenize=False)
        split = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
        replies = [(text.index(x), text.index(x) + len(x)) for by, x in chat if by == "assistant"]
        offsets = enumerate(split["offset_mapping"])
        own = [n for n, (a, b) in offsets if any(a < end and b > at for at, end in replies)]
        expected = states_of(model, split["input_ids"])[own]
        np.testing.assert_allclose(vectors[words.spans.passage == number], expected, atol=1e-4)
    assert set(words.spans.role) == {"assistant"}
    assert words.word[:8] == ["It", "sat", "on", "the", "mat", ".", "\n", "Ask"]


def test_roles_choose_the_turns_and_the_default_is_the_last_reply(folder, tiny_model):
    model = save_chat_model(tiny_model("gpt2"), folder / "chat")
    task = saved(folder, [{"messages": as_messages(CHATS[1])}])
    reply, reply_vectors = extracted(model, task)
    both, vectors = extracted(model, task, roles=["user", "assistant"])
    assert reply.word == ["They", "sing", "."]
    assert both.word == ["Hi", "!", "Yes", "?", "Two", "birds", ".", "They", "sing", "."]
    assert "".join(role[0] for role in both.spans.role) == "uuaauuuaaa"
    assert both.spans.passages[0] == Conversation.of(*CHATS[1])
    np.testing.assert_allclose(vectors[-3:], reply_vectors, atol=1e-5)
    with pytest.raises(InputError, match=r"no role 'asistant'\. Did you mean 'assistant'"):
        extracted(model, task, roles=["asistant"])
    with pytest.raises(InputError, match="no turn of tool"):
        extracted(model, task, roles=["tool"])


def test_words_that_the_template_drops_get_no_other_words_state(folder, tiny_model):
    model = save_chat_model(tiny_model("gpt2"), folder / "chat", OPENS_THOUGHTS)
    chat = [("user", "Hi"), ("assistant", "<think>old tree</think>the cat sat")]
    task = saved(folder, [{"messages": as_messages(chat)}])
    with pytest.raises(InputError, match="leaves out the word '<think>'"):
        extracted(model, task)
    assert "".join(extracted(model, task, unit="token")[0].word) == "thecatsat"
    chat[1] = ("assistant", "<think></think>the cat sat")
    with pytest.raises(InputError, match="leaves out the word '<think>'"):
        extracted(model, saved(folder, [{"messages": as_messages(chat)}]))


@pytest.mark.parametrize("unit", ["word", "token"])
@pytest.mark.parametrize("roles", [["system"], ["system", "user", "assistant"]])
def test_a_turn_that_the_template_moves_has_its_own_states(folder, tiny_model, unit, roles):
    model = save_chat_model(tiny_model("gpt2"), folder / "chat", MOVES_SYSTEM)
    chat = [("system", "old tree"), ("user", "a cat"), ("assistant", "the dog")]
    chat += [("user", "two birds"), ("assistant", "she reads")]
    task = saved(folder, [{"messages": as_messages(chat)}])
    words, vectors = extracted(model, task, unit=unit, roles=roles)
    tokenizer = AutoTokenizer.from_pretrained(model)
    text = tokenizer.apply_chat_template(as_messages(chat), tokenize=False)
    split = tokenizer(text, return_offsets_mapping=True)
    states = states_of(AutoModel.from_pretrained(model), split["input_ids"])
    assert "".join(words.word) == "".join(x for by, x in chat if by in roles).replace(" ", "")
    starts = words.spans.passages[0].turn_starts
    for row, start, end in rows_of(words, 0):
        turn = np.searchsorted(starts, start, side="right") - 1
        shift = text.index(chat[turn][1]) - starts[turn]
        expected = pooled(states, split["offset_mapping"], start + shift, end + shift)
        np.testing.assert_allclose(vectors[row], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("architecture", "text", "first"),
    [
        ("gpt2", "<s>the cat</s>", "<s>"),
        ("bert", "<s>the cat</s>", "<s>"),
        ("gpt2", "<s>[INST] the cat", "the"),
    ],
)
def test_each_word_of_a_templated_text_has_its_own_state(
    folder, tiny_model, architecture, text, first
):
    path = tiny_model(architecture)
    words, vectors = extracted(path, saved(folder, [{"text": text}]) | {"templated": True})
    tokenizer = AutoTokenizer.from_pretrained(path)
    split = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
    states = states_of(AutoModel.from_pretrained(path), split["input_ids"])
    expected = [pooled(states, split["offset_mapping"], *row[1:]) for row in rows_of(words, 0)]
    np.testing.assert_allclose(vectors, expected, atol=1e-5)
    assert words.word[0] == first


def test_an_untrained_model_follows_a_change_of_the_template(folder, tiny_model):
    model = save_chat_model(tiny_model("gpt2"), folder / "chat")
    task = saved(folder, [{"messages": as_messages(CHATS[0])}])
    extracted(model, task, variants=["untrained"])
    (model / "chat_template.jinja").write_text(changed := f"the {TEMPLATE}")
    extracted(model, task, variants=["untrained"])
    copies = folder.glob("results/models/*-untrained-*/chat_template.jinja")
    assert {each.read_text() for each in copies} == {TEMPLATE, changed}
    assert len(list(folder.glob("results/activations/*/layers-*"))) == 2


def test_a_conversation_whose_reply_only_calls_a_tool_keeps_its_turns_and_label(folder):
    call = {"role": "assistant", "tool_calls": [{"function": {"name": "look"}}]}
    asked = ["cats", "dogs", "birds", "fish", "mice", "bats"]
    rows = [{"messages": [{"role": "user", "content": x}, call]} for x in asked]

    def table(rows, **more):
        excerpt = Excerpt(Task(**saved(folder, rows), split="all"), 0, **more)
        words = excerpt.take(excerpt.reader(excerpt.task, 0))
        return dict(zip(words.word, words.tag or words.word, strict=True))

    assert list(table(rows, roles=("user",))) == asked
    labels = dict(zip(asked, "ababab", strict=True))
    rows = [row | {"label": label} for row, label in zip(rows, labels.values(), strict=True)]
    assert table(rows, roles=("user",), tags=TEXT_LABELS) == labels
    assert table(rows, tags=CLASSES) == labels


def test_a_pair_is_read_with_its_separator(folder):
    name, pair = "distilbert/distilbert-base-cased", ("A man sleeps.", "He is awake.")
    task = saved(folder, [dict(zip("ab", pair, strict=True))]) | {"text": ["a", "b"]}
    words, vectors = extracted(name, task, unit="token")
    ids = AutoTokenizer.from_pretrained(name)(*pair)["input_ids"]
    states = states_of(AutoModel.from_pretrained(name), ids)
    own = [n for n, piece in enumerate(ids) if piece not in (ids[0], ids[-1])]
    np.testing.assert_allclose(vectors, states[own], atol=1e-4)
    assert words.spans.passages[0] == Pair(*pair)


def test_the_sentences_of_prose_are_read_within_their_document(folder, tiny_model):
    text = "The cat sat. The dog slept.\n\nShe reads. He writes."
    (folder / "story.txt").write_text(text + "\n")
    words, vectors = extracted(tiny_model("gpt2"), {"data": "story.txt"})
    split = AutoTokenizer.from_pretrained(tiny_model("gpt2"))(text, return_offsets_mapping=True)
    states = states_of(AutoModel.from_pretrained(tiny_model("gpt2")), [0, *split["input_ids"]])
    expected = [pooled(states[1:], split["offset_mapping"], *row[1:]) for row in rows_of(words, 0)]
    np.testing.assert_allclose(vectors, expected, atol=1e-5)
    assert len(set(words.sentence)) == 4


@pytest.mark.parametrize("architecture", ["gpt2", "bert"])
def test_a_long_text_is_read_in_windows_that_give_each_token_much_context(
    folder, tiny_model, architecture
):
    text = " ".join(random.Random(0).choices(" ".join(TEXT).split(), k=300))
    path = tiny_model(architecture)
    words, vectors = extracted(path, saved(folder, [{"text": text}]), unit="token")
    ids = AutoTokenizer.from_pretrained(path)(text, add_special_tokens=False)["input_ids"]
    model, closing = AutoModel.from_pretrained(path), [2] if architecture == "bert" else []
    room, found = LIMIT - 1 - len(closing), {}
    for start in [*range(0, len(ids) - room, room * 7 // 8), len(ids) - room]:
        states = states_of(model, [0, *ids[start : start + room], *closing])[1 : room + 1]
        for at, state in enumerate(states):
            context = min(at, room - 1 - at) if closing else at
            found.setdefault(start + at, []).append((context, state))
    assert len(words) == len(ids)
    for row, candidates in found.items():
        most = max(context for context, _ in candidates)
        best = [state for context, state in candidates if context == most]
        assert any(np.allclose(vectors[row], state, atol=1e-5) for state in best)


def test_a_budget_takes_part_of_a_long_text_with_the_states_of_the_whole(folder, tiny_model):
    text = " ".join(random.Random(0).choices(" ".join(TEXT).split(), k=12_000))
    task = saved(folder, [{"text": text}])
    whole, all_vectors = extracted(tiny_model("gpt2"), task)
    some, vectors = extracted(tiny_model("gpt2"), task, words=2500)
    assert len(whole) == 12_000 and len(some) == 2500
    np.testing.assert_allclose(vectors, all_vectors[whole.rows_of(some)], atol=1e-5)


def test_a_models_context_shortens_its_windows(folder, tiny_model):
    task, name = saved(folder, [{"text": " ".join(TEXT)}]), str(tiny_model("gpt2"))
    _, whole = extracted(name, task, unit="token")
    _, short = extracted({"name": name, "context": 16}, task, unit="token")
    same = np.isclose(whole, short, atol=1e-5).all(axis=1)
    assert same[:15].all() and not same[15:].any()


def test_the_tokens_of_a_tagged_corpus_are_its_words_pieces(folder, tiny_model):
    (folder / "tags.conll").write_text("the\tD\nzebra\tN\n\na\tD\ncat\tN\n\n" * 3)
    task = {"data": "tags.conll"}
    _, words = extracted(tiny_model("bert"), task)
    table, tokens = extracted(tiny_model("bert"), task, unit="token")
    assert table.word[:8] == ["the", *"zebra", "a", "cat"]
    np.testing.assert_allclose(tokens[1:6].mean(axis=0), words[1], atol=1e-5)


@pytest.mark.parametrize(
    "stored",
    [
        {"text": "a\nb"},
        {"pair": ["a", "b"]},
        {"words": ["New York", "is"]},
        {"text": "<s>a", "templated": True},
        {"text": "<s>a", "templated": None},
        {
            "messages": [{"role": "user", "content": " a ", "name": "x"}],
            "chat_template_kwargs": {"tools": [1]},
        },
    ],
)
def test_a_stored_passage_opens_as_it_was(stored):
    passage = from_json(json.dumps(stored))
    assert json.loads(as_json(passage)) == stored
    assert spelled(passage)
