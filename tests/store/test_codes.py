import numpy as np
import pytest
from scipy import sparse

from conceptgrid.cluster.codes import as_codes, one_hot
from conceptgrid.concepts.dictionaries.stored_codes import codes_in, write_codes
from conceptgrid.store.parquet import read_columns

ROWS = 20_000


def drawn(kind):
    rng = np.random.default_rng(0)
    if kind == "clusters":
        return one_hot(rng.integers(-1, 16_000, ROWS), 16_000)
    places = (np.repeat(np.arange(ROWS), 16), rng.integers(0, 65_536, 16 * ROWS))
    return as_codes((rng.lognormal(size=16 * ROWS), places), (ROWS, 65_536))


@pytest.mark.parametrize(("kind", "most_bytes"), [("clusters", 3), ("latents", 6)])
def test_codes_come_back_exactly_from_a_few_bytes_each(tmp_path, kind, most_bytes):
    codes, path = drawn(kind), tmp_path / "codes.parquet"
    write_codes(path, codes)
    assert (codes_in(*read_columns(path, "codes")) != codes).nnz == 0
    assert path.stat().st_size <= most_bytes * codes.nnz


@pytest.mark.parametrize("rows", [0, 3])
def test_rows_may_have_no_unit(tmp_path, rows):
    write_codes(tmp_path / "codes.parquet", sparse.csr_array((rows, 5)))
    found = codes_in(*read_columns(tmp_path / "codes.parquet", "codes"))
    assert (found.shape, found.nnz) == ((rows, 5), 0)
