"""A real, single-node Apache Kafka on free loopback ports, for tests and benchmarks."""

import base64
import hashlib
import os
import socket
import subprocess
import uuid
from contextlib import closing
from pathlib import Path

import pytest
from filelock import FileLock

from tests.support import eventually, free_port, program, unavailable

POM = Path(__file__).with_suffix(".pom.xml")
USERNAME, PASSWORD = "reader", "correct-horse"

PROPERTIES = """
process.roles=broker,controller
node.id=1
controller.quorum.voters=1@127.0.0.1:{controller}
controller.listener.names=CONTROLLER
inter.broker.listener.name=PLAINTEXT
listeners=CONTROLLER://127.0.0.1:{controller},{listeners}
advertised.listeners={listeners}
listener.security.protocol.map=CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SSL:SSL,SASL_SSL:SASL_SSL
log.dirs={folder}/data
offsets.topic.replication.factor=1
offsets.topic.num.partitions=1
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
transaction.state.log.num.partitions=1
group.initial.rebalance.delay.ms=0
log.cleaner.dedupe.buffer.size=4194304
broker.heartbeat.interval.ms=500
broker.session.timeout.ms=4000
ssl.keystore.type=PEM
ssl.keystore.location={folder}/identity.pem
ssl.truststore.type=PEM
ssl.truststore.location={folder}/certificate.pem
listener.name.ssl.ssl.client.auth=required
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config={security}.plain.PlainLoginModule required \
    user_{user}="{password}";
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config={security}.scram.ScramLoginModule required;
"""


def _jars() -> Path:
    """Fetch the broker's jars through Maven, once for each version of the POM."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "socioscope"
    jars = cache / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    cache.mkdir(parents=True, exist_ok=True)
    with FileLock(cache / "kafka.lock"):
        if not jars.exists():
            partial = jars.with_suffix(".partial")
            goal = ["dependency:copy-dependencies", "-DincludeScope=runtime", f"-DoutputDirectory={partial}"]
            done = subprocess.run(
                [program("mvn"), "-q", "-B", "-f", POM, *goal], capture_output=True, text=True
            )
            if done.returncode:
                unavailable(f"Maven could not fetch Kafka:\n{done.stdout[-1000:]}")
            partial.rename(jars)
    return jars


class Broker:
    """Listens in the clear at `address`, for client certificates at `tls_address` and for passwords at
    `sasl_address`. One self-signed `certificate`, with its `key`, serves both ends.
    """

    def __init__(self, folder: Path):
        self.folder = folder
        self.address, self.tls_address, self.sasl_address = (f"127.0.0.1:{free_port()}" for _ in range(3))
        self.certificate, self.key = folder / "certificate.pem", folder / "key.pem"
        self._properties = folder / "server.properties"
        self._process = None
        self._java = [
            *(program("java"), "-Xmx384m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData"),
            *("-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", f"{_jars()}/*"),
        ]

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def start(self):
        """Start, or start again on the same ports and data, and wait until requests are answered."""
        if not self._properties.exists():
            self._prepare()
        with (self.folder / "broker.log").open("ab") as log:
            command = [*self._java, "kafka.Kafka", self._properties]
            self._process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.folder)
        try:
            eventually(self._listening, 300)
            self.admin().close()
        except BaseException:
            self.kill()
            raise

    def stop(self):
        self._process.terminate()
        self._process.wait()

    def kill(self):
        self._process.kill()
        self._process.wait()

    def admin(self):
        from kafka import KafkaAdminClient

        return KafkaAdminClient(bootstrap_servers=self.address, bootstrap_timeout_ms=120_000)

    def create_topic(self, name=None, partitions=1, **configs) -> str:
        """Return the name, a fresh one unless given. Configs are spelled like retention_ms."""
        name = name or f"topic-{uuid.uuid4().hex[:8]}"
        configs = {key.replace("_", "."): str(value) for key, value in configs.items()}
        with closing(self.admin()) as admin:
            admin.create_topics({name: {"num_partitions": partitions, "configs": configs}})
            admin.wait_for_topics([name], 60_000)
        return name

    def url(self, topic) -> str:
        return f"kafka://{self.address}/{topic}"

    def produce(self, topic, values, partition=None, **options):
        """Send values in order, dealt over the partitions unless one is named."""
        from kafka import KafkaProducer

        options = {"batch_size": 1 << 18, "linger_ms": 50, **options}
        with closing(KafkaProducer(bootstrap_servers=self.address, **options)) as producer:
            partitions = sorted(producer.partitions_for(topic)) if partition is None else [partition]
            sent = [
                producer.send(
                    topic, value, key=None if value else b"key", partition=partitions[n % len(partitions)]
                )
                for n, value in enumerate(values)
            ]
            producer.flush()
            for future in sent:
                future.get()

    def _prepare(self):
        self.folder.mkdir(parents=True, exist_ok=True)
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=broker"
        files = ["-keyout", self.key, "-out", self.certificate]
        _run(program("openssl"), *request.split(), "-addext", "subjectAltName=IP:127.0.0.1", *files)
        (self.folder / "identity.pem").write_text(self.key.read_text() + self.certificate.read_text())
        self._properties.write_text(
            PROPERTIES.format(
                controller=free_port(),
                listeners=f"PLAINTEXT://{self.address},SSL://{self.tls_address},SASL_SSL://{self.sasl_address}",
                folder=self.folder,
                security="org.apache.kafka.common.security",
                user=USERNAME,
                password=PASSWORD,
            )
        )
        cluster = base64.urlsafe_b64encode(b"socioscope-tests").decode().rstrip("=")
        scram = f"SCRAM-SHA-512=[name={USERNAME},password={PASSWORD}]"
        _run(
            *self._java,
            "kafka.tools.StorageTool",
            "format",
            "-t",
            cluster,
            "-c",
            self._properties,
            "-S",
            scram,
        )

    def _listening(self):
        assert self._process.poll() is None, (self.folder / "broker.log").read_text()[-3000:]
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", int(self.address.rpartition(":")[2]))) == 0


def _run(*command):
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    with Broker(tmp_path_factory.mktemp("kafka")) as running:
        yield running
