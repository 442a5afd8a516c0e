"""A model's shape and size, as its config.json tells them, and what running it costs."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from conceptgrid.engine.cost import WITH_TORCH, Cost
from conceptgrid.errors import InputError

_DEPTH = "encoder_layers num_hidden_layers n_layer n_layers num_layers"
_WIDTH = "hidden_size n_embd dim d_model emb_dim n_embed"
POSITIONS = ("max_position_embeddings", "n_positions", "max_seq_len")
_BATCH_PIECES = 1024
# A layer's norms, activations and copies take as long as this many more weights for each dimension.
# That is most of a narrow model's time.
_ELEMENTWISE = 1000


@dataclass(frozen=True)
class ModelShape:
    depth: int
    """The number of the last layer; layer 0 is the embeddings."""
    width: int


@dataclass(frozen=True)
class ModelSize:
    """A model's rough size, from which planning estimates time and memory."""

    depth: int = 12
    width: int = 768
    block: int = 12 * 768**2
    """The number of parameters in one layer."""
    embeddings: int = 50_000 * 768
    idle: int = 0
    """How many of a layer's parameters are in experts that a piece does not go through."""
    rest: int = 0
    """How many parameters are loaded but not run, such as a decoder's or an image encoder's."""
    positions: int = 512
    weight_bytes: int = 4
    gpus: int = 1
    in_part: bool = True
    """Whether a job that only reads states leaves out the blocks beyond them."""

    @property
    def parameters(self) -> int:
        return self.depth * self.block + self.embeddings + self.rest

    def forward(
        self, pieces: float, layer: int | None = None, held: float = 0, longest: float = 0
    ) -> Cost:
        """Estimate a pass up to `layer` over `pieces`, in inputs of up to `longest` pieces.

        `held` is the number of bytes that the job holds besides.
        """
        run = self.depth if layer is None else layer
        left_out = max(0, self.depth - run - 1) if self.in_part else 0
        loaded = self.parameters - self.block * left_out
        if layer is None:  # A whole pass may need the head too.
            loaded += self.embeddings // 2
        # Weights are in memory twice while they are converted, and experts until they are stacked.
        passing = 4 * (self.embeddings + self.block) + 2 * self.idle * min(run + 1, self.depth)
        weights = self.weight_bytes * loaded + passing
        longest = min(longest, self.positions)
        batch = 100 * self.width * max(longest, _BATCH_PIECES) + 12 * longest**2
        flops = 2 * pieces * run * (self.block - self.idle + (longest + _ELEMENTWISE) * self.width)
        memory = WITH_TORCH + weights + batch + held
        return Cost(memory, flops, 4 * loaded, self.gpus, movable=weights + batch)

    def training(self, pieces: float, batch: int) -> Cost:
        # It holds the weights, the gradients, Adam's two moments, and copies while they are saved.
        memory = WITH_TORCH + 28 * self.parameters + 150 * batch * self.width * self.depth
        flops = 6 * pieces * (self.block - self.idle) * self.depth
        flops += 100 * self.parameters * pieces / batch
        return Cost(memory, flops, disk=40 * self.parameters, gpu=1)


def read_settings(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{file} is not valid JSON: {error}.") from None


def read_shape(config: Path) -> ModelShape:
    values = _text_settings(read_settings(config))
    for keys in (_DEPTH, _WIDTH):
        if _number(values, keys, None) is None:
            raise InputError(
                f"{config} has none of {', '.join(keys.split())}. Is this a language model?"
            )
    return ModelShape(_number(values, _DEPTH, 0), _number(values, _WIDTH, 0))


def read_size(config: Path) -> ModelSize:
    shape, whole = read_shape(config), read_settings(config)
    values, width = _text_settings(whole), shape.width
    inner = _number(values, "intermediate_size d_ff ffn_dim encoder_ffn_dim", 4 * width)
    heads = _number(values, "num_attention_heads", 1)
    shared_heads = _number(values, "num_key_value_heads", heads)
    attention = 2 * width * (heads + shared_heads) * _number(values, "head_dim", width // heads)
    # A feed-forward block of another size than four widths is usually gated: three matrices.
    expert = 2 if inner == 4 * width and "rms_norm_eps" not in values else 3
    expert *= width * _number(values, "moe_intermediate_size", inner)
    routed = _number(values, "num_local_experts num_experts n_routed_experts moe_num_experts", 1)
    block = attention + expert * (routed + _number(values, "n_shared_experts", 0))
    block += 3 * width * _number(values, "shared_expert_intermediate_size", 0)
    idle = expert * max(0, routed - _number(values, "num_experts_per_tok", 2))
    images = whole.get("vision_config") or {}
    rest = 12 * _number(images, _DEPTH, 0) * _number(images, _WIDTH, 0) ** 2
    if whole.get("is_encoder_decoder"):
        rest += shape.depth * (block + attention)
    embeddings = width * _number(values, "vocab_size", 50_000)
    positions = _number(values, " ".join(POSITIONS), 8192)
    return ModelSize(shape.depth, width, block, embeddings, idle, rest, positions)


def _text_settings(values: dict[str, Any]) -> dict[str, Any]:
    """Return the settings of the part that reads text, where a model has several parts."""
    for part in ("encoder", "text_config"):
        values = values | (values[part] if isinstance(values.get(part), dict) else {})
    return values


def _number(values: dict[str, Any], keys: str, default: Any) -> Any:
    """Return the first positive number under the keys, which spaces separate."""
    given = (values.get(key) for key in keys.split())
    return next((value for value in given if isinstance(value, int) and value > 0), default)
