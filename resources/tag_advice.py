"""Write advice/SUBJECT.tagged from advice/sentences.csv, with spaCy and its en_core_web_md."""

import csv
from collections import defaultdict
from pathlib import Path

import spacy


def main() -> None:
    folder, tagger = Path(__file__).with_name("advice"), spacy.load("en_core_web_md")
    lines = defaultdict(list)
    with (folder / "sentences.csv").open(encoding="utf-8", newline="") as file:
        for row in csv.DictReader(file):
            words = (f"{word.text}/{word.pos_}" for word in tagger(row["text"]))
            lines[row["subject"]].append(" ".join(words) + "\n")
    for subject, own in lines.items():
        (folder / f"{subject}.tagged").write_text("".join(own), encoding="utf-8")


if __name__ == "__main__":
    main()
