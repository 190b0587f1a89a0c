"""Starting one role of a deployment that is scaled out on Kafka."""

import signal
from collections.abc import Sequence
from functools import partial
from threading import Event

import structlog

from socioscope.connectors.kafka_clients import Topic
from socioscope.connectors.kafka_source import KafkaSource
from socioscope.daemon.configuration import Configuration
from socioscope.daemon.editions import configure_signals, read_schedule, versions
from socioscope.daemon.feeds import Feed, patience
from socioscope.daemon.identity import hash_key
from socioscope.daemon.intake import read_frontier
from socioscope.daemon.launch import launch
from socioscope.daemon.logs import configure_logs
from socioscope.daemon.metrics import registry
from socioscope.daemon.settings import Settings
from socioscope.daemon.signals import define_signals
from socioscope.daemon.stage import Context
from socioscope.daemon.store import FOREVER
from socioscope.daemon.supervisor import Supervisor
from socioscope.daemon.tally_feed import TallyFeed
from socioscope.daemon.tally_topic import TallyTopic
from socioscope.daemon.web_server import listen, operations_app, serve
from socioscope.daemon.worker import Worker
from socioscope.models.counter import Counter, Rules
from socioscope.models.errors import UserError
from socioscope.models.regions import load_regions
from socioscope.models.schedule import Edition, Schedule
from socioscope.models.windows import HOUR


def run_role(configuration: Configuration, settings: Settings, sources: Sequence[str]) -> None:
    if len(sources) != 1 or not sources[0].startswith("kafka://"):
        raise UserError("a role takes one source, a Kafka topic: `socioscope relay` copies others into it")
    if not (key := hash_key(settings)):
        raise UserError(
            "the roles must share a secret: set SOCIOSCOPE_HASH_KEY to 16 or more random characters"
        )
    configure_logs(settings.log_level)
    posts = Topic.parse(sources[0])
    tallies = Topic.parse(settings.tallies or f"{posts.url}-tallies")
    if tallies.name == posts.name:
        raise UserError("--tallies must be another topic than the posts'")
    rules = Rules(settings.window or HOUR, settings.count, key, settings.text_places)
    topic = TallyTopic(tallies, settings, rules, load_regions(settings.regions))
    if settings.role == "count":
        _count(settings, posts, topic, rules)
    else:
        launch(configuration, settings, partial(_tally_feed, posts, topic))


def _tally_feed(posts: Topic, topic: TallyTopic, context: Context, _: Schedule) -> list[Feed]:
    if not read_frontier(context.store).sources and (published := topic.join(Event())):
        # A store that is being rebuilt takes up what the workers counted with, labels' lessons included.
        for edition in published.editions:
            edition.labels = 0
        context.store.put("schedule", published)
        configure_signals(context, define_signals(context.settings))
    return [TallyFeed(posts.url, topic, context.store, read_schedule(context.store))]


def _count(settings: Settings, posts: Topic, topic: TallyTopic, rules: Rules) -> None:
    supervisor = Supervisor()
    supervisor.stop_on_signals()
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # its signals come from the analyser
    with listen(settings.listen) as listener:
        workers: list[Worker] = []
        app = operations_app(supervisor, registry(lambda: [row for it in workers for row in it.readings()]))
        supervisor.start("web", partial(serve, app, listener, supervisor))  # alive while it waits for brokers
        schedule = topic.join(supervisor.stop)
        if supervisor.stop.is_set():
            return
        if not schedule:
            signals = define_signals(settings)
            topic.publish(
                schedule := Schedule([Edition(-FOREVER, signals, versions(signals))]), supervisor.stop
            )
        source = KafkaSource(posts, settings.kafka, settings.read_options, shared=True)
        counter = Counter(rules, load_regions(settings.regions), schedule)
        worker = Worker(source, topic, counter, patience(settings, rules.window), supervisor)
        workers.append(worker)
        structlog.get_logger().info("started", role="count", source=posts.url, tallies=topic.topic.url)
        supervisor.start("count", worker.count)
        supervisor.start("signals", worker.follow_signals)
        supervisor.wait()
