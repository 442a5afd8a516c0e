"""Blocks that are read one by one give what the whole file gives, and change one at a time."""

import gzip
import json
import random
import textwrap
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pyarrow import feather

from conceptgrid.corpus.config import Task
from conceptgrid.corpus.files import stretches, textfile
from conceptgrid.corpus.files.textfile import zstd
from conceptgrid.corpus.formats import jsonl
from conceptgrid.corpus.records import Notes, Sentence, Text
from conceptgrid.corpus.sources import parts
from conceptgrid.corpus.streaming import listing, survey
from conceptgrid.engine import memo
from conceptgrid.errors import InputError
from tests.corpus.writers import WORD_WRITERS, WRITERS, table

VOCABULARY = [
    "the",
    "a",
    "cat",
    "dog",
    "café",
    "sat",
    "ran",
    "on",
    "under",
    "old",
    "quiet",
    "river",
    "stone",
    "bread",
    "sang",
    "we",
    "they",
]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(survey, "LEAST_BYTES", 300)
    monkeypatch.setattr(stretches, "_CHUNK_BYTES", 1000)
    monkeypatch.setattr(memo, "_unwritten", {})


def word_lists(count=150, seed=0):
    rng = random.Random(seed)
    return [rng.choices(VOCABULARY, k=rng.randint(4, 12)) for _ in range(count)]


def sentences(count=150):
    return [f"{' '.join(words).capitalize()}." for words in word_lists(count)]


def tagged():
    return [
        Sentence(tuple(words), tuple(("NN", "VB", "DT")[len(word) % 3] for word in words))
        for words in word_lists()
    ]


def labelled(count=150):
    return [Text(text, str(len(text) % 2)) for text in sentences(count)]


def json_lines(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def paragraphs():
    own = sentences(300)
    return [" ".join(own[at : at + 3]) for at in range(0, len(own), 3)]


def wrapped():
    return "\n\n".join(textwrap.fill(each, 50) for each in paragraphs()) + "\n"


def rows_of_words(row):
    return "".join(
        row.format(s=s, n=n, word=word, tag=tag, opening=s if n == 1 else "") + "\n"
        for s, each in enumerate(tagged(), 1)
        for n, (word, tag) in enumerate(zip(each.words, each.tags, strict=True), 1)
    )


def markdown():
    forms = ["# {}", "{}", "```\n{0}\n\n{0}\n```", "- {0}\n\n  {0}", "<!--\n\n{}\n\n-->", "> {}"]
    blocks = (forms[n % len(forms)].format(text) for n, text in enumerate(sentences()))
    return "---\ntitle: Cats\n---\n" + "\n\n".join(blocks)


def chats():
    rows = [{"messages": [{"role": "user", "content": text}]} for text in sentences(600)]
    return json_lines(rows[:550] + [row | {"system": "Be brief."} for row in rows[550:]])


LICENCE = "The licence says much.\n\n" * 60
QUOTED = [(f'{t.text}\n"Total", she said\n\n{t.text}', t.label) for t in labelled()]
TOTALS = [(x, t.text, t.label) for t in labelled() for x in ["Total"]]
FILES = {
    name: write(tagged() if name in WORD_WRITERS else labelled())
    for name, (_, write) in WRITERS.items()
} | {
    "lines": "\n".join(sentences()),
    "tokens": "\n".join(f"{' '.join(words)} ." for words in word_lists()),
    "paragraphs": "\n".join(paragraphs()).replace(" the cat ", "\nthe cat "),
    "wrapped": wrapped(),
    "book": f"{LICENCE}*** START OF THE PROJECT GUTENBERG\n{wrapped()}"
    f"*** END OF THE PROJECT GUTENBERG\n{LICENCE}",
    "notes.md": markdown(),
    "label-last": "".join(f"{t.text}@{('bad', 'good')[int(t.label)]}\n" for t in labelled()),
    "quoted line breaks": "A title\n\n" + table([("text", "label"), *QUOTED]),
    "quoted tabs": table([("text", "label"), *QUOTED], "\t"),
    "totals": table([("kind", "text", "label"), *TOTALS]),
    "R": '"text" "label"\n'
    + "".join(f'"{n}" "\\"{t.text}\n\\"" {t.label}\n' for n, t in enumerate(labelled(), 1)),
    "vertical word-tag": WRITERS["space columns"][1](tagged()).replace(" ", "/"),
    "counted words": rows_of_words("{n}\t{word}\t{tag}"),
    "counted sentences": rows_of_words("{s}\t{word}\t{tag}"),
    "marked once": "sentence_id,word,tag\n" + rows_of_words("{opening},{word},{tag}"),
    "words between blank rows": "word,tag\n"
    + WRITERS["tab columns"][1](tagged()).replace("\t", ","),
    "late quotes": WRITERS["tab columns"][1](tagged() * 2) + '""""\tNN\n',
    "tall trees": WRITERS["brackets"][1](tagged()).replace(") (", ")\n("),
    "conllu without gaps": WRITERS["conllu"][1](tagged()).replace("\n\n", "\n"),
    "late system prompts": chats(),
}
SAVED = {
    "CRLF": lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
    "CRLF twice over": lambda text: text.replace("\n", "\r\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.encode("utf-16"),
    "Windows-1252": lambda text: text.encode("cp1252"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "zstd": lambda text: zstd.compress(text.encode("utf-16")),
}


def part_of(path, content=None, **settings):
    if content is not None:
        Path(path).write_bytes(content.encode() if isinstance(content, str) else content)
    return parts(Task(data=str(path), **settings).all_sources[0])[0]


def blocks_of(part):
    return survey.survey_file(part, memo.Memo(write=False))


def digests(part):
    return [block.digest for block in blocks_of(part)]


def read(part, blocks=None, notes=None):
    own = part if blocks is None else replace(part, blocks=tuple(blocks))
    return [(each, each.content) for each in own.read(Notes() if notes is None else notes)]


def check_blocks(part, least=5):
    blocks, notes, own_notes = blocks_of(part), Notes(), Notes()
    whole = read(part, notes=notes)
    assert len(blocks) >= least and whole
    assert read(part, blocks, own_notes) == whole
    assert +own_notes == +notes
    some = blocks[len(blocks) // 2 :: len(blocks) // 3 + 1]
    assert read(part, some) == [record for block in some for record in read(part, [block])]
    words = sum(survey.count_words(record) for record, _ in whole)
    return sum(block.words for block in blocks) / words


@pytest.mark.parametrize("name", FILES)
def test_the_blocks_of_each_format_give_the_whole_file(name):
    settings = {"paragraphs": {"format": "prose"}, "totals": {"text": "text"}}.get(name, {})
    ratio = check_blocks(part_of(name, FILES[name], **settings))
    assert 0.9 < ratio < 1.1 or name in ("book", "notes.md", "late system prompts")


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("name", ["jsonl texts", "quoted line breaks", "tab columns"])
def test_so_do_those_of_each_way_of_saving(name, how):
    check_blocks(part_of("data", SAVED[how](FILES[name])))


def test_parallel_files_are_cut_at_the_same_sentences():
    tags = "\n".join(" ".join(each.tags) for each in tagged())
    Path("a.label.zst").write_bytes(zstd.compress(tags.encode()))
    part = part_of("a.word", "\n\n".join(" ".join(each.words) for each in tagged()))
    check_blocks(part)
    before = blocks_of(part)
    Path("a.label.zst").write_text(f"{tags} NN")
    assert len(set(digests(part)) - {block.digest for block in before}) == 1
    with pytest.raises(InputError, match=r"a\.word, line 299: .*a\.label\.zst, line 150"):
        read(part, blocks_of(part)[-1:])


def write_stream(rows, path):
    with pa.ipc.new_stream(path, rows.schema) as stream:
        stream.write_table(rows, 70)


def test_tables_have_the_same_blocks_however_they_are_stored():
    texts = labelled(1200)
    names = {"info": {"features": {"label": {"names": ["bad", "good"]}}}}
    columns = {"text": [t.text for t in texts], "label": [int(t.label) for t in texts]}
    rows = pa.table(
        columns | {"image": [b"\xff"] * 1200}, metadata={"huggingface": json.dumps(names)}
    )
    pq.write_table(rows, "one", compression="zstd")
    pq.write_table(rows, "many", row_group_size=7)
    feather.write_feather(rows, "feather", chunksize=700)
    write_stream(rows, "stream")
    for name in ("one", "many", "feather", "stream"):
        assert 0.9 < check_blocks(part_of(name)) < 1.1
        assert digests(part_of(name)) == digests(part_of("one"))
    assert read(part_of("one"), blocks_of(part_of("one"))[-1:])[0][0].label in ("bad", "good")


def test_a_bad_row_of_a_table_has_its_own_number():
    rows = [{"tokens": ["a", "cat"], "tags": ["DT", f"N{n % 97}"]} for n in range(900)]
    rows[800]["tags"] = ["DT"]
    pq.write_table(pa.Table.from_pylist(rows), "data")
    with pytest.raises(InputError, match="data, row 801: 2 words, but 1 tags"):
        read(part_of("data"), blocks_of(part_of("data"))[3:])


@pytest.mark.parametrize(
    ("name", "content", "settings"),
    [
        ("a.json", json.dumps([{"text": text} for text in sentences()], indent=1), {}),
        ("a.json", json.dumps({"text": sentences()}), {}),
        ("a.txt", wrapped(), {"format": "documents"}),
        ("a.md", f"[A cat][c]\n\n{wrapped()}\n[c]: cats.html\n", {}),
    ],
    ids=["array", "columns", "document", "links"],
)
def test_a_file_that_cannot_be_cut_is_one_block(name, content, settings, monkeypatch):
    part = part_of(name, content, **settings)
    blocks = blocks_of(part)
    assert check_blocks(part, least=1) == 1 and len(blocks) == 1
    Path(name).write_text(content.replace("cat", "rat"))
    with pytest.raises(InputError, match=f"{name} changed after"):
        read(part, blocks)
    monkeypatch.setattr(textfile, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="limit of 1,000 bytes"):
        blocks_of(part_of(name, content, **settings))


def test_digests_follow_the_reading_but_not_the_place_or_the_packing():
    text = FILES["csv"]
    plain = digests(part_of("a.csv", text))
    assert digests(part_of("b.csv.zst", zstd.compress(text.encode()))) == plain
    assert not {*digests(part_of("c.csv", text.replace("text", "body", 1)))} & {*plain}
    assert not {*digests(part_of("a.csv", format="lines"))} & {*plain}
    longer = text.replace("\n", "\nA new row.,1\n", 1)
    assert len({*plain} - {*digests(part_of("d.csv", longer))}) <= 2


def test_a_deleted_row_mostly_changes_only_its_own_block(monkeypatch):
    monkeypatch.setattr(survey, "LEAST_BYTES", 2000)
    lines = [f"{text}\n".encode() for text in sentences(3000)]
    before = {*survey._cut(lines)}
    assert min(map(len, before)) >= 2000 and 3400 < sum(map(len, before)) / len(before) < 4600
    lost = [len(before - {*survey._cut(lines[:n] + lines[n + 1 :])}) for n in range(0, 3000, 30)]
    assert lost.count(1) >= 90 and max(lost) <= 5


@pytest.mark.parametrize(
    ("name", "row", "message"),
    [
        ("jsonl", b'{"text": "cut sho', "not valid JSON"),
        ("jsonl", b'{"text": "caf\xe9", "label": "1"}', "not clearly UTF-8"),
        ("jsonl", b'{"text": "a\0", "label": "1"}', "holds a NUL"),
        ("jsonl", b'{"label": "1"}', "has no 'text'"),
        ("csv", b"no label", "has 1 cell"),
        ("tsv", b"no label", "has 1 cell"),
    ],
)
def test_a_damaged_row_is_reported_by_its_block_alone(name, row, message, monkeypatch):
    monkeypatch.setattr(textfile, "HEAD_BYTES", 20_000)
    write = WRITERS["jsonl texts" if name == "jsonl" else name][1]
    lines = write(labelled(700)).encode().split(b"\n")
    part = part_of("data", b"\n".join([*lines[:650], row, *lines[650:]]))
    blocks = blocks_of(part)
    (bad,) = [block for block in blocks if block.line <= 651 < block.line + block.lines]
    assert len(read(part, [block for block in blocks if block != bad])) > 650
    with pytest.raises(InputError, match=f"data, line 651: {message}"):
        read(part, [bad])
    mended = digests(part_of("data", b"\n".join(lines)))
    assert len({block.digest for block in blocks} - {*mended}) <= 2


@pytest.mark.parametrize(
    "change", [lambda x: x[:-40], lambda x: x.replace("text,label", "label,text")]
)
def test_a_file_that_changed_after_planning_is_refused(change):
    part = part_of("data.csv", FILES["csv"])
    blocks = blocks_of(part)
    Path("data.csv").write_text(change(FILES["csv"]))
    with pytest.raises(InputError, match=r"data\.csv changed after this run was planned"):
        read(part, blocks[-1:])


@pytest.mark.parametrize("name", ["jsonl texts", "tsv", "tab columns", "wrapped", "R"])
def test_a_streamed_file_may_pass_the_limit_of_a_whole_one(name, monkeypatch):
    whole = read(part := part_of("data", FILES[name]))
    monkeypatch.setattr(textfile, "MAX_BYTES", 1000)
    assert part.layout() and read(part, blocks_of(part)) == whole
    with pytest.raises(InputError, match=r"limit of 1,000 bytes.*`concepts\.index`"):
        read(part)


def test_a_layout_searches_only_the_start_for_labels_that_are_not_named(monkeypatch):
    monkeypatch.setattr(jsonl, "_MOST_SEARCHED_CHARACTERS", 30_000)
    rows = [{"text": text} for text in sentences(1000)] + [{"text": "A cat.", "label": "1"}]
    assert part_of("data", json_lines(rows)).layout().kind == "plain"
    named = part_of("data", labels="label")
    assert named.layout().kind == "texts"
    assert (
        read(named, blocks_of(named)) == read(part_of("data")) == [(Text("A cat.", "1"), "A cat.")]
    )


def test_a_file_is_surveyed_again_only_when_it_has_changed(monkeypatch):
    part = part_of("data", FILES["lines"])
    blocks = survey.survey_file(part, memo.Memo(write=True))
    monkeypatch.setattr(survey, "_survey", lambda part: [])
    assert survey.survey_file(part, memo.Memo(write=True)) == blocks
    assert survey.survey_file(part_of("data", FILES["tokens"]), memo.Memo(write=True)) == []


@pytest.mark.parametrize(
    ("content", "message"), [("", "is empty"), ('{"a": 1}\n' * 2, "no column")]
)
def test_a_bad_file_among_many_is_refused_as_without_an_index(content, message):
    Path("a.jsonl").write_text(FILES["jsonl texts"])
    with pytest.raises(InputError, match=message) as whole:
        read(part_of("b.jsonl", content, text="text"))
    with pytest.raises(InputError) as streamed:
        listing.list_blocks(Task(data="*.jsonl", text="text"), memo.Memo(write=False))
    assert str(streamed.value) == str(whole.value)


@pytest.mark.parametrize(
    ("limit", "value", "surveyed"),
    [("BYTES", 1000, 0), ("BYTES", 200_000, 0), ("WORDS", 20_000, 1)],
)
def test_too_large_a_corpus_is_refused_before_it_is_all_read(limit, value, surveyed, monkeypatch):
    for number in range(40):
        Path(f"{number}.gz").write_bytes(gzip.compress(FILES["jsonl texts"].encode()))
    monkeypatch.setattr(listing, f"MAX_STREAMED_{limit}", value)
    with pytest.raises(InputError, match="limit for an index"):
        listing.list_blocks(Task(data="*.gz"), memo.Memo(write=False))
    assert len(memo._unwritten) == surveyed


def test_equal_blocks_have_keys_of_their_own():
    for name in "abc":
        Path(f"{name}.txt").write_text("The same line.\n" * 2000)
    blocks = listing.list_blocks(Task(data="*.txt"), memo.Memo(write=False))
    assert len({each.key for each in blocks}) == len(blocks) > 3


def test_zstd_is_read_in_several_frames_with_long_windows():
    halves = [b"a cat\n" * 1000, b"a dog\n" * 1000]
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 30})
    first = packer.compress(halves[0]) + packer.flush()
    packed = b"P*M\x18\x01\0\0\0x" + first + zstd.compress(halves[1])
    Path("data").write_bytes(packed)
    assert b"".join(textfile.read_chunks(Path("data"))) == b"".join(halves)
    for cut in (
        packed[:-1],
        packed[: 9 + len(first) + 2],
        packed[:20],
        packed + b"junk of some length",
    ):
        with pytest.raises(InputError, match="data: the zstd file is damaged"):
            blocks_of(part_of("data", cut))
