"""Starting the daemon with its services, for `run` and `demo`."""

from collections.abc import Callable, Sequence
from functools import partial

import structlog

from socioscope.daemon.configuration import Configuration
from socioscope.daemon.delivery import Delivery
from socioscope.daemon.editions import configure_signals
from socioscope.daemon.feeds import Feed
from socioscope.daemon.identity import create_context
from socioscope.daemon.logs import configure_logs
from socioscope.daemon.metrics import registry
from socioscope.daemon.ownership import owning
from socioscope.daemon.runtime import Daemon
from socioscope.daemon.settings import Settings
from socioscope.daemon.signals import define_signals
from socioscope.daemon.stage import Context
from socioscope.daemon.web_access import Access
from socioscope.daemon.web_app import web_app
from socioscope.daemon.web_server import listen, serve
from socioscope.models.schedule import Schedule
from socioscope.models.windows import HOUR, format_duration


def launch(
    configuration: Configuration,
    settings: Settings,
    open_feeds: Callable[[Context, Schedule], Sequence[Feed]],
    *,
    simulated: bool = False,
    notify: bool = True,
) -> None:
    configure_logs(settings.log_level)
    signals = define_signals(settings)
    with owning(settings.state), listen(settings.listen) as listener:
        context = create_context(settings, settings.window or HOUR, simulated=simulated)
        feeds = open_feeds(context, configure_signals(context, signals))
        daemon = Daemon(configuration, context, feeds)
        delivery = Delivery(daemon, context, notify=notify)
        structlog.get_logger().info(
            "started",
            sources=[feed.name for feed in feeds],
            window=format_duration(context.grid.seconds),
            state=str(settings.state),
            page="http://{}:{}/".format(*listener.getsockname()),
        )
        metrics = registry(daemon.readings, delivery.readings)
        app = web_app(context, Access.of(listener, settings.token), daemon.supervisor, metrics, live=True)
        daemon.run({"web": partial(serve, app, listener, daemon.supervisor), "deliver": delivery.run})
