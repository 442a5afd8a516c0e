"""Times our own code beside the library that could replace it: python -m tests.benchmarks.libraries

The times are CPU seconds. Each pair must also agree in its result.
"""

import os
import time

import numpy as np
from sklearn.metrics import adjusted_mutual_info_score

from conceptgrid.cluster import Ward
from conceptgrid.cluster.kernels.switch import VARIABLE
from conceptgrid.concepts.reports.stability import adjusted_mutual_information


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def report(task, ours, theirs):
    np.testing.assert_allclose(ours[0], theirs[0], atol=1e-8)
    print(f"{task}: {ours[1]:.3f} s against {theirs[1]:.3f} s, {theirs[1] / ours[1]:.1f} times")


def mutual_information(rng, words=50_000, k=600):
    shares = rng.dirichlet(np.full(k, 2.0))
    a, others = rng.choice(k, (2, words), p=shares)
    b = np.where(rng.random(words) < 0.5, a, others)
    report(
        f"AMI of {words:,} words at K = {k}, ours and scikit-learn's",
        timed(adjusted_mutual_information, a, b),
        timed(adjusted_mutual_info_score, a, b),
    )


def machine_code(rng, rows=10_000, width=768):
    centres = rng.standard_normal((rows // 20, width), np.float32)
    X = centres[rng.integers(len(centres), size=rows)]
    X += rng.standard_normal(X.shape, np.float32)
    found = []
    for value in "10":
        os.environ[VARIABLE] = value
        found.append(timed(Ward(600, device="cpu").fit_predict, X))
    report(f"Ward on {rows:,} x {width}, machine code and plain torch", *found)


if __name__ == "__main__":
    mutual_information(np.random.default_rng(0))
    machine_code(np.random.default_rng(0))
