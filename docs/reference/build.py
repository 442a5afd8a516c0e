"""Makes python.md from the docstrings of the public Python. It imports none of that code."""

import re
from collections.abc import Iterator
from pathlib import Path

import griffe

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs" / "reference" / "python.md"
MARK = "<!-- The rest of this page is made by docs/reference/build.py. Edit the docstrings. -->\n"

# Each section's objects, under the names that the manual's examples give them.
SECTIONS = {
    "A finished study": {
        "conceptgrid.load": "study.results.load",
        "study": "study.results.Results",
        "found": "study.clustered.StudyClustering",
        "mine": "concepts.relabelled.OwnClustering",
        "steered": "interventions.measuring.search.SteeringStrength",
    },
    "Monitors": {
        "conceptgrid.Monitor": "probes.monitors.monitor.Monitor",
        "watch": "models.generation.watching.Watch",
        "stream": "probes.monitors.stream.Stream",
    },
    "Vectors and estimators": {
        "conceptgrid.word_vectors": "models.vectors.word_vectors",
        "estimator": "cluster.estimator.Clusterer",
        "conceptgrid.cluster.KMeans": "cluster.kmeans.KMeans",
        "conceptgrid.cluster.Ward": "cluster.ward.Ward",
        "conceptgrid.cluster.Leaders": "cluster.leaders.Leaders",
        "conceptgrid.cluster.SparseAutoencoder": "cluster.sae.SparseAutoencoder",
        "dictionary": "cluster.dictionary.Dictionary",
    },
}
PRIVATE = {"watch.generate"}
"""Members that only the library calls."""

_WIDEST_SIGNATURE = 96


def filled(page: str) -> str:
    """Return the page, with all that follows the mark made anew."""
    library = griffe.load(
        "conceptgrid", search_paths=[ROOT / "workflow"], docstring_parser="google"
    )
    parts = [page.partition(MARK)[0] + MARK.strip()]
    for title, objects in SECTIONS.items():
        parts.append(f"## {title}")
        for name, path in objects.items():
            parts += _described(name, library[path])
    return "\n\n".join(parts) + "\n"


def _described(name: str, item: griffe.Function | griffe.Class) -> Iterator[str]:
    yield f"### `{name}`"
    if name.startswith("conceptgrid."):
        yield _signature(name, item)
    if item.is_function:
        yield from _docstring(name, item, {})
        return
    owner = name.rpartition(".")[2].lower().removeprefix("sparse")
    members = {
        key: member
        for key, member in item.all_members.items()
        if not key.startswith("_") and f"{owner}.{key}" not in PRIVATE
        if not (member.inherited and _is_listed(member.final_target.parent))
    }
    # An attribute without a docstring is an argument, or stands in the class's own docstring.
    attributes = (each for each in members.values() if each.is_attribute and each.docstring)
    yield from _docstring(name, item, {each.name: each.docstring.value for each in attributes})
    for key, member in members.items():
        if member.is_function:
            yield f"#### `{owner}.{key}`"
            yield _signature(f"{owner}.{key}", member)
            yield from _docstring(key, member, {})


def _is_listed(item: griffe.Class) -> bool:
    paths = (path for objects in SECTIONS.values() for path in objects.values())
    return item.path.removeprefix("conceptgrid.") in paths


def _signature(name: str, item: griffe.Function | griffe.Class) -> str:
    """Spell a call with its defaults. The types are left to the sentences."""
    kinds, words = griffe.ParameterKind, []
    for each in item.parameters:
        if each.kind is kinds.keyword_only and not any(word[0] == "*" for word in words):
            words.append("*")
        if stars := {kinds.var_positional: "*", kinds.var_keyword: "**"}.get(each.kind):
            words.append(stars + each.name)
        elif each.name not in ("self", "cls"):
            words.append(each.name if each.default is None else f"{each.name}={each.default}")
    call = f"{name}({', '.join(words)})"
    if len(call) > _WIDEST_SIGNATURE:
        call = "".join([f"{name}(\n", *(f"    {word},\n" for word in words), ")"])
    return f"```text\n{call}\n```"


def _docstring(
    name: str, item: griffe.Function | griffe.Class, attributes: dict[str, str]
) -> Iterator[str]:
    """Yield its paragraphs and arguments, and then its attributes together with the given ones."""
    if not (item.docstring or attributes):
        raise ValueError(f"{name} is public, so {item.path} needs a docstring.")
    for section in item.docstring.parse("google", warnings=False) if item.docstring else ():
        if (kind := section.kind.value) == "text":
            yield section.value
        elif kind == "parameters":
            yield _table("argument", {each.name: each.description for each in section.value})
        elif kind == "attributes":
            attributes = {each.name: each.description for each in section.value} | attributes
        else:
            raise ValueError(f"{item.path}: write its {kind} as plain sentences.")
    if attributes:
        yield _table("attribute", attributes)


def _table(title: str, meanings: dict[str, str]) -> str:
    cells = {key: re.sub(r"\s+", " ", text).replace("|", r"\|") for key, text in meanings.items()}
    rows = (f"| `{key}` | {text} |" for key, text in cells.items())
    return "\n".join([f"| {title} | meaning |", "|---|---|", *rows])


if __name__ == "__main__":
    PAGE.write_text(filled(PAGE.read_text(encoding="utf-8")), encoding="utf-8")
