import gzip

import pytest

from socioscope.connectors.archive import find_pieces
from socioscope.daemon import archive_counting
from socioscope.daemon.intake import Intake
from socioscope.daemon.replay import replay
from socioscope.daemon.settings import Settings
from tests.post_files import csv_text, invented_posts, json_lines, plain_row
from tests.streams import table

ROWS = list(map(plain_row, invented_posts(3_001, step=10)))
FILES = {
    "posts.jsonl.gz": gzip.compress(json_lines(ROWS) + b"{broken\n"),
    "posts.csv": csv_text(ROWS).encode(),
}


@pytest.mark.parametrize("name", FILES)
def test_one_file_on_several_cores_counts_as_on_one_though_resumed_on_fewer(tmp_path, monkeypatch, name):
    (path := tmp_path / name).write_bytes(FILES[name])
    monkeypatch.setattr(archive_counting, "_BYTES_A_PROCESS", 1)

    def count(state, cores):
        monkeypatch.setattr(archive_counting, "_cores", lambda: cores)
        settings = Settings(state=tmp_path / state, window="1h")
        context, _ = replay(settings, find_pieces([path], settings.read_options), [path], lambda *_: None)
        with context.store as store:
            return store.db.execute("SELECT count(*) FROM state WHERE key LIKE 'position:%'").fetchone()[0]

    def store_one_and_stop(intake, tallies, store=Intake.checkpoint):
        store(intake, tallies)
        raise KeyboardInterrupt

    assert count("alone", 1) == 1
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("socioscope.daemon.replay._SECONDS_A_CHECKPOINT", 0)
        patch.setattr(Intake, "checkpoint", store_one_and_stop)
        count("together", 3)
    assert 0 < sum(row["records"] for row in table(tmp_path / "together", "ledger")) < len(ROWS)
    assert count("together", 2) == 3
    for result in ("ledger", "counts", "intensity"):
        assert table(tmp_path / "together", result) == table(tmp_path / "alone", result) != []
