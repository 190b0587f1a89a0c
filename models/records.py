"""What sources hand to counting: posts, ready-made counts and the account of everything else."""

from typing import Any

from msgspec import Struct, field


class Post(Struct, gc=False):
    """An original post. Reposts never become one."""

    id: str  # empty where absent or mangled; edits of a post share the first version's id
    time: float  # epoch seconds
    author: str  # empty where absent or mangled
    text: str  # whole, with HTML entities resolved
    lang: str = ""  # lower-case primary tag such as "en"; empty where unknown
    profile: str = ""  # the author's free-text location
    point: tuple[float, float] | None = None  # longitude, latitude
    place: str = ""  # the name of a tagged place, such as "Austin, TX"
    place_country: str = ""  # ISO 3166-1 alpha-2
    place_box: tuple[float, float, float, float] | None = None  # west, south, east, north
    has_location_fields: bool = True  # false for formats that can only name a place in the text


class Count(Struct, gc=False):
    """One row of ready-made counts."""

    time: float
    count: float
    total: float | None = None
    signal: str = "count"
    region: str = ""  # as written: a code, a name, "elsewhere", "all" or empty
    kind: str = ""  # a detector kind, or empty
    by_population: bool = False  # an export says that its total is no denominator


class Reject(Struct):
    """A record that could not be used."""

    reason: str  # one of a few fixed phrases, since it labels a metric
    sample: str  # the record's shape, short and with its content masked


class Progress(Struct):
    """What a source knows about its own completeness, beside the records that it read."""

    lane: str = ""  # the ordered part of the source, such as a partition, that the records came from
    lanes: tuple[str, ...] = ("",)  # every lane that the reader holds now
    caught_up: tuple[str, ...] = ()  # the lanes that report having nothing more for now
    down: str = ""  # why the source is unreachable or stalled; empty while it is well
    gaps: tuple[tuple[float, float], ...] = ()  # stretches of event time that were lost for good
    position: Any = None  # JSON-like; reading again from it skips all that came up to here
    bytes_read: int = 0  # of a file as stored, since the previous batch


class Batch(Struct):
    """Consecutive records of one lane. Every record read is in exactly one field."""

    posts: list[Post] = []
    counts: list[Count] = []
    reposts: int = 0
    notices: int = 0  # deletes, limits, in-band errors and other protocol messages
    filtered: int = 0  # valid, but not a post: likes, follows
    rejects: list[Reject] = []
    deleted: list[str] = []  # ids of posts to erase; their records are among the notices
    departed: list[str] = []  # authors who deleted their accounts, likewise
    format: str = ""  # what was recognised, for people: "twarc CSV (time=created_at, text=text)"
    dates_only: bool = False  # the times have no time of day
    progress: Progress = field(default_factory=Progress)


class Sample(Struct, gc=False):
    """A stored matching post: at most one for each window, signal, bin and author."""

    id: int  # a hash of the post, the same in every deployment
    time: float
    bin: int
    text: str  # mentions masked
    weight: float = 1.0  # how many authors it stands for, above 1 where its bin was over the cap
