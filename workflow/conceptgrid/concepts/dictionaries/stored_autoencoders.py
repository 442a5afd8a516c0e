"""A stored autoencoder: its weights, and the codes of the words that it labelled."""

import json
from pathlib import Path

import safetensors.numpy
from scipy import sparse

from conceptgrid.cluster.coder import Coder
from conceptgrid.concepts.published.scaling import ScalingCoder
from conceptgrid.store.atomic import atomic, damaged
from conceptgrid.store.formats import check_format, stamp

_WEIGHTS = ("encoder", "bias", "decoder", "centre", "threshold")
_SETTINGS = ("active", "centred", "by_piece")
_CODES = ("data", "indices", "indptr")


def write_autoencoder(path: Path, coder: Coder, codes: sparse.csr_array) -> None:
    arrays = {name: getattr(coder, name).copy(order="C") for name in _WEIGHTS}
    arrays |= {f"codes.{name}": getattr(codes, name) for name in _CODES}
    about = stamp("autoencoder") | {name: getattr(coder, name) for name in _SETTINGS}
    if isinstance(coder, ScalingCoder):
        about["scaling"] = coder.scaling
    with atomic(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(arrays, {"conceptgrid": json.dumps(about)}))


def read_coder(path: Path) -> Coder:
    about, arrays = _read(path, _WEIGHTS)
    settings = {name: about[name] for name in _SETTINGS}
    if "scaling" in about:
        return ScalingCoder(*arrays, **settings | {"scaling": about["scaling"]})
    return Coder(*arrays, **settings)


def read_codes(path: Path) -> sparse.csr_array:
    """(words, latents), in the order of the clustering's rows."""
    _, (bias, *parts) = _read(path, ("bias", *(f"codes.{name}" for name in _CODES)))
    return sparse.csr_array(tuple(parts), shape=(len(parts[2]) - 1, len(bias)))


def _read(path: Path, names: tuple[str, ...]) -> tuple[dict, list]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            about = json.loads((file.metadata() or {}).get("conceptgrid", "{}"))
            check_format("autoencoder", about, path)
            return about, [file.get_tensor(name) for name in names]
    except (OSError, safetensors.SafetensorError) as error:
        raise damaged(path, str(error).rstrip(".")) from None
