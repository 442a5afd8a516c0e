"""Every path that uses a GPU, at a small size. Each returns numbers that the CPU must give too.

A path imports what a bare GPU machine may lack only when it runs.
"""

import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib import import_module
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

import numpy as np
import torch
import transformers

from conceptgrid import cluster
from conceptgrid.activations.recipe import Recipe
from conceptgrid.activations.rollout import rollout
from conceptgrid.cluster.codes import one_hot
from conceptgrid.cluster.dictionary import FittedDictionary
from conceptgrid.cluster.steps import efforts
from conceptgrid.cluster.twins.tiles import precision_for
from conceptgrid.cluster.vectors import unexplained
from conceptgrid.concepts.dictionaries.encoding import encode_rows, quickest_encoder
from conceptgrid.concepts.index.encoding import LayerDictionary, encode_table
from conceptgrid.corpus.records import Sentence
from conceptgrid.corpus.words.table import Words
from conceptgrid.models.devices import add_rows, pick_device
from conceptgrid.models.editing.shifting import shifting
from conceptgrid.models.generation.loop import generate
from conceptgrid.models.generation.tree import PrefixTree
from conceptgrid.models.generation.watching import watching
from conceptgrid.models.lens import LogitLens
from conceptgrid.models.loading.kernels import no_hub_kernels
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.sources.source import ModelSource
from tests.devices.dictionaries import every_kind, random_clusters, random_coder
from tests.devices.materials import mixtures, table_of
from tests.models.families import save_family
from tests.tiny_models import TEXT

SENTENCES = [line.split()[n:] for line in TEXT for n in range(8)]
# The last text is longer than a tiny model's context.
TEXTS = [" ".join(each) for each in SENTENCES] + [" ".join(2 * TEXT).upper()]
WORDS = Words.of([Sentence(tuple(each), ()) for each in SENTENCES], tagged=False)
TAGGED = Words.of([Sentence(tuple(x), tuple("ab"[len(w) % 2] for w in x)) for x in SENTENCES])
LABELLED = Words.of([Sentence(tuple(x), ("ab"["the" in x],) * len(x)) for x in SENTENCES])
WIDTH = 32


class Check(NamedTuple):
    run: Callable
    tolerance: float = 1e-4
    on_real: float | None = None
    """The tolerance on a real GPU, where training or a choice can amplify its other rounding."""
    gpus: int = 1
    needs_cuda: bool = False


@dataclass
class Materials:
    folder: Path
    tiny: bool

    def source(self, family="llama", **settings):
        if not (self.folder / family / "tokenizer.json").exists():
            save_family(family, self.folder / family)
        return ModelSource(str(self.folder / family), **settings)

    @cached_property
    def points(self):
        """Eight distinct clouds. For a real GPU they have more rows than one of its tiles."""
        rng, each = np.random.default_rng(0), 150 if self.tiny else 1200
        centres = 4 * rng.normal(size=(8, 24)).repeat(each, 0)
        return (centres + rng.normal(size=centres.shape)).astype(np.float32)


def vectors_of(source):
    runtime = Runtime.load(source, deepest=2)
    return np.hstack([*runtime.vectors(runtime.encode(SENTENCES), [1, 2]).values()])


def extract(materials, family="llama", **settings):
    return vectors_of(materials.source(family, **settings))


def adapted(materials):
    import peft

    if not (folder := materials.folder / "adapter").exists():
        model = Runtime.writer(materials.source()).model
        settings = peft.LoraConfig(target_modules=["q_proj", "v_proj"], init_lora_weights=False)
        peft.get_peft_model(model, settings).save_pretrained(folder)
    return vectors_of(ModelSource(str(folder)))


def quantised(materials, bits):
    with no_hub_kernels():
        import_module("bitsandbytes")
        if not (folder := materials.folder / f"{bits} bits").exists():
            plain, settings = materials.source().name, {f"load_in_{bits}bit": True}
            transformers.AutoModelForCausalLM.from_pretrained(
                plain,
                quantization_config=transformers.BitsAndBytesConfig(**settings),
                device_map="cpu",
            ).save_pretrained(folder)
            transformers.AutoTokenizer.from_pretrained(plain).save_pretrained(folder)
    return vectors_of(ModelSource(str(folder)))


def embedded(materials):
    from conceptgrid.models.encoder import from_model

    return from_model(materials.source("bert"))(TEXT)


def roll(materials):
    runtime = Runtime.writer(materials.source())
    return rollout(runtime, [[5, 6], [7, 8, 9, 10]], Recipe("rollout", (0, 2), window=4, passes=2))


def steered(materials):
    """Prompts of two lengths are continued beyond the model's context, with a shifted layer."""
    runtime = Runtime.writer(materials.source(context=16))
    with shifting(runtime.traits, 1, torch.linspace(-0.1, 0.1, WIDTH)):
        steps = list(islice(generate(runtime, [range(5, 17), range(20, 34)], [2]), 7))
    states = torch.cat([step.states[2][:, -1] for step in steps], dim=1)
    return np.hstack([states.cpu().numpy(), steps[-1].ids.cpu().numpy() / 100])


def through_tree(materials):
    """Rows that share their beginning are continued by two tokens, and then read again."""
    runtime = Runtime.writer(materials.source())
    tree, rows = PrefixTree.of(runtime), [range(5, 17), [5, 6, 7, 30], [5, 6, 7, 31, 32]]
    *_, last = islice(generate(runtime, rows, tree=tree, finished={1}), 2)
    tree.prune(8)
    return np.hstack([tree.last_logits(rows).cpu().numpy(), last.ids.cpu().numpy() / 100])


def promoted(materials):
    lens, directions = LogitLens.load(materials.source()), mixtures(20, WIDTH, 4)
    assert all(lens.promoted(directions, False, 3))
    return lens.logit_changes(directions, False).cpu().numpy()


def watched(materials):
    """The model's own `generate`, with a score for each token as a monitor has."""
    model = Runtime.writer(materials.source()).model
    ids = torch.tensor([[5, 6, 7], [8, 9, 10]], device=model.device)
    scorer, limits = (lambda states: states.sum(2)), (lambda _: np.inf)
    with watching(model, 2, lambda: scorer, lambda _: limits, lambda _: None) as watch:
        model.generate(input_ids=ids, max_new_tokens=4, do_sample=False)
    return np.concatenate(watch.scores)


def rebuilt(materials):
    from conceptgrid.concepts.held_out.loss import LossMeter

    meter = LossMeter(Runtime.writer(materials.source()), WORDS)
    return np.concatenate([meter.losses(layer, [np.copy, np.zeros_like]) for layer in (1, 2)])


def intervened(runtime, evaluator, words):
    from conceptgrid.interventions.measuring.evaluator import LayerEdit, own_loss

    edits = [LayerEdit(torch.neg), LayerEdit(torch.zeros_like, np.arange(len(words)) % 3 == 0)]
    totals = evaluator(runtime, words, 2).run(edits, own_loss)
    return np.concatenate([values.ravel() for each in totals for values in (each.rise, each.kl)])


def edited(materials):
    from conceptgrid.interventions.measuring.evaluator import EditEvaluator

    return intervened(Runtime.writer(materials.source()), EditEvaluator, WORDS)


def along_a_probe(materials):
    """The likelihoods of a probe's held-out texts, under steering."""
    from conceptgrid.activations.stored_texts import read_examples, write_examples
    from conceptgrid.interventions.probes.held_out import LabelledTexts
    from conceptgrid.interventions.state_edits import adding

    if not (folder := materials.folder / "labelled").exists():
        texts = {"label": [*"abab"], "split": ["test"] * 4, "pieces": [3, 5, 4, 6]}
        write_examples(folder, texts, {"id": np.arange(5, 23)}, ["a", "b"], {})
    held_out = LabelledTexts(
        Runtime.writer(materials.source()), read_examples(folder), "test", "b", 99, 0
    )
    return held_out.likelihoods(2, adding(np.linspace(-1, 1, WIDTH, dtype=np.float32)))


def behaved(materials):
    """The odds of answers of two tokens, and the lengths of replies, under an edit."""
    from conceptgrid.interventions.behaviour.asking import Continuation
    from conceptgrid.interventions.behaviour.passes import EditedPasses

    passes = EditedPasses(Runtime.writer(materials.source(context=16)))
    prompts = [[5, 6, 7, 30], [5, 6, 7, 31, 32], [*range(5, 25)]]
    with passes.editing(1, torch.neg):
        found = passes.log_probabilities([Continuation(each, [8, 9]) for each in prompts])
        return np.append(found, [len(reply) for reply in passes.replies(prompts, 2)])


def damaged(materials):
    from conceptgrid.interventions.measuring.damage import DamageMeter

    meter = DamageMeter(Runtime.writer(materials.source()), 2, WORDS)
    vector = np.linspace(-0.1, 0.1, WIDTH, dtype=np.float32)
    return np.array([meter.damage(vector), meter.damage_of(torch.neg)])


def new_classifier(materials):
    from conceptgrid.tuning.classifier import TextClassifier

    source = materials.source("bert")  # Making it draws random numbers, the first time only.
    torch.manual_seed(0)
    return TextClassifier.new(source, ["a", "b"])


def edited_labels(materials):
    from conceptgrid.interventions.measuring.label_evaluator import LabelEvaluator

    return intervened(new_classifier(materials), LabelEvaluator, LABELLED)


def answered(materials):
    from conceptgrid.interventions.answers import ModelAnswer

    answer = ModelAnswer(new_classifier(materials), table_of(TEXT[:1]), 2, None)
    return answer.logits([(torch.neg, np.array([1, 2]))]).numpy()


def audited(materials):
    """The gradient's estimates, the exact ablations, and a word's insertion."""
    from conceptgrid.interventions.audit.ablation import Ablator, AuditedLayer, PartAblation
    from conceptgrid.interventions.audit.insertion import passage_odds
    from conceptgrid.interventions.audit.slots import draw_slots
    from conceptgrid.interventions.audit.texts import TextPart

    runtime, coder = new_classifier(materials), random_coder(6, WIDTH, None)
    # Fixed codes keep a GPU's rounding from choosing other units.
    codes = one_hot(np.array([len(word) % 6 for word in table_of(TEXTS).word]), 6)
    layer = AuditedLayer(1, lambda _: codes, coder.directions, np.zeros(WIDTH, np.float32))
    part = TextPart.of(table_of(TEXTS), np.arange(len(TEXTS)))
    ablation = PartAblation(Ablator(runtime, layer, np.arange(6)), part)
    before, after = ablation.logits(ablation.removals_of(3) + ablation.removals_of(5))
    inserted = passage_odds(runtime, [slot.filled("cat") for slot in draw_slots([part], 8, 0)])
    found = (ablation.estimated_falls().toarray(), before - after, inserted)
    return np.concatenate([each.ravel() for each in found])


def tuned(materials, texts=False, precision="float32"):
    from conceptgrid.tuning.classifier import TextClassifier
    from conceptgrid.tuning.tagger import Tagger
    from conceptgrid.tuning.training import tune

    # This stands in for the config's section, which needs pydantic.
    settings = SimpleNamespace(
        epochs=1, learning_rate=1e-3, batch_pieces=128, precision=precision, freeze=None, seed=0
    )
    words, kind = (LABELLED, TextClassifier) if texts else (TAGGED, Tagger)
    # A GPU would drop other values than the CPU.
    no_dropout = patch("torch.nn.functional.dropout", lambda values, *_, **__: values)
    with tempfile.TemporaryDirectory() as out, no_dropout:
        tune(materials.source(), words, words, settings, Path(out), kind)
        return vectors_of(ModelSource(out)) - extract(materials)


def probe(method, _materials):
    from conceptgrid.probes.classifiers.config import classifier
    from tests.probes.test_classifiers import fit, training_for

    training, texts, _ = training_for(method)
    settings = classifier(method, epochs=2, batch_size=20, learning_rate=1e-3, dropout=0)
    return fit(settings, training)[1](texts)


def cross_fitted(_materials):
    from conceptgrid.probes.classifiers.config import classifier
    from conceptgrid.probes.monitors.fitting.training import cross_fit, fold_arrays
    from conceptgrid.probes.monitors.running_score import MonitorWeights
    from tests.probes.test_classifiers import training_for

    training, texts, _ = training_for("monitor")
    settings = classifier("monitor", widths=20, epochs=2, batch_size=20, dropout=0)
    folds, shifts = np.arange(len(training.labels)) % 5, np.float32(texts[0])
    network = cross_fit(settings, training.train, training.labels, folds, shifts, 0)
    return MonitorWeights.of(fold_arrays(network)[-1]).trace(texts)


def partition(labels):
    """One column for each cluster, in the order of their first rows."""
    return labels[:, None] == labels[np.sort(np.unique(labels, return_index=True)[1])]


def kmeans(materials):
    fitted = cluster.KMeans(8).fit(materials.points)
    return partition(np.append(fitted.labels_, fitted.predict(materials.points[::7])))


def many_centres(materials):
    """With many wide centres, K-Means first works in few dimensions and with shortlists."""
    rows, k = (1500, 64) if materials.tiny else (20_000, 512)
    return cluster.KMeans(k).fit(mixtures(rows, 256, k)).inertia_


def centres_by_region(materials):
    """With thousands of centres, a row meets only those around it, at effort 0 to the end."""
    rows, k = (1500, 36) if materials.tiny else (20_000, 512)
    with patch.multiple(efforts, MANY_CLUSTERS=0, MANY_PAIRS=0, LEAST_SAMPLE=0, AMPLE_SAMPLE=0):
        return cluster.KMeans(k, effort=0).fit(mixtures(rows, 256, k)).inertia_


def ward(materials):
    return cluster.Ward(8).fit(materials.points).linkage_[:, 2]


def ward_in_tf32(materials):
    """A user's program may have turned TF32 on, and Ward must stay exact."""
    matmul = torch.backends.cuda.matmul
    before, matmul.fp32_precision = matmul.fp32_precision, "tf32"
    try:
        return ward(materials)
    finally:
        matmul.fp32_precision = before


def exact(materials):
    from conceptgrid.cluster.kernels import distance

    points = torch.from_numpy(materials.points).to(pick_device())
    return distance.exact(points, points, *np.random.default_rng(0).integers(1200, size=(2, 8000)))


def repeated_sums(_materials):
    """CUDA's `index_add_` adds in any order, so it would give other sums each time."""
    values = torch.from_numpy(mixtures(20_000, 8, 8)).to(pick_device())
    labels = torch.arange(len(values), device=values.device) % 3
    sums = [add_rows(values.new_zeros(3, 8), labels, values).cpu() for _ in range(2)]
    return 1 + (sums[0] != sums[1]).numpy()


def error_of(fitted, points):
    return unexplained(points, lambda _, block: fitted.dictionary_.rebuild(block))


def autoencoder(materials):
    fitted = cluster.SparseAutoencoder(16, n_active=2, epochs=4).fit(materials.points)
    return error_of(fitted, materials.points)


def streamed(materials):
    """The stream breaks off, and training goes on from its checkpoint."""
    points = np.random.default_rng(0).permutation(materials.points)
    fitted = cluster.SparseAutoencoder(16, n_active=2)
    blocks = 4 * torch.from_numpy(points).to(pick_device()).chunk(3)
    small = {"CHECKPOINT_SECONDS": 0, "buffer_rows": lambda *_: len(points)}
    with (
        tempfile.TemporaryDirectory() as folder,
        patch.multiple("conceptgrid.cluster.steps.streaming", **small),
    ):
        checkpoint = Path(folder, "checkpoint")
        with warnings.catch_warnings(action="ignore"):
            fitted.fit_stream(points[::4], blocks[:6], 4 * len(points), checkpoint)
        assert checkpoint.exists()
        return error_of(fitted.fit_stream(points[::4], blocks, 4 * len(points), checkpoint), points)


def flat(found):
    """Every strength and typicality of some codes, each in its place."""
    parts = []
    for codes, typicality in found:
        ranked = codes.copy()
        ranked.data = typicality
        parts += [codes.toarray().ravel(), ranked.toarray().ravel()]
    return np.concatenate(parts)


def encoder_of(dictionary):
    """Without a GPU this is the reference in NumPy."""
    return quickest_encoder(dictionary, pick_device())


def encoded(kind, _materials):
    vectors, kinds = every_kind()
    tensor = torch.from_numpy(vectors).to(pick_device())
    return flat(encoder_of(each)(tensor) for each in kinds.values() if kind == each.KIND)


def encoded_wide(materials, dtype=torch.float32):
    """Several tiles of many latents. Unlike the codes, a row's sum hardly feels a near tie."""
    rows, latents = (300, 4096) if materials.tiny else (2500, 65_536)
    vectors = torch.from_numpy(mixtures(rows, 64, 100)).to(pick_device())
    with precision_for(dtype):
        return encoder_of(random_coder(latents, 64, 32))(vectors).codes.sum(axis=1)


def encoded_words(materials):
    coder = replace(random_coder(64, WIDTH, 4), by_piece=True)
    return encode_rows(coder, Runtime.load(materials.source()), WORDS, 2, "mean").toarray()


def indexed(materials, several=True, **settings):
    runtime = Runtime.load(materials.source(**settings), deepest=2)
    coder, rows = random_coder(64, WIDTH, None), table_of(TEXTS)
    dictionaries = [LayerDictionary(coder, 2, "mean")]
    if several:
        clusters = random_clusters(np.float32(0.1) * mixtures(100, WIDTH, 10), 8)
        dictionaries += [
            LayerDictionary(replace(coder, active=4, by_piece=True), 1, "mean"),
            LayerDictionary(clusters, 1, "last"),
        ]
    # This pass is without a twin, as for a user's dictionary. On a GPU it has several parts.
    with (
        patch.object(type(coder), "encoder_on", FittedDictionary.encoder_on),
        patch("conceptgrid.concepts.index.encoding._PART_ROWS", (80, 80)),
    ):
        on_host = list(encode_table(runtime, rows, dictionaries[:1])[1])
    return flat([*encode_table(runtime, rows, dictionaries)[1], *on_host])


CHECKS = {
    "extract": Check(extract),
    "extract, encoder": Check(partial(extract, family="bert")),
    "extract, experts": Check(partial(extract, family="mixtral")),
    "extract, bfloat16": Check(partial(extract, dtype="bfloat16"), 0.05),
    "extract, float16": Check(partial(extract, dtype="float16"), 0.01),
    "extract, site": Check(partial(extract, site="mlp")),
    "extract, adapter": Check(adapted),
    "extract, 4 bits": Check(partial(quantised, bits=4), 0.01, needs_cuda=True),
    "extract, 8 bits": Check(partial(quantised, bits=8), 0.01, needs_cuda=True),
    "extract, two GPUs": Check(partial(extract, gpus=2), gpus=2),
    "sentence encoder": Check(embedded),
    "rollout": Check(roll),
    "generate": Check(steered),
    "generate, shared beginnings": Check(through_tree),
    "promoted tokens": Check(promoted, 1e-3),
    "watch": Check(watched),
    "held-out loss": Check(rebuilt),
    "edit": Check(edited, on_real=1e-3),
    "damage": Check(damaged, on_real=1e-3),
    "edit, labels": Check(edited_labels, 1e-3, 0.01),
    "edit, a behaviour": Check(behaved, on_real=1e-3),
    "edit, along a probe": Check(along_a_probe, on_real=1e-3),
    "explain an answer": Check(answered),
    "audit": Check(audited, 1e-3, 0.01),
    "tune": Check(tuned, 0.01, 0.05),
    "tune, texts": Check(partial(tuned, texts=True), 0.01, 0.05),
    "tune, bfloat16": Check(partial(tuned, precision="bfloat16"), 0.15),
    **{
        f"probe, {method}": Check(partial(probe, method), on_real=0.05)
        for method in ("original", "attention", "monitor", "cnn")
    },
    "monitor, cross-fitted": Check(cross_fitted, on_real=0.05),
    "kmeans": Check(kmeans, 0),
    "kmeans, many centres": Check(many_centres, 0.02),
    "kmeans, by region": Check(centres_by_region, 0.02, 0.05),
    "ward": Check(ward, 1e-9),
    "ward, with TF32 on": Check(ward_in_tf32, 1e-9),
    "leaders": Check(lambda x: partition(cluster.Leaders(8).fit(x.points).labels_), 0),
    "exact distances": Check(exact, 1e-12),
    "repeated sums": Check(repeated_sums, 0),
    "autoencoder": Check(autoencoder, 0.1),
    "autoencoder, streamed": Check(streamed, 0.1),
    "encode, latents": Check(partial(encoded, "autoencoder"), on_real=0.02),
    "encode, clusters": Check(partial(encoded, "prototypes"), on_real=0.02),
    "encode, many latents": Check(encoded_wide, on_real=0.002),
    "encode, in TF32": Check(partial(encoded_wide, dtype=torch.bfloat16), on_real=0.005),
    "encode, words": Check(encoded_words, on_real=0.02),
    "index": Check(indexed, on_real=0.02),
    "index, bfloat16": Check(partial(indexed, several=False, dtype="bfloat16"), 0.05),
}
