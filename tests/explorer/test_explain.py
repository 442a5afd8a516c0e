import json

import pandas as pd
import pytest
from typer.testing import CliRunner

from conceptgrid.cli import app
from conceptgrid.concepts.dictionaries.stored import read_clustering
from conceptgrid.errors import InputError
from tests.explorer.study import CONFIG
from tests.planning import run_for
from tests.tiny_models import save_tiny_model


def explain(*arguments):
    return CliRunner().invoke(app, ["explain", *arguments], catch_exceptions=False).stdout


def corpus_agreement(algorithm, layer):
    """How often the command gives the clustered words their own concepts, and its whole answer."""
    rows = pd.read_parquet("results/tables/alignment.parquet")
    path = rows.query(f"algorithm == '{algorithm}' and layer == {layer}")["clustering"].iloc[0]
    stored = read_clustering(path)
    sentences = [" ".join(words) for words in stored.words.by_sentence(stored.words.word)]
    options = ["--json", "--tokenized", "--algorithm", algorithm, "--layer", str(layer)]
    answer = json.loads(explain(*options, *sentences))
    found = [word["layers"][0] for each in answer["sentences"] for word in each["words"]]
    return (pd.DataFrame(found)["concept"] == stored.concepts).mean(), answer, found


@pytest.mark.parametrize("algorithm", ["kmeans", "ward", "leaders"])
def test_clustered_words_return_as_often_as_reported(study, monkeypatch, algorithm):
    monkeypatch.chdir(study)
    agreement, answer, found = corpus_agreement(algorithm, 3)
    assert agreement > 0.9
    assert answer["layers"][0]["agreement"] == pytest.approx(agreement, abs=0.002)
    assert sum(each["far"] for each in found) <= 0.01 * len(found)


@pytest.mark.parametrize("scale", ["standard", "l2"])
def test_it_scales_and_pools_as_the_clustering_did(own_study, scale):
    algorithms = [{"name": "scaled", "method": "kmeans", "scale": scale}]
    concepts = {"layers": [2], "pooling": "last", "algorithms": algorithms, "clusters": [12]}
    concepts["held_out"] = False
    config = {key: CONFIG[key] for key in ("models", "tasks")} | {"concepts": concepts}
    run_for(config, "alignment", "assignment")
    assert corpus_agreement("scaled", 2)[0] > 0.99


def test_it_prints_each_words_name_and_marks_the_far(study, monkeypatch):
    monkeypatch.chdir(study)
    sentence = "the kitten " + "sat " * 38 + "Q ~ Z \x1b"
    words = json.loads(explain(sentence, "--json"))["sentences"][0]["words"]
    assert [each["layer"] for each in words[0]["layers"]] == [0, 1, 3]
    far = [any(each["far"] for each in word["layers"]) for word in words]
    assert not any(far[:3]) and any(far[-4:])  # New pieces, at places that no sentence reached.
    printed = explain(sentence)
    kitten = words[1]["layers"][0]
    line = next(line for line in printed.splitlines() if line.split()[:1] == ["kitten"])
    for part in (kitten["name"], " ".join(kitten["typical_words"]), f"{kitten['confidence']:.2f}"):
        assert part in line
    assert "far 0." in printed and "--algorithm ward or leaders" in printed
    assert "\x1b" not in printed


def test_its_page_shows_words_as_text_and_links_to_the_explorer(
    visit, study, tmp_path, monkeypatch
):
    monkeypatch.chdir(study)
    page = tmp_path / "new folder" / "page.html"
    answer = explain("</script> {{x}} cat", "--tokenized", "--json", "--html", str(page))
    visit.page.goto(page.as_uri())
    assert visit.texts("mark") == ["</script>", "{{x}}", "cat"]
    visit.page.locator("td a").last.click()
    visit.page.wait_for_selector("main[aria-busy=false]")
    last = json.loads(answer)["sentences"][0]["words"][-1]["layers"][-1]
    assert visit.texts("h1") == [f"#{last['concept']} {last['name']}"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([" "], "Sentence 1 has no words"),
        (["a", "--algorithm", "wart"], "Did you mean 'ward'"),
        (["a", "--layer", "2"], "layer 2 was not clustered. Choose from: 0, 1, 3"),
        (["a", "--clusters", "600"], "Choose from: 12"),
        (["a", "--study", "other"], "results/other/tables/assignment.parquet does not exist"),
        (["a", "--html", "bert"], "cannot write bert"),
    ],
)
def test_mistakes(study, monkeypatch, arguments, message):
    monkeypatch.chdir(study)
    with pytest.raises(InputError, match=message):
        explain(*arguments)


def test_it_refuses_a_model_that_has_changed(own_study):
    save_tiny_model("bert", own_study / "bert", seed=5)
    with pytest.raises(InputError, match="no longer gives the vectors"):
        explain("the cat")
