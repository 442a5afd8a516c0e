import re
from pathlib import Path

import pytest

from conceptgrid.errors import InputError
from conceptgrid.study.files import bundle, load_config

MINIMAL = "models:\n  m: some/model\ntasks:\n  t: {data: café.conllu}\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(text, **overrides):
        Path("mine.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return load_config([Path("mine.yaml")], overrides)

    return load


@pytest.mark.parametrize("path", sorted((bundle() / "config").glob("*.yaml")), ids=lambda p: p.name)
def test_shipped_configs_are_valid_and_name_their_study(path):
    assert (load_config([path], {}).study is None) == (path.name == "config.yaml")


def test_nothing_of_the_example_leaks_into_a_users_config(load):
    config = load(MINIMAL)
    assert (list(config.models), list(config.tasks), config.concepts) == (["m"], ["t"], None)


def test_without_a_config_the_example_finds_its_data_from_any_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = load_config([], {"seeds": ["4"]})
    assert config.seeds == (4,)
    sources = [source for task in config.tasks.values() for source in task.all_sources]
    assert len(sources) == 5 and all(str(bundle()) in str(each.data) for each in sources)


def test_only_what_make_adds_to_the_example_needs_annoy():
    files = [bundle() / "config" / name for name in ("config.yaml", "additions/annoy.yaml")]
    plain, added = (load_config(own, {}).concepts.algorithms for own in (files[:1], files))
    assert {each.backend for each in plain} == {"conceptgrid"}
    assert (added[:-1], added[-1].backend) == (plain, "annoy")


def test_overrides_merge_into_sections(load):
    config = load(MINIMAL + "concepts: {layers: [1], clusters: 9}", concepts={"layers": ["-1"]})
    assert (config.concepts.layers, config.concepts.clusters) == ((-1,), (9,))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_encodings_and_line_ends(load, encoding):
    assert load(MINIMAL.replace("\n", "\r\n").encode(encoding)) == load(MINIMAL)


def test_yaml_is_read_as_people_mean_it(load):
    config = load(
        "models:\n  no: &m {name: a/b, revision: 0123456, remote_code: yes}\n"
        "  2024: {<<: *m, name: c/d}\n"
        "tasks: {on: {data: a.txt, contains: [no, yes]}}\n"
        "tuning: {learning_rate: 1e-4, words: 50_000}\nconcepts:\n"
    )
    assert list(config.models) == ["no", "2024"]
    assert (config.models["2024"].revision, config.models["no"].remote_code) == ("0123456", True)
    assert config.tasks["on"].contains == ("no", "yes")
    assert (config.tuning.learning_rate, config.tuning.words) == (1e-4, 50_000)
    assert config.concepts.layers == "all"


def test_names_that_look_like_numbers_keep_their_spelling(load):
    task = load(
        MINIMAL
        + "  u: {data: a, contains: 3.10, label_map: {1: a, true: b}, split: [.80, 0.20, 0]}"
    ).tasks["u"]
    assert (task.contains, task.label_map) == (("3.10",), {"1": "a", "true": "b"})
    assert task.split == (0.8, 0.2, 0)


def test_a_source_can_keep_all_where_its_task_does_not(load):
    more = "  u: {contains: cat, keep: with-keyword, sources: [a, {data: b, keep: all}]}"
    sources = load(MINIMAL + more).tasks["u"].all_sources
    assert [source.keep for source in sources] == ["with-keyword", "all"]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ("concept: {}", "unknown key 'concept'. Did you mean 'concepts'?"),
        ("concepts: {layer: 1}", "concepts: unknown key 'layer'. Did you mean 'layers'?"),
        ("concepts: {layers: [top]}", "concepts.layers.0: a layer is a number, or a share"),
        ("concepts: {layers: []}", "concepts.layers: give at least one entry"),
        ("concepts: {clusters: [0]}", "concepts.clusters.0: expected greater than 0, not 0"),
        ("concepts: {thetas: 95}", "concepts.thetas.0: expected less than or equal to 1"),
        ("concepts: {models: [n]}", "concepts.models: 'n' is not defined"),
        ("concepts: {algorithms: [kmean]}", "Did you mean 'kmeans'?"),
        ("concepts: {algorithms: [ward, ward]}", "two algorithms are called 'ward'"),
        ("concepts: {algorithms: {name: ward, restarts: 2}}", "a setting of kmeans, not of ward"),
        ("concepts: {algorithms: {name: ward, backend: annoy}}", "ward has no backend 'annoy'"),
        ("concepts: {frequency: {min: 9, max: 2}}", "no word is left"),
        ("concepts: [1]", "concepts: expected `key: value` entries"),
        ("study: ../up", "names a folder"),
        ("models: {}", "mine.yaml, line 5: the key 'models' is already set on line 1"),
        ("  u: {data: a, label_map: {1: a, 1.0: b}}", "the label '1' is listed twice"),
        ("  u: {data: *.csv}", "Put quotes around a pattern"),
        ('  u: {data: "C:\\data"}', "single quotes around a path"),
        ("tuning:\xa0\n  epochs: 1", "Line 5 has a no-break space"),
        ("seeds: [1\n", "mine.yaml, line 6"),
        ("tuning:\n\tepochs: 1", "Indent with spaces"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(load, more, message):
    with pytest.raises(InputError, match=re.escape(message)) as raised:
        load(MINIMAL + more)
    assert "\n" not in str(raised.value)


def test_an_empty_or_missing_file(load):
    with pytest.raises(InputError, match="holds no"):
        load("# nothing")
    with pytest.raises(InputError, match=r"absent\.yaml: No such file"):
        load_config([Path("absent.yaml")], {})


@pytest.mark.parametrize(
    "text",
    [
        "models: &a {x: *a}",
        "models: &a {<<: *a}",
        "models: " + "[" * 5000 + "]" * 5000,
        "models: " + "{a: " * 100 + "}" * 100,
        "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(12)),
    ],
    ids=["circle", "merged circle", "very deep", "deep", "multiplying aliases"],
)
def test_endless_yaml_gets_one_line(load, text):
    with pytest.raises(InputError, match=r"^mine\.yaml nests deeper than 30 levels.*anchor[^\n]*$"):
        load(text)


def test_a_config_in_another_encoding_is_refused_rather_than_garbled(load):
    with pytest.raises(InputError, match=r"mine\.yaml is not text in a known encoding"):
        load(("# Кошка спит на окне\n" + MINIMAL.replace("café", "кошка")).encode("cp1251"))


def test_a_config_knows_the_folders_of_its_files_and_the_last_comes_first(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "site").mkdir()
    (tmp_path / "site/site.yaml").write_text("seeds: [1]")
    (tmp_path / "config.yaml").write_text("models: {m: gpt2}\ntasks: {t: {data: a.txt}}")
    files = [Path("config.yaml"), Path("site/site.yaml")]
    assert load_config(files, {}).file_folders == (tmp_path / "site", tmp_path)
    assert load_config([], {}).file_folders == (tmp_path,)
