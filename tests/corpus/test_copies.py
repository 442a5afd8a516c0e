"""Near copies are found, and texts that are only alike are not."""

import random

import pytest

from conceptgrid.corpus.config import Task
from conceptgrid.corpus.records import Text
from conceptgrid.corpus.splits.copies import plain_words
from conceptgrid.corpus.splits.families import regrouped

LONG = (
    "the night train to the coast was late again so we played cards in the waiting room until "
    "the guard woke up and sold us tea"
)


def families(texts):
    found = {}
    for each in regrouped(Task(data="x"), [Text(text, "") for text in texts]):
        found.setdefault(each.group or each.text, set()).add(each.text)
    return sorted(map(sorted, found.values()))


def invented(rng, length):
    return [f"w{rng.randrange(10**6)}" for _ in range(length)]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("It ISN'T.", "it is n’t…"),
        ("Tea &amp; cake", "tea & cake!"),
        ("RT @ann: late again http://t.co/a1", "@bob late again https://t.co/b2"),
        (LONG, f"so true! {LONG} haha"),
        (LONG, f"RT @ann: {LONG[:90]}…"),
        (LONG, LONG.replace("cards", "chess")),
        (LONG, "we played cards in the waiting room"),
        ("my phone was stolen", "my phone was stolen today"),
        ("夜の列車はまた遅れて着いた", "昨日も夜の列車はまた遅れて着いた。"),
    ],
)
def test_near_copies(one, other):
    assert families([one, "Nothing like it.", other]) == sorted(
        [sorted([one, other]), ["Nothing like it."]]
    )


@pytest.mark.parametrize(
    "texts",
    [
        ["ok 😀", "ok 😡", "$5", "5", "की", "का", "?", "!", "@ann", "@bob"],
        ["The lamp was a waste of money.", "The stool was a waste of money."],
        ["late again", "in the waiting room", LONG],
        [f"{LONG}. Is {n} odd?" for n in range(30)],
    ],
)
def test_texts_that_are_only_alike(texts):
    assert len(families(texts)) == len(texts)


def test_only_case_punctuation_and_addresses_are_set_aside():
    assert plain_words("RT @a: Don't—pay $5 at www.x.org!") == "dont pay $5 at"


def test_phrases_follow_their_sentence_and_common_ones_join_no_two():
    rng = random.Random(0)
    common = ["one", "of", "the", "best"]
    sentences = [invented(rng, 5) + common + invented(rng, 5) for _ in range(40)]
    spans = [(0, 14), (0, 9), (1, 8), (0, 3), (2, 3), (9, 14), (10, 12), (5, 9), (8, 9)]
    phrases = [{" ".join(words[a:b]) for a, b in spans} for words in sentences]
    texts = sorted(set().union(*phrases))
    found = families(texts)
    shared = {"one of the best", "best"}
    assert sorted(sorted({*x} - shared) for x in found) == sorted(
        sorted(x - shared) for x in phrases
    )
    assert families(texts[::-1]) == found


def test_every_quotation_is_found_as_a_slow_search_finds_it():
    rng = random.Random(1)
    wholes = [invented(rng, 13) for _ in range(200)]
    parts = [rng.choice(wholes)[n : n + 6] for n in rng.choices(range(8), k=100)]
    parts += [invented(rng, 9) + part for part in parts[:30]]
    texts = sorted({" ".join(words) for words in wholes + parts})
    family = {text: n for n, members in enumerate(families(texts)) for text in members}
    within = [(a, b) for a in texts for b in texts if a != b and f" {a} " in f" {b} "]
    assert len(within) > 100 and all(family[a] == family[b] for a, b in within)
    alone = set(texts) - {text for pair in within for text in pair}
    assert len({family[text] for text in alone}) == len(alone) > 50
