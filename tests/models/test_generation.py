"""The loop that generates, against one whole pass for each token of each prompt."""

from itertools import islice

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from conceptgrid.models.editing.shifting import shifting
from conceptgrid.models.generation.loop import generate
from conceptgrid.models.generation.text import continuations, stream_tokens
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.sources.source import ModelSource
from tests.models.families import save_family

CONTEXT = 16
# One stays within the context, one outgrows it, and one is too long from the start.
PROMPTS = [[0, 9], list(range(20, 32)), [0, *range(40, 62)]]


@pytest.fixture(scope="module", params=["gpt2", "llama", "mamba"])
def runtime(request, tmp_path_factory):
    """It has a head of its own, as a tied random head only repeats the last token."""
    folder = tmp_path_factory.mktemp("writer")
    save_family(request.param, folder)
    config = AutoConfig.from_pretrained(folder, tie_word_embeddings=False, initializer_range=0.3)
    torch.manual_seed(0)
    AutoModelForCausalLM.from_config(config).save_pretrained(folder)
    return Runtime.writer(ModelSource(str(folder), context=CONTEXT))


def window_of(ids):
    return ids if len(ids) <= CONTEXT else ids[:1] + ids[1 - CONTEXT :]


@torch.no_grad()
def plainly(runtime, prompt, count):
    ids = list(prompt)
    for _ in range(count):
        ids.append(int(runtime.model(torch.tensor([window_of(ids)])).logits[0, -1].argmax()))
    return ids


def text_after(runtime, prompt, ids):
    decode = runtime.splitter.tokenizer.decode
    return decode(ids).removeprefix(decode(prompt))


def test_each_row_of_a_batch_is_continued_as_its_prompt_alone(runtime):
    *_, last = islice(generate(runtime, PROMPTS), 26)
    expected = [plainly(runtime, prompt, 28 - len(prompt)) for prompt in PROMPTS]
    assert last.ids.tolist() == expected
    assert len(set(expected[0])) > 5


def test_within_the_context_a_step_computes_one_position(runtime):
    steps = islice(generate(runtime, PROMPTS[1:2], [1]), 7)
    computed = [step.states[1].shape[1] for step in steps]
    assert computed == [12, 1, 1, 1, 1, CONTEXT, CONTEXT]


def test_each_row_stops_at_its_own_count_or_end_token(runtime, monkeypatch):
    whole = [plainly(runtime, prompt, 8) for prompt in PROMPTS]
    # An end token within a longer prompt must not end that row.
    ends = {whole[0][6], PROMPTS[2][5]}
    monkeypatch.setattr(runtime, "end_tokens", ends)
    expected = []
    for prompt, ids in zip(PROMPTS, whole, strict=True):
        stop = next((n for n in range(len(prompt), len(ids)) if ids[n] in ends), len(ids))
        expected.append(text_after(runtime, prompt, ids[:stop]))
    assert continuations(runtime, PROMPTS, 8) == expected
    assert any(expected)


def test_a_streamed_token_comes_with_its_own_state_beyond_the_context(runtime, monkeypatch):
    monkeypatch.setattr(runtime, "end_tokens", set())
    prompt = PROMPTS[1]
    ids, streamed = plainly(runtime, prompt, 8), list(stream_tokens(runtime, prompt, 8, [2]))
    assert "".join(text for text, _ in streamed) == text_after(runtime, prompt, ids)
    for length, (_, states) in enumerate(streamed, len(prompt) + 1):
        expected = runtime.states(torch.tensor([window_of(ids[:length])]), None, [2])[2]
        torch.testing.assert_close(states[2], expected[:, -1:], atol=1e-4, rtol=1e-4)


def test_each_row_can_be_shifted_by_its_own_vector(runtime):
    width = runtime.widths([1])[1]
    shifts = torch.stack([torch.zeros(1, width), torch.linspace(-9, 9, width)[None]])
    with shifting(runtime.traits, 1, shifts):
        plain, steered = continuations(runtime, [PROMPTS[1]] * 2, 8)
    with shifting(runtime.traits, 1, shifts[1, 0]):
        assert [steered] == continuations(runtime, PROMPTS[1:2], 8)
    assert [plain] == continuations(runtime, PROMPTS[1:2], 8) != [steered]
