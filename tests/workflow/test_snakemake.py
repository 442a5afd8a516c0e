"""What Snakemake does by itself, on Snakefiles of a few lines.

Each test is the reason for a piece of our engine, as docs/architecture.md lists them. If one fails
after an upgrade of Snakemake, that piece may have become needless.
"""

import os
import re
from pathlib import Path

import pytest

from tests.workflow import forked

# Two clusterings are made from one store, and the store from a corpus.
CHAIN = """
rule all:
    input: "first", "second"
rule extract:
    input: "corpus"
    output: "store"
    shell: "touch store"
rule first:
    input: {store}
    output: "first"
    shell: "touch first"
rule second:
    input: {store}
    output: "second"
    shell: "touch second"
"""
PLAIN, ANCIENT = CHAIN.format(store='"store"'), CHAIN.format(store='ancient("store")')
TABLE = """
rule table:
    output: "table.tsv", f"receipt-{config['key']}"
    params: key=config["key"]
    shell: "echo {params.key} | tee {output}"
"""


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def snakemake(snakefile, *arguments):
    """Return all that it printed, when it ran with the triggers of our profile."""
    Path("Snakefile").write_text(snakefile)
    arguments = [*arguments, "--rerun-triggers", "params", "--cores=1", "--scheduler=greedy"]
    return forked.command(arguments, Path.cwd(), dict(os.environ), "snakemake")[1]


def due(snakefile, *arguments):
    printed = snakemake(snakefile, *arguments, "--dry-run")
    assert "Job stats" in printed or "Nothing to be done" in printed, printed
    return set(re.findall(r"^(\w+) +\d+$", printed, re.MULTILINE)) - {"all", "total"}


def write_in_order(*names):
    for time, name in enumerate(names, 1000):
        Path(name).touch()
        os.utime(name, (time, time))


def test_it_compares_file_times_whatever_the_triggers_say():
    write_in_order("corpus", "first", "second", "store")
    assert due(PLAIN) == {"first", "second"}


@pytest.mark.parametrize("snakefile", [PLAIN, ANCIENT], ids=["plain", "ancient"])
def test_a_store_that_is_made_again_reruns_all_that_was_made_from_it(snakefile):
    write_in_order("corpus", "first")
    assert due(snakefile) == {"extract", "first", "second"}


def test_an_ancient_input_can_hide_a_missing_result():
    write_in_order("store", "first", "corpus")
    assert due(ANCIENT) == {"extract"}


def test_neither_params_nor_a_missing_receipt_rerun_a_table_without_snakemakes_records():
    write_in_order("table.tsv", "receipt-old")
    assert due(TABLE, "table.tsv", "--config", "key=new") == set()


def test_it_takes_an_edited_output_for_current():
    snakemake(TABLE, "--config", "key=one")
    assert Path("table.tsv").read_text() == "one\n"
    Path("table.tsv").write_text("")
    assert due(TABLE, "--config", "key=one") == set()


def test_it_deletes_a_users_file_in_the_folder_of_a_job_that_runs_again():
    Path("model").mkdir()
    write_in_order("model/notes.md")
    snakemake('rule tune:\n output: directory("model")\n shell: "mkdir model"', "--force")
    assert Path("model").exists() and not Path("model/notes.md").exists()


def test_its_lock_outlives_a_killed_run():
    killed = PLAIN + "onstart:\n    import os\n    os._exit(1)\n"
    write_in_order("corpus")
    snakemake(killed)
    assert "LockException" in snakemake(PLAIN)


def test_its_default_rate_limit_leaves_a_timer_for_each_round_of_the_scheduler():
    rules = """
import threading
rule all:
    input: expand("{n}.txt", n=range(5))
rule one:
    output: "{n}.txt"
    shell: "touch {output}"
onsuccess:
    print("timers:", sum(isinstance(each, threading.Timer) for each in threading.enumerate()))
"""
    assert "timers: 0" not in (printed := snakemake(rules)) and "timers:" in printed
    rules += "from conceptgrid.study.snakefile.invocation import drop_rate_limit\n"
    rules += "onstart:\n    drop_rate_limit(workflow)\n"
    assert "timers: 0" in snakemake(rules, "--forceall")
