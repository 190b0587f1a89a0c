"""A replayed store for the tests of the API and the page: a gap, then a surge of smoke in Texas."""

from functools import cache

from socioscope.models.windows import HOUR
from tests.streams import MONDAY, WATCH, hours, post, replay

HOURS, GAP, SURGE = 96, range(60, 66), range(84, 88)
MARKUP = '<img src=x onerror="document.title=1"><script>document.title=1</script> <b>smoke</b>'
_ILLS = ("I have the flu and a fever", "ugh I have a terrible headache", "sick in bed with the flu")


@cache
def smoky_state(base):
    """Made once under pytest's base folder. Tests work on copies."""
    posts = [{"id": "untimed", "time": "teatime", "text": "a private word"}]
    for hour in (hour for hour in range(HOURS) if hour not in GAP):
        start = MONDAY + hour * HOUR
        posts += hours(hour, hour + 1)
        posts += [
            post(start + n, f"ill-{n}", f"{text} {hour}", "Chicago, IL") for n, text in enumerate(_ILLS)
        ]
        if hour in SURGE:
            posts += [post(start + 80 * n, f"near-{n}", f"evacuate {n} {MARKUP}") for n in range(40)]
    folder = base / "smoke"
    folder.mkdir()
    replay(folder, posts, *WATCH, "--window", "1h")
    return folder / "state"
