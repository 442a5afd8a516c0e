"""An autoencoder of a decoder's last block reads and edits the states before the final norm."""

import json
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
import torch

import conceptgrid
from conceptgrid.concepts.dictionaries.stored import read_clustering
from conceptgrid.errors import InputError
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.sources.source import ModelSource
from tests.concepts.published_files import write
from tests.explorer.test_explain import explain
from tests.models.families import DEPTH, save_family
from tests.planning import plan, run, to_do
from tests.workflow.project import conllu, tagged_sentences
from tests.workflow.test_release import command

pytestmark = pytest.mark.usefixtures("brief_probes")

SITE = "before_final_norm"
IDS = torch.tensor([[0, 7, 8, 9, 30]])
# Its latents are the axes and their negatives, so its codes show the states that it was given.
AXES = np.vstack([np.eye(32), -np.eye(32)]).astype(np.float32)
THEIRS = {"name": "theirs", "method": "sae", "weights": "sae"}
CONFIG = {
    "models": {"tiny": "model"},
    "tasks": {"pos": {"data": "corpus.conllu", "labels": "upos"}},
    "concepts": {"layers": [-1], "clusters": 4, "algorithms": ["kmeans", THEIRS]},
    "interventions": {"algorithms": "theirs", "ablate": {"concepts": 2}, "words": 60},
    "report": {"explorer": False, "paper": False},
}


def last_block(model):
    body = model.base_model
    return (body.h if hasattr(body, "h") else body.layers)[-1]


@torch.no_grad()
def plain_pass(model, ids, edit=None):
    """The last block's output and the logits, by a plain hook, which may edit that output."""
    seen = []

    def hook(_module, _args, output):
        seen.append(output)
        return edit and edit(output)

    with last_block(model).register_forward_hook(hook):
        logits = model(ids).logits
    return seen[0], logits


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_the_site_is_read_and_edited_as_by_a_plain_hook(family, tmp_path):
    model, mask = save_family(family, tmp_path), torch.ones_like(IDS)
    before, after = (
        Runtime.load(ModelSource(str(tmp_path), site=site), "causal") for site in (SITE, "residual")
    )
    output, logits = plain_pass(model, IDS, lambda state: state + state.roll(1, -1))
    torch.testing.assert_close(before.states(IDS, mask, [DEPTH])[DEPTH], output)
    normed = after.states(IDS, mask, [DEPTH])[DEPTH]
    torch.testing.assert_close(normed, model.base_model(IDS).last_hidden_state)
    assert not torch.allclose(normed, output, atol=0.1)
    with torch.no_grad(), before.editing({DEPTH: lambda state: state + state.roll(1, -1)}):
        torch.testing.assert_close(before.logits(IDS, mask), logits)


def test_blocks_that_return_several_streams_are_refused(tmp_path):
    save_family("gemma3n_text", tmp_path)
    with pytest.raises(InputError, match="cannot be read before its final norm"):
        Runtime.load(ModelSource(str(tmp_path), site=SITE))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The folder of a finished study, its model, and its plan."""
    folder = tmp_path_factory.mktemp("last-block")
    model = save_family("llama", folder / "model")
    (folder / "corpus.conllu").write_text(conllu(tagged_sentences(80)))
    arrays = {"w_enc": AXES.T, "w_dec": AXES, "b_dec": np.zeros(32, np.float32)}
    arrays |= dict.fromkeys(("b_enc", "threshold"), np.zeros(64, np.float32))
    settings = {"hf_hook_point_in": f"model.layers.{DEPTH - 1}.output"}
    write(folder / "sae", "params.safetensors", arrays, "config.json", settings)
    with chdir(folder):
        return folder, model, run(CONFIG)


def test_the_tables_say_what_each_algorithm_read(study):
    results = conceptgrid.load(study[0])
    scores = results.table("scoreboard").query("algorithm in ('kmeans', 'theirs')")
    for table in (scores, results.table("alignment")):
        assert set(zip(table["algorithm"], table["layer"], table["site"], strict=True)) == {
            ("kmeans", DEPTH, "residual"),
            ("theirs", DEPTH, SITE),
        }
    assert scores.query("algorithm == 'theirs'")["fvu"].item() < 1e-6
    assert set(results.table("interventions")["site"]) == {SITE}


def test_its_codes_are_those_of_the_blocks_output(study, monkeypatch):
    folder, model, planned = study
    monkeypatch.chdir(folder)
    found = conceptgrid.load().clustering(algorithm="theirs")
    rows = np.flatnonzero(found.words["sentence"] == found.words["sentence"].iloc[0])
    words = found.words["word"].iloc[rows].tolist()
    encoded = planned.concepts.cells[0].fit.extraction.model.load().encode([words])
    ids, positions = encoded.inputs[0].ids, encoded.inputs[0].positions
    states = plain_pass(model, torch.tensor([ids]))[0][0, positions].numpy()
    codes = np.maximum(states @ AXES.T, 0)
    expected = np.stack([codes[encoded.rows == row].mean(axis=0) for row in range(len(words))])
    stored = read_clustering(planned.concepts.cells[-1].fit.output).codes
    np.testing.assert_allclose(stored[rows].toarray(), expected, atol=1e-4)
    told = json.loads(explain(" ".join(words), "--algorithm", "theirs", "--json"))
    concepts = [word["layers"][0]["concept"] for word in told["sentences"][0]["words"]]
    assert concepts == expected.argmax(axis=1).tolist()


def test_steering_adds_its_direction_before_the_norm(study):
    folder, model, _ = study
    found = conceptgrid.load(folder).clustering(algorithm="theirs")
    concept = int(found.words["concept"].iloc[0])
    with torch.no_grad(), found.steering(model, concept=concept, strength=2):
        steered = model(IDS).logits
    shift = torch.from_numpy(AXES[concept]) * 2 * np.median(np.linalg.norm(found.vectors, axis=1))
    later = (torch.arange(IDS.shape[1]) > 0)[:, None]
    expected = plain_pass(model, IDS, lambda state: state + shift * later)[1]
    torch.testing.assert_close(steered, expected, atol=1e-3, rtol=0)


def test_an_export_is_read_at_the_same_place(study, monkeypatch):
    monkeypatch.chdir(study[0])
    command("export", "out", "--algorithm", "theirs")
    about = json.loads(Path("out/saelens/cfg.json").read_text())["metadata"]
    assert about["hook_name"] == f"blocks.{DEPTH - 1}.hook_resid_post"
    concepts = {"algorithms": THEIRS | {"weights": "out/saelens"}}
    again = plan(CONFIG | {"concepts": concepts})
    assert [(c.columns["site"], c.columns["layer"]) for c in again.concepts.cells] == [
        (SITE, DEPTH)
    ]
    assert again.concepts.cells[0].fit.extraction not in to_do(again)
