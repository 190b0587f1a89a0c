"""`socioscope locate`: a profile string a line in, its region a line out."""

import json
from io import BufferedReader

import click

from socioscope.connectors.streams import arriving_lines
from socioscope.daemon.configuration import Configuration, with_configuration
from socioscope.models.locator import Locator
from socioscope.models.records import Post
from socioscope.models.regions import load_regions


@click.command("locate")
@click.argument("file", type=click.File("rb"), default="-")
@click.option("--text", "as_text", is_flag=True, help="Read each line as a post's text, not as a profile.")
@with_configuration("regions", "encoding")
def command(configuration: Configuration, file: BufferedReader, as_text: bool) -> None:
    """Read a profile's location a line, from FILE or standard input, and write a JSON object a line.

    For example {"region": "US-TX"}. The region is "elsewhere" for a place outside the regions, and null
    where the line names no one region.
    """
    settings = configuration.load()
    regions = load_regions(settings.regions)
    locator = Locator(regions)
    answers = [json.dumps({"region": code}) for code in (*regions.area_codes[:-1], None)]
    for lines in arriving_lines(file, settings.encoding):
        posts = [Post("", 0, "", line) if as_text else Post("", 0, "", "", profile=line) for line in lines]
        areas = regions.bins.area[locator.locate(posts, "on" if as_text else "off")[0]]
        click.echo("".join(f"{answers[area]}\n" for area in areas), nl=False)
