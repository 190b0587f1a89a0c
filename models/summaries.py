"""An incident in one plain sentence. `places` are the names of its regions, the most affected first."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from socioscope.models.alerts import Incident, Shift
from socioscope.models.windows import DAY

_MOST_NAMED = 3
_LEAST_PART = 0.1  # of a surge, for an ailment to be named in it


def _listed(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMED + 1:
        names = [*names[:_MOST_NAMED], f"{len(names) - _MOST_NAMED} other regions"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def _number(value: float) -> str:
    return f"{value:,.0f}" if value >= 10 else f"{value:.1f}".removesuffix(".0")


def _plain(name: str) -> str:
    return name.rpartition(":")[2].replace("_", " ")


def _moved(shift: Shift) -> str:
    verb = "rose" if shift.after > shift.before else "fell"
    return f"{_plain(shift.ailment)} {verb} from {shift.before:.0%} to {shift.after:.0%}"


def _since(incident: Incident, window: int) -> str:
    onset = datetime.fromtimestamp(incident.onset, UTC)
    return f"{onset.day} {onset:%b %Y}" + (f" {onset:%H:%M} UTC" if window < DAY else "")


def _where(places: Sequence[str], everywhere: bool) -> str:
    if not everywhere:
        return f"in {_listed(places)}"
    return "across the whole area" + (f" (most clearly in {_listed(places[:_MOST_NAMED])})" if places else "")


def outage_sentence(incident: Incident, window: int, cause: str) -> str:
    reason = f": {cause.rstrip('.')}" if cause else ""
    return f"The source {incident.signal} had an outage from {_since(incident, window)}{reason}."


def change_sentence(incident: Incident, window: int, places: Sequence[str], lead: str | None) -> str:
    """`lead` is the region that the figures are of, if they are not the whole area's."""
    moves = [_moved(shift) for shift in incident.shifts[:_MOST_NAMED]]
    start = f"The mix of ailments has changed {_where(places, lead is None)} since {_since(incident, window)}"
    if not moves:
        return f"{start}."
    if share := incident.shifts[0].after:
        moves[0] += f" ({incident.observed:,.0f} of {incident.observed / share:,.0f})"
    return f"{start}: {f'in {lead}, ' if lead and len(places) > 1 else ''}{_listed(moves)}."


def surge_sentence(
    incident: Incident,
    window: int,
    places: Sequence[str],
    widespread: Sequence[str],
    ailments: Mapping[str, float],
) -> str:
    """`widespread` are its signals that rose everywhere. `ailments` have their parts of it, largest first."""
    subject = _plain(incident.signal)
    others = [name for name, part in ailments.items() if name != incident.signal and part >= _LEAST_PART]
    if others := others[:_MOST_NAMED]:
        most = sum(ailments[name] for name in others) > 0.5
        link = "with" if ":" in incident.signal else "mainly" if most else "partly"
        subject += f" ({link} {_listed([_plain(name) for name in others])})"
    everywhere = incident.signal in widespread
    figures = f"{_number(incident.observed)} since {_since(incident, window)}, "
    if incident.expected < 0.5:
        figures += "where almost none were expected"
    else:
        ratio = _number(incident.observed / incident.expected)
        figures += f"against {_number(incident.expected)} expected ({ratio} times as many)"
    if widespread and not everywhere:
        figures += f"; {_plain(widespread[0])} rose across the whole area too"
    return f"Surge in {subject} {_where(places, everywhere)}: {figures}."
