"""Structured logs on standard error: readable on a terminal, JSON lines anywhere else."""

import logging
import sys
from contextlib import suppress

import structlog


class _Log(structlog.WriteLogger):
    def msg(self, message: str) -> None:
        """A log on a full disk must not end the stage that waits for room."""
        with suppress(OSError):
            super().msg(message)

    debug = info = warning = error = critical = msg


def configure_logs(level: str) -> None:
    # Tracebacks are plain, since those that show local variables would show posts and secrets.
    terminal = sys.stderr.isatty()
    structlog.configure(
        processors=[
            structlog.processors.add_log_level,
            structlog.processors.TimeStamper("iso", utc=True),
            structlog.processors.format_exc_info,
            structlog.dev.ConsoleRenderer(exception_formatter=structlog.dev.plain_traceback)
            if terminal
            else structlog.processors.JSONRenderer(),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _Log(sys.stderr),
    )
    # Libraries log URLs, which can hold secrets. What matters in their failures is logged by our callers.
    logging.getLogger().addHandler(logging.NullHandler())
