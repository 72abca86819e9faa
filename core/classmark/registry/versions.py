"""Reads and adds versions, and moves production among them."""

import hashlib
import logging
import re
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Literal, TypeVar

from pydantic import ValidationError

from classmark.artifacts.artifact import MANIFEST, Artifact, parse_manifest, read_artifact, to_files
from classmark.artifacts.manifest import Manifest
from classmark.errors import ArtifactError, ConflictError, InputError, NotFoundError
from classmark.registry.layout import CLAIM, NAME, REFUSED, WITHDRAWN, Ref, check_name
from classmark.registry.logs import Outcome, Promotion, standing_versions
from classmark.registry.starters import packaged_starters
from classmark.registry.storage import Storage
from classmark.settings import Settings

_NUMBER = re.compile(r"[1-9][0-9]{0,8}")

log = logging.getLogger(__name__)

Entry = TypeVar("Entry", Promotion, Outcome)


class Registry:
    def __init__(self, settings: Settings | None = None) -> None:
        settings = settings or Settings.read()
        self.storage = Storage(
            settings.registry or settings.home / "registry", settings.home / "cache"
        )
        self._starters = packaged_starters() if settings.starters else {}

    def names(self) -> list[str]:
        """The models that have a production version."""
        stored = filter(NAME.fullmatch, self.storage.children())
        return sorted({*self._starters, *(n for n in stored if self.numbers(f"{n}/promotions"))})

    def versions(self, name: str) -> list[str]:
        """The complete versions, oldest first."""
        if self._packaged(name):
            return [self._starters[name].manifest().version]
        numbers = self.numbers(f"{name}/versions")
        return [
            str(n) for n in numbers if MANIFEST in self.storage.children(Ref(name, str(n)).folder)
        ]

    def history(self, name: str) -> list[Promotion]:
        if self._packaged(name):
            return [self._starters[name].promotion()]
        return [
            self._entry(Promotion, f"{name}/promotions/{number}")
            for number in self.numbers(f"{name}/promotions")
        ]

    def production(self, name: str) -> Promotion | None:
        """The promotion that is in force."""
        if numbers := self.numbers(f"{check_name(name)}/promotions"):
            return self._entry(Promotion, f"{name}/promotions/{numbers[-1]}")
        return self._starters[name].promotion() if name in self._starters else None

    def candidate(self, name: str) -> str | None:
        """The newest version, if it has never been in production and is not withdrawn."""
        newest = self.versions(name)[-1:]
        promoted = {promotion.version for promotion in self.history(name)}
        if not newest or newest[0] in promoted or self.withdrawn(Ref(name, newest[0])):
            return None
        return newest[0]

    def resolve(self, reference: str) -> Ref:
        """Finds `joy` (the production version), `joy@3` or `joy@candidate`."""
        name, at, wanted = reference.partition("@")
        production = self.production(name) if NAME.fullmatch(name) else None
        if production is None:
            known = ", ".join(self.names()) or "none yet"
            which = f"named {name!r}" if NAME.fullmatch(name) else "of that name"
            raise NotFoundError(f"There is no model {which}. Models: {known}.")
        if not at or wanted == "production":
            return Ref(name, production.version)
        version = self.candidate(name) if wanted == "candidate" else wanted
        versions = self.versions(name)
        if version is None or version not in versions:
            missing = "candidate" if wanted == "candidate" else "such version"
            raise NotFoundError(f"{name} has no {missing}. Its versions: {', '.join(versions)}.")
        if version != production.version:
            self.check_not_withdrawn(Ref(name, version))
        return Ref(name, version)

    def file(self, ref: Ref, name: str) -> bytes | None:
        """One of a version's files."""
        if self._packaged(ref.name):
            return self._starters[ref.name].file(name)
        return self.storage.get(f"{ref.folder}/{name}")

    def manifest(self, ref: Ref) -> Manifest:
        return parse_manifest(self.file(ref, MANIFEST) or b"", f"{ref.folder}/{MANIFEST}")

    def artifact(self, ref: Ref) -> Artifact:
        if self._packaged(ref.name):
            return self._starters[ref.name].artifact()
        data = self.storage.get(f"{ref.folder}/{MANIFEST}") or b""
        listed = parse_manifest(data, f"{ref.folder}/{MANIFEST}").checksums
        checksums = [*listed.items(), (MANIFEST, hashlib.sha256(data).hexdigest())]
        return read_artifact(self.storage.local_folder(ref.folder, checksums))

    def add(
        self, artifact: Artifact, card: Callable[[Manifest], str], beside: Mapping[str, bytes]
    ) -> Ref:
        """Stores an artifact under its name's next number, with other files `beside` it."""
        name = check_name(artifact.manifest.name)
        self.adopt(name)
        ref = self._claim(name)
        artifact = artifact.amended(version=ref.version)
        self._write(ref, {**beside, **to_files(artifact, card(artifact.manifest))})
        return ref

    def promote(self, ref: Ref, reason: str, after: int | None = None) -> Promotion:
        """Puts a version in production.

        With `after`, only if that is still the number of the last promotion (0 for none).
        """
        return self._log(ref, "promote", reason, after)

    def rollback_target(self, name: str) -> Ref:
        """The version that a rollback would restore."""
        return self._restored(name, self.history(self.resolve(check_name(name)).name))

    def rollback(self, name: str) -> Promotion:
        """Undoes the last promotion that has not been undone."""
        history = self.history(self.resolve(check_name(name)).name)
        reason = f"Rolled back from version {history[-1].version}."
        return self._log(self._restored(name, history), "rollback", reason, history[-1].number)

    def _restored(self, name: str, history: Sequence[Promotion]) -> Ref:
        stack = standing_versions(history)
        if len(stack) < 2:
            raise InputError(f"{name} has no earlier production version to go back to.")
        ref = Ref(name, stack[-2])
        if self.withdrawn(ref):
            raise InputError(
                f"{ref} is withdrawn: it learnt a text that has been erased. Set the unwanted "
                "feedback aside and retrain, or promote an older version."
            )
        if ref.version not in self.versions(name):
            raise InputError(f"{ref} has been pruned. Promote a version that remains.")
        return ref

    def refused(self, ref: Ref) -> bool:
        """Whether the gate refused this version."""
        return self.file(ref, REFUSED) is not None

    def withdraw(self, ref: Ref) -> None:
        """Bars a version for good. If it is in production, it serves until it is replaced."""
        self.storage.create(f"{ref.folder}/{WITHDRAWN}", b"")

    def withdrawn(self, ref: Ref) -> bool:
        return self.file(ref, WITHDRAWN) is not None

    def check_not_withdrawn(self, ref: Ref) -> None:
        if self.withdrawn(ref):
            raise NotFoundError(
                f"{ref} is withdrawn: it learnt a text that has been erased. Use another version."
            )

    def record(self, name: str, outcome: Outcome) -> None:
        self._append(f"{name}/retrainings", "", outcome.model_dump_json().encode())

    def last_outcome(self, name: str) -> Outcome | None:
        """How the last retraining ended. Nothing depends on it, so a damaged one is passed over."""
        for number in reversed(self.numbers(f"{name}/retrainings")):
            try:
                return self._entry(Outcome, f"{name}/retrainings/{number}")
            except ArtifactError:
                log.warning("Passing over %s/retrainings/%d, which is damaged.", name, number)
        return None

    def adopt(self, name: str) -> None:
        """Copies a starter model into the registry, unless that has been done."""
        if not self._packaged(name):
            return
        starter = self._starters[name]
        promotion = starter.promotion()
        ref = Ref(name, promotion.version)
        if CLAIM in self.storage.children(ref.folder):
            # A user's version has the number. It was made with starters off, and never promoted.
            ref = self._claim(name)
            promotion = promotion.model_copy(update={"version": ref.version})
        self._write(ref, starter.contents(ref.version))
        self.storage.create(f"{name}/promotions/1", promotion.model_dump_json().encode())

    def is_starter(self, name: str, promotion: Promotion) -> bool:
        """Whether a promotion is that of this release's starter model, copied here or not."""
        return name in self._starters and promotion == self._starters[name].promotion()

    def _claim(self, name: str) -> Ref:
        return Ref(name, str(self._append(f"{name}/versions", f"/{CLAIM}", b"")))

    def _log(
        self, ref: Ref, action: Literal["promote", "rollback"], reason: str, after: int | None
    ) -> Promotion:
        self.adopt(ref.name)
        self.check_not_withdrawn(ref)
        self.artifact(ref)  # A damaged version never reaches production.
        while True:
            last = (
                max(self.numbers(f"{ref.name}/promotions"), default=0) if after is None else after
            )
            entry = Promotion(
                number=last + 1,
                version=ref.version,
                action=action,
                reason=reason,
                # To the microsecond, since it says which labels were sent again afterwards.
                time=datetime.now(UTC),
            )
            key = f"{ref.name}/promotions/{entry.number}"
            if self.storage.create(key, entry.model_dump_json().encode()):
                return entry
            if after is not None:
                raise ConflictError(f"The production version of {ref.name} changed meanwhile.")

    def _append(self, folder: str, suffix: str, data: bytes) -> int:
        number = max(self.numbers(folder), default=0) + 1
        while not self.storage.create(f"{folder}/{number}{suffix}", data):
            number += 1
        return number

    def _write(self, ref: Ref, contents: Mapping[str, bytes]) -> None:
        for name, data in contents.items():
            self.storage.create(f"{ref.folder}/{name}", data)

    def numbers(self, folder: str) -> list[int]:
        """The numbered entries of a folder, in order."""
        return sorted(map(int, filter(_NUMBER.fullmatch, self.storage.children(folder))))

    def _entry(self, kind: type[Entry], key: str) -> Entry:
        try:
            return kind.model_validate_json(self.storage.get(key) or b"")
        except ValidationError as error:
            raise ArtifactError(f"{key} in the registry is damaged. Restore it.") from error

    def _packaged(self, name: str) -> bool:
        return check_name(name) in self._starters and not self.numbers(f"{name}/promotions")
