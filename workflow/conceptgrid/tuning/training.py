"""The loop that fine-tunes. A step is seeded by its number, so resuming changes no result."""

import json
import logging
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from conceptgrid.corpus.words.table import Words
from conceptgrid.errors import InputError
from conceptgrid.models.batches import length_batches, pad, run_batches
from conceptgrid.models.forward import forward
from conceptgrid.models.products import fastest_products
from conceptgrid.models.sources.source import ModelSource
from conceptgrid.progress import Progress
from conceptgrid.store.atomic import atomic, remove_cut_short
from conceptgrid.tuning.classifier import TextClassifier
from conceptgrid.tuning.tagger import Tagger
from conceptgrid.tuning.task_model import UNLABELLED, Example, TaskModel

if TYPE_CHECKING:  # It needs pydantic, which a bare GPU machine may lack.
    from conceptgrid.tuning.config import Tuning

log = logging.getLogger(__name__)

SECONDS_BETWEEN_CHECKPOINTS = 600.0


@dataclass
class _TrainingState:
    """This holds all that changes during training, and so all that a checkpoint needs."""

    parameters: dict[str, nn.Parameter]
    optimizer: torch.optim.Optimizer
    step: int = 0
    accuracies: list[float] = field(default_factory=list)
    """The accuracy on the validation split after each epoch."""

    def save(self, path: Path) -> None:
        tensors = {f"weight {name}": value.data for name, value in self.parameters.items()}
        for name, parameter in self.parameters.items():
            tensors |= {f"{k} {name}": v for k, v in self.optimizer.state[parameter].items()}
        progress = json.dumps({"step": self.step, "accuracies": self.accuracies})
        with atomic(path) as scratch:
            save_file(tensors, scratch, {"progress": progress})

    def restore(self, path: Path) -> None:
        with safe_open(path, "pt") as file:
            progress = json.loads(file.metadata()["progress"])
        self.step, self.accuracies = progress["step"], progress["accuracies"]
        for key, tensor in load_file(path).items():
            kind, name = key.split(" ", 1)
            parameter = self.parameters[name]
            if kind == "weight":
                parameter.data.copy_(tensor)
            else:
                self.optimizer.state[parameter][kind] = tensor.to(parameter.device, copy=True)


def tune(
    source: ModelSource,
    train: Words,
    validation: Words,
    settings: "Tuning",
    folder: Path,
    kind: type[TaskModel] = Tagger,
) -> dict[str, Any]:
    """Leave in `folder` the epoch that is best on `validation`, and return a record of the run.

    An interrupted call leaves a checkpoint there, from which the next one goes on.
    """
    tags = sorted({tag for tag in train.tag or () if tag is not None})
    torch.manual_seed(settings.seed)
    runtime = kind.new(source, tags)
    if settings.freeze is not None:
        _freeze(runtime, settings.freeze)
    numbers: dict[str | None, int] = {tag: number for number, tag in enumerate(tags)}
    numbered = np.array([numbers.get(tag, UNLABELLED) for tag in train.tag or ()])
    examples = runtime.examples(train, numbered)
    epochs = [_batches(examples, settings, runtime, epoch) for epoch in range(settings.epochs)]
    steps = [batch for epoch in epochs for batch in epoch]

    run = _start(runtime)
    checkpoint = folder / "checkpoint.safetensors"
    if checkpoint.exists():
        run.restore(checkpoint)
        log.info(f"Resuming at step {run.step:,} of {len(steps):,}")
    progress = Progress(f"Tuning {source.name}", len(steps) - run.step, "steps")
    saved = time.monotonic()
    while run.step < len(steps):
        torch.manual_seed(settings.seed * 2**24 + run.step + 1)
        rate = settings.learning_rate * _schedule(run.step, len(steps))
        _step(runtime, run, steps[run.step], rate, settings)
        progress.advance()
        ends_epoch = run.step % len(epochs[0]) == 0
        if ends_epoch:
            _validate(runtime, run, validation, folder)
        overdue = time.monotonic() - saved > SECONDS_BETWEEN_CHECKPOINTS
        if run.step < len(steps) and (ends_epoch or overdue):
            run.save(checkpoint)
            saved = time.monotonic()
    checkpoint.unlink(missing_ok=True)
    remove_cut_short(folder)
    return {
        "train_words": len(train),
        "tags": len(tags),
        "validation_accuracies": run.accuracies,
        "best_epoch": int(np.argmax(run.accuracies)) + 1,
    }


def _freeze(runtime: TaskModel, layer: int) -> None:
    """Freeze what layers 0 to `layer` are computed from."""
    body = runtime.model.base_model
    if runtime.traits.blocks is None:
        raise InputError("This model's layers cannot be frozen one by one. Remove tuning.freeze.")
    parameters = list(body.parameters())
    states, _ = forward(body, runtime.traits, torch.zeros(1, 2, dtype=torch.long), None, [layer])
    gradients = torch.autograd.grad(states[layer].sum(), parameters, allow_unused=True)
    for parameter, gradient in zip(parameters, gradients, strict=True):
        parameter.requires_grad_(gradient is None)


def _batches(
    examples: list[Example], settings: "Tuning", runtime: TaskModel, epoch: int
) -> list[list[Example]]:
    """Group examples of like length, in a shuffled order. Every epoch has as many batches."""
    rng = np.random.default_rng([settings.seed, epoch])
    shuffled = [examples[number] for number in rng.permutation(len(examples))]
    lengths = [sum(len(each.ids) for each in example.inputs) for example in shuffled]
    batches = length_batches(lengths, settings.batch_pieces, not runtime.traits.ignores_padding)
    return [[shuffled[n] for n in batches[number]] for number in rng.permutation(len(batches))]


def _start(runtime: TaskModel) -> _TrainingState:
    parameters = {n: p for n, p in runtime.model.named_parameters() if p.requires_grad}
    groups: list[dict[str, Any]] = [
        {"params": [p for p in parameters.values() if p.ndim > 1], "weight_decay": 0.01},
        {"params": [p for p in parameters.values() if p.ndim <= 1], "weight_decay": 0.0},
    ]
    return _TrainingState(parameters, torch.optim.AdamW(groups, fused=True))


def _schedule(step: int, steps: int) -> float:
    warm_up = max(1, steps // 10)
    return min((step + 1) / warm_up, (steps - step) / (steps - warm_up + 1))


def _step(
    runtime: TaskModel, run: _TrainingState, batch: list[Example], rate: float, settings: "Tuning"
) -> None:
    """Take one step, with no more than `batch_pieces` in memory, or else one window."""
    labelled = sum(tag != UNLABELLED for example in batch for tag in example.targets)
    parameters = list(run.parameters.values())
    inputs = [each for example in batch for each in example.inputs]
    owners = [example for example in batch for _ in example.inputs]
    other_windows = _logits_of_other_windows(runtime, batch)

    def gradients(numbers: list[int]) -> tuple[Tensor | None, ...]:
        narrow = settings.precision == "bfloat16"
        with torch.autocast(runtime.model.device.type, torch.bfloat16, narrow), fastest_products():
            logits = runtime.logits(*runtime.padded([inputs[n] for n in numbers])).float()
        if other_windows is not None:
            counts = logits.new_tensor([len(owners[n].inputs) for n in numbers])
            logits = (logits + other_windows[numbers, None].to(logits)) / counts[:, None, None]
        gold = pad([owners[n].targets for n in numbers], UNLABELLED)[0].to(logits.device)
        loss = nn.functional.cross_entropy(logits.flatten(0, 1), gold.flatten(), reduction="sum")
        if not loss.isfinite():
            raise InputError("Tuning diverged: the loss is not finite. Lower tuning.learning_rate.")
        # They are not accumulated here, as a batch that runs out of memory must leave nothing.
        return torch.autograd.grad(loss / labelled, parameters, allow_unused=True)

    runtime.model.train()
    lengths = [len(each.ids) for each in inputs]
    parts = length_batches(lengths, settings.batch_pieces, not runtime.traits.ignores_padding)
    for _, found in run_batches(gradients, parts):
        for parameter, gradient in zip(parameters, found, strict=True):
            if gradient is not None:
                earlier = parameter.grad
                parameter.grad = gradient.contiguous() if earlier is None else earlier + gradient
    nn.utils.clip_grad_norm_(parameters, 1.0)
    for group in run.optimizer.param_groups:
        group["lr"] = rate
    run.optimizer.step()
    run.optimizer.zero_grad()
    run.step += 1


def _logits_of_other_windows(runtime: TaskModel, batch: list[Example]) -> Tensor | None:
    """Return (inputs, classes): for each window, the summed logits of the others of its text.

    With these held constant, the windows' gradients add up to that of the loss on the text's mean
    logits, and yet they can be computed one after another. None means that no text has several.
    """
    counts = [len(example.inputs) for example in batch]
    if max(counts) == 1:
        return None
    assert isinstance(runtime, TextClassifier)
    runtime.model.eval()
    logits = runtime.input_logits([each for example in batch for each in example.inputs])
    return torch.cat([own.sum(0) - own for own in logits.split(counts)])


def _validate(runtime: TaskModel, run: _TrainingState, validation: Words, folder: Path) -> None:
    accuracy = runtime.score(validation)["accuracy"]
    log.info(f"Epoch {len(run.accuracies) + 1}: validation accuracy {accuracy:.4f}")
    if accuracy > max(run.accuracies, default=-1):
        runtime.save(folder)
    run.accuracies.append(accuracy)
