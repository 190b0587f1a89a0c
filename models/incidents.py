"""One incident per event: findings join across windows, neighbouring regions and a signal's ailments."""

import hashlib
import math
from collections.abc import Iterable, Sequence

from msgspec import Struct

from socioscope.models.alerts import Finding, Incident, Kind, Severity, Step
from socioscope.models.clusters import neighbours_of
from socioscope.models.regions import Regions
from socioscope.models.summaries import change_sentence, outage_sentence, surge_sentence
from socioscope.models.windows import DAY, HOUR, WEEK

SEVERITIES: tuple[Severity, ...] = ("info", "warning", "critical")
_WARNING, _CRITICAL = 2.0, 5.0  # scores
_STEEPER = 2.5  # a window that adds this many times more to a surge than subscribers know of is news
_TRIFLE = 0.2  # and one that adds less than this part is its ebb


class Case(Struct):
    """An open incident, and what is needed to follow it."""

    incident: Incident
    due: int  # it is resolved at the first window that ends later than this without a finding
    weights: dict[int, float] = {}  # each area that it has reached, with its highest score there
    found: dict[int, int] = {}  # each area, with the end of its last window that had a finding
    signals: list[str] = []  # all that have had a finding in it
    grown: int = 0  # the end of the last window that added to its figures
    events: int = 0
    cause: str = ""
    told: int = 0  # how many areas it had at its last event
    told_gain: float = 0.0  # the most that a window with an event has added to a surge's excess
    moves: dict[str, tuple[float, float]] = {}  # observed and expected, for its signal and the ailments
    widespread: dict[str, float] = {}  # the signals found across the whole area, each with its excess there
    lead: tuple[bool, float, int] = (False, 0.0, 0)  # a change's figures: if of `all`, their rank and area


def family(kind: Kind, signal: str) -> str:
    """An ailment belongs with the signal that it is part of."""
    return signal if kind == "outage" else signal.partition(":")[0]


def rank(finding: Finding) -> float:
    """The strength of the evidence, weighted for a surge by how far it stands above the expected."""
    strength = 1 + math.log2(max(finding.score, 1))
    if finding.kind == "surge":
        return strength * math.sqrt(max(math.log2((finding.observed + 1) / (finding.expected + 1)), 0.01))
    return strength * (_WARNING if finding.kind == "outage" else 1.5)


class Tracker:
    """The open incidents, oldest first."""

    def __init__(self, regions: Regions, window: int, cases: list[Case]) -> None:
        self.cases = cases
        self._regions, self._window, self._all = regions, window, regions.bins.all
        self._around = neighbours_of(regions.bins.regions, regions.edges)
        # A surge often pauses, so its incident waits a little before it is called over.
        self._pause = max(min(6 * HOUR, 12 * window), window) if window <= DAY else 0

    def step(
        self, end: int, findings: Sequence[Finding], seen: Iterable[str]
    ) -> list[tuple[Case, Step | None]]:
        """The cases that a window changed, each with the step that subscribers should hear of, if any."""
        known, observed = len(self.cases), set(seen)
        changes: list[tuple[Case, Step | None]] = []
        assigned = self._assign(end, findings)
        for index, case in enumerate(self.cases):
            incident = case.incident
            if own := assigned.get(index):
                grew = self._update(case, own, end)
                changes.append((case, "opened" if index >= known else "escalated" if grew else None))
            elif end > case.due:
                # A missing window is no sign that it is over, but nothing stays open for want of data.
                unseen = incident.kind != "outage" and incident.signal not in observed
                if not unseen or end > case.due + min(WEEK, 48 * self._window):
                    incident.resolved = incident.updated = end
                    changes.append((case, "resolved"))
        self.cases = [case for case in self.cases if case.incident.resolved is None]
        return changes

    def describe(self, case: Case) -> None:
        """Bring an incident's regions and sentence up to date."""
        areas = sorted(case.weights, key=lambda area: (area != self._all, -case.weights[area], area))
        incident = case.incident
        incident.regions = [self._regions.area_codes[area] for area in areas]
        names = self._regions.area_names
        places = [names[area] for area in areas if area != self._all]
        if incident.kind == "outage":
            incident.summary = outage_sentence(incident, self._window, case.cause)
        elif incident.kind == "change":
            everywhere, _, lead = case.lead
            incident.summary = change_sentence(
                incident, self._window, places, None if everywhere else names[lead]
            )
        else:
            incident.summary = surge_sentence(
                incident, self._window, places, list(case.widespread), _ailment_parts(case)
            )

    def _reach(self, areas: Iterable[int]) -> set[int]:
        return set().union(*(self._around[area] if area < len(self._around) else {area} for area in areas))

    def _assign(self, end: int, findings: Sequence[Finding]) -> dict[int, list[Finding]]:
        """Give each finding to the case that it overlaps or borders on, or else to a new one."""
        waiting = sorted(findings, key=lambda it: (":" in it.signal, -rank(it), it.kind, it.signal, it.areas))
        assigned: dict[int, list[Finding]] = {}

        def take(index: int, spreading: bool) -> bool:
            case, left = self.cases[index], []
            for finding in waiting:
                if self._belongs(finding, case, spreading):
                    assigned.setdefault(index, []).append(finding)
                    case.found.update(dict.fromkeys(finding.areas, end))
                else:
                    left.append(finding)
            took, waiting[:] = len(left) < len(waiting), left
            return took

        # Each case keeps its own areas before any spreads to its neighbours'.
        for index in range(len(self.cases)):
            take(index, False)
        index = 0
        while waiting:
            if index == len(self.cases):
                self.cases.append(self._open(waiting[0], end))
                assigned[index] = [waiting.pop(0)]
            while take(index, True):
                pass
            index += 1
        return assigned

    def _belongs(self, finding: Finding, case: Case, spreading: bool) -> bool:
        """Whether the case was going on there, or with `spreading` next door, since the finding began."""
        kind = case.incident.kind
        if finding.kind != kind or family(kind, finding.signal) != family(kind, case.incident.signal):
            return False
        if kind == "outage":
            return True
        if finding.onset >= case.incident.raised + self._pause and _is_other_ailment(finding, case):
            return False  # a different ailment that began later is an event of its own
        near = set(finding.areas)
        if spreading:
            near = set(case.found) if self._all in near else {self._all, *self._reach(near)}
        since = min(finding.onset, case.incident.updated - self._pause)
        return any(case.found[area] >= since for area in near if area in case.found)

    def _open(self, first: Finding, end: int) -> Case:
        codes = " ".join(self._regions.area_codes[area] for area in first.areas)
        name = hashlib.sha256(f"{first.kind} {first.signal} {codes} {end}".encode()).hexdigest()[:16]
        incident = Incident(
            name, first.kind, first.signal, [], first.onset, end, end, None, 0, 0, 0, "info", ""
        )
        return Case(incident, end, found=dict.fromkeys(first.areas, end))

    def _update(self, case: Case, findings: list[Finding], end: int) -> bool:
        """Take in a window's findings. Returns whether it has grown enough to tell subscribers again."""
        incident, signals = case.incident, len(case.signals)
        for finding in findings:
            incident.score = max(incident.score, round(rank(finding), 3))
            for area in finding.areas:
                weight = finding.score / len(finding.areas)
                case.weights[area] = max(case.weights.get(area, 0.0), weight)
            if finding.signal not in case.signals:
                case.signals.append(finding.signal)
            pause = 0 if finding.kind == "outage" else self._pause
            case.due = max(case.due, max(end, finding.lasts_until) + pause)
            case.cause = finding.cause or case.cause
        gain, lead = 0.0, case.lead
        if incident.kind == "surge":
            excess = incident.observed - incident.expected
            self._measure_surge(case, findings)
            gain = incident.observed - incident.expected - excess
        else:
            self._follow_lead(case, findings)
        if gain > _TRIFLE * case.told_gain or case.lead != lead:
            case.grown = end
        incident.updated = end
        before = incident.severity
        incident.severity = SEVERITIES[(incident.score >= _WARNING) + (incident.score >= _CRITICAL)]
        reach = len(self._around) if self._all in case.weights else len(case.weights)
        grew = incident.severity != before or len(case.signals) > signals or reach > 2 * case.told
        grew = grew or gain > _STEEPER * case.told_gain
        if grew:
            case.told, case.told_gain = reach, max(gain, case.told_gain)
        return grew

    def _measure_surge(self, case: Case, findings: list[Finding]) -> None:
        """The figures stay at their fullest while a surge ebbs, and are the whole area's if it is named."""
        incident = case.incident
        for signal in case.signals:
            parts = _apart([it for it in findings if it.signal == signal], self._all)
            if not parts:
                continue
            observed, expected = sum(it.observed for it in parts), sum(it.expected for it in parts)
            excess, whole = observed - expected, case.widespread.get(signal)
            fuller = excess >= incident.observed - incident.expected
            if self._all in parts[0].areas:
                case.widespread[signal] = max(excess, whole or 0)
                fuller = fuller or whole is None
            elif whole is not None and excess > whole:
                del case.widespread[signal]  # it was these regions' rise before they could be told apart
            if fuller and signal == incident.signal:
                incident.observed, incident.expected = round(observed, 3), round(expected, 3)
                incident.onset = min(incident.onset, parts[0].onset)  # a small part may date from noise
        if not case.widespread:
            case.weights.pop(self._all, None)
            case.found.pop(self._all, None)

    def _follow_lead(self, case: Case, findings: list[Finding]) -> None:
        """A change has the figures of one finding: the whole area's, or else the clearest so far."""
        incident = case.incident
        for finding in findings:
            lead = self._all in finding.areas, rank(finding), finding.areas[0]
            if lead >= case.lead:
                case.lead, incident.shifts = lead, list(finding.shifts)
                incident.observed, incident.expected = round(finding.observed, 3), round(finding.expected, 3)
                incident.onset = min(incident.onset, finding.onset)


def _is_other_ailment(finding: Finding, case: Case) -> bool:
    """Whether both are about particular ailments, and have none in common."""
    if finding.kind == "change":
        own, known = ({shift.ailment for shift in it.shifts} for it in (finding, case.incident))
    else:
        own, known = ({name for name in names if ":" in name} for names in ([finding.signal], case.signals))
    return bool(own and known) and own.isdisjoint(known)


def _ailment_parts(case: Case) -> dict[str, float]:
    """The ailments of a surge, the largest first, each with its part of their signal's excess."""
    parent = family("surge", case.incident.signal)
    excess = {name: observed - expected for name, (observed, expected) in case.moves.items()}
    whole = max(excess.pop(parent, 0), sum(excess.values()), 1)
    named = {*case.signals, *(f"{parent}:{shift.ailment}" for shift in case.incident.shifts)} - {parent}
    parts = {name: excess.get(name, 0) / whole for name in sorted(named)}
    return dict(sorted(parts.items(), key=lambda it: -it[1]))


def _apart(findings: list[Finding], everywhere: int) -> list[Finding]:
    """Findings that share no region, so that their counts add. The largest excesses are chosen first."""
    parts: list[Finding] = []
    covered: set[int] = set()
    for finding in sorted(findings, key=lambda it: (everywhere not in it.areas, it.expected - it.observed)):
        if everywhere not in covered and covered.isdisjoint(finding.areas):
            parts.append(finding)
            covered.update(finding.areas)
    return parts
