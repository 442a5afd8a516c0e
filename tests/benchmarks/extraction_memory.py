"""Peak memory of extraction as the corpus grows: python -m tests.benchmarks.extraction_memory"""

import argparse
import random
import subprocess
import sys
import tempfile
from pathlib import Path

import yaml

from conceptgrid.study.files import bundle
from tests.benchmarks.resources import peaks


def write_text(path, words):
    """Sentences of 5 to 45 words drawn from the example text, since no corpus is as long."""
    rng, known = random.Random(0), (bundle() / "resources" / "example.txt").read_text().split()
    with path.open("w") as file:
        while words:
            length = min(words, rng.randint(5, 45))
            print(*rng.choices(known, k=length), file=file)
            words -= length


def measure(folder, model, layers, words):
    """The megabytes of the job's peak and of its stores."""
    write_text(folder / "text.txt", words)
    config = {
        "models": {"model": model},
        "tasks": {"text": {"data": "text.txt", "format": "tokens", "split": "all"}},
        "concepts": {"layers": layers},
        "compute": {"shard_words": words},
    }
    (folder / "config.yaml").write_text(yaml.safe_dump(config))
    command = [sys.executable, "-m", "conceptgrid", "run", "--until", "extract", "--cores=1"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    stored = sum(path.stat().st_size for path in folder.glob("results/activations/**/c.*"))
    return peaks(folder).query("rule == 'extract'")["peak"].item(), stored / 2**20


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("--layers", type=int, nargs="+", default=[0, 1])
    parser.add_argument("--words", type=int, nargs="+", default=[25_000, 250_000])
    arguments = parser.parse_args()
    print(f"Memory of extraction: {arguments.model}, layers {arguments.layers}")
    found = []
    for words in arguments.words:
        with tempfile.TemporaryDirectory() as folder:
            peak, stored = measure(Path(folder), arguments.model, arguments.layers, words)
        found.append(peak)
        sizes = f"{stored:8,.0f} MB stored{peak:8,} MB at the peak"
        print(f"  {words:9,} words{sizes}, {peak / found[0]:.2f} times the first")


if __name__ == "__main__":
    main()
