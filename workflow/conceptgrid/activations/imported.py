"""The layout of imported activations: a folder for each name, and in it one for each import."""

from dataclasses import asdict, dataclass
from pathlib import Path

from conceptgrid.store.atomic import read_json, write_json
from conceptgrid.store.formats import check_format, stamp

IMPORTED = Path("results/activations/imported")
_RECORD_FILE = "import.json"


@dataclass(frozen=True)
class Import:
    """One import. Its folder holds what a forward pass's does: stores and a table of words."""

    source: str
    layers: tuple[int, ...]
    width: int
    vectors: str
    """A fingerprint of the values."""
    words: str
    """A fingerprint of the words that have vectors."""
    corpus: str
    """A fingerprint of all the words of the corpus that they were checked against."""

    def write(self, folder: Path) -> None:
        write_json(folder / _RECORD_FILE, stamp("import") | asdict(self))


def read_imports(named: Path) -> dict[Path, Import]:
    """Return the imports under one name, by folder. Other folders, such as a model's, have none."""
    imports = {}
    for path in sorted(named.glob(f"[0-9]*/{_RECORD_FILE}")):
        record = read_json(path)
        check_format("import", record, path)
        fields = {key: record[key] for key in Import.__dataclass_fields__}
        fields["layers"] = tuple(fields["layers"])
        imports[path.parent] = Import(**fields)
    return imports
