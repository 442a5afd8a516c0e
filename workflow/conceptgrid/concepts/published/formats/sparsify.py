"""TopK autoencoders that EleutherAI's sparsify saved. Their folder is named after their module."""

from conceptgrid.concepts.published.exported import ExportedFormat
from conceptgrid.concepts.published.weights import Weights, safetensors_arrays, safetensors_shapes

_AXES = {"encoder.weight": "LW", "encoder.bias": "L", "W_dec": "LW", "b_dec": "W"}


class Sparsify(ExportedFormat):
    WEIGHTS = "sae.safetensors"

    def require_supported(self) -> None:
        if self.settings.get("transcode"):
            raise self.other_kind("is a transcoder")
        self.require_values({"activation": ["topk"], "skip_connection": [], "signed": []})
        if not self.settings.get("k"):
            raise self.refusal("is topk, and lacks its k. Fetch or save it again.")

    def read_size(self) -> tuple[int, int]:
        return self.require_shapes(safetensors_shapes(self.folder / self.WEIGHTS), _AXES)

    def read_weights(self) -> Weights:
        arrays = safetensors_arrays(self.folder / self.WEIGHTS)
        encoder, bias, decoder, centre = (arrays[name] for name in _AXES)
        return Weights(encoder, bias, decoder, centre, active=self.settings["k"])
