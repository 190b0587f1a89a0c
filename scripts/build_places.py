"""Rebuilds the bundled geography in models/data. docs/regions.md says where to get the inputs."""

from pathlib import Path

import click

from scripts.place_gazetteer import build_gazetteer
from scripts.place_regions import build_regions
from scripts.place_sources import read_world
from socioscope.models.bundled import GAZETTEER, SHAPES, TABLES, encode_entries

OUTPUT = Path(__file__).resolve().parent.parent / "models" / "data"
EXISTING = click.Path(exists=True, path_type=Path)


@click.command(help=__doc__)
@click.option("--natural-earth", type=EXISTING, required=True, help="A folder that holds the 10m shapefiles.")
@click.option("--populations", type=EXISTING, required=True, help="A CSV with id and population_2019.")
@click.option("--words", type=EXISTING, required=True, multiple=True, help="A word list. Repeatable.")
def main(natural_earth: Path, populations: Path, words: tuple[Path, ...]) -> None:
    world = read_world(natural_earth, populations)
    tables, shapes = build_regions(world)
    gazetteer = {"places": build_gazetteer(world, list(words))}
    for name, entries in ((TABLES, tables), (SHAPES, shapes), (GAZETTEER, gazetteer)):
        size = (OUTPUT / name).write_bytes(encode_entries(entries))
        click.echo(f"{name}: {size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
