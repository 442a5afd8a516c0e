"""Puts the layers of a PEFT adapter into a model, which then runs as any other.

Only tuning merges them into its weights. Merging would also change embeddings that a
head is tied to, would round away small changes in 16 bits, and cannot be done on a quantised base.
"""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import peft
import torch
from torch import Tensor, nn
from transformers import PreTrainedModel

from conceptgrid.errors import InputError
from conceptgrid.models.loading.weights import NoHead
from conceptgrid.models.sources.source import ModelSource

_START = "base_model.model."
_CLASSIFIERS = ["classifier", "score"]
_LAST_LAYER = re.compile(r"(classifier(\.out_proj)?|score)\.weight")
_BLOCK = re.compile(r"\.(\d+)\.")


class Adapter:
    """The config of an adapter, and the names and shapes of its weights."""

    def __init__(self, source: ModelSource) -> None:
        self._source, self._folder = source, str(source.folder())
        with self._plain_errors():
            self._config: Any = peft.PeftConfig.from_pretrained(self._folder)
            weights = peft.load_peft_weights(self._folder, "cpu")
        self._shapes = {key.removeprefix(_START): each.shape for key, each in weights.items()}

    @property
    def labels(self) -> int | None:
        """How many answers the classifier's head that it holds gives, if it holds one."""
        return next((n[0] for key, n in self._shapes.items() if _LAST_LAYER.fullmatch(key)), None)

    def holds(self, key: str) -> bool:
        """Tell whether it has a weight of its own in the place of this one of the model."""
        return key in self._shapes

    def put_on(self, model: PreTrainedModel, head: str | None, deepest: int | None) -> None:
        """Put its layers into the model, and check that no weight is lacking or left over.

        It may have been trained with another head, with none, or with blocks after `deepest`.
        """
        root, config = self._root(model), self._config
        if self.labels:
            config.modules_to_save = [*{*(config.modules_to_save or ()), *_CLASSIFIERS}]
        config.task_type, config.inference_mode = None, True
        with self._plain_errors(), torch.random.fork_rng([]):
            torch.manual_seed(0)  # Some initialisations change the base, by a randomised SVD.
            added = self._resize(model, root)
            self._adapted = peft.PeftModel(root, config)
            report = self._adapted.load_adapter(
                self._folder,
                "default",
                torch_device="cpu",
                key_mapping=getattr(root, "_checkpoint_conversion_mapping", None),
                strict_adapter_check="ignore",
            )
            missing = [key.removeprefix(_START) for key in report.missing_keys]
            if of_body := [key for key in missing if not _is_in_head(key)]:
                raise ValueError(f"it lacks {len(of_body)} of its weights, such as {min(of_body)}.")
            self._require_none_dropped(root, report.unexpected_keys, deepest)
        if head and missing:
            raise NoHead(f"The adapter {self._source.name} has no trained {head} head.")
        if added:
            self._require_new_rows(model, head, added)
        for weight in model.parameters():  # PEFT has frozen them.
            weight.requires_grad_(weight.is_floating_point())

    def merge(self, model: PreTrainedModel) -> None:
        """Merge it into the body, which can then be trained. Any language head is taken off."""
        body = model.get_encoder() if model.config.is_encoder_decoder else model.base_model
        if model.get_output_embeddings() is not None:
            model.set_output_embeddings(nn.Identity())
        ids = torch.arange(8, device=model.device)[None]
        with self._plain_errors(), torch.no_grad():
            before = body(input_ids=ids).last_hidden_state
            self._adapted.merge_and_unload()
            after = body(input_ids=ids).last_hidden_state
            if not (after - before).abs().max() <= 1e-3 * before.abs().max():
                raise ValueError("tuning needs it merged, which changes what it computes.")
        model.requires_grad_()

    def _root(self, model: PreTrainedModel) -> Any:
        """Return the module at which its keys start: the model with a head, or the bare one."""
        prefix, is_bare = model.base_model_prefix, model.base_model is model
        parts = {name for name, _ in model.base_model.named_children()}
        firsts = {key.partition(".")[0] for key in self._shapes}
        if is_bare and prefix in firsts - parts:
            return nn.ModuleDict({prefix: model})
        # Older keys of a model for text and images start at its parts, and PEFT renames them.
        is_older = any(key.startswith("language_model.model.") for key in self._shapes)
        return model.base_model if firsts & parts and not is_older else model

    def _resize(self, model: PreTrainedModel, root: nn.Module) -> range:
        """Resize the model's embeddings to those that it holds, and return the new tokens.

        Their rows stay NaN unless the adapter fills them.
        """
        embeddings = model.get_input_embeddings()
        path = next(name for name, module in root.named_modules() if module is embeddings)
        inside = ("", ".base_layer", ".token_adapter.base_layer")
        saved = (self._shapes.get(f"{path}{each}.weight") for each in inside)
        before = len(embeddings.weight)
        after = next(filter(None, saved), [before])[0]
        if after != before:
            model.resize_token_embeddings(after, mean_resizing=False)
            for layer in filter(
                None, [model.get_input_embeddings(), model.get_output_embeddings()]
            ):
                layer.weight.data[before:] = torch.nan
        return range(before, after)

    def _require_new_rows(self, model: PreTrainedModel, head: str | None, added: range) -> None:
        if head in ("causal", "masked"):
            with torch.no_grad():
                logits: Tensor = model(torch.tensor([added[:2]], device=model.device)).logits
            if not logits.isfinite().all():
                raise NoHead(
                    f"The adapter {self._source.name} adds tokens, but holds no head for them."
                )

    def _require_none_dropped(self, root: nn.Module, keys: list[str], deepest: int | None) -> None:
        parts = {name for name, _ in root.named_children()}

        def is_not_loaded(key: str) -> bool:
            if (twin := key.replace(".modules_to_save.", ".")) != key and self.holds(twin):
                return True  # PEFT saves resized embeddings twice.
            if block := _BLOCK.search(key):
                return deepest is not None and int(block[1]) > deepest
            return _is_in_head(key) and (key.partition(".")[0] not in parts or "pooler" in key)

        keys = [key.removeprefix(_START) for key in keys]
        if dropped := [key for key in keys if not is_not_loaded(key)]:
            raise ValueError(
                f"{len(dropped)} of its weights have no place, such as {min(dropped)}."
            )

    @contextmanager
    def _plain_errors(self) -> Iterator[None]:
        try:
            with warnings.catch_warnings():
                # They are about training and merging. What matters here is checked.
                warnings.filterwarnings("ignore", module="peft")
                yield
        except (MemoryError, torch.OutOfMemoryError):
            raise
        except Exception as error:  # Each kind of adapter fails in a way of its own.
            cause, base = " ".join(str(error).split())[:300], self._source.whole().name
            raise InputError(
                f"The adapter {self._source.name} cannot be put on {base!r}: {cause}"
            ) from error


def _is_in_head(key: str) -> bool:
    heads = (
        r"(lm_head|embed_out|\w*classifier|score|cls|vocab_\w+|qa_outputs|v_head|head|decoder)\b"
    )
    return not _BLOCK.search(key) and bool(re.match(heads, key) or "pooler." in key)
