"""What the overlap of windows costs and gives: python -m tests.benchmarks.overlap BOOK

A decoder reads the start of a book in windows of each overlap. It prints how many tokens the model
is given for each one of the text, and its loss in predicting the next.
"""

import argparse
from pathlib import Path

import torch

from conceptgrid.corpus.config import Task
from conceptgrid.corpus.tasks import read_sentences
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.sources.source import ModelSource


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("book", type=Path)
    parser.add_argument("--model", default="distilbert/distilgpt2")
    parser.add_argument("--tokens", type=int, default=12_000)
    arguments = parser.parse_args()
    runtime = Runtime.writer(ModelSource(arguments.model, start_token=True))
    task = Task(data=str(arguments.book), split="all")
    text = read_sentences(task, 0).train[0].within.passage
    whole = runtime.splitter.locate([text])[0].tokens
    whole = whole._replace(ids=whole.ids[: arguments.tokens])
    wanted = range(whole.opening, len(whole.ids) - 1)
    print(f"{arguments.model}, {len(wanted):,} tokens, windows of {runtime.splitter.limit:,}")
    for overlap in (1 / 2, 1 / 8, 0):
        read, loss = 0, 0.0
        for each in whole._replace(overlap=overlap).windows(
            wanted, 0, runtime.splitter.limit, True
        ):
            ids, mask, _ = runtime.padded([each])
            asked = torch.zeros_like(mask, dtype=torch.bool)
            asked[0, each.positions] = True
            following = torch.tensor([whole.ids[wanted[piece] + 1] for piece in each.pieces])
            logits = runtime.logits_at(ids, mask, asked).cpu()
            loss += torch.nn.functional.cross_entropy(logits, following, reduction="sum").item()
            read += len(each.ids)
        print(
            f"  overlap {overlap:.3f}: {read / len(wanted):.2f} read, {loss / len(wanted):.3f} nats"
        )


if __name__ == "__main__":
    main()
