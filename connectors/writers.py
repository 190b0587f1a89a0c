"""Tables written a row at a time, as CSV, JSON lines, Parquet or GeoJSON."""

import csv
import io
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import IO, Any, Literal

import msgspec

Format = Literal["csv", "jsonl", "parquet", "geojson"]
Rows = Iterable[Sequence[Any]]

PARQUET_GROUP_ROWS = 50_000
_FORMULA_MARKS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


def write_table(
    columns: Sequence[str] | Mapping[str, type],
    rows: Rows,
    format: Format,
    stream: IO[bytes],
    geometries: Mapping[str, Any] | None = None,
) -> None:
    """Write rows of text, numbers and None, leaving the stream open. NaN and infinity are written as missing.

    `columns` may give each column's type (str, int, float or bool), which Parquet otherwise takes from
    the first rows. A GeoJSON feature's geometry is that of the row's `region` or `regions`, by code.
    """
    names, plain = list(columns), ([_plain(cell) for cell in row] for row in rows)
    if format == "csv":
        _write_csv(names, plain, stream)
    elif format == "parquet":
        _write_parquet(names, columns if isinstance(columns, Mapping) else {}, plain, stream)
    else:
        records = (dict(zip(names, row, strict=True)) for row in plain)
        if format == "jsonl":
            stream.writelines(msgspec.json.encode(record) + b"\n" for record in records)
        else:
            _write_geojson(records, geometries or {}, stream)
    stream.flush()


def _plain(cell: Any) -> Any:
    if hasattr(cell, "dtype"):
        # Through its text, a float32 keeps its short form: 0.1, not 0.10000000149.
        cell = float(str(cell)) if cell.dtype.kind == "f" else cell.item()
    return None if isinstance(cell, float) and not math.isfinite(cell) else cell


def _inert(cell: Any) -> Any:
    is_formula = isinstance(cell, str) and (
        cell.lstrip().startswith(_FORMULA_MARKS) or cell[:1] in ("\t", "\r")
    )
    return f"'{cell}" if is_formula else cell


def _write_csv(names: list[str], rows: Rows, stream: IO[bytes]) -> None:
    line = io.StringIO()
    writer = csv.writer(line)  # with its default \r\n, it quotes cells that hold either character
    for row in chain([names], rows):
        line.seek(0)
        line.truncate()
        writer.writerow(map(_inert, row))
        stream.write(line.getvalue()[:-2].encode(errors="replace") + b"\n")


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


def _write_parquet(
    names: list[str], types: Mapping[str, type], rows: Iterator[list[Any]], stream: IO[bytes]
) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    def kind(index: int) -> type:
        """Undeclared numbers are floats, since a later row may hold a fraction."""
        seen = next((type(row[index]) for row in group if row[index] is not None), str)
        return types.get(names[index], float if seen is int else seen)

    def array(index: int) -> Any:
        cells = [None if row[index] is None else kinds[index](row[index]) for row in group]
        return pa.array(cells, schema.types[index])

    group = list(islice(rows, PARQUET_GROUP_ROWS))
    kinds = [kind(index) for index in range(len(names))]
    arrow = {str: pa.string(), int: pa.int64(), float: pa.float64(), bool: pa.bool_()}
    schema = pa.schema([(name, arrow[kind]) for name, kind in zip(names, kinds, strict=True)])
    with parquet.ParquetWriter(stream, schema) as writer:
        while group:
            writer.write_table(pa.table([array(index) for index in range(len(names))], schema=schema))
            group = list(islice(rows, PARQUET_GROUP_ROWS))
