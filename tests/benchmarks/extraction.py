"""Extraction against a plain loop over sentences: python -m tests.benchmarks.extraction"""

import argparse
import time

import numpy as np
import torch

from conceptgrid.models.runtime import Runtime
from conceptgrid.models.sources.source import ModelSource
from tests.benchmarks.activations import corpus


def one_at_a_time(model, tokenizer, sentences, layer):
    vectors = []
    for sentence in sentences:
        encoding = tokenizer(sentence, is_split_into_words=True, return_tensors="pt")
        with torch.inference_mode():
            states = model(**encoding, output_hidden_states=True).hidden_states[layer][0].numpy()
        owners = np.array([-1 if word is None else word for word in encoding.word_ids()])
        vectors += [states[owners == word].mean(0) for word in range(len(sentence))]
    return np.stack(vectors)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="google-bert/bert-base-cased")
    parser.add_argument("--words", type=int, default=8192, help="by default one part of a store")
    arguments = parser.parse_args()
    words = corpus(arguments.words)
    sentences = words.by_sentence(words.word)
    loaded = Runtime.load(ModelSource(arguments.model))
    layer = loaded.traits.depth  # The last one, so that both sides run the whole model.
    ways = {
        "one sentence at a time": lambda some: one_at_a_time(
            loaded.model.cpu(), loaded.splitter.tokenizer, some, layer
        ),
        "conceptgrid": lambda some: loaded.vectors(loaded.encode(some), [layer], "mean")[layer],
    }
    print(f"Extraction: {arguments.model}, {len(words):,} words, {torch.get_num_threads()} threads")
    seconds, results = [], []
    for name, way in ways.items():
        way(sentences[:5])
        started = time.perf_counter()
        results.append(way(sentences))
        seconds.append(time.perf_counter() - started)
        print(f"  {name:<24}{seconds[-1]:7.1f} s{len(words) / seconds[-1]:8,.0f} words/s")
    difference = np.abs(results[0] - results[1]).max()
    print(f"  {seconds[0] / seconds[1]:.1f} times as fast; largest difference {difference:.1e}")


if __name__ == "__main__":
    main()
