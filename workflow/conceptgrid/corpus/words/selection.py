"""Which words are used: the word budget and the frequency filter."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from conceptgrid.corpus.words.filters import Frequency


def within_budget(sentences: np.ndarray, budget: int | None, seed: int) -> np.ndarray:
    """The rows of the whole sentences that fit the budget, ascending.

    `sentences` (words,) gives each word's sentence by its number in the split. A sentence's place
    in the seeded order depends only on that number, so a smaller budget takes a prefix of a larger
    one, whether it is applied to the split or to what the larger one took.
    """
    if budget is None or budget >= len(sentences):
        return np.arange(len(sentences))
    numbers, lengths = np.unique(sentences, return_counts=True)
    order = np.argsort(np.random.default_rng([seed, 1]).random(numbers[-1] + 1)[numbers])
    taken = numbers[order[np.cumsum(lengths[order]) <= budget]]
    return np.flatnonzero(np.isin(sentences, taken))


def frequent_enough(words: Sequence[str], frequency: Frequency, seed: int) -> np.ndarray:
    """The rows that pass the frequency filter, ascending."""
    if frequency == Frequency():
        return np.arange(len(words))
    counts, taken = Counter(words), Counter[str]()
    least, most, cap = frequency.min or 1, frequency.max or np.inf, frequency.cap or np.inf
    kept = np.zeros(len(words), bool)
    for row in np.random.default_rng([seed, 2]).permutation(len(words)).tolist():
        word = words[row]
        if least <= counts[word] <= most and taken[word] < cap:
            taken[word] += 1
            kept[row] = True
    return np.flatnonzero(kept)
