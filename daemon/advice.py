"""What a user should hear about their stream: sentences for the summary and the page."""

from socioscope.daemon.editions import read_schedule
from socioscope.daemon.intake import read_sources
from socioscope.daemon.results import Counts
from socioscope.daemon.stage import Context
from socioscope.daemon.store import FOREVER
from socioscope.models.tally import add_up

_RECENT_WINDOWS = 200


def advice(context: Context, windows: int | None = _RECENT_WINDOWS) -> list[str]:
    """Judged on the latest windows, or on all of them for None."""
    return [sentence for sentence in (_on_language(context), _on_place(context, windows)) if sentence]


def _on_language(context: Context) -> str:
    spoken = add_up(status.languages for status in read_sources(context.store).values())
    signals = [signal for edition in read_schedule(context.store).editions[-1:] for signal in edition.signals]
    unread = {lang: n for lang, n in spoken.items() if not any(signal.reads(lang) for signal in signals)}
    if 2 * sum(unread.values()) <= sum(spoken.values()):
        return ""
    commonest = max(unread, key=unread.__getitem__)
    return (
        f"{sum(unread.values()) / sum(spoken.values()):.0%} of the posts are in languages that no "
        f"signal reads, most of all {commonest[:8]!r}. Add a signal in that language with --watch "
        "NAME=word,word."
    )


def _on_place(context: Context, windows: int | None) -> str:
    store, bins = context.store, context.regions.bins
    inside = outside = unlocated = 0.0
    for signal in [name for name in store.signals(Counts) if ":" not in name]:
        last = store.latest(Counts, signal)
        assert last
        since = -FOREVER if windows is None else last[0] - windows * context.grid.seconds
        for _, counts in store.results(Counts, signal, since):
            if counts.complete:
                areas = bins.area[counts.bins]
                inside += counts.total[areas < bins.elsewhere].sum()
                outside += counts.total[areas == bins.elsewhere].sum()
                unlocated += counts.total[areas == bins.all].sum()
    if outside > inside and outside > 0.05 * unlocated:
        return (
            f"{outside / (inside + outside):.0%} of the located posts are from outside "
            f"{context.regions.spec}. To map them, set --regions to countries, to a country's "
            "subdivisions such as admin1:GB, or to a GeoJSON file."
        )
    if unlocated > 20 * (inside + outside):
        return "Few posts have a location, so the whole area (`all`) says more than any region does."
    return ""
