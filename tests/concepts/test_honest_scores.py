"""Small studies whose tables must not flatter: partial tags, groups, the best cell, lost heads."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import conceptgrid
from conceptgrid.errors import InputError
from conceptgrid.models.runtime import Runtime
from conceptgrid.store.tables import read_table
from tests.planning import plan, run, run_for, to_do
from tests.workflow.project import conllu, tagged_sentences

pytestmark = pytest.mark.usefixtures("brief_probes")

TAGGED = ("NOUN", "VERB")
DATA = {"train": "train.conllu", "validation": "dev.conllu", "test": "test.conllu"}


@pytest.fixture
def config(tmp_path, monkeypatch, tiny_model):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(tiny_model("gpt2"), "gpt2")
    for seed, (path, count) in enumerate(zip(DATA.values(), (100, 20, 20), strict=True)):
        sentences = tagged_sentences(count, seed)
        Path(path).write_text(
            conllu([[(w, tag if tag in TAGGED else "_") for w, tag in s] for s in sentences])
        )
    return {
        "models": {"m": "gpt2"},
        "tasks": {"pos": {"data": DATA, "labels": "upos"}},
        "concepts": {"layers": [0, 2], "clusters": 4},
        "report": {"explorer": False},
    }


def table(name):
    return read_table(Path(f"results/tables/{name}.tsv"))


def tagged_count(count, seed):
    return sum(tag in TAGGED for sentence in tagged_sentences(count, seed) for _, tag in sentence)


def test_only_tagged_words_are_scored_and_on_request_clustered(config):
    run(config)
    assert set(table("scoreboard")["held_out_words"]) == {tagged_count(20, 2)}
    assert set(table("alignment")["tagged_words"]) == {tagged_count(100, 0)}
    assert table("alignment")["words"].min() > tagged_count(100, 0)
    by_layer = table("concept_names").groupby("layer")["held_out_words"].sum()
    assert set(by_layer) == {tagged_count(20, 2)}

    config["concepts"] |= {"tagged_only": True, "algorithms": ["kmeans", "ward", "sae"]}
    assert "extract" not in {job.RULE for job in to_do(plan(config))}
    run(config)
    assert set(table("scoreboard")["words"]) == {tagged_count(100, 0)}
    concepts = table("concepts")
    assert concepts["size"].tolist() == concepts["tagged_words"].tolist()
    found = conceptgrid.load().clustering(layer=0, algorithm="ward")
    expected = [w for sentence in tagged_sentences(100, 0) for w, tag in sentence if tag in TAGGED]
    assert found.words["word"].tolist() == expected


def test_tagged_only_changes_nothing_where_all_words_have_tags(config):
    Path("train.conllu").write_text(conllu(tagged_sentences(100)))
    plain = plan(config).concepts.cells[0].fit.name
    config["concepts"]["tagged_only"] = True
    assert plan(config).concepts.cells[0].fit.name == plain


def test_too_few_tagged_words_are_refused(config):
    Path("plain.txt").write_text("the cat sat\nthe dog ran\nno bird sang\n" * 9)
    plain = {"tasks": {"t": {"data": "plain.txt"}}, "concepts": {"tagged_only": True}}
    with pytest.raises(InputError, match="tagged_only: task 't' has no tags"):
        plan(config | plain)
    few = {"interventions": {"erase": True}, "concepts": config["concepts"] | {"words": 50}}
    with pytest.raises(InputError, match=r"interventions.erase: .* Raise `concepts.words`"):
        plan(config | few)
    sentences = [[(word, "_") for word, _ in each] for each in tagged_sentences(50)]
    Path("train.conllu").write_text(conllu([[("cat", "NOUN"), ("cat", "_")], *sentences]))
    with pytest.raises(InputError, match="too few to judge any concept"):
        run(config)


def test_the_best_cell_is_chosen_without_the_test_split(config):
    def clusterings():
        run_for(config, "scoreboard")
        return table("scoreboard").query("baseline.isna()")

    first = clusterings()
    assert set(first["chosen_on"]) == {"validation"}
    assert first.index[first["best"]].tolist() == [first["validation_accuracy"].idxmax()]
    text = Path("test.conllu").read_text()
    Path("test.conllu").write_text(text.replace("NOUN", "X").replace("VERB", "NOUN"))
    spoiled, choice = clusterings(), ["best", "validation_accuracy"]
    assert (spoiled["accuracy"] < first["accuracy"]).all() and spoiled[choice].equals(first[choice])

    config["concepts"]["held_out"] = {"split": "validation"}
    assert clusterings()["accuracy"].tolist() == first["validation_accuracy"].tolist()
    config["concepts"]["held_out"] = True
    config["tasks"]["pos"]["data"] = {split: DATA[split] for split in ("train", "test")}
    rows = clusterings()
    assert set(rows["chosen_on"]) == {"train"} and rows["best"].sum() == 1


def test_a_tasks_groups_are_the_cases(config):
    """Sixty held-out texts by three authors are three cases."""
    for split, count, authors in (("train", 80, 8), ("test", 60, 3)):
        sentences = tagged_sentences(count, authors)
        texts = [" ".join([*(w for w, _ in s), split, str(n)]) for n, s in enumerate(sentences)]
        rows = pd.DataFrame({"text": texts, "author": [n % authors for n in range(count)]})
        rows["label"] = ["good" if n % 2 else "bad" for n in rows["author"]]
        rows.assign(author=split + rows["author"].astype(str)).to_csv(f"{split}.csv", index=False)
    task = {"data": {"train": "train.csv", "test": "test.csv"}, "text": "text", "labels": "label"}
    config |= {"interventions": {"ablate": {"concepts": 1}, "erase": True}}
    config["concepts"] = {"layers": 1, "clusters": 2}
    found = []
    for more in ({}, {"group": "author"}):
        run(config | {"tasks": {"t": task | {"align_with": ["label"]} | more}})
        assert table("alignment")["shuffled_alignment_high"].notna().all()
        too_few = table("interventions")["verdict"][0] == "too few cases"
        found.append((too_few, table("scoreboard")["accuracy_low"].isna().all()))
    assert found == [(False, False), (True, True)]
    own = (clustering := conceptgrid.load().clustering()).relabelled(clustering.words["concept"])
    assert "accuracy" in own.scores and "accuracy_low" not in own.scores


def test_a_head_that_fails_to_load_fails_the_job_and_stores_nothing(config, monkeypatch):
    config |= {"interventions": {"ablate": True, "steer": True, "erase": True}}
    config["concepts"] = {"layers": 1, "clusters": 2}
    jobs, load = to_do(plan(config)), Runtime.load
    with_heads = [job for job in jobs if job.RULE in ("loss", "ablate", "steer", "erase")]
    for job in jobs:
        if job not in with_heads:
            job.run()

    def cut_off(source, head=None, **settings):
        if head:
            raise OSError("The connection was reset.")
        return load(source, **settings)

    monkeypatch.setattr(Runtime, "load", cut_off)
    assert len(with_heads) == 4
    for job in with_heads:
        with pytest.raises(OSError, match="reset"):
            job.run()
        assert not job.output.exists()
