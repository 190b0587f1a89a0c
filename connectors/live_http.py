"""HTTP for the streaming services: a client, lines of a bounded length and the meaning of a status."""

import functools
import ssl
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx
from pydantic import SecretStr

from socioscope.connectors.live import Interruption
from socioscope.connectors.rejects import MAX_RECORD_BYTES
from socioscope.connectors.times import parse_time
from socioscope.models.errors import UserError

_LONGEST_WAIT = 3_600

_tls = functools.cache(ssl.create_default_context)


@asynccontextmanager
async def open_client(url: str, token: SecretStr | None) -> AsyncIterator[httpx.AsyncClient]:
    """It follows no redirect, and has no timeout since the stall check covers every wait."""
    headers = {"User-Agent": "socioscope"}
    if token:
        headers["Authorization"] = f"Bearer {token.get_secret_value()}"
    try:
        async with httpx.AsyncClient(base_url=url, headers=headers, timeout=None, verify=_tls()) as client:
            yield client
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise Interruption(f"the connection failed ({str(error) or type(error).__name__})") from None


def time_or_none(text: str) -> float | None:
    try:
        return parse_time(text)
    except ValueError:
        return None


def refusal(status: int, headers: Mapping[str, str], now: float) -> Interruption:
    """An HTTP error, with the wait that the service asks for."""
    wait = 0.0
    with suppress(KeyError, ValueError):
        wait = int(headers["retry-after"])
    if status != 429:
        return Interruption(f"the service answered HTTP {status}", "http", min(wait, _LONGEST_WAIT))
    for prefix in ("x-rate-limit", "x-ratelimit"):
        reset = time_or_none(headers.get(f"{prefix}-reset", ""))
        if reset and headers.get(f"{prefix}-remaining") == "0":
            wait = max(wait, reset - now)
    return Interruption("the service limits our rate (HTTP 429)", "limit", min(wait, _LONGEST_WAIT))


def check(response: httpx.Response, now: float, final: Mapping[int, str]) -> None:
    """Raise unless all is well; `final` explains the statuses that no retry can mend."""
    if response.status_code in final:
        raise UserError(f"{final[response.status_code]} (HTTP {response.status_code})")
    if not response.is_success:
        raise refusal(response.status_code, response.headers, now)


async def read_body(response: httpx.Response, decode: Any) -> Any:
    body = bytearray()
    async for chunk in response.aiter_bytes():
        body += chunk
        if len(body) > MAX_RECORD_BYTES:
            raise Interruption("the service's answer is too large", "http")
    try:
        return decode(bytes(body))
    except (ValueError, RecursionError):
        raise Interruption("the service's answer is not the JSON expected", "http") from None


async def read_lines(response: httpx.Response) -> AsyncIterator[bytes]:
    """Whole lines only. One that is over the limit is cut just past it, to be rejected as too large."""
    # httpx's own lines also end at U+2028 and its like, which posts contain.
    line = bytearray()
    async for chunk in response.aiter_bytes():
        *ends, rest = chunk.split(b"\n")
        for end in ends:
            yield bytes(line + end).removesuffix(b"\r")
            line.clear()
        line += rest[: max(MAX_RECORD_BYTES + 2 - len(line), 0)]
