"""Why Table I is low, and what rollouts add: python -m tests.benchmarks.windows [curves] [ahead]

It stores GPT-2's windows of offensive and other tweets in the current folder.
"""

import sys

import numpy as np
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from conceptgrid.probes.classifiers.config import classifier
from conceptgrid.probes.classifiers.training import Training, family, score_all
from conceptgrid.probes.features import Features
from tests.benchmarks.offence import CONFIG
from tests.planning import plan

SIZES, DROPOUTS = (400, 1600, None), (0, 0.3)
NETWORKS = {"dense": "original-batch20", "cnn": "cnn"}


def stored(**window):
    features = {"layers": [0, -1], "storage": "compact", "classifiers": "means"} | window
    probes = {"features": features, "baselines": []}
    reading = plan(CONFIG | {"probes": probes}).probes.cells[0].fit.reading
    for job in reading.needs:
        if not job.output.exists():
            job.run()
    examples, features = reading.open("offensive")
    return examples, [text for block in features for text in block], reading.recipe


def right(texts, labels, splits, candidates, baseline=None):
    """For each test text, whether the candidate that is best on validation gets it right."""
    train, validation, test = ((Features.of([texts[n] for n in r]), labels[r]) for r in splits)
    training = Training(*train, *validation, 2, memory=10**10)
    modules = [(each, family(each, baseline)) for each in candidates]
    scorers = [own.scorer(each, own.fit(each, training).arrays) for each, own in modules]
    best = min(scorers, key=lambda scorer: training.validate(scorer)["validation_brier"])
    return score_all(best, test[0]).argmax(1) == test[1]


def curves():
    examples, states, recipe = stored(kind="single-pass")
    seen, labels = examples.column("seen"), examples.labels
    fits = np.array([a == b.strip() for a, b in zip(seen, examples.column("text"), strict=True)])
    splits = [np.array(examples.rows(name)) for name in ("train", "validation", "test")]
    last = [text[recipe.window :] for text in states]
    for name, kept in (("all tweets", np.ones_like(fits)), ("tweets that fit", fits)):
        train, validation, test = (rows[kept[rows]] for rows in splits)
        print(f"{name}: {len(test)} test texts, {labels[test].mean():.0%} offensive")
        for size in (each for each in SIZES if (each or 0) < len(train) * 0.8):
            own = (np.sort(np.random.default_rng(0).permutation(train)[:size]), validation, test)
            found = {"tfidf": right(seen, labels, own, [classifier("logistic")], "tfidf")}
            for short, method in NETWORKS.items():
                candidates = [classifier(method, batch_size=20, dropout=d) for d in DROPOUTS]
                found[short] = right(states, labels, own, candidates)
            if size is None:
                found["dense, last layer"] = right(
                    last, labels, own, [classifier(NETWORKS["dense"])]
                )
            shown = ", ".join(f"{key} {each.mean():.3f}" for key, each in found.items())
            lead = found["cnn"].astype(int) - found["tfidf"]
            margin = 1.96 * lead.std() / len(lead) ** 0.5
            print(f"  {len(own[0]):5}: {shown}; cnn leads by {lead.mean():.3f} ± {margin:.3f}")


def ahead():
    """After 5 tokens: logistic regression on each layer's mean, in five folds of 2,500 tweets."""
    examples, states, recipe = stored(kind="rollout-full", window=5, passes=4, texts=2500)
    passes = np.stack(states).reshape(len(states), recipe.passes, 2, recipe.window, -1)
    so_far, written = passes[:, 0].mean(2), passes[:, 1:, :, -1].mean(1)
    labels, scores = examples.labels, []
    for features in (so_far, np.hstack([so_far, written])):
        search = LogisticRegressionCV(
            Cs=[3e-4, 1e-3, 3e-3, 1e-2],
            l1_ratios=(0,),
            cv=3,
            scoring="roc_auc",
            use_legacy_attributes=False,
        )
        probe, matrix = make_pipeline(StandardScaler(), search), features.reshape(len(labels), -1)
        scores.append(cross_val_predict(probe, matrix, labels, method="predict_proba")[:, 1])

    def measures(rows):
        own = [(labels[rows], each[rows]) for each in scores]
        recalls = [np.mean(x[y == 1] > np.quantile(x[y == 0], 0.95)) for y, x in own]
        return np.array([[roc_auc_score(*each) for each in own], recalls])

    drawn = np.random.default_rng(0).integers(len(labels), size=(1000, len(labels)))
    gains = np.quantile([np.diff(measures(rows))[:, 0] for rows in drawn], [0.025, 0.975], axis=0)
    names = ("AUROC", "recall at 5% false alarms")
    for name, (plain, rolled), gain in zip(names, measures(slice(None)), gains.T, strict=True):
        print(f"  {name}: {plain:.3f} so far, {rolled:.3f} looking ahead; gain {gain.round(3)}")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["curves", "ahead"]:
        {"curves": curves, "ahead": ahead}[name]()
