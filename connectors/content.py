"""The records in a stream of bytes, whatever their format: what files, followed files and pipes share."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from socioscope.connectors.decoder import Decoder
from socioscope.connectors.headers import KNOWN_HEADERS, explain_missing, find_fields, header_key
from socioscope.connectors.json_splitting import json_layout, split_lines, split_objects
from socioscope.connectors.rejects import AMBIGUOUS_DATE, CUT_SHORT
from socioscope.connectors.rows import RowReader, mark_dates_only
from socioscope.connectors.source import NotRecords, ReadOptions
from socioscope.connectors.streams import JSON_ENCODINGS, Stream, read_chunks
from socioscope.connectors.tables import BINARY_MARKS, open_table, read_table
from socioscope.connectors.times import DateOrder, TimeReader
from socioscope.models.records import Batch, Reject

BATCH_BLOCKS, BATCH_RECORDS = 128, 6_000
PATIENT_LINES = 5  # a live source may send this many lines before one of them has to be a header
_MISFIT = ", with bytes that are not UTF-8 and were left unread: see --encoding"


class Content:
    """Reads a stream once, as batches or as messages. Both are empty while a live source is idle."""

    def __init__(
        self,
        stored: Iterable[bytes],
        label: str,
        options: ReadOptions,
        path: Path | None = None,
        *,
        live: bool = False,
        stripe: tuple[int, int] = (0, 1),
    ) -> None:
        """`path` is the file that the bytes are from, if they can be read again."""
        self.stream = Stream(stored, label)
        self.records = 0  # lines, objects or rows so far, which is what `skip` counts
        self.is_plain_lines = False  # JSON lines as stored, so that reading can start at any line
        self._options, self._path, self._live, self._stripe = options, path, live, stripe
        self._times = TimeReader(options.date_order, self._look_ahead)
        self._rows: RowReader | None = None
        self._header: list[str] = []
        self._format = ""
        self._blocks: Iterator[Sequence[Any]] | None = None

    def start_within_lines(self) -> None:
        """Take the stream as a later part of a file that is known to be plain JSON lines."""
        self.is_plain_lines = True
        self._blocks = split_lines(self.stream.whole_lines("utf-8"))

    def recognise(self) -> bool:
        """Find the format, or return False if a live source has not yet shown enough of it."""
        stream, named = self.stream, self._options.encoding
        complete = stream.grow_head()
        if not complete and (not stream.head or stream.head.startswith(BINARY_MARKS)):
            return False
        encoding = stream.encoding(named, JSON_ENCODINGS)
        head = stream.head.decode(encoding, "replace").removeprefix("\ufeff")
        lines = head.count("\n") or head.count("\r")
        layout = None if stream.head.startswith(BINARY_MARKS) else json_layout(head)
        if not (complete or lines):
            return False
        if layout == "objects":
            self._blocks = split_objects(stream, encoding)
        elif layout == "lines" or (complete and not head.strip()):
            self.is_plain_lines = not stream.compressed and encoding.startswith("utf-8")
            self._blocks = split_lines(stream.whole_lines("utf-8" if self.is_plain_lines else encoding))
        else:
            return self._recognise_table(patient=not complete and len(head.split("\n")) <= PATIENT_LINES)
        return True

    def batches(self, skip: int = 0) -> Iterator[Batch]:
        """Raises UserError if most dates could be read two ways, except in live JSON, which rejects them."""
        clear = 0
        for batch in self._batches(skip):
            clear += len(batch.posts) + len(batch.counts)
            unclear = sum(reject.reason == AMBIGUOUS_DATE for reject in batch.rejects)
            if self._times.year_unclear and not self._live:
                raise self.stream.refuse(
                    f"has dates such as {self._times.ambiguous}, which may start with the year. "
                    "Add --date-order ymd or --date-order dmy"
                )
            if unclear > clear and (self._rows or not self._live):
                raise self.stream.refuse(
                    f"has dates such as {self._times.ambiguous}, and none shows whether the day or the month "
                    "comes first. Add --date-order dmy or --date-order mdy"
                )
            yield batch

    def messages(self, skip: int = 0) -> Iterator[list[bytes]]:
        """The records as messages that a Decoder reads to the same result: JSON as it is, rows as objects."""
        for block in self._read(skip):
            messages = []
            for item in block:
                if isinstance(item, Reject):
                    messages.append(item.reason.encode())  # no JSON, so it is rejected there too
                elif self._rows is None:
                    messages += filter(None, [item.strip()])
                elif self._is_data(item):
                    messages.append(msgspec.json.encode(self._rows.portable(item)))
            yield messages

    def _batches(self, skip: int) -> Iterator[Batch]:
        """Each block is decoded while it is in the processor's cache, and several make a batch."""
        decoder, batch, blocks = Decoder(self._options, self._times), Batch(), 0
        for block in self._read(skip):
            broken = [item for item in block if type(item) is Reject]
            records = [item for item in block if type(item) is not Reject] if broken else block
            batch.rejects += broken
            if self._rows is None:
                decoder.decode(records, batch)
            else:
                self._rows.read(filter(self._is_data, records), batch)
                mark_dates_only(batch).format = f"{self._format} {self._rows.description}"
                batch.format += _MISFIT * self.stream.misfit
            blocks += 1
            held = len(batch.posts) + len(batch.counts) + len(batch.rejects)
            if not block or blocks == BATCH_BLOCKS or held >= BATCH_RECORDS:
                yield batch
                batch, blocks = Batch(), 0
        if blocks:
            yield batch

    def _look_ahead(self) -> DateOrder | None:
        """Read the file, or the head of a pipe, again until a date such as 16/03/2020 shows the order."""
        stored = read_chunks(self._path) if self._path else [self.stream.head]
        again = Content(stored, self.stream.label, self._options, self._path)
        times = again._times = TimeReader(None)
        return next((times.shown_order for _ in again._batches(0) if times.shown_order), None)

    def _is_data(self, row: Sequence[str]) -> bool:
        """Files that were joined end to end repeat their header."""
        return row[len(self._header) - 1] != self._header[-1] or list(row[1:-1]) != self._header[1:]

    def _recognise_table(self, *, patient: bool) -> bool:
        columns = self._options.columns
        known = KNOWN_HEADERS | set(map(header_key, columns.values()))
        table = open_table(self.stream, self._path, known, self._options.encoding)
        if fault := explain_missing(table.header, columns):
            if patient:
                return False
            raise NotRecords(f"{self.stream.label} {fault}")
        fields = find_fields(table.header, columns)
        self._rows = RowReader(table.header, fields, self._times, table.decimal_comma)
        if self._rows.weekly and self._path:
            again = read_table(self._path, expected=known, encoding=self._options.encoding)
            blocks = again.blocks(fields.values()) if again.header == table.header else ()
            self._rows.learn_weeks(row for block in blocks for row in block if not isinstance(row, Reject))
        self._header, self._format, self._blocks = table.header, table.format, table.blocks(fields.values())
        return True

    def _read(self, skip: int) -> Iterator[Sequence[Any]]:
        while self._blocks is None and not self.recognise():
            yield []
        own, stripes = self._stripe
        for block in self._with_loss(self._blocks or iter(())):
            first = max(0, skip - self.records)
            first += (own - self.records - first) % stripes
            self.records += len(block)
            if not block or first < len(block):
                yield block[first::stripes]

    def _with_loss(self, blocks: Iterator[Sequence[Any]]) -> Iterator[Sequence[Any]]:
        yield from blocks
        if self.stream.cut_short:
            yield [Reject(CUT_SHORT, f"after {self.stream.stored_bytes:,} bytes")]
