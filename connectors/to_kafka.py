"""CloudEvents as the values of a Kafka topic."""

from threading import Event

from socioscope.connectors.access import KafkaSettings
from socioscope.connectors.destination import Destination, Failed, Message, Refused
from socioscope.connectors.kafka_clients import Topic
from socioscope.connectors.kafka_writer import TopicWriter
from socioscope.models.errors import UserError


class KafkaTopic(Destination):
    is_record = True

    def __init__(self, url: str, settings: KafkaSettings) -> None:
        self._topic = Topic.parse(url)
        self._writer = TopicWriter(self._topic, settings)
        self._once = Event()  # a writer that is told to stop makes one attempt
        self._once.set()

    def send(self, message: Message) -> None:
        too_large = self._writer.too_large
        try:
            written = self._writer.write([message.cloud_event()], self._once)
        except UserError as error:
            self.close()
            raise Failed(str(error).removeprefix(f"{self._topic.url}: ")) from None
        if not written:
            raise Failed("the brokers do not answer, or the topic does not exist")
        if self._writer.too_large > too_large:
            raise Refused("the message is larger than the topic allows")

    def close(self) -> None:
        self._writer.close()
