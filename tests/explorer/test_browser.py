"""The explorer in a real browser, opened from disk."""

import json
import shutil

import pandas as pd
import pytest

from conceptgrid.explorer.analyses.probes import best_layers
from tests.explorer.browser import CELL, VIEWS, listed, members, table
from tests.explorer.study import ARABIC, CHINESE, CONFIG, HEBREW, MARKUP
from tests.planning import run


def test_search_filter_open_follow_and_go_back(visit, study):
    page, words = visit.page, members(study)
    visit.open("overview")
    visit.click(page.get_by_role("link", name="Concepts", exact=True))
    with visit.moving():
        page.get_by_label("Layer").select_option("1")
    assert sorted(listed(visit)) == list(range(12))

    page.get_by_label("Search").fill("KITTEN")
    holders = words[words["word"] == "kitten"]["concept"]
    assert set(listed(visit)) == set(holders)
    sizes = words["concept"].value_counts()
    least = sizes[holders].max()
    page.get_by_label("Words at least").fill(str(least))
    (number,) = listed(visit)
    assert sizes[number] == least

    visit.click(page.locator("tbody a"))
    own = words["concept"] == number
    assert set(visit.texts(".cloud a")) == set(words[own]["word"])
    assert set(visit.texts("mark")) <= set(words[own]["word"])
    for title, changes in [
        ("Previous layer (0)", {"layer": 0}),
        ("After tuning", {"variant": "tuned"}),
        ("Next layer (3)", {"layer": 3}),
    ]:
        shares = members(study, **changes)[own]["concept"].value_counts(normalize=True)
        first = page.get_by_label(title).locator("li").first
        target = int(first.locator(".number").inner_text()[1:])
        assert shares[target] == shares.max()
        shown = int(first.locator(".share").inner_text()[:-1])
        assert shown == pytest.approx(100 * shares.max(), abs=0.5)
    visit.click(first.locator("a"))
    view, values = visit.address
    assert (view, values["layer"], values["concept"]) == ("concept", "3", str(target))

    for _ in range(2):
        visit.back()
    assert page.get_by_label("Search").input_value() == "KITTEN"
    assert listed(visit) == [number]
    visit.reload()
    assert listed(visit) == [number]


def test_sorting_and_finding_the_unaligned(visit, study):
    page = visit.page
    visit.open("concepts", **CELL)
    page.get_by_role("button", name="Purity").click()
    purities = [int(text[:-1]) for text in visit.column("Purity")]
    assert purities == sorted(purities, reverse=True) and purities[0] > purities[-1]
    scores = table(study, "alignment", **CELL, matching="token", theta=0.5).iloc[0]
    page.get_by_label("Show").select_option("unaligned")
    assert len(listed(visit)) == scores["eligible"] - scores["aligned"] > 0
    page.get_by_label("Show").select_option("")
    page.get_by_label("Main tag").select_option("VERB")
    assert set(visit.texts("tbody td:nth-child(4)")) == {"VERB"}
    page.get_by_label("Main tag").select_option("")
    page.get_by_label("Search").fill("*tters")
    words = members(study)
    assert set(listed(visit)) == set(words[words["word"] == "letters"]["concept"])


def test_the_map_opens_a_concept(visit):
    visit.open("concepts", **CELL)
    label = visit.page.locator(".map .label").first
    word = label.text_content()
    visit.click(label)
    assert visit.address[0] == "concept"
    assert visit.texts("h1 bdi")[0] == word


def test_a_word_is_followed_through_every_layer(visit, study):
    visit.open("word", **CELL)
    visit.page.get_by_label("Word").fill("the")
    visit.click(visit.page.get_by_role("button", name="Follow"))
    layers = {n: members(study, layer=n).query("word == 'the'")["concept"] for n in (0, 1, 3)}
    titles = [title.split()[:3] for title in visit.texts("h2")[1:]]
    assert titles == [["Layer", f"{n}:", str(own.nunique())] for n, own in layers.items()]
    assert set(visit.texts("mark")) == {"the"}
    visit.open("word", word="kit")
    assert "Try kitten" in visit.texts("main")[0]


def test_any_word_is_shown_as_text(visit, study):
    page, words = visit.page, members(study)
    for word in MARKUP:
        visit.open("word", **CELL, word=word)
        assert set(visit.texts("mark")) == {word}
        assert set(visit.texts("sub")) == {"<b>X</b>"}
        visit.open("concept", **CELL, concept=words[words["word"] == word]["concept"].iloc[0])
        assert word in visit.texts(".cloud a")
        assert page.locator("main :is(script, img, b)").count() == 0

    visit.open("word", **CELL, word=ARABIC)
    sentence = page.locator(".sentence").first
    assert sentence.inner_text().startswith(f"{HEBREW} {ARABIC}")
    line, marked = sentence.bounding_box(), sentence.locator("mark").bounding_box()
    assert marked["x"] > line["x"] + line["width"] / 2
    visit.open("word", **CELL, word=CHINESE)
    marked = page.locator("mark").first
    size = float(marked.evaluate("mark => parseFloat(getComputedStyle(mark).fontSize)"))
    assert marked.inner_text() == CHINESE
    assert marked.bounding_box()["width"] >= len(CHINESE) * size  # A missing glyph is narrower.


def test_every_view_fits_a_phone_and_only_the_first_loads_at_first(visit):
    visit.page.set_viewport_size({"width": 360, "height": 700})
    visit.open("overview")
    assert sum(path.stat().st_size for path in visit.files) < 2_000_000
    assert not any(
        p.name.startswith(("text-", "members-", "concepts-", "details-")) for p in visit.files
    )
    for view in VIEWS[::-1]:
        visit.open(view, concept=1, word="the")
        assert visit.texts("h1") != ["Nothing to show"]
        assert visit.page.evaluate("document.documentElement.scrollWidth <= innerWidth"), view
        assert all(chart.locator("svg").count() for chart in visit.page.locator(".chart").all())


def test_a_figure_links_to_its_rows_in_a_mailed_copy(visit, study, tmp_path):
    shutil.unpack_archive(
        shutil.make_archive(tmp_path / "a", "zip", visit.folder), tmp_path / "b #"
    )
    visit.folder = tmp_path / "b #"
    visit.open("overview", theta=0.95)
    visit.click(visit.page.get_by_role("link", name="Table: alignment"))
    rows = table(study, "alignment", matching="token", theta=0.95)
    assert visit.column("coverage") == [f"{x:.3f}" for x in rows["coverage"]]
    taken = pd.read_csv(visit.downloaded("Download"), sep="\t")
    pd.testing.assert_frame_equal(taken, rows[taken.columns], check_dtype=False)
    assert all(path.is_relative_to(visit.folder) for path in visit.files)


def test_the_keyboard_is_enough(visit):
    keys = visit.page.keyboard

    def tab_to(selector):
        for _ in range(40):
            keys.press("Tab")
            if visit.page.locator(f"{selector}:focus").count():
                return
        pytest.fail(f"Tab never reaches {selector}")

    visit.open("concepts", **CELL)
    tab_to("#layer")
    with visit.moving():
        keys.press("ArrowDown")
    assert visit.address[1]["layer"] == "3"
    assert visit.page.locator("#layer:focus").count() == 1
    tab_to("tbody a")
    with visit.moving():
        keys.press("Enter")
    assert visit.address[0] == "concept"
    assert visit.page.locator("h1:focus").count() == 1


def test_probes_hide_their_mistakes_until_asked(visit, study):
    probe = {"features": "pieces", "classifier": "attention", "layer": 3, "seed": 1}
    visit.open("probes", **probe)
    counts = table(study, "probe_confusion", **probe, split="test")
    shown = [int(text) for text in visit.texts(".confusion tbody td")]
    assert [n for n in shown if n] == [n for n in counts["texts"] if n]
    assert "Epoch" in visit.page.locator("svg text").all_text_contents()
    assert not any(path.name.startswith("mistakes") for path in visit.files)
    visit.page.get_by_text("may be offensive").click()
    visit.page.get_by_label("Mistakes").wait_for()
    scores = [float(text) for text in visit.texts("details td:last-child")]
    assert len(scores) == counts.query("label != predicted")["texts"].sum()
    assert scores == sorted(scores, reverse=True)


def test_the_bars_take_the_layer_of_the_best_probe_when_accuracies_tie(visit, study, tmp_path):
    visit.copy_to(tmp_path)
    rows = table(study, "probes").assign(accuracy=0.5)
    rows["auroc"] = rows["layer"].fillna(0) / 10
    with visit.editing("study") as data:
        data["bestLayers"] = best_layers(rows)
    visit.open("probes")
    assert "logistic on mean, layer 3" in visit.page.locator("svg text").all_text_contents()


def test_reliance_leads_to_the_concept(visit, study):
    probe = {"classifier": "logistic", "features": "mean", "layer": 1}
    visit.open("reliance", **probe)
    ranked = table(study, "reliance", **probe).dropna(subset="rank")
    assert listed(visit) == ranked["concept"].tolist()
    visit.click(visit.page.locator("tbody a").first)
    assert visit.texts("h1") == [f"#{ranked['concept'][0]} {ranked['name'][0]}"]


def test_names_go_from_the_page_through_the_workflow_and_back(visit, own_study):
    page, name = visit.page, "</script> pets {{x}}"
    visit.open("concept", **CELL, concept=4)
    page.get_by_label("Your name for it").fill(name)
    page.keyboard.press("Enter")
    visit.reload()
    assert visit.texts("h1") == [f"#4 {name}"]
    visit.open("names")
    shutil.copyfile(visit.downloaded("Save"), "names.json")
    assert len(json.loads((own_study / "names.json").read_text())["names"]) == 1

    run(CONFIG | {"report": {"names": "names.json"}})
    named = table(own_study, "concept_names", **CELL, named_by="user")
    assert named[["concept", "name"]].values.tolist() == [[4, name]]
    visit.folder = own_study / "results/report"
    visit.open("concepts", **CELL, search="pets")
    assert visit.texts("tbody a") == [f"#4 {name}"]
    visit.open("names")
    assert "in use" in visit.texts("td")


def test_an_address_from_another_run_opens_no_other_concept(visit):
    for wrong in ({"layer": 2}, {"concept": 99}, {"key": "0" * 16}):
        visit.open("concept", **CELL | {"concept": 1} | wrong)
        assert "no such concept" in visit.page.get_by_role("alert").inner_text()


@pytest.mark.parametrize(
    ("changes", "tabs"),
    [
        ({"concepts": None}, ["Overview", "Tables", "Probes", "Reliance"]),
        (
            {
                "tasks": {"plain": {"data": "texts.txt"}},
                "models": {"tiny": "bert"},
                "seeds": [0],
                "concepts": {"layers": [1], "clusters": [1]},
                "probes": None,
            },
            ["Overview", "Scoreboard", "Tables", "Concepts", "Word", "Try it", "Names"],
        ),
        (
            {
                "concepts": {"tasks": "cat", "layers": 1, "clusters": 1, "held_out": False},
                "probes": None,
            },
            [
                "Overview",
                "Tables",
                "Concepts",
                "Word",
                "Try it",
                "Names",
                "Contrasts",
                "Sparse probes",
            ],
        ),
    ],
    ids=["probes only", "untagged text", "labelled texts"],
)
def test_half_a_study(visit, own_study, changes, tabs):
    config = {key: value for key, value in (CONFIG | changes).items() if value is not None}
    run(config | {"study": "half"})
    visit.folder = own_study / "results/half/report"
    visit.open("overview")
    assert visit.texts("nav a") == tabs
    for tab in tabs[::-1]:
        visit.click(visit.page.get_by_role("link", name=tab, exact=True))
        assert visit.texts("h1") != ["Nothing to show"]
    assert visit.read("study")["guarded"] == ("cat" in config["tasks"] and "Word" in tabs)
    if "Concepts" in tabs:
        visit.open("concept", concept=0)
        visit.click(visit.page.locator(".cloud").get_by_text("cat", exact=True))
        assert set(visit.texts("mark")) == {"cat"}


def test_a_phrase_is_found_followed_and_marked_whole_in_its_sentence(visit, own_study):
    grid = {"layers": [1, 3], "clusters": [12], "phrases": {"min": 2}, "held_out": False}
    run({key: CONFIG[key] for key in ("models", "tasks")} | {"concepts": grid})
    visit.folder, phrase = own_study / "results/report", f"{HEBREW} {ARABIC}"
    visit.open("concepts", search=phrase)
    visit.click(visit.page.get_by_role("link", name="through the layers"))
    assert set(visit.texts("mark")) == {phrase}
    assert {text.strip() for text in visit.texts(".sentence")} == {f"{phrase} !"}
    visit.open_passage()
    assert "".join(visit.verbatim(".token[aria-current]")) == phrase
    assert visit.texts(".panel h2")[:2] == [f"“{phrase}”", f"“{HEBREW}”"]
    visit.back()
    visit.click(visit.page.locator(".sense h3 a").first)
    assert visit.texts(".cloud .phrase") == [
        each for each in visit.texts(".cloud a") if " " in each
    ]
    assert visit.texts(".cloud .phrase")
