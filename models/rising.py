"""The words that rose during an incident."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from socioscope.models.text import copy_keys, words_of

_FEWEST_AUTHORS = 3
_MOST_WORDS = 8
_LEAST_EVIDENCE = 8.0  # twice a log likelihood ratio
_FUNCTION_WORDS = """
about after again all also amp and any are been before being but can cant could did didnt does doesnt dont for
from get getting going got had has have her here him his how into its ive just like more much not now off one
only our out over really she should since some still than that thats the their them then there these they this
too user very via was were what when where which while who why will with wont would you your youre
"""
_IGNORED = frozenset(_FUNCTION_WORDS.split())


def _authors_by_word(posts: Sequence[tuple[int, str]]) -> tuple[Counter[str], int]:
    used: defaultdict[int, set[str]] = defaultdict(set)
    copies: set[str | None] = set()
    texts = [text for _, text in posts]
    for (author, _), key, words in zip(posts, copy_keys(texts), words_of(texts), strict=True):
        if key is None or key not in copies:
            copies.add(key)
            used[author].update(words)
    return Counter(word for own in used.values() for word in own), len(used)


def rising_words(during: Sequence[tuple[int, str]], before: Sequence[tuple[int, str]]) -> list[str]:
    """Of (author, text) pairs, the words that far more of the authors used during than before."""
    (now, authors), (then, earlier) = _authors_by_word(during), _authors_by_word(before)

    def evidence(word: str) -> float:
        # Half an author more on each side, so that a short past is weak evidence and not none.
        share, usual = now[word] / authors, (then[word] + 0.5) / (earlier + 10)
        if share < 1.5 * usual:
            return 0.0
        pooled = (now[word] + then[word] + 0.5) / (authors + earlier + 10)
        return 2 * (now[word] * math.log(share / pooled) + (then[word] + 0.5) * math.log(usual / pooled))

    ranked = sorted(
        (-evidence(word), word)
        for word, count in now.items()
        if count >= max(_FEWEST_AUTHORS, authors / 50)
        and (len(word) > 2 or not word.isascii())
        and not word.isdigit()
        and word.replace("'", "") not in _IGNORED
    )
    return [word for against, word in ranked[:_MOST_WORDS] if -against >= _LEAST_EVIDENCE]
