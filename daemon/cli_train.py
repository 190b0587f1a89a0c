"""`socioscope train`: a signal's classifier from labelled texts."""

import json
from pathlib import Path

import click

from socioscope.daemon.configuration import Configuration, with_configuration
from socioscope.daemon.training_file import read_labelled
from socioscope.models.classifier import MAGIC, dump_classifier
from socioscope.models.errors import UserError
from socioscope.models.training import FOLDS, train


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option(
    "--output",
    "--out",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The model file to write.  [default: FILE's name with .model, in this folder]",
)
@click.option("--positive", multiple=True, metavar="LABEL", help="A label that should match. Repeatable.")
@click.option("--text-column", metavar="HEADER", help="The texts' column.  [default: text]")
@click.option("--label-column", metavar="HEADER", help="The labels' column.  [default: label]")
@with_configuration("encoding")
def command(
    configuration: Configuration,
    file: Path,
    output: Path | None,
    positive: tuple[str, ...],
    text_column: str | None,
    label_column: str | None,
) -> None:
    """Train a signal's classifier from FILE, a table with the columns text and label.

    Labels may be 1/0, yes/no, true/false or named classes. About 200 rows are enough to start with.
    """
    output = output or Path(f"{file.name.split('.')[0] or 'signal'}.model")
    headers = {"text": text_column, "label": label_column}
    data = read_labelled(file, headers, positive, configuration.load().encoding)
    draft = output.with_name(f".{output.name}.part")
    try:
        _check_output(output)
        classifier, scores = train(data.texts, data.labels)
        # A daemon that reloads meanwhile must see the old file or the new, never half of one.
        draft.write_bytes(dump_classifier(classifier))
        draft.replace(output)
    except OSError as error:
        raise UserError(f"cannot write {output}: {error.strerror}") from None
    click.echo(
        f"Read {len(data.texts):,} texts, {data.labels.sum():,} positive ({', '.join(data.positive)})."
    )
    if data.skipped:
        click.echo(f"Rows skipped for want of a text or a label: {data.skipped:,}.")
    click.echo(
        f"Cross-validated in {FOLDS} folds: precision {scores.precision:.3f}, recall {scores.recall:.3f}, "
        f"F1 {scores.f1:.3f}, at threshold {classifier.threshold:.2f}."
    )
    share = data.labels.mean()
    if scores.f1 < (blind := 2 * share / (1 + share)) + 0.05 * (1 - blind) or scores.precision < share + 0.05:
        click.echo(f"Matching every text scores F1 {blind:.3f}: check the labels, or add more.", err=True)
    click.echo(
        f"Wrote {output}, version {classifier.digest}. Use it in the --config file:\n\n"
        f"[signals.NAME]\nmodel = {json.dumps(str(output.resolve()), ensure_ascii=False)}"
    )


def _check_output(output: Path) -> None:
    if not output.parent.is_dir():
        raise UserError(f"cannot write {output}: there is no folder {output.parent}")
    if output.exists():
        with output.open("rb") as old:
            if old.read(len(MAGIC)) not in (MAGIC, b""):
                raise UserError(f"{output} exists and is not a model file; choose another --output")
