import json
from pathlib import Path

import jsonschema
import pytest
import yaml

from conceptgrid.study.files import bundle
from conceptgrid.study.schema import config_schema

SCHEMA = config_schema()
CONFIGS = sorted((bundle() / "config").glob("*.yaml"))


def test_the_stored_schema_is_current():
    stored = json.loads((bundle() / "config" / "schema.json").read_text())
    assert stored == SCHEMA, "run: python -m conceptgrid.study.schema > config/schema.json"


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.name)
def test_the_schema_takes_the_shipped_configs_and_no_typo(path):
    config, validator = (
        json.loads(json.dumps(yaml.safe_load(path.read_text()))),  # As an editor reads it.
        jsonschema.Draft202012Validator(SCHEMA),
    )
    assert [error.message for error in validator.iter_errors(config)] == []
    assert not validator.is_valid(config | {"tuning": {"epoch": 1}})


@pytest.mark.parametrize("given", [True, {"ablate": True, "steer": False, "audit": True}])
def test_the_schema_takes_switches(given):
    config = {"models": {"m": "m"}, "tasks": {"t": "t.csv"}, "interventions": given}
    jsonschema.validate(config, SCHEMA)


def test_every_key_is_in_the_manual():
    pages = [bundle() / "config" / "README.md", *Path(bundle() / "docs").glob("reference/*.md")]
    manual = "".join(page.read_text() for page in pages)
    keys = {
        key for part in (SCHEMA, *SCHEMA["$defs"].values()) for key in part.get("properties", ())
    }
    assert {key for key in keys if f"`{key}`" not in manual and f"{key}:" not in manual} <= {
        "train",
        "validation",
    }
