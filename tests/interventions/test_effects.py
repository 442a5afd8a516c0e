"""The table of interventions, against a planted model and a plain loop with hooks."""

import json
from contextlib import chdir
from functools import partial

import numpy as np
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from transformers import AutoModelForCausalLM
from typer.testing import CliRunner

import conceptgrid
from conceptgrid.cli import app
from conceptgrid.cluster.codes import as_codes
from conceptgrid.corpus.records import Sentence
from conceptgrid.corpus.words.table import Words
from conceptgrid.engine.execution.script import run_recorded
from conceptgrid.errors import InputError
from conceptgrid.interventions.concept_edits.effects import outputs_by_strength
from conceptgrid.interventions.concept_edits.erasure import ErasedVectors
from conceptgrid.interventions.measuring.evaluator import EditEvaluator, LayerEdit, own_loss
from conceptgrid.models.editing.resuming import Resumer
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.store.atomic import read_json
from conceptgrid.study.closing import print_results
from tests.explorer.browser import Visit
from tests.explorer.conftest import browser  # noqa: F401
from tests.interventions.planted import CONFIG, save_planted
from tests.models.families import save_family
from tests.planning import plan, run, to_do
from tests.workflow.project import tagged_sentences

WORDS = Words.of([Sentence(*zip(*s, strict=True)) for s in tagged_sentences(12)])


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    save_planted(folder := tmp_path_factory.mktemp("planted"))
    with chdir(folder):
        run(CONFIG, ["interventions"])
    return folder


@pytest.fixture(scope="module")
def table(planted):
    results = conceptgrid.load(planted)
    tags = results.clustering().concepts.set_index("concept")["best_tag"]
    rows = results.table("interventions")
    return rows.assign(tag=rows["concept"].map(tags)).set_index("tag")


def test_the_table_says_which_concept_is_used(table):
    rows = table[table["kind"] == "ablate"]
    assert set(rows.index) == {"ANIMAL", "BIRD", "COLOUR"}  # The others have too few types.
    for used in ("ANIMAL", "BIRD"):
        assert rows.loc[used, "effect_low"] > 1 + rows.loc[used, "control"]
        assert rows.loc[used, "verdict"] == "above control"
    assert rows.loc["COLOUR", "verdict"] == "not above control"
    assert abs(rows.loc["COLOUR", "effect"]) < 0.05 * rows.loc["ANIMAL", "effect"]
    assert rows.loc["COLOUR", "kl"] < 0.05 * rows.loc["ANIMAL", "kl"]


def test_strength_0_changes_nothing(table):
    rows = table[table["strength"] == 0]
    assert len(rows) == 3
    assert not rows[["effect", "effect_low", "effect_high", "control", "kl"]].any(axis=None)
    assert (table.loc[table["strength"] == 0.5, "kl"].drop("COLOUR") > 0.1).all()


def test_each_concept_is_steered_within_the_budget(table):
    rows = table[table["budget"] == 0.05]
    assert (rows["damage"] <= 0.05).all() and rows["strength"].nunique() > 1
    used = rows.drop("COLOUR")
    np.testing.assert_allclose(used["kl"], used["damage"], rtol=0.35)


def test_the_command_and_python_take_the_strength_that_was_tested(planted, table):
    row = table[table["budget"] == 0.05].loc["ANIMAL"]
    found, concept = conceptgrid.load(planted).clustering(), int(row["concept"])
    model = AutoModelForCausalLM.from_pretrained(planted / "planted")

    def both(*options, **settings):
        with chdir(planted):
            arguments = ["steer", "cat", f"--concept={concept}", "--generate=1", "--json", *options]
            done = CliRunner().invoke(app, arguments, catch_exceptions=False)
        told = json.loads(done.stdout)
        with found.steering(model, concept, **settings) as taken:
            assert taken == pytest.approx((told["strength"], told["damage"]))
        assert f"strength {taken.strength:g} in layer 1" in done.stderr
        return taken, done.stderr

    taken, said = both()
    assert taken == (row["strength"], row["damage"]) and "The study chose" in said
    taken, said = both("--damage=0.01", damage=0.01)
    assert 0.008 <= taken.damage <= 0.01 and "The study chose" not in said
    taken, _ = both("--away", away=True)
    assert taken.strength < 0 and 0.04 <= taken.damage <= 0.05


def test_a_task_without_validation_text_uses_up_the_budget(planted, tmp_path):
    task = {"data": str(planted / "kinds.conllu"), "labels": "upos", "split": [0.8, 0, 0.2]}
    config = CONFIG | {"interventions": {"steer": True}, "report": {"explorer": False}}
    config["models"] = {"m": {"name": str(planted / "planted"), "start_token": True}}
    config["tasks"] = {"kinds": task}
    with chdir(tmp_path):
        for job in (jobs := to_do(plan(config))):
            run_recorded(job)
        (job,) = (job for job in jobs if job.RULE == "steer")
        damages = sorted(row["damage"] for row in read_json(job.output))
    assert job.validation is None and 0.16 <= damages[1] <= damages[2] <= 0.2


def test_erasing_takes_a_probe_to_chance_and_costs_loss(table):
    fitted, held, loss = table[table["kind"] == "erase"].to_dict("records")
    assert "fitted" in fitted["measure"] and "held-out" in held["measure"]
    assert abs(fitted["effect"]) < 0.01 and fitted["control"] > 0.5
    assert held["effect"] < 0.05 and held["control"] > 0.5
    assert loss["effect_low"] > 0.5 + loss["control"]


def test_erased_vectors_tell_another_probe_nothing():
    rng = np.random.default_rng(0)
    tags = rng.choice(4, 3000, p=[0.5, 0.3, 0.199, 0.001])
    vectors = (rng.normal(size=(3000, 12)) + 3 * np.eye(12)[tags]) * np.geomspace(1, 100, 12)
    erased = ErasedVectors.fit(vectors := vectors.astype(np.float32), tags)[:]
    for tag in np.unique(tags):
        np.testing.assert_allclose(erased[tags == tag].mean(0), vectors.mean(0), atol=0.01)
    assert LogisticRegression().fit(erased, tags).score(erased, tags) < np.mean(tags == 0) + 0.005


def test_the_closing_summary_and_the_page_show_effects(planted, table, browser, capsys):  # noqa: F811
    print_results(planted / "results", [planted / "results/tables/interventions.tsv"])
    assert "2 of 3" in capsys.readouterr().out
    rows = table[table["kind"] == "ablate"]
    with browser.new_context() as context:
        visit = Visit(context.new_page(), planted / "results/report")
        visit.open("concepts", sort="-ablate")
        order = (rows["effect"] - rows["control"]).argsort()[::-1]
        assert visit.texts("tbody .number")[:3] == [f"#{n}" for n in rows["concept"].iloc[order]]
        visit.open("concept", concept=rows.loc["ANIMAL", "concept"])
        assert visit.texts(".verdict")[0].startswith("Above its control.")
        assert visit.texts(".sample")[-1].startswith("Steered: mat mat")
        assert visit.texts(".promoted li")[0].lstrip("␣") == "mat"
        assert "Measured: steering by it at strength 0.5" in visit.texts("main")[0]
        assert visit.problems == []


def test_one_more_strength_is_one_more_job(planted):
    with chdir(planted):
        more = CONFIG["interventions"] | {"steer": {"strengths": [0.5, 2]}}
        assert [job.RULE for job in to_do(plan(CONFIG | {"interventions": more}))] == ["steer"]


@pytest.mark.parametrize(
    ("section", "message"),
    [
        ({"layers": 2}, "layer 2 of 'm' is not clustered"),
        ({"algorithms": "ward"}, "no cell of 'ward'"),
        ({"ablate": False}, "turn on one"),
        ({"steer": {"strengths": ".nan"}}, "strengths"),
        ({"steer": {"damage": 0}}, "damage"),
        ({"words": 2}, "none of it fits"),
    ],
)
def test_bad_settings(planted, section, message):
    with chdir(planted), pytest.raises(InputError, match=message):
        plan(CONFIG | {"interventions": section})


def test_every_kind_of_model_and_algorithm(study):
    rows = conceptgrid.load(study).table("interventions")
    ablated = rows[rows["kind"] == "ablate"].dropna(subset="effect")
    assert set(ablated["algorithm"]) == {"kmeans", "ward", "leaders", "sae"}
    losses = {f"loss of the {each}" for each in ("next piece", "masked piece", "tag", "label")}
    assert set(ablated["measure"]) == losses
    assert losses - set(rows.loc[rows["kind"] == "erase", "measure"]) == {"loss of the label"}
    assert (ablated["kl"] >= 0).all() and (ablated.groupby("measure")["kl"].max() > 0).all()
    enough = ablated["sentences"] >= 10
    assert (ablated["effect_low"] <= ablated["effect"]).tolist() == enough.tolist()
    assert enough.sum() > 40
    assert (rows.query("kind == 'steer'")["damage"] <= 0.2).all()
    steered = rows.query("kind == 'steer' and variant == 'tuned' and task == 'pos'")
    assert steered["effect"].mean() > steered["control"].mean()
    assert rows.query("kind == 'steer'").dropna(subset="effect")["control"].notna().all()
    tags = rows.query("kind == 'erase' and measure == 'loss of the tag'")
    assert len(tags) == 2 and (tags["effect"] > tags["control"]).all()


@pytest.mark.parametrize(
    ("site", "layer"), [("residual", 0), ("residual", 3), ("residual", 4), ("mlp", 3)]
)
def test_the_evaluator_equals_a_plain_loop_with_hooks(tmp_path, site, layer):
    model, chosen = save_family("llama", tmp_path), np.array([tag == "NOUN" for tag in WORDS.tag])
    runtime = Runtime.load(ModelSource(str(tmp_path), start_token=True, site=site), "causal")
    (sums,) = EditEvaluator(runtime, WORDS, layer).run([LayerEdit(torch.neg, chosen)], own_loss)
    modules = [model.model.embed_tokens, *model.model.layers[:-1], model.model.norm]
    module = model.model.layers[layer - 1].mlp if site == "mlp" else modules[layer]
    expected = []
    for sentence, own in zip(*map(WORDS.by_sentence, (WORDS.word, list(chosen))), strict=True):
        encoded = runtime.encode([sentence])
        ids = torch.tensor([encoded.inputs[0].ids])
        signs = torch.tensor([1, *(1 - 2 * np.array(own)[encoded.rows])])[:, None]
        with torch.no_grad():
            plain = model(ids).logits[0, :-1].log_softmax(1)
            with module.register_forward_hook(lambda _, __, out, signs=signs: out * signs):
                edited = model(ids).logits[0, :-1].log_softmax(1)
        rise = (plain - edited).gather(1, ids[0, 1:, None]).sum()
        expected.append([rise, (plain.exp() * (plain - edited)).sum()])
    np.testing.assert_allclose(np.c_[sums.rise, sums.kl], expected, atol=1e-3)
    assert np.abs(expected).max() > 0.1


@pytest.mark.parametrize(
    "family", ["llama", "gpt2", "bert", "mamba", "bloom", "gemma3n_text", "t5"]
)
def test_a_resumed_pass_skips_the_layers_below_where_it_can(tmp_path, family):
    save_family(family, tmp_path)
    runtime, ids, ran = Runtime.load(ModelSource(str(tmp_path))), torch.arange(5, 17).view(3, 4), []
    expected, resumer = runtime.states(ids, None, [4])[4], Resumer(runtime, 3)
    below = resumer.below(ids, None)
    for module in list(runtime.traits.blocks[0].modules())[1:]:
        module.register_forward_hook(lambda *_: ran.append(1))
    with resumer.resuming(below[1:]):
        torch.testing.assert_close(runtime.states(ids[1:], None, [4])[4], expected[1:])
    assert bool(ran) == (family in ("gemma3n_text", "t5"))


def test_an_error_leaves_the_model_as_it_was(tmp_path):
    save_family("llama", tmp_path)
    runtime = Runtime.load(ModelSource(str(tmp_path)), "causal")
    evaluator = EditEvaluator(runtime, WORDS, 2)

    def state():
        modules = runtime.model.modules()
        return [
            (len(m._forward_hooks), len(m._forward_pre_hooks), "forward" in vars(m))
            for m in modules
        ]

    before = state()
    with pytest.raises(InputError, match="NaN or infinity"):
        evaluator.run([LayerEdit(partial(torch.mul, torch.inf))], own_loss)
    with pytest.raises(ZeroDivisionError):
        evaluator.run([LayerEdit(lambda _: 1 / 0)], own_loss)
    assert state() == before


def test_a_concepts_outputs_count_by_its_strengths():
    codes = as_codes([[3, 1, 0], [0.5, 4, 0], [1, 1, 0]])
    found = outputs_by_strength(codes, [1, 0, 2], np.array([7, 5, 7]))
    assert found == {1: {5: 4, 7: 2}, 0: {5: 0.5, 7: 4}, 2: {}}
