"""A Mastodon server's public timeline: its event stream, and its pages for what a gap missed."""

import re
from typing import Any

import httpx
from msgspec import Raw, Struct, json

from socioscope.connectors.access import MastodonSettings
from socioscope.connectors.live import Interruption, LiveStream, Pace, Position
from socioscope.connectors.live_http import check, open_client, read_body, read_lines, time_or_none
from socioscope.models.errors import UserError
from socioscope.models.windows import DAY

_HOST = re.compile(r"[\w.-]+(:\d{1,5})?")
_PAGE = 40
_CLOSED = (401, 403, 404, 410, 422)  # the server keeps this from us, and asking again will not help
_LONGEST_CATCH_UP = DAY  # pages come at 40 posts a second at most


class _Cursor(Position):
    last_id: str = ""  # the highest id received


class _Status(Struct, gc=False):
    id: str = ""
    created_at: str = ""


_decode_status = json.Decoder(_Status).decode
_decode_page = json.Decoder(list[Raw]).decode


class MastodonStream(LiveStream[_Cursor]):
    def __init__(self, host: str, settings: MastodonSettings, pace: Pace | None = None) -> None:
        if not _HOST.fullmatch(host):
            raise UserError("a Mastodon source reads mastodon://HOST; its token goes in mastodon.token")
        super().__init__(_Cursor(), settings.stall, pace)
        self.name = f"mastodon://{host}"
        self._scheme = "https" if settings.tls else "http"
        self._host = host
        self._timeline = settings.timeline
        self._token = settings.tokens.get(host, settings.token)
        need = "a user's token with the scope read:statuses"
        refused = f"{host} rejected the token" if self._token else f"{host} needs mastodon.token"
        self._final = dict.fromkeys((401, 403), f"{refused}, which must be {need}")
        self._paged: set[str] = set()  # the stream repeats what was paged after it opened

    async def _listen(self) -> None:
        async with open_client(f"{self._scheme}://{self._host}", self._token) as client:
            url = await self._streaming_url(client)
            # Most of a gap is paged first, so that the stream is not left unread for long.
            await self._catch_up(client)
            async with client.stream("GET", url) as response:
                check(response, self._pace.now(), self._final)
                self._paged.clear()
                if not await self._catch_up(client):
                    await self._find_newest(client)
                    if self._position.heard:
                        self._lose(self._position.heard, self._pace.now())
                self._reach(self._pace.now())
                event = b""
                async for line in read_lines(response):
                    name, _, value = line.partition(b":")
                    if name == b"event":
                        event = value.strip()
                    elif name == b"data":
                        self._receive(event, value.removeprefix(b" "))
                    elif line.startswith(b":"):
                        self._keep_alive()

    async def _streaming_url(self, client: httpx.AsyncClient) -> str:
        instance = await self._get(client, "/api/v2/instance", json.decode)
        feeds = _dig(instance, "configuration", "timelines_access", "live_feeds")
        wanted = ("local", "remote") if self._timeline == "public" else (self._timeline,)
        if all(_dig(feeds, feed) == "disabled" for feed in wanted):
            raise UserError(f"{self._host} has switched off its live feed; choose another server")
        announced = str(_dig(instance, "configuration", "urls", "streaming") or "")
        host = _HOST.match(announced.partition("://")[2])
        part = "" if self._timeline == "public" else f"/{self._timeline}"
        # The scheme stays ours, so that a server cannot have the token sent in the clear.
        return f"{self._scheme}://{host[0] if host else self._host}/api/v1/streaming/public{part}"

    async def _catch_up(self, client: httpx.AsyncClient) -> bool:
        """Page forward from the last post, and say whether that reached the present."""
        cursor = self._position
        if not cursor.last_id or self._pace.now() - (cursor.heard or 0) > _LONGEST_CATCH_UP:
            return False
        # A page can be short without being the last, since filters apply after the limit.
        while page := await self._get_page(client, min_id=cursor.last_id):
            before = cursor.last_id
            for status in reversed(page):
                self._paged.add(self._receive_status(bytes(status)))
            if cursor.last_id == before:
                raise Interruption("the server's pages do not advance", "http")
        return page is not None

    async def _find_newest(self, client: httpx.AsyncClient) -> None:
        """Have a place to page from, should the stream break before its first post."""
        page = await self._get_page(client, limit=1)
        none = "" if page is None else "0"
        self._position.last_id = _read_status(bytes(page[0])).id if page else none

    async def _get_page(self, client: httpx.AsyncClient, **query: Any) -> list[Raw] | None:
        query = {"limit": _PAGE, **query} | ({} if self._timeline == "public" else {self._timeline: "true"})
        page: list[Raw] | None = await self._get(client, "/api/v1/timelines/public", _decode_page, **query)
        return page

    async def _get(self, client: httpx.AsyncClient, path: str, decode: Any, **query: Any) -> Any:
        async with client.stream("GET", path, params=query) as response:
            if response.status_code in _CLOSED:
                return None
            check(response, self._pace.now(), {})
            return await read_body(response, decode)

    def _receive(self, event: bytes, data: bytes) -> None:
        if event == b"update":
            self._receive_status(data)
        else:
            # The WebSocket API's frame says in one message what the event stream says in two lines.
            frame = {"event": event.decode(errors="replace"), "payload": data.decode(errors="replace")}
            (self._delete if event == b"delete" else self._notice)(json.encode(frame))

    def _receive_status(self, message: bytes) -> str:
        status, cursor = _read_status(message), self._position
        if not (status.id and status.id in self._paged):
            # Ids are text that sorts by length first.
            cursor.last_id = max(cursor.last_id, status.id, key=lambda id: (len(id), id))
            self._post(message, time_or_none(status.created_at))
        return status.id


def _read_status(message: bytes) -> _Status:
    try:
        return _decode_status(message)
    except (ValueError, RecursionError):
        return _Status()  # the decoder accounts for it


def _dig(value: Any, *keys: str) -> Any:
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value
