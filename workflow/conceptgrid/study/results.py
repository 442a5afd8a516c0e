"""`conceptgrid.load`: a finished study, from Python."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from conceptgrid.concepts.choosing import AXES, clusterings_in, concepts_of
from conceptgrid.engine.job import RESULTS
from conceptgrid.errors import InputError, suggest
from conceptgrid.store.tables import read_table
from conceptgrid.study.clustered import StudyClustering

if TYPE_CHECKING:
    from conceptgrid.interventions.measuring.search import SteeringStrength

_CELL = (*AXES, "layer")


def load(
    folder: str | os.PathLike[str] = ".", study: str | None = None, remote_code: bool = False
) -> "Results":
    """Open the results of the run in `folder`.

    Args:
        folder: The one that holds `results/`, or any folder inside that one.
        study: The config's `study`, if there are several.
        remote_code: Let its models, and dictionaries of your own, run their code.
    """
    given = Path(folder).expanduser().resolve()
    if not given.is_dir():
        raise InputError(f"There is no folder {given}. Name the folder of a finished run.")
    root = next((each for each in (given, *given.parents) if _has_tables(each / RESULTS)), given)
    if study is None and given.parent == root / RESULTS and (given / "tables").is_dir():
        study = given.name
    named = sorted(path.parent.name for path in (root / RESULTS).glob("*/tables"))
    if not (root / RESULTS / (study or "") / "tables").is_dir():
        if not named and (root / RESULTS / "tables").is_dir():
            raise InputError(f"The study in {root} has no name. Leave out `study`.")
        if not named:
            raise InputError(f"{root} has no results/tables. Name the folder of a finished run.")
        if study is not None or named[1:]:
            raise InputError(f"Say with `study` which to load. {suggest(study or '', named)}")
        study = named[0]
    return Results(root, study, remote_code)


def _has_tables(results: Path) -> bool:
    return (results / "tables").is_dir() or any(results.glob("*/tables"))


@dataclass(frozen=True)
class Results:
    """A finished study."""

    _root: Path
    _study: str | None
    _remote_code: bool

    def __repr__(self) -> str:
        return f"<conceptgrid study in {self._folder}, with the tables {', '.join(self._tables)}>"

    def table(self, name: str) -> pd.DataFrame:
        """Read a table of `tables/` by its name, such as "scoreboard", as a pandas DataFrame."""
        if (name := name.removesuffix(".tsv")) not in self._tables:
            raise InputError(f"This study has no table {name!r}. {suggest(name, self._tables)}")
        return read_table(self._folder / "tables" / f"{name}.tsv")

    def clustering(self, **cell: Any) -> StudyClustering:
        """Open the one clustering with these values, such as `model="bert", layer=6`."""
        if "assignment" not in self._tables:
            raise InputError("This study has no finished concepts. Run it whole, with `concepts`.")
        rows = clusterings_in(self._folder, self._root)
        for key, value in _known(cell, _CELL).items():
            if not (rows[key] == value).any():
                known = ", ".join(map(str, rows[key].unique()))
                raise InputError(f"No clustering has {key}={value!r}. Choose from: {known}.")
            rows = rows[rows[key] == value]
        if len(rows) > 1:
            cells = rows[[key for key in _CELL if rows[key].nunique() > 1]]
            listed = cells.to_string(index=False, max_rows=30)
            raise InputError(f"{len(rows)} clusterings fit. Name more of their columns:\n{listed}")
        (row,) = rows.to_dict("records")
        found = concepts_of(row, self._remote_code)
        place = {key: row[key] for key in _CELL}
        return StudyClustering(self._root, self.table, self._tables, place, found)

    def explain(
        self,
        texts: str | Mapping[str, Any] | Iterable[Any],
        layer: int | Sequence[int] = (),
        tokenized: bool = False,
        why: bool = False,
        probe: str | os.PathLike[str] | None = None,
        word: int | None = None,
        **cell: Any,
    ) -> dict[str, Any]:
        """Return what `conceptgrid explain --json` prints. The arguments are its options."""
        from conceptgrid.explorer.explaining.explanation import explain_texts

        asked = dict.fromkeys(AXES) | _known(cell, AXES)
        layers, probe = np.ravel(layer).astype(int).tolist(), probe and self._path(probe)
        settings = (self._root, tokenized, self._remote_code, why, probe, word)
        return explain_texts(texts, self._study, asked, layers, *settings)[1]

    def steering(
        self,
        model: Any,
        probe: str | os.PathLike[str],
        strength: float | None = None,
        label: str | None = None,
        *,
        damage: float | None = None,
        away: bool = False,
    ) -> AbstractContextManager["SteeringStrength"]:
        """In a `with` block, steer your transformers `model` towards a probe's `label`.

        For a folder of probes/best/, the direction and the layer are those that the study chose.
        `strength`, `damage` and `away` are as for a clustering's `steering`.
        """
        from conceptgrid.interventions.probes.steering import vector_of_probe

        vector = vector_of_probe(self._path(probe), label, self._remote_code)
        return vector.steering(model, strength, damage, away)

    @property
    def _folder(self) -> Path:
        return self._root / RESULTS / (self._study or "")

    @property
    def _tables(self) -> list[str]:
        found = self._folder.glob("tables/[!.]*.tsv")
        return sorted(path.stem for path in found if path.with_suffix(".parquet").is_file())

    def _path(self, given: str | os.PathLike[str]) -> Path:
        """Find a probe, which the tables name from the run's folder."""
        return self._root / given if (self._root / given).exists() else Path(given)


def _known(cell: dict[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    for key in set(cell) - set(keys):
        raise InputError(f"A clustering has no {key!r}. {suggest(key, keys)}")
    return cell
