"""A label that may mean none is never learned unsaid, and the advice works."""

import pytest

from conceptgrid.errors import InputError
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
def test_a_label_that_may_mean_none_is_refused_until_it_is_mapped(counts, suspect):
    name = labelled(counts)
    if not suspect:
        assert len(texts(name)[0]) == sum(counts.values()) and "Warning" not in inspect(name)
        return
    for reading in (texts, inspect):
        with pytest.raises(InputError, match=f"t.csv: the label {suspect!r} looks.*`label_map`"):
            reading(name)
    same = {label: label for label in counts}
    found, warnings = texts(name, label_map=same)
    assert (len(found), warnings) == (sum(counts.values()), "")
    kept = {text for text in found if text.label != suspect}
    assert texts(name, label_map=same | {suspect: None}) == (kept, "")


def test_the_map_of_one_source_settles_nothing_for_another():
    write("a.csv", "text,label\n" + "".join(f"It is lamp {n},{'xy'[n % 2]}\n" for n in range(20)))
    mapped = {"data": "a.csv", "label_map": {"x": 0, "y": 1}}
    with pytest.raises(InputError, match="'NA' looks like a missing value"):
        texts(sources=[mapped, labelled({"0": 9, "1": 9, "NA": 9})])


def test_a_tag_that_may_mean_none():
    json_lines("w.jsonl", [{"tokens": ["a", "b"], "tags": [1, -100]}])
    with pytest.raises(InputError, match=r"`label_map: \{-100: null\}`"):
        sentences("w.jsonl")
    assert sentences("w.jsonl", label_map={-100: None}) == ([tagged("a/1 b/_")], "")
    assert sentences("w.jsonl", label_map={-100: -100}) == ([tagged("a/1 b/-100")], "")


@pytest.mark.parametrize("filler", ["-", "NA", "nan"])
def test_a_filler_in_a_partly_tagged_corpus_is_not_learned(filler):
    write("w.tsv", f"Tom\tNAME\nran\t{filler}\noff\t{filler}\n\n")
    for reading in (sentences, inspect):
        with pytest.raises(InputError, match=f"`label_map: {{'{filler}': null}}`"):
            reading("w.tsv")
    assert sentences("w.tsv", label_map={filler: None}) == ([tagged("Tom/NAME ran/_ off/_")], "")
    assert sentences("w.tsv", label_map={filler: filler})[0][0].tags[1] == filler
    write("w.tsv", f"Tom\tNAME\n-\t{filler}\nAda\tNAME\n\n")
    assert sentences("w.tsv")[0][0].tags == ("NAME", filler, "NAME")


def test_a_rare_minus_100_is_not_learned():
    rows = "".join(f"It is lamp {n},{-100 if n < 7 else n % 2}\n" for n in range(140))
    with pytest.raises(InputError, match="'-100' looks like a missing value"):
        texts(write("t.csv", f"text,label\n{rows}"))


def test_labels_with_a_comma_are_not_numbers():
    counts = {"1,0": 9, "1,2": 9, "2,00": 9}
    assert {text.label for text in texts(labelled(counts))[0]} == set(counts)
    write("t.txt", "".join(f"It is lamp {n}@1,{n % 2}\n" for n in range(20)))
    assert {text.label for text in texts("t.txt", format="label-last")[0]} == {"1,0", "1,1"}
    with pytest.raises(InputError, match="'1' and '1,0' look like one class"):
        texts(labelled({"1": 9, "1,0": 9, "0": 9}))
    assert len(texts("t.csv", label_map={"1": "a", "1,0": "b", "0": "c"})[0]) == 27
