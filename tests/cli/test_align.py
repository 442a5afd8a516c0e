import json

import pytest
from typer.testing import CliRunner

from conceptgrid.cli import app
from conceptgrid.errors import InputError

COUNTS = ("concepts", "eligible", "aligned", "tags", "covered")


def align(words, labels, clusters, *more):
    arguments = ["--words", words, "--labels", labels, "--clusters", clusters, *more]
    return CliRunner().invoke(app, ["align", *map(str, arguments)], catch_exceptions=False).stdout


@pytest.fixture
def files(tmp_path):
    words = ["a", "b|||c", "|", "d", "e", "f"]
    (tmp_path / "words").write_text(" ".join(words) + "\nx\n")
    (tmp_path / "labels").write_text("N N N N N N\nV\n")
    lines = [f"{word}|||1|||0|||{n}|||3" for n, word in enumerate(words)]
    (tmp_path / "clusters").write_text("\r\n".join([*lines, "", "x|||1|||1|||0|||8"]))
    return [tmp_path / name for name in ("words", "labels", "clusters")]


@pytest.mark.parametrize(
    ("theta", "by_type", "by_token"),
    [
        (0.95, [600, 263, 70, 49, 23], [600, 263, 45, 49, 18]),
        (0.90, [600, 263, 104, 49, 26], [600, 263, 69, 49, 19]),
    ],
)
def test_a_clustering_that_the_authors_scorer_has_scored(shared, theta, by_type, by_token):
    names = ("ewt.word.gz", "ewt.label.gz", "clusters-600.txt.gz")
    paths = [shared / "cases" / "alignment" / name for name in names]
    scores = json.loads(align(*paths, "--theta", theta, "--json"))
    assert [scores["type"][key] for key in COUNTS] == by_type
    assert [scores["token"][key] for key in COUNTS] == by_token


def test_words_may_hold_the_separator(files):
    scores = json.loads(align(*files, "--json"))
    counts = dict(zip(COUNTS, [2, 1, 1, 1, 1], strict=True))
    assert scores["token"] == counts | {
        "judged": 2,
        "alignment": 0.5,
        "coverage": 1.0,
        "score": 0.75,
    }
    assert align(*files).splitlines()[-1].split() == ["score", "0.750", "0.750"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a|||1|||0|||0", "line 1: expected word"),
        ("\nd|||1|||0|||0|||1", "line 2: 'd' should be word 0 of sentence 0 .* has 'a'"),
        ("x|||1|||0|||6|||1", "has no such word"),
        ("x|||1|||-1|||0|||1", "has no such word"),
        ("a|||1|||0|||0|||1\na|||1|||0|||0|||2", "line 2: .* listed twice"),
        ("\n", "lists no words"),
    ],
)
def test_a_cluster_file_that_does_not_fit_is_refused(files, content, message):
    files[2].write_text(content)
    with pytest.raises(InputError, match=message):
        align(*files)


def test_labels_without_a_tag_are_refused(files):
    files[1].write_text("_ _ _ _ _ _\n_\n")
    with pytest.raises(InputError, match="no word has a tag"):
        align(*files)


def test_theta_is_a_share(files):
    with pytest.raises(InputError, match="not 95"):
        align(*files, "--theta", "95")
