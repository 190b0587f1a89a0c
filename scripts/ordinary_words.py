"""Build models/data/ordinary_words.txt: the stems that many public tweets share.

A word outside this list may be the name of something new. Run `python -m scripts.ordinary_words`.
"""

import csv
import gzip
from collections import Counter

from benchmarks.common import DATA, ROOT
from socioscope.models.ailment_lexicon import plain_words, stem

LEAST_POSTS = 5
CREDIT = (
    "# Built by scripts/ordinary_words.py from the tweets of CrisisLexT6 (Olteanu et al., 2014),\n"
    "# Illness (Karisani, Karisani and Xiong, 2022) and Lamb, Paul and Dredze (2013).\n"
)


def main() -> None:
    posts: set[frozenset[str]] = set()
    for path in (DATA / "labelled").glob("*.csv.gz"):
        with gzip.open(path, "rt", encoding="utf-8", newline="") as lines:
            texts = [row["text"] for row in csv.DictReader(lines)]
        posts |= {frozenset(map(stem, words)) for words in plain_words(texts)}
    counts = Counter(word for post in posts for word in post if word.isalpha() and word.isascii())
    common = sorted(word for word, count in counts.items() if count >= LEAST_POSTS)
    (ROOT / "models" / "data" / "ordinary_words.txt").write_text(CREDIT + "\n".join(common) + "\n")


if __name__ == "__main__":
    main()
