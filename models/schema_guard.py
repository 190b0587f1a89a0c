"""Notices that a running source's records have changed shape."""

from socioscope.models.tally import Tally

_ENOUGH = 200  # records in a row, so that a few poison ones pass as plain rejects
_NEARLY_ALL = 0.9
_LEARNED_AFTER, _REMEMBERED = 2_000, 100_000  # posts


class SchemaGuard:
    def __init__(self) -> None:
        self._rejected = 0
        self._posts = self._located = self._unlocated = 0.0

    def observe(self, tally: Tally) -> str:
        """What is wrong as of this tally, or nothing."""
        rejected, usable = sum(tally.rejected.values()), sum(tally.records.values())
        if usable or rejected:
            self._rejected = self._rejected + rejected if rejected >= _NEARLY_ALL * (usable + rejected) else 0
        if tally.posts:
            self._follow_locations(tally)
        if self._rejected >= _ENOUGH:
            return "nearly all of its records are rejected"
        return "its posts have lost their locations" if self._unlocated >= _ENOUGH else ""

    def _follow_locations(self, tally: Tally) -> None:
        share = self._located / self._posts if self._posts >= _LEARNED_AFTER else 0.0
        due = share * tally.posts
        if share >= 0.1 and tally.located < (1 - _NEARLY_ALL) * due:
            self._unlocated += due
            return
        kept = max(1 - tally.posts / _REMEMBERED, 0)
        self._posts, self._located = kept * self._posts + tally.posts, kept * self._located + tally.located
        self._unlocated = 0.0
