"""Where state lives. Each setting is an environment variable with the prefix CLASSMARK_."""

from pathlib import Path
from typing import Self

from platformdirs import user_data_path
from pydantic import Field, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, SettingsConfigDict

from classmark.errors import InputError


class Settings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="CLASSMARK_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=lambda: user_data_path("classmark"))
    registry: str | None = None
    starters: bool = True
    database: SecretStr | None = None
    pool_sample: float = Field(0, ge=0, le=1)
    max_pool: PositiveInt = 100_000

    @classmethod
    def read(cls) -> Self:
        """The environment's settings. A message never repeats a value, which may be a secret."""
        try:
            return cls()
        except ValidationError as error:
            problems = (f"CLASSMARK_{str(e['loc'][0]).upper()}: {e['msg']}" for e in error.errors())
            raise InputError("; ".join(problems)) from None
