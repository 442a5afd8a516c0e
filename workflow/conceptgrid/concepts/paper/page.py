"""Write those of the concept paper's tables and figures that the grid allows, and an index."""

from collections.abc import Callable
from pathlib import Path

from conceptgrid.concepts.paper import examples, figures, tables
from conceptgrid.concepts.paper.grid import Grid, NotInGrid
from conceptgrid.store.atomic import atomic
from conceptgrid.store.markdown import markdown_table
from conceptgrid.store.tables import write_table

TABLES: dict[int, tuple[str, Callable[[Grid], tables.Table]]] = {
    1: ("Data and tuned models", tables.data),
    2: ("Algorithms under a memory budget", tables.budget),
    3: ("Algorithms on identical data", tables.identical_data),
    4: ("CPU time and peak memory", tables.costs),
    5: ("Models in their highest clustered layer", tables.models),
}
FIGURES: dict[int, tuple[str, Callable[[Grid, Path], None]]] = {
    2: ("Examples of aligned concepts", examples.aligned_concepts),
    3: ("Alignment by layer, K-Means", figures.kmeans_by_layer),
    4: ("Sizes of concepts on identical data", figures.sizes),
    5: ("Aligned concepts for the main tags", figures.tags_by_model),
    6: ("Phrasal units for each algorithm", figures.phrasal_units),
    7: ("Polarised concepts", examples.polarised_concepts),
    8: ("Aligned concepts for each tag and algorithm", figures.tags_by_model_and_algorithm),
    9: ("Alignment by layer, Ward", figures.ward_by_layer),
}
_OPENING = (
    "# The paper's tables and figures\n\nThey are numbered as in Hawasly, Dalvi and Durrani, "
    "*Scaling up Discovery of Latent Concepts in Deep NLP Models*, and show this study's results.\n"
)
_INDEXED = (
    "`words` counts those that an algorithm was fitted to. Alignment, sizes and examples come from "
    "the whole index.\n"
)


def write_page(grid: Grid, path: Path) -> None:
    page = [_OPENING, _INDEXED] if grid.is_indexed else [_OPENING]
    with atomic(path) as folder:
        folder.mkdir()
        for kind, parts, write in (("table", TABLES, _table), ("figure", FIGURES, _figure)):
            for number, (title, _) in parts.items():
                try:
                    text = write(grid, number, folder / f"{kind}-{number}")
                except NotInGrid as needs:
                    text = f"Not in this study. It needs {needs}.\n"
                page.append(f"## {kind.capitalize()} {number}. {title}\n\n{text}")
        (folder / "README.md").write_text("\n".join(page), encoding="utf-8")


def _table(grid: Grid, number: int, stem: Path) -> str:
    table = TABLES[number][1](grid)
    write_table(table.rows, stem.with_suffix(".tsv"))
    text = "\n".join(
        f"{caption}\n\n{markdown_table(view)}" for caption, view in table.views.items()
    )
    stem.with_suffix(".md").write_text(text, encoding="utf-8")
    return text


def _figure(grid: Grid, number: int, stem: Path) -> str:
    title, draw = FIGURES[number]
    draw(grid, stem.with_suffix(".png"))
    return f"![{title}]({stem.name}.png)\n"
