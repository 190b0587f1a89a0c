"""The simulator's cast: where authors live, how they fill in a profile and what they write."""

import re
import tomllib
from collections.abc import Callable, Mapping
from functools import cache
from importlib.resources import files
from typing import Any

import msgspec

Chance = Callable[[], float]  # the next uniform random number

_PROFILES = (
    *["{town}, {short}"] * 6,
    *["{town}, {name}"] * 2,
    "{name}",
    "{name}, {nation}",
    "{town} {short}",
    "{town}",
    "📍{town}, {short}",
    "{town}, {short} ✨",
    "living in {town}, {name}",
)


class Home(msgspec.Struct, frozen=True):
    """A state, or a country abroad."""

    code: str
    name: str
    population: int
    utc: int  # hours ahead of UTC
    towns: tuple[tuple[str, float, float], ...]

    @property
    def country(self) -> str:
        return self.code[:2]

    @property
    def abroad(self) -> bool:
        return self.country != "US"

    @property
    def short(self) -> str:
        return self.code[3:] or self.name

    def profiles(self, town: str) -> list[str]:
        """The ways in which people from a town write where they live, the common ones repeated."""
        nation = "Earth" if self.abroad else "USA"
        written = [
            form.format(town=town, short=self.short, name=self.name, nation=nation) for form in _PROFILES
        ]
        return [*written, written[0].lower(), written[0].upper()]


def _read(name: str) -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath(f"data/simulated_{name}.toml").read_text("utf-8"))


@cache
def homes() -> list[Home]:
    return msgspec.convert(_read("homes")["homes"], list[Home])


class Grammar:
    """Phrases with {slots}, each filled with a random phrase from the list of that name."""

    def __init__(self, slots: Mapping[str, list[str]]) -> None:
        self._slots = {
            name: [re.split(r"[{}]", phrase) for phrase in phrases] for name, phrases in slots.items()
        }

    def write(self, slot: str, chance: Chance) -> str:
        phrases = self._slots[slot]
        parts = phrases[int(chance() * len(phrases))]
        text = parts[0]
        for index in range(1, len(parts), 2):
            text += self.write(parts[index], chance) + parts[index + 1]
        return text


class Phrases:
    """The shared grammar, and one for each ailment."""

    def __init__(self) -> None:
        book = _read("phrases")
        self.common = Grammar(book["slots"])
        self.nowhere: list[str] = book["slots"]["nowhere"]
        self.weights: dict[str, float] = {name: own.pop("weight") for name, own in book["ailments"].items()}
        self.ailments = {name: Grammar(book["slots"] | own) for name, own in book["ailments"].items()}
