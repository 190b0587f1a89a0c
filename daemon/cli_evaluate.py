"""`socioscope evaluate`: the TM-ATAM paper's experiment, as a table and a figure."""

from collections.abc import Iterator
from pathlib import Path
from typing import IO

import click
import numpy as np

from socioscope.daemon.configuration import READING, Configuration, with_configuration
from socioscope.daemon.evaluation import MODELS, Evaluation, evaluate
from socioscope.daemon.evaluation_figure import draw
from socioscope.models.windows import DAY, format_duration, format_time


@click.command()
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="PATH...")
@click.option(
    "--figure",
    type=click.File("w", encoding="utf-8", lazy=True),
    default="socioscope-evaluation.svg",
    show_default=True,
    help="Where to write the figure.",
)
@click.option("--every-post", is_flag=True, help="Model every post, as for an archive collected by keyword.")
@with_configuration("regions", "text_places", "watch", "ailment_signal", "mix_window", *READING)
def command(configuration: Configuration, paths: tuple[Path, ...], figure: IO[str], every_post: bool) -> None:
    """Compare TM-ATAM with ATAM, TM-LDA and LDA on an archive, and find its sharpest change points.

    Without --mix-window, the step is the shortest of 1d, 7d and 1mo that the archive can fill.
    """
    evaluation = evaluate(paths, configuration.load(), every_post=every_post)
    for line in _report(evaluation):
        click.echo(line)
    figure.write(draw(evaluation))
    click.echo(f"The figure is in {figure.name}.")


def _report(evaluation: Evaluation) -> Iterator[str]:
    yield (
        f"{evaluation.posts:,} posts in {evaluation.windows} windows of {format_duration(evaluation.step)}, "
        f"the last {evaluation.held_out} held out; {evaluation.words:,} words and {evaluation.topics} topics."
    )
    yield "Perplexity of each held-out window's words, foreseen from the windows before. Lower is better."
    yield "TM-LDA is plain least squares, as published. TM-LDA+ fits its matrices as our TM-ATAM does.\n"
    width = max(len("region"), *(len(region.code) for region in evaluation.regions))
    models = "".join(f"{model:>10}" for model in MODELS)
    yield f"{'region':<{width}} {'posts':>8}{models}  sharpest change points (distance)"
    for region in evaluation.regions:
        scores = "".join(f"{score:10.1f}" for score in region.perplexities)
        changes = ", ".join(
            f"{format_time(start)[: 10 if evaluation.step >= DAY else None]} ({distance:.3f})"
            for start, distance in region.changes
        )
        yield f"{region.code:<{width}} {region.posts:8,}{scores}  {changes or 'too few posts'}"
    yield ""
    table = np.array([region.perplexities for region in evaluation.regions])
    for model, ratios in zip(MODELS[1:], (table[:, 1:] / table[:, :1]).T, strict=True):
        yield (
            f"TM-ATAM beats {model} in {(ratios.round(3) > 1).sum()} of {len(ratios)} rows; "
            f"{model}'s perplexity is {np.exp(np.log(ratios).mean()):.3f} times its own on average."
        )
