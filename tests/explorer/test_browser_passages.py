"""The explorer shows rows in their passages, and a concept with all the rows where it is active."""

import json
import random
from collections import Counter

import numpy as np
import pytest

from conceptgrid.concepts.dictionaries.stored import read_clustering
from conceptgrid.concepts.profiles.spelling import visible
from tests.explorer.browser import histogram, listed, table
from tests.explorer.chat_study import CONFIG, ODD_CHAT
from tests.explorer.study import ARABIC, HEBREW
from tests.planning import classes_in_this_process, run

KMEANS = {"model": "chat", "algorithm": "kmeans", "layer": 1}
SAE = KMEANS | {"algorithm": "sae"}
BEFORE_THE_MARK = """mark => {
    const range = new Range();
    range.setStart(mark.closest("p"), 0);
    range.setEndBefore(mark);
    return range.toString();
}"""


def clustering(study, place):
    return read_clustering(study / table(study, "alignment", **place)["clustering"][0])


def rows_of_unit(found, unit):
    return np.flatnonzero(found.codes[:, [unit]].toarray())


def test_an_example_opens_to_its_conversation(chat_visit):
    visit = chat_visit
    visit.open("word", **KMEANS, word="Q")
    assert visit.texts(".facts")[0] == "assistant · a"
    assert "Which" not in visit.texts("main")[0]
    visit.open_passage()
    shown = zip(visit.texts(".role bdi"), visit.verbatim(".passage .sentence"), strict=True)
    assert list(shown) == ODD_CHAT
    mark = visit.page.locator(".token[aria-current]")
    assert mark.text_content() == "Q"
    assert mark.evaluate(BEFORE_THE_MARK) == ODD_CHAT[2][1].partition("Q")[0]
    line = mark.locator("xpath=ancestor::p").bounding_box()
    assert mark.bounding_box()["y"] > line["y"] + line["height"] / 2
    assert visit.page.locator("main :is(script, b)").count() == 0


def test_tokens_of_emoji_and_of_arabic_are_marked_whole(chat_visit):
    for token in ("🦊", ARABIC[2]):
        chat_visit.open("word", **KMEANS, word=token)
        assert set(chat_visit.verbatim("mark")) == {token}
    sentence = chat_visit.page.locator(".sentence").first
    assert sentence.text_content() == ODD_CHAT[-1][1]
    mark, line = sentence.locator("mark"), sentence.bounding_box()
    assert mark.evaluate(BEFORE_THE_MARK) == f"{HEBREW} {ARABIC[:2]}"
    assert mark.bounding_box()["x"] > line["x"] + line["width"] / 2


def test_a_line_break_is_seen_searched_and_followed(chat_visit, chat_study):
    visit, found = chat_visit, clustering(chat_study, KMEANS)
    visit.open("concepts", **KMEANS, search="↵")
    assert set(listed(visit)) == set(found.concepts[np.array(found.words.word) == "\n"])
    assert "Token" in visit.texts("nav a") and "Tokens" in visit.texts("th")
    visit.click(visit.page.locator("tbody a").first)
    visit.click(visit.page.locator(".cloud").get_by_text("↵", exact=True))
    assert visit.texts("h1") == ["“↵”"]
    visit.click(visit.page.get_by_role("button", name="Follow"))
    assert set(visit.verbatim("mark")) == {"\n"}
    assert visit.page.locator("mark").first.bounding_box()["width"] > 4


def test_passages_load_only_for_examples_that_may_be_shown(chat_visit):
    visit = chat_visit
    visit.wants_words = False
    for view in ("overview", "concepts", "concept", "word"):
        visit.open(view, **SAE, concept=0, word="the")
        assert "kitten" not in visit.texts("main")[0]
        assert bool(visit.loaded("codes-")) == (view in ("concept", "word"))
    assert not visit.loaded("passages-")
    visit.click(visit.page.locator("#offer"))
    assert set(visit.texts("mark")) == {"the"}


def test_a_latent_that_is_never_the_strongest_has_its_page(chat_visit, chat_study):
    visit, found = chat_visit, clustering(chat_study, SAE)
    sizes = np.bincount(found.codes.indices)
    sizes[found.concepts] = 0
    unit = int(sizes.argmax())
    assert unit not in found.concepts
    rows = rows_of_unit(found, unit)
    spellings = Counter(found.words.word[row] for row in rows)
    commonest, count = next(each for each in spellings.most_common() if each[0].isalpha())
    visit.open("concepts", **SAE, search=commonest, size=len(rows))
    while (more := visit.page.locator(".more")).is_visible():
        more.click()
    hits = sum(n for word, n in spellings.items() if word.lower() == commonest.lower())
    assert dict(zip(listed(visit), visit.column("Found"), strict=True))[unit] == str(hits)

    visit.open("concept", **SAE, concept=unit)
    name = visit.files_of(SAE)["codes"]
    assert len(visit.loaded(f"{name}-")) == len(visit.read(name)["firstRows"])
    assert "never a token's strongest concept" in visit.texts("main")[0]
    assert f"{len(rows)} tokens of {len(spellings)} types" in visit.texts(".profile")[0]
    cloud = visit.page.locator(".cloud").get_by_role("link", name=commonest, exact=True)
    assert cloud.get_attribute("title").split()[0] == str(count)
    strengths = found.codes[:, [unit]].toarray()[rows, 0]
    sizes, low, high = histogram(visit)
    assert (
        sum(sizes) == len(rows) and low * 0.99 <= strengths.min() < strengths.max() <= high * 1.01
    )
    shown = np.array([float(text) for text in visit.texts(".range .distance")])
    assert shown[[0, -1]] == pytest.approx([strengths.max(), strengths.min()], rel=0.006)
    sums = Counter()
    for row, strength in zip(rows, strengths, strict=True):
        sums[found.words.word[row]] += strength
    (first,) = visit.verbatim(".cloud a[style*='2.6rem']")
    assert first == visible(max(sums, key=sums.get))
    shades = visit.page.locator(".range mark").evaluate_all(
        "marks => marks.map(mark => Number(mark.style.getPropertyValue('--strength')))"
    )
    assert shades == pytest.approx(shown / shown[0], abs=0.025)

    flow, following = (
        visit.page.get_by_label("Next layer"),
        clustering(chat_study, SAE | {"layer": 2}),
    )
    flow.get_by_text("Compare with all").click()
    others = (set(rows_of_unit(following, n)) for n in range(following.codes.shape[1]))
    best = max(len(own & set(rows)) / len(own | set(rows)) for own in others)
    assert float(flow.locator(".distance").first.inner_text()) == pytest.approx(best, abs=0.0051)


def test_the_tokens_of_two_tokenizers_are_not_compared(chat_visit):
    chat_visit.page.set_viewport_size({"width": 360, "height": 700})
    chat_visit.open("concept", **KMEANS, concept=0)
    other = chat_visit.page.get_by_label("In other, layer 1")
    assert "other tokens" in other.inner_text() and other.locator("a").count() == 0
    assert chat_visit.page.get_by_label("With sae").locator("li a").count() > 0
    assert chat_visit.page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def explore(tab, folder, model, records, task=None, **concepts):
    """Run a study of these records, and point the tab to its explorer."""
    (folder / "data.jsonl").write_text("".join(json.dumps(each) + "\n" for each in records))
    tasks = {"t": {"data": "data.jsonl", "split": "all"} | (task or {})}
    section = {"layers": [1], "clusters": [2], "held_out": False} | concepts
    with classes_in_this_process():
        run({"models": {"m": str(model)}, "tasks": tasks, "concepts": section})
    tab.folder = folder / "results/report"


def test_a_book_is_shown_and_embedded_only_around_its_sample(
    tab, tiny_model, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    rng = random.Random(0)
    words = [f"w{n}" if n % 100 == 50 else rng.choice(["the", "cat", "🦊"]) for n in range(12_000)]
    book, sample = " ".join(words), [{"name": "kmeans", "words": 2500}]
    explore(tab, tmp_path, tiny_model("bert"), [{"text": book}], algorithms=sample)
    landmarks = [word for word in clustering(tmp_path, {"layer": 1}).words.word if word[0] == "w"]
    embedded = json.dumps([tab.read(path.stem) for path in tab.folder.glob("explorer/data/*")])
    found = [word for word in words[50::100] if f" {word} " in embedded or f'"{word}"' in embedded]
    assert set(landmarks) <= set(found) and len(found) < len(landmarks) + 15

    tab.open("word", word=landmarks[-1])
    assert len(tab.loaded("passages-")) == 1
    (excerpt,) = tab.verbatim(".sentence")
    tab.open_passage()
    (stretch,) = tab.verbatim(".passage .sentence")
    assert len(excerpt) < 200 and 1000 < len(stretch) < 2020
    assert f" {stretch.strip('… ')} " in f" {book} " and stretch.startswith("… ")
    assert tab.verbatim(".token[aria-current]") == [landmarks[-1]]
    fitted = set(clustering(tmp_path, {"layer": 1}).words.word)
    assert set(tab.verbatim(".token")) <= fitted


def test_a_pair_opens_to_its_two_parts(tab, tiny_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pairs = [{"a": "the cat  sat", "b": "a dog slept"}, {"a": "she reads", "b": "he writes"}]
    explore(tab, tmp_path, tiny_model("bert"), pairs, {"text": ["a", "b"]})
    tab.open("word", word="dog")
    assert tab.texts(".facts") == ["second"] and tab.page.get_by_label("Read the pair").count()
    tab.open_passage()
    assert tab.verbatim(".passage p") == ["first", "the cat  sat", "second", "a dog slept"]


def test_a_long_conversation_is_cut_around_the_row(tab, chat_study, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    turns = [(("user", "assistant")[n % 2], f"the cat {n}") for n in range(60)]
    turns[-2:] = [("user", "opening " + "the " * 1500 + "closing"), ("assistant", "a dog")]
    messages = [{"role": role, "content": text} for role, text in turns]
    explore(tab, tmp_path, chat_study / CONFIG["models"]["chat"], [{"messages": messages}])
    tab.open("word", word="dog")
    tab.open_passage()
    *earlier, question, reply = tab.verbatim(".passage .sentence")
    assert tab.texts(".turns") == ["9 earlier turns left out"]
    assert earlier == [text for _, text in turns[9:-2]] and reply == "a dog"
    assert question.startswith("opening the") and question.endswith("the …")


def test_rows_in_no_concept_are_told_from_those_not_clustered(
    tab, tiny_model, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    texts = [{"text": f"the cat sat {n}"} for n in "abcdefgh"] + [{"text": "kitten"}]
    dense = {"name": "dense", "method": "sklearn.cluster:DBSCAN", "settings": {"eps": 0.01}}
    explore(tab, tmp_path, tiny_model("gpt2"), texts, layers=[1, 2], algorithms=[dense])
    tab.open("word", word="kitten")
    assert [title.splitlines()[-1] for title in tab.texts(".sense h3")] == ["In no concept"] * 2
    assert "K =" not in tab.texts("hgroup")[0]
    tab.open_passage()
    assert tab.texts(".panel .note") == ["In no concept"] * 2
    tab.open("concepts")
    assert tab.column("Words") == ["8"] * 3
