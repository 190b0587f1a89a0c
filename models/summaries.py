"""An incident in one plain sentence."""

from collections.abc import Sequence
from datetime import UTC, datetime

from socioscope.models.alerts import Incident, Shift
from socioscope.models.windows import DAY

_MOST_NAMED = 3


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


def summarise(
    incident: Incident,
    places: Sequence[str],
    *,
    everywhere: bool,
    ailments: Sequence[str],
    cause: str,
    window: int,
) -> str:
    """`places` are the names of its regions, the most affected first."""
    onset = datetime.fromtimestamp(incident.onset, UTC)
    since = f"{onset.day} {onset:%b %Y}" + (f" {onset:%H:%M} UTC" if window < DAY else "")
    if incident.kind == "outage":
        reason = f": {cause.rstrip('.')}" if cause else ""
        return f"The source {incident.signal} had an outage from {since}{reason}."
    where = "across the whole area" if everywhere or not places else f"in {_listed(places)}"
    if everywhere and places:
        where += f", most of all in {_listed(places[:_MOST_NAMED])}"
    if incident.kind == "change":
        moves = [_moved(shift) for shift in incident.shifts[:_MOST_NAMED]]
        return (
            f"The mix of ailments has changed {where} since {since}{': ' + _listed(moves) if moves else ''}."
        )
    subject = _plain(incident.signal)
    if others := [_plain(name) for name in ailments if name != incident.signal][:_MOST_NAMED]:
        subject += f" ({'with' if ':' in incident.signal else 'mainly'} {_listed(others)})"
    if incident.expected < 0.5:
        against = "where almost none were expected"
    else:
        ratio = _number(incident.observed / incident.expected)
        against = f"against {_number(incident.expected)} expected ({ratio} times as many)"
    return f"Surge in {subject} {where}: {_number(incident.observed)} since {since}, {against}."
