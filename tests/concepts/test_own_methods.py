"""A user's own method, from the config: `method: "module:Class"`."""

import shutil
import sys
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
from sklearn.cluster import HDBSCAN, BisectingKMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.preprocessing import scale

import conceptgrid
from conceptgrid.cluster.space import Space
from conceptgrid.cluster.user.clusterer import cluster_rows
from conceptgrid.cluster.user.dictionary import UserDictionary
from conceptgrid.cluster.user.source import UserClass
from conceptgrid.engine.memo import Memo
from conceptgrid.errors import InputError
from tests import planning
from tests.manual.pages import ROOT, blocks
from tests.workflow.project import CONFIG, Project

pytestmark = pytest.mark.usefixtures("brief_probes")

OWN = Path(__file__).parents[1] / "cluster" / "own_methods.py"
ALGORITHMS = [
    {"name": "halves", "method": "sklearn.cluster:BisectingKMeans", "settings": {"n_init": 2}},
    {
        "name": "dense",
        "method": "sklearn.cluster:HDBSCAN",
        "settings": {"min_samples": 12, "copy": True},
    },
    {
        "name": "mixture",
        "method": "sklearn.mixture:GaussianMixture",
        "settings": {"covariance_type": "diag", "tol": "1e-2"},
        "clusters": 3,
    },
    {"name": "signs", "method": "mine:Signs"},
    {"name": "axes", "method": "mine:Axes", "settings": {"least": 1.5}, "clusters": 4},
]
STUDY = {
    "models": CONFIG["models"],
    "tasks": CONFIG["tasks"],
    "concepts": {"layers": 2, "clusters": [4, 6], "algorithms": ALGORITHMS},
}
TEXT = "the cat sat"


@pytest.fixture
def quick():
    with planning.classes_in_this_process():
        yield


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = Project.create(tmp_path_factory.mktemp("own")).folder
    shutil.copy(OWN, folder / "mine.py")
    with chdir(folder), planning.classes_in_this_process():
        planning.run(STUDY)
    return folder


@pytest.fixture
def here(finished, tmp_path, monkeypatch):
    """A copy of the finished study, whose first place no longer has the user's file."""
    monkeypatch.chdir(folder := shutil.copytree(finished, tmp_path / "moved"))
    (finished / "mine.py").rename(finished / "away")
    yield folder
    (finished / "away").rename(finished / "mine.py")


def fits(algorithms, **more):
    config = STUDY | {"concepts": STUDY["concepts"] | {"algorithms": algorithms}} | more
    return {cell.fit.output for cell in planning.plan(config, real=False).concepts.cells}


def test_clusterers_give_the_labels_that_they_give_alone(finished):
    study = conceptgrid.load(finished)
    found = study.clustering(algorithm="halves", clusters=6)
    expected = BisectingKMeans(6, n_init=2, random_state=0).fit_predict(
        scale(found.vectors.astype(float))
    )
    assert adjusted_rand_score(found.words["concept"], expected) == 1
    found = study.clustering(algorithm="dense")
    expected = HDBSCAN(min_samples=12, copy=True).fit_predict(scale(found.vectors.astype(float)))
    assert adjusted_rand_score(found.words["concept"], expected) > 0.99
    noise = found.words["concept"] == -1
    assert 0 < noise.mean() < 1
    np.testing.assert_array_equal(found.codes.sum(axis=1), ~noise)
    assert found.concepts["size"].sum() == (~noise).sum()


def test_a_method_without_a_k_has_one_cell_and_says_how_many_concepts_it_found(finished):
    study = conceptgrid.load(finished)
    cells = study.table("alignment").drop_duplicates(["algorithm", "clusters"])
    sizes = cells.groupby("algorithm")["clusters"].agg(list).to_dict()
    assert sizes == {"halves": [4, 6], "dense": [0], "mixture": [3], "signs": [0], "axes": [4]}
    assert cells.set_index("algorithm")["concepts"][["signs", "mixture"]].tolist() == [4, 3]
    scored = study.table("scoreboard").dropna(subset="algorithm")
    assert set(scored["algorithm"]) == set(sizes)
    assert scored[["accuracy", "fvu"]].notna().all(axis=None)


def test_opening_results_runs_no_code_and_encoding_needs_consent(here):
    source = (here / "mine.py").read_text()
    (here / "mine.py").write_text("open('ran', 'w').close()\n" + source)
    study = conceptgrid.load()
    signs, axes = (study.clustering(algorithm=name) for name in ("signs", "axes"))
    assert signs.encode(TEXT)[1].sum() == 3
    assert np.diff(axes.codes.indptr).max() > 1 and len(axes.concepts) == 4
    assert axes.dictionary.directions.shape == (4, axes.vectors.shape[1])
    with pytest.raises(InputError, match=r"runs the code of mine:Axes.*remote_code=True"):
        axes.encode(TEXT)
    with pytest.raises(InputError, match=r"runs the code of mine:Axes.*--remote-code"):
        study.explain(TEXT, algorithm="axes")
    trusting = conceptgrid.load(remote_code=True)
    with pytest.raises(InputError, match="not what it was"):
        trusting.clustering(algorithm="axes").encode(TEXT)
    assert not (here / "ran").exists()

    (here / "mine.py").write_text(source)
    first = axes.words["sentence"] == axes.words["sentence"][0]
    _, codes = trusting.clustering(algorithm="axes").encode(" ".join(axes.words["word"][first]))
    np.testing.assert_allclose(codes.toarray(), axes.codes[: first.sum()].toarray(), atol=1e-4)
    assert trusting.explain(TEXT, algorithm="axes")["sentences"]


def test_a_tagged_corpus_encodes_lists_of_words_as_they_are_split(finished):
    found, given = conceptgrid.load(finished).clustering(algorithm="signs"), ["a", "cat.", "ca n't"]
    words, _ = found.encode([[], given, TEXT])
    assert words["word"].tolist() == given + TEXT.split()
    assert words["passage"].tolist() == [1, 1, 1, 2, 2, 2]
    assert words["concept"][:3].tolist() == found.assign([given])["concept"].tolist()


def test_only_an_edit_to_its_files_or_another_version_reruns_a_method(here, quick, monkeypatch):
    halves, signs = ALGORITHMS[0], ALGORITHMS[3]
    assert all(path.exists() for path in fits([halves, signs]))
    assert len(fits([signs], seeds=[0, 1])) == 1
    assert len(fits([halves], seeds=[0, 1])) == 4
    seen = fits([signs])
    for file, line in [("helper", "A = 1"), ("mine", "import helper"), ("helper", "A = 2")]:
        with Path(f"{file}.py").open("a") as opened:
            opened.write(f"\n{line}\n")
        seen |= fits([signs])
    assert len(seen) == 3
    monkeypatch.setattr("importlib.metadata.version", lambda name: "99")
    assert not any(path.exists() for path in fits([halves]))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"method": "mien:Signs"}, "needs the module 'mien'.*Did you mean 'mine'"),
        ({"method": "mine:Sings"}, "no class 'Sings'. Did you mean 'Signs'"),
        ({"method": "sklearn.clutser:HDBSCAN"}, "No module named 'sklearn.clutser'"),
        ({"method": "__main__:Signs"}, "needs the module '__main__'"),
        ({"method": "mine.py:Signs"}, 'as "module:Class"'),
        ({"method": "../mine:Signs"}, 'as "module:Class"'),
        ({"method": "sklearn.cluster.HDBSCAN"}, 'as "module:Class"'),
        ({"method": "sklearn.utils:Bunch"}, "has no `fit`"),
        ({"method": "mine:Signs", "settings": {"colums": 1}}, "Did you mean 'columns'"),
        ({"method": "mine:Signs", "clusters": 3}, "takes no `n_clusters`"),
        ({"method": "mine:Signs", "restarts": 3}, "its arguments in `settings`"),
        ({"method": "sklearn.cluster:HDBSCAN", "settings": {"alpha": -1}}, "'alpha' parameter"),
        ({"method": "kmeans", "settings": {"effort": 1}}, "for a class of your own"),
    ],
)
def test_a_mistake_is_found_while_planning(finished, monkeypatch, quick, given, message):
    monkeypatch.chdir(finished)
    with pytest.raises(InputError, match=message):
        fits([given])


def test_planning_imports_the_file_only_in_another_process(here):
    (here / "other.py").write_text("print('noise')\n" + OWN.read_text())
    assert len(fits(["other:Axes"])) == 2
    assert "other" not in sys.modules
    assert not (here / "__pycache__").exists()
    for text, message in [("\nimport absent", "line 2: .*'absent'"), ("\n\nclass", "line 3: ")]:
        (here / "other.py").write_text(text)
        with pytest.raises(InputError, match=f"other.py, {message}"):
            fits(["other:Axes"])


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("Signs", "def fit_predict(self, X): return [-1] * len(X)", "all 50 rows for noise"),
        ("Signs", "def fit_predict(self, X): return X[:, 0]", "a whole number for each"),
        ("Signs", "def fit_predict(self, X): return 1 / 0", r"py, line \d+: .*ZeroDivisionError"),
        ("Axes", "def save(self): return {'all': self}", "'all' as a Changed that cannot be"),
        ("Axes", "def save(self): return super().save() | {'least': 0}", "other codes after"),
        ("Axes", "def encode(self, X): return X[:, :2] * np.nan", "`encode` .* gave NaN"),
        ("Axes", "def directions(self): pass", "is a function"),
        ("Axes", "def save(self): return self.absent", "failed in `save`"),
        ("Axes", "def encode(self, X): return X", r"gave the shape \(50, 3\)"),
    ],
)
def test_a_class_that_breaks_the_rules_is_refused(tmp_path, kind, change, message):
    (tmp_path / "changed.py").write_text(f"{OWN.read_text()}\nclass Changed({kind}):\n {change}\n")
    source = UserClass.find("changed:Changed", [tmp_path], Memo(False))
    vectors = np.random.default_rng(0).normal(size=(50, 3)).astype(np.float32)
    with pytest.raises(InputError, match=message):
        if kind == "Signs":
            cluster_rows(source, {}, vectors)
        else:
            UserDictionary.train(source, {"n_clusters": 2}, Space.of(vectors, None), vectors)


def test_a_decomposition_is_told_from_a_clusterer():
    source = UserClass.find("sklearn.decomposition:PCA", [], Memo(False))
    with pytest.raises(InputError, match="is no clusterer"):
        cluster_rows(source, {}, np.eye(3))


def test_the_manuals_class_is_a_dictionary(tmp_path):
    (tmp_path / "shown.py").write_text(
        *blocks(ROOT / "docs" / "reference" / "dictionaries.md", "python")
    )
    source = UserClass.find("shown:Axes", [tmp_path], Memo(False))
    vectors = np.random.default_rng(0).normal(size=(200, 3)).astype(np.float32)
    found = UserDictionary.train(source, {"n_clusters": 2}, Space.of(vectors, None), vectors)
    assert found.encode(vectors).data.min() > 2
