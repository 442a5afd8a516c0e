import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_mutual_info_score

from conceptgrid.concepts.dictionaries.jobs import Cut
from conceptgrid.concepts.reports.stability import adjusted_mutual_information, compare
from conceptgrid.engine.records import read_record


@pytest.mark.parametrize(("words", "k", "noise"), [(1, 1, 0), (50, 1, 0.5), (3000, 40, 0.3)])
def test_the_adjusted_information_equals_scikit_learns(words, k, noise):
    rng = np.random.default_rng(0)
    a = rng.integers(k, size=words)
    b = np.where(rng.random(words) < noise, rng.integers(k + 3, size=words), k - a)
    expected = adjusted_mutual_info_score(a, b)
    assert adjusted_mutual_information(a, b) == pytest.approx(expected, abs=1e-9)


def test_the_indices_of_a_small_case():
    # Of the 6 pairs, 2 are together in the first and 1 in the second, which the first has too.
    found = compare(np.array([0, 0, 1, 1]), np.array([0, 0, 1, 2]))
    assert found.ari == pytest.approx((1 - 2 / 6) / (1.5 - 2 / 6))
    assert found.nmi == pytest.approx(1 / 1.25)


def test_overlap_of_concepts():
    found = compare(np.array([0, 0, 0, 0, 1, 1]), np.array([5, 5, 5, 6, 7, 7]))
    assert found.jaccard == pytest.approx((0.75 + 1 + 0.75 + 0.25 + 1) / 5)
    assert found.matched == 0.8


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
