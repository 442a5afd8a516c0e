"""What planning must know of a user's class: which kind it is, and which arguments it takes.

Only importing the class can tell. That is done in a process of its own, and once for each version
of the class and its settings.
"""

import inspect
import json
import os
import subprocess
import sys
from contextlib import redirect_stdout
from dataclasses import asdict
from typing import Any, NamedTuple

from conceptgrid.cluster.user.source import UserClass
from conceptgrid.engine.memo import Memo
from conceptgrid.errors import InputError, suggest

_PROTOCOL = ("fit", "encode", "decode", "save", "load")
# Mixtures and decompositions call their K the second.
_SIZES = ("n_clusters", "n_components")


class Signature(NamedTuple):
    is_dictionary: bool
    """Whether it meets the dictionary protocol. Otherwise it is a clusterer."""
    size: str | None
    """The argument that takes K, if there is one."""
    seeded: bool
    """Whether it takes `random_state`."""


def signature_of(source: UserClass, settings: dict[str, Any], memo: Memo) -> Signature:
    """Examine a class, and refuse it if it is of neither kind or does not take these settings."""
    key = ("method", source.method, source.version, settings)
    return Signature(*memo.get(key, lambda: _ask(source, settings)))


def _ask(source: UserClass, settings: dict[str, Any]) -> list[Any]:
    done = subprocess.run(
        [sys.executable, "-P", "-m", __name__, json.dumps([asdict(source), settings])],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        env=os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
    )
    if done.returncode or not done.stdout:
        raise InputError(
            f"Importing the method {source.method} ended Python, with status {done.returncode}. "
            "Mend its code."
        )
    answer = json.loads(done.stdout.splitlines()[-1])
    if isinstance(answer, str):
        raise InputError(answer)
    return answer


def examine(source: UserClass, settings: dict[str, Any]) -> Signature:
    kind = source.load()
    is_dictionary = hasattr(kind, "encode") or hasattr(kind, "decode")
    lacking = [name for name in _PROTOCOL if not hasattr(kind, name)]
    if lacking if is_dictionary else not (hasattr(kind, "fit_predict") or hasattr(kind, "fit")):
        raise InputError(
            f"The method {source.method} has no `{lacking[0]}`. A clusterer needs `fit_predict`, "
            f"and a dictionary needs `directions` and {', '.join(f'`{x}`' for x in _PROTOCOL)}."
        )
    with source.running("while its arguments were read"):
        parameters = inspect.signature(kind).parameters.values()
    named = {x.name: x for x in parameters if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)}
    if not any(each.kind == each.VAR_KEYWORD for each in parameters):
        for key in settings.keys() - named.keys():
            raise InputError(
                f"The method {source.method} has no setting {key!r}. {suggest(key, named)}"
            )
    size = next((name for name in _SIZES if name in named), None)
    signature = Signature(is_dictionary, size, "random_state" in named)
    with source.running("while it was set up"):
        made = kind(**arguments(signature, settings, clusters=2, seed=0))
        if hasattr(made, "_parameter_constraints"):  # scikit-learn would only check these in `fit`.
            made._validate_params()
    return signature


def arguments(
    signature: Signature, settings: dict[str, Any], clusters: int, seed: int
) -> dict[str, Any]:
    """Add K and the seed to the user's settings, where the class takes them and they lack them."""
    given: dict[str, Any] = {}
    if signature.size:
        given[signature.size] = clusters
    if signature.seeded:
        given["random_state"] = seed
    return given | settings


def _answer(question: str) -> Signature | str:
    source, settings = json.loads(question)
    try:
        with redirect_stdout(sys.stderr):
            return examine(UserClass(**source), settings)
    except InputError as error:
        return str(error)


if __name__ == "__main__":
    print("\n" + json.dumps(_answer(sys.argv[1])), flush=True)
    os._exit(0)  # Nothing that the class started may keep this process alive, or print after it.
