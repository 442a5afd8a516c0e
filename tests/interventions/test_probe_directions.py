"""Choosing and testing the directions of probes."""

import json
import shutil
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import (
    AutoConfig,
    AutoModelForCausalLM,
    AutoModelForMaskedLM,
    AutoModelForSequenceClassification,
    AutoTokenizer,
)

import conceptgrid
from conceptgrid.cluster.vectors import normalised
from conceptgrid.concepts.verdicts import ABOVE, NOT_ABOVE, TOO_FEW, verdict
from conceptgrid.engine.execution.script import run_recorded
from conceptgrid.errors import InputError
from conceptgrid.interventions.concept_edits.jobs import Intervention
from conceptgrid.interventions.probes.effects import DirectionEdits
from conceptgrid.interventions.probes.held_out import LabelledTexts
from conceptgrid.interventions.probes.measures import gap_values
from conceptgrid.interventions.probes.rises import effect_columns
from conceptgrid.interventions.probes.steering import vector_of_probe
from conceptgrid.interventions.probes.stored import read_directions
from conceptgrid.interventions.state_edits import adding
from conceptgrid.study.config import validate
from conceptgrid.study.findings import verdicts
from conceptgrid.study.plan import Plan
from tests.chat_models import save_chat_model
from tests.interventions import topics
from tests.interventions.topics import CONFIG
from tests.planning import plan, run_for
from tests.probes.texts import cat_sentences
from tests.workflow.test_rules import rules


@pytest.fixture(scope="session")
def directed(tmp_path_factory):
    return topics.finished_study(tmp_path_factory)


@pytest.fixture
def own(directed, tmp_path, monkeypatch):
    """A copy of the study without its page, as the current folder."""
    shutil.copytree(directed, tmp_path, ignore=shutil.ignore_patterns("report"), dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)


def changed(probes=None, **interventions):
    return CONFIG | {
        "probes": CONFIG["probes"] | (probes or {}),
        "interventions": {"probes": True} | interventions,
    }


def finished(config):
    """Run only what the directions need, and return their tables by name."""
    planned = run_for(config, "directions")
    (report,) = (each for each in planned.reports if each.RULE == "direction_tables")
    return {Path(x).stem: report.read(Path(x).stem) for x in report.files if x.endswith(".tsv")}


def test_a_direction_that_the_model_uses_is_told_from_one_that_it_only_holds(directed):
    study = conceptgrid.load(directed)
    probes = study.table("probes").query("split == 'test' and best")
    assert probes["accuracy"].tolist() == [1, 1]
    rows = study.table("directions").set_index(["task", "kind"])
    assert rows["verdict"].to_dict() == {
        ("used", "steer"): ABOVE,
        ("used", "ablate"): ABOVE,
        ("ignored", "steer"): NOT_ABOVE,
        ("ignored", "ablate"): NOT_ABOVE,
    }
    assert 0.16 <= rows.loc[("used", "steer"), "damage"] <= 0.2
    (chosen,) = read_directions(directed / "results/probes/steering/m-used")
    assert chosen.direction[0] > 0.95 and np.abs(chosen.shuffled @ chosen.direction).max() < 1e-4


def test_the_best_trial_on_validation_is_chosen_among_the_inner_layers(directed):
    trials = conceptgrid.load(directed).table("direction_trials")
    assert set(trials["layer"]) == {1, 2} and set(trials["classifier"]) == {"logistic", "means"}
    assert trials["damage"].max() <= 0.2
    for _, rows in trials.groupby("task"):
        assert rows.loc[rows["chosen"], "effect"].tolist() == [rows["effect"].max()]


def test_the_run_says_what_it_found_and_how(directed):
    with chdir(directed):
        lines = list(verdicts(Path("results"), list(Path("results/tables").glob("*.tsv"))))
    used, ignored = (line for line in lines if "Steering towards" in line)
    assert "used: Steering towards “animal”" in used and used.count("is above control") == 2
    assert ignored.count("is not above control") == 2
    assert "arXiv:2310.06824" in next(directed.glob("results/**/methods.md")).read_text()


def test_steering_by_the_best_probe_is_what_was_tested(own):
    """The effect is computed again, text by text, on the user's own model."""
    study = conceptgrid.load()
    row = study.table("directions").query("task == 'used' and kind == 'steer'").iloc[0]
    examples = plan(CONFIG).directions[0].choice.read_examples()
    texts = examples.texts.to_pandas().query("split == 'test'")
    model, tokenizer = (x.from_pretrained("topics") for x in (AutoModelForCausalLM, AutoTokenizer))

    def gap():
        ids = [torch.tensor([[0, *tokenizer(text)["input_ids"]]]) for text in texts["text"]]
        losses = np.array([model(each, labels=each).loss.item() for each in ids])
        is_own = (texts["label"] == "animal").to_numpy()
        return losses[~is_own].mean() - losses[is_own].mean()

    with study.steering(model, "results/probes/best/m-used") as taken:
        steered = gap()
    assert taken.strength == row["strength"]
    assert steered - gap() == pytest.approx(row["effect"], abs=1e-4)


def test_the_choice_is_found_from_either_folder_and_for_either_label(own):
    best = vector_of_probe(Path("results/probes/best/m-used"), None, False)
    sent = shutil.copytree("results/probes/steering/m-used", Path("elsewhere"))
    other = vector_of_probe(sent, "bird", False)
    assert best.layer == other.layer != 0 and best.chosen and not other.chosen
    np.testing.assert_array_equal(other.direction, -best.direction)
    fitted = conceptgrid.load().table("probes").query("best and task == 'used'")["probe"].iloc[0]
    assert vector_of_probe(Path(fitted), None, False).layer == 0
    shutil.copytree(
        "results/probes/best/m-ignored", "results/probes/best/m-used", dirs_exist_ok=True
    )
    with pytest.raises(InputError, match="chosen for another model or other labels"):
        vector_of_probe(Path("results/probes/best/m-used"), None, False)


def test_a_choice_does_not_outlast_its_section(own):
    best = Path("results/probes/best/m-used")
    planned = plan({key: value for key, value in CONFIG.items() if key != "interventions"})
    planned.set_aside.run()
    for report in (x for x in planned.reports if any("probes/best" in file for file in x.files)):
        run_recorded(report)
    vector = vector_of_probe(best, None, False)
    assert vector.layer == 0 and vector.chosen is None


def test_without_a_linear_probe_the_raw_difference_of_means_is_taken(own):
    attention = {"name": "attention", "epochs": 1, "widths": 4}
    probes = {"tasks": "used", "positive": {}, "features": "pieces", "classifiers": [attention]}
    config = changed(probes | {"layers": 1}, steer={"strengths": [-0.1, 0, 0.1]})
    rows = finished(config)["directions"].query("kind == 'steer'")
    assert rows["strength"].tolist() == [0.1, -0.1] and set(rows["verdict"]) == {ABOVE}
    assert rows["effect"].iloc[0] > 0 > rows["effect"].iloc[1]
    choice = plan(config).directions[0].choice
    examples, features = choice.fits[0][0].reading.open()
    train = examples.rows("train")
    means, labels = features.matrix()[train], examples.labels[train]
    expected = normalised(means[labels == 1].mean(0) - means[labels == 0].mean(0))
    np.testing.assert_allclose(read_directions(choice.output)[0].direction, expected, atol=1e-4)


def test_each_of_several_labels_gets_its_direction(own):
    birds, colours = (Path(f"{name}.tsv").read_text().splitlines() for name in topics.TASKS)
    Path("three.tsv").write_text("\n".join([*birds, *(x for x in colours if x.endswith("warm"))]))
    config = changed({"layers": 1, "positive": {}}, words=200)
    config["tasks"] = {"three": CONFIG["tasks"]["used"] | {"data": "three.tsv"}}
    rows = finished(config | {"seeds": [0, 1]})["directions"].query("kind == 'steer'")
    assert dict(zip(rows["label"], rows["verdict"] == ABOVE, strict=True)) == {
        "animal": True,
        "bird": True,
        "warm": False,
    }
    assert set(rows["texts"]) == {25}


def test_a_behaviour_chooses_and_nothing_else_is_tested(own):
    behaviour = {"task": "ignored", "answers": [" cat", " owl"], "prompts": 12}
    config = CONFIG | {"interventions": {"behaviour": behaviour, "tasks": "used", "layers": 1}}
    planned = plan(config)
    for job in planned.directions[0].choice.measure.needs:
        run_recorded(job)
    (direction,) = planned.directions
    run_recorded(direction.choice)
    trials = json.loads((direction.choice.output / "trials.json").read_text())
    assert direction.effects is None and {each["texts"] for each in trials} == {12}
    assert all("cat" in each["measure"] and each["effect"] > 0.5 for each in trials)


def test_a_classifier_is_measured_by_the_answer_that_stands_for_the_label(own):
    model = AutoModelForSequenceClassification.from_pretrained("topics", num_labels=2)
    model.requires_grad_(False).score.weight.zero_()[0, 0] = 1
    model.config.id2label, model.config.pad_token_id = {0: "furry", 1: "feathered"}, 0
    model.save_pretrained("classifier")
    AutoTokenizer.from_pretrained("topics").save_pretrained("classifier")
    config = changed({"layers": 1}, tasks="used") | {"models": {"m": "classifier"}}
    rows = finished(config)["directions"]
    assert rows["measure"].tolist() == ["log-odds of “furry”", "loss of the label"]
    assert rows["verdict"].tolist() == [ABOVE, ABOVE]


def cat_study(model, record, **task):
    lines = (json.dumps(record(x) | {"label": f"{'cat' in x.split()}"}) for x in cat_sentences(120))
    Path("cats.jsonl").write_text("\n".join(lines))
    task = {"data": "cats.jsonl", "labels": "label", "near_copies": "ignore"} | task
    config = changed({"layers": 1, "positive": {}}, steer={"strengths": 0.2}, words=250)
    return config | {"models": {"m": str(model)}, "tasks": {"cats": task}}


def test_an_encoder_guesses_the_masked_tokens_of_pairs(tiny_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    body = tiny_model("bert")
    AutoModelForMaskedLM.from_config(AutoConfig.from_pretrained(body)).save_pretrained("bert")
    AutoTokenizer.from_pretrained(body, mask_token="<unk>").save_pretrained("bert")
    config = cat_study("bert", lambda x: {"a": x, "b": "the old dog " * 30}, text=["a", "b"])
    rows = finished(config)["directions"]
    assert rows["measure"].iloc[1] == "loss of the masked piece" and rows["effect"].all()
    # The pairs are longer than the model's limit, and only a few fit into `words`.
    assert set(rows["verdict"]) == {TOO_FEW} and rows["effect_low"].isna().all()


def test_a_model_without_a_head_gets_a_warning(tiny_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tables = finished(cat_study(tiny_model("bert"), lambda x: {"text": x}, text="text"))
    assert tables["directions"].empty and not any(Path("results/probes").glob("steering/*"))
    (record,) = Path("results/benchmarks/choose_direction").iterdir()
    assert "are not tried on this model" in record.read_text()


def test_only_the_reply_of_a_conversation_is_scored(tiny_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_chat_model(tiny_model("gpt2"), Path("chat"))

    def record(reply):
        turns = [("user", f"the {len(reply)}"), ("assistant", reply)]
        return {"messages": [{"role": role, "content": text} for role, text in turns]}

    planned = plan(cat_study("chat", record, text="messages"))
    choice = planned.directions[0].choice
    run_recorded(choice.examples)
    runtime, examples = choice.load(), choice.read_examples()
    texts = LabelledTexts(runtime, examples, "test", "true", 10_000, 0)
    shift, expected = np.linspace(-1, 1, 32, dtype=np.float32), []
    for row in examples.rows("test"):
        tokens, read = examples.passage(runtime.splitter, row)
        ids = torch.tensor([tokens.ids[: read.stop]])
        later = (torch.arange(ids.shape[1]) > 0)[:, None] * torch.from_numpy(shift)
        with torch.no_grad(), runtime.editing({1: later.add}):
            logs = runtime.model(ids).logits[0].log_softmax(1)
        expected.append(np.mean([logs[n - 1, ids[0, n]] for n in read]))
    found = texts.likelihoods(1, adding(shift))
    np.testing.assert_allclose(sorted(found), sorted(expected), atol=1e-4)


def test_the_interval_of_a_gap_holds_its_truth_whatever_the_texts_share():
    rng, has_label, misses = np.random.default_rng(0), np.arange(80) < 30, 0
    for _ in range(200):
        rises = rng.normal(size=80) - 5 + 0.3 * has_label
        found = effect_columns(gap_values(rises, has_label), np.arange(80))
        assert found["effect"] == pytest.approx(rises[:30].mean() - rises[30:].mean())
        misses += not found["effect_low"] < 0.3 < found["effect_high"]
    assert 3 <= misses <= 20


def test_the_best_of_several_idle_directions_is_seldom_above_its_controls():
    rng, sizes, cases, above = np.random.default_rng(0), np.ones(40), np.arange(40), [0, 0]
    for _ in range(200):
        luck = np.array([rng.normal(size=6).max(), *rng.normal(size=10)])
        effect, *controls = luck[:, None] + 0.1 * rng.normal(size=(11, 40))
        for number, candidates in enumerate((1, 6)):
            above[number] += verdict(effect, controls, sizes, cases, candidates) == ABOVE
    assert above[0] > 30 and above[1] <= 16


def test_ablation_is_not_above_controls_that_only_vary_less(own):
    """The head reads the shuffled directions as it does the tested one, but they hardly vary."""
    choice = plan(CONFIG).directions[0].choice
    runtime, (chosen,) = choice.load(), read_directions(choice.output)
    runtime.model.lm_head.weight.data[:, 4:9] = runtime.model.lm_head.weight.data[:, :1]
    axes = np.eye(64, dtype=np.float32)
    chosen = replace(chosen, direction=axes[0], shuffled=axes[4:9])
    found = choice.held_out(runtime, choice.read_examples(), "test", chosen.label)
    row = DirectionEdits(runtime, *found, chosen, 0).ablated()
    assert row["shuffled"] == pytest.approx(row["effect"], rel=0.1)
    assert row["effect_low"] > 0 and row["verdict"] == NOT_ABOVE


def test_planning(own):
    planned = plan(changed(steer={"damage": 0.1}, layers=[0, -1], tasks="used"), real=False)
    (direction,) = planned.directions
    assert (direction.choice.layers, direction.choice.budget) == ((0, 3), 0.1)
    assert not planned.jobs.of(Intervention)
    for job in (direction.choice, direction.effects):
        assert all(f'"{each.KIND}"' in rules()[job.RULE] for each in job.needs)
    on_validation, on_test = (
        plan(x, False).directions[0] for x in (changed(split="validation"), CONFIG)
    )
    assert on_validation.choice == on_test.choice and on_validation.effects != on_test.effects
    narrowed = Plan(validate(CONFIG), False, ["task=ignored", "layer=2"])
    assert [each.choice.layers for each in narrowed.directions] == [(2,)]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (changed(tasks="usde"), "neither `probes` nor `concepts` has a cell of 'usde'"),
        (changed({"layers": 1}, layers=2), "layer 2 of 'm' is not probed"),
        (changed({"features": "single-pass"}), "no probe of whole texts is left"),
        (
            changed({"positive": {}})
            | {"tasks": {"used": CONFIG["tasks"]["used"] | {"split": "all"}}},
            "task 'used' has no test split",
        ),
    ],
)
def test_what_cannot_work_is_refused_before_any_job(own, config, message):
    with pytest.raises(InputError, match=message):
        plan(config, real=False)
