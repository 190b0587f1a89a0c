import csv
import io
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner

from benchmarks.transitions import DOUBLING, TRANSITIONS, write_archive
from socioscope.daemon.cli import main
from socioscope.models.atam import Corpus
from socioscope.models.evaluation import Layout, expect, perplexities
from socioscope.models.windows import DAY
from tests.support import socioscope


def test_perplexity_is_that_of_each_area_and_of_the_whole():
    corpus = Corpus(np.array([0, 0, 1, 1, 1, 0]), np.array([0, 2, 4, 6]))
    layout = Layout(np.array([0, 1, 1]), np.array([0, 0, 1]), np.array([0, DAY]), 2)
    mixes = np.tile([0.2, 0.8], (2, 2, 1))
    assert perplexities(layout, corpus, mixes, np.eye(2), 1) == pytest.approx([1.25, (0.8**3 * 0.2) ** -0.25])


def test_no_expectation_sees_its_own_window_or_a_later_one():
    topics = np.random.default_rng(0).gamma(5, 5, (12, 3, 4))
    altered = topics.copy()
    altered[8:] = topics[8:, :, ::-1]
    for first, second in zip(expect(topics), expect(altered), strict=True):
        assert (first[:9] == second[:9]).all() and (first[9] != second[9]).any()


def test_evaluate_prints_a_table_and_draws_it(tmp_path):
    scenario = replace(TRANSITIONS, length=30 * DAY, posts_per_hour=6, regions=("US-TX", "US-NY"))
    archive, figure = write_archive(scenario, tmp_path), tmp_path / "figure.svg"
    result = CliRunner().invoke(main, ["evaluate", str(archive), "--figure", str(figure)])
    rows = {line.split()[0]: line.split() for line in result.output.splitlines() if line}
    for region in ("US-TX", "US-NY"):
        with_transitions, static = map(float, rows[region][2:4])
        assert with_transitions < static
    labels = [element.text for element in ElementTree.parse(figure).iter()]
    assert {"Texas", "New York", "TM-LDA"} <= set(labels)


@pytest.mark.parametrize(
    ("text", "message"),
    [("lovely day", "no posts that match 'health'"), ("I have the flu", "fall in 1 window")],
)
def test_an_archive_that_is_too_thin_is_explained(tmp_path, text, message):
    (tmp_path / "posts.csv").write_text(f"time,text,location\n2024-01-01 10:00,{text},Texas\n")
    result = CliRunner().invoke(main, ["evaluate", str(tmp_path / "posts.csv")])
    assert result.exit_code and message in result.output


def test_a_replay_names_the_ailment_that_doubled_in_one_state(tmp_path):
    socioscope("replay", write_archive(DOUBLING, tmp_path), "--state", tmp_path / "state")
    alerts = csv.DictReader(io.StringIO(socioscope("export", "alerts", "--state", tmp_path / "state").stdout))
    (change,) = [alert for alert in alerts if alert["kind"] == "change"]
    assert change["regions"] == "US-OH" and "stomach rose" in change["summary"]
    assert "2024-01-15" < change["raised"] <= "2024-01-22T00:00:00Z"
