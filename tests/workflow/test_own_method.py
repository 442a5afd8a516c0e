"""A class in a file beside the config, through the real command."""

import shutil

import yaml

import conceptgrid
from conceptgrid.study.files import bundle
from tests.concepts.test_own_methods import ALGORITHMS, OWN, STUDY
from tests.workflow.project import Project


def test_a_file_beside_a_config_in_another_folder_is_run_and_an_edit_reruns_it(tmp_path):
    project, folder = Project.create(tmp_path / "run"), tmp_path / "my configs"
    (project.folder / "config.yaml").unlink()
    folder.mkdir()
    shutil.copy(OWN, folder / "mine.py")
    concepts = {"layers": 2, "algorithms": ALGORITHMS[-1:], "held_out": False}
    study = STUDY | {"concepts": concepts, "report": {"paper": False, "explorer": False}}
    (folder / "study.yaml").write_text(yaml.safe_dump(study))

    def weakest():
        found = conceptgrid.load(project.folder, remote_code=True).clustering()
        assert found.encode("the cat")[1].shape == (2, 4)
        return found.codes.data.min()

    project.run("--configfile", folder / "study.yaml")
    assert 1.5 < weakest() < 2
    (folder / "mine.py").write_text(OWN.read_text().replace("> self.least", "> 2 * self.least"))
    assert project.ran("--configfile", folder / "study.yaml")["user_method"] == 1
    assert weakest() > 3


def test_a_module_finds_the_file_beside_its_hosts_config(project):
    (folder := project.folder / "settings").mkdir()
    shutil.copy(OWN, folder / "mine.py")
    concepts = {"layers": 2, "algorithms": ALGORITHMS[-1:], "held_out": False}
    (folder / "host.yaml").write_text(yaml.safe_dump({"grid": STUDY | {"concepts": concepts}}))
    (project.folder / "Host").write_text(
        'configfile: "settings/host.yaml"\n'
        f"module grid:\n    snakefile: {str(bundle() / 'Snakefile')!r}\n"
        '    config: config["grid"]\n'
        "use rule * from grid as grid_*\n"
    )
    assert "grid_user_method" in project.run("grid_all", "--snakefile", "Host", "--dry-run")
