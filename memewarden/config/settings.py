"""The operator's settings, from MEMEWARDEN_* variables or a .env file."""

import os
import re
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import unquote

from platformdirs import user_cache_path, user_config_path, user_data_path
from pydantic import (
    Field,
    HttpUrl,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

OcrEngine = Literal["rapidocr", "tesseract"]

PREFIX = "MEMEWARDEN_"
MAX_IMAGE_BYTES = 50 * 2**20
_PASSWORD = re.compile(r"://[^:/]*:(.+)@")


class Settings(BaseSettings):
    """Everything that an operator can set. docs/settings.md describes each."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        dotenv_filtering="match_prefix",
        hide_input_in_errors=True,
    )

    discord_token: SecretStr | None = None
    discord_servers: Annotated[frozenset[int], NoDecode] = frozenset()
    reddit_client_id: str | None = None
    reddit_client_secret: SecretStr | None = None
    reddit_refresh_token: SecretStr | None = None
    reddit_operator: str | None = None
    reddit_subreddits: str = ""
    redis_url: SecretStr | None = None
    database_url: SecretStr | None = None

    console_host: str = "127.0.0.1"
    console_port: int = Field(8750, ge=0, le=65535)
    console_url: HttpUrl | None = None
    api_requests_per_minute: PositiveInt = 60
    log_format: Literal["text", "json"] = "text"

    # macOS has one folder for both data and configuration, so the data goes a level down.
    data_dir: Path = Field(default_factory=lambda: user_data_path("memewarden") / "store")
    key_file: Path = Field(default_factory=lambda: user_config_path("memewarden") / "key")
    keep_allowed_days: PositiveInt = Field(7, le=3650)
    keep_flagged_days: PositiveInt = Field(30, le=3650)
    max_evidence_mb: PositiveInt = 2000
    training_permitted: bool = False

    ocr: OcrEngine = "rapidocr"
    device: Literal["auto", "cpu", "cuda"] = "auto"
    cores: PositiveInt | None = None
    model_dir: Path | None = None
    cache_dir: Path = Field(default_factory=lambda: user_cache_path("memewarden"))

    def secret_values(self) -> list[str]:
        """Return every token and URL that is secret, and the passwords in those URLs."""
        whole = [each.get_secret_value().strip() for _, each in self if isinstance(each, SecretStr)]
        passwords = [found for secret in whole for found in _PASSWORD.findall(secret)]
        return [*whole, *passwords, *map(unquote, passwords)]

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_names(cls, given: dict[str, Any]) -> dict[str, Any]:
        exported = (name[len(PREFIX) :] for name in os.environ if name.upper().startswith(PREFIX))
        for name in map(str.lower, (*given, *exported)):
            if name not in cls.model_fields:
                [closest] = get_close_matches(name, cls.model_fields, n=1, cutoff=0)
                raise ValueError(
                    f"{PREFIX}{name.upper()} is not a setting. "
                    f"Did you mean {PREFIX}{closest.upper()}?"
                )
        return {name: value for name, value in given.items() if value is not None}

    @field_validator("discord_servers", mode="before")
    @classmethod
    def _split(cls, ids: object) -> object:
        words = ids.replace(",", " ").split() if isinstance(ids, str) else []
        if wrong := [word for word in words if not word.isdecimal()]:
            raise ValueError(f'"{wrong[0]:.20}" is not a server\'s id. Use Copy Server ID.')
        return words if isinstance(ids, str) else ids

    @field_validator("log_format", "ocr", "device", mode="before")
    @classmethod
    def _ignore_case(cls, choice: str) -> str:
        return choice.strip().lower()

    @field_validator("console_url")
    @classmethod
    def _refuse_a_path(cls, url: HttpUrl | None) -> HttpUrl | None:
        if url and url.path != "/":
            raise ValueError("The console needs a host of its own, with no path after it.")
        return url

    @field_validator("data_dir", "key_file", "model_dir", "cache_dir")
    @classmethod
    def _expand_home(cls, path: Path | None) -> Path | None:
        return path and path.expanduser()


def explain(error: ValidationError) -> str:
    """Name each setting that is wrong, and say why, without quoting it."""
    return "\n".join(
        "".join(f"{PREFIX}{name}: ".upper() for name in problem["loc"][:1])
        + problem["msg"].removeprefix("Value error, ")
        for problem in error.errors()
    )
