"""Gives a file's records as bytes for cutting it into blocks, and fetches blocks again."""

import codecs
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from xxhash import xxh3_64_hexdigest

from conceptgrid.corpus.files import textfile
from conceptgrid.corpus.files.blocks import Block, Cutting, Stretch
from conceptgrid.corpus.files.datafile import DataFile, Format
from conceptgrid.errors import InputError

MAX_RECORD_BYTES = 100_000_000
_CHUNK_BYTES = 2**20
_LINE = re.compile(rb"[^\r\n]*+(?:\r*+\n|\r)|[^\r\n]++")
_ROW_ENCODER = json.JSONEncoder(ensure_ascii=False, check_circular=False, default=str)


def content_digest(content: bytes) -> str:
    return xxh3_64_hexdigest(content)


def head_digest(file: DataFile) -> str:
    return content_digest(textfile.head_bytes(file.path))


def changed(path: Path) -> InputError:
    return InputError(f"{path} changed after this run was planned. Run again.")


def is_recoded(encoding: str) -> bool:
    """Say whether its line ends are not ASCII's, as in UTF-16. Such a file is cut as UTF-8."""
    return b"\r\n".decode(encoding, "replace") != "\r\n"


def cut_encoding(file: DataFile) -> str:
    """Return the likely encoding of the bytes that `records_of` gives."""
    return "utf-8" if is_recoded(file.head_encoding) else file.head_encoding


def split_lines(text: bytes) -> list[bytes]:
    """Return the lines with their ends, which are those that `textfile.read_lines` knows."""
    return _LINE.findall(text) if _has_bare_returns(text) else io.BytesIO(text).readlines()


def count_lines(text: bytes) -> int:
    if _has_bare_returns(text):
        return len(_LINE.findall(text))
    return text.count(b"\n") + (not text.endswith(b"\n"))


def row_bytes(row: dict[str, Any]) -> bytes:
    """Spell a row of Parquet or Arrow, in the same way however the file stores it."""
    return _ROW_ENCODER.encode(list(row.values())).encode() + b"\n"


def records_of(file: DataFile, cutting: Cutting) -> Iterator[bytes]:
    """Yield all of a text file, in the smallest pieces that its reader can read alone."""
    lines = chain.from_iterable(_line_batches(file))
    if cutting.starts is None:
        yield from lines
        return
    encoding = cut_encoding(file)
    waiting: list[bytes] = []
    done = size = 0

    def decoded() -> Iterator[str]:
        nonlocal size
        for line in lines:
            waiting.append(line)
            if (size := size + len(line)) > MAX_RECORD_BYTES:
                raise _too_long(file, done + 1)
            yield line.decode(encoding, "replace").rstrip("\r\n").removeprefix("\ufeff")

    for start in cutting.starts(decoded()):
        if start > done:
            record = b"".join(waiting[: start - done])
            del waiting[: start - done]
            done, size = start, size - len(record)
            yield record
    if waiting:
        yield b"".join(waiting)


def fetch(reader: Format, file: DataFile, blocks: Sequence[Block]) -> Iterator[Stretch]:
    """Yield the content of blocks, which must be in the file's order and as they were surveyed."""
    head = head_digest(file)
    found = _rows(reader, file, blocks) if reader.rows else _texts(file, blocks)
    for block, (content, rows) in zip(blocks, found, strict=True):
        assert block.file
        if head != block.file.head or not block.digest.startswith(content_digest(content)):
            raise changed(file.path)
        yield Stretch(block.line, block.stop == block.file.stop, block.file, content, rows)


def _texts(file: DataFile, blocks: Sequence[Block]) -> Iterator[tuple[bytes, tuple[()]]]:
    with _open(file) as stream:
        place = 0
        for block in blocks:
            if stream.seekable():  # A packed file is unpacked as far as that.
                place = stream.seek(block.start)
            while skipped := stream.read(min(_CHUNK_BYTES, block.start - place)):
                place += len(skipped)
            yield stream.read(block.stop - block.start), ()
            place = block.stop


def _rows(
    reader: Format, file: DataFile, blocks: Sequence[Block]
) -> Iterator[tuple[bytes, tuple[dict[str, Any], ...]]]:
    assert reader.rows
    rows = reader.rows(file, [range(block.start, block.stop) for block in blocks])
    for block in blocks:
        own = tuple(islice(rows, block.lines))
        yield b"".join(map(row_bytes, own)), own


def _has_bare_returns(text: bytes) -> bool:
    return b"\r" in text and text.count(b"\r") != text.count(b"\r\n")


def _line_batches(file: DataFile) -> Iterator[list[bytes]]:
    done, unfinished = 0, b""
    with _open(file) as stream:
        while chunk := stream.read(max(_CHUNK_BYTES, len(unfinished))):
            # Carriage returns at the end may belong to a line feed that has yet to come.
            text = (joined := unfinished + chunk).rstrip(b"\r")
            lines = split_lines(text)
            unfinished = b"" if text.endswith(b"\n") or not lines else lines.pop()
            unfinished += joined[len(text) :]
            done += len(lines)
            if len(unfinished) > MAX_RECORD_BYTES:
                raise _too_long(file, done + 1)
            yield lines
    yield split_lines(unfinished)


def _too_long(file: DataFile, line: int) -> InputError:
    return file.error(
        line,
        f"the record that starts here is longer than the limit of {MAX_RECORD_BYTES:,} bytes. "
        "Check that it is closed, and that the sentences or paragraphs are separated.",
    )


@contextmanager
def _open(file: DataFile) -> Iterator[IO[bytes]]:
    with textfile.open_bytes(file.path) as stream:
        if not is_recoded(file.head_encoding):
            yield stream
            return
        try:
            chunks = iter(lambda: stream.read(_CHUNK_BYTES), b"")
            yield io.BufferedReader(_Recoded(codecs.iterdecode(chunks, file.head_encoding)))
        except UnicodeError:
            textfile.check_text(file.path, file.encoding, limited=False)
            raise changed(file.path) from None


class _Recoded(io.RawIOBase):
    """Pieces of text as a stream of UTF-8."""

    def __init__(self, pieces: Iterable[str]) -> None:
        self._pieces, self._piece = iter(pieces), io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self._piece.readinto(buffer):
            return count
        self._piece = io.BytesIO(next(self._pieces, "").encode())
        return self._piece.readinto(buffer)
