"""A tab on the explorer that notes whatever goes wrong in it."""

import base64
import json
import shutil
import zlib
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

import pandas as pd

from conceptgrid.concepts.dictionaries.stored import read_clustering

CELL = {"variant": "base", "algorithm": "kmeans", "seed": 0, "layer": 1}
VIEWS = [
    "overview",
    "scoreboard",
    "concepts",
    "concept",
    "word",
    "probes",
    "reliance",
    "names",
    "table",
]


def table(study, name, **place):
    rows = pd.read_parquet(study / "results/tables" / f"{name}.parquet")
    return rows.merge(pd.DataFrame([place])) if place else rows


def members(study, **changes):
    """Each clustered word and its concept, read without the explorer."""
    found = read_clustering(study / table(study, "alignment", **CELL | changes)["clustering"][0])
    return pd.DataFrame({"word": found.words.word, "concept": found.concepts})


def listed(visit):
    visit.page.locator("[aria-busy=true]").wait_for(state="detached")  # A search loads its words.
    return [int(text[1:]) for text in visit.texts("tbody .number")]


def histogram(visit):
    """The sizes of the bars on a concept's page, and the two ends of their axis."""
    titles = visit.page.locator(".histogram li").evaluate_all("all => all.map(bar => bar.title)")
    low, _, high = map(float, visit.texts(".histogram p span"))
    return [int(title.split()[0].replace(",", "")) for title in titles], low, high


def read_data(report, name):
    script = (report / f"explorer/data/{name}.js").read_text()
    value = json.loads(script.partition(", ")[2].rstrip(");\n"))
    if isinstance(value, dict) and "deflated" in value:
        return json.loads(zlib.decompress(base64.b64decode(value["deflated"])))
    return value


class Visit:
    def __init__(self, page, folder):
        self.page, self.folder = page, folder
        self.wants_words = True
        """Whether to accept the page's offer to show the data's words."""
        self.problems, self.files = [], []
        self._listeners = {
            "pageerror": lambda error: self.problems.append(str(error)),
            "dialog": lambda dialog: self.problems.append(dialog.message),
            "console": self._note_message,
            "request": self._note_request,
        }
        for event, listener in self._listeners.items():
            page.on(event, listener)

    def stop_listening(self):
        """Return the problems so far."""
        for event, listener in self._listeners.items():
            self.page.remove_listener(event, listener)
        return self.problems

    def _note_message(self, message):
        if message.type in ("error", "warning"):
            self.problems.append(message.text)

    def _note_request(self, request):
        address = urlsplit(request.url)
        if address.scheme == "file":
            self.files.append(Path(unquote(address.path)))
        elif address.scheme not in ("data", "blob"):
            self.problems.append(f"request to {request.url}")

    def open(self, view, **values):
        target = f"{(self.folder / 'index.html').as_uri()}#/{view}?{urlencode(values)}"
        same_page = self.page.url.partition("#")[0] == target.partition("#")[0]
        with self.moving() if same_page else self._loading():
            self.page.goto(target)

    def reload(self):
        with self._loading():
            self.page.reload()

    @contextmanager
    def moving(self):
        """Wait, after the block, until the next view is drawn."""
        self.page.evaluate("document.querySelector('main').ariaBusy = 'true'")
        with self._loading():
            yield

    @contextmanager
    def _loading(self):
        yield
        assert not self.problems
        self.page.locator("main[aria-busy=false]").wait_for()
        if self.wants_words and self.page.locator("#offer").count():
            self.click(self.page.locator("#offer"))

    def click(self, locator):
        with self.moving():
            locator.click()

    @property
    def address(self):
        """The view and its values."""
        view, _, query = self.page.url.partition("#/")[2].partition("?")
        return view, dict(parse_qsl(query))

    def texts(self, selector):
        return self.page.locator(selector).all_inner_texts()

    def verbatim(self, selector):
        """The texts with their white space as it is."""
        return self.page.locator(selector).all_text_contents()

    def open_passage(self):
        """Open the first example in the reader."""
        self.click(self.page.locator(".read").first)

    def loaded(self, prefix):
        return [path for path in self.files if path.name.startswith(prefix)]

    def follow(self, link):
        """Go to a link's address, which spares drawing again the view that holds the link."""
        if (target := self.page.url.partition("#")[0] + link) != self.page.url:
            with self.moving():
                self.page.goto(target)

    def links(self, selector):
        return self.page.locator(selector).evaluate_all("all => all.map(link => link.hash)")

    def back(self):
        with self.moving():
            self.page.go_back()

    def tab(self, name):
        self.click(self.page.get_by_role("navigation").get_by_text(name, exact=True))

    def column(self, title):
        """The texts in a column of the view's only table."""
        return self.texts(f"tbody td:nth-child({self.texts('th').index(title) + 1})")

    def downloaded(self, button):
        with self.page.expect_download() as download:
            self.page.get_by_role("button", name=button).click()
        return download.value.path()

    def copy_to(self, folder):
        """Go on with a copy of the report, whose data may be changed."""
        self.folder = shutil.copytree(self.folder, folder / "report")

    def write(self, name, value):
        if isinstance(value, pd.DataFrame):
            value = json.loads(value.to_json(orient="split", index=False))
        script = f'receiveData("{name}", {json.dumps(value)});'
        (self.folder / f"explorer/data/{name}.js").write_text(script)

    def read(self, name):
        return read_data(self.folder, name)

    @contextmanager
    def editing(self, name):
        value = self.read(name)
        yield value
        self.write(name, value)

    @contextmanager
    def editing_records(self, name):
        """Edit a file of concepts, which is stored by column, as a list of records."""
        columns = self.read(name)
        rows = zip(*columns.values(), strict=True)
        records = [dict(zip(columns, row, strict=True)) for row in rows]
        yield records
        self.write(name, {key: [each[key] for each in records] for key in columns})

    def files_of(self, place):
        """The names of a cell's data."""
        cells = self.read("study")["cells"]
        return next(cell["files"] for cell in cells if place.items() <= cell["place"].items())
