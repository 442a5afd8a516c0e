"""Cuts a data file into blocks, in one pass that parses no record.

A record's own bytes decide whether a block ends with it. So a mended, added or deleted record
changes its own block, seldom the next few, and none beyond them.
"""

import math
import re
import string
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import accumulate
from typing import Any
from zlib import crc32

import numpy as np

from conceptgrid.corpus.content import read_part
from conceptgrid.corpus.files import stretches, textfile
from conceptgrid.corpus.files.blocks import Block, Cutting, Surveyed
from conceptgrid.corpus.files.datafile import DataFile, Format
from conceptgrid.corpus.formats import parallel
from conceptgrid.corpus.jobs import READERS_VERSION
from conceptgrid.corpus.prose.segmenting import split_words
from conceptgrid.corpus.records import Notes, Sentence, Text
from conceptgrid.corpus.sources import Part, open_blocks
from conceptgrid.engine.memo import Memo
from conceptgrid.errors import InputError
from conceptgrid.fingerprint import fingerprint

# Raise it when files are cut, or their blocks are hashed, in another way.
VERSION = 1
# A block has at least this many bytes, and on average twice as many.
LEAST_BYTES = 16_000
MAX_STREAMED_BYTES = 30_000_000_000
# Equal records may never end a block by themselves.
_LONGEST = 16
_MOST_PARSED_BLOCKS = 32
_QUOTED_CELL = re.compile(rb'(?:\A|[\t\r\n]) *"')
_SPACE, _LETTER, _SIGN = range(3)
# In UTF-8, an ideograph starts with one of the bytes E3 to E9. Like a sign, it is a word.
_SIGNS = {*string.punctuation.encode(), *range(0xE3, 0xEA)}
_BYTE_KINDS = bytes(_SIGN if x in _SIGNS else _LETTER if x > 0x20 else _SPACE for x in range(256))


def survey_file(part: Part, memo: Memo) -> list[Block]:
    """Return the file's blocks in order. Together they hold all its records."""
    source, versions = part.source, []
    for path in parallel.pair(part.path) or [part.path]:
        stat = path.stat()
        versions.append((str(path.absolute()), stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
    settings = [source.format, source.labels, repr(source.text), source.group, source.encoding]
    settings += map(repr, (source.templated, source.label, part.in_class))
    key = ("blocks", VERSION, READERS_VERSION, LEAST_BYTES, versions, settings)
    return _from_json(memo.get(key, lambda: _as_json(_survey(part))))


def too_many_bytes(place: object) -> InputError:
    return InputError(
        f"{place}: holds more than the {MAX_STREAMED_BYTES:,} bytes unpacked that are the "
        "limit for an index. Give `data` fewer or smaller files."
    )


def _survey(part: Part) -> list[Block]:
    reader, file, cutting = _recognise(part)
    if cutting is None:
        return [_whole_file(part, reader)]
    if reader.rows:
        records: Iterable[bytes] = map(stretches.row_bytes, reader.rows(file, None))
    else:
        records = stretches.records_of(file, cutting)
    measured = _Measured.of(reader, file, cutting, _cut(records))
    blocks = measured.blocks
    if reader is parallel.FORMAT:
        tags = DataFile(parallel.files(file)[1], encoding=file.encoding)
        partners = _Measured.of(reader, tags, cutting, _follow(tags, measured.filled_lines)).blocks
        blocks = [
            block._replace(digest=block.digest + partner.digest, partner=partner)
            for block, partner in zip(blocks, partners, strict=True)
        ]
    # Concepts take the words of a text whether or not it has a label.
    opened = part.open(False, True) if reader.layout(file).kind == "texts" else (reader, file)
    return _with_words(blocks, *opened)


def _recognise(part: Part) -> tuple[Format, DataFile, Cutting | None]:
    """Find how the file is read. Labels that are unclear stop only those who need them."""

    def recognise(needs_labels: bool) -> tuple[Format, DataFile, Cutting | None]:
        reader, file = part.open(needs_labels, streamed=True)
        reader.layout(file)
        return reader, file, reader.cutting(file)

    with suppress(InputError):
        return recognise(True)
    return recognise(False)


def _whole_file(part: Part, reader: Format) -> Block:
    digest, size = part.whole_digest(reader), part.path.stat().st_size
    records, words = 0, 0
    try:
        for record in part.read(Notes(), needs_labels=False):
            records, words = records + 1, words + count_words(record)
    except InputError:  # It is for the job that reads the file to report that.
        words = max(words, size // 6)
    return Block(0, size, 1, records, max(1, words), digest)


def _cut(records: Iterable[bytes]) -> Iterator[bytes]:
    """Join records into blocks. Past the least size, each byte is as likely to end one."""
    least, chance = LEAST_BYTES, 2**32 // LEAST_BYTES
    finished, waiting, size = b"", [], 0
    for record in records:
        waiting.append(record)
        size += len(record)
        if size >= least and (crc32(record) < chance * len(record) or size > _LONGEST * least):
            if finished:
                yield finished
            finished, waiting, size = b"".join(waiting), [], 0
    # A short rest joins the block before it.
    rest = b"".join(waiting)
    yield from filter(None, [finished, rest] if size >= least else [finished + rest])


def _follow(file: DataFile, counts: list[int]) -> Iterator[bytes]:
    """Cut a parallel file into blocks with these numbers of sentences. The last takes the rest."""
    lines, encoding = stretches.records_of(file, Cutting()), stretches.cut_encoding(file)
    for number, count in enumerate(counts, 1):
        taken, size = [], 0
        while (count > 0 or number == len(counts)) and (line := next(lines, b"")):
            taken.append(line)
            count -= _is_filled(encoding, line)
            if (size := size + len(line)) > stretches.MAX_RECORD_BYTES:
                raise file.error(None, "is far longer than its words. Give each word one tag.")
        yield b"".join(taken)


def _is_filled(encoding: str, line: bytes) -> bool:
    return bool(line.decode(encoding, "replace").removeprefix("\ufeff").strip())


@dataclass(frozen=True)
class _Measured:
    blocks: list[Block]
    """In place of their words, they have counts that are about proportional to those."""
    filled_lines: list[int]
    """For each block of a parallel file, how many sentences it has."""

    @classmethod
    def of(
        cls, reader: Format, file: DataFile, cutting: Cutting, contents: Iterable[bytes]
    ) -> "_Measured":
        blocks, filled, traits = [], [], []
        start, line, size = 0, 1, 0
        has_utf_8, other = False, b""
        for content in contents:
            if (size := size + len(content)) > MAX_STREAMED_BYTES:
                raise too_many_bytes(file.path)
            lines = stretches.count_lines(content)
            stop = start + (lines if reader.rows else len(content))
            digest = stretches.content_digest(content)
            blocks.append(Block(start, stop, line, lines, _count_pieces(content), digest))
            start, line = stop, line + lines
            is_ascii = content.isascii()
            traits.append((is_ascii, cutting.quoted and bool(_QUOTED_CELL.search(content))))
            if not (is_ascii or has_utf_8):
                has_utf_8, other = _has_utf_8(content), other or content
            if reader is parallel.FORMAT:
                is_filled = partial(_is_filled, stretches.cut_encoding(file))
                filled.append(sum(map(is_filled, stretches.split_lines(content))))
        if reader.rows or stretches.is_recoded(file.head_encoding):
            encoding = "utf-8"
        else:  # One damaged row must not make a file of UTF-8 pass for Windows-1252.
            encoding = file.encoding or ("utf-8" if has_utf_8 else textfile.encoding_of(other))
        surveyed = Surveyed(start, stretches.head_digest(file), encoding, cutting.quoted)
        # The encoding and the quoting count only in the blocks where they make a difference.
        endings = {
            (is_ascii, quoted): fingerprint(
                reader.title, cutting.settings, "" if is_ascii else encoding, quoted
            )[:8]
            for is_ascii, quoted in set(traits)
        }
        blocks = [
            block._replace(digest=block.digest + endings[own], file=surveyed)
            for block, own in zip(blocks, traits, strict=True)
        ]
        return cls(blocks, filled)


def _has_utf_8(content: bytes) -> bool:
    """Say whether more of its characters beyond ASCII are valid UTF-8 than not."""
    valid, every = content.decode(errors="ignore"), content.decode(errors="replace")
    return len(valid) - len(valid.encode("ascii", "ignore")) > len(every) - len(valid)


def _count_pieces(content: bytes) -> int:
    """Count the signs and the runs of letters, markup included."""
    kinds = np.frombuffer(content.translate(_BYTE_KINDS), np.uint8)
    letters = kinds == _LETTER
    return int(np.count_nonzero(kinds == _SIGN) + np.count_nonzero(letters[1:] > letters[:-1])) + 1


def count_words(record: Sentence | Text) -> int:
    return len(split_words(read_part(record.content)) if isinstance(record, Text) else record.words)


def _with_words(blocks: list[Block], reader: Format, file: DataFile) -> list[Block]:
    """Scale the blocks' counts to the words that the reader finds in a few of them."""
    count = min(_MOST_PARSED_BLOCKS, math.ceil(math.sqrt(len(blocks)) / 2))
    parsed = [blocks[(2 * number + 1) * len(blocks) // (2 * count)] for number in range(count)]
    words = pieces = 0
    for block, own in zip(parsed, open_blocks(reader, file, parsed), strict=True):
        with suppress(InputError):  # It is for the job that reads the block to report that.
            words += sum(map(count_words, reader.read(own)))
            pieces += block.words
    scale = words / pieces if words else 1
    return [block._replace(words=max(1, round(scale * block.words))) for block in blocks]


def _as_json(blocks: list[Block]) -> dict[str, Any]:
    """Store each field as one string, since there can be hundreds of thousands of blocks."""
    fields: dict[str, list[Any]] = {
        "stops": [each.stop for each in blocks],
        "lines": [each.lines for each in blocks],
        "words": [each.words for each in blocks],
        "digests": [each.digest for each in blocks],
    }
    stored: dict[str, Any] = {name: " ".join(map(str, own)) for name, own in fields.items()}
    partners = [each.partner for each in blocks if each.partner]
    return stored | {"file": blocks and blocks[0].file, "partners": partners and _as_json(partners)}


def _from_json(stored: dict[str, Any]) -> list[Block]:
    stops, lines, words = ([*map(int, stored[x].split())] for x in ("stops", "lines", "words"))
    file = Surveyed(*stored["file"]) if stored["file"] else None
    partners = _from_json(stored["partners"]) if stored["partners"] else [None] * len(stops)
    firsts, digests = accumulate(lines, initial=1), stored["digests"].split()
    files = [file] * len(stops)
    return [*map(Block, [0, *stops], stops, firsts, lines, words, digests, files, partners)]
