"""One HTTP POST to a subscriber, and the meaning of its answer."""

import ssl
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

import httpx

from socioscope.connectors.destination import Failed, Refused
from socioscope.models.errors import UserError
from socioscope.models.windows import DAY, HOUR

_TIMEOUT = httpx.Timeout(15.0, connect=5.0)
_ABOUT_THE_MESSAGE = (400, 409, 413, 422)


class Endpoint:
    """It follows no redirect, and leaves the answer's body unread."""

    def __init__(self, url: str, token: str | None) -> None:
        try:
            self.url = httpx.URL(url)
        except httpx.InvalidURL:
            self.url = httpx.URL()
        if self.url.scheme not in ("http", "https") or not self.url.host or (self.url.port or 0) > 65535:
            raise UserError("the url should read http[s]://HOST[:PORT]/PATH")
        headers = {"User-Agent": "socioscope"} | ({"Authorization": f"Bearer {token}"} if token else {})
        self._client = httpx.Client(headers=headers, timeout=_TIMEOUT, verify=ssl.create_default_context())

    def post(self, body: bytes, headers: Mapping[str, str]) -> None:
        try:
            with self._client.stream("POST", self.url, content=body, headers=headers) as response:
                status = response.status_code
        except httpx.HTTPError as error:
            untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
            cause = "its certificate is not trusted" if untrusted else type(error).__name__
            raise Failed(f"the connection failed ({cause})") from None
        if response.is_success:
            return
        cause = f"it answered HTTP {status}" + ", and redirects are not followed" * response.is_redirect
        if status in _ABOUT_THE_MESSAGE:
            raise Refused(cause)
        raise Failed(cause, DAY if status == 410 else min(_asked_wait(response.headers), HOUR))

    def close(self) -> None:
        self._client.close()


def _asked_wait(headers: Mapping[str, str]) -> float:
    with suppress(KeyError, ValueError):
        asked = headers["retry-after"]
        return int(asked) if asked.isdecimal() else parsedate_to_datetime(asked).timestamp() - time.time()
    return 0.0
