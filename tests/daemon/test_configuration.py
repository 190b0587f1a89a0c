import pytest

from socioscope.daemon.configuration import Configuration
from socioscope.models.errors import UserError


def load(tmp_path, toml="", **options):
    (tmp_path / "socioscope.toml").write_text(toml)
    return Configuration(tmp_path / "socioscope.toml", options).load()


def test_options_beat_the_environment_which_beats_the_file(tmp_path, monkeypatch):
    monkeypatch.setenv("SOCIOSCOPE_HORIZON", "5")
    monkeypatch.setenv("SOCIOSCOPE_WINDOW", "2h")
    monkeypatch.setenv("SOCIOSCOPE_WATCH", "b=two;c=three,four")
    settings = load(tmp_path, 'horizon = 9\nfalse-alarm-every = "7d"\nwatch = ["a=one"]', window="1d")
    assert (settings.horizon, settings.window, settings.false_alarm_every) == (5, 86400, 604800)
    assert settings.watch == {"a": ["one"], "b": ["two"], "c": ["three", "four"]}


def test_a_lone_value_and_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    settings = load(tmp_path, 'watch = "a=one,two"\nstate = "~/results"')
    assert (settings.watch, settings.state) == ({"a": ["one", "two"]}, tmp_path / "results")


@pytest.mark.parametrize(
    ("toml", "message"),
    [
        ('windw = "1h"', "windw: no such setting; did you mean window"),
        ('window = "soon"', "window: 'soon' is not a duration"),
        ('window = "7h"', "window: .*divides a day"),
        ('count = "likes"', "count: .*not 'likes'"),
        ('watch = ["flu"]', "watch: 'flu' should read NAME=VALUE"),
        ('window = "1d"\nmix_window = "36h"', "mix_window .* multiple"),
        ("window = 1d", "socioscope.toml: .*line 1.*straight quotes"),
        ('[signals.a]\nkeywords = "a"\nwindow = "1d"', "signals.a.window: .*move it above"),
    ],
)
def test_a_wrong_key_or_value_is_named(tmp_path, toml, message):
    with pytest.raises(UserError, match=message):
        load(tmp_path, toml)
