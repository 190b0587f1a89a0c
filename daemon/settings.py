"""Every setting, once. Each is a key of the TOML file, a SOCIOSCOPE_ variable and an option."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    SecretStr,
    model_validator,
)

from socioscope.connectors.access import BlueskySettings, KafkaSettings, MastodonSettings, XSettings
from socioscope.connectors.source import Field as Column
from socioscope.connectors.source import ReadOptions
from socioscope.connectors.times import DateOrder
from socioscope.daemon.subscribers import Subscribers
from socioscope.models.section import Duration, Name, Section, Words
from socioscope.models.windows import DAY, HOUR, MINUTE, MONTH, WEEK, format_duration

DEFAULT_SIGNAL = "health"


def _aligned(seconds: int) -> int:
    if not 10 <= seconds <= WEEK or (DAY % seconds and seconds % DAY):
        raise ValueError("a window runs from 10s to 7d, and either divides a day or is whole days")
    return seconds


def _pairs(value: Any) -> Any:
    """Take NAME=VALUE strings as well as a table."""
    if not isinstance(value, list | tuple):
        return value
    if wrong := [item for item in value if "=" not in str(item)]:
        raise ValueError(f"{wrong[0]!r} should read NAME=VALUE")
    pairs = [str(item).split("=", 1) for item in value]
    table = {name.strip(): text.strip() for name, text in pairs}
    if len(table) < len(pairs):
        raise ValueError("a name is given twice")
    return table


def _address(text: str) -> str:
    host, _, port = text.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 65536):
        raise ValueError(f"{text!r} should read HOST:PORT")
    return text


class SignalSettings(Section):
    keywords: Words = []
    exclude: Words = []
    languages: Words = []
    model: Path | None = None


class AilmentSettings(Section):
    anchors: Words = Field(min_length=1)
    symptoms: Words = []
    treatments: Words = []


class Settings(Section):
    state: Path = Field(Path("socioscope-state"), description="The folder that holds the store.")
    window: Annotated[Duration, AfterValidator(_aligned)] | None = Field(
        None, description="From 10s to 7d. Live it is 1h; a replay picks 1h, 1d or 7d."
    )
    horizon: int = Field(168, ge=1, le=10_000, description="The windows that each map refit covers.")
    mix_window: Duration | None = Field(
        None, description="The step of ailment mixes, up to 1mo. A day or the window, whichever is longer."
    )
    lateness: Duration = Field("2m", description="How long a window waits for stragglers.")  # type: ignore[assignment]
    grace: Duration = Field("6h", description="How long a late post still amends counts and maps.")  # type: ignore[assignment]
    down_after: Duration = Field("1m", description="How long a source may be down before it is an outage.")  # type: ignore[assignment]
    regions: str = Field(
        "us-states", description="us-states, us-counties, countries, admin1:GB or a GeoJSON file."
    )
    text_places: Literal["auto", "on", "off"] = Field(
        "auto", description="Locate by places named in the text; auto does where a source has no location."
    )
    watch: Annotated[dict[Name, Annotated[Words, Field(min_length=1)]], BeforeValidator(_pairs)] = Field(
        {}, description="Add a keyword signal: NAME=word,prefix*,two words. Repeatable."
    )
    signals: dict[Name, SignalSettings] = {}
    count: Literal["authors", "posts"] = Field("authors", description="The unit that is counted.")
    exposure: Literal["auto", "authors", "population"] = Field(
        "auto",
        description="The signals' denominator; auto takes population for a stream collected by keyword.",
    )
    ailment_signal: Name = Field(DEFAULT_SIGNAL, description="The signal whose ailments are modelled.")
    ailments: dict[Name, AilmentSettings] = {}
    distance: Literal["bhattacharyya", "cosine"] = Field(
        "bhattacharyya", description="The distance between ailment mixes."
    )
    false_alarm_every: Annotated[Duration, Field(ge=MINUTE)] = Field(  # type: ignore[assignment]
        "30d", description="The false-alarm budget of the whole deployment."
    )
    column: Annotated[dict[Column, str], BeforeValidator(_pairs)] = Field(
        {}, description="FIELD=HEADER, or a path into JSON such as text=payload.body. Repeatable."
    )
    encoding: str | None = Field(None, description="The files' character encoding, if it is guessed wrongly.")
    date_order: DateOrder | None = Field(None, description="How to read a date like 02/03/2020.")
    listen: Annotated[str, AfterValidator(_address)] = Field(
        "127.0.0.1:8750", description="Where to serve the page, the API and the metrics."
    )
    token: SecretStr | None = None
    subscribers: Subscribers = []
    page_url: Annotated[str, Field(pattern=r"^https?://[^\s@?#]+$")] | None = None  # for links in alerts
    role: Literal["all", "count", "analyze"] = Field(
        "all", description="The part to play when scaled out on Kafka."
    )
    tallies: str | None = Field(
        None, description="The topic between the roles. The source's, with -tallies added."
    )
    hash_key: Annotated[SecretStr, Field(min_length=16)] | None = None
    kafka: KafkaSettings = KafkaSettings()
    bluesky: BlueskySettings = BlueskySettings()
    x: XSettings = XSettings()
    mastodon: MastodonSettings = MastodonSettings()
    log_level: Literal["debug", "info", "warning", "error"] = Field("info", description="How much to log.")
    keep_texts: Duration = Field("7d", description="How long posts' texts are kept after they are read.")  # type: ignore[assignment]
    keep_results: Duration = Field("400d", description="How far back a live run keeps results.")  # type: ignore[assignment]

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if twice := self.watch.keys() & self.signals.keys():
            raise ValueError(f"the signal {min(twice)!r} is defined by both watch and signals")
        self.mix_seconds(self.window or HOUR)
        return self

    @property
    def read_options(self) -> ReadOptions:
        return ReadOptions(self.column, self.encoding, self.date_order)

    def mix_seconds(self, window: int) -> int:
        """The mix window that goes with the window in use."""
        mix = self.mix_window or max(DAY, window)
        if mix > MONTH or (mix != MONTH and mix % window):
            raise ValueError(
                f"mix_window ({format_duration(mix)}) must be a multiple of the window "
                f"({format_duration(window)}), up to 1mo"
            )
        return mix
