"""The probes' rules, through the real command. tests/probes covers the rest of their grid."""

import yaml

from tests.probes.texts import cat_sentences
from tests.workflow.project import Project


def test_a_probe_from_texts_to_tables(tmp_path, tiny_model):
    # As a text's first word, "cat" would be another token.
    (tmp_path / "cats.txt").write_text("\n".join(f"the {text}" for text in cat_sentences()))
    config = {
        "study": "pets",
        "models": {"tiny": str(tiny_model("gpt2"))},
        "tasks": {"cat": {"data": "cats.txt", "contains": ["cat"]}},
        "probes": {"layers": [0], "classifiers": ["logistic"], "baselines": ["majority"]},
    }
    (tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
    project = Project(tmp_path)
    printed = project.run("--verbose")
    rows = project.table("probes.tsv", "pets").query("split == 'test'").set_index("classifier")
    assert rows.loc["logistic", "accuracy"] > 0.9 > rows.loc["majority", "accuracy"]
    assert "Probes and baselines" in printed
    assert (tmp_path / "results/pets/probes/best/tiny-cat/probe.json").exists()
    assert (tmp_path / "results/pets/figures/probes-tiny-cat.png").exists()

    project.configure(probes={"classifiers": ["logistic", "tree"]})
    planned = project.run("--dry-run")
    assert planned.count("Fitting ") == 1
    assert "Extracting " not in planned
