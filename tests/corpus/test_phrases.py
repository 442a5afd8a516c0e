from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from conceptgrid.corpus import tasks, text_words
from conceptgrid.corpus.config import Task
from conceptgrid.corpus.content import Conversation, Pair
from conceptgrid.corpus.passages import own, with_roles
from conceptgrid.corpus.records import Sentence
from conceptgrid.corpus.words.filters import Frequency, Phrases
from conceptgrid.corpus.words.phrases import select_units, with_phrases
from conceptgrid.corpus.words.table import Words

tagged_word = st.tuples(st.sampled_from("abc"), st.sampled_from(["X", "Y", None]))
corpora = st.lists(st.lists(tagged_word, min_size=1, max_size=9), min_size=1, max_size=12)


def table(sentences):
    return Words.of([Sentence(*zip(*sentence, strict=True)) for sentence in sentences])


def plain(*texts):
    return table([[(word, None) for word in text.split()] for text in texts])


@given(corpora, st.integers(1, 4), st.integers(2, 6))
def test_phrases_equal_those_of_a_plain_count(sentences, least, longest):
    runs = [
        (number, start, length, *zip(*sentence[start : start + length], strict=True))
        for number, sentence in enumerate(sentences)
        for start in range(len(sentence))
        for length in range(1, min(longest, len(sentence) - start) + 1)
    ]
    counts = Counter(run[3] for run in runs)
    expected = [
        (number, start, length, " ".join(words), tags[0] if len(set(tags)) == 1 else None)
        for number, start, length, words, tags in runs
        if length == 1 or counts[words] >= least
    ]
    found = with_phrases(table(sentences), Phrases(min=least, longest=longest))
    columns = (found.sentence, found.position, found.length, found.word, found.tag)
    assert list(zip(*columns, strict=True)) == expected


@given(corpora, st.integers(9, 40))
def test_a_selection_is_found_among_the_whole_corpus_s_units(sentences, budget):
    words, phrases = table(sentences), Phrases(min=2)
    chosen = select_units(words, budget, Frequency(cap=3), 0, phrases)
    everything = with_phrases(words, phrases)
    assert everything.take(everything.rows_of(chosen)).word == chosen.word
    assert words.take(words.rows_of(chosen)).word == [unit[0] for unit in chosen.word]
    assert max(Counter(chosen.word).values()) <= 3


def test_a_phrase_keeps_words_that_the_filter_drops():
    words = plain("the cat", "the cat", "the dog", "the end")
    found = select_units(words, None, Frequency(min=2, max=3), 0, Phrases(min=2))
    assert Counter(found.word) == {"the cat": 2, "cat": 2}


def test_no_phrase_spans_a_word_without_a_vector():
    words = plain("a b c d").take(np.array([0, 2, 3]))
    assert with_phrases(words, Phrases(min=1)).word == ["a", "c", "c d", "d"]


def test_texts_keep_their_words_and_lend_them_their_labels(tmp_path):
    rows = ["Fine film,good", "Dull film,bad", "Who knows,good", "Who knows,bad", "Skip it,other"]
    (path := tmp_path / "reviews.csv").write_text("\n".join(["text,label", *rows]))
    task = Task(data=str(path), split="all", label_map={"good": "+", "bad": "-", "other": None})
    found = text_words.with_text_labels(task, 0).train
    assert [s.words for s in found] == [s.words for s in tasks.read_sentences(task, 0).train]
    assert [set(s.tags) for s in found] == [{"+"}, {"-"}, {None}, {None}, {None}]


def test_no_phrase_runs_on_into_the_next_turn_or_the_second_text_of_a_pair():
    chat = Conversation.of(
        ("user", "hi"), ("assistant", "a b"), ("user", "x"), ("assistant", "c d")
    )
    replies = with_roles(Sentence((), (), whole=chat), ["assistant"])
    pair = own(Sentence(tuple("abcd"), (None,) * 4, whole=Pair("a b", "c d")))
    units = with_phrases(Words.of([replies, pair]), Phrases(min=1))
    assert {word for word in units.word if " " in word} == {"a b", "c d"}
