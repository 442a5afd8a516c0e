"""Audits as a study plans, runs and reports them."""

import json
import shutil
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest
import torch

import conceptgrid
from conceptgrid.errors import InputError
from conceptgrid.interventions.audit.figure import draw_audit
from conceptgrid.interventions.audit.findings import of_audits
from conceptgrid.interventions.audit.jobs import Audit
from conceptgrid.interventions.concept_edits.jobs import Intervention
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.study.findings import verdicts
from conceptgrid.tuning.classifier import TextClassifier
from tests.benchmarks.audit import draw
from tests.interventions import shortcut
from tests.interventions.shortcut import CONFIG, CUES, WORD
from tests.planning import plan, run, to_do
from tests.workflow.test_rules import rules


@pytest.fixture(scope="session")
def audited(tmp_path_factory):
    return shortcut.finished_study(tmp_path_factory)


@pytest.fixture
def inputs(audited, tmp_path, monkeypatch):
    """The study's data, its model, and as "classifier" its tuned model, in the current folder."""
    ignore = shutil.ignore_patterns("results", "tuning.json")
    shutil.copytree(audited, tmp_path, ignore=ignore, dirs_exist_ok=True)
    (tuned,) = (path.parent for path in audited.glob("results/models/*/config.json"))
    shutil.copytree(tuned, tmp_path / "classifier", ignore=ignore)
    monkeypatch.chdir(tmp_path)


def changed(interventions=None, **concepts):
    return CONFIG | {
        "concepts": CONFIG["concepts"] | concepts,
        "interventions": {"audit": True} | (interventions or {}),
        "report": {"paper": False, "explorer": False},
    }


def layers(config):
    return [job.profile.fit.layer for job in plan(config, real=False).jobs.of(Audit)]


def edit_config(**values):
    path = Path("classifier/config.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | values))


def test_a_shortcut_that_no_held_out_text_has_is_found_beside_the_honest_cues(audited):
    table = conceptgrid.load(audited).table("audit")
    assert table[["variant", "layer", "split"]].drop_duplicates().values.tolist() == [
        ["tuned", 0, "test"]
    ]
    leading = table[table["rank"] <= 2].set_index(["label", "word"])
    planted = leading.loc["positive", WORD]
    assert planted["texts"] == 0 and pd.isna(planted["attribution"]) and planted["inserted_low"] > 0
    for label, cue in CUES.items():
        row = leading.loc[label, cue]
        assert row["attribution_low"] > 0 and row["flips"] > row["random_flips"]
        assert cue in row["name"]
    assert table["joined"].notna().any()


def test_the_closing_line_and_the_methods_tell_of_it(audited):
    with chdir(audited):
        lines = "\n".join(verdicts(Path("results"), [Path("results/tables/audit.tsv")]))
    assert lines.startswith("Audit         t: Concept ") and lines.endswith("m, layer 0, kmeans)")
    assert "leads for the label “negative”. In " in lines and "for random concepts" in lines
    assert not any(word in lines for word in (WORD, *CUES.values()))
    (methods,) = audited.glob("results/**/methods.md")
    assert "To audit a classifier, we joined those concepts of layer 0" in methods.read_text()
    assert (audited / "results/figures/audit.pdf").exists()


def test_no_effect_and_too_few_texts_are_said_plainly(audited, tmp_path):
    table = conceptgrid.load(audited).table("audit")
    (found,) = of_audits(table.assign(attribution_low=0.05, inserted_low=0.05))
    assert found.claim == "No concept clearly raises any label."
    lows = table["label"].map({"negative": 0.5, "positive": 0.05})
    (found,) = of_audits(table.assign(attribution_low=lows, inserted_low=lows))
    assert found.details[0].words == CUES["negative"] and found.place["label"] == "negative"
    assert found.details[-1] == "No concept clearly raises “positive”."
    (found,) = of_audits(table.assign(attribution_low=0.5, inserted_low=-2.0, inserted_high=-1.0))
    assert found.claim == "No concept clearly raises any label."
    (found,) = of_audits(table.assign(attribution_low=float("nan"), inserted_low=float("nan")))
    assert found.claim.endswith("which takes 10 texts or groups.")
    draw_audit(table[:0], tmp_path / "empty.png")
    assert (tmp_path / "empty.png").exists()


@pytest.mark.parametrize("is_control", [False, True])
def test_the_benchmark_finds_a_shortcut_only_where_it_is_planted(
    tiny_model, tmp_path, monkeypatch, is_control
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tests.benchmarks.audit.SHARE", 0.7)  # A tiny model learns slowly.
    model = str(tiny_model("bert"))
    row = draw(shortcut.sentences(), 3, is_control, WORD, model, shortcut.SETTINGS)
    assert (row["turned"] > 0.5) != is_control
    # Only one other word matters to a label here, so the ranks below its own are noise.
    assert row["rank"] != 1 if is_control else row["rank"] <= 2


def test_naming_the_audit_turns_on_nothing_else_and_true_does_not_turn_it_on(inputs):
    jobs = plan(changed(variants=["base", "tuned", "untrained"]), real=False).jobs
    assert len(jobs.of(Audit)) == 1 and not jobs.of(Intervention)
    assert all(f'"{each.KIND}"' in rules()["audit"] for each in jobs.of(Audit)[0].needs)
    jobs = plan(CONFIG | {"interventions": True}, real=False).jobs
    assert jobs.of(Intervention) and not jobs.of(Audit)


def test_the_earliest_layer_is_audited_unless_layers_are_listed(inputs):
    assert layers(changed(layers=[1, 2])) == [1]
    assert layers(changed({"layers": [0, 1, 3]}, layers="all")) == [0, 1]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (changed(variants="base"), r"has no classifier.*concepts\.variants: \[tuned\]"),
        ({k: v for k, v in changed().items() if k != "concepts"}, "has no classifier"),
        (changed(layers=[3]), "last layer cannot be audited"),
        (changed() | {"tasks": {"t": {"data": "train.jsonl", "split": "all"}}}, "no test split"),
    ],
)
def test_nothing_to_audit_is_refused(inputs, config, message):
    with pytest.raises(InputError, match=message):
        plan(config, real=False)


def test_a_head_for_several_labels_at_once_is_not_audited(inputs):
    edit_config(problem_type="multi_label_classification")
    with pytest.raises(InputError, match="has no classifier"):
        plan(changed(variants="base") | {"models": {"m": "classifier"}}, real=False)


def test_a_named_classifier_is_audited_under_its_own_labels_and_by_latents_of_tokens(inputs):
    edit_config(id2label={0: "NO", 1: "YES"}, label2id={"NO": 0, "YES": 1})
    named = {"models": {"m": {"name": "bert", "tuned": {"t": "classifier"}}}}
    assert layers(changed() | named) == [0]
    sae = {"name": "sae", "active": 2, "epochs": 30}
    config = changed(variants="base", layers=[0], unit="token", algorithms=sae)
    run(config | {"models": {"m": "classifier"}})
    table = conceptgrid.load().table("audit")
    assert table.query("rank == 1 and label == 'NO'")["word"].item() == "dog"
    assert set(table["label"]) == {"NO", "YES"}


def test_an_adapter_with_a_head_is_audited(inputs):
    import peft

    torch.manual_seed(0)
    settings = peft.LoraConfig(task_type="SEQ_CLS", init_lora_weights=False)
    model = TextClassifier.saved(ModelSource("classifier")).model
    peft.get_peft_model(model, settings).save_pretrained("adapter")
    planned = plan(changed(variants="base", layers=[1]) | {"models": {"m": "adapter"}})
    for job in to_do(planned):
        job.run()
    (job,) = planned.jobs.of(Audit)
    assert any("attribution_low" in row for row in json.loads(job.output.read_text())["rows"])
