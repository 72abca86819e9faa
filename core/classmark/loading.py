"""Opens a model from the registry or from a saved file."""

import os
from pathlib import Path

from classmark.artifacts.archive import SUFFIX, load_archive
from classmark.errors import ArtifactError, InputError, NotFoundError
from classmark.model import Model
from classmark.registry import Registry, check_name


def load_model(model: str | os.PathLike[str], trust_encoder: bool) -> Model:
    path = Path(model)
    if isinstance(model, str) and path.name == model and path.suffix != SUFFIX:
        registry = Registry()
        try:
            return Model(registry.artifact(registry.resolve(model)))
        except NotFoundError as error:
            advice = f" For the file of that name, give './{model}'." if path.is_file() else ""
            raise NotFoundError(f"{error}{advice}") from None
    artifact = load_archive(path)
    if artifact.manifest.kind == "accurate" and not trust_encoder:
        _check_encoder(path, artifact.manifest.encoder)
    try:
        check_name(artifact.manifest.name)
        return Model(artifact)
    except (InputError, LookupError, TypeError, ValueError) as error:
        raise ArtifactError(f"{path} does not hold a usable model. {error}") from error


def _check_encoder(path: Path, encoder: str | None) -> None:
    """A file must not choose by itself what is downloaded and run."""
    from classmark.encoder.sources import DEFAULT

    if encoder != DEFAULT:
        raise InputError(
            f"{path} would fetch and run the encoder {encoder!r}. If you trust that, "
            "open it with classmark.load(path, trust_encoder=True)."
        )
