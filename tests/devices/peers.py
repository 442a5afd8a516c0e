"""What others would use. Each imports its library when it is called, and returns what it found.

The plain torch versions stand in where no library is installed. Clusterings give (rows,) labels,
and autoencoders a function that rebuilds a tensor of vectors.
"""

import numpy as np
import torch
from scipy.cluster.hierarchy import fcluster
from torch.nn import functional

from conceptgrid.cluster.dendrogram import linkage_from_merges

ITERATIONS, BLOCK, BATCH = 25, 8192, 4096


def bare_passes(model, ids, pieces):
    """Run the model on full batches of (inputs, length) ids, and keep nothing."""
    with torch.no_grad():
        for batch in ids.split(max(1, pieces // ids.shape[1])):
            model(input_ids=batch.to(model.device), use_cache=False)


def plain_kmeans(points, k, device):
    """Lloyd's iterations from random rows, in float32."""
    x = torch.from_numpy(points).to(device)
    centres = x[np.random.default_rng(0).permutation(len(x))[:k]]
    for _ in range(ITERATIONS):
        squares = centres.square().sum(1)
        tiles = (torch.addmm(squares, block, centres.T, alpha=-2) for block in x.split(BLOCK))
        labels = torch.cat([tile.argmin(1) for tile in tiles])
        sizes = torch.bincount(labels, minlength=k)[:, None]
        sums = torch.zeros_like(centres).index_add_(0, labels, x)
        centres = torch.where(sizes > 0, sums / sizes, centres)
    return labels.cpu().numpy()


def faiss_on_gpu(points, k):
    import faiss

    if not faiss.get_num_gpus():
        raise ModuleNotFoundError(name="faiss-gpu")
    model = faiss.Kmeans(points.shape[1], k, niter=ITERATIONS, seed=0, gpu=1)
    model.train(points)
    return model.assign(points)[1]


def cuml_kmeans(points, k):
    from cuml.cluster import KMeans

    return KMeans(n_clusters=k, n_init=1, random_state=0, output_type="numpy").fit_predict(points)


def plain_ward(points, k, device):
    """Merge all reciprocal nearest neighbours in each round. In float32, it is not exact."""
    x = torch.from_numpy(points - points.mean(axis=0)).to(device)
    sizes, leaves, pairs, costs = x.new_ones(len(x)), np.arange(len(x)), [], []
    while len(x) > 1:
        squares, found = x.square().sum(1), []
        for start in range(0, len(x), BLOCK // 4):
            rows = slice(start, start + BLOCK // 4)
            tile = torch.addmm(squares, x[rows], x.T, alpha=-2).add_(squares[rows, None])
            tile.div_(1 / sizes[rows, None] + 1 / sizes).diagonal(start).fill_(torch.inf)
            found.append(tile.min(1))
        cost, nearest = (torch.cat(each).cpu().numpy() for each in zip(*found, strict=True))
        own = np.arange(len(x))
        left = np.flatnonzero((nearest[nearest] == own) & (own < nearest))
        left = left if len(left) else cost.argmin(keepdims=True)  # Rounding can leave no pair.
        right = nearest[left]
        pairs.append(np.stack([leaves[left], leaves[right]], axis=1))
        costs.append(cost[left])
        x[left] += (x[right] - x[left]) * (sizes[right] / (sizes[left] + sizes[right]))[:, None]
        sizes[left] += sizes[right]
        kept = np.delete(own, right)
        x, sizes, leaves = x[kept], sizes[kept], leaves[kept]
    heights = np.sqrt(2 * np.concatenate(costs, dtype=np.float64).clip(0))
    return fcluster(linkage_from_merges(np.concatenate(pairs), heights), k, "maxclust")


def _batches(x, epochs):
    rng = np.random.default_rng(0)
    for _ in range(epochs):
        yield from (x[rows] for rows in torch.from_numpy(rng.permutation(len(x))).split(BATCH))


def plain_autoencoder(points, latents, active, epochs, device):
    """TopK with autograd and Adam. On CUDA, its encoder multiplies in bfloat16."""
    x = torch.from_numpy(points).to(device)
    drawn = torch.randn(latents, x.shape[1], generator=torch.Generator().manual_seed(0))
    decoder = functional.normalize(drawn).to(device)
    weights = [decoder.clone(), decoder.new_zeros(latents), decoder, x.mean(0)]
    encoder, bias, decoder, centre = (each.requires_grad_() for each in weights)

    def rebuild(batch):
        with torch.autocast(device.type, torch.bfloat16, enabled=device.type == "cuda"):
            values = functional.linear(batch - centre, encoder, bias)
        codes, chosen = values.topk(active, sorted=False)
        return (codes.float().relu()[:, None] @ functional.embedding(chosen, decoder))[
            :, 0
        ] + centre

    optimizer = torch.optim.Adam(weights, 2e-3)
    for batch in _batches(x, epochs):
        (rebuild(batch) - batch).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        with torch.no_grad():
            decoder /= decoder.norm(dim=1, keepdim=True)
    return rebuild


def sparsify_autoencoder(points, latents, active, epochs, device):
    """Its trainer takes a model, not vectors, so this is that trainer's loop with its defaults."""
    import sparsify
    from schedulefree import ScheduleFreeWrapper
    from sparsify.sign_sgd import SignSGD

    x = torch.from_numpy(points).to(device)
    settings = sparsify.SparseCoderConfig(num_latents=latents, k=active)
    sae = sparsify.SparseCoder(x.shape[1], settings, device)
    sae.b_dec.data = x.mean(dim=0)
    steps = SignSGD(sae.parameters(), lr=5e-3 / (latents / 2**14) ** 0.5)
    optimizer = ScheduleFreeWrapper(steps, momentum=0.95)
    optimizer.train()
    for batch in _batches(x, epochs):
        sae.set_decoder_norm_to_unit_norm()
        sae(batch).fvu.backward()
        sae.remove_gradient_parallel_to_decoder_directions()
        optimizer.step()
        optimizer.zero_grad()
    optimizer.eval()
    return lambda batch: sae(batch).sae_out
