import numpy as np

from conceptgrid.cluster.codes import one_hot
from conceptgrid.concepts.alignment.phrases import count_by_length, describe_phrases
from conceptgrid.corpus.records import Sentence
from conceptgrid.corpus.words.filters import Phrases
from conceptgrid.corpus.words.phrases import with_phrases
from conceptgrid.corpus.words.table import Words

TEXTS = [("of the best", "good")] * 3 + [("of the worst", "bad")] * 2
WORDS = Words.of([Sentence(tuple(text.split()), (label,) * 3) for text, label in TEXTS])
UNITS = with_phrases(WORDS, Phrases(min=2, longest=2))
CONCEPTS = one_hot(np.where(np.array(UNITS.tag) == "good", 4, 7))


def test_a_phrase_that_both_labels_have_is_counted_but_not_listed():
    assert describe_phrases(UNITS, UNITS, CONCEPTS, {4: "good", 7: "bad"}) == [
        {"phrases": 6, "top_phrases": "the best", "top_phrase_members": 3},
        {"phrases": 4, "top_phrases": "the worst", "top_phrase_members": 2},
    ]


def test_counts_by_length_in_all_and_in_aligned_concepts():
    counts = count_by_length(UNITS, CONCEPTS, np.array([7]), 3)
    assert [list(row.values()) for row in counts] == [
        [1, 15, 4, 6, 3],
        [2, 10, 3, 4, 2],
        [3, 0, 0, 0, 0],
    ]
