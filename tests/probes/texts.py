"""Sentences in the tiny models' words, half of them with the word "cat"."""

import random

from tests.tiny_models import TEXT

WORDS = sorted({word for line in TEXT for word in line.split() if word.isalpha()} - {"cat"})


def cat_sentences(count=400, seed=0):
    rng = random.Random(seed)
    sentences = []
    for number in range(count):
        words = rng.choices(WORDS, k=rng.randint(3, 9))
        if number % 2:
            words[rng.randrange(len(words))] = "cat"
        sentences.append(" ".join(words))
    return list(dict.fromkeys(sentences))
