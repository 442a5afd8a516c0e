import numpy as np
import pytest

from conceptgrid.concepts.fitted import FittedConcepts
from conceptgrid.concepts.quotes import quotes_of
from conceptgrid.differences.contrasts.jobs import Contrast
from conceptgrid.differences.parts import NO_GROUP
from tests import planning
from tests.differences import studies


def texts_of(part):
    firsts = part.rows(part.bounds[:-1])
    return [each["word"] + each["after"] for each in quotes_of(firsts)]


@pytest.mark.parametrize("more", [{}, {"index": True, "words": 600, "held_out": {"words": 100}}])
def test_each_text_comes_once_with_its_label_group_and_codes(tiny_model, more):
    studies.write_records("texts.jsonl", given := studies.records())
    planned = planning.run_for(studies.config(tiny_model("bert"), **more), "contrasts")
    [codes] = [job.codes for job in planned.jobs.of(Contrast)]
    train, held = list(codes.train()), codes.held_out()
    assert len(held) == 2 and (len(train) > 1) == bool(more)
    known, seen, hashes = {each["text"]: each for each in given}, [], {}
    found = FittedConcepts.of(codes.profile)
    runtime = codes.profile.fit.extraction.model.load(1)
    for part in (*train, *held):
        texts = texts_of(part)
        seen += texts
        assert part.labels.to_pylist() == [known[text]["label"] for text in texts]
        for text, group in zip(texts, part.groups.tolist(), strict=True):
            assert hashes.setdefault(known[text]["author"], group) == group != NO_GROUP
        again = found.encode(found.table(texts[:1], runtime), runtime).toarray().mean(axis=0)
        if part.lengths[0] == len(texts[0].split()):  # A budget may cut one held-out text short.
            np.testing.assert_allclose(part.means().toarray()[0], again, atol=1e-6)
    assert len(seen) == len(set(seen)) >= 240
