"""One look for every figure: legible in a paper's column, and safe for colour-blind readers."""

import re
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import matplotlib
from cycler import cycler
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.patheffects import Normal
from matplotlib.text import Text

from conceptgrid.store.atomic import atomic

# Okabe and Ito's palette, without its pale yellow.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000"]
MARKERS = ["o", "s", "^", "D", "v", "P", "X"]
GREY = "#777777"

_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlesize": 10,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "figure.dpi": 200,
    "font.size": 9,
    "grid.color": "#E5E5E5",
    "legend.frameon": False,
    "lines.markersize": 4.5,
    "pdf.fonttype": 42,  # Publishers refuse the default Type 3 fonts.
    "savefig.dpi": "figure",
    "text.parse_math": False,  # A $ in a user's word or name is a dollar sign.
}


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 1]}…"


def legible(name: str, longest: int) -> str:
    """Spell a user's label or a concept's name for one line of a figure."""
    line = "".join(c if c.isprintable() or c in "\u200c\u200d" else " " for c in name)
    line = shortened(" ".join(line.split()), longest)
    if not line.strip(" \u200c\u200d"):
        return "(blank)"
    if not any(unicodedata.bidirectional(c) in ("R", "AL") for c in line):
        return line
    # These marks keep a right-to-left word from changing places with what stands beside it.
    return "\u200e" + re.sub(r" [·(]", "\u200e\\g<0>", line) + "\u200e"


def inches(text: str, points: float) -> float:
    """Estimate the width of a line of text, so that a figure can leave room for it."""
    ems = (
        1 if unicodedata.east_asian_width(c) in "WF" else 0.72 if c.isupper() else 0.55
        for c in text
    )
    return points * sum(ems) / 72


@contextmanager
def figure(path: Path, width: float, height: float) -> Iterator[Figure]:
    """Yield a figure of this size in inches; save it as `path`, a .png, and a .pdf beside it."""
    with matplotlib.rc_context(_STYLE):
        drawn = Figure(figsize=(width, height), layout="constrained")
        yield drawn
        texts = drawn.findobj(Text)
        _add_fonts(texts, path)
        _outline_marked(texts)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing from font")  # Said once already.
            _fix_layout(drawn)
            with atomic(path.with_suffix(".pdf")) as scratch:
                drawn.savefig(scratch, metadata={"CreationDate": None})
            with atomic(path) as scratch:
                # The default level takes nearly twice as long, for a file that is 5% smaller.
                drawn.savefig(scratch, pil_kwargs={"compress_level": 3})


def _fix_layout(drawn: Figure) -> None:
    """Lay a figure out once. Each `savefig` would do it anew, and draw everything twice."""
    FigureCanvasAgg(drawn)  # It keeps the sizes of the texts for the PNG.
    if drawn.axes and (engine := drawn.get_layout_engine()):
        engine.execute(drawn)
    drawn.set_layout_engine(None)


def _outline_marked(texts: list[Text]) -> None:
    """Draw texts with invisible marks as outlines. As text, a PDF would misplace their spaces."""
    for text in texts:
        if re.search("[\u200c-\u200e]", text.get_text()):
            text.set_path_effects([Normal()])


def _add_fonts(texts: list[Text], path: Path) -> None:
    """Let the texts fall back on installed fonts for the characters that their own font lacks."""
    own = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    used = {c for text in texts for c in text.get_text() if c >= " "}
    if not (lacking := {c for c in used if not own.get_char_index(ord(c))}):
        return
    offers = []
    # The files are listed anew: Matplotlib's cached list lacks fonts that were installed later.
    for file in font_manager.findSystemFonts():
        with suppress(OSError, RuntimeError):  # A damaged font.
            font = FT2Font(file)
            name, has = font.family_name, {c for c in lacking if font.get_char_index(ord(c))}
            # Colour fonts have no outlines to draw, and the last resort has only boxes.
            if font.scalable and not re.search("Color|Last ?Resort", name):
                rank = font.style_name != "Regular", "Sans" not in name, -len(has)
                offers.append((rank, file, name, has))
    families, missing = [own.family_name], set(lacking)
    for _, file, name, has in sorted(offers):
        if has & missing:
            font_manager.fontManager.addfont(file)
            families.append(name)
            missing -= has
    for text in texts:
        if lacking & set(text.get_text()):
            # As outlines: Matplotlib embeds Noto CJK in a way that some PDF readers leave blank.
            text.set(fontfamily=families, path_effects=[Normal()])
    if missing:
        shown = ", ".join(f"{c!r} (U+{ord(c):04X})" for c in sorted(missing)[:3])
        warnings.warn(
            f"{path.name} shows boxes for characters that no installed font has, such as {shown}. "
            "Install the Noto font for their script (on Debian and Ubuntu, fonts-noto-cjk and "
            "fonts-noto-core have most), then delete the figure and run again.",
            stacklevel=1,
        )
