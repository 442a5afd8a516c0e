"""Which stored results the studies in a folder use.

Each way of running a study leaves a note of its own: each project that links to these results,
each config file, and each trial with `--config`. So none of them can release another's results.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from conceptgrid.engine.job import RESULTS, Job
from conceptgrid.engine.ownership.ledger import Ledger
from conceptgrid.engine.records import LEDGERS
from conceptgrid.engine.reports import RECEIPTS, read_receipt
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import fingerprint
from conceptgrid.store.atomic import read_json, write_json
from conceptgrid.store.older import studies as older
from conceptgrid.study.files import load_config
from conceptgrid.study.plan import Plan

# The notes lie here in a study's folder.
_NOTES = RECEIPTS / "uses"
_NAME = "[0-9a-f]" * 16 + ".json"


@dataclass(frozen=True)
class Origin:
    """Where a run's config came from."""

    project: str
    """The folder that it ran in, as seen from `results/`."""
    files: list[str]
    overrides: str

    @classmethod
    def of(cls, files: Sequence[Path | str], overrides: Mapping[str, Any] | None = None) -> Self:
        spelled = " ".join(f"{key}={value}" for key, value in sorted((overrides or {}).items()))
        return cls(os.path.relpath(Path.cwd(), RESULTS.resolve()), list(map(str, files)), spelled)

    @property
    def is_there(self) -> bool:
        project = RESULTS.resolve() / self.project
        return all(path.exists() for path in (project, *(project / name for name in self.files)))

    def paths_now(self) -> set[str]:
        """Return what its files would use today. Another project's files are not planned."""
        if self.files and self == Origin.of(self.files):
            with suppress(InputError):  # What it used when it ran is still kept.
                return paths_of(Plan(load_config(list(map(Path, self.files)), {}), False))
        return set()

    def __str__(self) -> str:
        config = " and ".join(self.files) or "a config without a file"
        if self.overrides:
            config += f" with --config {self.overrides}"
        project = (RESULTS.resolve() / self.project).resolve()
        return config if project == Path.cwd() else f"{config} in {project}"


@dataclass(frozen=True)
class Use:
    """The results that runs from one origin have used."""

    origin: Origin
    paths: list[str]
    is_past: bool
    """Whether it was a trial or its config is gone, and the study's tables are another's by now."""


def paths_of(plan: Plan) -> set[str]:
    """Return a plan's outputs, and what its config names in results/, such as a tuned model."""
    own = [_pins(plan), *(job.outputs for job in plan.jobs.of(Job))]
    named = (os.path.relpath(os.path.realpath(text)) for text in _texts(plan.config.model_dump()))
    results = os.path.relpath(RESULTS.resolve())
    inside = (RESULTS / os.path.relpath(p, results) for p in named if p.startswith(f"{results}/"))
    return {str(path) for paths in (*own, inside) for path in paths}


def record(plan: Plan, origin: Origin, complete: bool) -> None:
    """Note what a run uses. What it used before is released only once the study is `complete`."""
    path = plan.config.folder / _NOTES / f"{fingerprint(asdict(origin))}.json"
    before = read_json(path) if path.exists() else {}
    paths, keys = paths_of(plan), {report.key for report in plan.reports}
    if plan.only.asked:  # The rest of the study is still in use.
        with suppress(InputError):
            paths |= paths_of(Plan(plan.config, False))
    if plan.only.asked or not complete:
        paths.update(before.get("paths", ()))
        keys.update(before.get("reports", ()))
    note = {"origin": asdict(origin), "paths": sorted(paths), "reports": sorted(keys)}
    if note != before:
        write_json(path, note)
    for pin in _pins(plan):
        _enter_pin(pin)


def _pins(plan: Plan) -> list[Path]:
    """Return the pins of a plan's samples and shards."""
    return [pin for each in plan.divided.values() for pin in each.pins]


def _enter_pin(pin: Path) -> None:
    """Give a pin a ledger, as a job's output has, so that `clean` may delete it once unused."""
    if not (ledger := Ledger(LEDGERS / "pin" / pin.name, RESULTS)).owns(pin):
        ledger.outputs.add(pin)
        ledger.enter_log(pin, growing=False)


def noted(plans: Sequence[Plan]) -> list[Use]:
    """Return the uses of all studies here. A study that noted none must be among the `plans`."""
    planned = {path for plan in plans for path in paths_of(plan)}
    marks = [path for name in ("tables", RECEIPTS) for path in RESULTS.glob(f"*/{name}")]
    marks += filter(Path.exists, (RESULTS / "tables", RESULTS / RECEIPTS))
    found = []
    for folder in sorted({mark.parent for mark in marks}):
        found += (own := list(_noted_in(folder)))
        if not own and _named_in(folder) - planned:
            raise InputError(
                f"The study in {folder} has not recorded what it uses. Name its config with "
                "--configfile, or run it once more, whole."
            )
    return found


def _noted_in(folder: Path) -> Iterator[Use]:
    shown = {read_receipt(path).get("key") for path in (folder / RECEIPTS).glob("[!.]*.json")}
    shown.discard(None)
    origins = []
    for note in map(read_json, sorted((folder / _NOTES).glob(_NAME))):
        origins.append(origin := Origin(**note["origin"]))
        lasting = origin.is_there and not origin.overrides
        yield Use(origin, note["paths"], not (lasting or shown.intersection(note["reports"])))
    for files, paths in older.uses(folder):
        if (origin := Origin.of(files)) not in origins:
            yield Use(origin, paths, bool(origins) and not origin.is_there)


def _named_in(folder: Path) -> set[str]:
    """Return the clusterings and probes that a study's tables name."""
    from conceptgrid.store.tables import read_table

    named = set()
    for column, name in {"clustering": "alignment", "probe": "probes"}.items():
        if (path := folder / "tables" / f"{name}.parquet").exists():
            named.update(read_table(path)[column].dropna())
    return named


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list | tuple):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _texts(each)
    elif isinstance(value, str | Path) and "\0" not in str(value):
        yield str(value)
