"""Alerts in words, for places where text can mention people, format itself or turn into a link."""

import re
import unicodedata

from socioscope.connectors.destination import Message, Notice
from socioscope.models.windows import format_time

# Look-alikes, since every chat service has its own escapes and none is safe in all of them.
_PLAIN = str.maketrans(
    dict(zip("<>&*~`|[]\\#{}", "‹›＆∗∼'¦()∖＃()", strict=True)) | {"@": "(at)", "＠": "(at)"}
)
_EMPHASIS = re.compile(r"(?<![^\W_])_|_(?![^\W_])")
_LINK = re.compile(r"\b[a-z][a-z0-9+.-]{0,20}://\S+", re.IGNORECASE)
_DOMAIN_DOT = re.compile(r"(?<=\w)\.(?=[^\W\d]{2}|\d{1,3}\.\d)")


def inert(text: str) -> str:
    """On one line, with no mention, markup or control character."""
    visible = "".join(" " if unicodedata.category(it) in ("Cc", "Cf", "Cs") else it for it in text)
    return " ".join(_EMPHASIS.sub("‗", visible).translate(_PLAIN).split())


def quoted(text: str) -> str:
    """A stranger's text: inert, and with nothing to click."""
    return _DOMAIN_DOT.sub("․", inert(_LINK.sub("(link)", text)))


def summary(message: Message, notice: Notice) -> str:
    return "Simulated: " * message.simulated + inert(notice.incident.summary)


def title(message: Message) -> str:
    mark = "socioscope" + " (simulated)" * message.simulated
    if message.form == "digest":
        return f"{mark}: digest of {len(message.notices)} incident{'s' * (len(message.notices) > 1)}"
    return f"{mark}: {'test alert' if message.form == 'test' else _headline(message.notices[0])}"


def body(message: Message) -> str:
    return "\n\n".join("\n".join(_lines(message, notice)) for notice in message.notices)


def _headline(notice: Notice) -> str:
    incident = notice.incident
    state = {"opened": "", "escalated": "escalated, ", "resolved": "resolved, "}[notice.step]
    places = ", ".join(incident.regions[:3]) + ", …" * (len(incident.regions) > 3)
    where = "" if incident.regions == ["all"] else f" ({places})"
    return inert(f"{state}{incident.severity} {incident.kind} in {incident.signal}{where}")


def _lines(message: Message, notice: Notice) -> list[str]:
    incident = notice.incident
    lines = [_headline(notice)] if message.form == "digest" else []
    lines.append("This is over. " * (notice.step == "resolved") + summary(message, notice))
    ended = f", resolved {format_time(incident.resolved)}" if incident.resolved else ""
    lines.append(f"Began {format_time(incident.onset)}, raised {format_time(incident.raised)}{ended}.")
    if incident.words:
        lines.append(f"Words that rose: {', '.join(map(quoted, incident.words))}")
    if incident.shifts:
        moves = (f"{inert(it.ailment)} {it.before:.0%} to {it.after:.0%}" for it in incident.shifts)
        lines.append(f"Ailments that moved: {', '.join(moves)}")
    return [*lines, *(f"Post: “{quoted(text)}”" for text in notice.examples), notice.link]
