"""Conversations, documents and tokens are scored as they were read, from the config alone."""

import contextlib
import json
import random
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import adjusted_mutual_info_score

import conceptgrid
from conceptgrid.concepts.dictionaries.stored import read_clustering
from conceptgrid.concepts.held_out import loss
from conceptgrid.corpus.content import Conversation
from conceptgrid.corpus.passages import own
from conceptgrid.corpus.records import Sentence
from conceptgrid.corpus.words.table import Words
from conceptgrid.errors import InputError
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.store.tables import read_table
from conceptgrid.study.findings import verdicts
from tests.chat_models import save_chat_model
from tests.planning import plan, run
from tests.tiny_models import LIMIT, TEXT

pytestmark = pytest.mark.usefixtures("brief_probes")

VOCABULARY = sorted(set(" ".join(TEXT).split()))
CONFIG = {
    "models": {"chat": "chat", "other": "other"},
    "tasks": {"chats": {"data": "chats.jsonl", "labels": "kind"}},
    "changes": False,
    "concepts": {
        "unit": "token",
        "roles": ["assistant"],
        "layers": 1,
        "clusters": 16,
        "algorithms": ["kmeans", {"name": "sae", "active": 4}],
    },
    "report": {"explorer": False},
}


def conversation(number):
    """Each kind of reply has its own half of the vocabulary."""
    rng, kind = random.Random(number), number % 2
    prompt, first, second = (" ".join(rng.sample(VOCABULARY[n::2], 4)) for n in (0, kind, kind))
    turns = [("user", prompt), ("assistant", f"{first}\n{second}")]
    messages = [{"role": role, "content": content} for role, content in turns]
    return {"messages": messages, "kind": ["answer", "refusal"][kind]}


@pytest.fixture(scope="module")
def finished(tmp_path_factory, tiny_model):
    folder = tmp_path_factory.mktemp("chats")
    with contextlib.chdir(folder):
        save_chat_model(tiny_model("gpt2"), folder / "chat")
        save_chat_model(tiny_model("bert"), folder / "other")
        Path("chats.jsonl").write_text("\n".join(json.dumps(conversation(n)) for n in range(140)))
        return folder, run(CONFIG, ["paper", "contrasts", "sparse_probes"])


@pytest.fixture
def study(finished, monkeypatch):
    monkeypatch.chdir(finished[0])
    return finished[1]


def table(name, model="chat"):
    rows = read_table(Path(f"results/tables/{name}.tsv"))
    return rows[rows["model"] == model]


def test_a_texts_label_is_scored_by_default_with_texts_as_the_cases(study):
    rows = table("scoreboard")
    found = rows[rows["baseline"].isna()].set_index("algorithm")
    (majority,) = rows.query("baseline == 'majority'").itertuples()
    assert set(rows["labels"]) == {"kind"} and list(found.index) == ["kmeans", "sae"]
    assert (found["accuracy"] > majority.accuracy).all() and found["fvu"].between(0, 1).all()
    # Resampling its hundreds of tokens would give less than half this width.
    assert majority.accuracy_high - majority.accuracy_low > 0.35
    assert table("alignment")["shuffled_alignment_high"].notna().all()
    assert set(table("polarity")["label"]) == {"answer", "refusal"}


def test_the_papers_tables_set_labels_of_texts_beside_chance(study):
    lines = Path("results/report/paper/table-5.md").read_text().splitlines()
    assert [", by chance " in line for line in lines if "| kmeans |" in line] == [True] * 4


def test_every_active_latent_is_a_concept_with_all_its_rows(study):
    cell = study.concepts.cells[1]
    members, place = read_clustering(cell.align.clustering.output), "algorithm == 'sae'"
    sizes = (members.codes != 0).sum(axis=0)
    concepts = table("concepts").query(place).merge(table("concept_names"))
    assert concepts["concept"].tolist() == np.flatnonzero(sizes).tolist()
    assert concepts["size"].tolist() == sizes[sizes > 0].tolist()
    assert concepts["size"].sum() > 2 * len(members.words) and concepts["key"].is_unique
    assert table("concept_names")["name"].str.contains("↵").any()


def test_two_tokenizers_are_compared_on_the_same_characters(study):
    cells = [cell for cell in study.concepts.cells if cell.columns["algorithm"] == "kmeans"]
    sides = []
    for members in (read_clustering(cell.align.clustering.output) for cell in cells):
        spans = members.words.spans
        places = zip(spans.passage, spans.start, spans.end, strict=True)
        sides.append(dict(zip(places, members.concepts, strict=True)))
    shared = sorted(sides[0].keys() & sides[1].keys())
    (row,) = table("overlap").query("comparison == 'models' and algorithm == 'kmeans'").itertuples()
    assert 0 < row.words == len(shared) < len(sides[0])
    expected = adjusted_mutual_info_score(*([side[key] for key in shared] for side in sides))
    assert row.ami == pytest.approx(expected, abs=1e-6)


def test_the_summary_and_the_methods_say_how_the_texts_were_read(study):
    summary = "\n".join(verdicts(Path("results"), sorted(Path("results/tables").glob("*.tsv"))))
    assert "tokens of the assistant turns, within their whole conversations" in summary
    assert "test tokens get their kind tag" in summary
    methods = Path("results/provenance/methods.md").read_text(encoding="utf-8")
    for part in (
        "each conversation whole, as its chat template writes it",
        "found in the assistant turns",
        "in windows that overlapped by an eighth",
        "A token's vector was its own state",
        "shuffling the labels between texts",
        "resamples of conversations",
    ):
        assert part in methods
    assert "sentence" not in methods.partition("## References")[0]


def test_minus_one_is_no_concept_among_a_users_own_labels(study):
    found = conceptgrid.load().clustering(model="chat", algorithm="kmeans")
    labels = found.words["concept"].to_numpy()
    whole, noisy = found.relabelled(labels), found.relabelled(np.where(labels == 0, -1, labels))
    columns = ["concept", "size", "purity"]
    pd.testing.assert_frame_equal(
        noisy.concepts[columns], whole.concepts[columns][1:].reset_index(drop=True)
    )
    assert noisy.scores["concepts"] == 15 and 0 < noisy.scores["accuracy"] <= 1


def test_tokens_have_no_number_of_pieces_and_one_label_is_not_scored(study):
    task = CONFIG["tasks"]["chats"]
    with pytest.raises(InputError, match="'pieces' counts a word's tokens"):
        plan(CONFIG | {"tasks": {"chats": task | {"align_with": ["pieces"]}}})
    Path("same.jsonl").write_text("\n".join(json.dumps(conversation(2 * n)) for n in range(30)))
    cells = plan(CONFIG | {"tasks": {"chats": task | {"data": "same.jsonl"}}}).concepts.cells
    assert {cell.columns["labels"] for cell in cells} == {None}


@pytest.fixture
def writer(tmp_path, tiny_model):
    return loss.with_language_head(
        ModelSource(str(save_chat_model(tiny_model("gpt2"), tmp_path / "m")))
    )


def own_loss(writer, words):
    return loss.LossMeter(writer, words).losses(1, [np.copy])


def test_the_loss_is_that_of_the_reply_within_its_template(writer):
    chat = Conversation.of(("user", "the dog"), ("assistant", "the cat sat"))
    words = Words.of([own(Sentence(("the", "cat", "sat"), (), whole=chat))], tagged=False)
    tokenizer = writer.splitter.tokenizer
    text = tokenizer.apply_chat_template(chat.to_json()["messages"], tokenize=False)
    split = tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)
    start, ids = text.index("the cat sat"), torch.tensor([split["input_ids"]])
    reply = torch.tensor([[a < start + 11 and b > start for a, b in split["offset_mapping"]]])
    expected = writer.model(ids, labels=ids.where(reply, -100)).loss * reply.sum()
    assert own_loss(writer, words)[0] == pytest.approx(expected.item(), rel=1e-4)


def test_the_loss_takes_all_of_a_long_text_with_few_logits_at_once(writer, monkeypatch):
    spelled = tuple(random.Random(0).choices(VOCABULARY, k=300))
    words = Words.of([own(Sentence(spelled, ()))], tagged=False)
    whole, sizes, logits_at = own_loss(writer, words), [], writer.logits_at

    def counted(ids, mask, asked, types):
        sizes.append(int(asked.sum()))
        return logits_at(ids, mask, asked, types)

    monkeypatch.setattr(writer, "logits_at", counted)
    monkeypatch.setattr(loss, "BATCH_PIECES", LIMIT // 4)
    assert own_loss(writer, words) == pytest.approx(whole, rel=1e-4)
    tokens = writer.encode_rows(words).counts.sum()
    assert max(sizes) == LIMIT // 4 and tokens - 1 <= sum(sizes) <= tokens


@pytest.mark.parametrize("site", ["residual", "mlp"])
@pytest.mark.parametrize("kept", [True, False])
def test_layers_that_share_a_pass_have_the_losses_that_they_have_alone(
    tiny_model, monkeypatch, site, kept
):
    runtime = loss.with_language_head(ModelSource(str(tiny_model("gpt2")), site=site))
    rng, calls = random.Random(0), []
    sentences = [Sentence(tuple(rng.choices(VOCABULARY, k=k)), ()) for k in (3, 9, 20)]
    words, ways = Words.of(sentences, tagged=False), [np.copy, np.negative]
    monkeypatch.setattr(loss, "BATCH_PIECES", 32)
    monkeypatch.setattr(loss, "KEPT_PIECES", 1000 if kept else 10)
    layers = [1, 2, 3, 1] if site == "mlp" else [0, 1, 2, 3, 1]
    alone = [loss.LossMeter(runtime, words).losses(layer, ways) for layer in layers]
    meter = loss.LossMeter(runtime, words)
    np.testing.assert_array_equal([meter.losses(layer, ways) for layer in layers], alone)
    assert len({own for own, _ in alone}) == 1 and len({edited for _, edited in alone}) > 2

    meter.losses(2, ways)
    first = runtime.traits.blocks[0].mlp
    first.register_forward_hook(lambda _, given, __: calls.append(given[0].shape[1]))
    meter.losses(3, ways)
    assert (max(calls) < 20) == kept  # The first block sees only the resumer's own trial.


@pytest.mark.parametrize("name", ["contrasts", "sparse_probes"])
def test_the_figures_of_the_replies_labels_are_saved(finished, name):
    assert (finished[0] / f"results/figures/{name}.png").read_bytes().startswith(b"\x89PNG")
