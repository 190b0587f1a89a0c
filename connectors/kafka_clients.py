"""Kafka clients with the configured TLS and SASL, and failures in words that a person can act on."""

import itertools
import logging
import re
import ssl
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any, Self

from kafka import KafkaAdminClient, KafkaConsumer, KafkaProducer, errors
from kafka.net.compat import KafkaNetClient

from socioscope.connectors.access import KafkaSettings
from socioscope.models.errors import UserError

TIMEOUT_MS = 5_000
_SERVER = r"(?:[\w.-]+|\[[0-9a-fA-F:]+\])(?::\d{1,5})?"
_URL = re.compile(rf"kafka://({_SERVER}(?:,{_SERVER})*)/([A-Za-z0-9._-]{{1,249}})/?")
_client_numbers = itertools.count(1)


class Unavailable(Exception):
    """The topic cannot be used for now, and a later attempt may do better."""


@dataclass(frozen=True)
class Topic:
    servers: tuple[str, ...]
    name: str

    @classmethod
    def parse(cls, url: str) -> Self:
        match = _URL.fullmatch(url)
        if not match or not match[2].strip("."):
            raise UserError(
                "a topic reads kafka://HOST:PORT[,HOST:PORT]/TOPIC; "
                "a username and password go in the kafka table of the configuration"
            )
        return cls(tuple(match[1].split(",")), match[2])

    @property
    def url(self) -> str:
        return f"kafka://{','.join(self.servers)}/{self.name}"


def open_consumer(topic: Topic, settings: KafkaSettings, **options: Any) -> tuple[Any, Any]:
    """A consumer that neither commits nor skips by itself, and its view of the cluster."""
    # kafka-python copies each fetch through several buffers of megabytes, which glibc would map and
    # fault in afresh every time. Once a block this large has been freed, it reuses the heap instead.
    bytes(31 << 20)
    consumer, cluster = _connect(
        KafkaConsumer,
        topic,
        settings,
        enable_auto_commit=False,
        auto_offset_reset="none",
        isolation_level="read_committed",
        fetch_min_bytes=1 << 16,
        fetch_max_wait_ms=250,
        fetch_max_bytes=16 << 20,
        max_partition_fetch_bytes=4 << 20,  # counting has a cost for each batch
        max_poll_records=2_000,
        metrics_enabled=False,
        max_poll_interval_ms=3_600_000,
        session_timeout_ms=15_000,  # how long the partitions of a killed worker wait
        **options,
    )
    # A mistyped topic must not be created. The consumer takes this option too, but does not pass it on.
    cluster.config["allow_auto_create_topics"] = False
    return consumer, cluster


def open_producer(topic: Topic, settings: KafkaSettings, **options: Any) -> Any:
    """An idempotent producer that waits for every in-sync replica."""
    codec = None if settings.compression == "none" else settings.compression
    options = {"compression_type": codec, "batch_size": 1 << 18, "linger_ms": 20, **options}
    return _connect(KafkaProducer, topic, settings, metrics_enabled=False, **options)[0]


def create_topic(topic: Topic, settings: KafkaSettings, configs: dict[str, str]) -> None:
    """With one partition, unless it exists or this account must leave that to an administrator."""
    admin, _ = _connect(KafkaAdminClient, topic, settings)
    with closing(admin), suppress(errors.TopicAlreadyExistsError, errors.AuthorizationError):
        admin.create_topics({topic.name: {"num_partitions": 1, "configs": configs}})


def raise_if_refused(error: BaseException, topic: Topic, settings: KafkaSettings) -> None:
    """Turn an error that no retry can mend into a UserError."""
    if isinstance(error, errors.SaslAuthenticationFailedError):
        problem = "the broker rejected kafka.username and kafka.password"
    elif isinstance(error, errors.UnsupportedSaslMechanismError):
        problem = f"the broker does not offer {settings.mechanism}; set kafka.mechanism"
    elif isinstance(error, errors.IllegalSaslStateError):
        problem = "this port takes no password; remove kafka.username or use the broker's SASL port"
    elif isinstance(error, errors.GroupAuthorizationFailedError):
        problem = f"this account may not use the group {settings.group!r}; set kafka.group"
    elif isinstance(error, errors.AuthorizationError):
        problem = "this account is not authorised for the topic"
    elif "CERTIFICATE_VERIFY_FAILED" in str(error):
        problem = f"the broker's certificate is not trusted; check kafka.ca_file and the host name ({error})"
    else:
        return
    raise UserError(f"{topic.url}: {problem}") from None


class _Causes(logging.Handler):
    """Collects why a client could not connect: kafka-python only logs that, and raises a timeout."""

    def __init__(self, client_id: str) -> None:
        super().__init__(logging.WARNING)
        self._thread = f"kafka-io-{client_id}"
        self.errors: list[Exception] = []

    def emit(self, record: logging.LogRecord) -> None:
        if record.threadName == self._thread:
            self.errors += [cause for cause in record.args or () if isinstance(cause, Exception)]


def _connect(kind: Any, topic: Topic, settings: KafkaSettings, **options: Any) -> tuple[Any, Any]:
    networks = []

    def network(**config: Any) -> Any:
        networks.append(KafkaNetClient(**config))
        return networks[0]

    client_id = f"socioscope-{next(_client_numbers)}"
    causes = _Causes(client_id)
    logging.getLogger("kafka").addHandler(causes)
    try:
        client = kind(
            bootstrap_servers=list(topic.servers),
            client_id=client_id,
            kafka_client=network,
            bootstrap_timeout_ms=TIMEOUT_MS,
            reconnect_backoff_max_ms=2_000,
            metadata_max_age_ms=5_000,
            **_security(settings),
            **options,
        )
    except errors.KafkaError as error:
        # A constructor that fails leaves its network thread running.
        for started in networks:
            started.close()
        for cause in (error, *causes.errors):
            raise_if_refused(cause, topic, settings)
        mode = "with" if settings.encrypted else "without"
        first = (*causes.errors, error)[0]
        raise Unavailable(f"no broker answers {mode} TLS at {','.join(topic.servers)} ({first})") from None
    finally:
        logging.getLogger("kafka").removeHandler(causes)
    return client, networks[0].cluster


def _security(settings: KafkaSettings) -> dict[str, Any]:
    transport = "SSL" if settings.encrypted else "PLAINTEXT"
    options = {"security_protocol": transport, "ssl_context": _tls(settings) if settings.encrypted else None}
    if settings.password is None:
        return options
    return options | {
        "security_protocol": f"SASL_{transport}",
        "sasl_mechanism": settings.mechanism,
        "sasl_plain_username": settings.username,
        "sasl_plain_password": settings.password.get_secret_value(),
    }


def _tls(settings: KafkaSettings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ca_file)
        if settings.cert_file:
            # Given no password at all, OpenSSL would ask for one on the terminal.
            password = settings.key_password.get_secret_value() if settings.key_password else ""
            context.load_cert_chain(settings.cert_file, settings.key_file, password)
    except OSError as error:
        raise UserError(
            f"kafka.ca_file, cert_file and key_file must be PEM, and key_password must fit the key ({error})"
        ) from None
    return context
