import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from socioscope.connectors import rejects
from socioscope.connectors.decoder import Decoder
from socioscope.connectors.source import ReadOptions
from tests import post_files as files
from tests.post_files import joined, read, records_in
from tests.support import public_data

POST = files.invented_posts()[17]  # it has a point and a place
TWEET, LINE, STATUS = files.twitter_v1(POST), files.x_stream(POST), files.mastodon(POST)
WRITERS = [
    *(files.twitter_v1, files.x_stream, files.x_flattened, files.jetstream_v1, files.jetstream_v2),
    *(files.mastodon, files.mastodon_event, files.plain_row),
]


def decode(*records, **options):
    messages = [record if isinstance(record, bytes) else json.dumps(record).encode() for record in records]
    return Decoder(ReadOptions(**options)).decode(messages)


def test_a_streamed_repost_is_taken_on_sight_only_when_it_is_whole():
    def repost(number):
        stamp = str((number >> 22) + 1288834974657)
        body = {"id": number, "text": "RT @a: b", "retweeted_status": TWEET, "timestamp_ms": stamp}
        return json.dumps(TWEET | body).encode()

    whole, later = repost(1 << 60), repost(1 << 61)
    assert decode(TWEET, whole, whole + b"\r\n").reposts == 2
    broken = [whole[:end] + rest for end in range(1, len(whole)) for rest in (b"", later)]
    batch = decode(TWEET, *broken)
    assert (batch.reposts, len(batch.rejects)) == (0, len(broken))


def x_line(**changes):
    return LINE | {"data": LINE["data"] | changes}


@pytest.mark.parametrize(
    ("outcome", "record"),
    [
        ("reposts", TWEET | {"retweeted_status": TWEET}),
        ("reposts", x_line(referenced_tweets=[{"type": "retweeted", "id": "1"}])),
        ("reposts", x_line(referenced_posts=[{"type": "retweeted", "id": "1"}])),
        ("reposts", files.jetstream_v1(POST, "app.bsky.feed.repost")),
        ("reposts", STATUS | {"reblog": STATUS}),
        ("reposts", {"time": 1583107200, "text": "RT @someone: flu"}),
        ("reposts", {"time": 1583107200, "text": "flu", "is_retweet": True}),
        ("notices", {"limit": {"track": 12, "timestamp_ms": "1"}}),
        ("notices", {"disconnect": {"code": 4}}),
        ("notices", {"errors": [{"title": "operational-disconnect"}]}),
        ("notices", {"meta": {"result_count": 0}}),
        ("notices", {"data": {"user_delete": {"user": {"id": "1"}}}}),
        ("notices", {"did": "did:plc:a", "time_us": 1583107200000000, "kind": "identity"}),
        ("notices", {"$type": "error", "error": "ConsumerTooSlow"}),
        ("notices", files.jetstream_v2(POST, operation="update")),
        ("notices", {"event": "filters_changed"}),
        ("filtered", files.jetstream_v2(POST, collection="app.bsky.feed.like")),
        ("filtered", STATUS | {"visibility": "direct"}),
    ],
)
def test_what_is_no_original_post_has_its_own_outcome(outcome, record):
    batch = decode(record)
    assert (getattr(batch, outcome), records_in(batch)) == (1, 1)


@pytest.mark.parametrize(
    ("post", "delete"),
    [
        (TWEET, {"delete": {"status": {"id": int(POST.id), "id_str": POST.id}}}),
        (LINE, {"id": POST.id, "action": "delete", "reason": "protected"}),
        (LINE, {"data": {"delete": {"tweet": {"id": POST.id}}}}),
        (files.jetstream_v1(POST), files.jetstream_v2(POST, operation="delete")),
        (STATUS, {"event": "delete", "payload": POST.id}),
        (b"data: " + json.dumps(STATUS).encode(), b"data: " + POST.id.encode()),
    ],
)
def test_a_delete_names_its_post(post, delete):
    batch = decode(post, b"event: delete", b":thump", b"\r\n", delete)
    assert batch.deleted == [batch.posts[0].id]
    assert (batch.notices, records_in(batch)) == (1, 2)


def test_an_edit_keeps_the_first_id_and_a_long_post_its_whole_text():
    (post,) = decode(x_line(edit_history_post_ids=["5", POST.id], note_post={"text": "all of it"})).posts
    assert (post.id, post.text) == ("5", "all of it")


def test_a_reply_that_quotes_retweet_counts_is_no_repost():
    references = [{"type": "replied_to", "public_metrics": {"retweet_count": 2}}]
    assert decode({"time": 1583107200, "text": "flu", "referenced_tweets": references}).posts


def test_a_post_with_only_the_default_fields_is_dated_by_its_id():
    assert decode({"data": {"id": "1050118621198921728", "text": "flu"}}).posts[0].time == 1539202764


def test_named_paths_lead_into_house_json():
    record = {"a": {"b": "flu", "stamps": [1583107200000], "from": "Ohio"}, "text": "a decoy"}
    columns = {"text": "a.b", "time": "a.stamps[0]", "location": "a.from"}
    batch = decode(record, TWEET, columns=columns)
    assert (batch.posts[0].text, batch.posts[0].time, batch.posts[0].profile) == ("flu", 1583107200, "Ohio")
    assert batch.posts[1] == POST


@pytest.mark.parametrize("text", [b"flu \\ud83d", b"flu \xff", b"flu \t"])
def test_a_damaged_character_costs_no_post(text):
    message = b'{"time": 1583107200, "lat": NaN, "text": "%s"}' % text
    assert decode(message).posts[0].text.encode().startswith(b"flu")


@pytest.mark.parametrize(
    ("reason", "record"),
    [
        (rejects.NOT_JSON, json.dumps(TWEET).encode()[:-9]),
        (rejects.NO_TIME, TWEET | {"created_at": "yesterday"}),
        (rejects.NO_TIME, x_line(created_at="0001-01-01T00:00:00Z")),
        (rejects.NO_TEXT, {"someone": {"said": POST.text, POST.id: POST.author}}),
        (rejects.NO_TEXT, {"time": 1583107200, "text": None}),
        (rejects.NO_TEXT, POST.text),
        (rejects.AMBIGUOUS_DATE, {"time": "02/03/2020", "text": POST.text, "user": "someone"}),
        (rejects.TOO_DEEP, b"[" * 100_000),
        (rejects.TOO_DEEP, b'{"a":' * 100_000),
        (rejects.TOO_LARGE, {"time": 1583107200, "text": "flu " * 30_000}),
        (rejects.TOO_LARGE, b" " * rejects.MAX_RECORD_BYTES + b"{}"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_a_reject_has_its_reason_and_no_content(reason, record):
    batch = decode(TWEET, record, TWEET)
    (reject,) = batch.rejects
    assert (reject.reason, batch.posts) == (reason, [POST, POST])
    assert len(reject.sample) <= 200
    assert not any(secret in reject.sample for secret in ("someone", "12345", "98765", POST.text[:4]))


def mutations(value):
    """The value with any one of its parts replaced or removed."""
    other = st.recursive(
        st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=9),
        lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["id", "text"]), inner),
        max_leaves=3,
    )
    if not isinstance(value, dict) or not value:
        return other
    return st.sampled_from(list(value)).flatmap(
        lambda key: (
            st.just({k: v for k, v in value.items() if k != key})
            | (other | mutations(value[key])).map(lambda part: value | {key: part})
        )
    )


@pytest.mark.parametrize("write", WRITERS)
@given(data=st.data())
def test_a_mutated_message_is_one_record_whatever_came_before(write, data):
    record = data.draw(mutations(write(POST)))
    alone = decode(record)
    assert records_in(alone) == 1 or isinstance(record.get("data"), list)
    for before in WRITERS[:-1]:
        both, apart = decode(before(POST), record), joined([decode(before(POST)), alone])
        assert [(p.id, p.time, p.author, p.text) for p in both.posts] == [
            (p.id, p.time, p.author, p.text) for p in apart.posts
        ]
        assert records_in(both) == records_in(apart)


@pytest.mark.parametrize("write", WRITERS)
@given(at=st.integers(1, 600), removed=st.integers(0, 9), added=st.binary(max_size=6))
def test_damaged_bytes_give_one_record(write, at, removed, added):
    message = json.dumps(write(POST)).encode()
    assert records_in(decode(write(POST), message[:at] + added + message[at + removed :])) == 2


@given(st.binary())
def test_any_bytes_are_a_record(message):
    assert records_in(decode(b"x" + message)) == 1


@pytest.mark.parametrize(
    ("path", "posts", "reposts", "notices", "filtered", "rejected"),
    [
        ("wire/twitter_v1", 1129, 503, 129, 0, 0),
        ("wire/x_v2", 281, 244, 2, 0, 1),
        ("wire/bluesky", 18, 16, 5, 123, 0),
        ("wire/mastodon", 48, 0, 0, 0, 0),
        ("posts/flu_rtweet_2019", 7814, 0, 0, 0, 0),
        ("posts/flu_stream_2018.csv.gz", 5195, 3641, 0, 0, 0),
        ("posts/geocov19", 136_860, 157, 0, 0, 0),
    ],
)
def test_public_posts_are_read_with_no_options(path, posts, reposts, notices, filtered, rejected):
    batch = read(public_data(path))
    ledger = (len(batch.posts), batch.reposts, batch.notices, batch.filtered, len(batch.rejects))
    assert ledger == (posts, reposts, notices, filtered, rejected)
    assert not any("â€" in post.text for post in batch.posts[:300])


def test_real_pages_and_their_flattened_form_agree():
    pages, flat = (read(public_data(f"wire/x_v2/{name}.jsonl.gz")).posts for name in ("noflat", "flat"))
    assert pages == flat
    assert any(post.profile for post in pages)
