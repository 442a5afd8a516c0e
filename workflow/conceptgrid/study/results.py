"""`conceptgrid.load`: a finished study, from Python."""

import os
from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from conceptgrid.concepts.choosing import AXES, clusterings_in, concepts_of, describe
from conceptgrid.concepts.fitted import FittedConcepts
from conceptgrid.concepts.reports.rows import with_site
from conceptgrid.corpus.records import Sentence
from conceptgrid.corpus.words.derived import DERIVED
from conceptgrid.corpus.words.table import Words
from conceptgrid.engine.job import RESULTS
from conceptgrid.errors import InputError, suggest
from conceptgrid.store.tables import read_table

if TYPE_CHECKING:
    from conceptgrid.concepts.relabelled import OwnClustering

_CELL = (*AXES, "layer")


def load(
    folder: str | os.PathLike[str] = ".", study: str | None = None, remote_code: bool = False
) -> "Results":
    """The results of the run in `folder`.

    Args:
        folder: The one that holds `results/`, or any folder inside that one.
        study: The config's `study`, if there are several.
        remote_code: Let its models run code of their own.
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
    _root: Path
    _study: str | None
    _remote_code: bool

    def __repr__(self) -> str:
        return f"<conceptgrid study in {self._folder}, with the tables {', '.join(self._tables)}>"

    def table(self, name: str) -> pd.DataFrame:
        """One of `tables/`, such as "scoreboard"."""
        if (name := name.removesuffix(".tsv")) not in self._tables:
            raise InputError(f"This study has no table {name!r}. {suggest(name, self._tables)}")
        return read_table(self._folder / "tables" / f"{name}.tsv")

    def clustering(self, **cell: Any) -> "Clustered":
        """The one with these values of the tables' columns, such as `model="bert", layer=6`."""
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
        return Clustered(self, {key: row[key] for key in _CELL}, found)

    def explain(
        self,
        texts: str | Iterable[str],
        layer: int | Sequence[int] = (),
        tokenized: bool = False,
        why: bool = False,
        probe: str | os.PathLike[str] | None = None,
        word: int | None = None,
        **cell: Any,
    ) -> dict[str, Any]:
        """What `conceptgrid explain --json` prints. The arguments are its options."""
        from conceptgrid.explorer.explanation import explain_texts

        asked = dict.fromkeys(AXES) | _known(cell, AXES)
        texts = [texts] if isinstance(texts, str) else list(texts)
        layers, probe = np.ravel(layer).astype(int).tolist(), probe and self._path(probe)
        settings = (self._root, tokenized, self._remote_code, why, probe, word)
        return explain_texts(texts, self._study, asked, layers, *settings)[1]

    def steering(
        self,
        model: Any,
        probe: str | os.PathLike[str],
        strength: float = 0.5,
        label: str | None = None,
    ) -> AbstractContextManager[None]:
        """Within it, your transformers `model` is steered towards a logistic probe's `label`."""
        from conceptgrid.interventions.steering import SteeringVector
        from conceptgrid.probes.stored import read_probe

        saved = read_probe(folder := self._path(probe))
        source = replace(saved.model, remote_code=self._remote_code).seen_from(folder)
        return SteeringVector.of_probe(saved, source, label).steering(model, strength)

    @property
    def _folder(self) -> Path:
        return self._root / RESULTS / (self._study or "")

    @property
    def _tables(self) -> list[str]:
        found = self._folder.glob("tables/[!.]*.tsv")
        return sorted(path.stem for path in found if path.with_suffix(".parquet").is_file())

    def _path(self, given: str | os.PathLike[str]) -> Path:
        """Tables name a probe from the run's folder."""
        return self._root / given if (self._root / given).exists() else Path(given)


@dataclass(frozen=True)
class Clustered:
    _results: Results
    _place: dict[str, Any]
    _found: FittedConcepts

    def __repr__(self) -> str:
        return f"<conceptgrid clustering: {describe(self._place)}, layer {self._place['layer']}>"

    @cached_property
    def words(self) -> pd.DataFrame:
        """`sentence`, `position`, `word` and `concept` of each; with phrases, `length` too."""
        members = self._found.members
        columns = {
            key: getattr(members.words, key) for key in ("sentence", "position", "word", "length")
        }
        present = {key: values for key, values in columns.items() if values is not None}
        return pd.DataFrame(present | {"concept": members.concepts})

    @cached_property
    def vectors(self) -> np.ndarray:
        """(words, width), in the order of `words`."""
        from conceptgrid.store.arrays import SelectedRows

        members = self._found.members
        return SelectedRows(self._found.stored, members.rows, members.words.length)[:]

    @cached_property
    def concepts(self) -> pd.DataFrame:
        """Its rows of the tables `concepts` and `concept_names`, side by side."""
        facts, names = self._rows("concepts"), self._rows("concept_names")
        return facts.merge(names).drop(columns=[*_CELL, "unit"])

    def relabelled(
        self, concepts: Any, labels: str | None = None, scale: str | None = None
    ) -> "OwnClustering":
        """Your own clustering of these words, with `scores`, `concepts` and `plot()`.

        Args:
            concepts: A whole number for each of `words`.
            labels: The label set to score against. Default: the task's first.
            scale: As an algorithm's, for the distances from held-out words to the centroids.
        """
        from conceptgrid.concepts.relabelled import OwnClustering, Tagged

        root, rows = self._results._root, self._rows("alignment")
        if labels is not None and not len(rows := rows[rows["labels"] == labels]):
            known = self._rows("alignment")["labels"].dropna().unique()
            raise InputError(f"This task has no label set {labels!r}. {suggest(labels, known)}")
        first, held = rows.iloc[0], []
        if "scoreboard" in self._results._tables:
            scored = self._rows("scoreboard").merge(rows[["labels"]][:1])
            paths = scored.filter(["held_out_pass", "held_out_corpus", "held_out_groups"])[:1]
            held = [root / path for path in paths.to_numpy().flat if pd.notna(path)]
        words, corpus = self._found.members.words, root / first["corpus"]
        layer, derived = self._found.layer, first["labels"] in DERIVED
        tagged = Tagged(words, self.vectors, corpus, first["theta"], layer, held, derived)
        return OwnClustering(tagged, concepts, scale)

    def plot(self, axes: Any = None) -> Any:
        """The map of its concepts, on Matplotlib axes, which it returns."""
        scale = self._found.members.provenance.get("settings", {}).get("scale")
        return self.relabelled(self._found.members.concepts, scale=scale).plot(axes)

    def _rows(self, table: str) -> pd.DataFrame:
        return with_site(self._results.table(table)).merge(pd.DataFrame([self._place]))

    def assign(self, sentences: Iterable[Sequence[str]]) -> pd.DataFrame:
        """`word`, `concept` and `confidence` of each word of some lists of words."""
        from conceptgrid.models.vectors import checked

        given = checked(sentences)
        words = [word for sentence in given for word in sentence]
        if not words:
            return pd.DataFrame(columns=["word", "concept", "confidence"])
        table = Words.of([Sentence(tuple(each), ()) for each in given], tagged=False)
        vectors = self._found.read(table, self._runtime)
        found = self._found.assign(vectors, self._found.encode(table, self._runtime, vectors))
        return pd.DataFrame(
            {"word": words, "concept": found.concept, "confidence": found.confidence}
        )

    def steering(
        self, model: Any, concept: int, strength: float = 0.5
    ) -> AbstractContextManager[None]:
        """Within it, your transformers `model` has the concept's direction added to this layer.

        Strength 1 is the layer's median norm, and one below 0 steers away.
        """
        from conceptgrid.interventions.steering import SteeringVector

        return SteeringVector.of_concept(self._found, concept).steering(model, strength)

    @cached_property
    def _runtime(self) -> Any:
        from conceptgrid.models.runtime import Runtime

        source = self._found.source(self._results._remote_code)
        self._found.require_model(runtime := Runtime.load(source, deepest=self._found.layer))
        return runtime


def _known(cell: dict[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    for key in set(cell) - set(keys):
        raise InputError(f"A clustering has no {key!r}. {suggest(key, keys)}")
    return cell
