"""A table is encoded in parts, and states that are not finite are refused."""

import numpy as np
import pytest
import torch

from conceptgrid.concepts.dictionaries.encoding import in_parts
from conceptgrid.concepts.index.encoding import LayerDictionary, encode_table
from conceptgrid.errors import InputError
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.sources.source import ModelSource
from tests.devices.dictionaries import random_coder
from tests.devices.materials import table_of


def test_a_part_ends_with_its_passage_unless_that_is_long():
    table = table_of(
        [" ".join(count * [word]) for word, count in zip("abcd", (12, 7, 30, 3), strict=True)]
    )
    parts = in_parts(table, 10)
    assert [len(part) for part in parts] == [12, 8, 10, 10, 12]
    assert [word for part in parts for word in part.word] == table.word


def test_a_table_without_rows_has_no_codes(tiny_model):
    runtime = Runtime.load(ModelSource(str(tiny_model("gpt2"))))
    dictionaries = [LayerDictionary(random_coder(8, 32, 2), 1, "mean")]
    pieces, (found,) = encode_table(runtime, table_of(["a"]).take(np.arange(0)), dictionaries)
    assert (pieces.shape, found.codes.shape, found.typicality.shape) == ((0,), (0, 8), (0,))


def test_states_that_overflow_are_refused(tiny_model):
    runtime = Runtime.load(ModelSource(str(tiny_model("gpt2"))))
    dictionaries = [LayerDictionary(random_coder(8, 32, 2), 2, "mean")]
    with (
        runtime.editing({1: lambda state: state * torch.inf}),
        pytest.raises(InputError, match=r"Layer 2 of model .* gave NaN or infinity"),
    ):
        encode_table(runtime, table_of(["the cat sat"]), dictionaries)
