"""Who may see and change what, and the headers that confine the page."""

import secrets
import socket
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Literal, Self
from urllib.parse import urlsplit

from fastapi.responses import JSONResponse
from pydantic import SecretStr
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

Standing = Literal["granted", "needs-token", "refused"]

MAX_BODY = 4096
_ALWAYS_OPEN = ("/metrics", "/healthz", "/readyz")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


@dataclass(frozen=True)
class Access:
    loopback: bool  # of the address listened on
    token: SecretStr | None

    @classmethod
    def of(cls, listener: socket.socket, token: SecretStr | None) -> Self:
        return cls(_is_loopback(listener.getsockname()[0]), token)

    def standing(self, offered: str | None) -> Standing:
        """For posts and writes. A token that is set holds on loopback too: a proxy may be in front."""
        if not self.token:
            return "granted" if self.loopback else "refused"
        right = secrets.compare_digest((offered or "").encode(), self.token.get_secret_value().encode())
        return "granted" if right else "needs-token"


class Guard:
    """Turns away other sites' pages and large bodies before any route sees them."""

    def __init__(self, app: ASGIApp, access: Access) -> None:
        self._app, self._access = app, access

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in _ALWAYS_OPEN:
            await self._app(scope, receive, send)
            return
        api = scope["path"].startswith("/api/")

        async def confined(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers.setdefault("Cache-Control", "no-store" if api else "no-cache")
            await send(message)

        refusal = self._refusal(Headers(scope=scope), api)
        await (JSONResponse({"detail": refusal[1]}, refusal[0]) if refusal else self._app)(
            scope, receive, confined
        )

    def _refusal(self, headers: Headers, api: bool) -> tuple[int, str] | None:
        host = headers.get("host", "")
        # Any site can point a name of its own at 127.0.0.1.
        if self._access.loopback and not _is_loopback(_name_in(host)):
            return 403, "this server listens on loopback: ask for it as localhost or 127.0.0.1"
        if api and _from_another_site(headers, host):
            return 403, "the API answers no other site's pages"
        if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_BODY:
            return 413, f"a body needs a Content-Length of at most {MAX_BODY} bytes"
        return None


def _name_in(host: str) -> str:
    try:
        return urlsplit(f"//{host}").hostname or ""
    except ValueError:
        return ""


def _from_another_site(headers: Headers, host: str) -> bool:
    """The browser's own word comes first, since a proxy may have rewritten the Host."""
    if site := headers.get("sec-fetch-site"):
        return site not in ("same-origin", "none")
    return "origin" in headers and headers["origin"].partition("://")[2].lower() != host.lower()
