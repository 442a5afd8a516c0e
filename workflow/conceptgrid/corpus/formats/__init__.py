"""The readers, and the choice among them. A new one is a module and a line in `FORMATS`."""

from codecs import BOM_UTF8

from conceptgrid.corpus.files.datafile import DataFile, Format, mostly
from conceptgrid.corpus.files.textfile import check_text
from conceptgrid.corpus.formats import (
    brackets,
    ccgbank,
    columns,
    conllu,
    delimited,
    inline,
    jsonl,
    label_first,
    label_last,
    parallel,
    parquet,
    plain,
    xlsx,
)
from conceptgrid.errors import InputError, suggest

# The first to recognise a file reads it, so the formats with the surest marks come first.
FORMATS = {
    "parquet": parquet.FORMAT,
    "xlsx": xlsx.FORMAT,
    "markdown": plain.MARKDOWN,
    "parallel": parallel.FORMAT,
    "jsonl": jsonl.FORMAT,
    "conllu": conllu.FORMAT,
    "ccgbank": ccgbank.FORMAT,
    "brackets": brackets.FORMAT,
    "tsv": delimited.TSV,
    "label-first": label_first.FORMAT,
    "csv": delimited.CSV,
    "supertagged": inline.SUPERTAGGED,
    "word-tag": inline.WORD_TAG,
    "columns": columns.FORMAT,
    "label-last": label_last.FORMAT,
    "documents": plain.DOCUMENTS,
    "tokens": plain.TOKENS,
    "prose": plain.PROSE,
    "lines": plain.LINES,
}
PLAIN = (plain.TOKENS, plain.PROSE, plain.LINES)
_FOREIGN: dict[bytes | tuple[bytes, ...], str] = {
    b"%PDF": "a PDF",
    b"\xd0\xcf\x11\xe0": "an old Excel or Word file",
    b"BZh9": "a bzip2 archive",
    b"\xfd7zXZ": "an xz archive",
    (b"\x80\x04\x95", b"\x80\x05\x95"): "a Python pickle",
    (b"X\n\0\0", b"RDX3\n"): "one of R's own files",
    b"{\\rtf": "an RTF document",
}


def choose_format(file: DataFile, name: str | None = None) -> Format:
    """Return the reader that `name` asks for, or else the one that recognises the content."""
    for magic, what in _FOREIGN.items():
        if file.magic.startswith(magic):
            raise file.error(None, f"is {what}, which is not read. Save it as text or as CSV.")
    if name:
        if name not in FORMATS:
            raise InputError(f"Unknown format {name!r}. {suggest(name, FORMATS)}")
        return FORMATS[name]
    if file.magic.removeprefix(BOM_UTF8).startswith(b"#FORM") and "WebAnno" in file.sample[0]:
        raise file.error(1, "is WebAnno TSV, whose spans are not read. Export it as CoNLL.")
    for reader in FORMATS.values():
        if reader not in PLAIN and reader.recognises(file):
            return reader
    if not file.sample:
        check_text(file.path, file.encoding)
        raise file.error(None, "is empty, or starts with thousands of blank lines. Check the path.")
    # Anything can be read as plain text, so first rule out a damaged file of another format.
    for reader in FORMATS.values():
        if file.suffix in reader.suffixes:
            return reader
    if file.sample[0].startswith("version https://git-lfs"):
        raise file.error(1, "is a Git LFS pointer, not the data. Run `git lfs pull`.")
    if file.sample[0].lower().startswith(("<?xml", "<!doctype", "<html")):
        raise file.error(1, "is XML or HTML, which is not read. Save its text as text or as CSV.")
    if mostly(("\t" in line.strip() for line in file.sample), 0.4):
        raise file.error(
            None, "has tabs, but no regular columns. Set `format` to columns, tsv or lines."
        )
    return next(reader for reader in PLAIN if reader.recognises(file))
