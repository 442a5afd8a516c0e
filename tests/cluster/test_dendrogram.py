import subprocess
import sys

import numpy as np
import pytest

from conceptgrid.cluster.dendrogram import Dendrogram
from conceptgrid.errors import InputError

TREE = Dendrogram(np.array([[0, 2, 1.0, 2], [1, 3, 5.0, 3]]), np.array([1, 0, 2, 1, 0]))


def test_cuts_number_clusters_by_first_appearance():
    assert [TREE.cut(k).tolist() for k in (1, 2, 3)] == [[0] * 5, [0, 1, 1, 0, 1], [0, 1, 2, 0, 1]]


def test_a_cut_never_splits_a_leaf():
    with pytest.warns(UserWarning, match="only 3 distinct"):
        assert TREE.cut(4).tolist() == [0, 1, 2, 0, 1]


@pytest.mark.parametrize("k", [0, 6])
def test_an_impossible_cut_is_refused(k):
    with pytest.raises(InputError, match="Cannot cut 5 rows"):
        TREE.cut(k)


def test_rows_of_a_leaf_merge_first():
    expected = [[0, 3, 0, 2], [1, 4, 0, 2], [2, 6, 1, 3], [5, 7, 5, 5]]
    assert TREE.linkage_over_rows().tolist() == expected


def test_planning_and_cutting_import_little():
    script = (
        "import sys, conceptgrid.cluster.budget; assert 'numpy' not in sys.modules;"
        "import conceptgrid.cluster.dendrogram; assert not {'torch', 'sklearn'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
