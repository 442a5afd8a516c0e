"""A stored dictionary of any kind: its arrays and its settings, in one safetensors file."""

from pathlib import Path

import numpy as np

from conceptgrid.cluster.coder import Coder
from conceptgrid.cluster.dictionary import FittedDictionary
from conceptgrid.cluster.prototypes import Prototypes
from conceptgrid.cluster.user.dictionary import UserDictionary
from conceptgrid.errors import InputError
from conceptgrid.store.formats import check_format
from conceptgrid.store.older.dictionaries import saved_autoencoder
from conceptgrid.store.tensors import read_tensors, write_tensors

KINDS: dict[str, type[FittedDictionary]] = {
    each.KIND: each for each in (Prototypes, Coder, UserDictionary)
}


def write_dictionary(path: Path, dictionary: FittedDictionary) -> None:
    saved = dictionary.save()
    arrays = {name: value for name, value in saved.items() if isinstance(value, np.ndarray)}
    settings = {name: value for name, value in saved.items() if name not in arrays}
    write_tensors(path, "dictionary", arrays, {"kind": dictionary.KIND, "settings": settings})


def read_dictionary(path: Path, code_folders: tuple[Path, ...] | None = None) -> FittedDictionary:
    """Open a dictionary, which runs no code.

    A user's own class can only encode if `code_folders` are given, which is the consent to run it.
    Its files are looked for in those, and then where they were.
    """
    _, about = read_tensors(path, only=())
    if about.get("format") == "autoencoder":
        return Coder.load(saved_autoencoder(path))
    check_format("dictionary", about, path)
    if about["kind"] not in KINDS:
        raise InputError(f"{path} holds a kind of dictionary that is newer. Upgrade conceptgrid.")
    found = KINDS[about["kind"]].load(read_tensors(path)[0] | about["settings"])
    return found if code_folders is None else found.trusted(code_folders)
