"""The table of tuned models."""

from dataclasses import dataclass
from typing import NamedTuple

from conceptgrid.engine.coordinates import Coordinates
from conceptgrid.engine.job import Job
from conceptgrid.engine.reports import Report
from conceptgrid.models.sources.files import TAGGER_FILE
from conceptgrid.store.atomic import read_json
from conceptgrid.store.formats import check_format
from conceptgrid.tuning.jobs import ScoreTagger


class TunedCell(NamedTuple):
    columns: Coordinates
    score: ScoreTagger


@dataclass(frozen=True)
class TaggerTable(Report):
    """How well each tuned model tags the words, or classifies the texts, of the test split."""

    RULE = "tagger_table"

    cells: list[TunedCell]

    @property
    def files(self) -> list[str]:
        return ["tables/taggers.tsv"] if self.cells else []

    @property
    def needs(self) -> list[Job]:
        return [job for _, score in self.cells for job in (score.tune, score)]

    def write(self) -> None:
        rows = []
        for columns, score in self.cells:
            folder = score.tune.output
            record, test = read_json(folder / TAGGER_FILE), read_json(score.output)
            check_format("tagger", record, folder)
            rows.append(
                columns
                | {key: record[key] for key in ("train_words", "tags", "best_epoch")}
                | {"validation_accuracy": max(record["validation_accuracies"])}
                | {"test_words": test["words"], "accuracy": test["accuracy"], "f1": test["f1"]}
                | {"folder": str(folder), "scored": "texts" if score.tune.whole_texts else "words"}
            )
        self.save("taggers", rows, {"accuracy": "float64", "f1": "float64"})
