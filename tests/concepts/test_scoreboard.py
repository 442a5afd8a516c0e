"""A study's scoreboard, overlap and sources, from its config to its tables."""

import contextlib
import copy
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import transformers
import zarr
from sklearn.metrics import adjusted_mutual_info_score

from conceptgrid.concepts.dictionaries.stored_dictionary import read_dictionary
from conceptgrid.concepts.held_out.loss import LossMeter, with_language_head
from conceptgrid.concepts.profiles.stored import dictionary_of
from conceptgrid.corpus.config import Task
from conceptgrid.corpus.records import Sentence
from conceptgrid.corpus.tasks import read_sentences
from conceptgrid.corpus.words.table import Words
from conceptgrid.errors import InputError
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.store.tables import read_table
from conceptgrid.study.closing import print_results
from tests.explorer.test_explain import explain
from tests.planning import plan, run, run_for, to_do
from tests.workflow.project import conllu, tagged_sentences

pytestmark = pytest.mark.usefixtures("brief_probes")

BASELINES = {
    "majority",
    "word-identity",
    "linear-probe",
    "control-task",
    "neurons",
    "pca",
    "random",
}
SOURCES = [
    {"name": name, "data": {"train": f"{name}.conllu", "test": f"{name}-test.conllu"}}
    for name in ("en", "xx")
]
CONFIG = {
    "models": {"causal": "gpt2", "masked": "bert"},
    "tasks": {"pos": {"labels": "upos", "sources": SOURCES}},
    "seeds": [0, 1],
    "changes": False,
    "contrasts": False,
    "concepts": {
        "layers": [0, 2],
        "words": 1000,
        "clusters": 12,
        "algorithms": [
            "kmeans",
            {"name": "sae", "active": 3, "clusters": 16, "layers": 2, "seeds": 0},
            {"name": "ward", "variants": ["base", "untrained"], "layers": 2},
        ],
    },
}


def sentence(words):
    return Words.of([Sentence(tuple(words), ())], tagged=False)


def translated(sentences):
    return [[(word + "z" * (tag == "NOUN"), tag) for word, tag in each] for each in sentences]


def write_sources(folder, suffix, count, seed):
    sentences = tagged_sentences(count, seed)
    (folder / f"en{suffix}.conllu").write_text(conllu(sentences))
    (folder / f"xx{suffix}.conllu").write_text(conllu(translated(sentences)))


@pytest.fixture(scope="module")
def original(tmp_path_factory, tiny_model):
    folder = tmp_path_factory.mktemp("scoreboard")
    for name in ("gpt2", "bert"):
        shutil.copytree(tiny_model(name), folder / name)
    write_sources(folder, "", 100, 0)
    write_sources(folder, "-test", 30, 1)
    with contextlib.chdir(folder):
        run(CONFIG | {"report": {"explorer": False}}, ["scoreboard", "comparisons"])
    return folder


@pytest.fixture
def config(original, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(original, tmp_path / "copy"))
    return copy.deepcopy(CONFIG)


def table(name):
    return read_table(Path(f"results/tables/{name}.tsv"))


def test_every_clustering_stands_beside_every_baseline(config, capsys):
    rows, cells = table("scoreboard"), table("alignment").iloc[:, :10].drop_duplicates()
    assert list(rows.columns[:11]) == [*cells.columns, "baseline"]
    assert (
        len(rows[rows["baseline"].isna()].merge(cells))
        == len(cells)
        == rows["baseline"].isna().sum()
    )
    for _, own in rows.groupby(["model", "variant", "layer"]):
        assert set(own["baseline"].dropna()) == BASELINES
    assert (rows["accuracy_low"] <= rows["accuracy"]).all()
    assert (rows["accuracy"] <= rows["accuracy_high"]).all()
    assert set(rows.query("baseline == 'word-identity'")["accuracy"]) == {1}
    fvu = rows.query("layer == 2 and variant == 'base'").groupby("algorithm")["fvu"].mean()
    assert fvu["sae"] < fvu["kmeans"] < 1
    assert rows.query("model == 'masked' or variant == 'untrained'")["loss_recovered"].isna().all()
    print_results(Path("results"), sorted(Path("results/tables").glob("*.tsv")))
    assert capsys.readouterr().out.lstrip().startswith("Concepts on held-out words")


def test_comparisons_agree_with_the_scoreboard(config, capsys):
    rows, scores = table("comparisons"), table("scoreboard")
    kinds = {"models", "variants", "layers", "algorithms", "baseline", "several"}
    assert set(rows["comparison"]) == kinds
    assert set(rows["other_baseline"].dropna()) == BASELINES - {"control-task"}
    assert rows.eval("difference_low <= difference <= difference_high").all()
    assert rows["difference"].tolist() == pytest.approx(rows.eval("score - other_score"), abs=2e-6)
    keys = ["model", "variant", "layer", "algorithm"]
    cells = scores.groupby(keys)
    for measure, own in rows.groupby("measure"):
        means = own.join(cells[measure].agg(["mean", "size"]), on=keys)
        assert means["score"].tolist() == pytest.approx(means["mean"], abs=2e-6)
        assert means["seeds"].tolist() == means["size"].tolist()
    best = rows.query("best and measure == 'accuracy' and comparison != 'baseline'")
    assert len(best) == cells.ngroups - 1
    assert len(best.merge(scores.query("best")[keys])) == len(best)
    tied = rows.query("measure == 'accuracy' and verdict == 'tie'").dropna(subset="other_baseline")
    names = tied.groupby(keys)["other_baseline"].agg(", ".join)
    assert len(names) and names.to_dict() == cells["ties"].last().dropna().to_dict()
    print_results(Path("results"), sorted(Path("results/tables").glob("*.tsv")))
    assert "Compared      pos (upos): The chosen cell (" in capsys.readouterr().out
    assert (
        "Welch's interval over the seeds" in next(Path("results").rglob("methods.md")).read_text()
    )
    assert Path("results/figures/comparisons.pdf").exists()


@pytest.mark.parametrize("algorithm", ["kmeans", "ward", "sae"])
def test_a_row_follows_from_the_stores(config, algorithm):
    place = {"model": "causal", "variant": "base", "layer": 2, "algorithm": algorithm, "seed": 0}
    (cell,) = (c for c in plan(config).concepts.cells if place.items() <= c.columns.items())
    (row,) = table("scoreboard").merge(pd.DataFrame([place])).itertuples()
    members, held_out = pd.read_parquet(cell.align.clustering.output), cell.score.held_out
    members = members.merge(pd.read_parquet(held_out.tags.output))
    x = zarr.open(cell.fit.store)[:][members["row"]]
    y, held = (
        zarr.open(held_out.held.output / "layer-02.zarr")[:],
        pd.read_parquet(held_out.held_tags.output),
    )
    if algorithm == "sae":
        coder = read_dictionary(cell.fit.dictionary_file)
        values = [np.maximum((v - coder.centre) @ coder.encoder.T + coder.bias, 0) for v in (x, y)]
        fitted, codes = (each * (each >= np.sort(each)[:, [-3]]) for each in values)
        rebuilt = codes @ coder.decoder + coder.centre
    else:
        concepts = dictionary_of(cell.profile.output).assign(y).concept
        fitted, codes = np.eye(12)[members["concept"]], np.eye(12)[concepts]
        rebuilt = [x[members["concept"] == concept].mean(axis=0) for concept in concepts]
    assert row.fvu == pytest.approx(
        np.square(y - rebuilt).sum() / np.square(y - y.mean(0)).sum(), abs=1e-4
    )
    order = members["tag"].value_counts().index
    tags = pd.get_dummies(members["tag"])[order].to_numpy(float)
    alive = fitted.any(axis=0)
    fitted, codes = fitted[:, alive], codes[:, alive]
    guesses = order[(codes @ (fitted.T @ tags / fitted.sum(axis=0)[:, None])).argmax(axis=1)]
    assert row.accuracy == pytest.approx((guesses == held["tag"]).mean(), abs=1e-6)
    assert cell.score.read_guesses().tolist() == guesses.tolist()

    concepts = table("concepts").merge(table("concept_names")).merge(pd.DataFrame([place]))
    assert concepts["size"].tolist() == (fitted > 0).sum(axis=0).tolist()
    right = held["tag"].to_numpy()[:, None] == order[(fitted.T @ tags).argmax(axis=1)].to_numpy()
    expected = pd.Series((codes * right).sum(axis=0)) / codes.sum(axis=0)
    assert concepts["held_out_precision"].tolist() == pytest.approx(
        expected.tolist(), abs=1e-4, nan_ok=True
    )


def test_no_test_word_reaches_a_fit(config):
    """So with other test words, only what reads them runs again; and the probe is the same."""
    write_sources(Path(), "-test", 30, 2)
    kinds = {job.RULE for job in to_do(plan(config))}
    assert kinds == {"corpus", "extract", "score", "baselines", "loss"}
    # A tag that only the test words have could be learned only by fitting to them.
    config["concepts"] |= {"algorithms": "kmeans", "layers": 0, "models": "masked"}
    for name in ("en", "xx"):
        Path(f"{name}-test.conllu").write_text(conllu([[("cat", "NEW"), ("the", "NEW")]] * 300))
    run_for(config, "scoreboard")
    assert set(
        table("scoreboard").query("baseline != 'control-task' or baseline.isna()")["accuracy"]
    ) == {0}


def test_an_untrained_model_has_the_shape_and_none_of_the_weights(config):
    base, drawn = (
        transformers.AutoModel.from_pretrained(p)
        for p in ("gpt2", *Path("results/models").glob("gpt2-untrained-*"))
    )
    weights, others = base.h[0].mlp.c_fc.weight, drawn.h[0].mlp.c_fc.weight
    assert weights.shape == others.shape and not torch.allclose(weights, others)
    assert len(json.loads(explain("the cat", "--variant", "untrained", "--json"))["layers"]) == 1


def test_an_untrained_model_is_in_the_explorer(config):
    run(config)
    assert any("untrained" in path.read_text() for path in Path("results/report").glob("*/data/*"))


@pytest.mark.parametrize("name", ["distilbert/distilgpt2", "distilbert/distilbert-base-cased"])
def test_the_losses_are_the_models_own(name):
    runtime, words = (
        with_language_head(ModelSource(name)),
        ["The", "old", "cat", "slept", "on", "the", "warm", "mat", "all", "day"],
    )
    own, blank = LossMeter(runtime, sentence(words), 2).losses(3, [lambda x: x, np.zeros_like])
    ids = torch.tensor([runtime.encode([words]).inputs[0].ids])
    labels, count = ids, ids.shape[1] - 1
    if not runtime.traits.causal:
        asked = torch.from_numpy(np.random.default_rng(2).random(ids.shape) < 0.15)
        asked[:, [0, -1]] = False
        labels, count = ids.where(asked, -100), asked.sum()
        ids = ids.masked_fill(asked, runtime.splitter.tokenizer.mask_token_id)
    assert own == pytest.approx((runtime.model(ids, labels=labels).loss * count).item(), rel=1e-4)
    assert blank > own + 1


@pytest.mark.parametrize("site", ["attention", "mlp"])
def test_a_part_of_a_block_has_a_loss_too(site):
    runtime = with_language_head(ModelSource("distilbert/distilgpt2", site=site))
    words = ["The", "old", "cat", "slept", "on", "the", "warm", "mat"]
    own, blank = LossMeter(runtime, sentence(words)).losses(3, [np.copy, np.zeros_like])
    ids = torch.tensor([runtime.encode([words]).inputs[0].ids])

    def plain():
        return (runtime.model(ids, labels=ids).loss * (ids.shape[1] - 1)).item()

    assert own == pytest.approx(plain(), rel=1e-4) and abs(blank - own) > 0.01
    with runtime.editing({3: torch.zeros_like}):
        assert blank == pytest.approx(plain(), rel=1e-4)


def test_an_encoder_decoder_has_no_loss(tiny_model, tmp_path):
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_model("bert"))
    sizes = {
        f"{side}_{k}": 2
        for side in ("encoder", "decoder")
        for k in ("layers", "attention_heads", "ffn_dim")
    }
    settings = transformers.BartConfig(vocab_size=len(tokenizer) + 1, d_model=8, **sizes)
    tokenizer.add_special_tokens({"mask_token": "<mask>"})
    for part in (tokenizer, transformers.BartForConditionalGeneration(settings)):
        part.save_pretrained(tmp_path)
    assert with_language_head(ModelSource(str(tmp_path))) is None


def test_phrases_alone_have_no_baselines_and_the_split_is_the_one_asked_for(config):
    config["tasks"]["whole"] = {
        "sources": [s | {"data": s["data"]["test"]} for s in SOURCES],
        "split": "all",
    }
    alone = {"phrases": {"min": 2}, "frequency": {"min": 1000}}
    config["concepts"] = {"layers": 0, "clusters": 2, "models": "masked"} | alone
    run_for(config, "scoreboard", "warnings")
    assert (
        table("scoreboard")[["split", "baseline"]].fillna("").to_numpy().tolist()
        == [["test", ""]] * 2
    )
    assert table("warnings")["warning"].str.contains("only phrases").any()


def test_concepts_that_only_mark_first_words_are_warned_of_at_the_end(config, capsys):
    config["models"]["causal"] = {"name": "gpt2", "start_token": False}
    config |= {"seeds": 0, "concepts": {"layers": 0, "clusters": 12, "held_out": False}}
    cell = run_for(config, "warnings").concepts.cells[0]
    sizes = pd.read_parquet(cell.align.clustering.output)["concept"].value_counts()
    profiles = json.loads((path := cell.profile.output / "concepts.json").read_text())
    for concept in sizes.index[-2:]:
        profiles[concept]["traits"] = ["first word"]
    path.write_text(json.dumps(profiles))
    config["concepts"]["thetas"] = 0.5  # So that the tables are made again.
    run_for(config, "warnings")
    print_results(Path("results"), [Path("results/tables/warnings.tsv")])
    assert re.search(r"causal, pos, base, layer 0.* 2 of 12 concepts only", capsys.readouterr().out)


def test_overlap_pairs_what_differs_in_one_thing(config):
    rows, paths = table("overlap"), table("alignment").drop_duplicates("clustering")
    assert set(rows["comparison"]) == {"seeds", "algorithms", "variants", "models"}
    assert (rows["layer"] == rows["other_layer"]).all()
    assert 16 in set(rows.query("algorithm == 'kmeans' and clusters == 12")["other_clusters"])
    own = rows.query("algorithm == other_algorithm == 'kmeans' and layer == 2 and seed == 0")
    (row,) = own.query("comparison == 'models'").itertuples()
    files = paths.query("algorithm == 'kmeans' and layer == 2 and seed == 0")["clustering"]
    expected = adjusted_mutual_info_score(*(pd.read_parquet(each)["concept"] for each in files))
    assert row.ami == pytest.approx(expected, abs=1e-6)
    assert row.ceiling == pytest.approx(own.query("comparison == 'seeds'")["ami"].mean(), abs=1e-5)


def test_models_meet_at_the_nearest_share_of_their_depth(config):
    model = transformers.AutoModel.from_pretrained("bert", num_hidden_layers=2)
    model.save_pretrained("bert")
    config |= {"seeds": 0, "concepts": {"clusters": 3, "words": 100, "held_out": False}}
    run_for(config, "overlap")
    pairs = table("overlap")[["layer", "other_layer"]].to_numpy().tolist()
    assert pairs == [[0, 0], [1, 1], [2, 1], [3, 2]]


def test_parallel_sources_are_sampled_in_pairs_and_share_concepts(config):
    for cell in plan(config).concepts.cells[:1]:
        members = pd.read_parquet(cell.align.clustering.output)
        members = members.merge(pd.read_parquet(cell.sources.output))
    assert 900 < len(members) <= 1000
    assert set(members.groupby(members["sentence"] // 2)["tag"].nunique()) == {2}
    parts = pd.crosstab(members["concept"], members["tag"], normalize="columns")
    expected = (parts.min(axis=1) >= (0.3 - 1e-9) * parts.sum(axis=1)).mean()
    assert table("sources")["shared"][0] == pytest.approx(expected, abs=1e-6)
    assert 0 < expected < 1


def test_parallel_sources_are_split_and_filtered_in_pairs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, tail in (("en", " and more"), ("de", "")):
        Path(f"{name}.txt").write_text(
            "".join(f"{n} {name}{' so' * (n % 5 > 0)}{tail}\n" for n in range(100))
        )
    given = {
        "format": "lines",
        "min_words": 3,
        "sources": [{"name": n, "data": f"{n}.txt"} for n in ("en", "de")],
    }
    splits = read_sentences(Task.model_validate(given), 0)
    assert [len(splits.train), len(splits.test)] == [128, 16]
    assert "20 sentences are left out with their partners" in splits.warnings[0]
    for part in (splits.train, splits.validation, splits.test):
        assert [(s.words[0], s.source) for s in part] == [
            (s.words[0], n) for s in part[::2] for n in ("en", "de")
        ]
    third = given | {"sources": [*given["sources"], {"name": "web", "data": ["en.txt", "de.txt"]}]}
    with pytest.raises(InputError, match="`parallel: false`"):
        read_sentences(Task.model_validate(third), 0)
    Path("de.txt").write_text(Path("de.txt").read_text().partition("\n")[2])
    with pytest.raises(InputError, match="`parallel: false`"):
        read_sentences(Task.model_validate(given), 0)


def test_without_a_test_split_there_is_a_notice(config):
    config |= {"tasks": {"pos": {"data": "en.conllu", "split": "all"}}, "seeds": 0}
    config["concepts"] = {"layers": 0, "clusters": 3, "models": "masked"}
    run_for(config, "warnings")
    assert not Path("results/tables/scoreboard.tsv").exists()
    assert "it has no test split" in table("warnings")["warning"][0]
    config["concepts"]["held_out"] = False
    run_for(config, "warnings")
    assert table("warnings").empty


def test_phrases_a_derived_label_set_and_the_validation_split(config):
    config |= {"tasks": {"pos": {"data": "en.conllu", "align_with": ["pieces"]}}, "seeds": 0}
    config["concepts"] = {"layers": 1, "clusters": 8, "models": "causal", "phrases": {"min": 2}}
    config["concepts"] |= {"held_out": {"split": "validation"}, "algorithms": ["kmeans", "sae"]}
    run_for(config, "scoreboard")
    rows = table("scoreboard")
    assert rows.groupby(["labels", "split"])["accuracy"].count().tolist() == [9, 9]
    assert set(rows["split"]) == {"validation"}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"concepts": {"held_out": {"word": 5}}}, "Did you mean 'words'"),
        ({"concepts": {"held_out": 5000}}, "true, false, or settings such as .words"),
        ({"concepts": {"algorithms": {"name": "kmeans", "active": 3}}}, "a setting of sae"),
        ({"concepts": {"algorithms": {"name": "sae", "scale": "l2"}}}, "Use scale: standard"),
        ({"concepts": {"algorithms": {"name": "sae", "clusters": 9000}}}, "asks for 9,000"),
        ({"tasks": {"pos": {"sources": [SOURCES[0], "xx.conllu"]}}}, "Name them all"),
    ],
)
def test_mistakes_are_named_before_any_job(config, changes, message):
    with pytest.raises(InputError, match=message):
        plan(config | changes)
