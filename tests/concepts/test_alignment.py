from collections import Counter, defaultdict

import numpy as np
import pytest

from conceptgrid.cluster.codes import as_codes, one_hot
from conceptgrid.concepts.alignment.overlap import Overlap, TaggedCorpus
from conceptgrid.concepts.alignment.summary import describe_concepts


def slow_counts(words, tags, concepts, matching, theta):
    """The definitions, word for word. Each concept maps its members to their strengths."""
    counted = [tag for tag, n in Counter(tags).items() if n >= 6 and tag is not None]
    tags_of = defaultdict(set)
    for word, tag in zip(words, tags, strict=True):
        tags_of[word].add(tag)
    judged, eligible, chosen = 0, 0, []
    for strengths in filter(len, concepts):
        size, members = len(strengths), [row for row in strengths if tags[row] is not None]
        judged += len(members) >= min(size, 6)
        if len({words[row] for row in members}) <= 5:
            continue
        eligible += 1
        if matching == "token":
            matches = {tag: [row for row in members if tags[row] == tag] for tag in set(tags)}
        else:
            matches = {t: [row for row in members if t in tags_of[words[row]]] for t in counted}
        total = sum(map(strengths.get, members))
        shares = {tag: sum(map(strengths.get, rows)) / total for tag, rows in matches.items()}
        chosen += [tag for tag, share in shares.items() if share >= theta][-1:]
    return judged, eligible, len(chosen), len(counted), len(set(chosen) & set(counted))


def overlap(words, tags, concepts):
    return Overlap(TaggedCorpus(words, tags), np.arange(len(concepts)), one_hot(np.array(concepts)))


@pytest.mark.parametrize("matching", ["token", "type"])
@pytest.mark.parametrize("theta", [0.7, 0.9, 1.0])
@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("untagged", [0, 0.4])
@pytest.mark.parametrize("overlapping", [False, True])
def test_counts_follow_the_definitions(matching, theta, seed, untagged, overlapping):
    rng = np.random.default_rng(seed)
    types = rng.integers(0, 150, 1500)
    kinds = np.where(rng.random(1500) < 0.93, types % 8, rng.integers(0, 12, 1500))
    words, tags = [f"w{n}" for n in types], [f"T{n}" for n in kinds]
    tags = [None if rng.random() < untagged else tag for tag in tags]
    rows = np.sort(rng.choice(1500, 900, replace=False))
    concepts = (types[rows] % 8) * 10 + rng.geometric(0.5, 900)
    codes = one_hot(concepts).toarray()
    if overlapping:  # Some rows lose their unit, and many get a weaker one of the same family.
        codes += 0.25 * one_hot(concepts // 10 * 10, codes.shape[1]).toarray()
        codes[rng.random(900) < 0.1] = 0
    found = Overlap(TaggedCorpus(words, tags), rows, as_codes(codes)).scores(matching, theta)
    members = [dict(zip(rows[x > 0], x[x > 0].tolist(), strict=True)) for x in codes.T]
    expected = slow_counts(words, tags, members, matching, theta)
    assert (found.judged, found.eligible, found.aligned, found.tags, found.covered) == expected
    assert 0 < found.aligned < found.judged
    assert (found.judged == found.concepts) == (untagged == 0)
    assert found.score == (found.aligned / found.judged + found.covered / found.tags) / 2


def test_a_share_of_exactly_theta_is_aligned():
    found = overlap([f"w{n}" for n in range(20)], ["A"] * 19 + ["B"], [0] * 20)
    assert found.scores("token", 0.95).aligned == 1
    assert found.scores("token", 0.951).aligned == 0


def test_five_types_are_too_few_but_count_as_a_concept():
    scores = overlap(list("abcdee" + "fghijk"), ["A"] * 12, [0] * 6 + [1] * 6).scores("token", 1)
    assert (scores.eligible, scores.aligned, scores.alignment) == (1, 1, 0.5)


def test_type_matching_counts_for_the_tag_that_appears_last():
    found = overlap(list("abcdef") * 2, ["Z"] * 6 + ["A"] * 6, [0] * 6)
    names = found.corpus.tag_names
    assert names[found.aligned_tags("token", 0.95)[0]] == "Z"
    assert names[found.aligned_tags("type", 0.95)[0]] == "A"


def test_concepts_are_described():
    found = overlap(["b", "a", "a", "a", "x"], ["N", "V", "V", "A", None], [7, 7, 7, 7, 9])
    first, second = describe_concepts(found, 0.95)
    assert first == {
        "concept": 7,
        "size": 4,
        "types": 2,
        "top_words": "a b",
        "best_tag": "V",
        "purity": 0.5,
        "eligible": False,
        "aligned": False,
        "tagged_words": 4,
    }
    assert (second["best_tag"], second["purity"]) == (None, None)


def test_untagged_words_count_neither_for_nor_against_a_tag():
    words = [f"w{n}" for n in range(40)]
    tags = ["A"] * 6 + [None] * 14 + ["A"] * 5 + [None] * 15
    found = overlap(words, tags, [0] * 20 + [1] * 20)
    scores = found.scores("token", 0.95)
    assert (scores.concepts, scores.judged, scores.aligned, scores.alignment) == (2, 1, 1, 1)
    assert [each["purity"] for each in describe_concepts(found, 0.95)] == [1, None]


def test_a_word_without_a_suffix_counts_against_one():
    corpus = TaggedCorpus([f"w{n}" for n in range(20)], ["-ing"] * 6 + [None] * 14, complete=True)
    (concept,) = describe_concepts(Overlap(corpus, np.arange(20), as_codes(np.ones((20, 1)))), 0.95)
    assert (concept["purity"], concept["aligned"]) == (0.3, False)


def test_a_phrase_counts_if_all_its_words_are_tagged():
    units = ["a", "a b", "b", "b c", "c"]
    corpus = TaggedCorpus(units, ["A", None, "B", None, None], np.array([1, 2, 1, 2, 1]))
    assert corpus.known.tolist() == [True, True, True, False, False]


def test_weak_units_are_concepts_and_dead_units_and_noise_are_not():
    codes = as_codes([[5, 0, 1], [5, 0, 1], [5, 0, 3], [0, 0, 0]])
    corpus = TaggedCorpus(["a", "a", "\n\n", "x"], ["N", "N", "V", "V"])
    strong, weak = describe_concepts(Overlap(corpus, np.arange(4), codes), 0.95)
    assert [(each["concept"], each["size"], each["purity"]) for each in (strong, weak)] == [
        (0, 3, 2 / 3),
        (2, 3, 3 / 5),
    ]
    assert (strong["top_words"], weak["top_words"]) == ("a ↵↵", "↵↵ a")
