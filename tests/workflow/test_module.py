"""The workflow among Snakemake's own tools: `module`, the catalog, `--report` and conda."""

import os
import re
import tomllib
import zipfile
from pathlib import Path

import yaml

from tests.workflow import forked

ROOT = Path(__file__).parents[2]

HOST = """
configfile: "config.yaml"

module conceptgrid:
    snakefile: {snakefile!r}
    config: config | {{"study": "hosted"}}

use rule * from conceptgrid as grid_*

rule count:
    default_target: True
    input: "results/hosted/tables/alignment.tsv"
    output: "rows.txt"
    shell: "wc -l < {{input}} > {{output}}"
"""


def snakemake(project, *arguments):
    status, printed = forked.command(
        ["--cores=1", *arguments], project.folder, os.environ, "snakemake"
    )
    assert status == 0, printed


def test_another_workflow_uses_the_catalogs_snakefile_as_a_module(finished):
    snakefile = str(ROOT / "workflow" / "Snakefile")
    (finished.folder / "Snakefile").write_text(HOST.format(snakefile=snakefile))
    finished.configure(concepts={"variants": ["base"], "thetas": [0.5]})
    snakemake(finished, "--rerun-triggers", "mtime", "params")
    assert int((finished.folder / "rows.txt").read_text()) == 1 + 2
    assert set(finished.table("alignment.tsv", "hosted")["theta"]) == {0.5}


def test_a_hosts_script_that_has_the_name_of_ours_is_run_as_usual(project):
    (scripts := project.folder.parent / "scripts").mkdir()
    (scripts / "job.py").write_text("open(snakemake.output[0], 'w').write('mine')")
    own = 'rule own:\n    output: "own.txt"\n    script: "../scripts/job.py"\n'
    host = HOST.format(snakefile=str(ROOT / "workflow" / "Snakefile"))
    (project.folder / "Snakefile").write_text(own + host)
    snakemake(project, "own.txt")
    assert (project.folder / "own.txt").read_text() == "mine"


def test_the_catalogs_rules_are_met(project):
    usage = yaml.safe_load((ROOT / ".snakemake-workflow-catalog.yml").read_text())["usage"]
    assert usage["software-stack-deployment"]["conda"] and usage["report"]
    readme = (ROOT / "README.md").read_text().lower()
    assert "snakemake" in readme and "workflow" in readme
    assert (ROOT / "config" / "README.md").is_file()
    snakemake(project, "--lint", "--snakefile", ROOT / "workflow" / "Snakefile")


def test_the_report_holds_the_figures_and_tables_of_both_halves(both):
    both.run("--report", "report.zip")
    with zipfile.ZipFile(both.folder / "report.zip") as report:
        names = {Path(name).name for name in report.namelist()}
    results = both.folder / "results"
    made = {path.name for path in (*results.glob("tables/*.tsv"), *results.glob("figures/*.png"))}
    assert {"alignment.tsv", "alignment.png", "probes.tsv", "probes-tiny-cat.png"} <= made <= names


def test_the_conda_environment_pins_every_dependency_as_the_constraints_do():
    environment = yaml.safe_load((ROOT / "envs" / "conceptgrid.yaml").read_text())
    pins = dict(pin.split("==") for pin in environment["dependencies"][-1]["pip"])
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    needed = [*project["dependencies"], *extras["annoy"], *extras["umap"]]
    # Snakemake brings itself along.
    names = {re.match(r"[\w-]+", each)[0] for each in needed if not each.startswith("snakemake")}
    assert names <= set(pins)
    constraints = (ROOT / "envs" / "constraints.txt").read_text().lower().replace("_", "-").split()
    assert {f"{name}=={version}" for name, version in pins.items()} <= set(constraints)
