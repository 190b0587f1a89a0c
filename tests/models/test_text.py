import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from socioscope.models.text import copy_keys, mask, words, words_of
from socioscope.models.tokens import tokenise


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I’m SICK, @bob #Flu http://t.co/x", ["i'm", "sick", "flu"]),
        ("'quoted' well-known snake_case _stressed_", ["quoted", "well", "known", "snake_case", "stressed"]),
        ("cafe\u0301 CAFÉ Straße 𝐅𝐋𝐔 ｆｌｕ fe\u00adver", ["café", "café", "strasse", "flu", "flu", "fever"]),
        ("मुझे बुखार है", ["मुझे", "बुखार", "है"]),
        ("我感冒了flu 감기에 걸렸다", ["我感", "感冒", "冒了", "flu", "감기에", "걸렸다"]),
        ("mail a.b@c.org or see my-site.cdc.gov/flu, ok", ["mail", "or", "see", "ok"]),
        ("sick.really sick@home 3.5/10", ["sick", "really", "sick", "home", "3", "5", "10"]),
        ("ﾇﾈﾉ", ["ヌネ", "ネノ"]),
        ("", []),
    ],
)
def test_words(text, expected):
    assert words(text) == expected


@settings(max_examples=300, deadline=None, derandomize=True)
@given(
    st.lists(
        st.text(st.sampled_from("aw.@:/#-_' \n\0\u0301\u200d感🤒ß\ud800ﬃ") | st.characters()), max_size=5
    )
)
def test_texts_in_a_batch_do_not_touch_each_other(texts):
    batch = tokenise(texts)
    alone = [tokenise([text]).text(0) for text in texts]
    assert [batch.text(index) for index in range(len(texts))] == alone
    assert all(text.startswith(b" ") and text.endswith(b" \n") and b"  " not in text for text in alone)
    assert words_of(texts) == [words(text) for text in texts]


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("RT @Bob_1: hi .@ann.", "RT @user: hi .@user."),
        ("cc @ann.bsky.social @bob@mastodon.social", "cc @user @user"),
        ("write to ann.lee+x@mail.example.org!", "write to [e-mail]!"),
        ("https://twitter.com/ann/status/1 https://mas.to/@bob bsky.app/profile/c", "[link] [link] [link]"),
        ("ありがとう@annさん @José", "ありがとう@userさん @user"),
        ("lunch @ noon https://cdc.gov/flu fox.com/a", "lunch @ noon https://cdc.gov/flu fox.com/a"),
    ],
)
def test_mask(text, masked):
    assert mask(text) == masked


def test_copies_differ_only_in_links_mentions_tags_and_case():
    text = "one two three four five six seven eight nine ten eleven"
    copied = f"@ann {text.upper()}, twelve! #tag https://t.co/a"
    keys = copy_keys([f"{text} #twelve @thirteen", f"{text} twelve", copied, f"{text} dozen"] * 600)
    short, key, copy, other = keys[:4]
    assert short is None
    assert key == copy not in (None, other)
    assert keys == keys[:4] * 600
