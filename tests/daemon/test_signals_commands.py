import csv
import json
import re

import pytest
from click.testing import CliRunner

from benchmarks.common import ROOT
from socioscope.daemon.cli import main
from socioscope.daemon.settings import Settings
from socioscope.daemon.signals import define_signals
from socioscope.daemon.training_file import read_labelled
from socioscope.models.errors import UserError
from tests.support import socioscope

PLACES = ["street", "school", "garden", "station", "park", "market", "bridge", "road"]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(*arguments, text=None):
    return CliRunner().invoke(main, list(map(str, arguments)), input=text, catch_exceptions=False)


def classify(texts, *arguments):
    return [json.loads(line) for line in run("classify", *arguments, text=texts).stdout.splitlines()]


def table(folder, yes="1", no="0", header="text,label"):
    rows = [f"flood water is rising in the {place},{yes}\na flood of {place} emails,{no}" for place in PLACES]
    (folder / "flood.csv").write_text("\n".join([header, *rows]))
    return folder / "flood.csv"


def test_classify_answers_every_line():
    lines = b"\xef\xbb\xbfI have the flu, fever and chills\r\n\nsick of this snow\x0b\xff\nSNOWING"
    assert classify(lines, "--watch", "storm=snow*") == [
        {"matches": ["health"], "ailment": "flu"},
        {"matches": [], "ailment": None},
        {"matches": ["storm"], "ailment": None},
        {"matches": ["storm"], "ailment": None},
    ]


@pytest.mark.parametrize("gate", ["", 'keywords = ["flood"]'])
def test_a_trained_model_is_used_as_train_says(tmp_path, gate):
    report = run("train", table(tmp_path)).stdout
    assert "precision 1.000, recall 1.000" in report
    (tmp_path / "c.toml").write_text(report[report.index("[signals") :].replace("NAME", "flood") + gate)
    answers = classify(
        "flood water rising here\na flood of emails\nwater is rising in the shed", "--config", "c.toml"
    )
    assert [answer["matches"] for answer in answers] == [["flood"], [], [] if gate else ["flood"]]


@pytest.mark.parametrize(
    ("yes", "no", "positive"),
    [
        ("1.0", "0.0", []),
        ("1", "-1", []),
        ("Yes", " no ", []),
        ("TRUE", "FALSE", []),
        ("on-topic", "off-topic", []),
        ("relevant", "irrelevant", []),
        ("flood", "Not flood", []),
        ("flood", "mail", ["Flood"]),
    ],
)
def test_labels_as_people_write_them(tmp_path, yes, no, positive):
    data = read_labelled(
        table(tmp_path, yes, no, "Tweet,Class\nnot yet labelled,\nnor this,NaN"), {}, positive
    )
    assert (data.labels.tolist(), data.skipped) == ([True, False] * len(PLACES), 2)


@pytest.mark.parametrize(
    ("shape", "options", "cause"),
    [
        ({"no": "1"}, [], "only one class"),
        ({"no": "yes"}, [], "only one class"),
        ({"yes": "flood", "no": "flood"}, [], "only one class"),
        ({"header": "text,verdict"}, [], "no 'label' column; its headers are 'text', 'verdict'"),
        ({"header": "words,label"}, [], "no 'text' column"),
        ({"yes": "flood", "no": "mail"}, [], "--positive"),
        ({"header": "text,label\nodd one,maybe"}, [], "'maybe' (1 rows)"),
        ({"yes": "", "no": ""}, [], "no row with both"),
        ({"no": "", "header": "text,label\nthe only one,0"}, [], "8 positive and 1 negative"),
        ({}, ["--positive", "2"], "no label '2'"),
        ({}, ["--output", "flood.csv"], "is not a model file"),
        ({}, ["--output", "absent/a.model"], "no folder absent"),
    ],
)
def test_bad_training_input_names_its_cause(tmp_path, shape, options, cause):
    result = run("train", table(tmp_path, **shape), *options)
    assert result.exit_code == 78
    assert cause in result.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["flood.csv"]


def test_health_comes_first_and_can_be_adjusted_or_replaced():
    health, storm = define_signals(Settings(watch=["storm=snow"]))
    assert (health.name, health.languages, storm.keywords) == ("health", ("en",), ("snow",))
    (adjusted,) = define_signals(Settings(signals={"health": {"exclude": ["hangover"]}}))
    assert (adjusted.classifier, adjusted.languages) == (health.classifier, ("en",))
    assert adjusted.exclude == ("hangover",)
    (own,) = define_signals(Settings(signals={"health": {"keywords": ["gripe"], "languages": ["pt-BR"]}}))
    assert (own.classifier, own.languages) == (None, ("pt",))


@pytest.mark.parametrize(
    ("definition", "cause"),
    [
        ({"keywords": ["a"], "languages": ["Spanish"]}, "not a language code"),
        ({"keywords": ["a"], "model": "absent.model"}, "absent.model: No such file"),
        ({"keywords": ["a"], "exclude": ["@bot"]}, "mention"),
        ({"exclude": ["a"]}, "keywords, a model or both"),
    ],
)
def test_a_bad_signal_is_named(definition, cause):
    with pytest.raises(UserError, match=f"signal mine: .*{cause}"):
        define_signals(Settings(signals={"mine": definition}))


def test_the_recipe_for_another_country(tmp_path):
    recipe = (ROOT / "docs" / "signals.md").read_text("utf-8").partition("## Another country")[2]
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", recipe, re.DOTALL))
    (tmp_path / "mexico.toml").write_text(blocks["toml"], "utf-8")
    shown = re.findall(r'\$ echo "(.*)" \| socioscope classify --config mexico.toml\n(.*)', blocks["console"])
    assert len(shown) == 3
    answers = classify("\n".join(text for text, _ in shown), "--config", "mexico.toml")
    assert answers == [json.loads(answer) for _, answer in shown]
    rows = [f'2024-01-01T10:00Z,u{n},"Guadalajara, Jalisco",es,{text}' for n, (text, _) in enumerate(shown)]
    (tmp_path / "posts.csv").write_text("\n".join(["time,author,location,lang,text", *rows]), "utf-8")
    socioscope("replay", "posts.csv", "--config", "mexico.toml", "--state", "state")
    counts = csv.DictReader(socioscope("export", "counts", "--state", "state").stdout.splitlines())
    health = [(row["region"], row["count"], row["total"]) for row in counts if row["signal"] == "health"]
    assert health == [("MX-JAL", "2", "3")]


def test_classify_reads_what_notepad_saves(tmp_path):
    (tmp_path / "texts.txt").write_bytes("fièvre\r\nrien\r\n".encode("utf-16"))
    answers = socioscope("classify", tmp_path / "texts.txt", "--watch", "fever=fièvre").stdout.splitlines()
    assert [json.loads(answer)["matches"] for answer in answers] == [["fever"], []]


def test_a_keyword_keeps_its_accent_under_an_ascii_locale():
    keyword = "fever=fièvre".encode().decode("ascii", "surrogateescape")
    result = CliRunner().invoke(main, ["classify", "--watch", keyword], input="fièvre".encode())
    assert json.loads(result.stdout)["matches"] == ["fever"]


@pytest.mark.parametrize(
    "listed", ["smoke OR haze", "smoke;haze", "smoke | haze", "smoke，haze", "smoke, haze"]
)
def test_alternatives_in_one_keyword_are_several(listed):
    settings = Settings(signals={"air": {"keywords": [listed, "1,000 fires", ";)"]}})
    assert define_signals(settings)[1].keywords == ("smoke", "haze", "1,000 fires", ";)")


def test_keywords_joined_by_and_are_refused():
    with pytest.raises(UserError, match="joined by AND"):
        define_signals(Settings(watch=["air=smoke AND haze"]))
