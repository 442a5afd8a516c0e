"""Users' names for concepts, and the data's words, in a real browser."""

import json

from tests.explorer.browser import CELL, VIEWS, Visit, listed, members, table

TUNED = CELL | {"variant": "tuned"}


def give(visit, name, concept, cell=CELL):
    visit.open("concept", **cell, concept=concept)
    visit.page.get_by_label("Your name for it").fill(name)
    visit.page.keyboard.press("Enter")


def saved(visit):
    names = json.loads(visit.downloaded("Save").read_text())["names"]
    return sorted(entry["name"] for entry in names.values())


def key_of(study, concept, cell=CELL):
    return table(study, "concept_names", **cell, concept=concept)["key"][0]


def test_two_tabs_keep_each_others_names(own_visit):
    visit = own_visit
    other = Visit(visit.page.context.new_page(), visit.folder)
    other.open("concept", **CELL, concept=2)
    other.page.get_by_label("Your name for it").fill("second")
    with other.moving():
        give(visit, "first", 1)
    other.page.keyboard.press("Enter")  # What was half typed, and the focus, are still there.
    visit.open("names")
    visit.page.get_by_text("second").wait_for()
    assert saved(visit) == ["first", "second"]
    other.open("names")
    other.page.get_by_role("button", name="Remove").first.click()
    visit.page.get_by_text("first").wait_for(state="detached")
    assert saved(visit) == ["second"]
    assert other.problems == []


def test_a_double_click_removes_one_name_which_can_be_put_back(visit):
    for concept, name in enumerate("abc"):
        give(visit, name, concept)
    visit.open("names")
    visit.page.get_by_role("button", name="Remove").first.dblclick()
    assert saved(visit) == ["b", "c"]
    visit.page.get_by_role("button", name="Undo").press("Enter")
    assert visit.texts(":focus") == ["Remove"]
    visit.reload()
    assert saved(visit) == ["a", "b", "c"]


def test_a_name_that_the_browser_refuses_is_not_called_kept(own_visit):
    visit = own_visit
    visit.page.add_init_script("Storage.prototype.setItem = () => { throw new Error('full'); }")
    give(visit, "pets", 1)
    (status,) = visit.texts("[role=status]")
    assert "will not store" in status and "Kept" not in status
    visit.tab("Names")
    assert visit.column("State") == ["only in this tab: the browser will not store it"]
    assert saved(visit) == ["pets"]


def test_a_name_is_found_from_any_clustering(visit):
    give(visit, "pets", 4, TUNED)
    visit.tab("Names")
    visit.tab("Concepts")
    visit.page.get_by_label("Search").fill("pets")
    assert listed(visit) == [4]
    visit.open("concepts", search="pets")
    assert listed(visit) == []
    visit.click(visit.page.get_by_role("link", name="pets"))
    assert visit.texts("h1") == ["#4 pets"]
    assert "(tuned)" in visit.texts("hgroup p")[0]


def test_stored_and_published_names_load_and_lead_to_their_concepts(visit, study, tmp_path):
    visit.copy_to(tmp_path)
    # A concept with the same words in another clustering would share its key, and its name.
    keys = table(study, "concept_names")["key"]
    moved = next(n for n in range(6, 99) if n != 7 and (keys == key_of(study, n)).sum() == 1)
    with visit.editing("study") as data:
        data["names"]["names"] = {
            key_of(study, 5, TUNED): {"name": "bare"},
            key_of(study, moved): {"name": "moved", "address": "#/concept?layer=0&concept=1"},
        }
    drafts = [
        [key_of(study, 7), {"before": "", "entry": {"name": "draft"}}],
        [key_of(study, moved), {"before": "", "entry": {"name": "overruled by the file"}}],
    ]
    visit.open("names")
    store = "text => localStorage.setItem(`conceptgrid names ${location.pathname}`, text)"
    visit.page.evaluate(store, json.dumps(drafts))
    visit.reload()
    assert saved(visit) == ["bare", "draft", "moved"]
    for number, name in [(5, "bare"), (moved, "moved"), (7, "draft")]:
        visit.click(visit.page.get_by_role("link", name=name))
        assert visit.texts("h1") == [f"#{number} {name}"]
        visit.back()


def test_no_view_holds_a_word_of_the_data_until_asked(visit, study, tmp_path):
    page, visit.wants_words = visit.page, False
    concept = members(study).query("word == 'kitten'")["concept"].iloc[0]
    visit.copy_to(tmp_path)
    with visit.editing("study") as data:
        assert data["guarded"] is False  # Its concepts come from a tagged corpus.
        data["guarded"] = True
    for path in (visit.folder / "explorer/data").glob("concepts-*"):
        with visit.editing_records(path.stem) as concepts:
            for each in concepts:
                each |= {"words": ["kitten"], "traits": "(after “kitten”)"}
    visit.write("table-reliance", table(study, "reliance").assign(name="kitten"))
    give(visit, "mine", 0)
    asked = {"concept": concept, "table": "reliance", "word": "the", "layer": 1}
    views = [(view, asked) for view in VIEWS] + [("word", {"word": "kit"})]

    def quoting():
        for view, values in views:
            visit.open(view, **values)
            drawn = page.locator("svg text").all_text_contents()
            if "kitten" in page.inner_html("main") + page.title() + " ".join(drawn):
                yield view

    assert list(quoting()) == []
    visit.click(page.get_by_role("button", name="Show the words"))
    visit.reload()
    assert set(quoting()) == set(VIEWS) - {"overview", "scoreboard", "probes"}
    visit.click(page.get_by_role("button", name="Hide words"))
    assert "kitten" not in page.inner_html("main")
