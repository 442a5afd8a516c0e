"""A label that may mean none is never learned unsaid, and the advice works."""

import pytest

from tests.corpus.saved import inspect, json_lines, labelled, sentences, texts, write
from tests.corpus.writers import tagged


@pytest.mark.parametrize(
    ("counts", "suspect"),
    [
        ({"0": 30, "1": 30, "-1": 4}, "-1"),
        ({"0": 9, "1": 9, "2": 9, "-1": 9}, "-1"),
        ({"sport": 9, "art": 9, "NA": 9}, "NA"),
        ({"0": 12, "1": 12, "-1": 9}, None),
        ({"1": 30, "-1": 4}, None),
        ({"hate": 9, "spam mail": 9, "none": 9}, None),
    ],
)
def test_a_label_that_may_mean_none_is_kept_with_a_warning(counts, suspect):
    found, warnings = texts(labelled(counts))
    assert len(found) == sum(counts.values())
    assert bool(warnings) == bool(suspect) == ("Warning" in inspect("t.csv"))
    if suspect:
        assert f"t.csv: the label {suspect!r} looks like a missing value" in warnings
        same = {label: label for label in counts}
        assert texts("t.csv", label_map=same) == (found, "")
        kept = {text for text in found if text.label != suspect}
        assert texts("t.csv", label_map=same | {suspect: None}) == (kept, "")


def test_a_tag_that_may_mean_none():
    json_lines("w.jsonl", [{"tokens": ["a", "b"], "tags": [1, -100]}])
    assert "`label_map: {-100: null}`" in sentences("w.jsonl")[1]
    assert sentences("w.jsonl", label_map={-100: None}) == ([tagged("a/1 b/_")], "")


def test_a_rare_minus_100_is_not_learned_in_silence():
    rows = "".join(f"It is lamp {n},{-100 if n < 7 else n % 2}\n" for n in range(140))
    assert "'-100' looks like a missing value" in texts(write("t.csv", f"text,label\n{rows}"))[1]
