"""What a simulated stream holds: its rates, its shares and the events planted in it."""

from dataclasses import dataclass

from socioscope.models.errors import UserError
from socioscope.models.windows import DAY, HOUR

MOST_POSTS_PER_HOUR = 5_000_000  # an hour is built in memory


@dataclass(frozen=True)
class Outbreak:
    """Posts about one ailment are multiplied by `factor`. Times are seconds from the stream's start."""

    ailment: str
    regions: tuple[str, ...]
    start: int
    length: int
    factor: float
    every: int = 0  # it comes back at this interval, if any

    def covers(self, elapsed: int) -> bool:
        since = elapsed - self.start
        return since >= 0 and (since % self.every if self.every else since) < self.length


@dataclass(frozen=True)
class Transition:
    """This share of one ailment's posts becomes another's at each step. The rest stays."""

    source: str
    target: str
    weight: float


@dataclass(frozen=True)
class Scenario:
    """The defaults resemble a sample stream. The same scenario always gives the same records."""

    start: int = 1_704_067_200  # Monday 2024-01-01
    length: int | None = 7 * DAY  # None for a stream without end
    history: int = 0  # how much of it a live source delivers at once
    seed: int = 0
    posts_per_hour: float = 1000  # original posts by people, over a whole day and without outbreaks
    authors: int = 2_000_000
    regions: tuple[str, ...] = ()  # states, which are then all of one size; by default all, by population
    ailments: tuple[str, ...] = ()  # which are then equally common; by default all, unevenly
    # Shares of original posts.
    ill: float = 0.006
    mentions: float = 0.004  # health news and figures of speech
    abroad: float = 0.1
    gps: float = 0.003
    places: float = 0.02
    profiles: float = 0.55  # the author's profile names a real place
    moved: float = 0.05  # of those profiles, the ones that name the wrong state
    # Shares of all records.
    reposts: float = 0.4
    deletes: float = 0.1
    bots: int = 1  # accounts that post like the ill, in bursts
    campaigns_per_day: float = 0.2  # one text from many accounts in one state
    outbreaks: tuple[Outbreak, ...] = ()
    # With transitions, each state's mix takes a noisy step through their matrix at this interval.
    transitions: tuple[Transition, ...] = ()
    step: int = DAY
    steadiness: float = 30  # the Dirichlet concentration of a step

    def __post_init__(self) -> None:
        for name, total in (
            ("ill and mentions", self.ill + self.mentions),
            ("gps and places", self.gps + self.places),
        ):
            if total > 1:
                raise UserError(f"the shares of {name} add up to more than 1")
        if self.reposts + self.deletes > 0.95:
            raise UserError("the shares of reposts and deletes may add up to 0.95 at most")
        peak = self.posts_per_hour * max([1, *(self.ill * outbreak.factor for outbreak in self.outbreaks)])
        if not 0 < peak <= MOST_POSTS_PER_HOUR:
            raise UserError(f"the simulator writes from 1 to {MOST_POSTS_PER_HOUR:,} posts an hour")
        times = [time for outbreak in self.outbreaks for time in (outbreak.start, outbreak.length)]
        if any(time % HOUR for time in (self.start, self.length or 0, self.step, *times)):
            raise UserError("the simulator's start, length, step and outbreaks go by whole hours")


def demo_scenario(now: float) -> Scenario:
    """Four days of history that end in a flu outbreak around Texas, then other outbreaks for ever."""
    history, cycle = 4 * DAY, 9 * DAY
    return Scenario(
        start=int(now) // HOUR * HOUR - history,
        length=None,
        history=history,
        ill=0.2,
        mentions=0.03,
        abroad=0.05,
        gps=0.05,
        places=0.15,
        profiles=0.75,
        outbreaks=(
            Outbreak("flu", ("US-TX", "US-OK", "US-LA", "US-AR"), history - 10 * HOUR, 30 * HOUR, 8, cycle),
            Outbreak("stomach", ("US-NY", "US-NJ", "US-PA"), history + 36 * HOUR, DAY, 8, cycle),
            Outbreak("respiratory", ("US-CA", "US-OR", "US-NV"), history + 84 * HOUR, DAY, 12, cycle),
            Outbreak("allergies", ("US-FL", "US-GA", "US-AL"), history + 140 * HOUR, DAY, 8, cycle),
        ),
    )
