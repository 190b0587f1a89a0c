"""A seeded stream of posts that knows its own truth, and a live source that plays it."""

import itertools
import random
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from threading import Event
from typing import Any

import numpy as np
from msgspec import Struct

from socioscope.connectors.scenario import Scenario
from socioscope.connectors.simulated_people import Chance, Home, Phrases, homes
from socioscope.models.arrays import Floats
from socioscope.models.errors import UserError
from socioscope.models.records import Batch, Post, Progress
from socioscope.models.windows import DAY, HOUR

# Posting by local hour: least before dawn, most in the evening.
_RHYTHM = np.array([8, 5, 3, 2, 2, 3, 5, 8, 10, 11, 12, 12, 13, 12, 12, 12, 13, 13, 14, 15, 16, 16, 14, 11])
_SNOWFLAKE_EPOCH = 1_288_834_974_657
_AUTHORS_PER_HOME = 10**10
_BOT_BURSTS_PER_HOUR = 1 / 36
_TOWN_RADIUS = 0.015  # degrees


class Draft(Struct, gc=False):
    """A simulated post, with what only the simulator knows about it."""

    post: Post
    home: Home
    topic: str  # an ailment, or chatter, mention, bot or campaign


def post_id(time: float, serial: int) -> int:
    """An id that rises with time, as Twitter's do."""
    return abs(int(time * 1000) - _SNOWFLAKE_EPOCH) << 22 | serial % (1 << 22)


def _positions(kind: str, wanted: Sequence[str], known: Sequence[str]) -> list[int]:
    if unknown := [name for name in wanted if name not in known]:
        raise UserError(f"the simulation has no {kind} {unknown[0]!r}; it has {', '.join(known)}")
    return [known.index(name) for name in wanted]


class Simulator:
    """Each hour depends only on the scenario and its own number, so a stream can start anywhere."""

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self._phrases = Phrases()
        self._choose_homes()
        _positions("ailment", scenario.ailments, list(self._phrases.weights))
        weights = dict.fromkeys(scenario.ailments, 1.0) or self._phrases.weights
        self.ailments = list(weights)
        self._usual_mix = np.array([*weights.values()]) / sum(weights.values())
        self._topics = [*self.ailments, "mention", "chatter"]
        codes = [home.code for home in self.homes]
        self._outbreak_cells = [
            np.ix_(
                _positions("state", outbreak.regions, codes),
                _positions("ailment", [outbreak.ailment], self.ailments),
            )
            for outbreak in scenario.outbreaks
        ]
        self.matrix = self._transition_matrix()
        self._first_mix = np.tile(self._usual_mix, (len(self.homes), 1))
        self._step, self._mix = 0, self._first_mix

    def _choose_homes(self) -> None:
        scenario = self.scenario
        states = [home for home in homes() if not home.abroad]
        chosen = _positions("state", list(dict.fromkeys(scenario.regions)), [home.code for home in states])
        states = [states[index] for index in chosen] or states
        foreign = [home for home in homes() if home.abroad]
        inside = np.array([1 if chosen else home.population for home in states])
        outside = np.array([home.population for home in foreign])
        self.homes = states + foreign
        self._states = len(states)
        self._sizes = np.append(
            inside / inside.sum() * (1 - scenario.abroad), outside / outside.sum() * scenario.abroad
        )
        self._utc = np.array([home.utc for home in self.homes])
        self._authors = (self._sizes * scenario.authors).tolist()
        self._profiles = [[home.profiles(name) for name, _, _ in home.towns] for home in self.homes]

    def _transition_matrix(self) -> Floats:
        matrix = np.zeros((len(self.ailments),) * 2)
        for move in self.scenario.transitions:
            source, target = _positions("ailment", [move.source, move.target], self.ailments)
            matrix[source, target] += move.weight
        leaving = matrix.sum(axis=1)
        if leaving.max() > 1 + 1e-9:
            raise UserError(f"the transitions from {self.ailments[leaving.argmax()]} add up to more than 1")
        matrix += np.diag(np.maximum(1 - leaving, 0))
        return matrix

    def mix(self, elapsed: int) -> Floats:
        """Each home's ailment shares, outbreaks aside."""
        scenario = self.scenario
        step = elapsed // scenario.step if scenario.transitions else 0
        if step < self._step:
            self._step, self._mix = 0, self._first_mix
        while self._step < step:
            self._step += 1
            # A little of the usual mix keeps an ailment from dying out for good.
            mean = 0.95 * self._mix @ self.matrix + 0.05 * self._usual_mix
            draws = np.random.default_rng([scenario.seed, 1, self._step]).gamma(scenario.steadiness * mean)
            self._mix = draws / draws.sum(axis=1, keepdims=True)
        return self._mix

    def rates(self, elapsed: int) -> Floats:
        """The expected posts in one hour, homes by topics: the ailments, then mentions and chatter."""
        scenario = self.scenario
        ill = scenario.ill * self.mix(elapsed)
        for outbreak, cells in zip(scenario.outbreaks, self._outbreak_cells, strict=True):
            if outbreak.covers(elapsed):
                ill[cells] *= outbreak.factor
        well = [scenario.mentions, max(1 - scenario.ill - scenario.mentions, 0)]
        shares = np.hstack([ill, np.tile(well, (len(ill), 1))])
        rhythm = _RHYTHM[((scenario.start + elapsed) // HOUR + self._utc) % 24] / _RHYTHM.mean()
        rates: Floats = shares * (scenario.posts_per_hour * self._sizes * rhythm)[:, None]
        return rates

    def hours(self, elapsed: int = 0) -> Iterator[tuple[int, list[Draft]]]:
        """Each hour's start and its posts in time order, from `elapsed` seconds into the stream."""
        length = self.scenario.length
        for offset in itertools.count(elapsed, HOUR) if length is None else range(elapsed, length, HOUR):
            yield self.scenario.start + offset, self._hour(offset)

    def _hour(self, elapsed: int) -> list[Draft]:
        rng = np.random.default_rng([self.scenario.seed, 0, elapsed])
        chance = random.Random(int(rng.integers(2**62))).random
        counts = rng.poisson(self.rates(elapsed))
        cells = np.repeat(np.arange(counts.size), counts.ravel())
        drafts = []
        for cell in cells.tolist():
            home, column = divmod(cell, len(self._topics))
            topic = self._topics[column]
            grammar = self._phrases.ailments.get(topic)
            text = grammar.write("ill", chance) if grammar else self._phrases.common.write(topic, chance)
            if chance() < 0.6:
                text = text[0].upper() + text[1:]
            # Squaring makes a few authors far busier than the rest.
            drafts.append(self._draft(home, int(chance() ** 2 * self._authors[home]), topic, text, chance))
        drafts += self._nuisances(chance)
        rng.shuffle(drafts)
        times = self.scenario.start + elapsed + np.sort(rng.integers(HOUR, size=len(drafts)))
        for serial, (draft, second) in enumerate(zip(drafts, times.tolist(), strict=True)):
            draft.post.time, draft.post.id = float(second), str(post_id(second, serial))
        return drafts

    def _nuisances(self, chance: Chance) -> Iterator[Draft]:
        """Bursts that would pass for an outbreak if posts were counted, or authors without their texts."""
        scenario, write = self.scenario, self._phrases.common.write
        size = 30 + int(scenario.posts_per_hour * scenario.ill / 2)
        for bot in range(scenario.bots):
            if chance() < _BOT_BURSTS_PER_HOUR:
                home, number = bot % self._states, _AUTHORS_PER_HOME - 1 - bot
                yield from (
                    self._draft(home, number, "bot", write("bot", chance), chance) for _ in range(size)
                )
        if chance() < scenario.campaigns_per_day * HOUR / DAY:
            home = int(chance() * self._states)
            for _ in range(size):
                number = int(chance() * _AUTHORS_PER_HOME)
                yield self._draft(home, number, "campaign", write("campaign", chance), chance)

    def _draft(self, index: int, number: int, topic: str, text: str, chance: Chance) -> Draft:
        scenario, home = self.scenario, self.homes[index]
        author = (index + 1) * _AUTHORS_PER_HOME + number
        # An author's town and profile come from the id, so that they never change.
        traits = (author * 0x9E3779B97F4A7C15 % 2**64) ** 2 >> 32
        town, style = traits & 0xFFF, traits >> 12 & 0xFFF
        profiles = self._phrases.nowhere
        if traits >> 24 & 0xFFF < scenario.profiles * 0x1000:
            moved = traits >> 36 & 0xFFF < scenario.moved * 0x1000
            towns = self._profiles[(traits >> 48) % self._states if moved else index]
            profiles = towns[town % len(towns)]
        post = Post("", 0.0, str(author), text, "en", profiles[style % len(profiles)])
        tagged = chance()
        if tagged < scenario.gps + scenario.places:
            name, x, y = home.towns[town % len(home.towns)]
            post.place, post.place_country = f"{name}, {home.short}", home.country
            west, south, width = x - _TOWN_RADIUS, y - _TOWN_RADIUS, 2 * _TOWN_RADIUS
            post.place_box = (
                round(west, 3),
                round(south, 3),
                round(west + width, 3),
                round(south + width, 3),
            )
            if tagged < scenario.gps:
                post.point = (round(west + width * chance(), 5), round(south + width * chance(), 5))
        return Draft(post, home, topic)


@dataclass(frozen=True)
class SimulatedSource:
    """Plays a scenario's history at once, then each further hour in `seconds_per_hour`.

    The stream's clock is its own, so the source never reports having caught up.
    """

    scenario: Scenario
    seconds_per_hour: float
    name: str = "simulated"
    can_wait: bool = True
    keyword_filtered: bool = False

    def read(self, position: Any, stop: Event) -> Iterator[Batch]:
        # The position keeps the first run's start, so that a restart carries on the same story.
        start, reached = position or (self.scenario.start, self.scenario.start)
        scenario = replace(self.scenario, start=start)
        records_per_post = 1 / (1 - scenario.reposts - scenario.deletes)
        for hour, drafts in Simulator(scenario).hours((reached - start) // HOUR * HOUR):
            paced = hour >= start + scenario.history
            slices = min(max(round(2 * self.seconds_per_hour), 1), HOUR) if paced else 1
            for part in range(1, slices + 1):
                end = hour + HOUR * part // slices
                if end <= reached:
                    continue
                began = time.monotonic()
                posts = [draft.post for draft in drafts if reached <= draft.post.time < end]
                reached = end
                yield Batch(
                    posts,
                    reposts=round(len(posts) * records_per_post * scenario.reposts),
                    notices=round(len(posts) * records_per_post * scenario.deletes),
                    format="simulated posts",
                    progress=Progress(position=[start, reached]),
                )
                if stop.wait(began + self.seconds_per_hour / slices - time.monotonic() if paced else 0):
                    return
