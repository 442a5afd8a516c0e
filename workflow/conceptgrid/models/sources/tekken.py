"""Mistral's Tekken tokenizers, some of which were converted with the wrong splitting pattern.

transformers mends that on request, but goes by a model's family and by the version that saved it.
So it misses later copies and adapters, and spoils other tokenizers. Here the vocabulary decides.
"""

import json
from collections.abc import Callable
from typing import Any

PATTERN = (
    r"[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]*[\p{Ll}\p{Lm}\p{Lo}\p{M}]+"
    r"|[^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]+[\p{Ll}\p{Lm}\p{Lo}\p{M}]*"
    r"|\p{N}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
"""The right pattern, as Mistral's tekken.json has it."""
# The converter's default pattern, which is GPT-4's, begins so.
_WRONG_START = "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
# Tekken has 1,000 special tokens, then the bytes, then these merges.
_SIGNS = {"<s>": 1, "!": 1033, "ĠĠ": 1256, "Ġt": 1257, "er": 1258}


def _has_wrong_pattern(id_of: Callable[[str], int | None], pre_tokenizer: dict[str, Any]) -> bool:
    """Whether a `pre_tokenizer`, as tokenizer.json spells it, splits by the wrong pattern."""
    first: dict[str, Any] = next(iter(pre_tokenizer.get("pretokenizers", ())), {})
    is_tekken = all(id_of(piece) == number for piece, number in _SIGNS.items())
    return is_tekken and first.get("pattern", {}).get("Regex", "").startswith(_WRONG_START)


def mend(tokenizer: Any) -> None:
    """Give a loaded tokenizer the right pattern, if it is Tekken with the wrong one."""
    from tokenizers import Regex, pre_tokenizers

    core = getattr(tokenizer, "backend_tokenizer", None)
    if core is not None and isinstance(core.pre_tokenizer, pre_tokenizers.Sequence):
        steps: Any = core.pre_tokenizer
        if _has_wrong_pattern(core.token_to_id, json.loads(steps.__getstate__())):
            steps[0] = pre_tokenizers.Split(Regex(PATTERN), "isolated")


def saved_with_wrong_pattern(saved: dict[str, Any]) -> bool:
    """Tell whether the content of a tokenizer.json is Tekken with the wrong pattern."""
    vocabulary = saved.get("model", {}).get("vocab")
    return isinstance(vocabulary, dict) and _has_wrong_pattern(
        vocabulary.get, saved.get("pre_tokenizer") or {}
    )
