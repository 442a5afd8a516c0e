"""Vectors for words, from the input embeddings of the model that a study reads."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import numpy as np
from scipy import sparse

from conceptgrid.cluster.vectors import normalised
from conceptgrid.concepts.profiles.stored import read_about, source_of
from conceptgrid.concepts.search.sizes import MOST_WORDS
from conceptgrid.concepts.search.space import Whitening, in_parts, quantised
from conceptgrid.errors import InputError
from conceptgrid.models.embeddings import InputEmbeddings

log = logging.getLogger(__name__)

_TOKENS_TRIED, _LONGEST_WORD = 3 * MOST_WORDS, 40
# A tokenizer lists common words first. The word at this place weighs half as much as a rare one.
_HALF_WEIGHT_AT = 200


class Lexicon:
    """The words that a search knows without the corpus, in lower case, with their vectors."""

    def __init__(self, embeddings: InputEmbeddings) -> None:
        tokens: dict[str, int] = {}
        # BERT lists a thousand single letters before its commonest word.
        found = embeddings.whole_words(_TOKENS_TRIED).items()
        for word, token in sorted(found, key=lambda each: len(each[0]) == 1):
            if word.islower() or word.lower() not in tokens:
                tokens[word.lower()] = token
        if not tokens:
            raise InputError("None of the model's tokens is a word.")
        self._embeddings, self._tokens = embeddings, tokens
        self.places = {word: place for place, word in enumerate(islice(tokens, MOST_WORDS))}
        listed = np.array([tokens[word] for word in self.places])
        self._whitening = Whitening.fit(self._directions(listed))
        self.vectors = quantised(self._whitening(self._directions(listed)))
        """(words, dimensions) in the order of `places`."""

    def weighted(self, word: str) -> np.ndarray | None:
        """Return what a word adds to a text's vector, or None if the word is not known."""
        if (place := self.places.get(word)) is None:
            return None
        return normalised(self.vectors[place]) * (place + 1) / (place + 1 + _HALF_WEIGHT_AT)

    def of_text(self, text: str) -> np.ndarray:
        """Return the direction of the known words of a text, or zeros."""
        known = (each for each in map(self.weighted, words_of(text)) if each is not None)
        return normalised(sum(known, np.zeros(self.vectors.shape[1])))

    def of_spellings(self, spellings: Sequence[str]) -> np.ndarray:
        """Return (n, dimensions) directions for any words. One of several tokens has their mean."""
        words = [each.strip()[:_LONGEST_WORD] for each in spellings]
        own = [self._tokens.get(word.lower()) for word in words]
        cut = self._embeddings.pieces([word for word in words if word.lower() not in self._tokens])
        pieces = [next(cut) if token is None else [token] for token in own]
        tokens, columns = np.unique(
            np.fromiter(chain.from_iterable(pieces), np.int64), return_inverse=True
        )
        starts = np.cumsum([0, *map(len, pieces)])
        ones = np.ones(len(columns), np.float32)
        counts = sparse.csr_array((ones, columns, starts), (len(words), len(tokens)))
        means = normalised(counts @ self._whitening(self._directions(tokens)))
        # Parts of words resemble each other, which would make all rare words seem related.
        if (is_split := np.diff(starts) > 1).any():
            where = is_split[:, None]
            np.subtract(means, means.mean(axis=0, where=where), out=means, where=where)
        return means

    def _directions(self, tokens: np.ndarray) -> Iterator[np.ndarray]:
        return (normalised(self._embeddings.vectors(part)) for part in in_parts(tokens))


def words_of(text: str) -> list[str]:
    """Split a query or a description at white space and ASCII punctuation, in lower case."""
    return re.findall(r"[^\s!-/:-@\[-`{-~]+", text.lower())


def lexicon_of(profiles: Iterable[tuple[str, Path]]) -> Lexicon | None:
    """Make the lexicon of one model, given the variant and the profile of each of its clusterings.

    All its variants share that of the base model, or else of the first tuned one. There is none
    for imported vectors, for random weights, and where the model's files cannot be read.
    """
    trained = [each for each in profiles if each[0] != "untrained"]
    if not trained:
        return None
    _, profile = min(trained, key=lambda each: each[0] != "base")
    if (about := read_about(profile))["model"] is None:
        return None
    try:
        return Lexicon(InputEmbeddings.open(source_of(about).seen_from(profile)))
    except Exception as error:  # Each file format fails in its own way, and none may stop a study.
        log.warning(f"A search by meaning knows only the words of the corpus. {error}")
        return None
