"""everyday_ailments.txt is model-written and model-labelled, and the lexicon was developed against it."""

import random
from pathlib import Path

import numpy as np
import pytest

from socioscope.connectors.scenario import Scenario
from socioscope.connectors.simulator import Simulator
from socioscope.models.ailment_lexicon import FREE_SLOTS, Ailment, Lexicon, define
from socioscope.models.ailment_model import AilmentModel, Learned
from socioscope.models.ailment_training import train_ailments
from socioscope.models.codec import pack, unpack
from socioscope.models.errors import UserError
from socioscope.models.windows import HOUR

LEXICON = Lexicon()
EVERYDAY = [
    line.split("|") for line in Path(__file__).with_name("everyday_ailments.txt").read_text().splitlines()
]


def names(model, texts):
    return [model.columns[found + 1] for found in model.infer(texts)]


@pytest.fixture(scope="module")
def stream():
    drafts = (draft for _, hour in Simulator(Scenario(ill=0.9, length=2 * HOUR)).hours() for draft in hour)
    return [draft.post.text for draft in drafts if draft.topic in LEXICON.names]


@pytest.fixture(scope="module")
def trained(stream):
    return train_ailments(stream, LEXICON).model


def test_everyday_wording_is_right_before_and_after_training(stream, trained):
    one_ailment = [f"{text} covid" for text in stream]
    wanted, texts = zip(*EVERYDAY, strict=True)
    for model in (AilmentModel(LEXICON), trained, train_ailments(one_ailment, LEXICON).model):
        assert dict(zip(texts, names(model, texts), strict=True)) == dict(zip(texts, wanted, strict=True))


def test_an_ailment_depends_on_neither_order_nor_batch(stream, trained):
    texts = stream[:700]
    together = trained.infer(texts).tolist()
    assert together == trained.infer(texts[::-1]).tolist()[::-1]
    assert together == [trained.infer([text])[0] for text in texts]


def test_training_decides_what_the_words_leave_open():
    ambiguous = ["flu or covid, who knows, but the daycare called"]
    for name, other in (("flu", "covid"), ("covid", "flu")):
        texts = [f"{name} at the daycare", f"{other} at the office"] * 50
        assert names(train_ailments(texts, LEXICON).model, ambiguous) == [name]


def test_free_slots_take_up_new_diseases_and_keep_their_places(stream):
    new = [
        "zorbitis gave me a fever and purple freckles",
        "down with zorbitis, purple freckles everywhere",
    ] * 20
    first = train_ailments(stream + new, LEXICON).model
    assert names(first, ["got zorbitis and a fever", "got a fever", "feeling ill"]) == [
        FREE_SLOTS[0],
        "flu",
        "other",
    ]
    assert "zorbitis" in first.labels[first.names.index(FREE_SLOTS[0])]

    later = new + stream + ["my son has measles"] * 200
    second = train_ailments(later, LEXICON, previous=first.learned).model
    assert names(second, ["got zorbitis and a fever", "measles, with a rash"]) == list(FREE_SLOTS[:2])


def test_a_burst_of_one_wording_stays_with_its_named_ailment(stream):
    burst = ["throwing up under the duvet, bleurgh", "fever under the duvet, bleurgh"] * 100
    assert names(train_ailments(stream + burst, LEXICON).model, burst[:2]) == ["stomach", "flu"]


def test_own_ailments_outrank_and_extend_the_built_in_ones(trained):
    own = [
        Ailment("noro", ["norovirus", "winter vomiting bug"]),
        Ailment("heat", ["heatstroke", "sunstr*"], ["overheating"]),
        Ailment("flu", ["Grippewelle"]),
    ]
    model = AilmentModel(Lexicon(define(own)), trained.learned)
    texts = [
        "Norovirus, throwing up",
        "the winter vomiting bug",
        "SUNSTROKE",
        "overheated",
        "grippewelle",
        "puking",
    ]
    assert names(model, texts) == ["noro", "noro", "heat", "heat", "flu", "stomach"]
    assert model.names[: len(trained.names)] == trained.names


@pytest.mark.parametrize(
    ("ailment", "cause"), [(Ailment("other", ["x"]), "reserved"), (Ailment("a", ["*"]), "no word")]
)
def test_a_bad_definition_is_refused(ailment, cause):
    with pytest.raises(UserError, match=cause):
        Lexicon(define([ailment]))


def test_what_is_learned_holds_no_word_of_one_author(stream):
    texts = [*stream, *["flu at quuxington road"] * 50, "my gout and my work"]
    authors = [*range(len(stream)), *["one"] * 50, "another"]
    learned = train_ailments(texts, LEXICON, authors).model.learned
    assert b"quuxington" not in pack(learned)
    assert learned.evidence[learned.vocabulary.index("work"), learned.names.index("pain")] == 0


def test_training_repeats_and_survives_storage(stream, trained):
    again = unpack(pack(train_ailments(stream, LEXICON).model.learned), Learned)
    assert pack(again) == pack(trained.learned)


ODD = [
    "",
    " ",
    "🤒",
    "我发烧了",
    "\ud83d",
    "a" * 100_000,
    "flu " * 5000,
    "".join(random.Random(0).choices("ab '~|*", k=999)),
]


@pytest.mark.parametrize("texts", [[], [""], ODD, ODD * 20])
def test_odd_texts_give_finite_results(texts):
    trained = train_ailments(texts, LEXICON)
    assert (
        np.isfinite(trained.token_shares(ODD)).all() and np.isfinite(trained.atam.word_distributions()).all()
    )
    assert names(trained.model, [*ODD[:2], ODD[6]]) == ["other", "other", "flu"]
    assert trained.model.infer([]).shape == (0,)
