"""The `socioscope` command. Each subcommand is `command` in its own cli_NAME module, loaded on use."""

import atexit
import gc
import os
from importlib import import_module
from typing import Any

import click

from socioscope.models.errors import UserError

# sysexits' EX_CONFIG: a supervisor should not restart on it.
EXIT_NEEDS_A_PERSON = 78

COMMANDS = {
    "demo": "Run the daemon on a simulated stream with planted outbreaks.",
    "run": "Watch live sources, serve the page and send alerts.",
    "replay": "Analyse files or folders of posts or counts.",
    "serve": "Serve the page and the API over stored results.",
    "export": "Write a table of results.",
    "check": "Validate the configuration, preview a source or send test alerts.",
    "locate": "Find the region of each profile string.",
    "classify": "Find the signals and the ailment of each text.",
    "train": "Train a signal's classifier from labelled texts.",
    "compare": "Set a signal beside official figures.",
    "evaluate": "Repeat the TM-ATAM experiment on an archive.",
    "simulate": "Write a simulated stream of tweets.",
    "relay": "Copy a source into a Kafka topic.",
    "backup": "Copy the store, even while the daemon runs.",
    "forget": "Erase the stored texts of an author or a post.",
}


def collect_seldom() -> None:
    """Posts and imports make many objects and few cycles, and a last collection only delays the exit."""
    gc.set_threshold(50_000, 5, 5)
    atexit.register(gc.freeze)


class _Refusal(click.ClickException):
    exit_code = EXIT_NEEDS_A_PERSON


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"socioscope.daemon.cli_{cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        collect_seldom()
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise _Refusal(str(error)) from None


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="socioscope")
def main() -> None:
    """Turn a stream of posts into maps, ailment trends and a few alerts worth reading."""
    # The matrices are small: more BLAS threads only spin, and their sums differ from run to run.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
