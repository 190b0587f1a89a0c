"""The only place where tomotopy runs: a process that reads one packed request and writes one answer.

tomotopy holds the GIL, aborts its process on an empty document, and repeats exactly only with one worker.
"""

import sys

import numpy as np
from msgspec import Struct

from socioscope.models.arrays import Floats
from socioscope.models.codec import pack, unpack

_ALPHA, _ETA = 0.1, 0.01


class Request(Struct):
    documents: list[list[int]]
    words: int
    topics: int
    held_out: list[list[int]]
    seed: int
    sweeps: int


class Lda(Struct):
    """Every row is a distribution with no zeros."""

    topic_words: Floats
    document_topics: Floats
    held_out_topics: Floats


def _fit(request: Request) -> Lda:
    import tomotopy

    topics = request.topics
    lda = Lda(
        np.full((topics, request.words), _ETA),
        np.ones((len(request.documents), topics)),
        np.ones((len(request.held_out), topics)),
    )
    if filled := [row for row, document in enumerate(request.documents) if document]:
        model = tomotopy.LDAModel(k=topics, alpha=_ALPHA, eta=_ETA, seed=request.seed)
        for row in filled:
            model.add_doc([str(word) for word in request.documents[row]])
        model.train(request.sweeps, workers=1)
        seen = [int(word) for word in model.used_vocabs]
        lda.topic_words[:, seen] = [model.get_topic_word_dist(z, normalize=False) for z in range(topics)]
        lda.document_topics[filled] = [document.get_topic_dist() for document in model.docs]
        known = set(seen)
        unseen = [[str(word) for word in document if word in known] for document in request.held_out]
        if rows := [row for row, document in enumerate(unseen) if document]:
            lda.held_out_topics[rows] = model.infer([model.make_doc(unseen[row]) for row in rows], workers=1)[
                0
            ]
    for table in (lda.topic_words, lda.document_topics, lda.held_out_topics):
        table /= table.sum(axis=1, keepdims=True)
    return lda


if __name__ == "__main__":
    sys.stdout.buffer.write(pack(_fit(unpack(sys.stdin.buffer.read(), Request))))
