"""Taking one subscriber's letters to its destination, and deciding when to try again."""

import random
import socket
import sqlite3
from collections import Counter

import structlog

from socioscope.connectors.destination import Destination, Failed, Message, Notice, Refused
from socioscope.daemon.alert_schema import Alert, incident_path
from socioscope.daemon.identity import read_identity
from socioscope.daemon.mailbox import Filter, Letter, Mailbox, collect
from socioscope.daemon.release import Release
from socioscope.daemon.settings import Settings
from socioscope.daemon.stage import Context
from socioscope.daemon.store import FOREVER, is_disk_full
from socioscope.daemon.subscribers import Subscriber, open_destination
from socioscope.models.alerts import Event, Incident, Step
from socioscope.models.codec import pack, unpack
from socioscope.models.errors import UserError
from socioscope.models.regions import Regions
from socioscope.models.windows import DAY, MINUTE

_SHORTEST_WAIT, _LONGEST_WAIT = 1.0, 10 * MINUTE
_TRIES_A_TURN = 8  # then other incidents go first, in case the message is what fails
_REFUSED_KEPT = 3 * DAY
_EXAMPLE_CHARACTERS = 300
log = structlog.get_logger()


def open_subscriber(
    subscriber: Subscriber, settings: Settings, regions: Regions
) -> tuple[Destination, Filter]:
    try:
        codes = set()
        for region in subscriber.regions:
            if (area := regions.find(region)) is None:
                raise UserError(f"{region!r} is not a region of {regions.spec}")
            codes.add(regions.area_codes[area])
        destination = open_destination(subscriber, settings.kafka)
    except UserError as error:
        raise UserError(f"the subscriber {subscriber.name}: {error}") from None
    return destination, Filter(subscriber, codes, destination.is_record)


def notice(settings: Settings, step: Step, incident: Incident) -> Notice:
    host, _, port = settings.listen.rpartition(":")
    page = (
        settings.page_url or f"http://{socket.gethostname() if host in ('0.0.0.0', '[::]') else host}:{port}"
    )
    link = page.rstrip("/") + incident_path(incident.id)
    return Notice(step, incident, Alert.of(incident).model_dump(), link)


class Courier:
    """For one thread, which owns the context's store. It is given the time, and never sleeps."""

    def __init__(
        self, context: Context, destination: Destination, wanted: Filter, outcomes: Counter[str], joined: int
    ) -> None:
        """`joined` is where history ends, should the subscriber be new."""
        self._context, self._store, self._simulated = (
            context,
            context.store,
            read_identity(context.store).simulated,
        )
        self._destination, self._wanted, self._outcomes = destination, wanted, outcomes
        self._log = log.bind(subscriber=wanted.subscriber.name)
        self._key = f"subscriber:{wanted.subscriber.name}"
        self.mailbox = self._store.get(self._key, Mailbox) or Mailbox(joined)
        for letter in self.mailbox.letters:
            letter.retry = 0.0
        self._saved = b""
        self.failure: Failed | None = None  # of the latest attempt
        self._failing_since: float | None = None
        self._retry = self._asked_until = self._remind = self._last = 0.0
        self._save()

    def step(self, release: Release, now: float, *, final: bool = False) -> bool:
        """Make at most one attempt, and say whether there may be more to do at once."""
        mailbox, cursor, queued = self.mailbox, self.mailbox.cursor, len(self.mailbox.letters)
        if now < self._last:  # the clock was set back
            self._retry = self._asked_until = self._remind = 0.0
        self._last = now
        self._outcomes["skipped"] += collect(mailbox, self._store, self._wanted, release, now, final=final)
        if len(mailbox.letters) > queued:
            self.hurry()
        if any(letter.digest for letter in mailbox.letters[queued:]):
            self._save()  # so that a repeat holds the same incidents under the same id
        went = now >= self._retry and self._attempt_next(now)
        if went or mailbox.cursor != cursor or not self._saved:
            self._save()
        return went

    def hurry(self) -> None:
        """End the back-off, though not a wait that the destination asked for."""
        self._retry = self._asked_until

    def _attempt_next(self, now: float) -> bool:
        turns = FOREVER if self._wanted.is_record else _TRIES_A_TURN
        if letter := min(self.mailbox.ready(now), key=lambda it: it.tries // turns, default=None):
            self._deliver(letter, now)
            return True
        if (every := self._destination.remind_every) and now >= self._remind and self._remind_of_open(now):
            self._remind = now + every
        return False

    def _deliver(self, letter: Letter, now: float) -> None:
        mailbox, rows = self.mailbox, self._read(letter)
        events = [event for event, silenced in rows if self._wanted.is_record or not silenced]
        if letter.resolves and not self._wanted.is_record and letter.incidents[0] not in mailbox.heard:
            events = []
        if not events:
            self._outcomes["skipped"] += len(letter.steps)
            mailbox.letters.remove(letter)
        elif not (failure := self._attempt(self._message(letter, events), now)):
            self._outcomes["sent"] += len(events)
            self._log.info("delivered", id=letter.id)
            mailbox.sent(letter, events)
        elif isinstance(failure, Refused):
            self._set_aside(letter, failure, now)
            return
        else:
            letter.tries += 1
            return
        mailbox.heard -= {event.incident.id for event, _ in rows if event.step == "resolved"}

    def _attempt(self, message: Message, now: float) -> Failed | None:
        self.failure = failure = self._destination.attempt(message)
        if not failure or isinstance(failure, Refused):
            self._failing_since = None
            return failure
        self._failing_since = since = self._failing_since or now
        self._asked_until = now + failure.wait
        self._retry = max(now + _back_off(now - since), self._asked_until)
        self._outcomes["failed"] += 1
        self._log.warning(
            "not delivered", id=message.id, cause=str(failure), retry_in=round(self._retry - now)
        )
        return failure

    def _set_aside(self, letter: Letter, refusal: Refused, now: float) -> None:
        """It is offered again, since a receiver with the wrong secret refuses in the same words."""
        self._outcomes["refused"] += 1
        letter.refused = letter.refused or now
        letter.retry = now + _back_off(now - letter.refused)
        if given_up := now - letter.refused > _REFUSED_KEPT:
            self.mailbox.letters.remove(letter)
        self._log.error("refused, and given up" if given_up else "refused", id=letter.id, cause=str(refusal))

    def _remind_of_open(self, now: float) -> bool:
        rows = self._store.db.execute(
            "SELECT body, silenced OR resolved IS NOT NULL FROM incidents"
            f" WHERE id IN ({','.join('?' * len(self.mailbox.heard))})",
            sorted(self.mailbox.heard),
        ).fetchall()
        notices = [
            self._notice("resolved" if over else "opened", unpack(body, Incident)) for body, over in rows
        ]
        failure = (
            self._attempt(Message("reminder", "digest", notices, self._simulated), now) if notices else None
        )
        if isinstance(failure, Refused):
            self._outcomes["refused"] += 1
            self._log.error("refused", id="reminder", cause=str(failure))
        return not failure or isinstance(failure, Refused)

    def _read(self, letter: Letter) -> list[tuple[Event, bool]]:
        """Its steps, unless past their retention, each with whether an analyst has silenced the incident."""
        query = (
            "SELECT outbox.body, silenced FROM outbox JOIN incidents ON incidents.id = incident WHERE seq = ?"
        )
        rows = [row for seq in letter.steps for row in self._store.db.execute(query, (seq,))]
        return [(unpack(body, Event), silenced) for body, silenced in rows]

    def _message(self, letter: Letter, events: list[Event]) -> Message:
        notices = []
        for event in events:
            first = event.step == "escalated" and event.incident.id not in self.mailbox.heard
            notices.append(self._notice("opened" if first else event.step, event.incident))
        return Message(letter.id, "digest" if letter.digest else "alert", notices, self._simulated)

    def _notice(self, step: Step, incident: Incident) -> Notice:
        made = notice(self._context.settings, step, incident)
        if (most := self._wanted.subscriber.examples) and step != "resolved":
            from socioscope.daemon.api_posts import list_examples

            # Read at each attempt, so that a post that was deleted meanwhile stays behind.
            posts = list_examples(self._context, incident.id, most).posts
            made.examples = [post.text[:_EXAMPLE_CHARACTERS] for post in posts]
        return made

    def _save(self) -> None:
        """On a full disk alerts go on leaving, and their record is written when there is room."""
        if (state := pack(self.mailbox)) == self._saved:
            return
        self._saved = b""
        try:
            self._store.put(self._key, self.mailbox)
        except sqlite3.OperationalError as error:
            if not is_disk_full(error):
                raise
        else:
            self._saved = state


def _back_off(failing_for: float) -> float:
    """Half as long again as the trouble has lasted, with jitter."""
    return min(max(failing_for / 2, _SHORTEST_WAIT), _LONGEST_WAIT) * random.uniform(0.8, 1.0)
