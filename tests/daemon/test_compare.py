from datetime import date, timedelta

import numpy as np
import pytest
from click.testing import CliRunner

from socioscope.daemon.cli import main
from socioscope.daemon.identity import create_context
from socioscope.daemon.results import Counts, Coverage
from socioscope.daemon.settings import Settings
from socioscope.models.windows import DAY

MONDAY = date(2021, 1, 4)
WEEKLY = np.round(500 * np.exp(np.random.default_rng(0).normal(0, 0.3, 45).cumsum()))


@pytest.fixture
def compare(tmp_path):
    """Against a daily signal that runs two weeks ahead of WEEKLY, and misses a week."""
    context = create_context(Settings(state=tmp_path), DAY)
    with context.store.transaction():
        for day in {*range(43 * 7)} - {*range(70, 77)}:
            start = ((MONDAY - date(1970, 1, 1)).days + day) * DAY
            counts = Counts(np.array([0]), WEEKLY[[day // 7 + 2]], np.array([1e5]), "authors")
            context.store.put_results([("", start, Coverage(1.0, np.zeros((0, 3)))), ("flu", start, counts)])

    def compare(header, rows, *options):
        (tmp_path / "cases.csv").write_text("\n".join([header, *rows]))
        paths = {"state": tmp_path, "reference": tmp_path / "cases.csv", "output": tmp_path / "page.html"}
        arguments = [f"--{name}={path}" for name, path in paths.items()]
        return CliRunner().invoke(main, ["compare", *arguments, *options], catch_exceptions=False)

    return compare


def weeks(year=2021):
    return [f"{year}-W{week + 1:02},{cases}" for week, cases in enumerate(WEEKLY)]


def running_totals():
    return [f"{MONDAY + timedelta(day)},{total}" for day, total in enumerate(WEEKLY.repeat(7).cumsum())]


@pytest.mark.parametrize(("header", "rows"), [("week,cases", weeks()), ("date,cases", running_totals())])
def test_the_lead_is_found_however_the_figures_are_published(compare, header, rows):
    output = compare(header, rows).output
    assert "over 42 weeks" in output
    assert "r = 1.00, with the signal 2 weeks ahead" in output


def test_the_page_stands_alone_and_keeps_headers_as_text(compare, tmp_path):
    compare("week,<script>x</script>", weeks())
    page = (tmp_path / "page.html").read_text()
    assert page.count("<svg") == 2
    assert "&lt;script&gt;" in page
    assert not any(unwanted in page for unwanted in ("<script", "//", "src=", "href=", "nan"))


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (weeks(2010), [], "0 weeks in common"),
        (weeks(), ["--signal=cold"], "stored signals: flu"),
        (weeks(), ["--region=Narnia"], "'Narnia' is not one of us-states"),
        ([f"2021-W{week:02},7" for week in range(1, 30)], [], "cases does not vary"),
    ],
)
def test_refusals_name_the_cause(compare, rows, options, message):
    result = compare("week,cases", rows, *options)
    assert result.exit_code
    assert message in result.output
