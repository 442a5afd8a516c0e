import gzip
import json
from contextlib import nullcontext
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import zarr

from conceptgrid.cli.exchange import import_
from conceptgrid.errors import InputError
from conceptgrid.study.config import validate
from conceptgrid.study.plan import Plan

SENTENCES = [["Cats", "don't", "bark"], ["a|||b", "café", "猫", "#1"], ["Cats", "don't", "bark"]]
TOKENS = [
    ["cat##s", "don't", "bark"],
    ["Ġa|||b", "ĠcafÃ©", "[UNK]", "#1"],
    ["▁Cats", "don't", "bark"],
]
WORDS = [word for sentence in SENTENCES for word in sentence]
VALUES = np.random.default_rng(0).normal(size=(2, 10, 4)).astype(np.float32)
BLOCKS = np.split(VALUES, [3, 7], axis=1)
CORPUS = Path("text.word")
NAMED = Path("results/activations/imported/mine")


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("conceptgrid.exchange.incoming.PART_ROWS", 4)
    monkeypatch.setattr("conceptgrid.exchange.incoming.CHUNK_ROWS", 2)
    CORPUS.write_text("".join(" ".join(s) + "\n" for s in SENTENCES), encoding="utf-8")
    Path("text.label").write_text("N V V\nN N N N\nN V V\n")


def json_lines(tokens=TOKENS, numbers=(0, 1, 2), blocks=BLOCKS):
    def feature(token, layers):
        values = [{"index": n, "values": row.tolist()} for n, row in enumerate(layers)]
        return {"token": token, "layers": values}

    lines = (
        json.dumps({"linex_index": n, "features": list(map(feature, ts, b.transpose(1, 0, 2)))})
        for n, ts, b in zip(numbers, tokens, blocks, strict=True)
    )
    Path("mine.json").write_text("\n".join(lines))
    return Path("mine.json")


def gzipped():
    Path("mine.json.gz").write_bytes(gzip.compress(json_lines().read_bytes()))
    return Path("mine.json.gz")


def hdf5():
    texts = [" ".join(sentence) for sentence in SENTENCES]
    index = {texts[0]: "0", texts[1]: "1", f"{texts[2]} (Occurrence 2)": "2"}
    with h5py.File("mine.hdf5", "w") as file:
        for number, block in enumerate(BLOCKS):
            file[str(number)] = block
        file.create_dataset(
            "sentence_to_index", data=[json.dumps(index)], dtype=h5py.string_dtype()
        )
    return Path("mine.hdf5")


def points(layer, vocab=("bark|||2|||2|||2", "a|||b|||1|||1|||0", "Cats|||1|||0|||0"), values=None):
    np.save("mine.npy", VALUES[0, [9, 3, 0]].astype(np.float64) if values is None else values)
    np.save("vocab.npy", np.array(vocab))
    import_(Path("mine.npy"), CORPUS, Path("vocab.npy"), layers=str(layer))


def plan(task=None, **concepts):
    config = {
        "models": {"mine": str(NAMED)},
        "tasks": {"t": task or {"data": str(CORPUS), "split": "all"}},
        "concepts": {"clusters": 2, **concepts},
    }
    return Plan(validate(config), real=False).concepts


@pytest.mark.parametrize("write", [json_lines, gzipped, hdf5])
def test_neurox_files_give_the_corpus_words_and_the_same_values(write):
    import_(write(), CORPUS, layers="12,6")
    assert pd.read_parquet(NAMED / "6_12" / "words.parquet")["word"].tolist() == WORDS
    for layer, expected in zip(("12", "06"), VALUES, strict=True):
        np.testing.assert_array_equal(
            zarr.open(NAMED / "6_12" / f"layer-{layer}.zarr")[:], expected
        )


@pytest.mark.parametrize("name", ["plain.txt", "alone.word"])
def test_a_corpus_without_tags_is_split_at_spaces_only(name, capsys):
    import_(json_lines(), CORPUS.rename(name))
    assert pd.read_parquet(NAMED / "0-1" / "words.parquet")["word"].tolist() == WORDS
    assert '"format": "tokens"' in capsys.readouterr().out


@pytest.mark.parametrize(
    ("token", "fits"), [("▁猫", True), ("ĠçĮ«", True), ("<0xE7><0x8C><0xAB>", True), ("犬", False)]
)
def test_words_of_other_scripts_are_checked_too(token, fits):
    file = json_lines([TOKENS[0], ["a|||b", "cafe", token, "#1"], TOKENS[2]])
    with nullcontext() if fits else pytest.raises(InputError, match="the corpus has '猫'"):
        import_(file, CORPUS)
    assert (NAMED / "0-1").exists() == fits


def test_filtered_points_are_put_in_corpus_order():
    points(layer=7)
    assert pd.read_parquet(NAMED / "7" / "words.parquet")["word"].tolist() == [
        "Cats",
        "a|||b",
        "bark",
    ]
    np.testing.assert_array_equal(zarr.open(NAMED / "7" / "layer-07.zarr")[:], VALUES[0, [0, 3, 9]])


def test_layers_imported_one_by_one_join_the_grid_without_extraction():
    points(layer=7)
    points(layer=12)
    assert [cell.columns["layer"] for cell in plan().cells] == [7, 12]
    assert [cell.columns["layer"] for cell in plan(layers=-1).cells] == [12]
    assert all(cell.fit.extraction.output.exists() for cell in plan().cells)
    with pytest.raises(InputError, match=r"no layer 3\. It holds layers 7, 12"):
        plan(layers=3)
    with pytest.raises(InputError, match="only 3 words"):
        plan(clusters=4)
    with pytest.raises(InputError, match="split: all"):
        plan(task={"data": str(CORPUS)})


def test_an_earlier_import_is_never_overwritten():
    points(layer=7)
    with pytest.raises(InputError, match="already holds layer 7"):
        points(layer=7)
    with pytest.raises(InputError, match="other words"):
        import_(json_lines(), CORPUS)


def cut(path):
    path.write_bytes(path.read_bytes()[:-40])
    return path


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: import_(json_lines(numbers=(0, 1, 3)), CORPUS), "line 3: sentence 3 .* is past"),
        (lambda: import_(json_lines(numbers=(0, 0, 2)), CORPUS), "line 2: sentence 0 follows"),
        (
            lambda: import_(json_lines([*TOKENS[:2], ["Dogs", "don't", "bark"]]), CORPUS),
            "line 3: word 0 of sentence 2 .* 'Dogs', but the corpus has 'Cats'.* filtered corpus",
        ),
        (lambda: import_(json_lines([*TOKENS[:2], ["Cats"]]), CORPUS), "has 1 words, but 3"),
        (
            lambda: import_(json_lines(blocks=[*BLOCKS[:2], BLOCKS[2][:1]]), CORPUS),
            "line 3: 1 layers of width 4",
        ),
        (lambda: import_(cut(json_lines()), CORPUS), "line 3: cut short"),
        (lambda: import_(cut(hdf5()), CORPUS), "cut short"),
        (lambda: import_(CORPUS, CORPUS), "Is this a NeuroX"),
        (lambda: import_(Path("absent.json"), CORPUS), "no such file"),
        (lambda: import_(hdf5(), CORPUS, layers="1"), "names 1 layers, but .* holds 2"),
        (lambda: import_(hdf5(), CORPUS, name="../up"), "names a folder"),
        (lambda: points(0, ["Cats|||1|||1|||0"] * 3), "entry 0: 'Cats' .* has 'a\\|\\|\\|b'"),
        (lambda: points(0, ["Cats|||1|||0|||0"]), "3 words, but .* has 1"),
        (lambda: points(0, [None, None, None]), "Pickled objects are not loaded"),
        (lambda: points(0, values=np.full((3, 4), np.nan)), "'Cats' .* holds NaN"),
    ],
)
def test_a_file_that_does_not_fit_is_refused_and_leaves_no_store(attempt, message):
    with pytest.raises(InputError, match=message):
        attempt()
    assert not list(NAMED.glob("*"))
