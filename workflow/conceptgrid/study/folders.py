"""The folders under results/ that the workflow fills itself, and that a study must not share."""

from pathlib import Path

from conceptgrid.engine.job import job_classes
from conceptgrid.engine.records import LOGS, RECORDS
from conceptgrid.errors import InputError
from conceptgrid.store.older.studies import ALLOWED_NAMES

# A study without a name has its reports in the first three. `conceptgrid import` fills the last.
_OTHER_FOLDERS = ("tables", "figures", "report", LOGS.name, RECORDS.name, "imported")


def require_free_folder(study: str) -> None:
    """Refuse a study's name if it is one of those folders. All job classes must be imported."""
    outputs = (each.OUTPUT for each in job_classes() if hasattr(each, "OUTPUT"))
    taken = {*(Path(output).parts[0] for output in outputs), *_OTHER_FOLDERS}
    if study.lower() in taken - ALLOWED_NAMES:
        raise InputError(
            f"study: results/{study} is the workflow's own folder. Choose another name."
        )
