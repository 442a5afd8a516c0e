"""Who runs in the clustering benchmark.

Each contender takes K, does its imports, and returns the function that is timed: rows -> labels.
"""

import sys
from functools import partial


def ours(algorithm, k, **settings):
    from conceptgrid import cluster

    return getattr(cluster, algorithm)(k, **settings).fit_predict


def ours_in_float32(algorithm, k, **settings):
    from conceptgrid.cluster.kernels import sieve

    sieve.choose_kernel = lambda *_: None
    return ours(algorithm, k, **settings)


def ours_with_avx2(algorithm, k, **settings):
    from conceptgrid.cluster.kernels import byte_products

    del byte_products.KERNELS["vnni"]
    return ours(algorithm, k, **settings)


def released(checkout, algorithm, k, **settings):
    for name in [name for name in sys.modules if name.startswith("conceptgrid")]:
        del sys.modules[name]
    sys.path.insert(0, str(checkout / "workflow"))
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


def super_kmeans(k, quantizer, iterations, **_):
    from superkmeans import SuperKMeans

    thorough = {"iters": iterations, "sampling_fraction": 1.0, "early_termination": False}

    def run(X):
        model = SuperKMeans(k, X.shape[1], quantizer=quantizer, **(thorough if iterations else {}))
        return model.assign_training_points(X, model.train(X))

    return run


OURS = "conceptgrid"

# Speed and inertia are given relative to the first contender of a case.
CASES = {
    "ward": {
        "scikit-learn": scikit_learn_ward,
        "AVX2 kernel": partial(ours_with_avx2, "Ward"),
        OURS: partial(ours, "Ward"),
    },
    "kmeans": {"scikit-learn": scikit_learn_kmeans, OURS: partial(ours, "KMeans")},
    "leaders": {
        "Annoy backend": partial(ours, "Leaders", backend="annoy"),
        OURS: partial(ours, "Leaders"),
    },
    "efforts": {
        "FAISS": faiss_kmeans,
        **{
            f"SuperKMeans {q}, {n or 'default'}": partial(super_kmeans, quantizer=q, iterations=n)
            for q in ("f32", "sq8", "lvq4", "rabitq")
            for n in (None, 10, 25)
        },
        **{f"{OURS}, effort {e}": partial(ours, "KMeans", effort=e) for e in range(6)},
    },
    "sieve": {"float32": partial(ours_in_float32, "Ward"), OURS: partial(ours, "Ward")},
    "fastcluster": {"fastcluster": fastcluster_ward, OURS: partial(ours, "Ward")},
}
SAME_PARTITION = {"ward", "sieve", "fastcluster"}
