import json
import os
from contextlib import ExitStack

from tests.streams import WATCH, hours, replay, running, table
from tests.support import eventually, socioscope

SHARED = os.environ | {"SOCIOSCOPE_HASH_KEY": "a key for tests alone"}


def test_workers_and_a_rebuilt_analyser_give_what_one_process_gives(tmp_path, broker):
    posts = hours(0, 20) + hours(20, 22, smoky=90) + hours(22, 24)
    replay(tmp_path, posts, *WATCH, state="replayed")
    broker.produce(topic := broker.create_topic(partitions=4), [json.dumps(post).encode() for post in posts])

    def role(name, folder):
        (tmp_path / folder).mkdir()
        return running(tmp_path / folder, "run", broker.url(topic), "--role", name, *WATCH, env=SHARED)

    def raised(state):
        return [(row["id"], row["raised"]) for row in table(state, "alerts")]

    with ExitStack() as stack:
        for folder in ("first", "second"):
            stack.enter_context(role("count", folder))
        for folder in ("analyser", "rebuilt"):
            with role("analyze", folder) as analyser:
                state = tmp_path / folder / "state"
                eventually(lambda: analyser.metric("windows_total") == 23)
                expected = table(tmp_path / "replayed", "counts", signal="smoke")
                eventually(lambda: table(state, "counts", signal="smoke") == expected)  # noqa: B023
                assert raised(state) == raised(tmp_path / "replayed") != []
                analyser.stop()

    stranger = os.environ | {"SOCIOSCOPE_HASH_KEY": "another key altogether"}
    command = "run", broker.url(topic), "--role", "count", "--listen", "127.0.0.1:0"
    refused = socioscope(*command, env=stranger, check=False)
    assert (refused.returncode, "belongs to a deployment with another" in refused.stderr) == (78, True)
