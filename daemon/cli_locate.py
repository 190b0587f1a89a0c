"""`socioscope locate`: a profile string a line in, its region a line out."""

import io
import json
import sys

import click

from socioscope.daemon.configuration import Configuration, with_configuration
from socioscope.models.locator import Locator
from socioscope.models.records import Post
from socioscope.models.regions import load_regions


@click.command("locate")
@click.argument("strings", nargs=-1)
@click.option("--text", "as_text", is_flag=True, help="Read each line as a post's text, not as a profile.")
@with_configuration("regions", "encoding")
def command(configuration: Configuration, strings: tuple[str, ...], as_text: bool) -> None:
    """Find the region of each profile string, given as STRINGS or one a line on standard input.

    Each answer is a line of JSON: {"region": "US-TX"}, with "elsewhere" for a place outside the regions
    and null where the string names no one region.
    """
    settings = configuration.load()
    regions = load_regions(settings.regions)
    locator = Locator(regions)
    answers = [json.dumps({"region": code}) for code in (*regions.area_codes[:-1], None)]
    for line in strings or io.TextIOWrapper(sys.stdin.buffer, settings.encoding or "utf-8-sig", "replace"):
        if as_text:
            place = regions.bins.area[locator.locate([Post("", 0, "", line)], "on")[0][0]]
        else:
            place = locator.profiles([line.strip()])[0]
        print(answers[place], flush=True)
