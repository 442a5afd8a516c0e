"""Moving about the explorer: the map, the keyboard, going back, and a narrow window."""

from tests.explorer.browser import CELL, VIEWS, listed, table


def crowd(visit, folder):
    """Add 100 larger concepts to the cell's 12, all at one spot of the map."""
    visit.copy_to(folder)
    with visit.editing_records(f"{visit.files_of(CELL)['concepts']}-0") as concepts:
        concepts += [concepts[0] | {"concept": n, "size": 9000 + n} for n in range(100, 200)]


def click_middle(visit, concept):
    box = visit.page.locator(f"#mark-{concept}").bounding_box()
    with visit.moving():
        visit.page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    return int(visit.address[1]["concept"])


def test_a_click_on_the_map_opens_the_mark_under_it(visit, tmp_path):
    visit.copy_to(tmp_path)
    with visit.editing_records(f"{visit.files_of(CELL)['concepts']}-0") as concepts:
        # The first four overlap, and two of them are on one spot.
        places = [[0.5, 0.5], [0.508, 0.5], [0.516, 0.5], [0.516, 0.5], [0, 0], [1, 1]]
        for each, place, size in zip(concepts, places, [90, 80, 70, 60, 90, 90], strict=False):
            each |= {"place": place, "size": size}
        del concepts[6:]
    for least, shown in [(0, 4), (70, 3)]:
        visit.open("concepts", **CELL, size=least)
        for concept in range(shown):
            assert click_middle(visit, concept) == concept
            visit.back()
    assert click_middle(visit, 3) != 3  # It is filtered out.
    visit.back()
    assert visit.page.locator(".label").count() >= 3
    for label in visit.page.locator(".label").all():
        label.click(trial=True)  # Nothing lies over it.


def test_the_map_is_reached_and_crossed_by_keyboard(visit):
    page = visit.page
    visit.open("concepts", **CELL)
    page.get_by_role("button", name="Zoom out").press("Tab")
    assert page.locator(".mark:focus").count() == 1
    page.get_by_role("button", name="Go to the map").press("Enter")
    reached, waiting = set(), [page.locator(":focus").get_attribute("id")]
    while waiting:
        reached.add(mark := waiting.pop())
        for arrow in ("Left", "Right", "Up", "Down"):
            page.locator(f"#{mark}").press(f"Arrow{arrow}")
            found = page.evaluate("document.activeElement.id")
            waiting += {found} - reached - set(waiting)
    assert reached == {f"mark-{n}" for n in range(12)}
    number = found.removeprefix("mark-")
    assert visit.texts(".tip")[0].startswith(f"#{number} ")
    with visit.moving():
        page.keyboard.press("Enter")
    assert visit.address[1]["concept"] == number
    visit.back()
    assert page.locator(f"#{found}:focus").count() == 1


def test_back_restores_length_order_scroll_zoom_and_focus(visit, tmp_path):
    page = visit.page
    crowd(visit, tmp_path)
    visit.open("concepts", **CELL)
    for button in ("Show more", "Show more", "Zoom in", "Zoom in"):
        page.get_by_role("button", name=button).click()
    page.locator(".map .scrolling").evaluate("box => box.scrollTo(300, 400)")
    link = page.locator("tbody a").nth(105)
    link.focus()
    state = """() => {
        const { scrollLeft, scrollTop, scrollWidth } = document.querySelector(".map .scrolling");
        return [scrollLeft, scrollTop, scrollWidth, scrollY, document.activeElement.href];
    }"""
    before, rows = page.evaluate(state), listed(visit)
    assert before[:2] == [300, 400] and before[3] > 1000 and len(rows) == 112
    with visit.moving():
        page.keyboard.press("Enter")
    assert page.evaluate("scrollY") == 0
    visit.back()
    assert (page.evaluate(state), listed(visit)) == (before, rows)


def test_focus_stays_where_a_change_was_made(visit):
    page = visit.page
    visit.open("word", word="the")
    page.get_by_label("Word", exact=True).fill("cat")
    with visit.moving():
        page.get_by_role("button", name="Follow").press("Enter")
    assert visit.texts(":focus") == ["Follow"]
    visit.open("table", table="probe_trials")
    page.get_by_role("button", name="epoch").press("Enter")
    assert visit.texts(":focus") == ["epoch"]
    visit.open("table", table="alignment")
    with visit.moving():
        page.locator("#table").press("ArrowDown")
    assert page.locator("#table:focus").count() == 1


def test_focus_moves_to_the_added_rows_when_their_button_goes(visit, study, tmp_path):
    visit.copy_to(tmp_path)
    visit.write("table-alignment", table(study, "alignment").sample(101, replace=True))
    visit.open("table", table="alignment")
    visit.page.get_by_role("button", name="Show more (1 left)").press("Enter")
    assert visit.page.locator("tr:last-child:focus").count() == 1


def test_a_narrow_window_shows_the_results_first_and_every_column(visit):
    visit.page.set_viewport_size({"width": 360, "height": 700})
    visit.open("concepts", search="kitten")
    assert visit.page.locator("tbody tr").first.bounding_box()["y"] < 700
    for view in VIEWS[::-1]:
        visit.open(view, concept=1)
        assert visit.page.locator("th, td").filter(visible=False).count() == 0, view


def test_a_map_of_many_concepts_has_few_marks_and_opens_any_dot(visit, tmp_path):
    visit.copy_to(tmp_path)
    with visit.editing_records(f"{visit.files_of(CELL)['concepts']}-0") as concepts:
        for n, each in enumerate(concepts):
            each["place"] = [n / 11, 1]
        places = ([n % 60 / 59, n // 60 / 100] for n in range(3000))
        larger = [{"concept": n, "size": 9000, "place": x} for n, x in enumerate(places, 100)]
        concepts += [concepts[0] | each for each in larger]
    visit.open("concepts", **CELL)
    assert visit.page.locator(".mark").count() == 1000
    assert visit.page.locator("#mark-11").count() == 0
    visit.page.locator(".map .scrolling").scroll_into_view_if_needed()
    box = visit.page.locator(".sheet").bounding_box()
    inked = """canvas => canvas.getContext("2d")
        .getImageData(0.94 * canvas.width - 2, 0.06 * canvas.height - 2, 4, 4).data.some(Boolean)"""
    assert visit.page.locator(".sheet canvas").evaluate(inked)
    with visit.moving():
        visit.page.mouse.click(box["x"] + 0.94 * box["width"], box["y"] + 0.06 * box["height"])
    assert visit.address[1]["concept"] == "11"
