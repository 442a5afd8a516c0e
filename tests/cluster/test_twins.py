"""A dictionary's twin in torch gives the codes that NumPy gives."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from conceptgrid.cluster.dictionary import FittedDictionary
from conceptgrid.cluster.twins import latents, nearest, tiles
from tests.devices.dictionaries import every_kind, random_clusters, random_coder

CPU = torch.device("cpu")
VECTORS, KINDS = every_kind()


@pytest.fixture(autouse=True)
def small_tiles(monkeypatch):
    monkeypatch.setattr(tiles, "_CPU_VALUES", 2**12)


def assert_same_codes(dictionary, encoder, vectors):
    codes, typicality = encoder(torch.from_numpy(vectors))
    expected = dictionary.encode(vectors)
    assert codes.shape == expected.shape and codes.dtype == typicality.dtype == np.float32
    np.testing.assert_array_equal(codes.indptr, expected.indptr)
    np.testing.assert_array_equal(codes.indices, expected.indices)
    np.testing.assert_allclose(codes.data, expected.data, atol=1e-5)
    np.testing.assert_allclose(typicality, dictionary.typicality(vectors, expected), atol=1e-5)
    return codes


@pytest.mark.parametrize("kind", KINDS)
def test_a_twin_gives_the_codes_and_typicality_of_numpy(kind):
    dictionary, vectors = KINDS[kind], VECTORS.copy()
    encoder = dictionary.encoder_on(CPU)
    codes = assert_same_codes(dictionary, encoder, vectors)
    assert codes.nnz > 100 and np.array_equal(vectors, VECTORS)
    assert kind != "noise" or codes.nnz < len(vectors) - 100
    assert_same_codes(dictionary, encoder, vectors[:0])


def test_a_dictionary_without_a_twin_encodes_on_the_host():
    dictionary = KINDS["noise"]
    assert_same_codes(dictionary, FittedDictionary.encoder_on(dictionary, CPU), VECTORS)


def test_latents_that_tie_for_the_last_place_are_both_left_out():
    coder = random_coder(256, 24, 3)
    coder = replace(coder, encoder=0 * coder.encoder, bias=np.arange(256, dtype=np.float32) // 2)
    assert assert_same_codes(coder, coder.encoder_on(CPU), VECTORS).nnz == 2 * len(VECTORS)


def test_outsized_first_positions_do_not_change_the_other_rows_clusters_in_tf32(monkeypatch):
    def in_tf32(x, weights, bias):  # It has the digits of float16.
        return x.half().float() @ weights.half().float().T + bias

    monkeypatch.setattr(nearest, "linear", in_tf32)
    vectors = np.random.default_rng(0).standard_normal((2000, 64), np.float32)
    vectors[::20, 0] += 3000
    clusters, ordinary = random_clusters(vectors, 100), vectors[vectors[:, 0] < 100]
    found = clusters.encoder_on(CPU)(torch.from_numpy(ordinary)).codes
    assert np.mean(found.indices == clusters.encode(ordinary).indices) > 0.98


def test_no_tile_grows_with_the_rows(monkeypatch):
    sizes, linear = [], latents.linear
    monkeypatch.setattr(latents, "linear", lambda x, *y: sizes.append(len(x)) or linear(x, *y))
    KINDS["TopK"].encoder_on(CPU)(torch.from_numpy(VECTORS).bfloat16())
    assert sizes == [256, 256, 188]


@pytest.mark.parametrize(("columns", "count"), [(4096, 1), (4096, 33), (600, 2), (97, 5), (5, 5)])
def test_the_largest_entries_are_those_of_topk(columns, count):
    tile = torch.randn(50, columns, generator=torch.Generator().manual_seed(0))
    tile[0, ::128] += 10  # These all fall into one group.
    for found, expected in zip(tiles.largest(tile, count), tile.topk(count), strict=True):
        assert torch.equal(found, expected)
