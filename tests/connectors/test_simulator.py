import gzip
import json
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import islice
from threading import Event

import numpy as np
import pytest
from click.testing import CliRunner

from socioscope.connectors.decoder import Decoder
from socioscope.connectors.scenario import Outbreak, Scenario, Transition, demo_scenario
from socioscope.connectors.simulated_tweets import tweet_lines
from socioscope.connectors.simulator import SimulatedSource, Simulator
from socioscope.connectors.source import ReadOptions
from socioscope.daemon.cli import main
from socioscope.models.windows import DAY, HOUR


def drafts(scenario):
    return [draft for _, hour in Simulator(scenario).hours() for draft in hour]


def test_posts_follow_population_and_local_time():
    day = drafts(Scenario(length=DAY))
    posts = Counter(draft.home.code for draft in day)
    assert posts["US-CA"] / posts["US-OH"] == pytest.approx(39.5 / 11.7, rel=0.15)
    for state, offset in (("US-CA", -8), ("US-NY", -5)):
        hours = Counter((d.post.time // HOUR + offset) % 24 for d in day if d.home.code == state)
        assert min(hours, key=hours.get) in (2, 3, 4, 5)
    times = [draft.post.time for draft in day]
    assert times == sorted(times)
    assert len({draft.post.id for draft in day}) == len(day)


def test_an_author_keeps_one_profile():
    profiles = defaultdict(set)
    for draft in drafts(Scenario(length=3 * HOUR, authors=500)):
        profiles[draft.post.author].add(draft.post.profile)
    assert {len(written) for written in profiles.values()} == {1}


def test_an_outbreak_multiplies_one_ailment_in_its_states_and_hours():
    outbreak = Outbreak("flu", ("US-TX",), DAY, DAY, 4)
    scenario = Scenario(length=2 * DAY, posts_per_hour=500, ill=0.8, regions=("US-TX", "US-OK"))
    seen = Counter(
        (d.home.code, d.topic, (d.post.time - scenario.start) // DAY)
        for d in drafts(replace(scenario, outbreaks=(outbreak,)))
    )
    for state, topic, factor in (("US-TX", "flu", 4), ("US-TX", "cold", 1), ("US-OK", "flu", 1)):
        assert seen[state, topic, 1] / seen[state, topic, 0] == pytest.approx(factor, rel=0.15)


def test_mixes_step_through_the_planted_matrix():
    moves = (
        Transition("flu", "cold", 0.8),
        Transition("cold", "covid", 0.8),
        Transition("covid", "flu", 0.8),
    )
    simulator = Simulator(Scenario(ailments=("flu", "cold", "covid"), transitions=moves))
    mixes = np.array([simulator.mix(day * DAY) for day in range(60)])
    fitted = np.linalg.lstsq(mixes[:-1].reshape(-1, 3), mixes[1:].reshape(-1, 3))[0]
    assert fitted == pytest.approx(simulator.matrix, abs=0.07)


def test_the_json_decodes_to_the_same_posts():
    scenario = Scenario(length=HOUR, gps=0.2, places=0.2, ill=0.5)
    ((hour, written),) = Simulator(scenario).hours()
    outcomes, lines = zip(*tweet_lines(scenario, hour, written), strict=True)
    batch = Decoder(ReadOptions()).decode(lines)
    assert batch.posts == [draft.post for draft in written]
    assert (batch.reposts, batch.notices) == (outcomes.count("repost"), outcomes.count("notice"))
    assert batch.reposts / len(lines) == pytest.approx(scenario.reposts, abs=0.04)


def test_a_restarted_source_carries_on_where_it_stopped():
    def source(now):
        return SimulatedSource(replace(demo_scenario(now), history=HOUR), 1)

    class NoWait(Event):
        def wait(self, timeout=None):
            return False

    whole = list(islice(source(1.7e9).read(None, NoWait()), 6))
    resumed = islice(source(1.8e9).read(whole[1].progress.position, NoWait()), 4)
    assert list(resumed) == whole[2:]
    assert all(batch.posts for batch in whole)


def test_the_command_repeats_itself_and_tells_the_truth(tmp_path):
    options = ["simulate", "--length", "3h", "--outbreak", "flu:tx,OK:1h:1h:5", "--truth", f"{tmp_path}/t"]
    piped = CliRunner().invoke(main, options).stdout_bytes
    CliRunner().invoke(main, [*options, "-o", f"{tmp_path}/a.gz"])
    assert gzip.decompress((tmp_path / "a.gz").read_bytes()) == piped
    truth = json.loads((tmp_path / "t").read_text())
    assert sum(truth["ledger"].values()) == len(piped.splitlines())
    assert truth["outbreaks"][0]["regions"] == ["US-TX", "US-OK"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--outbreak flu:TX", "should read like"),
        ("--outbreak gout:TX:1d:1d:2", "no ailment 'gout'"),
        ("--regions TX,ZZ", "no state 'US-ZZ'"),
        ("--transition flu:cold:0.7 --transition flu:covid:0.7", "from flu add up"),
        ("--reposts 0.9", "reposts and deletes"),
        ("--length 90m", "whole hours"),
    ],
)
def test_a_wrong_option_is_named(options, message):
    result = CliRunner().invoke(main, ["simulate", *options.split()])
    assert result.exit_code and message in result.output
