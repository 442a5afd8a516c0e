"""The view of an audit, and its line on a concept's page."""

import pytest

from tests.explorer.browser import table
from tests.interventions import shortcut
from tests.interventions.shortcut import WORD


@pytest.fixture(scope="session")
def audited(tmp_path_factory):
    return shortcut.finished_study(tmp_path_factory)


@pytest.fixture
def visit(tab, audited):
    tab.folder = audited / "results/report"
    return tab


def test_the_view_names_the_shortcut_with_examples_and_leads_to_its_page(visit, audited):
    rows = table(audited, "audit", label="positive")
    visit.open("audit", label="positive")
    (lead,) = visit.texts(".lead")
    first = rows.iloc[0]
    assert f"is #{first['concept']} " in lead and f"in {first['texts']} of the 60 test" in lead
    assert f"Inserting “{first['word']}” into other texts adds {first['inserted']:.2f}" in lead
    assert visit.column("Word") == rows["word"].tolist()
    assert visit.texts(".sentence mark").count(WORD) == 3
    assert len(visit.loaded("audit-0-")) == 1
    visit.click(visit.page.locator(".lead a"))
    assert "number 1 for “positive”" in visit.texts("#audited")[0]
    visit.click(visit.page.locator("#audited a"))
    assert visit.address[0] == "audit" and visit.address[1]["label"] == "positive"


def test_a_held_out_example_opens_without_codes(visit):
    visit.open("audit", label="positive")
    assert not visit.loaded("stretches-")
    for number in (0, -1):  # One was ablated, and the other has an inserted word.
        example = visit.page.locator(".example").nth(number)
        text, word = (example.locator(each).text_content() for each in (".sentence", "mark"))
        visit.click(example.locator(".read"))
        assert visit.verbatim(".passage") == [text] and visit.verbatim(".token") == [word]
        assert "its text but no codes" in visit.texts(".lead")[0]
        visit.back()


def test_the_words_stay_hidden_until_they_are_asked_for(visit):
    visit.wants_words = False
    visit.open("audit", label="positive")
    text = visit.page.locator("main").text_content() + " ".join(visit.verbatim("svg text"))
    assert "•••" in text and WORD not in text and "tree" not in text


def test_the_overview_hides_the_leading_word_and_links_to_its_label(visit):
    visit.wants_words = False
    visit.open("overview")
    finding = visit.page.locator(".topic li", has_text="leads for the label “negative”")
    assert "Its commonest word is •••." in finding.inner_text()
    visit.click(visit.page.locator("#offer"))
    assert "Its commonest word is “dog”." in finding.inner_text()
    visit.click(finding.get_by_role("link"))
    assert visit.texts(".lead")[0].startswith("The first concept for “negative”")


def test_many_labels_are_listed_and_no_effect_is_said_plainly(visit, tmp_path):
    visit.copy_to(tmp_path)
    with visit.editing("audit-0") as audit:
        for row in audit["rows"]:
            row["bound"] = 0.05
        audit["rows"] += [audit["rows"][0] | {"label": f"<b>{n}"} for n in range(75)]
    visit.open("audit", label="negative")
    assert visit.texts(".lead") == ["No concept clearly raises “negative”."]
    assert "<b>0" in visit.texts("[aria-label=Labels] a")
