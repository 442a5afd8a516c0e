"""A user who leaves files all over results/, and gives random commands between config edits."""

import os
import random
from pathlib import Path

EDITS = [
    {"concepts": {"clusters": [5]}},
    {"concepts": {"layers": [1]}},
    {"concepts": {"variants": ["base"], "thetas": [0.5]}},
    {"tuning": {"epochs": 1}},
    {"report": {"paper": True}},
    {"report": {"paper": False, "explorer": False}},
    {"probes": {"layers": [1]}},
    {"study": "named"},
]
COMMANDS = [
    ["run"],
    ["run", "results/tables/probes.tsv", "--config", "study="],
    ["run", "--forcerun", "align", "probe_fit"],
    ["run", "--only", "variant=base"],
    ["run", "--config", "seeds=[3]"],
    ["run", "download"],
    ["clean", "--yes"],
    ["clean", "--yes", "--forget"],
]
# Names like those that conceptgrid gives, and those of its own tables.
NAMES = [".notes", "notes.md", ".git/HEAD", "layers-3.npz", f"old-{'0' * 16}/config.json"]
NAMES += ["costs.tsv", "README.md", "outdated/probes.tsv", "paper/README.md", "best/notes.txt"]


def scatter(results, rng, count):
    """Add files, and add to some reports and logs. Returns what is now in each."""
    visible = [p for p in sorted(results.rglob("*")) if not _is_private(p.relative_to(results))]
    folders = [results, *filter(Path.is_dir, visible)]
    edited = [p for p in visible if p.suffix in (".tsv", ".md", ".html", ".log") and p.is_file()]
    marks = []
    for _ in range(count):
        path = rng.choice(edited) if rng.random() < 0.3 else rng.choice(folders) / rng.choice(NAMES)
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.write(f"\nmine {rng.random()}\n".encode())
        marks.append(path.read_bytes())
    return marks


def _is_private(path):
    return any(part.startswith(".") or part == "kept" for part in path.parts)


def lost(results, marks):
    """Those that no file under `results` starts with."""
    files = (Path(top, name) for top, _, names in os.walk(results) for name in names)
    theirs = [data for data in map(Path.read_bytes, files) if b"\nmine 0." in data]
    return [mark[-30:] for mark in marks if not any(data.startswith(mark) for data in theirs)]


def play(project, seed, commands):
    """After each command, every byte that the user wrote must still be there."""
    rng, results, marks = random.Random(seed), project.folder / "results", []
    for command in commands:
        marks += scatter(results, rng, 60)
        if command[0] == "run":
            project.configure(**rng.choice(EDITS))
        project.command(*command)
        assert not lost(results, marks), (seed, command)
    return len(marks)
