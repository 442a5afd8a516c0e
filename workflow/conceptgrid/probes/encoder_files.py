"""Where a sentence encoder's files are. Planning fetches them, so this imports nothing heavy."""

from dataclasses import dataclass
from pathlib import Path

from conceptgrid.errors import InputError
from conceptgrid.models.source import ModelSource
from conceptgrid.store.atomic import read_json


@dataclass(frozen=True)
class EncoderFiles:
    source: ModelSource

    def folder(self) -> Path:
        """The model's folder, with the subfolders in which an encoder keeps its pooling."""
        folder = self.source.folder()
        listed = folder / "modules.json"
        if self.source.is_folder or not listed.exists():
            return folder
        # Normalising has no settings, so it has no files either.
        paths = [each["path"] for each in read_json(listed) if "Normalize" not in each["type"]]
        if lacking := [f"{path}/*" for path in paths if not (folder / path).is_dir()]:
            from huggingface_hub import snapshot_download

            try:
                snapshot_download(self.source.name, revision=folder.name, allow_patterns=lacking)
            except Exception as error:  # The hub client passes on its HTTP library's errors.
                raise InputError(
                    f"The sentence encoder {self.source.name!r} is not fully downloaded, and "
                    f"fetching it failed ({type(error).__name__}). On a machine with network, run "
                    "`conceptgrid run download` with the same config."
                ) from None
        return folder
