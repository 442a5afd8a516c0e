"""Write example.conllu from example.txt: python resources/tag_example.py TUNED_MODEL_FOLDER"""

import sys
from pathlib import Path

from conceptgrid.corpus.prose.segmenting import split_words
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.tuning.tagger import Tagger


def main(folder: str) -> None:
    source = Path(__file__).with_name("example.txt")
    sentences = [split_words(line) for line in source.read_text(encoding="utf-8").splitlines()]
    tags = iter(Tagger.load(ModelSource(folder)).tag(sentences))
    lines = ["# The tags are model-labelled; see README.md in conceptgrid's resources folder."]
    for words in sentences:
        lines += [f"{n}\t{word}\t_\t_\t{next(tags)}" + "\t_" * 5 for n, word in enumerate(words, 1)]
        lines.append("")
    source.with_suffix(".conllu").write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main(sys.argv[1])
