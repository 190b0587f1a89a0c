"""One subscriber's durable queue: what it is owed, and what it has heard."""

from collections.abc import Collection, Iterator
from hashlib import blake2s
from typing import NamedTuple, get_args

from msgspec import Struct

from socioscope.daemon.release import Release
from socioscope.daemon.store import Store
from socioscope.daemon.subscribers import Subscriber
from socioscope.models.alerts import Event, Incident, Severity
from socioscope.models.bins import ALL
from socioscope.models.codec import unpack
from socioscope.models.windows import Grid

_LETTERS_QUEUED = 500  # the rest waits in the outbox
_INCIDENTS_A_DIGEST = 50
_SEVERITIES = get_args(Severity)


class Letter(Struct):
    """A message that is owed. It is written out afresh from the outbox at each attempt."""

    id: str
    steps: list[int]  # rows of the outbox
    incidents: list[str]
    due: float
    digest: bool = False
    resolves: bool = False
    tries: int = 0
    refused: float | None = None  # when the destination first objected to it
    retry: float = 0.0  # and when it is offered again


class Mailbox(Struct):
    joined: int  # up to this step the outbox is history, of which only the open incidents are told
    cursor: int = 0  # every step up to here has been queued or passed over
    letters: list[Letter] = []
    heard: set[str] = set()  # the incidents that it knows to be open

    def ready(self, now: float) -> Iterator[Letter]:
        """The letters that may go now. Each waits for its incidents' earlier ones, unless refused."""
        waiting: set[str] = set()
        unopened: set[str] = set()
        for letter in self.letters:
            blocked = not waiting.isdisjoint(letter.incidents)
            if (
                not blocked
                and letter.retry <= now
                and not (letter.resolves and letter.incidents[0] in unopened)
            ):
                yield letter
            if letter.refused is None:
                waiting.update(letter.incidents)
            else:
                unopened.update(set(letter.incidents) - self.heard)

    def sent(self, letter: Letter, events: list[Event]) -> None:
        """A refused step that this one overtook must not follow it."""
        at = self.letters.index(letter)
        earlier = [it for it in self.letters[:at] if it.digest or it.incidents != letter.incidents]
        self.letters = earlier + self.letters[at + 1 :]
        self.heard |= {event.incident.id for event in events}
        self.heard -= {event.incident.id for event in events if event.step == "resolved"}


class Filter(NamedTuple):
    subscriber: Subscriber
    regions: Collection[str]  # as codes
    is_record: bool

    def passes(self, incident: Incident) -> bool:
        wanted = self.subscriber
        if incident.kind not in wanted.kinds:
            return False
        if _SEVERITIES.index(incident.severity) < _SEVERITIES.index(wanted.severity):
            return False
        if incident.kind == "outage":
            return True  # it blinds every signal in every region
        parent = incident.signal.partition(":")[0]
        rose = (f"{parent}:{shift.ailment}" for shift in incident.shifts if shift.after > shift.before)
        if wanted.signals and {incident.signal, parent, *rose}.isdisjoint(wanted.signals):
            return False
        # A rise in the whole area that no region accounts for is every region's business.
        return (
            not self.regions or ALL in incident.regions or any(it in self.regions for it in incident.regions)
        )


def collect(
    mailbox: Mailbox, store: Store, wanted: Filter, release: Release, now: float, *, final: bool
) -> int:
    """Queue the released steps that are due, and count the stale ones. `final` ends a digest's period."""
    if mailbox.cursor >= release.until or len(mailbox.letters) >= _LETTERS_QUEUED:
        return 0
    period = wanted.subscriber.digest
    before = Grid(period).floor(now) if period and not final else float("inf")
    followed = mailbox.heard.union(*(letter.incidents for letter in mailbox.letters))
    chosen: list[tuple[int, Event]] = []
    reached, stale = release.until, 0
    for seq, stored, body in store.db.execute(
        """SELECT seq, stored, outbox.body FROM outbox JOIN incidents ON incidents.id = incident
        WHERE seq > ?1 AND seq <= ?2 AND (seq > ?3 OR resolved IS NULL AND seq =
            (SELECT max(seq) FROM outbox WHERE incident = incidents.id AND seq <= ?3)) ORDER BY seq""",
        (mailbox.cursor, release.until, mailbox.joined),
    ):
        if stored >= before or (not period and len(mailbox.letters) + len(chosen) >= _LETTERS_QUEUED):
            reached = seq - 1
            break
        event = unpack(body, Event)
        if event.incident.id not in followed and not wanted.passes(event.incident):
            continue
        unheard_end = event.step == "resolved" and event.incident.id not in followed
        if not wanted.is_record and (seq in release.stale or unheard_end):
            stale += 1
        else:
            followed.add(event.incident.id)
            chosen.append((seq, event))
    mailbox.cursor = reached
    mailbox.letters += _digests(chosen, now) if period else _alerts(chosen, now)
    return stale


def _alerts(chosen: list[tuple[int, Event]], now: float) -> Iterator[Letter]:
    for seq, event in chosen:
        yield Letter(event.id, [seq], [event.incident.id], now, resolves=event.step == "resolved")


def _digests(chosen: list[tuple[int, Event]], now: float) -> Iterator[Letter]:
    """Each incident once, as it last stood, and the strongest first."""
    latest = {event.incident.id: (seq, event) for seq, event in chosen}
    ranked = sorted(latest.values(), key=lambda it: (it[1].step == "resolved", -it[1].incident.score, it[0]))
    for start in range(0, len(ranked), _INCIDENTS_A_DIGEST):
        part = ranked[start : start + _INCIDENTS_A_DIGEST]
        name = blake2s(" ".join(event.id for _, event in part).encode(), digest_size=8).hexdigest()
        steps, incidents = [seq for seq, _ in part], [event.incident.id for _, event in part]
        yield Letter(f"digest-{name}", steps, incidents, now, digest=True)
