"""A tab on the explorer that notes whatever goes wrong in it."""

from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit


class Visit:
    def __init__(self, page, folder):
        self.page, self.folder = page, folder
        self.problems, self.files = [], []
        page.on("pageerror", lambda error: self.problems.append(str(error)))
        page.on("dialog", lambda dialog: self.problems.append(dialog.message))
        page.on("console", self._note_message)
        page.on("request", self._note_request)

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
        self.page.wait_for_selector("main[aria-busy=false]")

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
