import random

import numpy as np

from socioscope.daemon.themes import find_themes, fit_lda

SUBJECTS = [
    ["school", "closed", "kids", "teachers", "class"],
    ["oysters", "restaurant", "dinner", "raw", "bar"],
]


def test_themes_are_found_whatever_the_order():
    chance = random.Random(0)
    texts = [f"the {' '.join(chance.sample(SUBJECTS[n % 2], 4))} @someone" for n in range(28)] + ["", "🤒"]
    themes = find_themes(texts)
    assert sorted(map(sorted, themes)) == sorted(map(sorted, SUBJECTS))
    assert find_themes(texts[::-1]) == themes


def test_too_few_texts_have_no_themes():
    assert find_themes([]) == find_themes(["", "the"]) == find_themes(["one post, copied"] * 50) == []


def test_lda_covers_the_given_vocabulary_and_takes_empty_documents():
    lda = fit_lda([[0, 1, 0, 1], [4, 3, 3, 4], []] * 30, 6, 2, held_out=[[3, 4, 3], [], [5]])
    topic = lda.topic_words[:, 3].argmax()
    np.testing.assert_allclose(lda.topic_words[topic], [0, 0, 0, 0.5, 0.5, 0], atol=0.02)
    assert lda.topic_words.min() > 0
    assert lda.document_topics[1, topic] > 0.9 and lda.held_out_topics[0, topic] > 0.9
    np.testing.assert_array_equal([lda.document_topics[2], *lda.held_out_topics[1:]], np.full((3, 2), 0.5))
