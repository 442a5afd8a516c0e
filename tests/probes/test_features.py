import shutil
from types import SimpleNamespace

import numpy as np
import pytest
import zarr

from conceptgrid.activations.filling import fill_features
from conceptgrid.errors import InputError
from conceptgrid.probes import features as features_module
from conceptgrid.probes.features import Features, Scaler

VALUES = np.random.default_rng(0).normal(1000, 0.1, (203, 3, 4)).astype(np.float32)


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(features_module, "_BLOCK_BYTES", 7 * VALUES[0].nbytes)


def counted(memory):
    reads = []

    def read(start, stop):
        reads.append(stop - start)
        return list(VALUES[start:stop].copy())

    return Features(read, np.full(len(VALUES), VALUES[0].nbytes), memory=memory), reads


def test_an_epoch_has_every_text_once_whether_held_or_streamed():
    orders = []
    for memory, times_read in ((0, 2), (VALUES.nbytes, 1)):
        features, reads = counted(memory)
        rng = np.random.default_rng(0)
        batches = [batch for _ in range(2) for batch in features.shuffled(10, rng)]
        assert [len(numbers) for numbers, _ in batches] == ([10] * 20 + [3]) * 2
        assert all(np.array_equal(VALUES[numbers], texts) for numbers, texts in batches)
        assert (sum(reads), max(reads)) == (times_read * len(VALUES), 7)
        orders.append(np.concatenate([numbers for numbers, _ in batches]).tolist())
    assert orders[0] == orders[1]
    assert sorted(orders[0][:203]) == list(range(203)) != orders[0][:203] != orders[0][203:]


def test_parts_and_matrices_keep_the_order():
    part = counted(0)[0].part(range(20, 60))
    assert np.array_equal(part.matrix(), VALUES[20:60].reshape(40, -1))
    assert np.array_equal(part.matrix(9), VALUES[20:29].reshape(9, -1))


@pytest.mark.parametrize(("per_piece", "axis"), [(False, 0), (True, (0, 1))])
def test_streamed_statistics_equal_those_of_the_whole(per_piece, axis):
    values = VALUES.copy()
    values[..., 0] = 5
    scaler = Scaler.fit(Features.of(values), per_piece)
    np.testing.assert_allclose(scaler.mean, values.mean(axis, dtype=float), rtol=1e-6)
    np.testing.assert_allclose(scaler.scale[..., 1:], values.std(axis, float)[..., 1:], rtol=1e-4)
    assert (scaler.scale[..., 0] == 1).all()


def test_a_store_goes_on_from_its_last_finished_part(tmp_path):
    path, asked = tmp_path / "store.zarr", []

    def compute(rows):
        asked.append(rows.start)
        if asked == [0, 50, 100]:
            raise KeyboardInterrupt
        return [VALUES[rows]]

    with pytest.raises(KeyboardInterrupt):
        fill_features(path, {path: VALUES.shape}, compute, {}, "texts", most_rows=50)
    assert not path.exists()
    fill_features(path, {path: VALUES.shape}, compute, {}, "texts", most_rows=50)
    assert asked == [0, 50, 100, 100, 150, 200]
    assert np.array_equal(zarr.open(path)[:], VALUES)


def test_a_store_too_large_for_the_disk_is_refused_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=10**9))
    path = tmp_path / "store.zarr"
    with pytest.raises(InputError, match=r"needs 2.67 GB, but its disk has 1.00 GB"):
        fill_features(path, {path: (2000, 435, 768)}, pytest.fail, {}, "texts", most_rows=50)
    assert not list(tmp_path.iterdir())
