"""Shows what a model makes of one prompt, with and without steering."""

import torch
from torch import Tensor

from conceptgrid.models.editing.shifting import shifting
from conceptgrid.models.generation.text import continuations
from conceptgrid.models.runtime import Runtime
from conceptgrid.models.text.pieces import Sentences

_PROMPT_WORDS, _WRITTEN, _GUESSES = 3, 16, 6


def samples(
    runtime: Runtime, sentences: Sentences, layer: int, shifts: Tensor
) -> list[dict[str, str]]:
    """For each shift, what the model makes of one held-out prompt without it and with it."""
    tokenizer, rows = runtime.splitter.tokenizer, len(shifts) + 1
    words = list(min(sentences, key=lambda each: abs(len(each) - 8)))[:20]
    shifts = torch.cat([torch.zeros_like(shifts[:1]), shifts])[:, None]
    labels = runtime.model.config.id2label if hasattr(runtime, "tag") else None
    with shifting(runtime.traits, layer, shifts):
        if runtime.traits.causal and not labels:
            words = words[:_PROMPT_WORDS]
            own = runtime.encode([words]).inputs[0]
            texts = continuations(runtime, [own.ids[: own.positions[-1] + 1]] * rows, _WRITTEN)
        else:
            encoded = runtime.encode([words])
            own = encoded.inputs[0]
            at = own.positions[len(own.positions) // 2]
            word, ids = encoded.rows[at - own.positions[0]], torch.tensor([own.ids] * rows)
            if not labels:
                ids[:, at] = tokenizer.mask_token_id
            with torch.no_grad():
                logits = runtime.logits(ids, torch.ones_like(ids))
            if logits.shape[1] > 1:
                words[word] = f"[{words[word]}]"
            best = logits[:, min(at, logits.shape[1] - 1)].argsort(1, descending=True)
            name = labels.get if labels else lambda piece: tokenizer.decode(piece).strip()
            texts = [
                " · ".join(map(name, row)) for row in best[:, : 1 if labels else _GUESSES].tolist()
            ]
    return [{"prompt": " ".join(words), "plain": texts[0], "steered": each} for each in texts[1:]]
