"""Finding clusterings in a finished study's tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from conceptgrid.concepts.fitted import FittedConcepts
from conceptgrid.engine.coordinates import concept_axes_but
from conceptgrid.engine.job import RESULTS
from conceptgrid.errors import InputError, suggest
from conceptgrid.store.older.tables import with_site
from conceptgrid.store.tables import read_table

AXES = ("model", "task", *concept_axes_but("model", "task", "labels", "unit", "layer"))
"""The axes on which a user chooses, in the order of the commands' options."""
_TABLE = Path("tables", "assignment.parquet")
_SOURCES = ("assignment", "alignment")
_PATH_COLUMNS = ("profile", "clustering", "store")


@dataclass(frozen=True)
class ChosenClusterings:
    """The clusterings of a study that differ only in their layer."""

    folder: Path
    place: dict[str, Any]
    layers: pd.DataFrame
    """Their rows of the assignment table."""
    others: dict[str, list[Any]]
    """What else there is, on each axis where the first value was taken."""
    remote_code: bool = False
    """Whether a user's own dictionary class may run."""

    @cached_property
    def found(self) -> dict[int, FittedConcepts]:
        return {
            row["layer"]: concepts_of(row, self.remote_code)
            for row in self.layers.to_dict("records")
        }

    def names(self) -> dict[tuple[int, int], str]:
        """Return the name of each concept, by its layer and its number."""
        names = with_site(read_table(self.folder / "tables" / "concept_names.tsv"))
        names = names.merge(pd.DataFrame([self.place])).drop_duplicates(["layer", "concept"])
        return names.set_index(["layer", "concept"])["name"].to_dict()


def clusterings_in(folder: Path, root: Path) -> pd.DataFrame:
    """Read the study's assignment table, with the paths of each clustering as seen from here."""
    rows, aligned = (with_site(read_table(folder / "tables" / f"{n}.tsv")) for n in _SOURCES)
    keys = [*AXES, "layer"]
    rows = rows.merge(aligned.drop_duplicates(keys)[[*keys, "clustering", "store"]], on=keys)
    return rows.assign(**{key: [root / path for path in rows[key]] for key in _PATH_COLUMNS})


def concepts_of(row: Mapping[Any, Any], remote_code: bool) -> FittedConcepts:
    """Open the clustering of a row of `clusterings_in`."""
    root = row["profile"].parents[2]
    folders = (root, root / "config", Path())
    return FittedConcepts(row["profile"], row["clustering"], row["store"], remote_code, folders)


def choose(
    study: str | None,
    asked: Mapping[str, Any],
    layers: Sequence[int],
    root: Path = Path(),
    remote_code: bool = False,
) -> ChosenClusterings:
    """Choose a value on each axis. Where `asked` has None, it is the config's first."""
    folder = _study_folder(root / RESULTS, study)
    rows, others = clusterings_in(folder, root), {}
    place: dict[str, Any] = {}
    # What was asked for comes first, so that a default can never rule it out.
    for axis in sorted(AXES, key=lambda axis: asked[axis] is None):
        known = list(dict.fromkeys(rows[axis].tolist()))
        place[axis] = known[0] if asked[axis] is None else asked[axis]
        if place[axis] not in known:
            offer = suggest(str(asked[axis]), map(str, known))
            raise InputError(f"--{axis}: {folder} has no concepts for {asked[axis]!r}. {offer}")
        if asked[axis] is None and known[1:]:
            others[axis] = known[1:]
        rows = rows[rows[axis] == place[axis]]
    held = sorted(rows["layer"].tolist())
    wanted = {held[layer] if -len(held) <= layer < 0 else layer for layer in layers or held}
    if missing := wanted - set(held):
        raise InputError(
            f"--layer: layer {min(missing)} was not clustered. "
            f"Choose from: {', '.join(map(str, held))}."
        )
    rows = rows[rows["layer"].isin(wanted)].sort_values("layer")
    return ChosenClusterings(
        folder, {axis: place[axis] for axis in AXES}, rows, others, remote_code
    )


def describe(place: Mapping[str, Any]) -> str:
    site = "" if place["site"] == "residual" else f", {place['site']}"
    size = f", K = {place['clusters']}" if place["clusters"] else ""
    return "{model} ({variant}), {task}, {algorithm}".format_map(place) + size + site


def _study_folder(results: Path, study: str | None) -> Path:
    if (results / (study or "") / _TABLE).is_file():
        return results / (study or "")
    studies = sorted(path.parents[1].name for path in results.glob(f"*/{_TABLE.as_posix()}"))
    if study is None and len(studies) == 1:
        return results / studies[0]
    if study is None and studies:
        raise InputError(f"Say with --study which to use: {', '.join(studies)}.")
    if studies:
        raise InputError(f"--study: {study!r} has no concepts here. {suggest(str(study), studies)}")
    raise InputError(
        f"There are no concepts to explain by: {results / (study or '') / _TABLE} does not exist. "
        "Use the folder in which `conceptgrid run` finished, with `concepts` in its config."
    )
