"""Bluesky's posts from Jetstream, version 2."""

from urllib.parse import urlencode

from msgspec import Struct, json
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus, WebSocketException

from socioscope.connectors.access import BlueskySettings
from socioscope.connectors.live import Interruption, LiveStream, Pace, Position
from socioscope.connectors.live_http import refusal
from socioscope.connectors.rejects import MAX_RECORD_BYTES
from socioscope.connectors.times import parse_time

_PATH = "/xrpc/network.bsky.jetstream.subscribeEvents"
# The server skips larger events; one that we refused would end every connection at the same place.
_FILTER = {"collections": "app.bsky.feed.post", "kinds": "commit", "maxMessageSizeBytes": MAX_RECORD_BYTES}
_REWIND_SECONDS = 30  # hosts see the same event at slightly different times
_LONGEST_LULL_SECONDS = 60  # the network is never this quiet, so a longer jump is a loss


class _Cursor(Position):
    """Sequence numbers belong to one host, so the last event's is kept with its host and time."""

    host: str = ""
    seq: int | None = None
    time: str = ""


class _Payload(Struct, gc=False):
    seq: int | None = None
    time: str = ""
    operation: str = ""
    name: str = ""


class _Frame(Struct, gc=False):
    payload: _Payload | None = None
    error: str = ""


_decode = json.Decoder(_Frame).decode


class Jetstream(LiveStream[_Cursor]):
    name = "bluesky"
    can_wait = True

    def __init__(self, settings: BlueskySettings, pace: Pace | None = None) -> None:
        super().__init__(_Cursor(), settings.stall, pace)
        self._settings = settings
        self._host = ""
        self._stay = False  # whether this connection gave a reason to try the same host again
        self._started = False  # whether it has brought an event
        self._clamped = False

    async def _listen(self) -> None:
        cursor, hosts = self._position, self._settings.hosts
        self._host = self._host or (cursor.host if cursor.host in hosts else hosts[0])
        self._stay = self._started = self._clamped = False
        by_seq = cursor.host == self._host and cursor.seq is not None
        since = cursor.heard - _REWIND_SECONDS if cursor.heard else self._pace.now() - self._settings.history
        query = urlencode(_FILTER | {"cursor": cursor.seq if by_seq else max(round(since * 1e6), 10**15)})
        try:
            async with connect(
                f"{self._host}{_PATH}?{query}",
                compression=None,
                ping_interval=None,
                close_timeout=1,
                max_size=MAX_RECORD_BYTES,
                user_agent_header="socioscope",
            ) as socket:
                while True:
                    self._receive(await socket.recv(decode=False), by_seq)
        except InvalidStatus as error:
            if by_seq and error.response.status_code == 400:
                raise self._forget_seq() from None
            headers = {name.lower(): value for name, value in error.response.headers.raw_items()}
            raise refusal(error.response.status_code, headers, self._pace.now()) from None
        except (WebSocketException, EOFError) as error:
            raise Interruption(f"the connection ended ({type(error).__name__})") from None

    def _interrupted(self) -> None:
        if not self._stay:
            hosts = self._settings.hosts
            self._host = hosts[(hosts.index(self._host) + 1) % len(hosts)]

    def _forget_seq(self) -> Interruption:
        self._position.seq, self._stay = None, True
        return Interruption("the host no longer knows the cursor, so it is asked by time")

    def _receive(self, message: bytes, by_seq: bool) -> None:
        try:
            frame = _decode(message)
            event = frame.payload or _Payload()
            time = None if event.seq is None else parse_time(event.time)
        except (ValueError, RecursionError):
            self._notice(message)  # the decoder accounts for it
            return
        if frame.error:
            self._pending.messages.append(message)
            raise Interruption(f"the service ended the stream ({frame.error[:40]!r})")
        if time is None:
            self._clamped |= event.name == "OutdatedCursor"
            self._notice(message)
            return
        cursor, first, self._started = self._position, not self._started, True
        if first and by_seq:
            # A cursor is inclusive. Any other event means that the host was rebuilt and numbers anew.
            if (event.seq, event.time) != (cursor.seq, cursor.time):
                raise self._forget_seq()
            return
        if first and cursor.heard and (self._clamped or time > cursor.heard + _LONGEST_LULL_SECONDS):
            self._lose(cursor.heard, time)
        cursor.host, cursor.seq, cursor.time = self._host, event.seq, event.time
        if event.operation == "delete":
            self._delete(message)
        else:
            self._stay = True
            self._post(message, time)
