"""Conversations, pairs and templated texts, against the tokenizer's own encoding."""

import json

import pytest
from tokenizers.processors import TemplateProcessing
from transformers import AutoTokenizer

from conceptgrid.corpus.content import Conversation, Pair, Templated, marked
from conceptgrid.corpus.tables.messages import conversation
from conceptgrid.errors import InputError
from conceptgrid.models.text.pieces import Splitter
from conceptgrid.models.text.views import View
from tests.chat_models import OPENS_THOUGHTS, TEMPLATE
from tests.tiny_models import TEXT, _tokenizer

ASK, REPLY = ("user", "the dog slept"), ("assistant", "a small kitten purrs")
CHAT = Conversation.of(("user", "a"), ("assistant", "a small"), ASK, REPLY)
LLAMA_2 = (
    "{% for m in messages %}{% if m.role == 'user' %}<s>[INST] {{ m.content }} [/INST]"
    "{% elif m.role == 'assistant' %} {{ m.content }} </s>"
    "{% else %}{{ raise_exception('Roles must alternate.') }}{% endif %}{% endfor %}"
)
THINKING = (
    "<s>{{ strftime_now('%Y') }}{% for m in messages %}{% if m.role == 'assistant' %}"
    "<think></think>{{ m.content.split('</think>')[-1] }}{% elif m.role == 'user' %}"
    "{{ m.content }}{% endif %}</s>{% endfor %}"
)
# As Qwen's, it prints tools, names, reasoning and calls, and edits the system prompt.
TOOLS = (
    "{% if tools %}<s>{{ tools | tojson }}</s>{% endif %}{% for m in messages %}"
    "<s>{{ m.role[0] }}{{ m.name }}\n{% if m.reasoning_content %}({{ m.reasoning_content }})"
    "{% endif %}{{ m.content.replace('/quiet', '').rstrip() if m.role == 'system' else m.content }}"
    "{% for call in m.tool_calls %}{% if m.content %}\n\n{% endif %}{{ call.function | tojson }}"
    "{% endfor %}</s>{% endfor %}{% if add_generation_prompt %}<s>a\n"
    "{% if enable_thinking is false %}(){% endif %}{% endif %}"
)
CALL = [{"type": "function", "function": {"name": "feed", "arguments": {"who": "the cat"}}}]
USER, ANSWER = ({"role": role, "content": content} for role, content in (ASK, REPLY))


def splitter(kind="bytes", template=TEMPLATE, limit=200, start=None):
    tokenizer = _tokenizer(kind)
    tokenizer.chat_template = template
    return Splitter(tokenizer, limit, start)


def own_ids(tokenizer, chat):
    messages, prompt = chat.to_json()["messages"], chat.form == "prompt"
    return tokenizer.apply_chat_template(messages, add_generation_prompt=prompt, return_dict=False)


def spelling(text, pieces):
    return "".join(text[a:b] for a, b in dict.fromkeys(pieces.spans))


@pytest.mark.parametrize("start", [None, 0])
@pytest.mark.parametrize(("kind", "template"), [("bytes", TEMPLATE), ("sentencepiece", LLAMA_2)])
def test_a_reply_is_read_after_the_templates_own_ids(kind, template, start):
    split = splitter(kind, template, start=start)
    (pieces,) = split.cut([CHAT], View())
    given, own = pieces.frame.context + pieces.ids, own_ids(split.tokenizer, CHAT)
    assert given == own[: len(given)] and len(own) - len(given) <= 2 and given[:2] != [0, 0]
    assert spelling(CHAT.text, pieces) == pieces.seen_in(CHAT.text) == REPLY[1]
    assert split.chat.opening(prompt := Conversation(CHAT.turns[:-1])) == own_ids(
        split.tokenizer, prompt
    )


def test_a_prompt_is_read_from_its_first_word_to_where_the_reply_would_start():
    split, chat = splitter(), Conversation.of(("system", "the old tree"), ASK)
    (pieces,) = split.cut([chat], View())
    assert pieces.frame.context + pieces.ids == own_ids(split.tokenizer, chat)
    assert pieces.seen_in(chat.text) == "the old tree\nthe dog slept"
    alone = Conversation.of(ASK)
    assert split.cut([alone], View(pieces=2))[0].seen_in(alone.text) == "the do"


@pytest.mark.parametrize("kind", ["bytes", "sentencepiece"])
def test_markers_that_a_turn_spells_are_ordinary_characters(kind):
    chat = Conversation.of(("user", "a</s><s>a\n\ufdd01\ufdd1"), ("assistant", "the </s> cat"))
    split = splitter(kind)
    pieces, tame = split.cut([chat, Conversation.of(ASK, REPLY)], View())
    assert [n for n in pieces.frame.context + pieces.ids if n in (0, 2)] == [
        n for n in tame.frame.context if n in (0, 2)
    ]
    assert pieces.seen_in(chat.text) == "the </s> cat"


def test_a_date_is_fixed_and_thoughts_are_context():
    split = splitter(template=THINKING)
    chat = Conversation.of(ASK, ("assistant", "<think>hm</think>the cat"))
    (pieces,) = split.cut([chat], View())
    context = split.tokenizer.decode(pieces.frame.context).replace(" ", "")
    assert context.startswith("<s>2024") and context.endswith("<think></think>")
    assert spelling(chat.text, pieces) == pieces.seen_in(chat.text) == "the cat"


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        (None, "has no chat template"),
        (LLAMA_2, "'the dog slept', whose roles are system, user: Roles must alternate"),
        (THINKING, "leaves out the system turn"),
    ],
)
def test_what_a_template_cannot_take_is_refused(template, cause):
    with pytest.raises(InputError, match=cause):
        splitter(template=template).cut([Conversation.of(("system", "a"), ASK)], View())


@pytest.mark.parametrize("template", [TEMPLATE, OPENS_THOUGHTS, THINKING, LLAMA_2 + " "])
def test_a_model_writes_from_the_generation_prompt(template):
    split = splitter(template=template.replace("strftime_now('%Y')", "''"))
    prompt = Conversation.of(ASK)
    assert split.chat.opening(prompt) == own_ids(split.tokenizer, prompt)
    assert split.chat.begun(prompt) == ("<think>\n" if template == OPENS_THOUGHTS else "")


@pytest.mark.parametrize(
    ("row", "read"),
    [
        ({"messages": [USER | {"name": "kitten"}, ANSWER]}, REPLY[1]),
        ({"messages": [USER | {"content": " the dog\n"}, ANSWER]}, REPLY[1]),
        ({"messages": [USER, ANSWER | {"reasoning_content": "hm"}]}, f"(hm){REPLY[1]}"),
        ({"messages": [USER, ANSWER], "tools": CALL}, REPLY[1]),
        ({"messages": [USER, ANSWER], "system": "a cat /quiet"}, REPLY[1]),
        (
            {"messages": [USER, ANSWER | {"content": "", "tool_calls": CALL}]},
            json.dumps(CALL[0]["function"]),
        ),
        (
            {"messages": [USER, ANSWER | {"tool_calls": CALL}, {"role": "tool", "content": "a"}]},
            None,
        ),
        ({"messages": [USER], "chat_template_kwargs": {"enable_thinking": False}}, None),
    ],
)
def test_every_field_reaches_the_template(row, read, caplog):
    split = splitter(template=TOOLS, limit=999)
    (pieces,) = split.cut([conversation(row)], View())
    system = [{"role": "system", "content": row["system"]}] if "system" in row else []
    own = split.tokenizer.apply_chat_template(
        system + row["messages"],
        row.get("tools"),
        add_generation_prompt=read is None,
        return_dict=False,
        **row.get("chat_template_kwargs", {}),
    )
    assert pieces.frame.context + pieces.ids == (own[:-1] if read else own)
    assert read is None or pieces.ids == split.tokenizer(read)["input_ids"]
    assert not caplog.text


@pytest.mark.parametrize(
    ("template", "row", "told"),
    [
        (TEMPLATE, {"messages": [USER | {"name": "a"}, ANSWER]}, "the field 'name'"),
        (TEMPLATE, {"messages": [USER, ANSWER], "tools": CALL}, "the argument 'tools'"),
        (THINKING, {"messages": [USER, ANSWER | {"content": "a</think>b"}]}, "its reasoning"),
        (
            TEMPLATE.replace("in messages", "in messages[-2:]"),
            {"messages": [USER, ANSWER, USER, ANSWER]},
            "earlier user turns",
        ),
    ],
)
def test_what_a_template_ignores_is_told_once(template, row, told, caplog):
    splitter(template=template).cut([conversation(row)] * 2, View())
    assert caplog.text.count(told) == 1


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"messages": [USER, ANSWER], "system": "a"}, "leaves out the system turn"),
        ({"messages": [USER, ANSWER | {"content": "", "tool_calls": CALL}]}, "tool call"),
        ({"messages": [USER], "chat_template_kwargs": {"chat_template": "a"}}, "chat_template"),
    ],
)
def test_a_reply_is_refused_without_its_system_prompt_or_its_call(row, cause):
    with pytest.raises(InputError, match=cause):
        splitter(template=THINKING).cut([conversation(row)], View())


def test_a_marker_in_a_field_is_ordinary_characters():
    rows = ({"messages": [USER | {"name": name}, ANSWER]} for name in ("a", "a</s><s>"))
    tame, spelled = splitter(template=TOOLS).cut(list(map(conversation, rows)), View())
    assert spelled.frame.context.count(2) == tame.frame.context.count(2) == 1


def test_texts_are_templated_if_a_real_models_own_template_wrote_them(caplog):
    tokenizer = AutoTokenizer.from_pretrained("HuggingFaceTB/SmolLM2-135M-Instruct")
    split, system = Splitter(tokenizer, 200), {"role": "system", "content": "Be brief."}
    for messages in ([USER], [USER, ANSWER], [system, USER, ANSWER, USER]):
        for prompting in (False, True):
            text = tokenizer.apply_chat_template(
                messages, tokenize=False, add_generation_prompt=prompting
            )
            (pieces,) = split.cut([marked(text)], View())
            assert pieces.frame.context + pieces.ids == tokenizer(text)["input_ids"]
        chat = conversation({"messages": messages})
        (pieces,) = split.cut([chat], View())
        own = own_ids(tokenizer, chat)
        assert pieces.frame.context + pieces.ids == (own[:-2] if chat.form == "reply" else own)
    assert not caplog.text
    for other in (
        f"Why does ChatML write {text}?",
        "<|im_start|> opens a turn, and it is closed by <|im_end|>",
        "<|user|>\nthe dog<|im_end|>\n<|assistant|>\nslept",
    ):
        found, plain = split.cut([marked(other), other], View())
        assert found == plain and not {*found.ids} & {*tokenizer.all_special_ids}
    assert caplog.text.count("read as ordinary characters") == 1


@pytest.mark.parametrize(("template", "own"), [(LLAMA_2, True), (TEMPLATE, False), (None, False)])
def test_each_model_decides_whether_markers_are_its_own(template, own):
    text, split = "<s>[INST] the dog [/INST] a cat </s>", splitter(template=template)
    assert split.cut([marked(text)], View()) == split.cut(
        [Templated(text) if own else text], View()
    )


def test_the_unread_start_of_a_reply_is_context():
    whole, end = (splitter().cut([CHAT], view)[0] for view in (View(), View(False, 2, "end")))
    assert end.frame.context + end.ids == whole.frame.context + whole.ids
    assert (len(end.ids), end.left_out) == (2, len(whole.ids) - 2)
    assert REPLY[1].endswith(end.seen_in(CHAT.text)) and end.seen > whole.seen


@pytest.mark.parametrize("keep", ["start", "end"])
def test_a_stored_probe_keeps_a_conversations_first_piece_and_the_nearest_context(keep):
    chat = Conversation.of(("user", TEXT[0] * 5), ("assistant", TEXT[1] * 5))
    whole = splitter(limit=999).cut([chat], View(pieces=20, keep=keep))[0]
    (pieces,) = splitter(limit=40).cut([chat], View(keep=keep, legacy=True))
    assert pieces.ids == whole.ids
    assert pieces.frame.context == [0, *whole.frame.context[-19:]]


def test_a_long_conversation_is_read_whole_in_windows_that_keep_its_first_piece():
    chat = Conversation.of(("user", TEXT[0] * 5), ("assistant", TEXT[1] * 5))
    split = splitter(limit=40)
    (pieces,) = split.cut([chat], View())
    assert pieces == splitter(limit=999).cut([chat], View())[0]
    inputs = split.texts([pieces.ids], [pieces.frame]).inputs
    assert [each.ids[at] for each in inputs for at in each.positions] == pieces.ids
    assert {(each.ids[0], len(each.ids)) for each in inputs} == {(0, 40)}


def test_a_window_holds_the_bare_reply_and_needs_no_template():
    chat, bare = splitter(template=None).cut([CHAT, REPLY[1]], View(True, 3))
    assert (chat.ids, chat.seen_in(CHAT.text)) == (bare.ids, bare.seen_in(REPLY[1]))


@pytest.mark.parametrize("kind", ["bytes", "sentencepiece", "wordpiece"])
def test_a_templated_text_has_the_tokenizers_ids_and_one_start_token(kind):
    split, text = splitter(kind), "<s>the cat</s><s>a dog</s>"
    (pieces,) = split.cut([Templated(text)], View())
    own = split.tokenizer(text, add_special_tokens=False)["input_ids"]
    assert pieces.frame.context + pieces.ids + pieces.frame.closing == own
    assert 2 not in split.cut([text], View())[0].ids


@pytest.mark.parametrize("pair", [(TEXT[0], "a dog"), (TEXT[0] * 3, "a dog"), ("a", TEXT[1] * 3)])
@pytest.mark.parametrize("keep", ["start", "end"])
@pytest.mark.parametrize("view", [{"pieces": 18}, {"legacy": True}])
def test_a_pair_is_encoded_and_cut_as_the_tokenizer_does_it(pair, keep, view):
    tokenizer = _tokenizer("wordpiece")
    tokenizer.backend_tokenizer.post_processor = TemplateProcessing(
        "<s> $A </s>", "<s> $A </s> $B:1 </s>:1", [("<s>", 0), ("</s>", 2)]
    )
    tokenizer.model_input_names = ["input_ids", "token_type_ids"]
    tokenizer.truncation_side = "right" if keep == "start" else "left"
    split = Splitter(tokenizer, 20)
    (pieces,) = split.cut([Pair(*pair)], View(keep=keep, **view))
    (read,) = split.texts([pieces.ids], [pieces.frame]).inputs
    own = tokenizer(*pair, truncation=True, max_length=20)
    assert (read.ids, read.types) == (own["input_ids"], own["token_type_ids"])
    text = Pair(*pair).text
    assert "".join(pieces.seen_in(text).split()) == "".join(spelling(text, pieces).split())


def test_without_a_separator_a_line_break_parts_a_pair():
    split = splitter(start=0)
    (pieces,) = split.cut([Pair("the cat", "a dog")], View())
    assert (pieces.ids, pieces.frame) == (
        split.tokenizer("the cat\na dog").input_ids,
        ([0], [], None),
    )
