"""The contract between the analysis loop and its stages."""

from dataclasses import dataclass, field
from typing import Protocol

from socioscope.daemon.results import Counts, Result
from socioscope.daemon.settings import Settings
from socioscope.daemon.store import Store
from socioscope.models.alerts import Finding
from socioscope.models.arrays import Floats
from socioscope.models.records import Sample
from socioscope.models.regions import Regions
from socioscope.models.windows import Grid


@dataclass(frozen=True)
class Context:
    """What a stage is built from. The store's connection belongs to the stage's thread."""

    settings: Settings
    regions: Regions
    grid: Grid
    mix_grid: Grid
    store: Store


@dataclass
class SignalWindow:
    """One signal in one closed window."""

    counts: Counts
    voices: Floats  # by bin: the count, with copies of one text counted once
    samples: list[Sample]  # by id, without copies or erased posts; empty for ready-made counts
    # The signal's definition or its sources changed here, so its level must be learned again.
    redefined: bool = False
    # A model swap is expected to multiply the signal by this from here on.
    rescaled: float = 1.0
    parent: str = ""  # for an ailment, the signal that it is part of


@dataclass
class AilmentWindow:
    """Which ailments one closed window's posts were about."""

    names: list[str]  # stable: a retrained model keeps each ailment's position
    posts: Floats  # ailments by bins
    # Set where the model was swapped: row i spreads the old model's ailment i over the new model's.
    relabelling: Floats | None = None


@dataclass
class ClosedWindow:
    """A window on its way through the stages, each of which adds to it."""

    start: int
    end: int
    signals: dict[str, SignalWindow]  # empty where the window is missing
    ailments: AilmentWindow | None = None
    findings: list[Finding] = field(default_factory=list)
    results: list[tuple[str, int, Result]] = field(default_factory=list)  # signal, window, record
    last: bool = False  # the input has ended, so a mix window under way is reported as it stands


class Stage(Protocol):
    """One step of analysis. It restores itself from the store when it is built from a Context."""

    def step(self, window: ClosedWindow) -> None:
        """Take in the next window. Starts only rise, but a long gap's windows are left out.

        It may read the store and must not write to it. The same windows give the same results,
        whatever the clock says and wherever the process was restarted.
        """

    def save(self) -> None:
        """Write the state reached, inside the transaction that the loop holds open.

        While catching up, many steps come between two saves.
        """
