import numpy as np
import pytest
import torch
from sklearn.utils.estimator_checks import check_estimator

from conceptgrid.cluster import KMeans, SparseAutoencoder
from conceptgrid.cluster.steps import ranking, topk
from conceptgrid.cluster.steps.shuffling import shuffled
from conceptgrid.errors import InputError
from tests.cluster.test_estimator import SlicesOnly

DEVICES = [
    "cpu",
    pytest.param(
        "cuda",
        marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device"),
    ),
]


def planted(count, seed):
    """Each row is the sum of three of 24 directions."""
    directions = np.random.default_rng(0).normal(size=(24, 32))
    rng, codes = np.random.default_rng(seed), np.zeros((count, 24))
    np.put_along_axis(
        codes, rng.random((count, 24)).argsort()[:, :3], 1 + rng.random((count, 3)), 1
    )
    return (codes @ directions + 7).astype(np.float32), directions


def fvu(x, rebuilt):
    return np.square(x - rebuilt).sum() / np.square(x - x.mean(axis=0)).sum()


@pytest.mark.parametrize(("scale", "bfloat16"), [(None, False), ("standard", True)])
@pytest.mark.parametrize("device", DEVICES)
def test_it_finds_planted_directions_and_rebuilds_new_rows(device, scale, bfloat16, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: bfloat16)
    (x, directions), (y, _) = planted(6000, 1), planted(1000, 2)
    fitted = SparseAutoencoder(32, 4, epochs=60, device=device, scale=scale).fit(x)
    codes, found = fitted.transform(y), fitted.components_
    assert (codes.data > 0).all() and np.diff(codes.indptr).max() == 4
    centres = KMeans(32).fit(x)
    assert (
        fvu(y, fitted.inverse_transform(codes))
        < 0.12
        < 0.4
        < fvu(y, centres.cluster_centers_[centres.predict(y)])
    )
    cosines = (
        directions
        @ found.T
        / np.outer(*(np.linalg.norm(each, axis=1) for each in (directions, found)))
    )
    assert np.median(cosines.max(axis=1)) > 0.95
    assert scale or np.linalg.norm(found, axis=1) == pytest.approx(1, abs=1e-5)
    assert fitted.labels_.tolist() == fitted.transform(x).toarray().argmax(axis=1).tolist()


def test_the_written_out_gradients_are_autograds(monkeypatch):
    monkeypatch.setattr(ranking, "_has_bfloat16", lambda x: False)
    torch.manual_seed(0)
    x, network = torch.randn(50, 8), topk.TopK(torch.randn(12, 8), torch.randn(8), 3)
    network.encoder += 0.1 * torch.randn(12, 8)
    network.bias -= 0.5
    encoder, bias, decoder, centre = own = [p.clone().requires_grad_() for p in network.parameters]
    values = ((x - centre) @ encoder.T + bias).relu()
    error = (values * (values >= values.topk(3).values[:, -1:])) @ decoder + centre - x
    (error.square().sum() / 2).backward()
    for gradient, parameter in zip(network.gradients(x)[0], own, strict=True):
        torch.testing.assert_close(gradient, parameter.grad, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize(("latents", "count"), [(4096, 32), (600, 4), (1024, 1), (1001, 3)])
@pytest.mark.parametrize(("bfloat16", "slack"), [(False, 1e-3), (True, 0.05)])
def test_the_columns_found_are_the_largest_but_for_near_ties(
    latents, count, bfloat16, slack, monkeypatch
):
    monkeypatch.setattr(ranking, "_has_bfloat16", lambda x: bfloat16)
    torch.manual_seed(0)
    x, weights = torch.randn(300, 8) / 4, torch.randn(latents, 8)
    for bias in (torch.zeros(latents), torch.randn(latents) - 7):
        values = x @ weights.T + bias
        found = values.gather(1, ranking.strongest_columns(x, weights, bias, count))
        expected = values.topk(count).values
        torch.testing.assert_close(found.sort(descending=True).values, expected, atol=slack, rtol=0)


def test_far_rows_along_one_direction_spoil_nothing():
    """As a decoder's first positions are."""
    x = planted(4000, 1)[0]
    x[::15, 3] += 500
    with pytest.warns(UserWarning, match="outliers"):
        fitted = SparseAutoencoder(64, 4).fit(x)
    codes, usual = fitted.transform(x), x[:, 3] < 100
    assert fvu(x[usual], fitted.inverse_transform(codes)[usual]) < 0.3
    assert len(set(codes.indices)) > 48


def test_streaming_changes_nothing_and_the_seed_does():
    x, view = planted(2500, 1)[0], SlicesOnly(planted(2500, 1)[0])
    held, streamed = (
        SparseAutoencoder(8, 2).fit(x),
        SparseAutoencoder(8, 2, memory_mb=0.1).fit(view),
    )
    np.testing.assert_array_equal(held.components_, streamed.components_)
    assert max(view.reads) <= 1024
    assert not np.array_equal(held.components_, SparseAutoencoder(8, 2, 1).fit(x).components_)


def test_a_pass_has_every_row_once():
    x = np.arange(30_000, dtype=np.float32)[:, None]
    rows, values = map(
        np.concatenate, zip(*shuffled(x, 256, np.random.default_rng(0)), strict=True)
    )
    assert sorted(rows) == list(range(30_000)) and (values[:, 0] == rows).all()
    assert np.ptp(rows[:256]) > 20_000


def test_fewer_distinct_rows_than_latents():
    x = np.repeat(np.eye(3, 6, dtype=np.float32), 20, axis=0)
    fitted = SparseAutoencoder(10, 2).fit(x)
    assert len(set(fitted.labels_)) == 3
    assert fvu(x, fitted.inverse_transform(fitted.transform(x))) < 0.01


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_estimator_checks(monkeypatch):
    monkeypatch.setattr(topk, "FEWEST_STEPS", 5)
    excused = {"check_clustering": "a latent is a direction, so it spans blobs"}
    check_estimator(SparseAutoencoder(2), expected_failed_checks=excused)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_active": 0}, "n_active is 0"),
        ({"epochs": 0.5}, "epochs is"),
        ({"scale": "l2"}, "standard"),
    ],
)
def test_mistakes_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        SparseAutoencoder(2, **settings).fit(np.eye(4))
