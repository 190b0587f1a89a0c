"""A small store of format 1, which every release must open. `python -m tests.old_store` makes it anew."""

import lzma
import tempfile
from pathlib import Path

from socioscope.daemon.store import FILE_NAME
from tests.inside import command, replayed
from tests.streams import hours

PATH = Path(__file__).with_name("store_format_1.db.xz")
HOURS = 24
SETTINGS = {"window": "1h", "mix_window": "2h", "watch": ["health=flu,headache,stomach"]}
_COMPLAINTS = ("I have the flu and a fever", "my headache is killing me", "I have a stomach bug, I feel sick")


def posts(first, last):
    """Invented posts, with an outbreak of flu in the hours 14 and 15."""
    made = []
    for hour in range(first, last):
        for record in hours(hour, hour + 1, authors=60):
            author = int(record["author"].removeprefix("author-"))
            if author < 9:
                record["text"] = _COMPLAINTS[author % 3]
            elif hour in (14, 15):
                record["text"] = _COMPLAINTS[0]
            made.append(record)
    return made


def unpacked(folder):
    folder.mkdir()
    (folder / FILE_NAME).write_bytes(lzma.decompress(PATH.read_bytes()))
    return folder


def make():
    options = (
        "--window",
        SETTINGS["window"],
        "--mix-window",
        SETTINGS["mix_window"],
        "--watch",
        *SETTINGS["watch"],
    )
    with tempfile.TemporaryDirectory() as scratch:
        state = replayed(Path(scratch, "state"), posts(0, HOURS), *options)
        command("backup", Path(scratch, "copy"), "--state", state)
        PATH.write_bytes(lzma.compress(Path(scratch, "copy", FILE_NAME).read_bytes()))


if __name__ == "__main__":
    make()
