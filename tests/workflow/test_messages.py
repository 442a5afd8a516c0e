"""A mistake, a lock and Ctrl-C each end with one short message."""

import signal
import subprocess
import sys

import pytest

from conceptgrid.errors import InputError


def messages(printed):
    return [line for line in printed.splitlines() if line and "Using profile" not in line]


def test_a_message_is_short_and_printable_whatever_it_quotes():
    message = str(InputError(f"a.csv, line 2: \x1b[2J{'x' * 300_000} is no label. Set `labels`."))
    assert message.startswith(r"a.csv, line 2: \x1b[2J") and message.endswith("Set `labels`.")
    assert len(message) < 1000 and message.isprintable()
    assert len(str(InputError("line\n" * 100_000))) < 1000


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "--cors", "2"], "unrecognized arguments: --cors"),
        (["run", "--cores", "many"], "must be integer or 'all'"),
        (["run", "--cores", "0"], "take 1 or more"),
        (["run", "--config", "seeds"], "--config takes KEY=VALUE"),
        (["run", "--forcerun", "kmean"], "Did you mean 'kmeans'?"),
        (["run", "--configfile", "absent.yaml"], "absent.yaml"),
        (["run", "--config", f"data_seed=\x1b{'x' * 100_000}"], "data_seed"),
    ],
    ids=["flag", "cores", "no cores", "override", "rule", "file", "value"],
)
def test_a_mistake_on_the_command_line(project, arguments, cause):
    (line,) = messages(project.command(*arguments, ok=False))
    assert line.startswith("Error: ") and cause in line
    assert len(line) < 1000 and line.isprintable()


def test_a_target_that_is_nearly_right_is_told_its_name(both):
    table, clustering = "results/tables/alignment.tsv", both.table("alignment.tsv")["clustering"][0]
    meant = {both.folder / table: table, f"{clustering}x": clustering}
    for given, target in (meant | {"results/probes/best/tiny-cat": "results/probes/best"}).items():
        (line,) = messages(both.run(given, ok=False))
        assert line.endswith(f"Did you mean {target!r}?")


def test_a_dry_run_shows_no_traceback(project):
    assert "Traceback" not in project.run("-n", "--verbose")


def test_a_file_where_the_results_should_go(project):
    (project.folder / "results").write_text("mine")
    (line,) = messages(project.run(ok=False))
    assert line.startswith("Error: results") and "Not a directory" in line


def test_snakemakes_own_lock(finished):
    finished.configure(concepts={"thetas": [0.5]})
    locks = finished.folder / ".snakemake" / "locks"
    locks.mkdir(exist_ok=True)
    (locks / "0.output.lock").write_text("results/tables/alignment.tsv\n")
    (line,) = messages(finished.run(ok=False))
    assert "conceptgrid run --unlock" in line
    assert (finished.folder / "results/tables/alignment.tsv").exists()


def test_ctrl_c(finished, fault):
    finished.configure(concepts={"clusters": [5], "variants": ["base"]})
    fault("press Ctrl-C", "os.rename", "*/clusterings/*")
    done = subprocess.run(
        [sys.executable, "-m", "conceptgrid", "run", "--cores=1"],
        cwd=finished.folder,
        capture_output=True,
        text=True,
        start_new_session=True,
        # A test runner in the background has inherited that the signal is ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    )
    stopped, moved = (line for line in messages(done.stdout + done.stderr) if " jobs" not in line)
    assert done.returncode == 130
    assert stopped == "Stopped. Finished results stay: run again to go on."
    assert moved.startswith("Earlier results are set aside in results/")
    assert not list(finished.folder.glob(".snakemake/conceptgrid/*.run"))
