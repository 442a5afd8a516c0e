import gzip
import json
from contextlib import nullcontext
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest
import yaml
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
        plan(task={"data": str(CORPUS), "near_copies": "ignore"})


def test_an_earlier_import_is_never_overwritten():
    points(layer=7)
    with pytest.raises(InputError, match="already holds layer 7"):
        points(layer=7)
    with pytest.raises(InputError, match="other words"):
        import_(json_lines(), CORPUS)


@pytest.mark.parametrize("own", ["0/notes.txt", "corpus.word"])
def test_what_stands_in_the_way_of_an_import_is_kept(own):
    (NAMED / own).parent.mkdir(parents=True)
    (NAMED / own).write_text("Mine.")
    listed = Path("text-sentences.json")
    listed.write_text(json.dumps([" ".join(words) for words in SENTENCES]))
    np.save("mine.npy", VALUES[0, :1])
    np.save("vocab.npy", ["bark|||1|||2|||2"])
    with pytest.raises(InputError, match="is kept"):
        import_(Path("mine.npy"), listed, Path("vocab.npy"))
    assert [x.read_text() for x in NAMED.rglob("*") if x.is_file()] == ["Mine."]


def neurox_file(kind, lines, texts=None, name="mine"):
    """A record for each line's tokens. A vector is (line, token, 1), or zeros for no pieces."""
    blocks = [
        np.array([[n, at, 1] if token else [0, 0, 0] for at, token in enumerate(tokens)], float)
        for n, tokens in enumerate(lines)
    ]
    blocks = [block.reshape(1, -1, 3) for block in blocks]
    if kind == "json":
        return json_lines(lines, range(len(lines)), blocks).rename(f"{name}.json")
    index = {}
    with h5py.File(f"{name}.hdf5", "w") as file:
        for n, text in enumerate(texts or map(" ".join, lines)):
            file[str(n)] = blocks[n]
            index[f"{text} (Occurrence {n + 1})" if text in index else text] = str(n)
        file["sentence_to_index"] = [json.dumps(index)]
    return Path(f"{name}.hdf5")


def import_text(text, file):
    """Each stored word, with the line and the token that its vector came from."""
    Path("plain.txt").write_text(text, encoding="utf-8")
    import_(file, Path("plain.txt"), corpus_format="tokens")
    words = pd.read_parquet(NAMED / "0" / "words.parquet")["word"]
    vectors = zarr.open(NAMED / "0" / "layer-00.zarr")[:].astype(int)
    return " ".join(f"{word}:{n}.{at}" for word, (n, at, _) in zip(words, vectors, strict=True))


LONG = "x" * 300
# The text; its tokens as NeuroX spells them, with | between tokens; what is stored; what is said.
WRITTEN = {
    "blank lines": ("\na\n \na\nb\n\n", "\na\n\na\nb\n", "a:1.0 a:3.0 b:4.0", "above: 3"),
    "blank before markup": ("\n<p>\na", "\n<p>\na", "<p>:1.0 a:2.0", "above: 1"),
    "dropped line": ("\u200b\n\n[SEP]\n猫", "\n\n\n[UNK]", "猫:3.0", "tokenizer: 2"),
    "dropped words": (
        "\u00ad 猫 \ufe0f # \ufffd",
        "|[UNK]||#|",
        "猫:0.1 #:0.3",
        "dropped by the tokenizer: 3",
    ),
    "kept invisible": ("a  \u200b b", "a|Ġ|ĠâĢĭ|Ġb", "a:0.0 \u200b:0.2 b:0.3", "above: 1"),
    "double space": ("a  猫   <br>", "a||[UNK]|||<b##r>", "a:0.0 猫:0.2 <br>:0.5", "above: 3"),
    "space as a piece": ("a  # @", "a|Ġ|Ġ#|Ġ@", "a:0.0 #:0.2 @:0.3", "above: 1"),
    "no space": ("ĉ  a", "▁ĉ|▁|▁a", "ĉ:0.0 a:0.2", "above: 1"),
    "stripped": ("\u00a0 a \u3000", "a", "a:0.0", "tokenizer: 2"),
    "special in the text": ("a [MASK] b[SEP]", "a||b", "a:0.0 b[SEP]:0.2", "tokenizer: 1"),
    "tab": ("a b\tc d", "a|Ġbĉc|Ġd", "a:0.0 d:0.2", "around a tab: 2"),
    "cut": (f"a {LONG} b\n{LONG}\nc", "a\n-\nc", "a:0.0 c:2.0", "model's input: 3"),
}


@pytest.mark.parametrize("kind", ["json", "hdf5", "hdf5 with whole lines"])
@pytest.mark.parametrize("case", WRITTEN)
def test_each_word_gets_its_own_vector_and_the_rest_is_counted(case, kind, capsys):
    text, tokens, stored, said = WRITTEN[case]
    lines = [[] if line == "-" else line.split("|") for line in tokens.split("\n")]
    whole = [line.strip() for line in text.split("\n")][: len(lines)] if "whole" in kind else None
    assert import_text(text, neurox_file(kind, lines, whole)) == stored
    assert f"{said}\n" in capsys.readouterr().out


@pytest.mark.parametrize("kind", ["json", "hdf5"])
def test_added_special_tokens_and_missing_sentences_are_counted(kind, capsys):
    file = neurox_file(kind, [["[CLS]", "[UNK]", "a", "[SEP]"], ["<s>", "[1]", "</s>"]])
    assert import_text("猫 a\n[1]\nb c", file) == "猫:0.1 a:0.2 [1]:1.1"
    said = capsys.readouterr().out
    assert "not in the file: 2\n" in said and "above: 4\n" in said


@pytest.mark.parametrize(
    ("text", "tokens", "message"),
    [
        ("a b c", ["a", "", "c"], "'c', but the corpus has 'b'"),
        (f"{LONG} b c", [LONG, "c"], "'c', but the corpus has 'b'"),
        (f"{LONG} 猫\tb", [LONG, "[UNK]c"], "but the corpus has '猫'"),
        ("a", ["a", "[UNK]"], "no such word"),
        ("a <br>", ["a"], "has 1 words, but 2"),
    ],
)
@pytest.mark.parametrize("kind", ["json", "hdf5"])
def test_no_word_is_passed_over_without_a_cause(kind, text, tokens, message):
    with pytest.raises(InputError, match=message):
        import_text(text, neurox_file(kind, [tokens]))


def test_a_file_made_without_the_blank_lines_fits_too():
    assert import_text("a\n\nb", neurox_file("json", [["a"], ["b"]])) == "a:0.0 b:1.0"


@pytest.mark.parametrize("kind", ["json", "hdf5"])
def test_a_file_of_one_layer_has_its_number_in_its_name(kind):
    file = neurox_file(kind, SENTENCES, name="mine.activations-layer2")
    import_(file, CORPUS)
    import_(file, CORPUS, layers="3")
    assert [cell.columns["layer"] for cell in plan().cells] == [2, 3]
    with pytest.raises(InputError, match="Give its number in --layers"):
        import_(neurox_file(kind, SENTENCES, name="mine-layer-1"), CORPUS)


@pytest.mark.parametrize("indent", [None, 2])
def test_conceptx_sentences_are_a_corpus_and_its_zeros_are_left_out(indent, capsys):
    listed = Path("text-sentences.json")
    listed.write_text(json.dumps([" ".join(words) for words in SENTENCES], indent=indent))
    np.save("mine.npy", VALUES[0, :3] * [[1], [0], [1]])
    np.save("vocab.npy", ["bark|||1|||2|||2", "猫|||1|||1|||2", "café|||1|||1|||1"])
    import_(Path("mine.npy"), listed, Path("vocab.npy"))
    np.testing.assert_array_equal(zarr.open(NAMED / "0" / "layer-00.zarr")[:], VALUES[0, [2, 0]])
    said, _, config = capsys.readouterr().out.partition("config:")
    assert "tokenizer: 1\n" in said and "not in the file: 7\n" in said
    assert plan(task=yaml.safe_load(config)["tasks"]["mine"]).cells
    Path("text.label").rename(NAMED / "corpus.label")
    assert plan(task={"data": str(NAMED / "corpus.word"), "split": "all"}).cells


def written(name, text):
    Path(name).write_text(text)
    return Path(name)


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
        (lambda: import_(hdf5(), written("s.json", '["a b", "c')), "s.json: cut short"),
        (lambda: import_(hdf5(), written("s.json", '["a b", ""]')), "entry 1 .* is empty"),
        (lambda: import_(hdf5(), written("t.txt", "a b\tc d e\nf g")), "give --format tokens"),
        (lambda: points(0, values=np.zeros((3, 4))), "only zeros"),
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
