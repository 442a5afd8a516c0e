"""A run changes only what conceptgrid wrote, and ends with 0 only if its results are current."""

import errno
import shutil
from pathlib import Path

import pytest
import yaml

from conceptgrid.engine.ownership import kept
from conceptgrid.study.progress import stages
from tests import planning
from tests.workflow.scattering import COMMANDS, play


@pytest.fixture
def here(both, monkeypatch):
    monkeypatch.chdir(both.folder)
    return both


def write(paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"my {path}")


def kept_copy(path):
    (copy,) = kept.KEPT.glob(f"*/{Path(path).relative_to('results')}")
    return copy


def run_here():
    return planning.run(yaml.safe_load(Path("config.yaml").read_text()), figures=True)


def test_every_byte_of_the_users_outlives_random_commands_and_edits(both):
    both.configure(concepts={"variants": ["base"]})
    assert play(both, 0, [COMMANDS[2], COMMANDS[0], COMMANDS[-1]])


def test_files_beside_a_reports_stay_and_those_in_its_way_are_kept(here, tmp_path):
    (tmp_path / "overleaf").mkdir()
    Path("results/report/paper").symlink_to(tmp_path / "overleaf")
    beside = ["report/paper/.git/HEAD", "report/paper/draft.tex", "probes/best/notes.md"]
    beside = [f"results/{name}" for name in (*beside, "probes/best/tiny-cat/.why", "tables/a.tsv")]
    in_the_way = ["provenance/methods.md", "tables/costs.tsv", "report/paper/README.md"]
    in_the_way = [f"results/{name}" for name in (*in_the_way, "logs/explorer/default.log")]
    write(beside + in_the_way)
    here.configure(report={"paper": True}, probes={"classifiers": ["logistic", "tree"]})
    printed = here.run()
    assert all(Path(path).read_text() == f"my {path}" for path in beside)
    for path in in_the_way:
        assert kept_copy(path).read_text() == f"my {path}" != Path(path).read_text()
        assert f"{path} is now {kept_copy(path)}" in printed
    assert Path("results/report/paper").is_symlink() and len(kept.moves()) == len(in_the_way)
    assert here.run().startswith("Nothing to be done")

    # A report that is dropped takes only its own files along.
    here.configure(report={"paper": False})
    run_here()
    assert {path.name for path in (tmp_path / "overleaf").iterdir()} == {".git", "draft.tex"}
    assert Path("results/report/outdated/paper/README.md").exists()


def test_a_table_that_is_saved_over_during_the_run_is_kept(here):
    here.configure(concepts={"thetas": [0.5]})
    planned = here.plan()
    planned.set_aside.run()
    write(mine := ["results/provenance/methods.md"])
    planned.reports[-1].run()
    assert kept_copy(*mine).read_text() == f"my {mine[0]}" and planned.reports[-1].is_current


def test_a_folder_at_a_files_path_and_a_file_at_a_folders_are_kept(here):
    Path("results/tables/costs.tsv").unlink()
    shutil.rmtree("results/provenance")
    shutil.rmtree("results/probes/best")
    write(mine := ["results/tables/costs.tsv/a", "results/provenance", "results/probes/best"])
    here.run()
    assert all(kept_copy(path).read_text() == f"my {path}" for path in mine)
    assert not stages.pending(here.plan())


@pytest.mark.parametrize("name", ["tables/costs.tsv", "probes/best"])
def test_what_is_kept_on_another_disk_appears_whole_or_stays(here, monkeypatch, name):
    def rename(source, path):
        if kept.KEPT not in source.parents:
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        if is_full:
            raise OSError(errno.ENOSPC, "No space left on device")
        return source.replace(path)

    def content(top):
        return [each.read_bytes() for each in sorted([top, *top.rglob("*")]) if each.is_file()]

    whole, is_full = content(path := Path("results", name)), True
    monkeypatch.setattr(Path, "rename", rename)
    with pytest.raises(OSError, match="No space"):
        kept.keep(path)
    assert content(path) == whole and not list(kept.KEPT.glob("*/*/*"))
    is_full = False
    kept.keep(path)
    assert content(kept_copy(path)) == whole and not path.exists()


def test_a_forced_job_keeps_the_notes_in_its_folder(here):
    folder = Path(here.table("probes.tsv")["probe"][0])
    write([note := folder / "notes.md"])
    assert "no record of writing" in here.run(folder, "--force", "--no-hooks", ok=False)
    assert "--delete-all-output would" in here.run("--delete-all-output", ok=False)
    here.run(folder, "--force")
    assert kept_copy(note).read_text() == f"my {note}" and len(kept.moves()) == 1


def test_so_does_a_forced_store_that_the_config_no_longer_plans(here):
    folder = Path(here.table("alignment.tsv")["store"][0]).parent
    write([note := folder / "notes.md"])
    here.configure(concepts={"layers": [1]})
    here.run(folder, "--force")
    assert kept_copy(note).read_text() == f"my {note}" and len(kept.moves()) == 1


@pytest.mark.parametrize(
    ("arguments", "ok"),
    [
        (["download"], True),
        (["--executor", "dryrun"], True),
        (["--until", "corpus"], True),
        (["results/tables/alignmnt.tsv"], False),
    ],
    ids=["download", "dryrun", "until", "mistyped"],
)
def test_a_command_that_makes_no_table_moves_none(finished, arguments, ok):
    def reports():
        return {p: t for p, t in finished.files().items() if p.parts[1] in ("tables", "report")}

    before = reports()
    finished.configure(concepts={"thetas": [0.5]})
    printed = finished.run(*arguments, ok=ok)
    assert reports() == before
    assert ok or "Did you mean 'results/tables/alignment.tsv'?" in printed


def test_a_report_that_the_config_has_dropped_is_no_target(finished):
    finished.configure(report={"explorer": False})
    assert "has no target" in finished.run("results/report/index.html", ok=False)


@pytest.mark.parametrize(
    ("path", "spoil", "rule"),
    [
        ("tables/alignment.tsv", lambda path: path.write_text(""), "alignment_table"),
        (
            "tables/probes.parquet",
            lambda path: path.write_bytes(path.read_bytes()[::-1]),
            "probe_tables",
        ),
        ("probes/best/tiny-cat", shutil.rmtree, "probe_tables"),
        ("report/explorer/data/study.js", Path.unlink, "explorer"),
    ],
)
def test_a_report_that_is_not_as_it_was_written_is_due(here, path, spoil, rule):
    spoil(Path("results", path))
    assert rule == stages.pending(here.plan())[0].RULE


def test_snakemake_makes_such_a_report_again_whatever_its_records_say(here):
    table, probe = Path("results/tables/alignment.tsv"), Path("results/probes/best/tiny-cat")
    whole = table.read_bytes()
    table.write_text("")
    shutil.rmtree(probe)
    shutil.rmtree(".snakemake")
    assert here.ran(table, "results/probes/best") == {"alignment_table": 1, "probe_tables": 1}
    assert table.read_bytes() == whole and (probe / "probe.json").exists()


@pytest.mark.parametrize(
    ("pattern", "spoil", "rule"),
    [
        ("clusterings/kmeans/*", lambda path: path.write_text(""), "kmeans"),
        ("probes/fitted/*/weights.safetensors", Path.unlink, "probe_fit"),
        ("models/*/model.safetensors", lambda p: p.write_bytes(p.read_bytes()[::-1]), "tune"),
        ("models/*.test.json", lambda path: path.write_text("{}"), "score_tagger"),
    ],
)
def test_a_result_that_is_not_as_it_was_written_is_due(here, pattern, spoil, rule):
    assert not stages.pending(here.plan())
    spoil(min(Path("results").glob(pattern)))
    assert rule == stages.pending(here.plan())[0].RULE


def test_a_result_is_not_due_for_a_note_in_it_or_for_weights_behind_a_link(here, tmp_path):
    (weights,) = Path("results").glob("models/*/model.safetensors")
    weights.symlink_to(shutil.move(weights, tmp_path))
    write([weights.with_name("notes.md")])
    assert not stages.pending(here.plan())


def test_an_edited_result_is_kept_whole_and_made_again_before_a_table_reads_it(here):
    scores, table = min(Path("results").glob("alignments/*/scores.json")), "tables/alignment.tsv"
    whole = scores.read_bytes(), Path("results", table).read_bytes()
    write([scores])
    assert "no record of writing" in here.run("--no-hooks", ok=False)
    assert here.ran(f"results/{table}") == {"align": 1, "alignment_table": 1}
    assert (scores.read_bytes(), Path("results", table).read_bytes()) == whole
    assert kept_copy(scores).read_text() == f"my {scores}"
    assert kept_copy(scores.with_name("concepts.json")).exists()


def test_snakemakes_report_is_refused_for_another_configs_tables(finished):
    finished.configure(concepts={"thetas": [0.5]})
    assert "not all this config's" in finished.run("--report", "report.zip", ok=False)


def test_a_file_that_changes_after_its_jobs_have_read_it_fails_the_run(here, fault):
    Path("results/provenance/methods.md").unlink()
    fault("add a line to texts.txt", "os.rename", "*/provenance/methods.md")
    assert "changed during this run" in here.run(ok=False)
