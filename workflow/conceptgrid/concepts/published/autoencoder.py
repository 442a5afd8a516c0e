"""What all formats of published autoencoders share. Each format is a subclass in `formats/`.

Planning checks an autoencoder from its settings and the headers of its files, without torch. Only
the job that applies it reads the weights.
"""

import json
import zipfile
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import safetensors

from conceptgrid.cluster.coder import Coder
from conceptgrid.concepts.published.hook_points import HookPoint, hook_point, matches_the_layer
from conceptgrid.concepts.published.weights import Shapes, Weights
from conceptgrid.errors import InputError
from conceptgrid.models.layers import BEFORE_FINAL_NORM
from conceptgrid.models.planned import PlannedModel

if TYPE_CHECKING:
    from conceptgrid.models.runtime import Runtime

_DAMAGE = (
    OSError,
    EOFError,
    ValueError,
    TypeError,
    zipfile.BadZipFile,
    safetensors.SafetensorError,
)


@dataclass(frozen=True)
class PublishedAutoencoder(ABC):
    WEIGHTS: ClassVar[str]
    """The file with the weights, by which the format is recognised."""
    SETTINGS: ClassVar[str | None] = None
    """The JSON file that must lie beside it, if the format has one."""
    OPTIONAL: ClassVar[tuple[str, ...]] = ()
    """Other small files that are read if they are there."""

    name: str
    """Its name as the config gives it."""
    folder: Path

    # What each format defines.

    @abstractmethod
    def require_supported(self) -> None:
        """Refuse what the settings show to be of another kind. The weights need not be here yet."""

    @property
    @abstractmethod
    def point(self) -> HookPoint | None:
        """Where it was trained, or None if neither its settings nor its path say so."""

    @abstractmethod
    def read_size(self) -> tuple[int, int]:
        """Return the number of latents and the width, and check what can be without the weights."""

    @abstractmethod
    def read_weights(self) -> Weights: ...

    # What a format may override.

    @classmethod
    def recognises(cls, files: Collection[str]) -> bool:
        """Whether a folder that holds these files is of this format."""
        return cls.WEIGHTS in files

    @cached_property
    def settings(self) -> dict[str, Any]:
        return self.read_json(self.SETTINGS) if self.SETTINGS else {}

    @property
    def files(self) -> list[Path]:
        """The files whose content decides its results."""
        return [self.folder / file for file in (self.SETTINGS, self.WEIGHTS) if file]

    @property
    def reading(self) -> dict[str, Any]:
        """What else belongs in the fingerprint of its results. For most it is empty."""
        point = self.point
        if point and point.module and (point.site != "residual" or point.layer < 1):
            return {"module": point.module}
        return {}

    @property
    def expects_start_token(self) -> bool:
        """Whether it is known to have been trained on texts that begin with a start token."""
        return False

    @property
    def centred(self) -> bool:
        """Whether TransformerLens was asked to centre the states that it was trained on."""
        return False

    @property
    def scaling(self) -> str | None:
        """How each state is scaled before it is encoded, in SAELens's words."""
        return None

    # What planning and the jobs use.

    @cached_property
    def size(self) -> tuple[int, int]:
        with self.reading_files():
            return self.read_size()

    @property
    def latents(self) -> int:
        return self.size[0]

    @property
    def width(self) -> int:
        return self.size[1]

    @property
    def site(self) -> str:
        """The site that `concepts.sites` must list for it."""
        return self.point.site if self.point else "residual"

    def as_read(self, model: PlannedModel) -> PlannedModel:
        """Return the model without its final norm, if this was trained on its last block."""
        point, shape = self.point, model.shape
        last_block = point and shape and point.before_final_norm and point.layer == shape.depth
        return model.at(BEFORE_FINAL_NORM) if last_block else model

    def own_among(self, model: PlannedModel, layers: tuple[int, ...]) -> tuple[int, ...]:
        """Narrow the layers to the one that it was trained on, if that is known and among them."""
        own = self._layer(model)
        return (own,) if own is not None and own in layers else layers

    def require_fit(self, model: PlannedModel, layers: tuple[int, ...]) -> None:
        """Refuse what was made for another width or layer, as far as its files say so."""
        if model.shape and model.shape.width != self.width:
            raise self.refusal(
                f"reads states {self.width} wide, and those of {model.source.name!r} are "
                f"{model.shape.width} wide. Use the model that it was trained on."
            )
        own = self._layer(model)
        if model.shape and own is not None and own > model.shape.depth:
            raise self.refusal(
                f"was trained on layer {own}, and {model.source.name!r} ends with layer "
                f"{model.shape.depth}. Use the model that it was trained on."
            )
        if len(layers) > 1 or own not in (None, layers[0]):
            trained, number = ("one layer", "N") if own is None else (f"layer {own}", own)
            raise self.refusal(
                f"was trained on {trained}, and is asked for {', '.join(map(str, layers))}. "
                f"Give its entry `layers: [{number}]`."
            )

    def _layer(self, model: PlannedModel) -> int | None:
        if self.point is None:
            return None
        if self.point.layer < 0:
            return model.shape.depth if model.shape else None
        return self.point.layer

    def load_for(self, runtime: "Runtime", layer: int) -> Coder:
        """Load it for this layer of a model, which must be what its hook point gives."""
        from conceptgrid.models.module_outputs import has_rms_norms

        point = self.point
        if point and point.module and not matches_the_layer(runtime, point.module, layer):
            raise self.refusal(
                f"was trained on the output of {point.module}. In {runtime.source.name!r} that is "
                f"not layer {layer} at the site {point.site!r}, as when a norm or positions come "
                "in between. Choose an autoencoder of a whole block's output."
            )
        # TransformerLens centres only where each block starts with a layer norm, which undoes it.
        return self.load(centres=runtime.traits.causal and not has_rms_norms(runtime))

    def load(self, centres: bool = True) -> Coder:
        """Read the weights. `centres` says whether TransformerLens can centre this model at all."""
        with self.reading_files():
            found = self.read_weights()
        threshold = np.maximum(found.threshold, np.zeros_like(found.bias))
        arrays = (found.encoder, found.bias, found.decoder, found.centre, threshold)
        centred = centres and self.centred
        return Coder(*arrays, found.active, centred, by_piece=True, scaling=self.scaling)

    # Helpers for the formats.

    def read_json(self, file: str) -> dict[str, Any]:
        with self.reading_files():
            return dict(json.loads((self.folder / file).read_bytes()))

    @contextmanager
    def reading_files(self) -> Iterator[None]:
        """Turn the errors of reading a damaged or foreign file into a refusal."""
        try:
            yield
        except InputError:
            raise
        except KeyError as error:
            raise self.refusal(f"lacks the setting {error}. Fetch or save it again.") from None
        except _DAMAGE as error:
            raise self.refusal(
                f"is cut short, damaged or of another kind ({str(error)[:120]}). "
                "Fetch or save it again."
            ) from None

    def point_named(self, hook: str) -> HookPoint:
        if point := hook_point(hook):
            return point
        raise self.other_site(hook)

    def require_values(self, readable: Mapping[str, Collection[Any]]) -> None:
        """Refuse a setting that is switched on and has none of its readable values."""
        for key, values in readable.items():
            if (value := self.settings.get(key)) and value not in values:
                raise self.other_kind(f"has {key}: {str(value)[:40]}")

    def require_shapes(
        self, shapes: Shapes, axes: Mapping[str, str], optional: Collection[str] = ()
    ) -> tuple[int, int]:
        """Check the arrays against their expected axes, and return the latents and the width.

        An array's axes are spelled with L for the latents and W for the width, as in "LW". An
        array that is not expected is refused, since leaving it out would change the formula.
        """
        if lacking := [name for name in axes if name not in shapes and name not in optional]:
            raise self.other_kind(f"lacks the array {lacking[0]!r}")
        if unknown := sorted(shapes.keys() - axes.keys()):
            raise self.other_kind(f"has the array {unknown[0][:40]!r}")
        sizes: dict[str, int] = {}
        for name, shape in shapes.items():
            if len(shape) != len(axes[name]) or any(
                sizes.setdefault(axis, size) != size
                for axis, size in zip(axes[name], shape, strict=True)
            ):
                raise self.other_kind(f"has arrays that do not fit together: {shapes}")
        return sizes["L"], sizes["W"]

    def other_kind(self, cause: str) -> InputError:
        return self.refusal(
            f"{cause}. conceptgrid reads ReLU, TopK, JumpReLU and gated autoencoders, which "
            "rebuild their own input at one layer. Choose one of those."
        )

    def other_site(self, place: str) -> InputError:
        return self.refusal(
            f"was trained on {place[:80]}, a site that conceptgrid does not read. Choose an "
            "autoencoder of the residual stream, or of what the attention or the MLP adds to it."
        )

    def refusal(self, cause: str) -> InputError:
        return InputError(f"The autoencoder {self.name} {cause}")
