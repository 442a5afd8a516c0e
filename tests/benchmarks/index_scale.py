"""Memory, disk and `plan` as an index grows: python -m tests.benchmarks.index_scale FOLDER

It indexes each number of words with the real command, in a folder of its own, and prints how the
peak of each kind of process grew. The text is that of dictd_corpus.py.
"""

import argparse
from contextlib import chdir
from pathlib import Path

import pandas as pd

from conceptgrid.concepts.index.shard_job import key_of
from conceptgrid.concepts.index.stored_shard import StoredShard, codes_file
from conceptgrid.study.disk.space import size_of
from tests.benchmarks.dictd_corpus import FILE_WORDS, write_corpus
from tests.benchmarks.measured_run import measured_run

SMALL = "EleutherAI/pythia-14m"


def tiny_model(folder):
    """Save one block of width 32 with random weights, and a real tokenizer."""
    import torch
    from transformers import AutoModel, AutoTokenizer, GPT2Config

    if not folder.exists():
        tokenizer = AutoTokenizer.from_pretrained(SMALL)
        torch.manual_seed(0)
        shape = {"n_embd": 32, "n_head": 1, "n_layer": 1, "bos_token_id": 0, "eos_token_id": 0}
        AutoModel.from_config(GPT2Config(vocab_size=len(tokenizer), **shape)).save_pretrained(
            folder
        )
        tokenizer.save_pretrained(folder)
    return str(folder)


def print_sizes(planned):
    shards = [StoredShard(job.output) for job in planned.concepts.cells[0].shards]
    rows = sum(map(len, shards))
    print(f"{sum(each.about['words'] for each in shards):,} words, {rows:,} rows")
    for name in ("rows", "passages"):
        size = sum(size_of(each.folder / f"{name}.parquet") for each in shards)
        print(f"  {name}: {size / rows:.2f} bytes a row")
    for cell in {cell.profile.name: cell for cell in planned.concepts.cells}.values():
        key = key_of(cell.profile)
        entries = sum(len(each.entries(key).unit) for each in shards)
        size = sum(size_of(each.folder / codes_file(key)) for each in shards)
        print(f"  codes of {cell.columns['algorithm']}: {size / entries:.2f} bytes an active unit")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--words", type=int, nargs="+", default=[1_000_000, 10_000_000])
    parser.add_argument("--model", default=SMALL, help="or `tiny`")
    parser.add_argument("--layer", default="50%")
    parser.add_argument("--unit", default="token")
    parser.add_argument("--latents", type=int, default=2048, help="0 for no autoencoder")
    arguments = parser.parse_args()
    folder = arguments.folder.resolve()
    files = write_corpus(folder / "text", max(arguments.words))
    model = tiny_model(folder / "tiny") if arguments.model == "tiny" else arguments.model
    latents = [{"name": "sae", "clusters": arguments.latents}] if arguments.latents else []
    concepts = {"layers": arguments.layer, "unit": arguments.unit, "words": 100_000, "index": True}
    peaks = {}
    for words in arguments.words:
        print(f"\n{arguments.model}, {words:,} words")
        data = [str(file) for file in files[: words // FILE_WORDS]]
        config = {
            "models": {"model": model},
            "tasks": {"text": {"data": data, "text": "text"}},
            "concepts": concepts | {"algorithms": ["kmeans", *latents]},
        }
        study = folder / f"{Path(model).name}-{words}"
        planned, rules = measured_run(study, config)
        peaks[words] = rules["peak_mb"]
        with chdir(study):
            print_sizes(planned)
    if len(peaks) > 1:
        table = pd.DataFrame(peaks).round()
        table["growth"] = (table.iloc[:, -1] / table.iloc[:, 0]).round(2)
        print("\nPeak MB", table.to_string(), sep="\n")


if __name__ == "__main__":
    main()
