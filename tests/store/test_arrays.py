import errno
import os
import shutil
import zlib
from itertools import product

import numpy as np
import pytest
import zarr

from conceptgrid.engine.execution.script import cause
from conceptgrid.errors import InputError
from conceptgrid.store.arrays import ArrayWriter, SelectedRows, StoredArray

VALUES = np.random.default_rng(0).normal(size=(70, 5)).astype(np.float32)
VALUES[16:32] = 0  # A whole part of zeros, which Zarr would by default leave out.


def writer_at(path, dtype="float32"):
    return ArrayWriter(path, VALUES.shape, 16, 4, dtype)


@pytest.fixture
def store(tmp_path):
    writer = writer_at(tmp_path / "my store.zarr")
    for part, rows in enumerate(writer.parts):
        writer.write(part, VALUES[rows])
    writer.finish("activations", {})
    return writer.path


def flip(path, place):
    data = bytearray(path.read_bytes())
    data[place] ^= 1
    path.write_bytes(data)


def rewrite(shard):
    zarr.open_array(shard.parent, mode="r+")[33] = 1


DAMAGE = {
    "missing": lambda shard: shard.unlink(),
    "emptied": lambda shard: shard.write_bytes(b""),
    "cut": lambda shard: shard.write_bytes(shard.read_bytes()[:-1]),
    "zeroed": lambda shard: shard.write_bytes(bytes(shard.stat().st_size)),
    "a flipped bit": lambda shard: flip(shard, 10),
    "a flipped bit in the index": lambda shard: flip(shard, -13),
    "another shard in its place": lambda shard: shutil.copy(shard.with_name("c.3.0"), shard),
    "rewritten through Zarr": rewrite,
    "no metadata": lambda shard: shard.with_name("zarr.json").unlink(),
}


def test_a_store_is_one_file_a_part_and_plain_zarr_reads_it(store):
    assert len(list(store.rglob("*"))) == 5 + 1
    np.testing.assert_array_equal(zarr.open(store, mode="r")[:], VALUES)
    array, rows = StoredArray(store, "activations"), np.array([0, 15, 16, 40, 69])
    np.testing.assert_array_equal(array[10:50], VALUES[10:50])
    np.testing.assert_array_equal(SelectedRows(array, rows)[1:], VALUES[rows[1:]])
    run = np.arange(14, 19)
    np.testing.assert_array_equal(SelectedRows(array, run)[1:], VALUES[15:19])
    pairs = SelectedRows(array, run, np.full(5, 2))[:]
    np.testing.assert_allclose(pairs, (VALUES[run] + VALUES[run + 1]) / 2, rtol=1e-6)


@pytest.mark.parametrize("dtype", ["float32", "float16", "int32"])
@pytest.mark.parametrize(("part_rows", "chunk_rows"), [(12, 3), (4, 4), (44, 4), (5, 1)])
def test_every_slice_is_what_zarr_reads(tmp_path, dtype, part_rows, chunk_rows):
    values = 100 * np.random.default_rng(0).normal(size=(26, 3, 2))
    writer = ArrayWriter(tmp_path / "a.zarr", values.shape, part_rows, chunk_rows, dtype)
    for part, rows in enumerate(writer.parts):
        writer.write(part, values[rows])
    writer.finish("features", {})
    array, whole = StoredArray(writer.path, "features"), zarr.open(writer.path, mode="r")[:]
    for start, stop in product([None, -3, *range(29)], repeat=2):
        np.testing.assert_array_equal(array[start:stop], whole[start:stop])
    np.testing.assert_array_equal(array[1::3], whole[1::3])


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_refused_with_the_command_that_mends_it(store, damage):
    DAMAGE[damage](store / "c.2.0")
    with pytest.raises(InputError, match=f"is damaged: .* rm -r '{store}', then repeat"):
        StoredArray(store, "activations")[:]


def test_a_shard_that_vanishes_from_an_open_store_is_not_zeros(store):
    array = StoredArray(store, "activations")
    (store / "c.2.0").unlink()
    with pytest.raises(InputError, match=r"c\.2\.0 is missing"):
        array[30:34]


def test_a_shard_that_is_cut_while_it_is_read_is_refused(store, monkeypatch):
    array = StoredArray(store, "activations")
    monkeypatch.setattr(os, "pread", lambda *_: b"")
    with pytest.raises(InputError, match="fail their checksum"):
        array[:4]


def test_an_unfinished_store_cannot_be_read_and_resumes_from_its_sound_parts(tmp_path):
    writer = writer_at(tmp_path / "store.zarr")
    for part in range(4):
        writer.write(part, VALUES[writer.parts[part]])
    with pytest.raises(InputError):
        StoredArray(writer.path, "activations")
    DAMAGE["cut"](writer.path / "c.2.0")
    DAMAGE["emptied"](writer.path / "c.3.0")
    assert [writer_at(writer.path).has(part) for part in range(5)] == [True] * 2 + [False] * 3


@pytest.mark.parametrize(("value", "message"), [(7e4, "overflows float16"), (np.nan, "NaN")])
def test_values_that_cannot_be_stored_are_refused(tmp_path, value, message):
    with pytest.raises(InputError, match=message):
        writer_at(tmp_path / "store.zarr", "float16").write(0, np.full((16, 5), value, np.float32))


@pytest.mark.parametrize(("shape", "part_rows"), [((70, 5), 16), ((101, 3, 2), 44), ((3, 2), 64)])
def test_a_seal_is_that_of_the_chunks_in_the_shards_index(tmp_path, shape, part_rows):
    """Version 1 of the format defines it so."""
    writer = ArrayWriter(tmp_path / "a.zarr", shape, part_rows, 4, "float16")
    values, chunks, expected = np.random.default_rng(0).normal(size=shape), part_rows // 4, []
    for part, rows in enumerate(writer.parts):
        writer.write(part, values[rows])
        data = next(writer.path.glob(f"c.{part}.*")).read_bytes()
        index = np.frombuffer(data[-16 * chunks - 4 : -4], "<u8").reshape(-1, 2).tolist()
        ends = [start + length for start, length in index if start < len(data)]
        expected.append(zlib.crc32(b"".join(data[end - 4 : end] for end in ends)))
    writer.finish("activations", {})
    assert zarr.open_array(writer.path).attrs["shard_seals"] == expected


def test_a_fault_of_the_file_system_discards_nothing(tmp_path, monkeypatch):
    writer = ArrayWriter(tmp_path / "a.zarr", (4, 2), 4, 2)
    writer.write(0, np.ones((4, 2), np.float32))
    writer.finish("activations", {})
    stored = StoredArray(writer.path, "activations")

    def stale(*_, **__):
        raise OSError(errno.ESTALE, "Stale file handle")

    with monkeypatch.context() as patch:
        patch.setattr(zarr.Array, "__getitem__", stale)
        patch.setattr(os, "pread", stale)
        with pytest.raises(OSError, match="Stale") as raised:
            writer.has(0)
        assert "nothing is damaged" in cause(raised.value)
        with pytest.raises(InputError, match="nothing is damaged") as raised:
            stored[:2]
        assert "rm -r" not in str(raised.value)
    assert writer.has(0) and stored[:].all()
