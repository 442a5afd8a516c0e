"""What earlier releases left in a study's folder. test_release.py has their real studies."""

import json

from conceptgrid.store.older import studies
from conceptgrid.store.older.records import read_benchmark


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("{}")
    return {folder / name for name in names}


def test_the_first_releases_reports_are_known_by_their_names_and_their_copies(tmp_path):
    own = write(tmp_path, "tables/costs.tsv", "tables/costs.parquet", "report/paper/README.md")
    write(tmp_path, "tables/alignment.tsv", "tables/mine.tsv", "report/paper/.notes")
    assert set(studies.report_files(tmp_path)) == own


def test_the_second_releases_reports_are_those_of_its_receipts_without_ledgers(tmp_path):
    own = write(tmp_path, "tables/a.tsv", "tables/a.parquet")
    write(tmp_path, "tables/b.tsv", ".reports/written/b.json", ".reports/damaged.json")
    for name in "ab":
        receipt = json.dumps({"files": [f"tables/{name}.tsv"]})
        (tmp_path / f".reports/{name}.json").write_text(receipt)
    assert set(studies.report_files(tmp_path)) == own


def test_the_first_releases_log_corrects_its_benchmark_file(tmp_path):
    benchmark, log = tmp_path / "job.tsv", tmp_path / "job.log"
    assert read_benchmark(benchmark, log) == {"warnings": []}
    benchmark.write_text("s\tcpu_time\tmax_rss\n3.5\t1\tNA\n")
    log.write_text("Warning: few words\nCPU time: 2.5 s\nPeak memory: 300 MB\n")
    measures = {"seconds": 3.5, "cpu_seconds": 2.5, "memory_mb": 300}
    assert read_benchmark(benchmark, log) == measures | {"warnings": [{"warning": "few words"}]}
