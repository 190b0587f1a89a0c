"""Generated training texts: every complaint in many frames, and the same words in news and figures of speech.

The written examples show each wording once. These teach the model which part of a wording matters.
"""

import random
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path

from scripts.health_data import Example

_SLOT = re.compile(r"<(\w+)>")
_DISEASE = re.compile(
    r"\b(?:(?:the )?(?:swine ?|bird )?flu|(?:breast )?cancer|diabetes|(?:alzheimer|parkinson)['’]?s)\b",
    re.IGNORECASE,
)
_INFECTIONS = ("covid", "covid", "COVID-19", "#covid19", "coronavirus", "norovirus", "a stomach bug", "strep")
_OPTIONS = re.compile(r"[|\n]")


def generate(each: int, seed: int = 0) -> list[Example]:
    """Up to `each` different texts from every frame."""
    choose = random.Random(seed).choice
    tables = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))
    slots = {slot: _OPTIONS.split(options) for slot, options in tables["slots"].items()}

    def fill(frame: str) -> str:
        return _SLOT.sub(lambda slot: fill(choose(slots[slot[1]])), frame)

    texts = {
        " ".join(fill(f"<before> {frame} <after>").split()): kind == "ill"
        for kind in ("ill", "other")
        for frame in _OPTIONS.split(tables[kind])
        for _ in range(each)
    }
    return [Example(text, label, "generated") for text, label in texts.items()]


def reword(public: Sequence[Example], seed: int = 0) -> list[Example]:
    """Real tweets with another infection named, since the public sets are older than COVID.

    Of those on long-term illness only the negatives serve, because their positives include news.
    """
    choose = random.Random(seed).choice
    usable = (row for row in public if row.source == "flu_infection" or not row.label)
    return [
        Example(text, row.label, f"reworded_{row.source}")
        for row in usable
        if (text := _DISEASE.sub(choose(_INFECTIONS), row.text)) != row.text
    ]


def pad(rows: Sequence[Example], chatter: Sequence[str], seed: int = 0) -> list[Example]:
    """Each row amid remarks, stray words, tags and numbers, which must not change its label."""
    chance = random.Random(seed)
    words = [word for text in chatter for word in text.split() if word.isalpha()]
    rare = sorted(set(words))

    def filler() -> str:
        return chance.choice(
            [
                "",
                " ".join(chance.choice(chatter).split()[:16]),
                " ".join(chance.choices(words, k=chance.randint(1, 5))),
                " ".join(chance.choices(rare, k=chance.randint(1, 5))),
                f"#{chance.choice(rare)}",
                str(chance.randrange(10 ** chance.randint(1, 5))),
            ]
        )

    return [Example(f"{filler()} {row.text} {filler()}".strip(), row.label, "padded") for row in rows]
