"""The starter models, as the package holds them."""

from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from classmark.artifacts.artifact import (
    CARD,
    MANIFEST,
    Artifact,
    parse_manifest,
    read_artifact,
    to_files,
)
from classmark.artifacts.manifest import Manifest
from classmark.registry.logs import Promotion


@dataclass(frozen=True)
class Starter:
    folder: Path

    def file(self, name: str) -> bytes | None:
        path = self.folder / name
        return path.read_bytes() if path.exists() else None

    def manifest(self) -> Manifest:
        path = self.folder / MANIFEST
        return parse_manifest(path.read_bytes(), path)

    def artifact(self) -> Artifact:
        return read_artifact(self.folder)

    def promotion(self) -> Promotion:
        """The entry that puts it in production."""
        manifest = self.manifest()
        reason = "The starter model."
        return Promotion(number=1, version=manifest.version, reason=reason, time=manifest.created)

    def contents(self, version: str) -> dict[str, bytes]:
        """Its files, renumbered if `version` is not its own number."""
        manifest = self.manifest()
        own = {name: (self.folder / name).read_bytes() for name in [*manifest.checksums, MANIFEST]}
        if version == manifest.version:
            return own
        card = own[CARD].decode().replace(f"version {manifest.version}", f"version {version}", 1)
        return to_files(self.artifact().amended(version=version), card)


def packaged_starters() -> dict[str, Starter]:
    """Finds the starter models, by name."""
    package = Path(str(files("classmark_models")))
    return {path.parent.name: Starter(path.parent) for path in package.glob(f"*/{MANIFEST}")}
