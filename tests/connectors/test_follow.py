import json
import os
import shutil
from threading import Event

import pytest
from hypothesis import given
from hypothesis import strategies as st

from socioscope.connectors import follow
from socioscope.connectors.follow import FollowedFile, StandardInput
from socioscope.connectors.source import ReadOptions
from socioscope.models.errors import UserError
from tests.post_files import csv_text, invented_posts, joined, json_lines, plain_row, records_in, twitter_v1

POSTS = invented_posts(30)


def as_lines(posts):
    return json_lines(map(twitter_v1, posts))


def as_table(posts):
    return csv_text(map(plain_row, posts)).encode()


both_forms = pytest.mark.parametrize("form", [as_lines, as_table])


@pytest.fixture(autouse=True, scope="module")
def no_waiting():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(follow, "POLL_SECONDS", 0)
        yield


class Follower:
    def __init__(self, path):
        self.path, self.batches, self.position = path, [], None
        self.restart()

    def restart(self):
        self.source = FollowedFile(self.path, ReadOptions()).read(
            json.loads(json.dumps(self.position)), Event()
        )

    def append(self, data, path=None):
        with (path or self.path).open("ab") as file:
            file.write(data)

    def catch_up(self):
        """Everything read so far, once the source has nothing more."""
        for batch in self.source:
            self.batches.append(batch)
            self.position = batch.progress.position or self.position
            if batch.progress.caught_up or batch.progress.down:
                return joined(self.batches)
        raise AssertionError("the source ended")


@both_forms
@given(steps=st.lists(st.tuples(st.integers(1, 900), st.booleans()), max_size=12))
def test_writes_that_break_anywhere_and_restarts_change_nothing(tmp_path_factory, form, steps):
    follower, data = Follower(tmp_path_factory.mktemp("log") / "posts"), form(POSTS)
    for size, restart in steps:
        follower.append(data[:size])
        data = data[size:]
        follower.catch_up()
        if restart:
            follower.restart()
    follower.append(data)
    batch = follower.catch_up()
    assert (batch.posts, records_in(batch)) == (POSTS, len(POSTS))


@both_forms
@pytest.mark.parametrize("restart", [False, True])
@pytest.mark.parametrize("rotate", [os.rename, shutil.copy])
def test_rotation_loses_and_repeats_nothing(tmp_path, form, rotate, restart):
    follower, old = Follower(tmp_path / "posts.log"), form(POSTS[:10])
    follower.append(old[:900])
    follower.catch_up()
    follower.append(old[900:])
    rotate(follower.path, tmp_path / "posts.log.1")
    follower.path.write_bytes(form(POSTS[10:]))  # longer than all that was read before
    if restart:
        follower.restart()
    batch = follower.catch_up()
    assert (batch.posts, records_in(batch)) == (POSTS, len(POSTS))


def test_two_rotations_while_stopped(tmp_path):
    follower = Follower(tmp_path / "posts.log")
    follower.append(as_lines(POSTS[:5]))
    follower.catch_up()
    follower.append(as_lines(POSTS[5:10]))
    os.utime(follower.path.rename(tmp_path / "posts.log.2"), (1, 1))
    follower.append(as_lines(POSTS[10:20]), tmp_path / "posts.log.1")
    follower.append(as_lines(POSTS[20:]))
    follower.restart()
    assert follower.catch_up().posts == POSTS


@both_forms
def test_a_truncated_file_is_read_anew(tmp_path, form):
    follower = Follower(tmp_path / "posts")
    follower.append(form(POSTS[:25]))
    follower.catch_up()
    follower.path.write_bytes(form(POSTS[25:]))
    assert follower.catch_up().posts == POSTS


def test_a_missing_file_is_down_until_it_returns(tmp_path):
    follower = Follower(tmp_path / "posts")
    follower.append(as_lines(POSTS[:5]))
    follower.catch_up()
    follower.path.unlink()
    follower.catch_up()
    assert "is gone" in follower.batches[-1].progress.down
    follower.append(as_lines(POSTS[5:]).rstrip())
    assert follower.catch_up().posts == POSTS
    assert not follower.batches[-1].progress.down


def test_a_stray_quote_does_not_hold_a_followed_table_for_ever(tmp_path):
    follower = Follower(tmp_path / "posts.csv")
    follower.append(b'time,text\n2020-03-02,"flu\n' + b"2020-03-02,flu\n" * 150)
    assert len(follower.catch_up().posts) == 151


def test_what_cannot_be_followed_is_refused(tmp_path):
    with pytest.raises(UserError, match="is a folder"):
        FollowedFile(tmp_path, ReadOptions())
    follower = Follower(tmp_path / "posts")
    follower.append(b"PAR1....")
    with pytest.raises(UserError, match="socioscope replay"):
        follower.catch_up()


@both_forms
def test_standard_input_hands_on_whole_records_as_they_come(form):
    reading, writing = os.pipe()
    batches = StandardInput(ReadOptions(), reading).read(None, Event())
    data, first = form(POSTS), len(form(POSTS[:3]))
    os.write(writing, data[: first + 20])
    early = joined(next(batches) for _ in range(3))
    assert early.posts == POSTS[:3]
    os.write(writing, data[first + 20 :].rstrip())
    os.close(writing)
    assert joined(batches).posts == POSTS[3:]
    os.close(reading)


def test_a_silent_source_stops_when_asked(tmp_path):
    reading, writing = os.pipe()
    (tmp_path / "posts").touch()
    for source in (StandardInput(ReadOptions(), reading), FollowedFile(tmp_path / "posts", ReadOptions())):
        batches = source.read(None, stop := Event())
        next(batches)
        stop.set()
        assert list(batches) == []
    os.close(reading)
    os.close(writing)
