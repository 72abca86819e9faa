"""What the service serves, to whom, and how much it takes at once."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, PositiveInt, SecretStr, ValidationInfo, field_validator
from pydantic_core import PydanticCustomError
from pydantic_settings import NoDecode

from classmark.registry import Ref
from classmark.settings import Settings

# Names the folder in which workers keep what they share. The server sets it for them.
WORKERS_FOLDER = "_CLASSMARK_WORKERS_FOLDER"
_CANARY = re.compile(r"([^@]+)@([1-9][0-9]{0,8})=(0|0?\.[0-9]+|1|1\.0+)")
_SHADOW = re.compile(r"([^@]+)@([1-9][0-9]{0,8}|candidate)")


def _split(value: object) -> object:
    return value.replace(",", " ").split() if isinstance(value, str) else value


def _keys(value: object) -> object:
    keys = _split(value)
    # A list that holds only separators would otherwise leave the service open.
    if isinstance(value, str) and not (keys and value.isascii()):
        raise PydanticCustomError("keys", "Give keys in ASCII, separated by commas")
    return keys


def _entries(value: str, pattern: re.Pattern[str], advice: str) -> list[re.Match[str]]:
    entries = value.replace(",", " ").split()
    found = [match for entry in entries if (match := pattern.fullmatch(entry))]
    if len({match[1] for match in found}) < len(entries):
        raise PydanticCustomError("entries", "{advice}, once for a model", {"advice": advice})
    return found


def _canaries(value: object) -> object:
    if not isinstance(value, str):
        return value
    advice = "Give a numbered version and a share from 0 to 1, such as joy@3=0.1"
    return {Ref(m[1], m[2]): float(m[3]) for m in _entries(value, _CANARY, advice)}


def _shadows(value: object) -> object:
    if not isinstance(value, str):
        return value
    advice = "Give a version, such as joy@3 or joy@candidate"
    return {m[1]: m[0] for m in _entries(value, _SHADOW, advice)}


Keys = Annotated[tuple[SecretStr, ...], NoDecode, BeforeValidator(_keys)]


class ServiceSettings(Settings):
    models: Annotated[tuple[str, ...], NoDecode, BeforeValidator(_split)] = ()
    max_request_bytes: PositiveInt = 32 << 20
    max_texts: PositiveInt = 10_000
    max_text_bytes: PositiveInt = 8 << 20
    max_pending_requests: PositiveInt = 1024
    max_pending_bytes: PositiveInt = 256 << 20
    log_format: Literal["json", "text"] | None = None
    access_log: bool = False
    poll_seconds: float = Field(1, ge=0.01, le=3600)
    canary: Annotated[dict[Ref, float], NoDecode, BeforeValidator(_canaries)] = Field({})
    shadow: Annotated[dict[str, str], NoDecode, BeforeValidator(_shadows)] = Field({})
    review_overlap: float = Field(0.1, ge=0, le=1)
    predict_keys: Keys = ()
    feedback_keys: Keys = ()
    admin_keys: Keys = ()
    predict_without_key: bool = False

    @field_validator("predict_without_key")
    @classmethod
    def _excludes_keys(cls, chosen: bool, info: ValidationInfo) -> bool:
        if chosen and any(keys for name, keys in info.data.items() if name.endswith("_keys")):
            raise PydanticCustomError("keys", "Unset this, or the keys: they contradict each other")
        return chosen

    @property
    def keyed(self) -> bool:
        """Whether any key is set."""
        return bool(self.predict_keys or self.feedback_keys or self.admin_keys)
