import numpy as np
import pytest
import torch

from conceptgrid.models.batches import length_batches, run_batches


@pytest.mark.parametrize("equal", [False, True])
def test_batches_hold_every_input_once_and_keep_the_budget(equal):
    lengths = [*np.random.default_rng(0).integers(1, 60, 500).tolist(), 400]
    batches = length_batches(lengths, 256, equal)
    assert sorted(i for batch in batches for i in batch) == list(range(501))
    assert batches[0] == [500]
    for batch in batches[1:]:
        assert len(batch) * max(lengths[i] for i in batch) <= 256
        assert not equal or len({lengths[i] for i in batch}) == 1


def test_a_batch_that_exhausts_memory_is_halved():
    def run(batch):
        if len(batch) > 2:
            raise torch.OutOfMemoryError
        return sum(batch)

    assert list(run_batches(run, [[1, 2, 3, 4, 5]])) == [([1, 2], 3), ([3], 3), ([4, 5], 9)]


def test_one_input_that_does_not_fit_is_an_error():
    def run(batch):
        raise torch.OutOfMemoryError

    with pytest.raises(torch.OutOfMemoryError):
        list(run_batches(run, [[1, 2]]))
