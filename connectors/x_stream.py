"""X's sampled and filtered streams, API v2."""

import math
from collections.abc import Sequence
from typing import Any

import httpx
import structlog
from msgspec import Struct, field, json

from socioscope.connectors.access import XSettings
from socioscope.connectors.live import Interruption, LiveStream, Pace, Position
from socioscope.connectors.live_http import check, open_client, read_body, read_lines, time_or_none
from socioscope.connectors.x_rules import derive_rules
from socioscope.models.errors import UserError
from socioscope.models.signals import Signal
from socioscope.models.windows import MONTH, Grid, format_time

log = structlog.get_logger()

_FILTERED, _SAMPLE = "/2/tweets/search/stream", "/2/tweets/sample/stream"
_RULES = f"{_FILTERED}/rules"
_FIELDS = {
    "tweet.fields": "created_at,lang,geo,author_id,note_tweet,referenced_tweets",
    "expansions": "author_id,geo.place_id",
    "user.fields": "location",
    "place.fields": "full_name,country_code,place_type,geo",
}
_FINAL = {
    400: "X refused the request; x.backfill needs Enterprise access, and x.restrict must be valid operators",
    401: "X rejected x.token, which must be an app's bearer token",
    403: "X does not allow this app the stream; the sampled one and x.backfill need Enterprise access",
}
_DISORDER_SECONDS = 10  # posts this much older than the newest may still be on their way
_BACKFILL_MINUTES = 5
_MONTHS = Grid(MONTH)


class _Usage(Position):
    month: int = 0
    posts: int = 0


class _Rule(Struct):
    id: str = ""
    value: str = ""
    tag: str = ""


class _Problem(Struct):
    title: str = ""


class _Page(Struct):
    next_token: str = ""


class _Rules(Struct):
    data: list[_Rule] = []
    errors: list[_Problem] = []
    meta: _Page = field(default_factory=_Page)


class _Data(Struct, gc=False):
    id: str = ""
    created_at: str = ""


class _Line(Struct, gc=False):
    data: _Data | None = None
    matching_rules: list[_Rule] = []
    errors: list[_Problem] = []


_decode_line = json.Decoder(_Line).decode
_decode_rules = json.Decoder(_Rules).decode


class XStream(LiveStream[_Usage]):
    """The filtered stream for the given signals, or the sampled one for None."""

    def __init__(
        self, settings: XSettings, signals: Sequence[Signal] | None, pace: Pace | None = None
    ) -> None:
        super().__init__(_Usage(), settings.stall, pace)
        self.keyword_filtered = signals is not None
        self.name = "x:filtered" if self.keyword_filtered else "x:sample"
        if settings.token is None:
            raise UserError(f"{self.name} needs an app's bearer token: set x.token or SOCIOSCOPE_X__TOKEN")
        self._settings = settings
        self._rules = derive_rules(signals or (), settings.tag, settings.restrict)
        self._borrowed: set[str] = set()  # others' rules that equal ours, which X will not hold twice

    async def _listen(self) -> None:
        self._check_cap()
        async with open_client(self._settings.url, self._settings.token) as client:
            if self.keyword_filtered:
                await self._set_rules(client)
            heard, query, minutes = self._position.heard, dict(_FIELDS), 0
            if heard and self._settings.backfill:
                missed = self._pace.now() - heard + 2 * _DISORDER_SECONDS
                minutes = min(max(math.ceil(missed / 60), 1), _BACKFILL_MINUTES)
                query["backfill_minutes"] = str(minutes)
            path = _FILTERED if self.keyword_filtered else _SAMPLE
            async with client.stream("GET", path, params=query) as response:
                check(response, self._pace.now(), _FINAL)
                if heard:
                    self._lose(heard - _DISORDER_SECONDS, self._pace.now() - 60 * minutes)
                else:
                    self._reach(self._pace.now())
                async for line in read_lines(response):
                    self._receive(line)

    def _receive(self, message: bytes) -> None:
        if not message.strip():
            self._keep_alive()
            return
        try:
            line = _decode_line(message)
        except (ValueError, RecursionError):
            line = _Line(_Data("unreadable"))  # the decoder may mend it, and X bills it either way
        if line.data is None:
            self._pending.messages.append(message)
            if any(problem.title == "operational-disconnect" for problem in line.errors):
                raise Interruption("X announced that it is closing the connection")
        elif not line.data.id:
            self._delete(message)
        else:
            self._turn_month()
            self._position.posts += 1
            time = time_or_none(line.data.created_at)
            if line.matching_rules and not any(map(self._is_wanted, line.matching_rules)):
                self._pending.filtered += 1
                self._alive()
                self._reach(time)
            else:
                self._post(message, time)
            self._check_cap()

    def _turn_month(self) -> None:
        if (month := _MONTHS.index(self._pace.now())) > self._position.month:
            self._position.month, self._position.posts = month, 0

    def _check_cap(self) -> None:
        self._turn_month()
        if self._position.posts >= (cap := self._settings.monthly_cap):
            resume = _MONTHS.start(self._position.month + 1)
            reason = f"x.monthly_cap of {cap:,} posts is used up until {format_time(resume)}"
            raise Interruption(reason, wait=resume - self._pace.now())

    def _is_ours(self, rule: _Rule) -> bool:
        return rule.tag.startswith(f"{self._settings.tag}:")

    def _is_wanted(self, rule: _Rule) -> bool:
        return self._is_ours(rule) or rule.id in self._borrowed

    async def _set_rules(self, client: httpx.AsyncClient) -> None:
        """Done at every connection, since a stream whose rules are gone looks merely quiet."""
        page = await self._ask(client, "GET")
        present = page.data
        while page.meta.next_token:
            page = await self._ask(client, "GET", params={"pagination_token": page.meta.next_token})
            present += page.data
        self._borrowed = {rule.id for rule in present if rule.value in self._rules}
        stale = [rule.id for rule in present if self._is_ours(rule) and rule.value not in self._rules]
        values = {rule.value for rule in present}
        new = [{"value": value, "tag": tag} for value, tag in self._rules.items() if value not in values]
        if stale:
            await self._ask(client, "POST", json={"delete": {"ids": stale}})
        if new and (problems := (await self._ask(client, "POST", json={"add": new})).errors):
            title = problems[0].title[:80]
            raise UserError(f"X refused a rule ({title!r}); check x.restrict and the keywords")
        if stale or new:
            log.info("changed the filtered stream's rules", added=len(new), deleted=len(stale))

    async def _ask(self, client: httpx.AsyncClient, method: str, **request: Any) -> _Rules:
        async with client.stream(method, _RULES, **request) as response:
            check(response, self._pace.now(), _FINAL)
            rules: _Rules = await read_body(response, _decode_rules)
        return rules
