import random
import re
import subprocess
import sys

import pytest

from socioscope.models.codec import pack, unpack
from socioscope.models.errors import UserError
from socioscope.models.health import health_signal
from socioscope.models.signals import Matcher, Signal


def matched(signal, texts):
    return Matcher([signal]).match(texts, [""] * len(texts))[0][1].tolist()


@pytest.mark.parametrize(
    ("keyword", "hits", "misses"),
    [
        (
            "flu",
            ["FLU!", "#Flu", "flu's bad", "bird-flu", "得了flu了", "flu🤒"],
            ["fluid", "#flushot", "f lu"],
        ),
        ("flu", ["https://t.co/a flu", "@ann flu"], ["@flu", "@a.flu.social", "http://a.b/flu", "flu@a.org"]),
        ("flu", ["sick.Flu again"], ["cdc.gov/flu", "www.flu.de", "flu.gov", "@ann@flu.social"]),
        ("ill", ["so ill"], ["I'll go", "I’ll go", "will"]),
        ("vaccin*", ["Vaccin", "#VACCINES", "anti-vaccine"], ["unvaccinated", "vacci"]),
        ("*itis", ["bronchitis"], ["it is", "itisa"]),
        ("throw* up", ["throwing up", "throw up"], ["throw it up", "throwing upward"]),
        ("sore throat", ["sore \n\u00a0throat", "#SoreThroat", "#sore #throat"], ["sore. Throat", "sore"]),
        ("sore throat", ["sore-throat"], ["sore @ann throat", "sore throats"]),
        ("#flu", ["#FLU", "＃flu"], ["flu", "#flu2"]),
        ("can’t breathe", ["CAN'T breathe", "can’t breathe"], ["can breathe"]),
        ("covid-19", ["COVID-19", "covid 19", "#Covid19"], ["covid-190"]),
        ("épidémie", ["l’ÉPIDÉMIE", "e\u0301pide\u0301mie"], ["épidémies"]),
        ("año", ["AÑO"], ["ano"]),
        ("грипп*", ["ГРИППОМ"], ["антигриппин"]),
        ("γρίπη", ["ΓΡΙΠΗ"], ["γρίπης"]),
        ("ağrı", ["AĞRI"], ["ağrılı"]),
        ("حمى", ["عندي حُمّى"], ["حمىات"]),
        ("बुखार", ["मुझे बुखार है"], ["बुखारी"]),
        ("感冒", ["我感冒了", "https://t.co/a感冒"], ["感 冒", "https://a.org/wiki/感冒"]),
        ("インフル*", ["インフルエンザです", "ｲﾝﾌﾙ"], ["インフラ"]),
        ("ไข้", ["เป็นไข้หวัด"], ["ไข่"]),
        ("감기", ["감기에 걸렸다"], ["감긴"]),
        ("🤒", ["ugh🤒🤒"], ["🤕"]),
    ],
)
def test_keywords(keyword, hits, misses):
    assert matched(Signal("s", (keyword,)), hits + misses) == list(range(len(hits)))


def test_a_phrase_does_not_span_two_texts():
    assert matched(Signal("s", ("sore throat",)), ["sore", "throat"]) == []


def test_many_signals_agree_with_regular_expressions():
    rng = random.Random(1)

    def word():
        return "".join(rng.choices("abé", k=rng.randint(1, 4)))

    def keywords():
        return tuple(rng.choice([word(), f"{word()}*", f"{word()} {word()}"]) for _ in range(2))

    def has(keywords, text):
        return any(re.search(r"\b" + keyword.replace("*", r"\w*") + r"\b", text) for keyword in keywords)

    texts = [
        " ".join(word() + rng.choice(["", "", "!"]) for _ in range(rng.randrange(6))) for _ in range(300)
    ]
    signals = [Signal(f"s{number}", keywords(), keywords()) for number in range(60)]
    for signal, (gated, kept) in zip(signals, Matcher(signals).match(texts, [""] * 300), strict=True):
        assert gated.tolist() == [at for at, text in enumerate(texts) if has(signal.keywords, text)]
        assert kept.tolist() == [at for at in gated if not has(signal.exclude, texts[at])]


def test_a_signal_reads_its_languages_and_untagged_posts():
    matcher = Matcher([Signal("es", ("gripe",), languages=("es",)), Signal("any", ("gripe",))])
    results = matcher.match(["gripe"] * 3, ["en", "es", ""])
    assert [[part.tolist() for part in result] for result in results] == [[[1, 2]] * 2, [[0, 1, 2]] * 2]


def test_an_empty_batch():
    assert matched(health_signal("health"), []) == []


@pytest.mark.parametrize("keyword", ["*", " ", "#", "@cdc", "cdc.gov/flu", "a" * 201, "a*b*c*d*"])
def test_a_keyword_that_cannot_work_is_refused(keyword):
    with pytest.raises(UserError, match="keyword"):
        Matcher([Signal("s", (keyword,))])


def test_the_version_follows_the_content():
    assert Signal("s", ("a", "b")).version == Signal("s", ("b", "a")).version
    others = [Signal("s", ("a",)), Signal("s", ("a",), ("b",)), Signal("s", ("a",), languages=("b",))]
    assert len({signal.version for signal in [*others, Signal("s", ("a", "b"))]}) == 4


def test_a_signal_travels_whole_in_one_kafka_message():
    health = health_signal("health")
    packed = pack(health)
    copy = unpack(packed, Signal)
    assert len(packed) < 1_000_000
    assert (copy, copy.version) == (health, health.version)
    assert matched(copy, ["sick of this traffic", "home sick with a fever"]) == [1]


def test_scoring_does_not_import_river():
    code = (
        "import sys; from socioscope.daemon.signals import *; from socioscope.models.signals import Matcher;"
        "import socioscope.models.training;"
        "matcher = Matcher(define_signals(Settings()));"
        "print(matcher.match(['I have the flu'], [''])[0][1], 'river' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[0] False\n"
