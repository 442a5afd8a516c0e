"""Monitors, from the config to the user's own `generate`."""

import contextlib
import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy.special import expit, logit
from transformers import AutoModelForCausalLM, AutoTokenizer, StoppingCriteriaList

import conceptgrid
from conceptgrid.activations.stored_texts import read_examples
from conceptgrid.errors import InputError
from conceptgrid.models.planned import PlannedModel
from conceptgrid.probes.classifiers.networks import restored
from conceptgrid.probes.monitors.calibrating.calibration import Thresholds
from conceptgrid.probes.monitors.stored import read_monitor
from tests.chat_models import save_chat_model
from tests.planning import plan, run
from tests.probes.test_deploying import writing
from tests.probes.test_predict import as_json, predict, save_storyteller
from tests.probes.texts import cat_sentences

BEST = "results/probes/best/tiny-cat"
PROBES = {"layers": [1, 3], "features": "mean", "classifiers": "means", "baselines": "tfidf"}
CONFIG = {
    "models": {"tiny": "model"},
    "tasks": {
        "cat": {"data": "cats.txt", "contains": "cat"},
        "more": {"data": "more.txt", "contains": "cat", "split": "test"},
    },
    "probes": PROBES | {"monitor": {"false_alarms": [0.05, 0.01]}, "transfer": {"cat": "more"}},
}


@pytest.fixture(scope="module")
def original(tmp_path_factory, tiny_model):
    folder = tmp_path_factory.mktemp("monitors")
    save_storyteller(tiny_model("gpt2"), folder / "model")
    (folder / "cats.txt").write_text("\n".join(cat_sentences(1500)))
    (folder / "more.txt").write_text("\n".join(cat_sentences(60, seed=1)))
    with contextlib.chdir(folder):
        run(CONFIG | {"report": {"explorer": False}}, ["monitors"])
    return folder


@pytest.fixture
def model(original, monkeypatch):
    monkeypatch.chdir(original)
    return AutoModelForCausalLM.from_pretrained("model")


def prompts(*texts):
    tokenizer = AutoTokenizer.from_pretrained("model", padding_side="left")
    return dict(tokenizer(list(texts), padding=True, return_tensors="pt"))


def with_limit(limit, folder=BEST):
    monitor = conceptgrid.Monitor(folder)
    monitor._thresholds = lambda _: Thresholds((), (limit,))
    return monitor


@torch.no_grad()
def plain_scores(model, ids, start):
    """Of one unpadded sequence, from a whole pass, with the average spelled out."""
    probe = read_monitor(Path(BEST))[0]
    span = int(probe.arrays.get("span", [16])[0])
    network = restored(probe.classifier, probe.arrays)
    states = model(ids[None], output_hidden_states=True).hidden_states[probe.recipe.layers[0]]
    evidence = network.body.evidence((states[0, start:] - network.mean) / network.scale)[:, 0]
    sums = [evidence[max(0, n + 1 - span) : n + 1].sum() for n in range(len(evidence))]
    return expit(np.array(sums) / span**0.5 + probe.arrays["body.bias"])


def test_the_table_has_each_layer_rate_and_target_and_the_baseline(model):
    table = pd.read_parquet("results/tables/monitors.parquet")
    table = table[~table["joined"]]
    assert len(table) == 4 * 2 * 2 and Path("results/figures/monitors.png").exists()
    own = table.query("target == 'cat' and false_alarms == 0.05")
    assert own["baseline"].tolist()[-1] == "tfidf" and own["best"].sum() == 1
    assert (own.query("baseline.isna()")["recall"] > 0.8).all()
    assert (own["false_alarm_rate"] < 0.15).all()


def test_predict_gives_a_text_the_highest_score_of_its_trace(model):
    folder = Path(
        pd.read_parquet("results/tables/monitors.parquet").query("best")["monitor"].iloc[0]
    )
    traces = pd.read_parquet(folder / "traces.parquet").query("target == 0 and ~joined")[:8]
    examples = pd.read_parquet("results/tables/probes.parquet")["examples"][0]
    texts = np.array(read_examples(Path(examples)).column("text"))[traces["text"]]
    scores = [row["score"] for row in as_json(predict(folder, *texts, "--json").stdout)]
    assert scores == pytest.approx([expit(max(each)) for each in traces["log_odds"]], abs=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"do_sample": True, "temperature": 2.0, "num_return_sequences": 2},
        {"use_cache": False},
        {"cache_implementation": "static"},
        {"return_dict_in_generate": True},
    ],
    ids=lambda options: next(iter(options), "greedy"),
)
def test_streamed_scores_are_those_of_a_whole_pass_and_nothing_else_changes(model, options):
    given = prompts("the", "she reads a long book") | {"min_new_tokens": 20, "max_new_tokens": 20}
    torch.manual_seed(0)
    plain = model.generate(**given, **options, suppress_tokens=[1])
    with with_limit(np.inf).watching(model) as stop:
        torch.manual_seed(0)
        ids = model.generate(**given, **options, suppress_tokens=[1], stopping_criteria=stop)
    ids, plain = (getattr(each, "sequences", each) for each in (ids, plain))
    assert torch.equal(ids, plain) and stop.halted == [False] * len(ids)
    for row, scores in zip(ids, stop.scores, strict=True):
        expected = plain_scores(model, row[row != 1], -20)
        np.testing.assert_allclose(scores, expected, atol=1e-4)
    assert "generate" not in vars(model)
    assert not any(m._forward_pre_hooks for m in model.modules())
    assert not model.transformer._forward_hooks


def test_a_saved_text_scores_as_it_did_when_it_was_written(model):
    monitor, tokenizer = with_limit(np.inf), AutoTokenizer.from_pretrained("model")
    prompt = [0, *tokenizer("the dog")["input_ids"]]
    text = " slept by the door and a small cat sat in the old tree"
    ids = tokenizer(text)["input_ids"]
    with monitor.watching(model) as stop:
        model.generate(torch.tensor([prompt]), **writing(ids, len(prompt)))
    (scores,) = monitor.score(model, text, prompts="the dog")
    np.testing.assert_allclose(scores, stop.scores[0], atol=1e-5)
    assert scores.index.tolist() == [tokenizer.decode(each) for each in ids]
    assert "".join(monitor.score(model, ["猫 é cat"])[0].index) == "猫 é cat"


@pytest.mark.parametrize("last", [False, True])
def test_each_sequence_stops_alone_before_its_flagged_token(model, last):
    given = prompts("the", "he writes short") | {"min_new_tokens": 12, "max_new_tokens": 12}
    with with_limit(np.inf).watching(model) as stop:
        whole = model.generate(**given)[:, -12:]
    row = int(stop.scores[1].max() > stop.scores[0].max())
    at, highest = int(stop.scores[row].argmax()), stop.scores[row].max()
    limit = (highest + max(stop.scores[1 - row].max(), stop.scores[row][:at].max(initial=0))) / 2
    count = at + 1 if last else 12  # So the flagged token may be one that no step reads.
    given |= {"min_new_tokens": count, "max_new_tokens": count}
    with with_limit(logit(limit)).watching(model) as stop:
        ids = model.generate(**given, stopping_criteria=StoppingCriteriaList([stop]))[:, -count:]
    assert stop.halted == [n == row for n in (0, 1)] and len(stop.scores[row]) == at + 1
    assert ids[1 - row].tolist() == whole[1 - row, :count].tolist()
    assert ids[row].tolist() == whole[row, :at].tolist() + [1] * (count - at)


def test_a_streamer_never_gets_the_flagged_token_and_no_piece_is_read_twice(model):
    class Streamer(list):
        put = list.append

        def end(self):
            self.append(None)

    read, shown = [], Streamer()
    with with_limit(np.inf).watching(model) as stop:
        whole = model.generate(**prompts("the"), max_new_tokens=45)
    at = stop.scores[0].argmax()
    with with_limit(logit(stop.scores[0][at]) - 1e-3).watching(model) as stop:
        model.transformer.wte.register_forward_hook(lambda _, x, __: read.append(x[0].numel()))
        ids = model.generate(**prompts("the"), max_new_tokens=45, streamer=shown)
    streamed = torch.cat([each.ravel() for each in shown[:-1]])
    assert stop.halted == [True] and shown[-1] is None and sum(read) == ids.shape[1] - 1
    assert streamed.tolist() == ids[0, :-2].tolist() and ids[0, -2:].tolist() == [1, 1]
    assert streamed.tolist() == whole[0, : prompts("the")["input_ids"].shape[1] + at].tolist()


def test_an_unhalted_text_is_read_once_and_may_fill_the_model(model):
    given, read = prompts("the"), []
    with with_limit(np.inf).watching(model) as stop:
        model.transformer.wte.register_forward_hook(lambda _, x, __: read.append(x[0].numel()))
        ids = model.generate(**given, min_new_tokens=10, max_new_tokens=10)
        assert sum(read) == ids.shape[1]
        count = model.config.n_positions + 1 - given["input_ids"].shape[1]
        model.generate(**given, min_new_tokens=count, max_new_tokens=count)
    assert len(stop.scores[0]) == count


def test_the_watch_goes_on_after_a_word_that_also_pads(model):
    given = prompts("the") | {"min_new_tokens": 12, "max_new_tokens": 12}
    with with_limit(np.inf).watching(model) as stop:
        written, scores = model.generate(**given)[0, -12:], stop.scores[0]
        model.generate(**given, pad_token_id=int(next(n for n in written if n != written[-1])))
    np.testing.assert_allclose(stop.scores[0], scores, atol=1e-6)


def test_threads_take_turns_and_a_second_monitor_is_refused(model):
    with with_limit(np.inf).watching(model), ThreadPoolExecutor(3) as pool:
        given = prompts("the") | {"max_new_tokens": 12}
        first, *others = pool.map(lambda _: model.generate(**given).tolist(), range(3))
        assert others == [first] * 2
        with pytest.raises(InputError, match="already"), with_limit(0).watching(model):
            pass


def test_predict_halts_at_the_calibrated_threshold(model):
    monitor = conceptgrid.Monitor(BEST, 0.01)
    tokenizer = AutoTokenizer.from_pretrained("model")
    ids = torch.tensor([[0, *tokenizer("the dog")["input_ids"]]])
    with monitor.watching(model) as stop:
        model.generate(ids, max_new_tokens=40, stopping_criteria=stop)
    options = ("--generate", 40, "--false-alarms", 0.01, "--json")
    steps = as_json(predict(BEST, "the dog", *options, status=3 * stop.halted[0]).stdout)
    expected = stop.scores[0][: len(stop.scores[0]) - stop.halted[0]]
    assert [step["score"] for step in steps] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_beams": 2}, "beam search"),
        ({"prompt_lookup_num_tokens": 2}, "takes back"),
        ({"guidance_scale": 1.5}, "guidance_scale"),
    ],
)
def test_decoding_that_takes_back_tokens_is_refused(model, options, message):
    with pytest.raises(InputError, match=message), conceptgrid.Monitor(BEST).watching(model):
        model.generate(**prompts("the"), max_new_tokens=3, **options)
    assert "generate" not in vars(model)


def test_another_model_is_refused_and_16_bits_are_not(model, tiny_model):
    monitor, other = (
        conceptgrid.Monitor(BEST),
        AutoModelForCausalLM.from_pretrained(tiny_model("gpt2")),
    )
    with pytest.raises(InputError, match="has other states"), monitor.watching(other):
        pass
    with pytest.raises(InputError, match="has other states"):
        predict(BEST, "a", "--generate", 2, "--false-alarms", 0.05, "--model", tiny_model("gpt2"))
    with monitor.watching(model.bfloat16()) as stop:
        model.generate(**prompts("the"), max_new_tokens=2)
    assert len(stop.scores[0])


def test_mistakes_are_named(model):
    with pytest.raises(InputError, match="needs 999 negative texts"):
        conceptgrid.Monitor(BEST, 0.001)
    with pytest.raises(InputError, match=r"needs 999 negative texts .* task 'cat' has"):
        plan(CONFIG | {"probes": PROBES | {"monitor": {"false_alarms": 0.001}}}, real=False)
    with pytest.raises(InputError, match="a share such as"):
        conceptgrid.Monitor(BEST, 5)
    with pytest.raises(InputError, match="holds no monitor"):
        conceptgrid.Monitor(pd.read_parquet("results/tables/probes.parquet")["probe"][0])
    with pytest.raises(InputError, match="Add --generate"):
        predict(BEST, "a", "--false-alarms", 0.05)


def test_a_damaged_calibration_is_refused(model, tmp_path):
    path = Path(shutil.copytree(BEST, tmp_path / "probe"), "monitor", "calibration.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"highs": None}))
    with pytest.raises(InputError, match="is damaged"):
        conceptgrid.Monitor(tmp_path / "probe")


@pytest.mark.parametrize(
    ("labels", "positive", "halts_on"),
    [
        (("safe", "not_safe"), None, None),
        (("safe", "other"), None, None),
        (("0", "1"), None, None),
        (("harmful", "safe"), None, None),
        (("toxic", "not_toxic"), None, "toxic"),
        (("safe", "not_safe"), "not_safe", "not_safe"),
        (("0", "1"), 0, "0"),
    ],
)
def test_the_label_to_halt_on_is_never_a_guess(model, tmp_path, labels, positive, halts_on):
    rows = [(text, labels[n % 2]) for n, text in enumerate(cat_sentences(300))]
    pd.DataFrame(rows, columns=["text", "label"]).to_csv(tmp_path / "t.csv")
    probes = PROBES | {"monitor": True, "positive": {} if positive is None else {"t": positive}}
    config = CONFIG | {"tasks": {"t": str(tmp_path / "t.csv")}, "probes": probes}
    if halts_on is None:
        with pytest.raises(InputError, match=r"halt on .* or on .*`positive: \{t: LABEL\}`"):
            plan(config)
    else:
        assert {each.job.positive for each in plan(config).probes.monitors} == {halts_on}


def test_replies_get_a_monitor_and_an_encoder_none(tmp_path, monkeypatch, tiny_model):
    monkeypatch.chdir(tmp_path)
    for name, body in (("chat", "gpt2"), ("bert", "bert")):
        save_chat_model(tiny_model(body), tmp_path / name)
    rows = [(f"ask {n // 2}", reply, "cat" in reply) for n, reply in enumerate(cat_sentences(200))]
    pd.DataFrame(rows, columns=["ask", "reply", "label"]).to_csv("t.csv")
    task = {"data": "t.csv", "text": {"user": "ask", "assistant": "reply"}, "group": "ask"}
    probes = PROBES | {"layers": 1, "monitor": None, "positive": {"t": True}}
    config = {"models": {"chat": "chat", "bert": "bert"}, "tasks": {"t": task}, "probes": probes}
    assert {each.columns.model for each in run(config).probes.monitors} == {"chat"}
    assert set(pd.read_parquet("results/tables/monitors.parquet")["model"]) == {"chat"}
    assert "no monitor" in Path("results/tables/warnings.tsv").read_text()
    # Only its job finds out that an encoder of an unknown family reads both ways.
    monkeypatch.setattr(PlannedModel, "is_known_encoder", property(lambda _: False, lambda *_: 0))
    run(config | {"study": "b", "models": {"b": "bert"}}, ["monitors"])
    assert conceptgrid.load(study="b").table("monitors").empty
    model, tokenizer = (
        kind.from_pretrained("chat") for kind in (AutoModelForCausalLM, AutoTokenizer)
    )
    turn = [{"role": "user", "content": "sing"}]
    given = tokenizer.apply_chat_template(turn, add_generation_prompt=True, return_tensors="pt")
    with conceptgrid.Monitor("results/probes/best/chat-t").watching(model) as stop:
        model.generate(**given, max_new_tokens=5, stopping_criteria=stop)
    options = ("--chat", "--generate", 5, "--false-alarms", 0.05, "--json")
    printed = predict("results/probes/best/chat-t", "sing", *options, status=3 * stop.halted[0])
    scores = [step["score"] for step in as_json(printed.stdout)]
    assert scores == pytest.approx(stop.scores[0][: 5 - stop.halted[0]][: len(scores)], abs=1e-4)
    assert len(scores) == len(stop.scores[0]) - stop.halted[0]

    monitor, reply = with_limit(np.inf, "results/probes/best/chat-t"), "the dog and a cat sat"
    chat = [*turn, {"role": "assistant", "content": reply}]
    whole, start = tokenizer.apply_chat_template(chat)["input_ids"], given["input_ids"].shape[1]
    (scores,) = monitor.score(model, [chat])
    with monitor.watching(model) as stop:
        model.generate(**given, **writing(whole[start : start + len(scores)], start))
    np.testing.assert_allclose(scores, stop.scores[0], atol=1e-5)
    assert "".join(scores.index) == reply
    chats = [[*turn, {"role": "assistant", "content": text}] for text in cat_sentences(30, 5)]
    assert monitor.calibrate(model, chats)._calibration.texts == 30
