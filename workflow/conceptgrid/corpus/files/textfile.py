"""Opens a text file however it was saved, within the limits, and gives its lines."""

import codecs
import gzip
import io
import math
import os
import re
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, cast

from conceptgrid.corpus.quoting import quoted
from conceptgrid.errors import InputError

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

PACKED_SUFFIXES = (".gz", ".zst", ".zstd")
MAX_BYTES = 1_000_000_000
MAX_LINE_CHARACTERS = 10_000_000
HEAD_BYTES = 2**18
_CHUNK_BYTES = 2**20
# A frame, or one that holds only metadata, as pzstd writes first.
_ZSTD = re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18")
_ACCENTED = re.compile(r"\w{0,20}[^\0-\x7f]\w{0,20}")
# The encodings that are read unasked, in order of preference. UTF-16 and UTF-32 need their mark.
# Nearly any bytes decode as Windows-1252, so that alone must also look like text to the library.
_MOST_CHAOS = {"utf_32": math.inf, "utf_16": math.inf, "utf_8": math.inf, "cp1252": 0.2}
# Where a piece of a longer file can be cut: neither inside a surrogate pair nor inside UTF-8.
_BETWEEN_CHARACTERS = re.compile(rb"(?<![\xd8-\xdb])(?<![\xd8-\xdb].)(?![\x80-\xbf])", re.DOTALL)


def read_lines(
    path: Path, encoding: str | None = None, warn: Callable[[str], None] | None = None
) -> Iterator[tuple[int, str]]:
    """Yield each line with its number from 1, without its line ending.

    The file may be packed. Only CR and LF end a line: other separators can be part of a word.
    """
    found = check_text(path, encoding)
    warn = warn if found == "cp1252" and not encoding else None
    with open_bytes(path) as stream:
        yield from _numbered(io.TextIOWrapper(stream, found, newline="\n"), 1, warn)


def stretch_lines(
    path: Path, text: bytes, first: int, found: str, named: str | None, warn: Callable[[str], None]
) -> Iterator[tuple[int, str]]:
    """Check and yield the lines of a stretch of a file, which starts at the line `first`."""
    chunks = (text[at : at + _CHUNK_BYTES] for at in range(0, len(text), _CHUNK_BYTES))
    _check_chunks(path, chunks, found, named, first)
    lines = io.TextIOWrapper(io.BytesIO(text), found, newline="\n")
    return _numbered(lines, first, warn if found == "cp1252" and not named else None)


def unchecked_lines(path: Path, encoding: str) -> Iterator[tuple[int, str]]:
    """Yield the lines of a file of any size, decoded leniently, and read no more than is taken."""
    with open_bytes(path) as stream:
        text = io.TextIOWrapper(stream, encoding, errors="replace", newline="")
        lines = iter(partial(text.readline, MAX_LINE_CHARACTERS + 2), "")
        for number, line in _numbered(_with_whole_ends(lines), 1, None):
            if len(line) > MAX_LINE_CHARACTERS:
                raise _long_line(path, number)
            yield number, line


def _with_whole_ends(lines: Iterable[str]) -> Iterator[str]:
    """Drop the CRLF that universal newlines make a line of its own in CR CR LF."""
    before = ""
    for line in lines:
        if line != "\r\n" or not before.endswith("\r"):
            yield line
        before = line


def _numbered(
    lines: Iterable[str], first: int, warn: Callable[[str], None] | None
) -> Iterator[tuple[int, str]]:
    number = first - 1
    for line in lines:
        line = line.rstrip("\r\n")
        if warn and not line.isascii() and (word := _ACCENTED.search(line)):
            shown = quoted(word[0])
            warn(f"is read as Windows-1252, as in {shown}. If that is wrong, set `encoding`.")
            warn = None
        # Files joined with `cat` keep their byte-order marks.
        if line[:1] == "\ufeff" and (number == 0 or line[1:2] not in ("", " ", "\t")):
            line = line[1:]
        for part in line.split("\r"):
            number += 1
            yield number, part


def head_encoding(path: Path, encoding: str | None = None) -> str:
    """Return the encoding of the first lines. A later accent can still show another."""
    raw = head_bytes(path)
    whole = _whole_characters(raw) if len(raw) == HEAD_BYTES else raw
    found = encoding or encoding_of(whole)
    try:
        has_nul = "\0" in codecs.getincrementaldecoder(found)("replace").decode(raw)
    except (UnicodeError, LookupError):
        has_nul = True
    if has_nul:
        _check_chunks(path, [raw], found, encoding)
    return found


def head_lines(path: Path, encoding: str | None = None) -> list[str]:
    """Return the first lines, decoded leniently: enough to recognise a format without reading it
    all.
    """
    return decode_head(path, head_encoding(path, encoding))


def decode_head(path: Path, encoding: str) -> list[str]:
    raw = head_bytes(path)
    pieces = raw.decode(encoding, errors="replace").removeprefix("\ufeff").split("\n")
    lines = [line for piece in pieces for line in piece.rstrip("\r").split("\r")]
    return lines[:-1] if len(raw) == HEAD_BYTES and len(lines) > 1 else lines


def head_bytes(path: Path) -> bytes:
    with open_bytes(path) as stream:
        return stream.read(HEAD_BYTES)


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open the file's bytes, and unpack them if they are gzip or zstd, whatever its name."""
    packing = None
    try:
        with path.open("rb") as stream, _unpacked(stream) as unpacked:
            packing = _packing(stream)
            yield unpacked
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. Check the path.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error, zstd.ZstdError) as error:
        raise InputError(
            f"{path}: the {packing} file is damaged ({error}). Copy it again."
        ) from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None


def _packing(stream: io.BufferedReader) -> str | None:
    start = stream.peek(4)
    return "gzip" if start[:2] == b"\x1f\x8b" else "zstd" if _ZSTD.match(start) else None


def _unpacked(stream: io.BufferedReader) -> IO[bytes]:
    if (packing := _packing(stream)) == "zstd":
        window = zstd.DecompressionParameter.window_log_max
        return cast(IO[bytes], zstd.ZstdFile(stream, options={window: window.bounds()[1]}))
    return cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if packing else stream


def is_packed(path: Path) -> bool:
    with open_bytes(path) as stream:
        return not isinstance(stream, io.BufferedReader)


def packing_ratio(path: Path) -> float:
    """Estimate how many bytes each of the file's own gives, from the first few megabytes."""
    with open_bytes(path) as stream:
        size = len(stream.read(16 * _CHUNK_BYTES))
        return size / max(1, os.lseek(stream.fileno(), 0, os.SEEK_CUR))


def seekable(path: Path) -> IO[bytes]:
    """Return the unpacked bytes, for readers that jump about in a file."""
    return io.BytesIO(b"".join(read_chunks(path))) if is_packed(path) else path.open("rb")


def read_chunks(path: Path, limited: bool = True) -> Iterator[bytes]:
    """Yield the unpacked bytes in pieces, refusing a file above the size limit."""
    with open_bytes(path) as stream:
        stored, size = path.stat().st_size, 0
        while chunk := stream.read(_CHUNK_BYTES):
            size += len(chunk)
            if limited:
                check_size(path, max(stored, size))
            yield chunk


def check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{path}: holds more than the limit of {MAX_BYTES:,} bytes unpacked for a file that is "
            "read whole. Use a part of it. Concepts can stream a file with one record after "
            "another, such as JSON Lines or Parquet: set `concepts.index`."
        )


def check_text(path: Path, encoding: str | None = None, limited: bool = True) -> str:
    """Check the whole file against the limits, and give the encoding in which all of it is text."""
    found = encoding or encoding_of(_first_beyond_ascii(read_chunks(path, limited)))
    _check_chunks(path, read_chunks(path, limited), found, encoding)
    return found


def _check_chunks(
    path: Path, chunks: Iterable[bytes], found: str, named: str | None, first: int = 1
) -> None:
    if line := _first_fault(path, chunks, found, first):
        problem = f"not valid {named}" if named else "not clearly UTF-8, UTF-16 or Windows-1252"
        raise InputError(
            f"{path}, line {line}: {problem}. Save the file as UTF-8, or set `encoding`."
        )


def _long_line(path: Path, line: int) -> InputError:
    return InputError(
        f"{path}, line {line}: longer than the limit of {MAX_LINE_CHARACTERS:,} "
        "characters. Put each sentence or record on a line of its own."
    )


def encoding_of(piece: bytes) -> str:
    """Return the first of our encodings that fits a piece of a file.

    With none, UTF-8 shows the fault.
    """
    if piece.isascii():  # Most files are, and planning is spared the import.
        return "utf-8"
    from charset_normalizer import from_bytes

    # The library's limit on chaos would also pass over valid UTF-8 that holds many symbols.
    matches = from_bytes(
        piece, cp_isolation=list(_MOST_CHAOS), threshold=math.inf, preemptive_behaviour=False
    )
    fitting = {each.encoding for each in matches if each.chaos < _MOST_CHAOS[each.encoding]}
    return codecs.lookup(next(filter(fitting.__contains__, _MOST_CHAOS), "utf_8")).name


def _first_beyond_ascii(chunks: Iterable[bytes]) -> bytes:
    piece = next((chunk for chunk in chunks if not chunk.isascii()), b"")
    return _whole_characters(piece) if len(piece) == _CHUNK_BYTES else piece


def _whole_characters(piece: bytes) -> bytes:
    """Return the start of a longer file, without the character that its end may have cut."""
    ends = (end for end in range(len(piece) - 4, 0, -4) if _BETWEEN_CHARACTERS.match(piece, end))
    return piece[: next(ends, 0)]


def _first_fault(path: Path, chunks: Iterable[bytes], encoding: str, line: int) -> int:
    """Return the first line that does not decode, or 0."""
    open_length = 0
    try:
        "".encode(encoding)
        for text in codecs.iterdecode(chunks, encoding):
            if "\0" in text:
                line += text.count("\n", 0, text.index("\0"))
                raise InputError(
                    f"{path}, line {line}: holds a NUL character, so it is not text. "
                    "Save it as UTF-8, or unpack it if it is an archive. For UTF-16 without a "
                    "byte-order mark, set `encoding: utf-16-le`."
                )
            # A chunk is shorter than the limit, so only a line that spans chunks can pass it.
            ends = [at for at in (text.find("\n"), text.find("\r")) if at >= 0]
            open_length += min(ends, default=len(text))
            if open_length > MAX_LINE_CHARACTERS:
                raise _long_line(path, line)
            if ends:
                open_length = len(text) - 1 - max(text.rfind("\n"), text.rfind("\r"))
            line += text.count("\n")
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}. Use a name such as cp1251.") from None
    except UnicodeDecodeError as error:
        return line + error.object.count(b"\n", 0, error.start)
    except UnicodeError:
        return line
    return 0
