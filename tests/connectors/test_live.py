"""The streaming services against loopback servers that misbehave."""

from itertools import pairwise

import pytest

from socioscope.connectors.access import BlueskySettings, MastodonSettings, XSettings
from socioscope.connectors.bluesky import Jetstream
from socioscope.connectors.mastodon import MastodonStream
from socioscope.connectors.x_rules import LONGEST_RULE, derive_rules
from socioscope.connectors.x_stream import XStream
from socioscope.models.errors import UserError
from socioscope.models.signals import Signal
from socioscope.models.windows import DAY
from tests import services
from tests.services import START, TOKEN, World, random_script

FLU = Signal("flu", ("fever", "sore throat"))


def x(server, signals=None, **settings):
    settings = {"url": f"http://{server.host}", "token": TOKEN, "monthly_cap": 10**6, **settings}
    return XStream(XSettings(**settings), signals, server.world.pace)


def mastodon(server, token=TOKEN):
    return MastodonStream(server.host, MastodonSettings(token=token, tls=False), server.world.pace)


def bluesky(*servers, **settings):
    return Jetstream(BlueskySettings(hosts=[each.url for each in servers], **settings), servers[0].world.pace)


def received(batches):
    """The numbers of the posts, each of which must be intact."""
    posts = [post for batch in batches for post in batch.posts]
    assert not any(batch.rejects for batch in batches)
    assert all(post.text == services.text(round(post.time - START)) for post in posts)
    return [round(post.time - START) for post in posts]


def gaps(batches):
    return [(start - START, end - START) for batch in batches for start, end in batch.progress.gaps]


def written(world, batches):
    """Every post since the source first caught up."""
    first = next(batch.progress.position["heard"] for batch in batches if batch.progress.position["heard"])
    return set(range(int(first) - START + 1, int(world.now) - START + 1))


def reasons(batches):
    return " ".join({batch.progress.down for batch in batches})


def assert_losses_are_marked(world, batches):
    got, marked = set(received(batches)), gaps(batches)
    lost = written(world, batches) - got
    covered = {number for start, end in marked for number in range(int(start), int(end) + 1)}
    assert len(lost) > 500
    assert lost <= covered
    assert len(got - covered) > len(got) / 2


def test_bluesky_loses_nothing_in_a_hundred_disconnections():
    world = World(random_script(["close", "cut", "error"]))
    world.now += 4_000
    with services.Jetstream(world) as east, services.Jetstream(world, base=7_000) as west:
        batches = world.follow(bluesky(east, west))
    assert set(received(batches)) == set(range(1, int(world.now) - START + 1))
    assert not gaps(batches)
    assert east.served + west.served > 100
    assert min(east.served, west.served) > 10


def test_bluesky_starts_from_history_and_resumes_without_repeats():
    world = World()
    world.now += 5_000
    with services.Jetstream(world) as server:
        first = world.follow(bluesky(server, history="1h"))
        world.now += 100
        second = world.follow(bluesky(server), first[-1].progress.position)
    assert received(first + second) == list(range(1_400, 5_101))
    assert not any(
        batch.progress.caught_up for batch in first if batch.posts and received([batch])[-1] < 4_900
    )


@pytest.mark.parametrize(("base", "floor", "lost"), [(0, 500, [(100, 500)]), (-80, 1, []), (-950, 1, [])])
def test_bluesky_checks_that_its_cursor_still_means_the_same(base, floor, lost):
    world = World()
    world.now += 100
    with services.Jetstream(world, base=1_000) as server:
        first = world.follow(bluesky(server))
        world.now += 900
        server.base, server.floor = 1_000 + base, floor
        second = world.follow(bluesky(server), first[-1].progress.position)
    assert gaps(second) == lost
    assert set(received(first + second)) == {*range(1, 101), *range(floor, 1_001)}


def test_bluesky_leaves_a_stalled_host():
    world = World([(0, "stall")])
    world.now += 100
    with services.Jetstream(world) as east, services.Jetstream(world) as west:
        source = bluesky(east, west)
        source.stall = 0.3
        batches = world.follow(source)
    assert "nothing came" in reasons(batches)
    assert west.served
    assert set(received(batches)) == set(range(1, 101))


def test_x_marks_what_a_hundred_disconnections_lose():
    world = World(random_script(["close", "cut", "error"]), outage=30)
    with services.X(world) as server:
        batches = world.follow(x(server))
    assert len(world.connections) > 100
    assert_losses_are_marked(world, batches)


def test_x_backfill_loses_nothing_in_a_hundred_disconnections():
    script = [step if step[0] < 400 else (20, "cut") for step in random_script(["close", "cut", "error"])]
    world = World(script, outage=30)
    with services.X(world) as server:
        batches = world.follow(x(server, backfill=True))
    assert written(world, batches) <= set(received(batches))
    assert not gaps(batches)


def test_x_marks_the_part_of_a_restart_that_backfill_cannot_reach():
    world = World([(10, "close")])
    with services.X(world) as server:
        position = world.follow(x(server))[-1].progress.position
        world.now = START + 1_000
        batches = world.follow(x(server, backfill=True), position)
    assert gaps(batches) == [(0, 700)]
    assert received(batches) == list(range(701, 1_001))


@pytest.mark.parametrize(
    ("script", "waits"),
    [
        ([(0, "close")] * 4, [0, 0.25, 0.5, 0.75]),
        ([(503, {})] * 8, [5, 10, 20, 40, 80, 160, 320, 320]),
        ([(429, {})] * 3, [60, 120, 240]),
        ([(429, {"x-rate-limit-remaining": 0, "x-rate-limit-reset": START + 700})], [700]),
        ([(503, {"Retry-After": 90})], [90]),
    ],
)
def test_back_off_follows_the_published_schedule(script, waits):
    world = World(script)
    with services.X(world) as server:
        batches = world.follow(x(server))
    assert [later[0] - earlier[0] for earlier, later in pairwise(world.connections)] == waits
    assert not any(batch.progress.down and batch.progress.caught_up for batch in batches)


def test_the_monthly_cap_survives_a_restart_and_ends_with_the_month():
    def capped(batch):
        return "monthly_cap" in batch.progress.down

    world = World([(50, "idle")])
    with services.X(world) as server:
        first = world.follow(x(server, monthly_cap=20), until=capped)
        second = world.follow(x(server, monthly_cap=20), first[-1].progress.position, until=capped)
        assert len(received(first + second)) == 20
        assert len(world.connections) == 1
        assert "2027-02-01" in reasons(second)
        world.now += 31 * DAY
        world.script.append((5, "close"))
        third = world.follow(x(server, monthly_cap=20), second[-1].progress.position)
    assert len(received(third)) == 5
    assert gaps(third)[0][1] - gaps(third)[0][0] > 31 * DAY


def test_only_our_rules_change_and_only_their_posts_count():
    theirs = {"id": "1", "value": "cats", "tag": "socioscope-pets"}
    world = World([(10, "close")])
    with services.X(world, [theirs, {"id": "2", "value": "old", "tag": "socioscope:flu"}]) as server:
        server.matching = lambda number: [server.rules[number % 2]]
        batches = world.follow(x(server, [FLU]))
    assert server.rules[0] == theirs
    assert [(rule["value"], rule["tag"]) for rule in server.rules[1:]] == [
        ('("fever" OR "sore throat") -is:retweet', "socioscope:flu")
    ]
    assert server.changes == 2
    assert received(batches) == [1, 3, 5, 7, 9]
    assert sum(batch.filtered for batch in batches) == 5


def test_rules_fit_and_keep_keywords_as_text():
    keywords = ("vaccin*", 'a" OR from:me', "#flu", "*itis", *(f"word{n}" for n in range(500)))
    rules = derive_rules([Signal("shots", keywords, languages=("en",))], "tag", "place_country:US")
    assert all(len(rule) <= LONGEST_RULE for rule in rules)
    assert all(rule.endswith(") -is:retweet (lang:en OR lang:und) place_country:US") for rule in rules)
    terms = {term for rule in rules for term in rule[1 : rule.index(")")].split(" OR ")}
    assert terms >= {'"vaccine"', '"vaccination"', '"a or from:me"', "#flu", '"word499"'}
    assert not any("*" in term for term in terms)
    with pytest.raises(UserError, match="whole words"):
        derive_rules([Signal("swollen", ("*itis",))], "tag", "")


def test_refusals_stop_the_source_without_showing_the_token():
    world = World()
    closed_server = services.Mastodon(world, feeds="disabled")
    with services.X(world) as server, services.Mastodon(world) as open_server, closed_server:
        for source, words in [
            (x(server, token="wrong-token"), "rejected x.token"),
            (x(server, [FLU], restrict="bogus:1"), "refused a rule"),
            (mastodon(open_server, "wrong-token"), "rejected the token"),
            (mastodon(open_server, None), "needs mastodon.token"),
            (mastodon(closed_server), "switched off"),
        ]:
            with pytest.raises(UserError, match=words) as caught:
                world.follow(source)
            assert "-token" not in str(caught.value)


def test_mastodon_pages_back_all_that_a_hundred_disconnections_miss():
    world = World(random_script(["close", "cut"]), outage=60)
    with services.Mastodon(world) as server:
        batches = world.follow(mastodon(server))
    assert received(batches) == sorted(written(world, batches))
    assert not gaps(batches)


def test_mastodon_marks_its_losses_where_pages_are_closed():
    world = World(random_script(["close", "cut"]), outage=30)
    with services.Mastodon(world, pages=False) as server:
        assert_losses_are_marked(world, world.follow(mastodon(server)))


def test_a_stream_of_only_deletes_is_down_and_stays_down():
    world = World([(5, "deletes")])
    with services.Mastodon(world, pages=False) as server:
        source = mastodon(server)
        source.stall = 0.3
        batches = world.follow(source, until=lambda batch: batch.progress.gaps)
    assert "only deletes" in reasons(batches)
    assert batches[-1].progress.down
    assert {id for batch in batches for id in batch.deleted} == {"1"}
    assert gaps(batches)[0][0] == pytest.approx(5, abs=0.5)


def test_an_unreachable_service_is_down():
    world = World()
    with services.X(world) as server:
        source = x(server)
    batches = world.follow(source, until=lambda _: world.now > START + 5)
    assert "connection failed" in batches[-1].progress.down
    assert not any(batch.progress.caught_up for batch in batches)
