"""Tables as pandas, R and labelling tools save them."""

import json
from pathlib import Path

import pandas as pd
import pytest

from conceptgrid.corpus.records import Text
from conceptgrid.errors import InputError
from tests.corpus.saved import ROWS, TEXTS, inspect, json_lines, texts, write
from tests.corpus.writers import read

PANDAS = {
    "csv": lambda frame: frame.to_csv("t"),
    "csv saved thrice": lambda frame: (
        frame.set_axis(["phrase", "mood"], axis=1)
        .reset_index(names="Unnamed: 0")
        .reset_index(names="Unnamed: 0.1")
        .to_csv("t")
    ),
    "csv with no names": lambda frame: frame.set_axis([0, 1], axis=1).to_csv("t"),
    "csv with no names or index": lambda x: x.set_axis([0, 1], axis=1).to_csv("t", index=False),
    "feather": lambda frame: frame.to_feather("t"),
    "parquet": lambda frame: frame.sample(frac=1, random_state=0).to_parquet("t"),
    "lists": lambda frame: write("t", json.dumps(frame.to_dict("list"))),
    **{
        orient: lambda frame, orient=orient: frame.to_json("t", orient=orient)
        for orient in ("columns", "index", "split", "table", "records")
    },
}


@pytest.mark.parametrize("how", PANDAS)
def test_tables_as_pandas_saves_them(how):
    PANDAS[how](pd.DataFrame([row[1:] for row in ROWS], columns=["text", "label"]))
    assert texts("t") == (set(TEXTS), "")


def test_a_pickle_is_named():
    pd.DataFrame(ROWS).to_pickle("t")
    with pytest.raises(InputError, match="is a Python pickle"):
        texts("t")


@pytest.mark.parametrize(
    "text",
    [
        '"text" "label"\n"1" "A \\"fine\\" film" "pos"\n"2" "Dull, long" "neg"\n',
        '"text"\t"label"\n"1"\t"A \\"fine\\" film"\t"pos"\n"2"\t"Dull, long"\t"neg"\n',
        '"text","label"\n"1","A \\"fine\\" film","pos"\n"2","Dull, long","neg"\n',
        'text\tlabel\n1\tA "fine" film\tpos\n2\tDull, long\tneg\n',
        '"";"text";"label"\n"1";"A ""fine"" film";"pos"\n"2";"Dull, long";"neg"\n',
    ],
)
def test_tables_as_r_saves_them(text):
    expected = [Text('A "fine" film', "pos"), Text("Dull, long", "neg")]
    assert read(Path(write("t", text)))[0] == expected


# Each gives a row from a text and its labels, of which there may be none.
TOOLS = {
    "doccano": lambda text, labels: {"id": 1, "text": text, "label": labels, "Comments": []},
    "Label Studio": lambda text, labels: {
        "id": 1,
        "annotations": [{"id": 1, "result": [{"value": {"choices": [x]}}]} for x in labels * 2],
        "predictions": [{"result": [{"value": {"choices": ["pos"]}}]}],
        "data": {"text": text},
    },
    "Label Studio's JSON-MIN": lambda text, labels: (
        {"text": text, "annotator": 1} | dict(zip(["sentiment"], labels, strict=False))
    ),
    "Prodigy": lambda text, labels: {
        "text": text,
        "_task_hash": len(text),
        "options": [{"id": "pos", "text": "pos"}, {"id": "neg", "text": "neg"}],
        "accept": labels or ["pos"],
        "answer": "accept" if labels else "ignore",
    },
    "Argilla": lambda text, labels: {
        "fields": {"text": text},
        "suggestions": {"label": {"value": "pos"}},
        "responses": {"label": [{"value": x, "user_id": "a"} for x in labels]},
        "status": "completed",
    },
    "Argilla, flat": lambda text, labels: (
        {"text": text, "label.responses": labels, "label.suggestion": "pos", "status": "completed"}
    ),
}


@pytest.mark.parametrize("tool", TOOLS)
def test_exports_of_labelling_tools(tool):
    rows = [TOOLS[tool](text, [label]) for _, text, label in ROWS] + [TOOLS[tool]("Not done", [])]
    found, warnings = texts(write("t.json", json.dumps(rows)))
    assert (found, warnings) == (set(TEXTS), "t.json: texts with no label are left out: 1.")


def test_prodigys_rejections_are_not_learned_as_its_proposal():
    answers = {"pos": "accept", "neg": "reject"}
    rows = [{"text": t, "_task_hash": n, "label": "pos", "answer": answers[x]} for n, t, x in ROWS]
    json_lines("t.jsonl", [*rows, rows[0] | {"text": "Who knows", "answer": "ignore"}])
    assert "set `labels: answer`" in inspect("t.jsonl")
    assert {text.label for text in read(Path("t.jsonl"))[0]} == {"pos"}
    assert texts("t.jsonl", labels="answer")[0] == {Text(t, answers[x]) for _, t, x in ROWS}


def test_a_nested_field_is_offered_by_its_dotted_name():
    json_lines("t.jsonl", [{"text": text, "meta": {"mood": label}} for _, text, label in ROWS])
    with pytest.raises(InputError, match=r"Set `labels` to one of: meta\.mood\."):
        texts("t.jsonl")
    assert texts("t.jsonl", labels="meta.mood") == (set(TEXTS), "")


@pytest.mark.parametrize(
    "row",
    [
        {"text": "Tom ran off", "label": [[0, 3, "PER"]]},
        {"text": "Tom ran", "label": [[0, 3, "PER"], [4, 7, "ACT"]]},
        {"text": "Tom ran off", "spans": [{"start": 0, "end": 3, "label": "PER"}]},
    ],
)
def test_spans_are_refused_as_such(row):
    with pytest.raises(InputError, match="Spans and other objects are not read"):
        read(Path(json_lines("t.jsonl", [row] * 3)))
