"""Messages before they are decoded, which is how `relay` wants them."""

from abc import ABC, abstractmethod
from collections.abc import Generator, Iterator
from contextlib import closing
from threading import Event
from typing import Any

from msgspec import Struct

from socioscope.connectors.decoder import Decoder
from socioscope.models.records import Batch, Progress


class Delivery(Struct):
    """Consecutive messages of one lane, as they came."""

    messages: list[bytes]
    progress: Progress
    notices: int = 0  # messages with no content, such as tombstones
    filtered: int = 0  # messages meant for another reader

    def decode(self, decoder: Decoder) -> Batch:
        batch = decoder.decode(self.messages)
        batch.notices += self.notices
        batch.filtered += self.filtered
        batch.progress = self.progress
        return batch


class RawSource(ABC):
    @abstractmethod
    def deliveries(self, position: Any, stop: Event) -> Generator[Delivery, None, None]:
        """As `Source.read`, without the decoding."""

    def messages(self, position: Any, stop: Event) -> Iterator[tuple[list[bytes], Progress]]:
        """The records as JSON messages, for a relay."""
        with closing(self.deliveries(position, stop)) as deliveries:
            for delivery in deliveries:
                yield delivery.messages, delivery.progress
