"""Opens a text file however it was saved, within the limits, and gives its lines."""

import codecs
import gzip
import io
import math
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from conceptgrid.corpus.quoting import quoted
from conceptgrid.errors import InputError

MAX_BYTES = 1_000_000_000
MAX_LINE_CHARACTERS = 10_000_000
HEAD_BYTES = 2**18
_CHUNK_BYTES = 2**20
# The encodings that are read unasked, in order of preference. UTF-16 and UTF-32 need their mark.
# Nearly any bytes decode as Windows-1252, so that alone must also look like text to the library.
_MOST_CHAOS = {"utf_32": math.inf, "utf_16": math.inf, "utf_8": math.inf, "cp1252": 0.2}
# Where a piece of a longer file can be cut: neither inside a surrogate pair nor inside UTF-8.
_BETWEEN_CHARACTERS = re.compile(rb"(?<![\xd8-\xdb])(?<![\xd8-\xdb].)(?![\x80-\xbf])", re.DOTALL)


def read_lines(
    path: Path, encoding: str | None = None, warn: Callable[[str], None] | None = None
) -> Iterator[tuple[int, str]]:
    """Yield each line with its number from 1, without its line ending.

    The file may be gzipped. Only CR and LF end a line: other separators can be part of a word.
    """
    named, encoding = encoding, check_text(path, encoding)
    warn = warn if encoding == "cp1252" and not named else None
    number = 0
    with open_bytes(path) as stream:
        for line in io.TextIOWrapper(stream, encoding, newline="\n"):
            line = line.rstrip("\r\n")
            if (
                warn
                and not line.isascii()
                and (word := re.search(r"\w{0,20}[^\0-\x7f]\w{0,20}", line))
            ):
                shown = quoted(word[0])
                warn(f"is read as Windows-1252, as in {shown}. If that is wrong, set `encoding`.")
                warn = None
            # Files joined with `cat` keep their byte-order marks.
            if line[:1] == "\ufeff" and (number == 0 or line[1:2] not in ("", " ", "\t")):
                line = line[1:]
            for part in line.split("\r"):
                number += 1
                yield number, part


def head_lines(path: Path, encoding: str | None = None) -> list[str]:
    """Return the first lines, decoded leniently: enough to recognise a format without reading it
    all.
    """
    raw = head_bytes(path)
    whole = _whole_characters(raw) if len(raw) == HEAD_BYTES else raw
    try:
        text = raw.decode(encoding or _encoding_of(whole), errors="replace")
    except UnicodeError:
        text = raw.decode("utf-8", errors="replace")
    if "\0" in text:
        check_text(path, encoding)
    pieces = text.removeprefix("\ufeff").split("\n")
    lines = [line for piece in pieces for line in piece.rstrip("\r").split("\r")]
    return lines[:-1] if len(raw) == HEAD_BYTES and len(lines) > 1 else lines


def head_bytes(path: Path) -> bytes:
    with open_bytes(path) as stream:
        return stream.read(HEAD_BYTES)


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """Open the file's bytes, and unpack them if they are gzipped, whatever its name."""
    try:
        with path.open("rb") as stream:
            packed = stream.peek(2)[:2] == b"\x1f\x8b"
            yield cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if packed else stream
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. Check the path.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: the gzip file is damaged ({error}). Copy it again.") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be read ({error.strerror}). Check the path.") from None


def seekable(path: Path) -> IO[bytes]:
    """Return the unpacked bytes, for readers that jump about in a file."""
    with open_bytes(path) as stream:
        packed = isinstance(stream, gzip.GzipFile)
    return io.BytesIO(b"".join(read_chunks(path))) if packed else path.open("rb")


def read_chunks(path: Path) -> Iterator[bytes]:
    """Yield the unpacked bytes in pieces, refusing a file above the size limit."""
    with open_bytes(path) as stream:
        check_size(path, path.stat().st_size)
        size = 0
        while chunk := stream.read(_CHUNK_BYTES):
            size += len(chunk)
            check_size(path, size)
            yield chunk


def check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{path}: holds more than the limit of {MAX_BYTES:,} bytes unpacked. Use a part of it."
        )


def check_text(path: Path, encoding: str | None = None) -> str:
    """Check the whole file against the limits, and give the encoding in which all of it is text."""
    found = encoding or _encoding_of(_first_beyond_ascii(path))
    if line := _first_fault(path, found):
        problem = (
            f"not valid {encoding}" if encoding else "not clearly UTF-8, UTF-16 or Windows-1252"
        )
        raise InputError(
            f"{path}, line {line}: {problem}. Save the file as UTF-8, or set `encoding`."
        )
    return found


def _encoding_of(piece: bytes) -> str:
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


def _first_beyond_ascii(path: Path) -> bytes:
    piece = next((chunk for chunk in read_chunks(path) if not chunk.isascii()), b"")
    return _whole_characters(piece) if len(piece) == _CHUNK_BYTES else piece


def _whole_characters(piece: bytes) -> bytes:
    """Return the start of a longer file, without the character that its end may have cut."""
    ends = (end for end in range(len(piece) - 4, 0, -4) if _BETWEEN_CHARACTERS.match(piece, end))
    return piece[: next(ends, 0)]


def _first_fault(path: Path, encoding: str) -> int:
    """Return the first line that does not decode, or 0."""
    line, open_length = 1, 0
    try:
        "".encode(encoding)
        for text in codecs.iterdecode(read_chunks(path), encoding):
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
                raise InputError(
                    f"{path}, line {line}: longer than the limit of {MAX_LINE_CHARACTERS:,} "
                    "characters. Put each sentence or record on a line of its own."
                )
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
