"""The short forms of the benchmarks crashes, scale_out, year and capacity."""

from benchmarks import capacity, crashes, scale_out, year


def all_met(rows):
    rows = list(rows)
    assert [row for row in rows if row.met is False] == []
    assert sum(row.met is True for row in rows) >= 3


def test_a_killed_daemon_gives_the_same_results_and_delivers_them(tmp_path, broker):
    all_met(crashes.kill_daemon(tmp_path, broker, kills=4, hours=30, rate=800))


def test_a_killed_replay_gives_the_same_results(tmp_path):
    all_met(crashes.kill_replay(tmp_path, kills=3, hours=30, rate=800))


def test_killed_roles_and_a_restarted_broker_give_what_one_process_gives(tmp_path, broker):
    events = "kill a worker", "kill the analyser", "add a worker", "kill the broker"
    all_met(scale_out.disturb(tmp_path, broker, events, hours=30, rate=800))


def test_memory_and_the_store_level_off():
    memory, peak, store = zip(
        *year.live(10, 24, 60, keep_results="2d", keep_texts="1d", horizon=8), strict=True
    )
    assert year.growth("memory", memory[3:6], memory[-3:]).met
    assert year.growth("store", store[3:6], store[-3:]).met
    assert peak[-1] < 600


def test_groups_of_workers_count_every_post_and_the_analyser_takes_every_tally(tmp_path, broker):
    assert min(capacity.worker_costs(tmp_path, broker, 6000)) > 0
    _, memory, size = capacity.analyser_costs(tmp_path, broker, 200_000, 4)
    assert memory < 600
    assert size < 30
