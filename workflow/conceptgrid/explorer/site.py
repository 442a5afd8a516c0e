"""The files of the site: its page, its code, and data that loads on demand."""

import base64
import json
import shutil
import zlib
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import pandas as pd

SOURCES = Path(__file__).parent
_CHART_LIBRARY = ("bokeh.min.js", "bokeh-api.min.js")
_STYLES = (
    "page.css",
    "controls.css",
    "views.css",
    "examples.css",
    "map.css",
    "themes.css",
    "unit.css",
    "search.css",
    "results.css",
    "transfer.css",
    "tabs.css",
    "reader.css",
    "live.css",
)


class Site:
    """The folder beside the page. Each piece of data is a file of its own, under a name."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._sizes: dict[str, int] = {}
        (folder / "data").mkdir(parents=True)

    def __contains__(self, name: str) -> bool:
        return name in self._sizes

    def size(self, name: str) -> int:
        """Return the bytes of a piece of data."""
        return self._sizes[name]

    def add(self, name: str, value: Any) -> None:
        """Store a JSON value as a script, the only data that a page opened from disk may load."""
        text = json.dumps(value, separators=(",", ":"), allow_nan=False)
        script = f"receiveData({json.dumps(name)}, {text});\n"
        (self._folder / "data" / f"{name}.js").write_text(script, encoding="ascii")
        self._sizes[name] = len(script)

    def add_deflated(self, name: str, value: Any) -> None:
        """Store a JSON value in a fraction of its size. The page loads it as it does any other."""
        text = json.dumps(value, separators=(",", ":"), allow_nan=False)
        self.add(name, {"deflated": _deflated(text.encode())})

    def read_deflated(self, name: str) -> Any:
        """Return the value that `add_deflated` stored."""
        script = (self._folder / "data" / f"{name}.js").read_text(encoding="ascii")
        stored = json.loads(script.partition(", ")[2].removesuffix(");\n"))
        return json.loads(zlib.decompress(base64.b64decode(stored["deflated"])))

    def add_table(self, path: Path, table: pd.DataFrame) -> None:
        # pandas writes the same for `orient="split"`, but goes through Python cell by cell.
        columns, rows = (x.to_json(orient="values") for x in (table.columns.to_series(), table))
        text = f'{{"columns":{columns},"data":{rows}}}'
        self.add(f"table-{path.stem}", {"deflated": _deflated(text.encode())})

    def add_code(self) -> None:
        # Only Bokeh's JavaScript is needed, so the package is found but not imported.
        bokeh = find_spec("bokeh")
        assert bokeh is not None and bokeh.origin is not None
        for name in _CHART_LIBRARY:
            shutil.copyfile(
                Path(bokeh.origin).parent / "server/static/js" / name, self._folder / name
            )


def pack(numbers: np.ndarray) -> str:
    """Spell whole numbers as deflated 32-bit integers in base64.

    The first bytes of all the numbers come first, then the second bytes, which compresses better.
    """
    planes = numbers.astype("<i4").view(np.uint8).reshape(-1, 4).T
    return _deflated(planes.tobytes())


def _deflated(data: bytes) -> str:
    return base64.b64encode(zlib.compress(data, 4)).decode()


def _modules() -> dict[str, str]:
    """Make the page's import map. Browsers refuse modules from disk, but take them from data: URLs.

    Nothing is relative to such a URL, so the scripts import each other as "#map/map.js".
    """
    modules = {}
    for path in sorted((SOURCES / "scripts").rglob("*.js")):
        name = path.relative_to(SOURCES / "scripts").as_posix()
        source = path.read_bytes() + f"//# sourceURL={name}".encode()
        modules[f"#{name}"] = f"data:text/javascript;base64,{base64.b64encode(source).decode()}"
    return modules


def joined_styles() -> str:
    return "\n".join((SOURCES / "styles" / name).read_text(encoding="utf-8") for name in _STYLES)


def render(template: str, **values: Any) -> str:
    loader = jinja2.FileSystemLoader(SOURCES / "templates")
    templates = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    return templates.get_template(template).render(values, modules=_modules, styles=joined_styles())
