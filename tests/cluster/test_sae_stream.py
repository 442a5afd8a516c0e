"""The autoencoder on a stream of arrays."""

import numpy as np
import pytest
import torch

from conceptgrid.cluster import SparseAutoencoder, budget
from conceptgrid.cluster.steps import ranking, streaming, topk
from conceptgrid.errors import InputError
from tests.cluster.test_sae import fvu, planted

X = planted(9000, 1)[0]
BLOCKS = np.split(X, [700, 700, 4000, 4100])


@pytest.fixture(autouse=True)
def small_buffer(monkeypatch):
    monkeypatch.setattr(budget, "BUFFER_ROWS", 1024)
    monkeypatch.setattr(streaming, "CHECKPOINT_SECONDS", 0)


def fit(blocks=BLOCKS, checkpoint=None, rows=9000, seed=0):
    estimator = SparseAutoencoder(40, 4, seed, scale="standard")
    return estimator.fit_stream(X[:200], blocks, rows, checkpoint)


def stopping(blocks):
    yield from blocks
    raise KeyboardInterrupt


def test_a_stream_teaches_what_the_sample_cannot():
    blocks, new = (planted(5000, seed)[0] for seed in range(3, 43)), planted(1000, 2)[0]
    streamed = SparseAutoencoder(32, 4).fit_stream(X[:20], blocks, 200_000)
    stored = SparseAutoencoder(32, 4).fit(X[:40])
    errors = [fvu(new, each.decode(each.encode(new))) for each in (streamed, stored)]
    assert errors[0] < 0.12 < 0.3 < errors[1]
    np.testing.assert_allclose(streamed.codes_.toarray(), streamed.encode(X[:20]).toarray(), 1e-4)


def test_the_buffer_takes_every_row_once_from_any_place():
    def filled(place):
        found = streaming.fillings(torch.empty(1024, 32), BLOCKS, place, 8500)
        return [(rows.numpy().copy(), after) for rows, after in found]

    whole = filled(streaming.StreamPlace())
    for place in (streaming.StreamPlace(), *(after for _, after in whole)):
        rest = [X[:0], *(rows for rows, _ in filled(place))]
        np.testing.assert_array_equal(np.concatenate(rest), X[place.total : 8500])


def test_only_the_rows_and_the_seed_decide():
    expected = fit().components_
    np.testing.assert_array_equal(fit(torch.from_numpy(X).split(999)).components_, expected)
    assert not np.array_equal(fit(seed=1).components_, expected)


@pytest.mark.parametrize("skips", [False, True])
def test_a_stopped_training_goes_on_to_the_same_weights(tmp_path, skips):
    with pytest.raises(KeyboardInterrupt):
        fit(stopping(BLOCKS[:3]), file := tmp_path / "checkpoint")
    # A block from before the checkpoint would spoil the result if it were used.
    blocks = [BLOCKS[0] * np.nan, *BLOCKS[1:]]
    resumed = fit((lambda first: blocks[first:]) if skips else iter(blocks), file)
    np.testing.assert_equal(resumed.save(), fit().save())


def test_another_trainings_checkpoint_and_a_cut_one_are_refused(tmp_path):
    fit(checkpoint=(file := tmp_path / "checkpoint"))
    with pytest.raises(InputError, match="differs in its rows and seed"):
        fit(checkpoint=file, rows=5000, seed=1)
    file.write_bytes(file.read_bytes()[:-50])
    with pytest.raises(InputError, match=f"{file} is damaged"):
        fit(checkpoint=file)


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ([X, X[:, :5]], r"Block 1 .* shape \(9000, 5\)"),
        (X, r"Block 0 .* shape \(32,\)"),
        ([X, X * np.nan], "Block 1 .* NaN"),
        ([], "no rows"),
    ],
)
def test_a_bad_stream_is_named(blocks, message):
    with pytest.raises(InputError, match=message):
        fit(blocks, rows=10_000)


def test_a_stream_that_ends_early_is_told_of():
    with pytest.warns(UserWarning, match="after 9,000 of 20,000 rows"):
        fit(rows=20_000)


def test_many_latents_train_in_small_tiles(monkeypatch):
    tiles, search = [], ranking._in_tile
    monkeypatch.setattr(ranking, "_in_tile", lambda x, k: tiles.append(len(x)) or search(x, k))
    monkeypatch.setattr(topk, "MOST_SWEPT", 512)
    fitted = SparseAutoencoder(65_536, 4).fit_stream(X[:300], BLOCKS, 2048)
    assert max(tiles) <= 256 and sum(tiles) <= 2048 + 3 * 512
    assert fitted.codes_.shape == (300, 65_536)
    assert fvu(X[-200:], fitted.decode(fitted.encode(X[-200:]))) < 0.5
