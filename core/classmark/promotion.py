"""The ways into production, and what the feedback has to say about each."""

from classmark.errors import InputError, UnavailableError
from classmark.feedback import Snapshot, holds, open_store
from classmark.feedback.erasures import read_feedback, withdraw_erased
from classmark.feedback.records import record_in_weights
from classmark.registry import REFUSED, Promotion, Ref, Registry
from classmark.settings import Settings


def check_store(registry: Registry, ref: Ref, snapshot: Snapshot) -> None:
    """Refuses a store that cannot account for the labels that a version learnt."""
    manifest = registry.manifest(ref)
    if manifest.feedback is None or not (record := record_in_weights(registry, ref)):
        return
    missing = sum(
        label is not None and id_ not in snapshot.by_id and not snapshot.erased(id_, revision)
        for (id_, label), revision in record.items()
    )
    if not snapshot.provenance.identities.issuperset(manifest.feedback.stores):
        fault = f"This feedback database is not the one that {ref} learnt from"
    elif missing:
        fault = f"This feedback database lacks {missing:,} labels that {ref} learnt, none erased"
    else:
        return
    base = Ref(ref.name, manifest.base or ref.version)
    fresh_start = "`classmark train --no-feedback --promote`"
    if not registry.manifest(base).feedback and not registry.withdrawn(base):
        fresh_start = f"`classmark models promote {base}`"
    raise InputError(
        f"{fault}, so nothing was changed. Check CLASSMARK_DATABASE and CLASSMARK_HOME, or import "
        f"an export of the right database. If that is lost, start afresh with {fresh_start}, "
        "and then import whatever labels you still have."
    )


def promote(registry: Registry, ref: Ref, reason: str, force: bool = False) -> Promotion:
    """Puts a version in production by a person's choice."""
    objection = _check_version(registry, ref, needs_store=not force)
    if objection and not force:
        raise InputError(f"{objection} To go ahead anyway: classmark models promote {ref} --force")
    return registry.promote(ref, reason)


def rollback(registry: Registry, name: str, force: bool = False) -> Promotion:
    """Undoes the last promotion. It works with the feedback database down."""
    objection = _check_version(registry, registry.rollback_target(name), needs_store=False)
    if objection and not force:
        raise InputError(
            f"{objection} To go ahead anyway: classmark models rollback {name} --force"
        )
    return registry.rollback(name)


def _check_version(registry: Registry, ref: Ref, needs_store: bool) -> str | None:
    """Refuses a withdrawn version. Returns any objection that --force can overrule."""
    snapshot = Snapshot()
    if registry.manifest(ref).feedback:
        try:
            with open_store(Settings.read()) as store:
                snapshot = read_feedback(registry, store, ref.name)
        except UnavailableError:
            if needs_store:
                raise
    withdraw_erased(registry, ref.name, snapshot.erased)
    registry.check_not_withdrawn(ref)
    return _objection(registry, ref, snapshot)


def _objection(registry: Registry, ref: Ref, snapshot: Snapshot) -> str | None:
    """Why a version should stay out of production, if it should."""
    record, history = record_in_weights(registry, ref), registry.history(ref.name)
    if aside := sum(id_ in snapshot.by_id and snapshot.by_id[id_].set_aside for id_, _ in record):
        return f"{ref} learnt {aside:,} items of feedback that are set aside."
    if not history or any(entry.version == ref.version for entry in history):
        return None
    if verdict := registry.file(ref, REFUSED):
        return f"The gate refused {ref}. {verdict.decode(errors='replace')}"
    accepted = record_in_weights(registry, Ref(ref.name, history[-1].version))
    for hold in (*holds.rolled_back(registry, ref.name), *holds.refused(registry, ref.name)):
        shared = (record.keys() & hold.labels.keys()) - accepted.keys()
        if held := sum(record[own] <= hold.until for own in shared):
            return f"{ref} learnt {held:,} labels {hold.why}."
    return None
