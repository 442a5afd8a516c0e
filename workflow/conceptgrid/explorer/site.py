"""The files of the site: its page, its code, and data that loads on demand."""

import base64
import json
import re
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
_STYLES = ("page.css", "controls.css", "views.css")
_IMPORT = re.compile(r'^import (\{[^}]*\}) from "([^"]+)";', re.MULTILINE)
_EXPORT = re.compile(r"^export (const|class|function|async function) (\w+)", re.MULTILINE)


class Site:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._added: set[str] = set()
        for part in ("data", "tables"):
            (folder / part).mkdir(parents=True)

    def __contains__(self, name: str) -> bool:
        return name in self._added

    def add(self, name: str, value: Any) -> None:
        """Store a JSON value as a script, the only data that a page opened from disk may load."""
        text = json.dumps(value, separators=(",", ":"), allow_nan=False)
        script = f"receiveData({json.dumps(name)}, {text});\n"
        (self._folder / "data" / f"{name}.js").write_text(script, encoding="ascii")
        self._added.add(name)

    def add_table(self, path: Path, table: pd.DataFrame) -> None:
        """Its rows for the page, and the file at `path` for the reader to take."""
        shutil.copyfile(path, self._folder / "tables" / path.name)
        self.add(f"table-{path.stem}", json.loads(table.to_json(orient="split", index=False)))

    def add_code(self) -> None:
        # Found, not imported: only Bokeh's JavaScript is needed.
        bokeh = find_spec("bokeh")
        assert bokeh is not None and bokeh.origin is not None
        for name in _CHART_LIBRARY:
            shutil.copyfile(
                Path(bokeh.origin).parent / "server/static/js" / name, self._folder / name
            )
        (self._folder / "explorer.js").write_text(joined_scripts(), encoding="utf-8")
        (self._folder / "explorer.css").write_text(joined_styles(), encoding="utf-8")


def pack(numbers: np.ndarray) -> str:
    """Whole numbers as deflated 32-bit integers in base64. Their first bytes all come first, and
    so on, which compresses better."""
    planes = numbers.astype("<i4").view(np.uint8).reshape(-1, 4).T
    return base64.b64encode(zlib.compress(planes.tobytes(), 3)).decode()


def joined_scripts() -> str:
    """The modules as one script, since browsers refuse modules from disk.

    Each becomes a function that runs after those it imports and returns what it exports.
    """
    root = (SOURCES / "scripts").resolve()
    modules: dict[str, str] = {}

    def include(path: Path) -> str:
        name = f'modules["{path.resolve().relative_to(root).as_posix()}"]'
        if name not in modules:
            source = path.read_text(encoding="utf-8")
            source = _IMPORT.sub(lambda m: f"const {m[1]} = {include(path.parent / m[2])};", source)
            exports = ", ".join(found[2] for found in _EXPORT.finditer(source))
            body = _EXPORT.sub(r"\1 \2", source)
            modules[name] = f"{name} = (() => {{\n{body}\nreturn {{ {exports} }};\n}})();\n"
        return name

    include(root / "main.js")
    return '"use strict";\nconst modules = {};\n\n' + "\n".join(modules.values())


def joined_styles() -> str:
    return "\n".join((SOURCES / "styles" / name).read_text(encoding="utf-8") for name in _STYLES)


def render(template: str, **values: Any) -> str:
    loader = jinja2.FileSystemLoader(SOURCES / "templates")
    templates = jinja2.Environment(
        loader=loader, autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    return templates.get_template(template).render(values)
