"""The base of the two formats that conceptgrid also writes, SAELens's and sparsify's."""

from typing import ClassVar

from conceptgrid.concepts.published.autoencoder import PublishedAutoencoder
from conceptgrid.concepts.published.hook_points import (
    HookPoint,
    folder_hook,
    hook_point,
    in_a_block,
)
from conceptgrid.models.layers import BEFORE_FINAL_NORM

# An export says in these settings where it was trained, since hook points cannot name every layer.
OWN_LAYER, OWN_SITE = "conceptgrid_layer", "conceptgrid_site"


class ExportedFormat(PublishedAutoencoder):
    SETTINGS: ClassVar[str] = "cfg.json"

    @property
    def point(self) -> HookPoint | None:
        if OWN_LAYER in self.settings:
            site, layer = self.settings.get(OWN_SITE, "residual"), int(self.settings[OWN_LAYER])
            if site == BEFORE_FINAL_NORM:
                return HookPoint("residual", layer, before_final_norm=True)
            return HookPoint(site, layer)
        if named := self.settings.get("hook_name") or self.settings.get("hook_point"):
            return self.point_named(str(named))
        # A folder that the user has renamed says nothing, but one that names a block must fit.
        hook = folder_hook(self.folder)
        return self.point_named(hook) if in_a_block(hook) else hook_point(hook)
