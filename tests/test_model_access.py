"""Only models/ sets hooks on a model, knows its cache or generates."""

import re
from pathlib import Path

import conceptgrid

PACKAGE = Path(conceptgrid.__file__).parent
LOW_LEVEL = re.compile(
    r"register_\w*forward\w*hook"
    r"|\b(past_key_values|use_cache|CACHE_NAMES|DynamicCache|Cache\(\))"
    r"|\.next_tokens\(|model\.generate\("
    r"|models\.forward import (\([^)]*|.*)\b(Cache|editing)\b"
)


def files_with(pattern):
    sources = {path.relative_to(PACKAGE): path.read_text() for path in PACKAGE.rglob("*.py")}
    return {path for path, text in sources.items() if re.search(pattern, text)}


def test_only_models_sets_hooks_or_knows_a_cache():
    found = files_with(LOW_LEVEL)
    assert Path("models/forward.py") in found
    assert {path for path in found if path.parts[0] != "models"} == set()


def test_one_loop_generates():
    assert files_with(r"\.next_tokens\(") == {Path("models/generation/loop.py")}
