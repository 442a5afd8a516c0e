"""Real text in any amount: python -m tests.benchmarks.dictd_corpus FOLDER WORDS

It writes the entries of the dictionaries in /usr/share/dictd as JSON Lines files of a million words
each. Debian's dict-gcide, dict-wn, dict-foldoc and dict-jargon give the first 12 million words, and
its dict-freedict-* packages give more.
"""

import gzip
import json
import re
import sys
from itertools import count
from pathlib import Path

from conceptgrid.corpus.prose.segmenting import split_words

DICTD, FIRST = Path("/usr/share/dictd"), ("gcide", "wn", "foldoc", "jargon")
FILE_WORDS = 1_000_000
# Short entries are joined until a text has this many characters.
TEXT_CHARACTERS = 400
MARKUP = re.compile(r"\\[^\\\n]*\\|\[(?:1913 Webster|WordNet 1.5|PJC)[^\]]*\]|[{}]")


def texts():
    files = sorted(DICTD.glob("*.dict.dz"))
    for path in [*(DICTD / f"{name}.dict.dz" for name in FIRST), *files]:
        if path in files:
            files.remove(path)
            yield from _joined_entries(path)


def _joined_entries(path):
    lines, size = [], 0
    with gzip.open(path, "rt", encoding="utf-8", errors="replace") as file:
        for line in file:
            if line[0].isalpha() and size >= TEXT_CHARACTERS:
                yield " ".join(MARKUP.sub("", "".join(lines)).split())
                lines, size = [], 0
            lines.append(line)
            size += len(line.strip())


def write_corpus(folder, words):
    """Write the first `words` words, unless the folder has them, and return the files."""
    folder, source = Path(folder), texts()
    files = [folder / f"part-{n:03}.jsonl" for n in range(-(-words // FILE_WORDS))]
    if all(map(Path.exists, files)):
        return files
    folder.mkdir(parents=True, exist_ok=True)
    for number, path in zip(count(), files):
        left = min(FILE_WORDS, words - number * FILE_WORDS)
        with path.open("w", encoding="utf-8") as file:
            while left > 0:
                if (text := next(source, None)) is None:
                    path.unlink()
                    sys.exit(f"{DICTD} has only {number} million words. Install more dictionaries.")
                file.write(json.dumps({"text": text}, ensure_ascii=False) + "\n")
                left -= len(split_words(text))
    return files


if __name__ == "__main__":
    write_corpus(sys.argv[1], int(sys.argv[2]))
