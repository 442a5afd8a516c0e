"""A draft of a study's methods paragraph, with its references."""

from collections.abc import Iterable, Iterator
from typing import Any

from conceptgrid.concepts.config import Concepts, HeldOut
from conceptgrid.corpus.named import DATA_SETS
from conceptgrid.probes.config import Probes
from conceptgrid.store.markdown import escaped
from conceptgrid.study.config import Config

_REFERENCES = {
    "Belrose et al. 2023": "LEACE: Perfect linear concept erasure in closed form. NeurIPS.",
    "Gao et al. 2024": "Scaling and evaluating sparse autoencoders. arXiv:2406.04093.",
    "Hawasly et al. 2024": "Scaling up Discovery of Latent Concepts in Deep NLP Models. EACL.",
    "Hewitt and Liang 2019": "Designing and Interpreting Probes with Control Tasks. EMNLP.",
    "Mölder et al. 2021": "Sustainable data analysis with Snakemake. F1000Research 10:33.",
    "Robinson et al. 2021": "Text Classifications Learned from Language Model Hidden Layers. SAMI.",
    "Ward 1963": "Hierarchical Grouping to Optimize an Objective Function. JASA 58(301).",
    "Wolf et al. 2020": "Transformers: State-of-the-Art Natural Language Processing. EMNLP demos.",
}
_ALGORITHMS = {
    "kmeans": "K-Means",
    "ward": "agglomerative clustering (Ward 1963)",
    "leaders": "the Leaders algorithm",
    "sae": "a TopK sparse autoencoder (Gao et al. 2024)",
}


def methods(config: Config, record: dict[str, Any]) -> str:
    text = " ".join(_sentences(config, record))
    cited = [f"- {key}. {title}" for key, title in _REFERENCES.items() if key in text]
    named = {file.get("data set"): None for files in record["data"].values() for file in files}
    cited += [f"- {name}: {DATA_SETS[name].credit}." for name in named if name]
    return "\n".join(["# Methods", "", text, "", "## References", "", *cited, ""])


def _sentences(config: Config, record: dict[str, Any]) -> Iterator[str]:
    versions = record["versions"]
    models = [
        model["name"] + (f" (commit {model['commit'][:10]})" if "commit" in model else "")
        for model in record["models"]
    ]
    data = [
        f"{name} ({_and({each.get('data set', each['file']): 0 for each in files[:5]})})"
        for name, files in record["data"].items()
    ]
    yield escaped(
        f"We studied {_and(models) or 'imported vectors'} on {_and(data)}, with conceptgrid "
        f"{versions['conceptgrid']}, transformers {versions['transformers']} (Wolf et al. 2020) "
        "and Snakemake (Mölder et al. 2021)."
    )
    if config.concepts:
        yield from map(escaped, _concepts(config, config.concepts))
    if edits := config.interventions:
        kinds = ["ablated concepts at their words"] * bool(edits.ablate)
        if edits.steer:
            kinds.append(f"steered by concepts at strength {_and(edits.steer.strengths)}")
        kinds += ["erased the tags with LEACE (Belrose et al. 2023)"] * edits.erase
        yield (
            f"On up to {edits.words:,} words of the {edits.split} split, we {_and(kinds)}, "
            "each against control edits of the same length or rank."
        )
    if config.probes:
        yield from map(escaped, _probes(config.probes))
    yield f"The seeds were {_and(config.seeds)} for fitting, and {config.data_seed} for the data."
    if record["only"]:
        yield escaped(f"Only the cells with {_and(record['only'])} were computed.")


def _concepts(config: Config, section: Concepts) -> Iterator[str]:
    words = f"up to {section.words:,}" if section.words else "all"
    own = section.algorithms
    names = [
        _ALGORITHMS.get(a.method, a.method) + f" on {a.scale}-scaled vectors" * bool(a.scale)
        for a in own
    ]
    sizes = [k for each in own for k in each.clusters or section.clusters]
    variants = [name for each in own for name in each.variants or section.variants]
    yield (
        f"Following Hawasly et al. 2024, we took the vectors of {words} training words in "
        f"{_layers(section.layers)} of the {_and(variants)} models, pooled over each word's pieces "
        f"by {_and(section.pooling)}, and clustered them into {_and(sizes)} concepts with "
        f"{_and(names)}. A concept counts as aligned if it has over 5 word types, and a share of "
        f"{section.thetas[0]:g} of its words has one tag."
    )
    if "tuned" in variants and any(not model.tuned for model in config.models.values()):
        tuning = config.tuning
        yield f"Tuning took {tuning.epochs} epochs, at a peak rate of {tuning.learning_rate:g}."
    if isinstance(held := section.held_out, HeldOut):
        yield (
            f"Concepts were scored on up to {held.words:,} words of the {held.split} split, beside "
            "a linear probe and its control task (Hewitt and Liang 2019). Intervals are 95%, from "
            "1,000 resamples of sentences."
        )


def _probes(section: Probes) -> Iterator[str]:
    sets = section.feature_sets
    classifiers = [each.name for one in sets for each in section.classifiers_of(one)]
    yield (
        f"Following Robinson et al. 2021, we trained {_and(classifiers)} classifiers on "
        f"{_and(each.name for each in sets)} features of the hidden states, and chose their "
        "settings and layer on the validation split."
    )
    if section.baselines:
        yield f"The baselines were {_and(section.baselines)}."
    if section.monitor:
        yield (
            "Monitors were trained on prefixes and smoothed over 16 tokens. Their thresholds, for "
            f"false-alarm rates of {_and(section.monitor.false_alarms)}, are order statistics of "
            "the highest scores of negative training texts that were not fitted to."
        )


def _layers(layers: Any) -> str:
    if isinstance(layers, dict):
        return _and(f"{_layers(own)} ({name})" for name, own in layers.items())
    return "all layers" if layers == "all" else f"layer{'s' * (len(layers) > 1)} {_and(layers)}"


def _and(values: Iterable[Any]) -> str:
    *first, last = [*dict.fromkeys(map(str, values))] or [""]
    return f"{', '.join(first)} and {last}" if first else last
