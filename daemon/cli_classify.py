"""`socioscope classify`: the signals and the ailment of each line of text."""

import json
from collections import defaultdict
from contextlib import nullcontext
from io import BufferedReader
from typing import Any

import click

from socioscope.connectors.streams import arriving_lines
from socioscope.connectors.values import unescape
from socioscope.daemon.ailments import ailment_model
from socioscope.daemon.configuration import Configuration, with_configuration
from socioscope.daemon.signals import define_signals
from socioscope.daemon.store import FILE_NAME, Store
from socioscope.models.signals import Matcher


@click.command()
@click.argument("file", type=click.File("rb"), default="-")
@with_configuration("watch", "state", "ailment_signal", "encoding")
def command(configuration: Configuration, file: BufferedReader) -> None:
    """Read a text a line, from FILE or standard input, and write a JSON object a line.

    For example {"matches": ["health"], "ailment": "flu"}. Every signal reads every line, whatever its
    languages. If --state holds results, ailments are told apart with what was learned there.
    """
    settings = configuration.load()
    matcher = Matcher(define_signals(settings))
    stored = "state" in configuration.options or (settings.state / FILE_NAME).exists()
    with Store(settings.state) if stored else nullcontext() as store:
        model = ailment_model(settings, store)
    for lines in arriving_lines(file, settings.encoding):
        texts = list(map(unescape, lines))
        answers: defaultdict[int, dict[str, Any]] = defaultdict(_unmatched)
        for signal, (_, matched) in zip(
            matcher.signals, matcher.match(texts, [""] * len(texts)), strict=True
        ):
            for index in matched:
                answers[index]["matches"].append(signal.name)
            if signal.name == settings.ailment_signal and len(matched):
                for index, ailment in zip(matched, model.infer([texts[i] for i in matched]), strict=True):
                    answers[index]["ailment"] = model.names[ailment] if ailment >= 0 else None
        printed = [json.dumps(_unmatched())] * len(texts)
        for index, answer in answers.items():
            printed[index] = json.dumps(answer)
        click.echo("\n".join(printed))


def _unmatched() -> dict[str, Any]:
    return {"matches": [], "ailment": None}
