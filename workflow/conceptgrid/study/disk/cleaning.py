"""Which stored results no study uses, and which of those conceptgrid may delete."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import conceptgrid
from conceptgrid.engine.job import RESULTS
from conceptgrid.engine.ownership.ledger import Ledger
from conceptgrid.engine.records import LEDGERS, LOGS, RECORDS
from conceptgrid.store.atomic import partial_path, remove
from conceptgrid.study.disk import uses
from conceptgrid.study.plan import Plan
from conceptgrid.tuning.jobs import Tune

# This only serves to tell the user what looks like a result. Nothing is deleted for its name.
_RESULT_NAME = re.compile(r"(.*\b[0-9a-f]{16}|layers-[\d_-]+)(\.(?!pin\.).*)?")


@dataclass
class Cleaning:
    """The stored results that no study uses, by whether they may be deleted."""

    unused: dict[Path, Ledger] = field(default_factory=dict)
    """The results that may be deleted, each with the ledger of its job."""
    spared: dict[Path, str] = field(default_factory=dict)
    """The unused ones that may not, each with the reason."""
    past: list[uses.Use] = field(default_factory=list)
    """The trials, and the configs that are gone, which alone still hold on to some result."""

    @classmethod
    def plan(cls, plans: Sequence[Plan], forget: bool) -> "Cleaning":
        """Find what neither these plans nor the noted runs use. `forget` ignores past runs."""
        noted = uses.noted(plans)
        used = {path for plan in plans for path in uses.paths_of(plan)}
        for use in (each for each in noted if not each.is_past):
            used.update(use.paths, use.origin.paths_now())
        found = cls(past=[use for use in noted if use.is_past and not used.issuperset(use.paths)])
        if not forget:
            used.update(path for use in found.past for path in use.paths)
        found._classify({each for path in map(Path, used) for each in (path, partial_path(path))})
        return found

    def delete(self) -> None:
        for path, ledger in self.unused.items():
            # First its name goes, so that a kill leaves nothing that passes for a whole result.
            doomed = path.rename(path.with_name(f".{path.name}.partial"))
            remove(doomed, empty_parents=True)
            if not any(map(os.path.lexists, _results(ledger))):
                ledger.discard(ledger.files)
                remove(ledger.path, empty_parents=True)

    def _classify(self, used: set[Path]) -> None:
        above, recorded = {parent for path in used for parent in path.parents}, set[Path]()
        for file in sorted(LEDGERS.glob("*/[!.]*.json")):
            ledger = Ledger(file, RESULTS)
            results = list(filter(Path.exists, _results(ledger)))
            recorded.update(results)
            if any(path in above or used.intersection([path, *path.parents]) for path in results):
                continue
            if reason := _reason_to_spare(ledger, results):
                self.spared |= dict.fromkeys(results, reason)
            else:
                self.unused |= dict.fromkeys(results, ledger)
        for path in _unrecorded(used | recorded):
            unfinished = path.suffix == ".partial"
            self.spared[path] = "unfinished" if unfinished else "no record of writing it"


def _results(ledger: Ledger) -> list[Path]:
    return sorted(path for path in ledger.outputs if not path.is_relative_to(RECORDS))


def _reason_to_spare(ledger: Ledger, results: list[Path]) -> str | None:
    for path in results:
        if path.resolve() != RESULTS.resolve() / path.relative_to(RESULTS):
            return "behind a link, so other projects may use it"
        for file in ledger.foreign_files(path):
            if file == path:
                return "changed since it was written"
            return f"{file.relative_to(path)} in it is new or changed"
    # It may be unused only because a default has changed, and it is costly to make again.
    if ledger.path.parent.name == Tune.RULE and ledger.version != conceptgrid.__version__:
        return f"tuned by conceptgrid {ledger.version}"
    return None


def _unrecorded(known: set[Path]) -> Iterator[Path]:
    """Yield what looks like a result and lies beside the `known` ones, as an older release's do."""
    inside = {path for path in known if LOGS not in path.parents}
    above = {parent for path in inside for parent in path.parents if RESULTS in parent.parents}
    for folder in sorted(filter(Path.is_dir, above)):
        for path in sorted(folder.glob("[!.]*")):
            if _RESULT_NAME.fullmatch(path.name) and path not in known and path not in above:
                yield path
