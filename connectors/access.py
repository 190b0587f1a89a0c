"""How to reach each outside service: its table of the configuration."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, FilePath, SecretStr, StringConstraints, model_validator

from socioscope.models.section import Duration, Section, Words


def _origin(text: str, scheme: str) -> str:
    if not re.fullmatch(rf"{scheme}s?://[^\s@?#]+", text) or urlsplit(text).port == 0:
        raise ValueError(f"should read {scheme}s://HOST[:PORT]")
    return text.rstrip("/")


def _fit_for_a_header(token: SecretStr) -> SecretStr:
    text = token.get_secret_value().strip()
    if not (text and text.isascii() and text.isprintable()) or " " in text:
        raise ValueError("should be the token alone, without spaces or the word Bearer")
    return SecretStr(text)


Token = Annotated[SecretStr, AfterValidator(_fit_for_a_header)]


class KafkaSettings(Section):
    group: str = Field("socioscope", min_length=1)
    start: Literal["earliest", "latest", "committed"] = "earliest"  # where there is no stored position
    tls: bool | None = None  # unless set, on wherever a certificate or a password is given
    ca_file: FilePath | None = None
    cert_file: FilePath | None = None
    key_file: FilePath | None = None
    key_password: SecretStr | None = None
    mechanism: Literal["PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"] = "PLAIN"
    username: str | None = None
    password: SecretStr | None = None
    compression: Literal["none", "gzip", "snappy", "lz4", "zstd"] = "zstd"

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.username is None) != (self.password is None):
            raise ValueError("username and password go together")
        if self.key_file and not self.cert_file:
            raise ValueError("key_file needs cert_file")
        return self

    @property
    def encrypted(self) -> bool:
        return bool(self.ca_file or self.cert_file or self.password) if self.tls is None else self.tls


class BlueskySettings(Section):
    hosts: Annotated[Words, AfterValidator(lambda hosts: [_origin(host, "ws") for host in hosts])] = Field(
        ["wss://jetstream.us-east.bsky.network", "wss://jetstream.us-west.bsky.network"], min_length=1
    )
    history: Duration = Field("36h")  # type: ignore[assignment]
    stall: Duration = Field("1m")  # type: ignore[assignment]


class XSettings(Section):
    url: Annotated[str, AfterValidator(lambda url: _origin(url, "http"))] = "https://api.x.com"
    token: Token | None = None
    monthly_cap: int = Field(10_000, ge=1)  # low, because every post is billed
    tag: Annotated[str, StringConstraints(pattern=r"^[\w-]{1,64}$")] = "socioscope"
    restrict: str = ""  # operators added to every rule, such as "place_country:US"
    backfill: bool = False  # Enterprise access replays up to five minutes
    stall: Duration = Field("30s")  # type: ignore[assignment]


class MastodonSettings(Section):
    token: Token | None = None
    tokens: dict[str, Token] = Field({})  # by host, when several servers are read
    timeline: Literal["public", "local", "remote"] = "public"
    tls: bool = True
    stall: Duration = Field("45s")  # type: ignore[assignment]
