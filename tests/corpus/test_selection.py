from collections import Counter

import numpy as np
import pytest

from conceptgrid.corpus.words.derived import DERIVED
from conceptgrid.corpus.words.filters import Frequency
from conceptgrid.corpus.words.selection import frequent_enough, within_budget

SENTENCES = np.repeat(np.arange(300), np.random.default_rng(0).integers(1, 20, 300))


def test_a_budget_takes_whole_sentences_and_nearly_fills():
    rows = within_budget(SENTENCES, 1000, seed=0)
    assert 980 < len(rows) <= 1000
    assert np.isin(SENTENCES, SENTENCES[rows]).sum() == len(rows)
    assert not np.array_equal(rows, within_budget(SENTENCES, 1000, seed=1))


def test_a_smaller_budget_is_a_prefix_of_a_larger_one():
    larger, smaller = (within_budget(SENTENCES, budget, seed=3) for budget in (1500, 400))
    np.testing.assert_array_equal(larger[within_budget(SENTENCES[larger], 400, seed=3)], smaller)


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
