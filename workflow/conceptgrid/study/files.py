"""Finding and reading config files."""

import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import yaml

from conceptgrid.corpus.files.textfile import check_text
from conceptgrid.errors import InputError
from conceptgrid.study.config import Config, validate

# These are tried when no config is named. In a checkout, the second is the example.
DEFAULT_FILES = (Path("config.yaml"), Path("config/config.yaml"))
_MAX_DEPTH, _MAX_VALUES = 30, 1_000_000


def bundle() -> Path:
    """Return the folder with the Snakefile and the example, in the wheel or in the checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / "_bundle" if (package / "_bundle").is_dir() else package.parents[1]


def default_files() -> list[Path]:
    return [path for path in DEFAULT_FILES if path.is_file()][:1]


def near(files: Iterable[Path]) -> list[Path]:
    """Make these paths relative to the current folder, if they are in it."""
    return [p.relative_to(Path.cwd()) if p.is_relative_to(Path.cwd()) else p for p in files]


def load_config(files: Sequence[Path], overrides: Mapping[str, Any]) -> Config:
    """Merge the files, or else the folder's config or the example, and then the overrides."""
    return validate(*read_config(files, overrides), files or default_files())


def read_config(files: Sequence[Path], overrides: Mapping[str, Any]) -> tuple[dict[str, Any], str]:
    """Return the merged values, unchecked, and what to call their origin."""
    values: dict[str, Any] = {}
    if not files and not {"models", "tasks"} <= set(overrides):
        files = default_files()
        values = {} if files else _example()
    for path in files:
        values = _merged(values, read_yaml(path))
    origin = " and ".join(map(str, files)) or "the config"
    return _merged(values, overrides), origin


def read_yaml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        values = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: {error.problem}.{_hint(error, text)}") from None
    except RecursionError:
        raise InputError(
            f"{path} nests deeper than {_MAX_DEPTH} levels, or holds more than {_MAX_VALUES:,} "
            "values. Look for an alias (*name) inside its own anchor (&name)."
        ) from None
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{path} is not YAML: {str(error).splitlines()[0]}.") from None
    if not isinstance(values, dict):
        raise InputError(f"{path} holds no `key: value` entries. `conceptgrid init` writes some.")
    return values


def _hint(error: yaml.MarkedYAMLError, text: str) -> str:
    problem = f"{error.context} {error.problem}"
    if "\\t" in problem:
        return " Indent with spaces, not tabs."
    if "alias" in problem:
        return " Put quotes around a pattern that starts with *."
    if "escape" in problem:
        return " Put single quotes around a path with backslashes."
    if found := re.search(r"(?:^ *|:)\xa0", text, re.MULTILINE):
        line = text.count("\n", 0, found.end()) + 1
        return f" Line {line} has a no-break space: type a plain one."
    return ""


def read_text(path: Path) -> str:
    """Read a config's text, in any encoding that a data file may have without naming it."""
    try:
        data = path.read_bytes()
        return data.decode(check_text(path)).removeprefix("\ufeff")
    except OSError as error:
        raise InputError(f"Cannot read the config {path}: {error.strerror}.") from None
    except (InputError, UnicodeError):
        raise InputError(
            f"The config {path} is not text in a known encoding. Save it as UTF-8."
        ) from None


def _example() -> dict[str, Any]:
    values = read_yaml(bundle() / "config" / "config.yaml")
    for task in values["tasks"].values():
        for source in task.get("sources", [task]):
            source["data"] = str(bundle() / source["data"])
    return values


def _merged(base: Mapping[str, Any], update: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in update.items():
        nested = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merged(base[key], value) if nested else value
    return merged


def _children(node: yaml.Node) -> Iterable[yaml.Node]:
    if isinstance(node, yaml.MappingNode):
        return chain.from_iterable(node.value)
    return node.value if isinstance(node, yaml.SequenceNode) else ()


class _Loader(yaml.SafeLoader):
    """Refuses a repeated key, and leaves as text what only YAML 1.1 takes for something else."""

    def construct_document(self, node: yaml.Node) -> Any:
        """Refuse a document whose aliases make it endless, or give it millions of values."""
        level, count = [node], 0
        for _ in range(_MAX_DEPTH):
            level = list(islice(chain.from_iterable(map(_children, level)), _MAX_VALUES + 1))
            if (count := count + len(level)) > _MAX_VALUES:
                break
        if level:
            raise RecursionError
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen: dict[str, int] = {}
        for key, _ in node.value:
            if not isinstance(key, yaml.ScalarNode):
                continue
            if key.tag in (_YAML + "bool", _YAML + "int", _YAML + "float", _YAML + "null"):
                key.tag = _YAML + "str"  # Keys are names. To Python, 1, 1.0 and true would be one.
            if key.value in seen:
                problem = f"the key {key.value!r} is already set on line {seen[key.value]}"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen[key.value] = key.start_mark.line + 1
        # Not on the node itself: flattening `<<` adds keys that a second visit would find twice.
        return super().construct_mapping(yaml.MappingNode(node.tag, list(node.value)), deep)


# `no` is Norwegian or a keyword, and 0123, 1.10 or 2024-01-01 a revision. Where a key takes a truth
# value or a number, the config's own types read such text as one.
_YAML = "tag:yaml.org,2002:"
_Loader.yaml_implicit_resolvers = {}
for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"[-+]?(0|[1-9][0-9]*(_[0-9]{3})*)",
    "float": r"[-+]?[0-9]*\.(0|[0-9]*[1-9])",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(_YAML + _tag, re.compile(f"({_pattern})$"), None)
