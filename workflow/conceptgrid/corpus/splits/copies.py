"""Finds the texts that are near copies of each other, in linear time.

Texts are compared by their runs of four words. A run that many texts hold is a stock phrase or
part of a template, and is no sign of copying. Passing over those also bounds the work.
"""

import html
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import count, pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Pair = tuple[int, int]

RUN = 4
"""Words in a run."""
QUOTED = 6
"""A text of this many words does not stand within another by chance."""
SHARED_RUNS = 8
"""Texts that overlap share at least this many runs."""
MOST_HOLDERS = 50
"""A run that is in more texts is a stock phrase."""
FRAGMENTED = 0.05
"""Where more than this share of the longer texts stand within others, the rows are phrases."""

_ENTRIES_AT_ONCE = 100_000
_ADDRESS = re.compile(r"(?:https?://|www\.)\S+|(?<!\w)(?:rt )?@\w+")
_IDEOGRAPH = re.compile("[\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff]")


class Copies(NamedTuple):
    wording: list[int]
    """A number for each text. Texts share it if they differ only in case, marks and addresses."""
    near: list[Pair]
    """Wordings of which one stands within the other, or which overlap."""
    fragments: list[Pair]
    """Short wordings, each with one that it stands within. Only where the rows are phrases."""


class _Spacing(dict[int, str | None]):
    """A table for `str.translate` that leaves words between spaces."""

    def __missing__(self, code: int) -> str | None:
        character = chr(code)
        if character in "'’":
            self[code] = None
        elif unicodedata.category(character)[0] in "PZC":
            self[code] = " "
        else:
            self[code] = f" {character} " if _IDEOGRAPH.match(character) else character
        return self[code]


_SPACING = _Spacing()


def plain_words(text: str) -> str:
    """Return a text's words, singly spaced, without case, punctuation, links and user names."""
    folded = unicodedata.normalize("NFKC", html.unescape(text)).casefold()
    has_address = "@" in folded or "://" in folded or "www." in folded
    words = (_ADDRESS.sub(" ", folded) if has_address else folded).translate(_SPACING).split()
    return " ".join(words or folded.split())


def find_copies(texts: Sequence[str]) -> Copies:
    """Link the texts that are near copies. The links do not depend on the texts' order."""
    plain = [plain_words(text) for text in texts]
    longest_first = sorted(set(plain), key=lambda words: (-len(words), words))
    numbers: dict[str, int] = {}
    wordings: list[str] = []
    for words in longest_first:
        if numbers.setdefault(words.replace(" ", ""), len(wordings)) == len(wordings):
            wordings.append(f" {words} ")
    wording = [numbers[words.replace(" ", "")] for words in plain]
    lengths = np.array([words.count(" ") - 1 for words in wordings], np.int64)
    if not (lengths >= RUN).any():
        return Copies(wording, [], [])
    runs = _runs(wordings, lengths)
    within = list(_within(wordings, lengths, runs))
    quoted = {part for part, _ in within if lengths[part] >= QUOTED}
    are_phrases = len(quoted) > FRAGMENTED * (lengths >= QUOTED).sum()
    fragments = list(_fragments(wordings, lengths, quoted)) if are_phrases else []
    return Copies(wording, [*within, *_overlapping(runs)], fragments)


def _runs(wordings: list[str], lengths: np.ndarray) -> "csr_array":
    """Return a (texts, runs) matrix with a 1 where a text holds a run."""
    from scipy.sparse import csr_array

    vocabulary: dict[str, int] = defaultdict(count().__next__)
    spelled = (vocabulary[word] for words in wordings for word in words.split())
    ids = np.fromiter(spelled, np.int32, int(lengths.sum()))
    codes = np.random.default_rng(0).integers(2**64, size=(RUN, len(vocabulary)), dtype=np.uint64)
    starts = len(ids) - RUN + 1
    hashes = np.zeros(starts, np.uint64)
    for place in range(RUN):
        hashes ^= codes[place, ids[place : place + starts]]
    text = np.repeat(np.arange(len(wordings), dtype=np.int32), lengths)
    in_one_text = text[:starts] == text[RUN - 1 :]
    distinct, run = np.unique(hashes[in_one_text], return_inverse=True)
    entries = (np.ones(len(run), np.int32), (text[:starts][in_one_text], run))
    return csr_array(entries, shape=(len(wordings), len(distinct))).sign()


def _within(wordings: list[str], lengths: np.ndarray, runs: "csr_array") -> Iterator[Pair]:
    """Yield each text with those that it stands within.

    They are among the holders of its rarest run.
    """
    holders = runs.tocsc()
    sizes = np.diff(holders.indptr)
    texts = np.flatnonzero(lengths >= RUN)
    fewest = np.minimum.reduceat(sizes[runs.indices], runs.indptr[texts])
    for part in texts[(fewest > 1) & (fewest <= MOST_HOLDERS)].tolist():
        own = runs.indices[runs.indptr[part] : runs.indptr[part + 1]]
        rarest = own[sizes[own].argmin()]
        others = holders.indices[holders.indptr[rarest] : holders.indptr[rarest + 1]]
        if lengths[part] < QUOTED:
            others = others[3 * lengths[part] >= 2 * lengths[others]]
        for whole in others[others < part].tolist():
            if wordings[part] in wordings[whole]:
                yield part, whole


def _overlapping(runs: "csr_array") -> Iterator[Pair]:
    """Yield texts that share half of the shorter one's runs, stock phrases aside."""
    holders = runs.sum(axis=0)
    # In a small corpus, a template is in fewer texts.
    is_rare = holders <= np.clip(runs.shape[0] // 10, 5, MOST_HOLDERS)
    own = runs @ is_rare.astype(np.int32)
    shared = runs[:, np.flatnonzero(is_rare & (holders > 1))]
    entries = np.diff(shared.indptr)
    texts = np.flatnonzero((entries >= SHARED_RUNS) & (own >= SHARED_RUNS))
    shared = shared[texts]
    by_run = shared.T.tocsr()
    firsts = np.searchsorted(shared.indptr, np.arange(0, shared.nnz, _ENTRIES_AT_ONCE))
    for start, stop in pairwise([*firsts.tolist(), len(texts)]):
        common = (shared[start:stop] @ by_run).tocoo()
        one, other = texts[start + common.row], texts[common.col]
        enough = np.maximum(SHARED_RUNS, np.minimum(own[one], own[other]) / 2)
        found = (one > other) & (common.data >= enough)
        yield from zip(one[found].tolist(), other[found].tolist(), strict=True)


def _fragments(wordings: list[str], lengths: np.ndarray, quoted: set[int]) -> Iterator[Pair]:
    """Pair each short text with only the longest that holds it, so that "the film" joins no two
    texts.
    """
    short = {tuple(wordings[n].split()): n for n in np.flatnonzero(lengths < QUOTED).tolist()}
    for whole, spelled in enumerate(wordings):
        if whole in quoted:
            continue
        words = tuple(spelled.split())
        for size in range(1, min(QUOTED, len(words))):
            for start in range(len(words) - size + 1):
                if (part := short.pop(words[start : start + size], None)) is not None:
                    yield part, whole
