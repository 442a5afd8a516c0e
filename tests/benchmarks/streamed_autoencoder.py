"""Streamed training against sparsify's trainer: python -m tests.benchmarks.streamed_autoencoder

Both start from the same JSON Lines file and the same model, cut after the same layer, and read each
text alone after a start token. sparsify makes one pass. We stream a 16th of the text, an eighth,
and so on, until our FVU on the held-out tokens is as low as the lowest on its way. Our time is that
of planning and of all the jobs up to the fit. It needs `pip install eai-sparsify`, and the
dictionaries of `dictd_corpus`.

With --mixing it compares the corpus, which is sorted by dictionary and letter, with a shuffled one.
"""

import argparse
import io
import json
import random
import tempfile
import time
from contextlib import chdir, redirect_stderr, redirect_stdout
from importlib import import_module
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging

from conceptgrid.cluster import SparseAutoencoder
from conceptgrid.concepts.dictionaries.stored_dictionary import read_dictionary
from conceptgrid.corpus.prose.segmenting import split_words
from conceptgrid.engine.job import MODELS, Graph, Job
from tests import planning
from tests.benchmarks.activations import CACHE
from tests.benchmarks.dictd_corpus import write_corpus

HELD_OUT_TEXTS, LONGEST_TEXT = 200, 4000
# sparsify has no schedule, so it is scored this often on its way.
SCORED = 8


def read_texts(path):
    with path.open(encoding="utf-8") as file:
        return [json.loads(line)["text"] for line in file]


def divide(files, words, split):
    """Return about `words` of training text in the files' order, and the held-out texts."""
    texts = [text for file in files for text in read_texts(file) if len(text) <= LONGEST_TEXT]
    order = random.Random(0).sample(range(len(texts)), len(texts))
    held = {
        "test": order[:HELD_OUT_TEXTS],
        "validation": order[HELD_OUT_TEXTS : 2 * HELD_OUT_TEXTS],
    }
    taken = []
    for number in order[2 * HELD_OUT_TEXTS :]:
        if (words := words - len(split_words(texts[number]))) < 0:
            break
        taken.append(number)
    return [texts[n] for n in sorted(taken)], [texts[n] for n in held[split]]


def load(arguments):
    """Load the tokenizer and the model's first blocks. The last one's output is the layer."""
    settings = {"dtype": torch.float32, "num_hidden_layers": arguments.layer, "use_cache": False}
    model = AutoModel.from_pretrained(arguments.model, **settings)
    model.final_layer_norm = torch.nn.Identity()
    return AutoTokenizer.from_pretrained(arguments.model), model.eval()


def states_of(texts, arguments):
    tokenizer, model = load(arguments)
    inputs = (torch.tensor([[tokenizer.eos_token_id, *x]]) for x in tokenizer(texts)["input_ids"])
    with torch.no_grad():
        return torch.cat([model(ids).last_hidden_state[0, 1:] for ids in inputs])


def fvu(states, rebuild):
    with torch.no_grad():
        rebuilt = torch.cat([torch.as_tensor(rebuild(part)) for part in states.split(1024)])
    return float((states - rebuilt).square().sum() / (states - states.mean(dim=0)).square().sum())


def sparsify(file, states, arguments):
    """Return the seconds and the FVU at several points of its one pass."""
    from sparsify import SaeConfig, TrainConfig, Trainer

    started, scores, size = time.perf_counter(), [], arguments.batch_texts
    tokenizer, model = load(arguments)
    start = tokenizer.eos_token_id
    # Batches of texts of similar length, so that it spends next to nothing on padding.
    ids = sorted(tokenizer(read_texts(file))["input_ids"], key=len)
    batches = [ids[first : first + size] for first in range(0, len(ids) - size + 1, size)]
    random.Random(0).shuffle(batches)
    dataset = [
        {"input_ids": torch.tensor([start, *each, *[start] * (len(batch[-1]) - len(each))])}
        for batch in batches
        for each in batch
    ]

    class Scored(Trainer):
        def save(self):
            nonlocal started
            paused, (sae,), (optimizer,) = time.perf_counter(), self.saes.values(), self.optimizers
            optimizer.eval()
            scores.append((paused - started, fvu(states, lambda x: sae(x).sae_out)))
            optimizer.train()
            started += time.perf_counter() - paused

    settings = TrainConfig(
        SaeConfig(num_latents=arguments.latents, k=arguments.active),
        batch_size=size,
        lr=arguments.rate,
        layers=[arguments.layer - 1],
        exclude_tokens=[start],
        save_every=len(batches) // SCORED + 1,
        log_to_wandb=False,
    )
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        Scored(settings, dataset, model).fit()
    torch.set_float32_matmul_precision("highest")
    return scores


def ours(file, words, states, arguments, **compute):
    """Return the seconds and the FVU of a new study that streams `words`."""
    sae = {"name": "sae", "clusters": arguments.latents, "active": arguments.active, "words": words}
    concepts = {"layers": arguments.layer, "unit": "token", "words": arguments.stored}
    config = {
        "models": {"m": arguments.model},
        "tasks": {"t": {"data": str(file), "text": "text", "split": "all"}},
        "concepts": concepts | {"held_out": False, "algorithms": [sae]},
        "report": {"paper": False, "explorer": False},
        "compute": compute,
    }
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        started = time.perf_counter()
        fit = planning.plan(config).concepts.cells[0].fit
        for job in Graph([fit]).of(Job):
            fitting = time.perf_counter()
            job.run()
        ended, dictionary = time.perf_counter(), read_dictionary(fit.dictionary_file)
    return ended - started, ended - fitting, fvu(states, lambda x: dictionary.rebuild(x.numpy()))


def write_texts(file, texts):
    file.write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))


def compare_times(file, train, states, arguments):
    write_texts(file, train)
    scores = sparsify(file, states, arguments)
    print("| trainer | words | seconds | of which training | held-out FVU |\n|---|---|---|---|---|")
    for number, (seconds, error) in enumerate(scores, 1):
        words = number * arguments.words // len(scores)
        print(f"| sparsify | {words:,} | {seconds:.1f} | | {error:.4f} |", flush=True)
    peer, target = min(scores, key=lambda score: score[1])
    budgets = (arguments.words // share for share in (16, 8, 4, 2, 1))
    for words in (each for each in budgets if each > arguments.stored):
        seconds, fitting, error = ours(file, words, states, arguments)
        row = f"| conceptgrid | {words:,} | {seconds:.1f} | {fitting:.1f} | {error:.4f} |"
        print(row, flush=True)
        if error <= target:
            return print(f"An FVU of {target:.4f} took {seconds / peer:.2f} of sparsify's time.")
    print(f"An FVU of {target:.4f} was not reached.")


def compare_orders(file, train, states, arguments):
    """Each corpus is streamed whole, in about eight shards."""
    print("| corpus | held-out FVU |\n|---|---|")
    for name, texts in {
        "sorted": train,
        "shuffled": random.Random(1).sample(train, len(train)),
    }.items():
        write_texts(file, texts)
        found = ours(file, 2 * arguments.words, states, arguments, shard_words=arguments.words // 8)
        print(f"| {name} | {found[-1]:.4f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="EleutherAI/pythia-14m", help="one of the Pythias")
    parser.add_argument("--layer", type=int, default=3, help="any but the last")
    parser.add_argument("--latents", type=int, default=4096)
    parser.add_argument("--active", type=int, default=32)
    parser.add_argument("--words", type=int, default=1_600_000, help="of sparsify's pass")
    parser.add_argument("--stored", type=int, default=30_000, help="our stored tokens")
    parser.add_argument("--batch-texts", type=int, default=32, help="of sparsify")
    parser.add_argument("--rate", type=float, help="of sparsify, in place of its own choice")
    parser.add_argument("--split", choices=["test", "validation"], default="test")
    parser.add_argument("--data", type=Path, help="a folder that dictd_corpus wrote")
    parser.add_argument("--mixing", action="store_true")
    arguments = parser.parse_args()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    files = write_corpus(arguments.data or CACHE / "dictd", 12_000_000)
    train, held_out = divide(files, arguments.words, arguments.split)
    states = states_of(held_out, arguments)
    for name in MODELS:  # So that no import is timed.
        import_module(name)
    SparseAutoencoder(8, 2, epochs=1).fit(np.eye(16))
    with tempfile.TemporaryDirectory() as folder:
        compare = compare_orders if arguments.mixing else compare_times
        compare(Path(folder, "train.jsonl"), train, states, arguments)


if __name__ == "__main__":
    main()
