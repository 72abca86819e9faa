"""Bounds a model's storage."""

from classmark.artifacts.artifact import CARD, MANIFEST
from classmark.registry import (
    BLAMED,
    INTRODUCED,
    LEARNT,
    REFUSED,
    WITHDRAWN,
    Ref,
    Registry,
    check_name,
    standing_versions,
    steps_back,
)

_ENTRIES_KEPT = {"retrainings": 100, "erasures": 3}
# What says which labels are held, or why a version is gone. None of these holds a text.
_ALWAYS_KEPT = frozenset({BLAMED, INTRODUCED, REFUSED, WITHDRAWN})


def prune(registry: Registry, name: str, keep: int) -> list[str]:
    """Deletes all but the newest `keep` versions and those still needed. Returns which went.

    Needed are production, the version that a rollback would restore, and what retraining reads.
    A withdrawn version goes however new it is, once production no longer rests on it.
    """
    production = registry.resolve(check_name(name))
    versions, history = registry.versions(name), registry.history(name)
    wanted = {*versions[-keep:], *standing_versions(history)[-2:]} & {*versions}
    kept = {production.version, *(v for v in wanted if not registry.withdrawn(Ref(name, v)))}
    manifests = [registry.manifest(Ref(name, version)) for version in kept]
    kept |= {manifest.base for manifest in manifests if manifest.base}
    yardsticks = {manifest.best for manifest in manifests} - kept
    compared = {entry.version for pair in steps_back(history) for entry in pair}
    # A folder without a manifest was left by a killed job, or is being written if it is recent.
    oldest_recent = int(versions[-keep:][0])
    for number in registry.numbers(f"{name}/versions"):
        ref = Ref(name, str(number))
        withdrawn = registry.withdrawn(ref)
        if ref.version in kept or (number >= oldest_recent and not withdrawn):
            continue
        files = set(registry.storage.children(ref.folder)) - _ALWAYS_KEPT
        if ref.version in compared:
            files.discard(LEARNT)
        if ref.version in yardsticks:  # The gate remakes it from its manifest and its record.
            files = {file for file in files if withdrawn and file.endswith((".npy", CARD))}
        for file in sorted(files, key=lambda file: file != MANIFEST):
            registry.storage.delete(f"{ref.folder}/{file}")
    for log, count in _ENTRIES_KEPT.items():
        for number in registry.numbers(f"{name}/{log}")[:-count]:
            registry.storage.delete(f"{name}/{log}/{number}")
    return [version for version in versions if version not in kept | yardsticks]
