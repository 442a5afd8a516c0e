import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

from conceptgrid.concepts.stability import compare
from conceptgrid.report.costs import costs_table


@pytest.mark.parametrize(("words", "k", "noise"), [(1, 1, 0), (50, 1, 0.5), (3000, 40, 0.3)])
def test_the_indices_equal_scikit_learns(words, k, noise):
    rng = np.random.default_rng(0)
    a = rng.integers(k, size=words)
    b = np.where(rng.random(words) < noise, rng.integers(k + 3, size=words), k - a)
    found = compare(a, b)
    assert found.ari == pytest.approx(adjusted_rand_score(a, b))
    assert found.nmi == pytest.approx(normalized_mutual_info_score(a, b), abs=1e-9)


def test_overlap_of_concepts():
    found = compare(np.array([0, 0, 0, 0, 1, 1]), np.array([5, 5, 5, 6, 7, 7]))
    assert found.jaccard == pytest.approx((0.75 + 1 + 0.75 + 0.25 + 1) / 5)
    assert found.matched == 0.8


def test_the_table_pairs_seeds_and_algorithms(study):
    rows = pd.read_parquet(study / "results/tables/stability.parquet")
    assert rows["comparison"].value_counts().to_dict() == {"algorithms": 36, "seeds": 18}
    seeds = rows[rows["comparison"] == "seeds"].groupby("algorithm")["ari"].mean()
    assert seeds["ward"] == 1 > seeds["kmeans"] > 0.2


def test_costs_do_without_what_snakemake_did_not_measure(tmp_path):
    (tmp_path / "a.tsv").write_text("s\th:m:s\tmax_rss\tcpu_time\n1.5\t0:00:01\tNA\t1.25\n")
    rows = costs_table({tmp_path / name: {"step": name} for name in ("a.tsv", "gone.tsv")})
    assert rows[["step", "seconds", "cpu_seconds"]].values.tolist() == [["a.tsv", 1.5, 1.25]]
    assert rows["memory_mb"].isna().all()
