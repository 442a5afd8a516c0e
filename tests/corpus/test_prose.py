"""Where sentences end in other scripts, and what is text in Markdown."""

import json
import random
import textwrap

import pytest

from conceptgrid.corpus import tasks
from conceptgrid.corpus.config import Task
from conceptgrid.corpus.jobs import Excerpt
from conceptgrid.corpus.prose.segmenting import split_words
from conceptgrid.corpus.prose.sentences import split_sentences
from conceptgrid.corpus.words.filters import Phrases
from conceptgrid.corpus.words.phrases import with_phrases
from conceptgrid.corpus.words.table import Words
from conceptgrid.errors import InputError
from tests.corpus.saved import sentences, texts, write

HINDI = ["बिल्ली खिड़की पर सो रही है।", "डॉ. शर्मा कल शाम को घर आए।", "क्या तुम भी आओगे?"]


@pytest.mark.parametrize(
    ("between", "expected"),
    [
        (" ", HINDI),
        (" ", ["القطة نائمة.", "هل أنت هنا؟", "د. أحمد جاء."]),
        (" ", ["بلی سو رہی ہے۔", "کیا تم آؤ گے؟", "ہاں۔"]),
        (" ", ["Η γάτα κοιμάται.", "Πού είσαι;", "Εδώ είμαι."]),
        (" ", ["Կատուն քնած է։", "Այստեղ եմ։"]),
        (" ", ["ድመቷ ተኝታለች።", "የት ነህ፧", "እዚህ ነኝ።"]),
        (" ", ["ကြောင်အိပ်နေသည်။", "သူလာသည်၊ ပြီးတော့သွားသည်။"]),
        (" ", ["ឆ្មាកំពុងដេក។", "គាត់មក។"]),
        (" ", ["Он жил на ул. Ленина, т. е. дома.", "А. С. Пушкин писал.", "Это я.", "Да!"]),
        (" ", ["고양이가 잔다.", "네.", "어디 있니?"]),
        ("", ["猫が寝ている。", "「そうですか。」と彼は言った。", "本当？", "はい！"]),
        ("", ["猫在睡觉。", "他说：“你好！”", "“好吗？”", "Dr. Wang 来了。"]),
        (" ", ["Am 3. Mai kam z. B. Anna.", "„Komm her.“", "»Nein.«", "Es war 1990.", "Gut."]),
        (" ", ["Il est là.", "« Viens ici ! »", "— Oui, dit-il.", "La Sra. Ruiz llegó."]),
        (" ", ["I am 20.", "“Go!”", "He left."]),
        (" ", ["Mr. Gray wrote λόγος; it means word.", "He left."]),
    ],
)
def test_sentences_end_where_their_script_ends_them(between, expected):
    assert split_sentences(between.join(expected)) == expected


def test_wrapped_lines_of_a_script_without_capitals_are_joined():
    write("t.txt", textwrap.fill(" ".join(HINDI * 20), 58))
    assert [sentence.text for sentence in sentences("t.txt")[0]] == HINDI * 20


MARKDOWN = """\
---
title: Not text
---
# The *cat*

It **sat** on [the mat](https://example.org/mat "Mat"), and
typed `ls`. ![A photo](cat.png) Tom &amp; I <b>left</b>.

- one item
> A quote.

```python
not_text = 1
```

| name | age |
|---|---|
| Tom | 3 |
"""


def test_the_markup_of_markdown_is_not_words():
    found = [" ".join(x.words) for x in sentences(write("d/notes.md", MARKDOWN))[0]]
    assert found == [
        *("The cat", "It sat on the mat , and typed ls .", "Tom & I left ."),
        *("one item", "A quote .", "name", "age", "Tom", "3"),
    ]
    write("d/README.md", "About these notes.")
    assert sentences("d") == sentences("d/notes.md")
    (whole,), _ = texts("d", format="documents", split="test")
    assert whole.text.startswith("The cat\nIt sat on the mat, and typed ls.")


def prose_task(tmp_path, *documents):
    for number, text in enumerate(documents):
        (tmp_path / f"{number:03d}.txt").write_text(text)
    return Task(data=str(tmp_path), format="prose", split="all", near_copies="ignore")


def test_a_book_is_divided_into_documents_and_sections_that_lose_no_word(tmp_path):
    paragraphs = [f"Cat {n} sat down. It didn't move, and then it slept." for n in range(4000)]
    records = tasks.read_sentences(prose_task(tmp_path, "\n\n".join(paragraphs)), 0).train
    words = Words.of(records)
    spans = words.spans
    assert "\n\n".join(spans.passages.values()) == "\n\n".join(paragraphs)
    assert len(spans.passages) == 3 and 100 <= len(records) <= 103
    places = zip(spans.passage, spans.start, spans.end, strict=True)
    assert [spans.passages[n][start:end] for n, start, end in places] == words.word
    assert words.word == split_words(" ".join(paragraphs))


def test_short_documents_stay_whole(tmp_path):
    documents = [f"Dog {n} ran. It came back." for n in range(200)]
    records = tasks.read_sentences(prose_task(tmp_path, *documents), 0).train
    assert [record.within.passage for record in records] == documents


@pytest.mark.parametrize("given", [False, True])
def test_a_sentence_that_two_books_share_is_in_one_split(tmp_path, given):
    numbers = random.Random(0)
    lines = [
        f"Line{n} {' '.join(f'w{numbers.randrange(999)}' for _ in range(7))}. Yes."
        for n in range(1800)
    ]
    (tmp_path / "a.txt").write_text("\n\n".join(lines[:1500]))
    (tmp_path / "b.txt").write_text("\n\n".join(lines[:1500:15] + lines[1500:]))
    files = [str(tmp_path / name) for name in ("a.txt", "b.txt")]
    data = dict(zip(("train", "test"), files, strict=True)) if given else files
    splits = tasks.read_sentences(Task(data=data, format="prose"), 0)
    tables = [Words.of(part) for part in (splits.train, splits.validation, splits.test) if part]
    own = [{word for word in table.word if word.startswith("Line")} for table in tables]
    assert sum(map(len, own)) == len(set().union(*own)) == 1800
    assert sum(table.word.count("Yes") for table in tables) == 1900
    assert not given or len(own[-1]) == 400
    for words in tables:
        places = zip(words.spans.passage, words.spans.start, words.spans.end, strict=True)
        assert [words.spans.passages[n][start:end] for n, start, end in places] == words.word


def test_no_phrase_runs_on_into_the_next_sentence(tmp_path):
    records = tasks.read_sentences(prose_task(tmp_path, "It ran. " * 400), 0).train
    found = with_phrases(Words.of(records), Phrases())
    assert set(found.word) == {"It", "ran", ".", "It ran", "ran .", "It ran ."}


def test_a_text_may_be_far_longer_than_a_sentence_but_has_a_limit(tmp_path):
    path = tmp_path / "texts.jsonl"
    path.write_text(json.dumps({"text": "a cat " * 50_000}))
    (record,) = tasks.read_sentences(Task(data=str(path), split="all"), 0).train
    assert len(record.words) == 100_000
    path.write_text(json.dumps({"text": "a cat " * 500_002}))
    with pytest.raises(InputError, match="line 1: a text is longer than the limit of 1,000,000"):
        tasks.read_sentences(Task(data=str(path), split="all"), 0)


def test_a_words_position_is_that_in_its_sentence(tmp_path):
    (tmp_path / "texts.jsonl").write_text(json.dumps({"text": "It ran off. Then it slept.\nEnd"}))
    excerpt = Excerpt(Task(data=str(tmp_path / "texts.jsonl"), split="all"), 0, tags="position")
    words = excerpt.take(excerpt.reader(excerpt.task, 0))
    assert "".join(tag[0] for tag in words.tag) == "fiilfiilf"


def test_equal_lines_are_passages_of_their_own(tmp_path):
    (tmp_path / "lines.txt").write_text("a\na\nb\n")
    task = Task(data=str(tmp_path / "lines.txt"), format="lines", split="all")
    assert Words.of(tasks.read_sentences(task, 0).train).spans.passage.tolist() == [0, 1, 2]
