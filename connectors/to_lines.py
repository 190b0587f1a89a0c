"""CloudEvents as JSON lines, in a file or on standard output."""

import os
import sys
from pathlib import Path

from socioscope.connectors.destination import Destination, Failed, Message
from socioscope.models.errors import UserError


class JsonLines(Destination):
    is_record = True

    def __init__(self, url: str) -> None:
        name = url.removeprefix("file:").removeprefix("//")
        self._path = None if name in ("-", "/dev/stdout") else Path(name).expanduser()
        if self._path and (self._path.is_dir() or not self._path.parent.is_dir()):
            raise UserError("the url should name a file in a folder that exists")

    def send(self, message: Message) -> None:
        line = message.cloud_event() + b"\n"
        try:
            if self._path:
                _append(self._path, line)
            else:
                sys.stdout.buffer.write(line)
                sys.stdout.buffer.flush()
        except OSError as error:
            raise Failed(f"cannot write ({error.strerror})") from None


def _append(path: Path, line: bytes) -> None:
    """Opened each time, so that the file can be rotated."""
    with path.open("a+b") as file:
        # A crash or a full disk may have left half a line, which must not spoil this one.
        torn = file.tell() and os.pread(file.fileno(), 1, file.tell() - 1) != b"\n"
        file.write(b"\n" + line if torn else line)
        file.flush()
        os.fsync(file.fileno())
