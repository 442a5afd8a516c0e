"""Opens a text file however it was saved, within the limits, and gives its lines."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from conceptgrid.errors import InputError

MAX_BYTES = 1_000_000_000
MAX_LINE_CHARACTERS = 10_000_000
HEAD_BYTES = 2**18
_CHUNK_BYTES = 2**20
# What other single-byte and East Asian encodings look like when read as Windows-1252.
_NOT_WESTERN = re.compile(r"[À-ÿ]{4}|[^\W\d_][\x80-ÿ]{5}|[a-z][ŽŠŒŸˆ˜‡†‰ƒ³¹¶±¿¾][a-z]")


def read_lines(path: Path, encoding: str | None = None) -> Iterator[tuple[int, str]]:
    """Each line with its number from 1, without its line ending.

    The file may be gzipped. Only CR and LF end a line: other separators can be part of a word.
    """
    encoding = check_text(path, encoding)
    number = 0
    with open_bytes(path) as stream:
        for line in io.TextIOWrapper(stream, encoding, newline="\n"):
            line = line.rstrip("\r\n")
            # Files joined with `cat` keep their byte-order marks.
            if line[:1] == "\ufeff" and (number == 0 or line[1:2] not in ("", " ", "\t")):
                line = line[1:]
            for part in line.split("\r"):
                number += 1
                yield number, part


def head_lines(path: Path, encoding: str | None = None) -> list[str]:
    """The first lines, decoded leniently: enough to recognise a format without reading it all."""
    raw = head_bytes(path)
    try:
        text = raw.decode(encoding or _marked_encoding(raw) or "utf-8", errors="replace")
    except UnicodeError:
        text = raw.decode("utf-8", errors="replace")
    pieces = text.removeprefix("\ufeff").split("\n")
    lines = [line for piece in pieces for line in piece.rstrip("\r").split("\r")]
    return lines[:-1] if len(raw) == HEAD_BYTES and len(lines) > 1 else lines


def head_bytes(path: Path) -> bytes:
    with open_bytes(path) as stream:
        return stream.read(HEAD_BYTES)


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    """The file's bytes, unpacked if they are gzipped, whatever its name."""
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
    """The unpacked bytes, for readers that jump about in a file."""
    with open_bytes(path) as stream:
        packed = isinstance(stream, gzip.GzipFile)
    return io.BytesIO(b"".join(read_chunks(path))) if packed else path.open("rb")


def read_chunks(path: Path) -> Iterator[bytes]:
    """The unpacked bytes in pieces, refusing a file above the size limit."""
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
    """Check the whole file against the limits, and give the encoding in which all of it is text.

    The order is fixed: a mark, UTF-8, Windows-1252. Libraries that guess by statistics misread
    short files and tables of tags, even valid UTF-8.
    """
    encoding = encoding or _marked_encoding(head_bytes(path))
    line, after_accents = _first_fault(path, encoding or "utf-8")
    if not line:
        return encoding or "utf-8"
    if encoding or after_accents:
        problem = f"not valid {encoding or 'UTF-8, unlike the rest'}"
    elif not _first_fault(path, "cp1252")[0] and _looks_western(path):
        return "cp1252"
    else:
        problem = "neither UTF-8 nor Windows-1252"
    raise InputError(f"{path}, line {line}: {problem}. Save the file as UTF-8, or set `encoding`.")


def _first_fault(path: Path, encoding: str) -> tuple[int, bool]:
    """The first line that does not decode, or 0, and whether more than ASCII came before it."""
    line, open_length, accents = 1, 0, False
    try:
        "".encode(encoding)
        for text in codecs.iterdecode(read_chunks(path), encoding):
            if "\0" in text:
                line += text.count("\n", 0, text.index("\0"))
                raise InputError(
                    f"{path}, line {line}: holds a NUL character, so it is not text. "
                    "Save it as UTF-8 text, or unpack it if it is an archive."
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
            accents = accents or not text.isascii()
    except LookupError:
        raise InputError(f"Unknown encoding {encoding!r}. Use a name such as cp1251.") from None
    except UnicodeDecodeError as error:
        before = error.object[: error.start]
        return line + before.count(b"\n"), accents or not before.isascii()
    except UnicodeError:
        return line, accents
    return 0, accents


def _marked_encoding(head: bytes) -> str | None:
    """The encoding that a byte-order mark or UTF-16's pattern of zeros gives away."""
    for encoding in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8"):
        if head.startswith("\ufeff".encode(encoding)):
            return encoding
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > max(len(head) / 20, 10 * min(even, odd), 1):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _looks_western(path: Path) -> bool:
    """Nearly any bytes decode as Windows-1252, so also ask whether the result looks like text."""
    accented = odd = 0
    for text in codecs.iterdecode(read_chunks(path), "cp1252"):
        accented += len(text) - len(text.encode("ascii", errors="ignore"))
        # The second are the marks of UTF-8: a file that mixes the two.
        odd += len(_NOT_WESTERN.findall(text)) + 20 * len(re.findall("Ã[¡-¿]|â€", text))
    return odd * 20 < accented
