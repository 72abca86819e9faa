"""Bounds a model's storage."""

from classmark.artifact import MANIFEST
from classmark.registry import INTRODUCED, REFUSED, Ref, Registry, check_name, standing

_OUTCOMES_KEPT = 100


def prune(registry: Registry, name: str, keep: int) -> list[str]:
    """Deletes all but the newest `keep` versions and those still needed. Returns which went.

    Needed are production, the version that a rollback would restore, and what retraining reads.
    """
    versions = registry.versions(registry.resolve(check_name(name)).name)
    kept = {*versions[-keep:], *standing(registry.history(name))[-2:]} & {*versions}
    for manifest in [registry.manifest(Ref(name, version)) for version in kept]:
        kept |= {manifest.base or manifest.version, manifest.best or manifest.version}
    # A folder without a manifest was left by a killed job, or is being written if it is recent.
    oldest_recent = int(versions[-keep:][0])
    for number in registry.numbers(f"{name}/versions"):
        folder = Ref(name, str(number)).folder
        if number < oldest_recent and str(number) not in kept:
            files = set(registry.storage.children(folder)) - {INTRODUCED, REFUSED}
            for file in sorted(files, key=lambda file: file != MANIFEST):
                registry.storage.delete(f"{folder}/{file}")
    for number in registry.numbers(f"{name}/retrainings")[:-_OUTCOMES_KEPT]:
        registry.storage.delete(f"{name}/retrainings/{number}")
    return [version for version in versions if version not in kept]
