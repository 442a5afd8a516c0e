import platform
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import llvmlite.binding as llvm
import numpy as np
import pytest
import torch
from scipy.cluster.hierarchy import ward
from scipy.spatial.distance import cdist

from conceptgrid.cluster import Leaders, Ward
from conceptgrid.cluster.kernels import machine_code, sieve
from conceptgrid.cluster.kernels.byte_codes import encoder
from conceptgrid.cluster.kernels.byte_products import KERNELS, sifting
from conceptgrid.cluster.steps import neighbours

pytestmark = pytest.mark.filterwarnings("ignore:.*are outliers")
CPU = torch.device("cpu")


@pytest.fixture(
    scope="module",
    params=[(name, native) for name in KERNELS for native in (False, True)],
    ids=lambda each: each[0] + ("" if each[1] else "-spelled-out"),
)
def compiled(request):
    kernel, native = KERNELS[request.param[0]], request.param[1]
    if native and not machine_code.has(kernel.feature):
        pytest.skip(f"This processor has no {kernel.feature}.")
    return kernel, cache(lambda _, chunks: sifting(kernel, chunks, native).compiled())


@pytest.fixture
def kernel(compiled, monkeypatch):
    """Makes the algorithms sift, however small the problem and however much passes."""
    monkeypatch.setattr(sieve, "sift", compiled[1])
    monkeypatch.setattr(sieve, "choose_kernel", lambda *_: compiled[0])
    monkeypatch.setattr(sieve, "MOST_PASSING", 1)
    monkeypatch.setattr(neighbours, "LEAST_SIFTED", 1)
    monkeypatch.setattr(neighbours, "SIFTED_COLUMNS", 210)
    return compiled[0]


def passing(kernel, X, horizon, columns=None):
    codes = encoder(torch.from_numpy(X))(np.arange(len(X)), horizon)
    coded, passed = sieve.Sieve(kernel, *X.shape), np.zeros((len(X), len(X)), bool)
    coded[np.arange(len(X))] = codes
    passed[coded.passing(codes, columns or slice(0, len(X)))] = True
    return passed


@pytest.mark.parametrize("width", [1, 24, 129, 768])
@pytest.mark.parametrize("size", [1e-25, 1, 1e10])
def test_no_pair_within_reach_is_ruled_out(kernel, awkward, width, size):
    X = awkward(0, 131, width) * np.float32(size)
    X[5] = 0
    squared = cdist(X, X, "sqeuclidean")
    horizon = np.sort(squared)[:, 9]  # So that each row has a pair exactly at its horizon.
    assert passing(kernel, X, horizon)[squared <= np.maximum.outer(horizon, horizon)].all()


def test_far_pairs_are_ruled_out_even_beside_a_dominant_column(kernel, plain):
    X = plain(0, 200, 768)
    X[:, 3] *= 30
    squared = cdist(X, X, "sqeuclidean")
    horizon = np.quantile(squared, 0.2)
    assert not passing(kernel, X, horizon)[squared > 1.25 * horizon].any()


def test_sums_of_16_bits_do_not_overflow_on_equal_and_opposite_rows(kernel):
    X = np.zeros((3, 256), np.float32)
    X[:, 0] = 1, -1, 1  # One value is flat once it is rotated, which gives the largest sums.
    assert passing(kernel, X, 3.5).tolist() == [[1, 0, 1], [0, 1, 0], [1, 0, 1]]


def test_only_the_columns_asked_for_pass(kernel, plain):
    passed = passing(kernel, plain(0, 100), np.inf, slice(19, 71))
    assert passed[:, 19:71].all() and passed.sum() == 100 * 52


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("width", [5, 300, 768])
def test_floors_are_never_too_high_and_close_to_the_truth(kernel, awkward, plain, width, dtype):
    X = np.vstack([plain(0, 30, width), awkward(3, 101, width)]).astype(dtype)
    coded, places = sieve.Sieve(kernel, *X.shape), np.arange(len(X))
    coded[places] = codes = encoder(torch.from_numpy(X))(places)
    floors, squared = coded.floors(codes, len(X))[:, places], cdist(X, X, "sqeuclidean")
    assert (floors <= squared).all()
    assert floors[:30, :30].sum() > 0.9 * squared[:30, :30].sum()


@pytest.mark.parametrize("most_passing", [0, 1])
def test_the_nearest_centre_is_exact_and_the_first_of_equals(
    kernel, awkward, monkeypatch, most_passing
):
    monkeypatch.setattr(sieve, "MOST_PASSING", most_passing)
    X = awkward(4, 1100, 40)
    Y = np.vstack([X[::30], X[::60]])
    labels, gaps = sieve.nearest_among(torch.from_numpy(Y), len(X))(torch.from_numpy(X))
    squared = cdist(X, Y, "sqeuclidean")
    assert np.array_equal(labels, squared.argmin(axis=1))
    assert gaps == pytest.approx(squared.min(axis=1), rel=1e-5)


def test_ward_stays_exact(kernel, awkward):
    X = awkward(1, 500, 40)
    assert Ward(5).fit(X).linkage_[:, 2] == pytest.approx(ward(X.astype(float))[:, 2], rel=1e-6)


@pytest.mark.parametrize("most_passing", [0, 1])
def test_leaders_and_ward_agree_with_float32(
    kernel, awkward, small_tiles, monkeypatch, most_passing
):
    X = awkward(2, 600, 40)
    monkeypatch.setattr(sieve, "MOST_PASSING", most_passing)
    sifted = Leaders(5, groups=120).fit(X)
    monkeypatch.setattr(sieve, "choose_kernel", lambda *_: None)
    plain = Leaders(5, groups=120).fit(X)
    assert np.array_equal(sifted.dendrogram_.leaves, plain.dendrogram_.leaves)
    assert np.array_equal(sifted.labels_, plain.labels_)


@pytest.mark.parametrize(
    ("features", "chosen"), [(["avx2", "avx512vnni"], "vnni"), (["avx2"], "avx2"), ([], None)]
)
def test_the_processor_chooses_the_kernel(monkeypatch, features, chosen):
    monkeypatch.setattr(sieve, "has", features.__contains__)
    assert sieve.choose_kernel(CPU, 768, 10**9) == KERNELS.get(chosen)
    assert sieve.choose_kernel(torch.device("cuda"), 768, 10**9) is None


@pytest.mark.skipif(platform.machine() != "x86_64", reason="LLVM has only this machine's target.")
@pytest.mark.parametrize(
    ("name", "processor", "instruction"),
    [
        ("vnni", "znver4", "vpdpbusd"),
        ("vnni", "cascadelake", "vpdpbusd"),
        ("avx2", "haswell", "vpmaddubsw"),
    ],
)
def test_each_kernel_compiles_for_the_processors_that_have_it(name, processor, instruction):
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    module = llvm.parse_assembly(str(sifting(KERNELS[name], 6, native=True).module))
    module.verify()
    machine = llvm.Target.from_default_triple().create_target_machine(processor)
    assert machine.emit_assembly(module).count(instruction) >= KERNELS[name].rows * 2


def test_work_goes_on_once_the_pool_has_closed(monkeypatch):
    (pool := ThreadPoolExecutor(2)).shutdown()
    monkeypatch.setattr(machine_code, "_pool", lambda *_: pool)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    assert machine_code.in_threads("abcd".__getitem__, [slice(1), slice(1, 4)]) == ["a", "bcd"]


def test_threads_give_the_tree_of_one(kernel, awkward, monkeypatch):
    X, trees = awkward(5, 900, 40), []
    for threads in (1, 3):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        trees.append(Ward(5).fit(X).linkage_)
    assert np.array_equal(*trees)
