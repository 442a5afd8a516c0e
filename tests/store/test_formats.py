"""examples/ holds a tiny result of each kind and version. Never write one again: add another."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from conceptgrid.activations.imported import read_imports
from conceptgrid.activations.stored import WORDS_FILE, open_layer
from conceptgrid.activations.stored_texts import read_examples
from conceptgrid.cluster.codes import as_codes, strongest
from conceptgrid.cluster.steps.streaming import read_checkpoint
from conceptgrid.concepts.dictionaries.stored import read_clustering, read_dendrogram
from conceptgrid.concepts.dictionaries.stored_dictionary import read_dictionary
from conceptgrid.concepts.dictionaries.training_text import StoredTrainingText, read_chunks
from conceptgrid.concepts.index.stored_index import StoredIndex
from conceptgrid.concepts.index.stored_shard import StoredShard
from conceptgrid.concepts.profiles.names_file import read_names
from conceptgrid.concepts.profiles.stored import dictionary_of
from conceptgrid.concepts.promoted.stored import read_promoted
from conceptgrid.concepts.themes.stored import read_themes
from conceptgrid.corpus.content import from_json
from conceptgrid.corpus.streaming.shard_tags import read_tags
from conceptgrid.corpus.words.stored import read_words
from conceptgrid.differences.changes.stored import read_changes
from conceptgrid.differences.contrasts.stored import COLUMNS as CONTRAST_COLUMNS
from conceptgrid.errors import InputError
from conceptgrid.interventions.probes.stored import read_directions
from conceptgrid.models.sources.files import TAGGER_FILE
from conceptgrid.probes.features import open_features
from conceptgrid.probes.monitors.stored import read_monitor
from conceptgrid.probes.stored import read_probe
from conceptgrid.store import formats
from conceptgrid.store.atomic import read_json
from conceptgrid.store.older.dictionaries import codes_of_autoencoder
from conceptgrid.store.parquet import read_columns
from conceptgrid.word_probes.stored import read_word_probe

EXAMPLES = Path(__file__).with_name("examples")
WORDS = ["The", "cat", "sat", "A", "dog", "ran"]
VECTORS = np.array([[0, 1], [10, 0], [0, -9], [0, 2], [11, 0], [0, -8]], np.float32)
CONCEPTS = [0, 1, 2, 0, 1, 2]


def activations(folder):
    np.testing.assert_array_equal(open_layer(folder / "activations", 3)[:], VECTORS)


def words(folder):
    table = read_words(folder / "activations" / WORDS_FILE)
    assert table.by_sentence(table.word) == [WORDS[:3], WORDS[3:]]


def imported(folder):
    (record,) = read_imports(folder / "imported").values()
    assert (record.layers, record.width) == ((3,), 2)


def tagger(folder):
    record = read_json(folder / TAGGER_FILE)
    formats.check_format("tagger", record, folder)
    assert record["best_epoch"] == 2


def clustering(folder):
    stored = read_clustering(folder / "clustering.parquet")
    assert (stored.words.word, stored.concepts.tolist()) == (WORDS, CONCEPTS)


def dendrogram(folder):
    assert read_dendrogram(folder / "dendrogram.npz")[0].cut(3).tolist() == CONCEPTS


def autoencoder(folder):
    path = folder / "autoencoder.safetensors"
    coder, codes = read_dictionary(path), as_codes(*codes_of_autoencoder(path))
    assert strongest(coder.encode(VECTORS)).tolist() == strongest(codes).tolist() == CONCEPTS
    np.testing.assert_array_equal(coder.decode(codes), VECTORS)


def codes(folder):
    stored = read_clustering(folder / "codes.parquet")
    assert (stored.words.word, stored.concepts.tolist()) == (WORDS, [0, 1, 2, 0, 1, -1])
    assert stored.codes.toarray()[3:].tolist() == [[2, 0, 0, 0], [0.5, 11, 0, 0], [0, 0, 0, 0]]


def dictionary(folder):
    coder = read_dictionary(folder / "dictionary.safetensors")
    np.testing.assert_array_equal(coder.decode(coder.encode(VECTORS)), VECTORS)


def profile(folder):
    assert dictionary_of(folder / "profile").assign(VECTORS).concept.tolist() == CONCEPTS
    themes = [] if folder.name == "v1" else [[0, 1, 0], [0, 1, 2]]
    assert read_themes(folder / "profile").tolist() == themes


def promoted_tokens(folder):
    assert read_promoted(folder / "promoted.parquet") == {0: [" cat", "s"], 2: ["\n"]}


def names(folder):
    assert [entry["name"] for entry in read_names(folder / "names.json").values()] == ["pets"]


def features(folder):
    examples = read_examples(folder / "texts")
    assert examples.column("label") == ["cat", "no cat"]
    (texts,) = open_features(folder / "features.zarr", examples)
    np.testing.assert_array_equal(texts, VECTORS.reshape(2, 3, 2))


def probe(folder):
    stored = read_probe(folder / "probe")
    assert (stored.classes, stored.recipe.layers) == (["no cat", "cat"], (3,))
    # Its logits are 0 and the first dimension.
    scores = stored.scorer()([np.array([[np.log(3), 5]], np.float32)])
    np.testing.assert_allclose(scores, [[0.25, 0.75]], atol=1e-6)


def monitor(folder):
    assert read_monitor(folder / "monitor")[1].thresholds(0.5, 3).at(3) == 0.25


def word_probe(folder):
    stored = read_word_probe(folder / "word-probe")
    assert (stored.tags, stored.layer, stored.pooling) == (["DET", "NOUN", "VERB"], 3, "mean")
    assert stored.linear.predict(VECTORS)[:, 0].tolist() == CONCEPTS


def directions(folder):
    (chosen,) = read_directions(folder / "steering")
    assert (chosen.label, chosen.layer, chosen.strength) == ("cat", 3, 0.25)
    assert (chosen.direction.tolist(), chosen.shuffled.shape) == ([1, 0], (2, 2))


def held_out_texts(folder):
    table, _ = read_columns(folder / "index" / "held-out.parquet", "held-out texts")
    assert list(map(from_json, table["content"].to_pylist())) == ["A bird sang"]


def index_shard(folder):
    shard = StoredShard(folder / "index" / "shard")
    assert (shard.rows().word, strongest(shard.by_unit("key").T.tocsr()).tolist()) == (
        WORDS,
        CONCEPTS,
    )


def shard_tags(folder):
    groups = read_tags(folder / "index" / "tags.parquet", "group names")
    assert groups.to_pylist() == ["a", "a", "a", None, None, None]


def index(folder):
    stored = StoredIndex(folder / "index" / "merged")
    assert [each["top_words"] for each in stored.summaries()] == ["The A", "cat dog", "sat ran"]
    assert stored.examples(range(1, 2))["before"].to_pylist() == ["The ", "A "]
    units = {each["word"]: each["units"] for each in stored.vocabulary().to_pylist()}
    assert (units["The"], len(stored.shard(0))) == ([0], 6)


def training_text(folder):
    stored = StoredTrainingText([folder / "training-text.parquet"])
    encoded = read_chunks(stored.interleaved(np.random.default_rng(0)))
    assert (encoded.inputs[0].ids, encoded.counts.tolist()) == ([0, 5, 6, 7], [1, 2])


def checkpoint(folder):
    trainer, place = read_checkpoint(folder / "checkpoint.safetensors", {"active": 1}, "cpu")
    assert (trainer.steps, trainer.network.decoder.shape, place) == (1, (3, 2), (0, 512, 512))


def contrasts(folder):
    table, _ = read_columns(folder / "contrasts.parquet", "contrasts")
    assert table.column_names == [*CONTRAST_COLUMNS]
    assert table["confirmed"].to_pylist() == [True, None]


def changes(folder):
    sides = read_changes(folder / "changes.json")["sides"]
    assert [each["concepts"]["status"] for each in sides] == [["kept"] * 3] * 2


CHECKS = {
    "training text": training_text,
    "import": imported,
    "word probe": word_probe,
    "held-out texts": held_out_texts,
    "index shard": index_shard,
    "shard tags": shard_tags,
    "promoted tokens": promoted_tokens,
} | {
    check.__name__: check
    for check in (
        activations,
        words,
        tagger,
        clustering,
        dendrogram,
        autoencoder,
        codes,
        dictionary,
        profile,
        names,
        features,
        probe,
        monitor,
        directions,
        checkpoint,
        index,
        contrasts,
        changes,
    )
}


@pytest.mark.parametrize("kind", formats.VERSIONS)
def test_every_version_of_every_kind_opens(kind):
    for version in range(1, formats.VERSIONS[kind] + 1):
        CHECKS[kind](EXAMPLES / f"v{version}")


@pytest.mark.parametrize("kind", formats.VERSIONS)
def test_every_reader_refuses_a_newer_version(kind, monkeypatch):
    monkeypatch.setitem(formats.VERSIONS, kind, 0)
    with pytest.raises(InputError, match=f"{kind} format version 1.* Upgrade conceptgrid"):
        CHECKS[kind](EXAMPLES / "v1")


def test_a_newer_store_is_refused_before_its_layout_is_relied_on(tmp_path):
    folder = Path(shutil.copytree(EXAMPLES / "v1" / "activations", tmp_path / "activations"))
    path = folder / "layer-03.zarr" / "zarr.json"
    path.write_text(json.dumps(read_json(path) | {"attributes": formats.stamp("activations")}))
    path.write_text(path.read_text().replace('"format_version": 1', '"format_version": 99'))
    with pytest.raises(InputError, match="version 99"):
        open_layer(folder, 3)


@pytest.mark.parametrize(
    ("check", "name"),
    [
        (clustering, "clustering.parquet"),
        (dendrogram, "dendrogram.npz"),
        (autoencoder, "autoencoder.safetensors"),
        (codes, "codes.parquet"),
        (dictionary, "dictionary.safetensors"),
        (probe, "probe/weights.safetensors"),
        (word_probe, "word-probe/weights.safetensors"),
        (features, "texts/texts.parquet"),
    ],
)
def test_a_cut_file_is_refused_with_the_command_that_mends_it(tmp_path, check, name):
    folder = Path(shutil.copytree(EXAMPLES / "v1", tmp_path / "v1"))
    if "/" in name:  # As Snakemake marks a job's folder.
        (folder / name).with_name(".snakemake_timestamp").touch()
    (folder / name).write_bytes((folder / name).read_bytes()[:-30])
    with pytest.raises(InputError, match=f"rm -r {folder / name.split('/')[0]}, then"):
        check(folder)


def test_the_docs_describe_every_kind():
    docs = (Path(__file__).parents[2] / "docs" / "reference" / "formats.md").read_text()
    assert [kind for kind in formats.VERSIONS if f"| `{kind}` |" not in docs] == []
