"""Writes small random autoencoders in other tools' formats.

Each writer returns the tool's formula, which takes (rows, width) vectors and gives their codes and
their reconstruction.
"""

import json

import numpy as np
import torch
from safetensors.torch import save_file

WIDTH, LATENTS, K = 4, 12, 3


class Parts:
    """Random arrays, with the matrices as (width, latents) and (latents, width)."""

    def __init__(self):
        rng = np.random.default_rng(0)
        self.W_enc, self.W_dec = (
            rng.standard_normal(shape, np.float32) for shape in ((WIDTH, LATENTS), (LATENTS, WIDTH))
        )
        self.b_enc, self.b_gate, self.r_mag = rng.standard_normal((3, LATENTS), np.float32)
        self.b_dec = rng.standard_normal(WIDTH, np.float32)
        self.threshold = rng.uniform(0.5, 2, LATENTS).astype(np.float32)
        self.lengths = np.linalg.norm(self.W_dec, axis=1)

    def named(self, *names):
        return {name: getattr(self, name) for name in names}

    def jump_relu(self, x):
        """As Gemma Scope and dictionary_learning have it, with no `b_dec` taken from the input."""
        values = x @ self.W_enc + self.b_enc
        codes = values * (values > self.threshold)
        return codes, codes @ self.W_dec + self.b_dec

    def gated(self, x):
        product = (x - self.b_dec) @ self.W_enc
        codes = (product + self.b_gate > 0) * relu(np.exp(self.r_mag) * product + self.b_enc)
        return codes, codes @ self.W_dec + self.b_dec


def relu(values):
    return np.maximum(values, 0)


def largest(values):
    return relu(values) * (values >= np.sort(values)[:, [-K]])


def tensors(arrays):
    return {name: torch.tensor(np.array(array, order="C")) for name, array in arrays.items()}


def write(folder, weights, arrays, settings_file=None, settings=None):
    (folder / weights).parent.mkdir(parents=True, exist_ok=True)
    if weights.endswith(".npz"):
        np.savez(folder / weights, **arrays)
    else:
        (torch.save if weights.endswith(".pt") else save_file)(tensors(arrays), folder / weights)
    if settings_file:
        (folder / settings_file).write_text(json.dumps(settings))


def gemma_scope(folder):
    p = Parts()
    write(folder, "params.npz", p.named("W_enc", "W_dec", "b_enc", "b_dec", "threshold"))
    return p.jump_relu


def gemma_scope_2(folder, hook="model.layers.1.output", **changes):
    """With `hook=None` there is no config.json."""
    p = Parts()
    arrays = {"w_enc": p.W_enc, "w_dec": p.W_dec} | p.named("b_enc", "b_dec", "threshold")
    settings = {"hf_hook_point_in": hook, "hf_hook_point_out": hook, "width": LATENTS}
    settings |= {"architecture": "jump_relu", "type": "sae", "affine_connection": False}
    write(folder, "params.safetensors", arrays, hook and "config.json", settings | changes)
    return p.jump_relu


def llama_scope(folder, hook="blocks.1.hook_resid_post", **changes):
    p = Parts()
    settings = {
        "hook_point_in": hook,
        "hook_point_out": hook,
        "use_decoder_bias": True,
        "apply_decoder_bias_to_pre_encoder": False,
        "act_fn": "jumprelu",
        "jump_relu_threshold": 1.5,
        "top_k": K,
        "norm_activation": "dataset-wise",
        "dataset_average_activation_norm": {"in": 5.0, "out": 5.0},
        "sparsity_include_decoder_norm": True,
        "use_glu_encoder": False,
    } | changes
    arrays = {"encoder.weight": p.W_enc.T, "encoder.bias": p.b_enc, "decoder.weight": p.W_dec.T}
    if settings["use_decoder_bias"]:
        arrays["decoder.bias"] = p.b_dec
    write(folder, "checkpoints/final.safetensors", arrays, "hyperparams.json", settings)

    def formula(x):
        """Runs the network on scaled states, and gives the codes in the states' own scale."""
        scale = np.sqrt(WIDTH) / 5 if settings["norm_activation"] == "dataset-wise" else 1
        b_dec = p.b_dec if settings["use_decoder_bias"] else 0
        taken = b_dec if settings["apply_decoder_bias_to_pre_encoder"] else 0
        hidden = (x * scale - taken) @ p.W_enc + p.b_enc
        values = hidden / scale * (p.lengths if settings["sparsity_include_decoder_norm"] else 1)
        threshold = settings["jump_relu_threshold"]
        active = values > threshold if threshold else largest(values) > 0
        return values * active, ((hidden * active) @ p.W_dec + b_dec) / scale

    return formula


def dictionary_learning(folder, kind="BatchTopKSAE", io="out", threshold=1.25, **changes):
    p = Parts()
    linear = {"encoder.weight": p.W_enc.T, "decoder.weight": p.W_dec.T}
    biased, plain = linear | {"encoder.bias": p.b_enc}, p.named("W_enc", "W_dec", "b_enc", "b_dec")
    buffers = {"k": K, "threshold": np.float32(threshold)}
    gate = {"gate_bias": p.b_gate, "mag_bias": p.b_enc, "r_mag": p.r_mag}
    arrays = {
        "AutoEncoder": biased | {"bias": p.b_dec},
        "AutoEncoderNew": biased | {"decoder.bias": p.b_dec},
        "AutoEncoderTopK": biased | buffers | {"b_dec": p.b_dec},
        "BatchTopKSAE": biased | buffers | {"b_dec": p.b_dec},
        "MatryoshkaBatchTopKSAE": plain | buffers | {"group_sizes": [4, 8]},
        "JumpReluAutoEncoder": plain | {"threshold": p.threshold},
        "GatedAutoEncoder": linear | gate | {"decoder_bias": p.b_dec},
    }[kind]
    trainer = {"dict_class": kind, "activation_dim": WIDTH, "dict_size": LATENTS, "k": K}
    trainer |= {"layer": 1, "submodule_name": "resid_post_layer_1"} | changes
    write(folder, "ae.pt", arrays, "config.json", {"trainer": trainer, "buffer": {"io": io}})

    def formula(x):
        values = (x if kind == "AutoEncoderNew" else x - p.b_dec) @ p.W_enc + p.b_enc
        if kind == "AutoEncoderTopK":
            codes = largest(values)
        else:
            codes = values * (values > (threshold if "BatchTopK" in kind else 0))
        rebuilt = codes @ p.W_dec + p.b_dec
        return codes * p.lengths if kind == "AutoEncoder" else codes, rebuilt

    return {"JumpReluAutoEncoder": p.jump_relu, "GatedAutoEncoder": p.gated}.get(kind, formula)


def saelens_gated(folder):
    p = Parts()
    arrays = p.named("W_enc", "W_dec", "b_dec", "b_gate", "r_mag") | {"b_mag": p.b_enc}
    write(folder, "sae_weights.safetensors", arrays, "cfg.json", {"architecture": "gated"})
    return p.gated
