"""Which store a model's feedback comes from, and what has been erased from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b

from classmark.feedback.items import Item

# In place of a fingerprint: erasures up to this revision were made before any was recorded.
UNRECORDED = "*"


def fingerprint(item_id: str) -> str:
    """Hashes an erased item's id, which may itself name a person."""
    return blake2b(item_id.encode(errors="surrogatepass"), digest_size=8).hexdigest()


@dataclass(frozen=True)
class Provenance:
    """What a store knows of a model besides its items. An export carries it along."""

    # The store's own identity, and those of the stores that were imported into it.
    identities: frozenset[str] = frozenset()
    # For each erased id's fingerprint, the revision of the erasure.
    erasures: Mapping[str, int] = field(default_factory=dict)

    def erased(self, item_id: str, revision: int) -> bool:
        """Whether an item was erased after it had this revision. Its id may be in use again."""
        return bool(self.erasures) and revision <= self.erasures.get(fingerprint(item_id), 0)


@dataclass(frozen=True)
class Snapshot:
    """A model's feedback at one moment, with the pool and whatever is set aside."""

    items: Sequence[Item] = ()
    provenance: Provenance = Provenance()

    @cached_property
    def by_id(self) -> dict[str, Item]:
        return {item.id: item for item in self.items}

    @cached_property
    def active(self) -> list[Item]:
        """The items that are not set aside."""
        return [item for item in self.items if not item.set_aside]

    def erased(self, item_id: str, revision: int) -> bool:
        """As `Provenance.erased`, but this also finds the erasures that went unrecorded."""
        unrecorded = revision <= self.provenance.erasures.get(UNRECORDED, 0)
        if unrecorded and item_id not in self.by_id:
            return True
        return self.provenance.erased(item_id, revision)
