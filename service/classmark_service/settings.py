"""What the service serves, and how much it takes at once."""

from typing import Annotated

from pydantic import PositiveInt, field_validator
from pydantic_settings import NoDecode

from classmark.settings import Settings


class ServiceSettings(Settings):
    models: Annotated[tuple[str, ...], NoDecode] = ()
    max_request_bytes: PositiveInt = 32 << 20
    max_texts: PositiveInt = 10_000
    max_text_bytes: PositiveInt = 8 << 20

    @field_validator("models", mode="before")
    @classmethod
    def _split(cls, value: object) -> object:
        return value.replace(",", " ").split() if isinstance(value, str) else value
