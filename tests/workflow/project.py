"""A user's folder with a tiny model and a small corpus, run through the real command."""

import os
import random
import shutil
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import yaml
from typer.testing import CliRunner

from conceptgrid.cli import app
from conceptgrid.study.files import load_config
from conceptgrid.study.plan import Plan
from tests.probes.texts import cat_sentences
from tests.tiny_models import save_tiny_model
from tests.workflow import forked

# Enough types for each tag that a concept can be eligible.
LEXICON = {
    "DET": "the a this that every some each no",
    "ADJ": "small old long short red quiet warm grey",
    "NOUN": "cat dog mat door kitten tree book letters birds",
    "VERB": "sat slept purrs sing reads writes sees likes",
}
CONFIG = {
    "models": {"tiny": "bert"},
    "tasks": {"pos": {"data": "corpus.conllu", "labels": "upos"}},
    "tuning": {"epochs": 2, "learning_rate": 0.01, "batch_pieces": 64},
    "changes": False,
    "concepts": {
        "variants": ["base", "tuned"],
        "layers": [-1],
        "algorithms": ["kmeans"],
        "clusters": [6],
        "held_out": False,  # Its jobs would double the time of every test.
    },
    "report": {"paper": False},
}
PROBES = {
    "tasks": ["cat"],
    "layers": [-1],
    "features": ["mean"],
    "classifiers": ["logistic"],
    "baselines": ["majority"],
}


def tagged_sentences(count=150, seed=0):
    rng = random.Random(seed)
    return [
        [(rng.choice(LEXICON[tag].split()), tag) for tag in rng.choices(list(LEXICON), k=length)]
        for length in rng.choices(range(3, 12), k=count)
    ]


def conllu(sentences):
    return "".join(
        "".join(f"{n}\t{word}\t_\t{tag}\t_\t_\t_\t_\t_\t_\n" for n, (word, tag) in enumerate(s, 1))
        + "\n"
        for s in sentences
    )


def command(*arguments):
    """What `conceptgrid ARGUMENTS` prints, in this process and its folder."""
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


@dataclass
class Project:
    folder: Path

    @classmethod
    def create(cls, folder):
        save_tiny_model("bert", folder / "bert")
        (folder / "corpus.conllu").write_text(conllu(tagged_sentences()))
        (folder / "config.yaml").write_text(yaml.safe_dump(CONFIG))
        return cls(folder)

    def copy(self, folder):
        return Project(Path(shutil.copytree(self.folder, folder, symlinks=True)))

    def configure(self, **sections):
        """Update the config: a mapping's keys go into its section, another value replaces it."""
        path = self.folder / "config.yaml"
        config = yaml.safe_load(path.read_text())
        for key, value in sections.items():
            config[key] = config.get(key, {}) | value if isinstance(value, dict) else value
        path.write_text(yaml.safe_dump(config, sort_keys=False))

    def command(self, *arguments, ok=True):
        """Run `conceptgrid ARGUMENTS`, check how it ends, and return all that it printed."""
        status, printed = forked.command(arguments, self.folder, os.environ)
        assert (status == 0) == ok, printed
        return printed

    def run(self, *arguments, ok=True):
        return self.command("run", *arguments, "--cores", "1", ok=ok)

    def ran(self, *arguments):
        """Run, and count by rule the jobs that really ran. Each writes a benchmark."""
        before = self.files()
        self.run(*arguments)
        new = (path for path, time in self.files().items() if before.get(path) != time)
        return Counter(path.parts[2] for path in new if path.parts[1] == "benchmarks")

    def add_probes(self):
        (self.folder / "texts.txt").write_text("\n".join(cat_sentences(120)) + "\n")
        self.configure(tasks={"cat": {"data": "texts.txt", "contains": ["cat"]}}, probes=PROBES)
        return self

    def plan(self):
        """The plan, for a test that runs a job in its own process, from inside the folder."""
        return Plan(load_config([self.folder / "config.yaml"], {}), real=True)

    def table(self, name, study=""):
        return pd.read_csv(self.folder / "results" / study / "tables" / name, sep="\t")

    def files(self):
        """When each result was last written."""
        found = (self.folder / "results").rglob("*")
        return {
            path.relative_to(self.folder): path.stat().st_mtime_ns
            for path in found
            if path.is_file() and ".memo" not in path.parts
        }
