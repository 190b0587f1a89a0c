"""Tables written as their rows come, in CSV, JSON lines, Parquet or GeoJSON."""

import csv
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import IO, Any, Literal

import msgspec

Format = Literal["csv", "jsonl", "parquet", "geojson"]
Chunks = Iterator[list[Sequence[Any]]]

CHUNK_ROWS = 50_000
_FORMULA_MARKS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def write_table(
    columns: Mapping[str, type],
    rows: Iterable[Sequence[Any]],
    format: Format,
    stream: IO[bytes],
    geometries: Mapping[str, Any] | None = None,
) -> None:
    """Write the rows and leave the stream open.

    A column's type is str, int or float, and its cells are plain values of that type. None, NaN and
    infinity are written as missing. A feature's geometry is that of its `region` or `regions`, by code.
    """
    remaining = iter(rows)
    chunks: Chunks = iter(lambda: list(islice(remaining, CHUNK_ROWS)), [])
    records = ([dict(zip(columns, row, strict=True)) for row in chunk] for chunk in chunks)
    if format == "csv":
        _write_csv(columns, chunks, stream)
    elif format == "parquet":
        _write_parquet(columns, chunks, stream)
    elif format == "jsonl":
        stream.writelines(map(msgspec.json.Encoder().encode_lines, records))
    else:
        _write_geojson(chain.from_iterable(records), geometries or {}, stream)
    stream.flush()


def _finite(cells: Sequence[float | None]) -> Sequence[float | None]:
    if math.isfinite(sum(filter(None, cells))):
        return cells
    return [cell if cell is None or math.isfinite(cell) else None for cell in cells]


def _inert(cells: Sequence[str | None]) -> Sequence[str | None]:
    """A spreadsheet shows a cell that starts with an apostrophe as the text that it is."""
    formulas = {
        cell
        for cell in set(cells)
        if cell and (cell[0] in "\t\r" or cell.lstrip().startswith(_FORMULA_MARKS))
    }
    return [f"'{cell}" if cell in formulas else cell for cell in cells] if formulas else cells


class _Lines(list[str]):
    write = list.append


def _write_csv(columns: Mapping[str, type], chunks: Chunks, stream: IO[bytes]) -> None:
    def write(rows: Iterable[Iterable[Any]]) -> None:
        # The writer quotes a cell's \r and \n only while both are in its own line end.
        csv.writer(lines := _Lines()).writerows(rows)
        stream.write("".join([f"{line[:-2]}\n" for line in lines]).encode(errors="replace"))

    write([_inert(list(columns))])
    for chunk in chunks:
        typed = zip(columns.values(), zip(*chunk, strict=True), strict=True)
        write(zip(*(_inert(cells) if kind is str else _finite(cells) for kind, cells in typed), strict=True))


def _write_geojson(
    records: Iterable[dict[str, Any]], geometries: Mapping[str, Any], stream: IO[bytes]
) -> None:
    encoded = {code: msgspec.Raw(msgspec.json.encode(shape)) for code, shape in geometries.items()}
    stream.write(b'{"type":"FeatureCollection","features":[')
    for number, record in enumerate(records):
        codes = [record["region"]] if "region" in record else (record.get("regions") or "").split()
        shapes = [encoded[code] for code in codes if code in encoded]
        several = {"type": "GeometryCollection", "geometries": shapes}
        geometry = several if len(shapes) > 1 else next(iter(shapes), None)
        feature = {"type": "Feature", "geometry": geometry, "properties": record}
        stream.write((b",\n" if number else b"\n") + msgspec.json.encode(feature))
    stream.write(b"\n]}\n")


def _write_parquet(columns: Mapping[str, type], chunks: Chunks, stream: IO[bytes]) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    types = {str: pa.string(), int: pa.int64(), float: pa.float64()}
    schema = pa.schema([(name, types[kind]) for name, kind in columns.items()])
    with parquet.ParquetWriter(stream, schema) as writer:
        for chunk in chunks:
            typed = zip(columns.values(), zip(*chunk, strict=True), strict=True)
            writer.write_table(
                pa.table([_finite(c) if kind is float else c for kind, c in typed], schema=schema)
            )
