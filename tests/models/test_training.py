import random

import numpy as np
import pytest

from scripts.health_data import CRISES, EXAMPLES, fold, read_public, read_written
from socioscope.models.classifier import Classifier, dump_classifier, load_classifier
from socioscope.models.errors import UserError
from socioscope.models.health import health_signal
from socioscope.models.signals import Matcher, Signal
from socioscope.models.training import learn, score, train
from tests.support import public_data

HEALTH = health_signal("health")


def matches(signal, texts):
    return np.isin(np.arange(len(texts)), Matcher([signal]).match(texts, [""] * len(texts))[0][1])


def test_health_tells_complaints_from_news_and_figures_of_speech():
    held_out = read_written(EXAMPLES / "held_out")
    assert not {row.text for row in held_out} & {row.text for row in read_written()}
    for source in {row.source for row in held_out}:
        rows = [row for row in held_out if row.source == source]
        assert np.mean(matches(HEALTH, [row.text for row in rows]) == rows[0].label) >= 0.7, source


def test_unrelated_words_seldom_change_what_health_says():
    texts = [row.text for row in read_written(EXAMPLES / "held_out")]
    tail = "anyway the council meets on the 14th to discuss the new library and its parking #localnews 2291"
    assert np.mean(matches(HEALTH, texts) != matches(HEALTH, [f"{text} {tail}" for text in texts])) < 0.06


def test_only_words_near_those_in_focus_are_read():
    concepts = {"symptom": ["cough"], "kin": ["son"], "infection": ["flu"]}
    features = Classifier(concepts=concepts, topics=[["flu"]], focus=["symptom"]).features

    def same(first, second):
        return np.array_equal(*features.extract([first, second]))

    assert same("a b c d e cough f g h i j", "my son a b c d e cough f g h i j and so on")
    assert not same("cough f g h i j", "cough f g h i k")
    assert not same("cough f g h i j k l m n o cough", "cough f g h i j k l m n p cough")
    assert not same("flu cough f g h i j k", "flu cough f g h i j l")
    assert not same("son f g h i j k", "son f g h i j l")


def test_two_hundred_labels_are_enough():
    rows = read_public(public_data("labelled").parent, f"crisislex_{CRISES[0]}")[::4]
    given = random.Random(0).sample([row for row in rows if fold(row.text)], 200)
    unseen = [row for row in rows if not fold(row.text)]
    classifier, promised = train([row.text for row in given], np.array([row.label for row in given]))
    flagged = matches(Signal("s", (), classifier=classifier), [row.text for row in unseen])
    found = score(np.array([row.label for row in unseen]), flagged)
    assert found.f1 > 0.85
    assert promised.f1 == pytest.approx(found.f1, abs=0.07)


def test_copies_do_not_flatter_cross_validation():
    rng = random.Random(0)
    noise = [" ".join(f"w{rng.randrange(10**6)}" for _ in range(5)) for _ in range(60)]
    assert train(noise * 3, np.array([True, False] * 90))[1].precision < 0.7


def test_a_script_without_spaces_is_learnt():
    times = ["今天", "昨天", "早上", "晚上", "周末", "刚才"]
    texts = [f"{time}{rest}" for rest in ("我发烧了很难受", "发烧友买了新音响") for time in times]
    classifier, _ = train(texts, np.arange(12) < 6)
    unseen = ["孩子发烧了难受", "他是音响发烧友"]
    assert matches(Signal("s", ("发烧",), classifier=classifier), unseen).tolist() == [True, False]


def test_a_correction_holds_and_leaves_the_rest_alone():
    text, others = "I have the flu and a fever", [row.text for row in read_written(EXAMPLES / "held_out")]
    taught = learn(HEALTH, [(text, True), (text, False)])
    assert taught.version != HEALTH.version
    assert taught.version == learn(HEALTH, [(text, False)]).version
    assert [matches(signal, [text])[0] for signal in (HEALTH, taught)] == [True, False]
    assert np.mean(matches(HEALTH, others) == matches(taught, others)) > 0.9
    assert learn(HEALTH, []) is HEALTH


def test_a_keyword_signal_learns_from_rejections_alone():
    taught = learn(Signal("s", ("storm",)), [(f"Melbourne Storm win by {n}", False) for n in range(5)])
    assert matches(taught, ["Melbourne Storm win again", "the storm took our roof"]).tolist() == [False, True]


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"text,label\n", "not a model file"),
        (dump_classifier(Classifier()).replace(b" 1\n", b" 2\n", 1), "another format"),
        (dump_classifier(Classifier())[:-3], "damaged"),
        (dump_classifier(Classifier(weights=b"12")), "damaged"),
    ],
    ids=["table", "newer", "cut", "short weights"],
)
def test_a_bad_model_file_is_refused(data, cause):
    with pytest.raises(UserError, match=cause):
        load_classifier(data)
