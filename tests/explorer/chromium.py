"""One Chromium for all the tests of a process."""

import asyncio
import shutil
from contextlib import contextmanager

# A whole browser spends more on its own window than on our page, so the bare shell comes first.
_NAMES = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")
PROGRAM = next(filter(None, map(shutil.which, _NAMES)), None)
VIEWPORT = {"width": 1280, "height": 800}


class Chromium:
    """A browser with one open page. Use them only within `in_use`."""

    def __init__(self, playwright):
        self._driver = playwright.sync_playwright().start()
        self._loop = asyncio.get_running_loop()
        with self.in_use():
            without_gpu = ["--disable-gpu", "--disable-software-rasterizer"]
            self.browser = self._driver.chromium.launch(executable_path=PROGRAM, args=without_gpu)
            self.page = self.browser.new_page(viewport=VIEWPORT)

    @contextmanager
    def in_use(self):
        """Playwright leaves its event loop running, which would stop other tests' `asyncio.run`."""
        asyncio._set_running_loop(self._loop)
        try:
            yield
        finally:
            asyncio._set_running_loop(None)

    def reset_page(self):
        """Leave nothing of a test in the page. A new one would cost more than most tests do."""
        if self.page.url.startswith("file:"):
            self.page.evaluate("localStorage.clear()")
        self.page.goto("about:blank")
        self.page.set_viewport_size(VIEWPORT)
        self.page.mouse.move(0, 0)

    def close(self):
        with self.in_use():
            self.browser.close()
            self._driver.stop()
