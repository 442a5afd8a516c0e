"""Every plan of a study gives the same sample and shards, and changing back finds the old ones."""

import random
from pathlib import Path

import pytest

from conceptgrid.corpus.streaming.listing import words_of
from conceptgrid.engine.config import Compute
from conceptgrid.engine.context import Context
from conceptgrid.engine.job import Job
from conceptgrid.study.config import validate
from conceptgrid.study.plan import Plan
from tests import planning
from tests.index.studies import config, documents, write_corpus, write_texts
from tests.workflow.project import PROBES


def shards(planned):
    return [job.name for job in planned.concepts.cells[0].shards]


def warnings(planned):
    return [
        each["warning"] for report in planned.reports for each in getattr(report, "warnings", ())
    ]


def test_a_packing_is_the_same_in_every_plan_whatever_came_between(tiny_model):
    rng = random.Random(0)
    for number in range(40):
        write_texts(f"data/{number:02}.jsonl", documents(number, rng.choice([1, 3, 40])))
    divided = planning.plan(config(tiny_model("bert"), words=100)).divided["t"]
    real, dry = (Context(real, (0,), 0, Compute()) for real in (True, False))
    requests = [(rng.randrange(8000), rng.choice([50, 400, 1500])) for _ in range(40)]
    first = {}
    for request in [*requests, (None, 400), *requests]:
        foreseen, packed = (divided.packed("trial", *request, each) for each in (dry, real))
        assert first.setdefault(request, foreseen) == foreseen == packed
        blocks, total = [each for shard in packed for each in shard], words_of(divided.rest)
        budget = total if request[0] is None else min(request[0], total)
        assert len({each.key for each in blocks}) == len(blocks)
        assert budget <= words_of(blocks) <= budget + max(x.block.words for x in divided.rest)


@pytest.mark.parametrize("index", [True, {"words": 4000}])
def test_dry_narrowed_and_real_plans_and_other_studies_agree(tiny_model, index):
    write_corpus(20)
    study = config(tiny_model("bert"), index=index, layers=[1, 2])
    foreseen = planning.plan(study, real=False)
    assert not Path("results").exists()
    narrowed = Plan(validate(study), True, ["layer=1"])
    planning.plan(study | {"study": "other", "tasks": {"t": {"data": "data/0*"}}})
    for real in (True, False):
        planned = planning.plan(study, real)
        assert shards(planned) == shards(foreseen)
        again = Plan(validate(study), False, ["layer=1"])
        assert [x.name for x in again.jobs.of(Job)] == [x.name for x in narrowed.jobs.of(Job)]
    texts = [[job.text.key for job in x.concepts.cells[0].shards] for x in (planned, narrowed)]
    assert texts[0] == texts[1]


def test_changing_the_data_back_finds_the_old_sample_and_shards(tiny_model):
    write_corpus()
    planning.plan(study := config(tiny_model("bert")))
    write_texts("data/new.jsonl", documents(50))
    before = planning.plan(study)
    assert "were added after" in warnings(before)[0]
    sampled = before.divided["t"].sample.all_sources[0].listed[0].path
    content = sampled.read_bytes()
    write_texts(sampled, documents(51))
    assert not set(shards(planning.plan(study))) & set(shards(before))
    sampled.write_bytes(content)
    assert shards(planning.plan(study)) == shards(before)


def test_a_new_file_changes_nothing_once_the_budget_is_met(tiny_model):
    write_corpus(20)
    before = shards(planning.plan(study := config(tiny_model("bert"), index={"words": 4000})))
    write_texts("data/new.jsonl", documents(50))
    assert shards(planning.plan(study)) == before


def test_with_no_splits_the_held_out_files_are_indexed_too(tiny_model):
    for number, split in enumerate(4 * ["train", "test"]):
        write_texts(f"data/{split}-{number}.jsonl", documents(number))
    Path("data/metadata.csv").write_text("a,b\n1,2\n")
    planned = planning.plan(config(tiny_model("bert"), {"data": "data", "split": "all"}))
    divided = planned.divided["t"]
    assert words_of(divided.rest) == divided.words - divided.sample_words > 0
    assert "taken for metadata" in warnings(planned)[0]


def test_probes_and_tuning_warn_that_they_read_only_the_sample(tiny_model):
    write_corpus()
    study = config(tiny_model("bert"), {"data": "data", "contains": "cat"}, words=1000)
    study["concepts"]["variants"] = ["tuned"]
    found = warnings(planning.plan(study | {"probes": PROBES | {"tasks": ["t"]}}))
    assert [x.partition(" only the sample")[0] for x in found if "only the sample" in x] == [
        "Probes read",
        "Tuning reads",
    ]
