"""Plain LDA by tomotopy, in a subprocess: the baselines of `evaluate`, and the themes of a set of posts."""

import subprocess
import sys
from collections import Counter
from collections.abc import Sequence

import numpy as np
import structlog

from socioscope.daemon import lda_worker
from socioscope.daemon.lda_worker import Lda, Request
from socioscope.models.ailment_lexicon import stop_words
from socioscope.models.atam import Corpus
from socioscope.models.codec import pack, unpack
from socioscope.models.text import words_of

MAX_TEXTS = 2000
_LEAST_TEXTS = 3  # of a theme, and of each of its words
_TEXTS_A_THEME = 15
_THEME_WORDS = 6
_PATIENCE = 60  # seconds


def fit_lda(
    documents: Sequence[list[int]],
    words: int,
    topics: int,
    held_out: Sequence[list[int]] = (),
    *,
    seed: int = 0,
    sweeps: int = 200,
    timeout: float | None = None,
) -> Lda:
    """Fit documents of word numbers below `words`. An empty document gets the uniform mix."""
    request = Request(list(documents), words, topics, list(held_out), seed, sweeps)
    # -P, so that nothing is imported from the folder where the command happens to run.
    command = [sys.executable, "-P", "-m", lda_worker.__name__]
    done = subprocess.run(command, input=pack(request), capture_output=True, check=True, timeout=timeout)
    return unpack(done.stdout, Lda)


def find_themes(texts: Sequence[str], most: int = 4) -> list[list[str]]:
    """The leading words of each theme, largest theme first. None where the texts are too few to tell.

    The order of the texts and repeats among them make no difference.
    """
    stop = stop_words()
    distinct = sorted(set(texts))
    posts = [
        [word for word in post if word.replace("'", "") not in stop]
        for post in words_of(distinct[:: len(distinct) // MAX_TEXTS + 1])
    ]
    uses = Counter(word for post in posts for word in set(post))
    vocabulary = sorted(word for word, count in uses.items() if count >= _LEAST_TEXTS)
    if not vocabulary:
        return []
    corpus = Corpus.encode(posts, {word: position for position, word in enumerate(vocabulary)})
    documents = [document for document in corpus.documents() if document]
    topics = min(most, 1 + len(documents) // _TEXTS_A_THEME)
    try:
        lda = fit_lda(documents, len(vocabulary), topics, timeout=_PATIENCE)
    except subprocess.SubprocessError as error:
        structlog.get_logger().warning("no themes: tomotopy failed", error=str(error))
        return []
    sizes = np.bincount(lda.document_topics.argmax(axis=1), minlength=topics)
    themes = []
    for topic in np.argsort(-sizes, kind="stable")[: (sizes >= _LEAST_TEXTS).sum()]:
        shares = lda.topic_words[topic]
        leading = np.argsort(-shares, kind="stable")[:_THEME_WORDS]
        themes.append([vocabulary[word] for word in leading if shares[word] > shares.max() / 10])
    return themes
