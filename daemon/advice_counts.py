"""What a user should hear about a table of ready-made counts that may not mean what it is taken for."""

import calendar
from collections.abc import Iterator

from socioscope.daemon.given import spacing_of_counts, weekday_of_counts
from socioscope.daemon.stage import Context
from socioscope.models.windows import format_duration

_RISES_OF_A_TOTAL = 30
_ROWS_JUDGED = 200_000


def advice_on_counts(context: Context) -> Iterator[str]:
    db, window = context.store.db, context.grid.seconds
    rises, falls, fractions, rows = db.execute(
        """SELECT total(step > 0), total(step < 0), total(count != round(count)), count(*) FROM (
        SELECT count, count - lag(count) OVER (PARTITION BY signal, bin ORDER BY time) AS step
        FROM (SELECT * FROM given LIMIT ?))""",
        (_ROWS_JUDGED,),
    ).fetchone()
    if not rows:
        return
    if rises >= max(_RISES_OF_A_TOTAL, 20 * falls):
        yield "The counts hardly ever fall. If they are running totals, replay their differences instead."
    if 2 * fractions > rows:
        yield (
            "The counts are fractional, and each is still judged as a number of cases. If they are rates, "
            "give the cases as `count` and their denominator as `total`."
        )
    (untotalled,) = db.execute(
        "SELECT total(blank) FROM (SELECT count(*) - count(total) AS blank FROM given GROUP BY signal"
        " HAVING count(total))"
    ).fetchone()
    if untotalled and context.settings.exposure != "population":
        yield f"Counts with no total, among others that have one, are taken as missing: {untotalled:,.0f}."
    if (spacing := spacing_of_counts(context.store)) > 1.5 * window:
        yield (
            f"The counts are {format_duration(spacing)} apart. Each is put in the {format_duration(window)} "
            "window that holds its date, and the windows between are missing."
        )
    if weekday := weekday_of_counts(context):
        yield (
            f"The weeks are dated on {calendar.day_name[weekday]}s. Windows start on Mondays, so each count "
            "is shown under the Monday before its date."
        )
