"""Excel workbooks: the one visible sheet that holds anything."""

import warnings
import zipfile
from collections.abc import Generator, Iterator
from contextlib import closing
from itertools import islice
from typing import Any

from conceptgrid.corpus.files.datafile import SAMPLE_ROWS, DataFile, Format, Layout
from conceptgrid.corpus.files.textfile import check_size, seekable
from conceptgrid.corpus.quoting import listed
from conceptgrid.corpus.records import Sentence, Text
from conceptgrid.corpus.tables import sheets
from conceptgrid.corpus.tables.sheets import Cells
from conceptgrid.errors import InputError


def _rows(file: DataFile, name: str | None = None) -> Generator[tuple[str, int, Cells], None, None]:
    """Yield sheet name, row number and cells: of one sheet, or the first rows of each."""
    import openpyxl

    try:
        with seekable(file.path) as stream, warnings.catch_warnings():
            # openpyxl warns of every style and extension that it does not know.
            warnings.simplefilter("ignore")
            check_size(file.path, sum(x.file_size for x in zipfile.ZipFile(stream).infolist()))
            # A formula's stored result is read, or the formula itself where it has none.
            values, formulas = (
                openpyxl.load_workbook(stream, read_only=True, data_only=results)
                for results in (True, False)
            )
            for sheet in values.worksheets:
                if sheet.sheet_state != "visible" or name not in (None, sheet.title):
                    continue
                twin = formulas[sheet.title]
                sheet.reset_dimensions()
                twin.reset_dimensions()
                rows = enumerate(zip(sheet.values, twin.values, strict=True), 1)
                for number, (row, typed) in islice(rows, None if name else SAMPLE_ROWS):
                    yield sheet.title, number, list(map(_spell, row, typed))
    except InputError:
        raise
    except Exception as error:  # A damaged archive or its XML can fail in any number of ways.
        raise file.error(
            None,
            f"not a whole Excel workbook ({type(error).__name__}). Save it again as .xlsx or CSV, "
            "or unpack it if it is a zip archive.",
        ) from None


def _spell(value: Any, typed: Any) -> str:
    value = typed if value is None and isinstance(typed, str) else value
    if isinstance(value, bool):
        return str(value).upper()
    if not isinstance(value, str):
        return "" if value is None else str(value)
    return value.replace("_x000D_\n", "\n").replace("\r\n", "\n")


def _survey(file: DataFile) -> tuple[str, sheets.Sheet, list[str]]:
    """Return the sheet to read, how to read it, and the names of the other sheets."""
    samples: dict[str, list[Cells]] = {}
    for name, _, row in _rows(file):
        if name in samples or sheets.is_filled(row):
            samples.setdefault(name, []).append(row)
    if not samples:
        raise file.error(None, "has no rows. Check the path.")
    tables = [
        name
        for name, rows in samples.items()
        if any(sheets.known_names(file, row) == 2 for row in rows[: sheets.TITLE_ROWS])
    ] or list(samples)
    if len(tables) > 1:
        raise file.error(
            None, f"has data on several sheets ({listed(tables)}). Save each as a file."
        )
    rows = samples.pop(tables[0])
    width = max(map(len, rows))
    return tables[0], sheets.survey(file, [_pad(row, width) for row in rows]), list(samples)


def _pad(row: Cells, width: int) -> Cells:
    return row + [""] * (width - len(row)) if row else row


def _layout(file: DataFile) -> Layout:
    name, sheet, _ = _survey(file)
    return sheets.layout(sheet, {"sheet": name})


def _read(file: DataFile) -> Iterator[Sentence | Text]:
    name, sheet, others = _survey(file)
    file.notes["other sheets"] += len(others)
    width = len(sheet.header or ()) or sheet.width
    with closing(_rows(file, name)) as rows:
        padded = ((number, _pad(row, width)) for _, number, row in rows)
        yield from sheets.records(file, sheet, padded, "row")


FORMAT = Format(
    "Excel workbook",
    lambda file: file.magic[:4] == b"PK\x03\x04",
    _layout,
    _read,
    (".xlsx",),
    is_text=False,
    is_table=True,
)
