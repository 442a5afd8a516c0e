"""Bad input is refused while planning, so before any job."""

from pathlib import Path

import pytest

from conceptgrid.errors import InputError
from conceptgrid.study.files import load_config
from conceptgrid.study.plan import Plan


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"tasks": {"pos": {"data": "absent.conllu"}}}, r"absent\.conllu"),
        ({"tasks": {"pos": {"data": "empty.conllu"}}}, r"empty\.conllu.*(empty|no words)"),
        ({"tasks": {"pos": {"data": "odd.word"}}}, r"line 2.*3 .*2 |line 2.*2 .*3 "),
        ({"tasks": {"pos": {"data": "corpus.conllu", "labels": "xpos"}}}, "xpos"),
        ({"tasks": {"pos": {"data": "prose.txt"}}}, "cannot be tuned on"),
        ({"models": {"tiny": "./absent"}}, r"\./absent does not exist"),
        ({"models": {"tiny": "no such model"}}, "Unknown model 'no such model'"),
        ({"concepts": {"layers": [4]}}, "no layer 4. Its layers are 0"),
        ({"concepts": {"clusters": [6, 5000]}}, r"5,000 concepts, but kmeans has only \d+ words"),
        ({"concepts": {"words": 2}}, "only 0 words"),
        ({"concepts": {"frequency": {"min": 900}}}, "only 0 words"),
        ({"concepts": {"algorithms": [{"name": "leaders", "groups": 5}]}}, "at most 5 groups"),
        ({"tuning": {"freeze": 3}}, "leaves no layer"),
        ({"concepts": {"algorithms": [{"name": "kmeans", "effort": 9}]}}, "effort"),
        ({"tasks": {"pos": {"data": "even.word", "align_with": "casng"}}}, "casng"),
        (
            {
                "concepts": {"algorithms": [{"name": "ward", "backend": "scikit-learn"}]},
                "compute": {"max_memory_mb": 500},
            },
            r"'ward' needs about \d+ MB, but has 500",
        ),
    ],
)
def test_planning_names_the_cause(project, monkeypatch, sections, message):
    monkeypatch.chdir(project.folder)
    Path("empty.conllu").touch()
    Path("odd.word").write_text("a cat\nthe old dog\n")
    Path("odd.label").write_text("D N\nD N\n")
    Path("even.word").write_text("".join(f"cat {n}\n" for n in range(40)))
    Path("even.label").write_text("D N\n" * 40)
    Path("prose.txt").write_text("".join(f"The cat sat on mat number {n}.\n" for n in range(30)))
    project.configure(**sections)
    with pytest.raises(InputError, match=message):
        Plan(load_config([], {}), real=True)


@pytest.mark.parametrize("concepts", [{"cluster": 7}, {"clusters": 5000}])
def test_the_user_sees_one_message_and_keeps_their_results(finished, concepts):
    before = finished.files()
    finished.configure(concepts=concepts)
    (line,) = [line for line in finished.run(ok=False).splitlines() if "profile" not in line]
    assert line.startswith("Error: ")
    assert "clusters" in line
    assert finished.files() == before
