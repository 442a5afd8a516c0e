"""Gather the grid's results into the study's tables and figures."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from conceptgrid.concepts.stored.alignments import CONCEPTS_FILE, DETAIL_FILES, SCORES_FILE
from conceptgrid.plan.concepts import Cell, Tagger
from conceptgrid.store.atomic import read_json
from conceptgrid.store.formats import TAGGER_FILE, check_format
from conceptgrid.store.tables import write_table

_SHARES = ["alignment", "coverage", "score", "shuffled_score"]
_SHARES += ["shuffled_alignment", "shuffled_coverage"]
_COUNTS = ["concepts", "eligible", "aligned", "tags", "covered"]


def write_alignment_table(cells: Sequence[Cell], path: Path) -> None:
    rows = [
        cell.columns | scores | _files(cell)
        for cell in cells
        for scores in read_json(cell.alignment / SCORES_FILE)
    ]
    order = [*cells[0].columns, "matching", "theta", "words", *_SHARES, *_COUNTS]
    table = pd.DataFrame(rows)[[*order, *_files(cells[0])]]
    types = dict.fromkeys(_SHARES, "float64") | dict.fromkeys(_COUNTS, "Int64")
    write_table(table.astype(types), path)


def _files(cell: Cell) -> dict[str, str]:
    return {"clustering": str(cell.clustering), "store": str(cell.store), "corpus": str(cell.tags)}


def write_concept_table(cells: Sequence[Cell], path: Path) -> None:
    tables = []
    for cell in cells:
        concepts = pd.DataFrame(read_json(cell.alignment / CONCEPTS_FILE))
        table = concepts.astype({"purity": "float64"}).assign(**cell.columns)
        tables.append(table[[*cell.columns, *concepts.columns]])
    write_table(pd.concat(tables, ignore_index=True), path)


def write_detail_table(cells: Sequence[Cell], path: Path) -> None:
    rows = [
        cell.columns | row
        for cell in cells
        for row in read_json(cell.alignment / DETAIL_FILES[path.stem])
    ]
    write_table(pd.DataFrame(rows), path)


def write_tagger_table(taggers: Sequence[Tagger], path: Path) -> None:
    rows = []
    for tagger in taggers:
        record, test = read_json(tagger.folder / TAGGER_FILE), read_json(tagger.test_scores)
        check_format("tagger", record, tagger.folder)
        rows.append(
            tagger.columns
            | {key: record[key] for key in ("train_words", "tags", "best_epoch")}
            | {"validation_accuracy": max(record["validation_accuracies"])}
            | {"test_words": test["words"], "accuracy": test["accuracy"], "f1": test["f1"]}
            | {"folder": str(tagger.folder), "scored": "texts" if tagger.whole_texts else "words"}
        )
    write_table(pd.DataFrame(rows).astype({"accuracy": "float64", "f1": "float64"}), path)
