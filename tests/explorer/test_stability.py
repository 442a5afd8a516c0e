import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_mutual_info_score

from conceptgrid.cluster.codes import as_codes, one_hot
from conceptgrid.concepts.dictionaries.jobs import Cut
from conceptgrid.concepts.reports.sharing import member_overlap, shared_concepts
from conceptgrid.concepts.reports.stability import adjusted_mutual_information, stability
from conceptgrid.engine.records import read_record


@pytest.mark.parametrize(("words", "k", "noise"), [(1, 1, 0), (50, 1, 0.5), (3000, 40, 0.3)])
def test_the_adjusted_information_equals_scikit_learns(words, k, noise):
    rng = np.random.default_rng(0)
    a = rng.integers(k, size=words)
    b = np.where(rng.random(words) < noise, rng.integers(k + 3, size=words), k - a)
    expected = adjusted_mutual_info_score(a, b)
    assert adjusted_mutual_information(a, b) == pytest.approx(expected, abs=1e-9)


def codes(*labels):
    return one_hot(np.array(labels))


def test_the_indices_of_a_small_case():
    # Of the 6 pairs, 2 are together in the first and 1 in the second, which the first has too.
    found = stability(codes(0, 0, 1, 1), codes(0, 0, 1, 2))
    assert found == pytest.approx({"ari": (1 - 2 / 6) / (1.5 - 2 / 6), "nmi": 1 / 1.25})
    assert stability(codes(0, 0, 1, 1, -1, -1, 0), codes(0, 0, 1, 2, -1, -1, -1)) == found
    assert stability(codes(0, -1), codes(-1, 0)) == {}


def test_overlap_of_concepts():
    found = member_overlap(codes(0, 0, 0, 0, 1, 1), codes(5, 5, 5, 6, 7, 7))
    assert found == pytest.approx({"jaccard": (0.75 + 1 + 0.75 + 0.25 + 1) / 5, "matched": 0.8})
    assert member_overlap(codes(0, 0, 0, 0), codes(0, 0, 1, 1))["matched"] == 1


def test_overlap_counts_all_members_and_no_noise(monkeypatch):
    monkeypatch.setattr("conceptgrid.concepts.reports.sharing._PAIRS_AT_ONCE", 20)
    rng = np.random.default_rng(0)
    a = rng.random((200, 9)) * (rng.random((200, 9)) < 0.2) * (np.arange(9) != 4)
    b = a[:, :7] * (rng.random((200, 7)) < 0.6)
    units = [[x * x.sum() / (x @ x) for x in each.T if x.any()] for each in (a, b)]
    best = [
        max(x @ y / (x @ x + y @ y - x @ y) for y in units[1 - n]) for n in (0, 1) for x in units[n]
    ]
    expected = {"jaccard": np.mean(best), "matched": np.mean(np.array(best) >= 0.5)}
    assert member_overlap(as_codes(a), as_codes(b)) == pytest.approx(expected)


def test_units_that_are_active_everywhere_match_only_if_their_strengths_agree():
    a, b = np.random.default_rng(0).exponential(size=(2, 2000, 5))
    assert member_overlap(as_codes(a), as_codes(b))["matched"] == 0
    assert member_overlap(as_codes(a), as_codes(7 * a))["jaccard"] == pytest.approx(1)


def test_sources_count_as_if_they_were_of_one_size():
    # Of 100 and 10 words: 70 and 3 is exactly 70% to 30%; 29 and 1 is less; 1 and 6 are noise.
    concepts = one_hot(np.repeat([0, 1, -1, 0, 1, -1], [70, 29, 1, 3, 1, 6]))
    assert shared_concepts(concepts, np.repeat([0, 1], [100, 10]), 2).tolist() == [True, False]


def test_the_table_pairs_seeds_and_algorithms(study):
    rows = pd.read_parquet(study / "results/tables/stability.parquet")
    assert rows["comparison"].value_counts().to_dict() == {"algorithms": 36, "seeds": 18}
    seeds = rows[rows["comparison"] == "seeds"].groupby("algorithm")["ari"].mean()
    assert seeds["ward"] == 1 > seeds["kmeans"] > 0.2


def test_the_first_releases_costs_and_warnings_are_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sampled = "s\th:m:s\tmax_rss\tcpu_time\n1.5\t0:00:01\tNA\t1.25\n"
    log = "Warning: odd\nCPU time: 2.5 s\nPeak memory: 300 MB of 900 MB\n"
    for name, text in {
        "benchmarks/cut/a.tsv": sampled,
        "benchmarks/cut/b.tsv": sampled,
        "logs/cut/b.log": log,
    }.items():
        (tmp_path / "results" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "results" / name).write_text(text)
    assert [read_record(Cut(name, None, 1)) for name in ("a", "b", "gone")] == [
        {"seconds": 1.5, "cpu_seconds": 1.25, "warnings": []},
        {"seconds": 1.5, "cpu_seconds": 2.5, "memory_mb": 300, "warnings": [{"warning": "odd"}]},
        {"warnings": []},
    ]
