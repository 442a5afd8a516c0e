"""Who runs in the clustering benchmark.

Each contender takes K, does its imports, and returns the function that is timed: rows -> labels.
"""

from functools import partial


def ours(algorithm, k, **settings):
    from conceptgrid import cluster

    return getattr(cluster, algorithm)(k, **settings).fit_predict


def ours_in_float32(algorithm, k, **settings):
    from conceptgrid.cluster.kernels import sieve

    sieve.choose_kernel = lambda *_: None
    return ours(algorithm, k, **settings)


def scikit_learn_ward(k, **_):
    from sklearn.cluster import AgglomerativeClustering

    return AgglomerativeClustering(k).fit_predict


def fastcluster_ward(k, **_):
    import fastcluster
    from scipy.cluster.hierarchy import fcluster

    return lambda X: fcluster(fastcluster.linkage_vector(X, "ward"), k, "maxclust")


def scikit_learn_kmeans(k, **_):
    from sklearn.cluster import KMeans

    return KMeans(k, n_init=1, random_state=0).fit_predict


def faiss_kmeans(k, **_):
    import faiss

    def run(X):
        model = faiss.Kmeans(X.shape[1], k, niter=25, seed=0)  # 25 is also its default
        model.train(X)
        return model.assign(X)[1]

    return run


def super_kmeans(k, quantizer, settings=(), **_):
    """By default it is hierarchical above 100,000 rows, and otherwise fits 30% of the rows."""
    from superkmeans import SuperKMeans

    def run(X):
        model = SuperKMeans(k, X.shape[1], quantizer=quantizer, **dict(settings))
        return model.assign_training_points(X, model.train(X))

    return run


def super_kmeans_with(*quantizers, label="", **settings):
    return {
        f"SuperKMeans {each}{label}": partial(super_kmeans, quantizer=each, settings=settings)
        for each in quantizers
    }


def efforts(*levels, **settings):
    return {f"{OURS}, effort {n}": partial(ours, "KMeans", effort=n, **settings) for n in levels}


OURS = "conceptgrid"
THOROUGH = {"iters": 25, "sampling_fraction": 1.0, "early_termination": False}

# Time and inertia are given relative to the first contender of a case.
CASES = {
    "efforts": {
        **super_kmeans_with("rabitq", "f32"),
        **super_kmeans_with("rabitq", "f32", label=", thorough", **THOROUGH),
        "FAISS": faiss_kmeans,
        "scikit-learn": scikit_learn_kmeans,
        **efforts(*range(6)),
    },
    "fastest": super_kmeans_with("rabitq") | efforts(0),
    "many-clusters": {
        **super_kmeans_with("rabitq", "f32", "sq8", "lvq4"),
        **super_kmeans_with("rabitq", label=", flat", hierarchical=False),
        "FAISS": faiss_kmeans,
        **efforts(0, 3),
    },
    "standardised": efforts(0, scale="standard"),
    "kmeans": efforts(3),
    "ward": {
        "scikit-learn": scikit_learn_ward,
        "without the sieve": partial(ours_in_float32, "Ward"),
        OURS: partial(ours, "Ward"),
    },
    "fastcluster": {"fastcluster": fastcluster_ward, OURS: partial(ours, "Ward")},
    "leaders": {
        "Annoy backend": partial(ours, "Leaders", backend="annoy"),
        OURS: partial(ours, "Leaders"),
    },
}
SAME_PARTITION = {"ward", "fastcluster"}
# In these cases, a peer is stopped once it has taken this many times as long as the fastest one.
PATIENCE = {"many-clusters": 2}
# The fastest peer rounds the vectors, so the inertia of one that does not must be known too.
NEVER_STOPPED = (OURS, "SuperKMeans f32")
