from collections import Counter

import numpy as np
import pytest

from conceptgrid.corpus.passages import own
from conceptgrid.corpus.records import Sentence
from conceptgrid.corpus.words.derived import DERIVED
from conceptgrid.corpus.words.filters import Frequency
from conceptgrid.corpus.words.selection import frequent_enough, within_budget
from conceptgrid.corpus.words.table import Words

SENTENCES = np.repeat(np.arange(300), np.random.default_rng(0).integers(1, 20, 300))
WORDS = Words(SENTENCES, np.zeros_like(SENTENCES), ["a"] * len(SENTENCES))
TEXTS = Words.of([own(Sentence(("a",) * n, (None,) * n)) for n in (30, 50_000, *[300] * 100)])


def test_a_budget_takes_whole_sentences_and_nearly_fills():
    rows = within_budget(WORDS, 1000, seed=0)
    assert 980 < len(rows) <= 1000
    assert np.isin(SENTENCES, SENTENCES[rows]).sum() == len(rows)
    assert not np.array_equal(rows, within_budget(WORDS, 1000, seed=1))


def test_a_smaller_budget_is_a_prefix_of_a_larger_one():
    larger, smaller = (within_budget(WORDS, budget, seed=3) for budget in (1500, 400))
    np.testing.assert_array_equal(larger[within_budget(WORDS.take(larger), 400, seed=3)], smaller)


@pytest.mark.parametrize("seed", range(5))
def test_running_texts_fill_a_budget_and_a_long_one_gets_about_its_share(seed):
    larger, smaller = (within_budget(TEXTS, budget, seed) for budget in (20_000, 100))
    assert (len(larger), len(smaller)) == (20_000, 100)
    assert 0.4 < np.mean(TEXTS.sentence[larger] == 1) < 0.85
    np.testing.assert_array_equal(larger[within_budget(TEXTS.take(larger), 100, seed)], smaller)


@pytest.mark.parametrize(
    ("frequency", "kept"),
    [
        ({}, {"a": 9, "A": 1, "b": 4, "c": 2}),
        ({"min": 2}, {"a": 9, "b": 4, "c": 2}),
        ({"max": 4}, {"A": 1, "b": 4, "c": 2}),
        ({"min": 2, "cap": 3}, {"a": 3, "b": 3, "c": 2}),
    ],
)
def test_the_frequency_filter(frequency, kept):
    words = list("aaaaaaaaaAbbbbcc")
    assert Counter(words[row] for row in frequent_enough(words, Frequency(**frequency), 0)) == kept


def test_a_cap_draws_a_seeded_sample():
    first, again, other = (frequent_enough(["a"] * 99, Frequency(cap=5), s) for s in (0, 0, 1))
    assert first.tolist() == again.tolist() != other.tolist()


@pytest.mark.parametrize(
    ("name", "tags"),
    [
        ("casing", ["title", "upper", "mixed", "lower", "lower", None]),
        ("suffix", ["-ation", None, None, "-ing", None, None]),
        ("position", ["first", "inside", "inside", "inside", "inside", "last"]),
    ],
)
def test_label_sets_that_need_no_annotation(name, tags):
    assert DERIVED[name](["Creation", "NASA", "iPod", "singing", "sing", "42"]) == tags
