"""Arrow streams and files, and the frames and relations that can be read as one."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from typing import IO, Any

import duckdb
import pyarrow as pa

from streammetrics.replay.reading.choosing.roles import name_roles
from streammetrics.replay.reading.columns import Column
from streammetrics.replay.reading.request import Request
from streammetrics.replay.reading.table import FetchCells, Read, RowTable, T, require_every_row
from streammetrics.replay.reading.whole import sizes

_CHUNK_BYTES = 32 << 20  # a chunk keeps the unused columns of its batches alive too


class _Batches(RowTable):
    """Hands DuckDB a few Arrow columns at a time."""

    def _choose(self, own: Sequence[Column], wholes: Sequence[Column] = ()) -> None:
        self.found = self._with_constants(own)
        self._arrange(name_roles(self.found, self._request, wholes))

    def _array(self, chunk: Any, column: Column) -> Any:
        array = chunk.column(column.key[0])
        for place in column.key[1:]:
            array = array.flatten()[place]
        return array

    def _read(
        self, chunk: Any, columns: Sequence[Column], plain: Sequence[bool], fetch: FetchCells[T]
    ) -> Read[T]:
        arrays = {f"c{at}": _readable(self._array(chunk, c)) for at, c in enumerate(columns)}
        with self._request.database.cursor() as cursor:
            cursor.register("chunk", pa.table(arrays))
            types = map(str, cursor.table("chunk").types)
            result, count = fetch(cursor, "chunk", list(zip(arrays, types, strict=True)))
        require_every_row(len(chunk), count)
        return Read(result, count, count)

    def _type(self, arrow_type: Any) -> str:
        """DuckDB's name for it. A column that DuckDB cannot read does no harm until it is used."""
        with suppress(duckdb.Error, pa.ArrowException), self._request.database.cursor() as cursor:
            empty = pa.table([_readable(pa.nulls(0, arrow_type))], ["c"])
            return str(cursor.from_arrow(empty).types[0])
        return str(arrow_type)


class ArrowStream(_Batches):
    """A chunk is an Arrow table. `start` begins the stream, once for each pass."""

    def __init__(
        self, start: Callable[[], Any], request: Request, *, rows: int | None, rereadable: bool
    ) -> None:
        super().__init__(request)
        self.rows, self.rereadable = rows, rereadable
        self._start = start
        reader = start()
        self._schema = reader.schema
        first: list[Any] = []
        while (
            sum(map(len, first)) < sizes.SAMPLE_ROWS and (batch := next(reader, None)) is not None
        ):
            first.append(batch)
        self._first = pa.Table.from_batches(first, self._schema).slice(0, sizes.SAMPLE_ROWS)
        self._begun: Iterator[Any] | None = chain(first, reader)
        fields = list(_fields((), (), self._schema))
        types = {type_: self._type(type_) for type_ in {type_ for *_, type_ in fields}}
        found = [(Column(name, key, types[t]), pa.types.is_struct(t)) for name, key, t in fields]
        self._choose([c for c, whole in found if not whole], [c for c, whole in found if whole])

    def _first_chunk(self) -> Any:
        return self._first

    def chunks(self, start: int) -> Iterator[Any]:
        batches, self._begun = self._begun, None
        if batches is None and not self.rereadable:
            raise ValueError("an Arrow stream can be read only once")
        wanted = sizes.chunk_rows(self.columns)
        waiting: list[Any] = []
        rows = size = 0
        for batch in batches or self._start():
            for offset in range(start, len(batch), wanted):
                waiting.append(part := batch.slice(offset, wanted))
                rows += len(part)
                size += batch.get_total_buffer_size() * len(part) // len(batch)
                if 2 * rows >= wanted or size >= _CHUNK_BYTES:
                    yield pa.Table.from_batches(waiting, self._schema)
                    waiting, rows, size = [], 0, 0
            start = max(start - len(batch), 0)
        if waiting:
            yield pa.Table.from_batches(waiting, self._schema)


class PandasFrame(_Batches):
    """A chunk is a slice of the frame. Its own Arrow stream would first copy all of it."""

    rows: int

    def __init__(self, frame: Any, request: Request) -> None:
        super().__init__(request)
        self._frame, self.rows = frame, len(frame)
        names = [".".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in frame.columns]
        own = [Column(name.strip(), (place,)) for place, name in enumerate(names)]
        for level, name in enumerate(frame.index.names):
            if name is not None and str(name) not in names:
                own.append(Column(str(name), ("index", level)))
        arrow_types = [self._array(self._first_chunk(), column).type for column in own]
        types = {type_: self._type(type_) for type_ in set(arrow_types)}
        self._choose(
            [Column(c.name, c.key, types[t]) for c, t in zip(own, arrow_types, strict=True)]
        )

    def _first_chunk(self) -> Any:
        return self._frame.iloc[: sizes.SAMPLE_ROWS]

    def chunks(self, start: int) -> Iterator[Any]:
        wanted = sizes.chunk_rows(self.columns)
        return (self._frame.iloc[at : at + wanted] for at in range(start, self.rows, wanted))

    def _array(self, chunk: Any, column: Column) -> Any:
        if column.key[0] == "index":
            values = chunk.index.get_level_values(column.key[1]).to_series()
        else:
            values = chunk.iloc[:, column.key[0]]
        with suppress(pa.ArrowException, TypeError, OverflowError):
            array = pa.array(values, from_pandas=True)
            if _keeps_its_meaning(array.type):
                return array
        texts = [None if gap else _text(v) for v, gap in zip(values, values.isna(), strict=True)]
        return pa.array(texts, pa.string())


def open_object(thing: Any, request: Request) -> RowTable:
    pandas, polars = sys.modules.get("pandas"), sys.modules.get("polars")
    if pandas and isinstance(thing, pandas.DataFrame | pandas.Series):
        return PandasFrame(pandas.DataFrame(thing), request)
    if polars and isinstance(thing, polars.Series):
        thing = thing.to_frame()
    if polars and isinstance(thing, polars.DataFrame | polars.LazyFrame):
        types = {name: str(type_) for name, type_ in thing.collect_schema().items()}
        thing = thing.drop(name for name, type_ in types.items() if type_ == "Object")
        thing = thing.cast(
            {name: polars.String for name in types if types[name].endswith("Int128")}
        )
    if isinstance(thing, pa.ChunkedArray) and not pa.types.is_struct(thing.type):
        thing = pa.table([thing], ["values"])

    def start() -> Any:
        if polars and isinstance(thing, polars.LazyFrame):
            return _joined(thing.clear().collect(), thing.collect_batches())
        if polars and isinstance(thing, polars.DataFrame):  # its own stream would first rechunk it
            return _joined(thing.clear(), thing.iter_slices(sizes.CHUNK_CELLS // 8))
        if isinstance(thing, duckdb.DuckDBPyRelation):  # a new one, as reading uses it up
            return pa.RecordBatchReader.from_stream(thing.project("*"))
        return pa.RecordBatchReader.from_stream(thing)

    is_query = isinstance(thing, duckdb.DuckDBPyRelation) or hasattr(thing, "collect_batches")
    rows = None if is_query or not hasattr(thing, "__len__") else len(thing)
    return ArrowStream(start, request, rows=rows, rereadable=is_query or rows is not None)


def open_arrow_file(file: IO[bytes], request: Request, *, has_footer: bool) -> RowTable:
    def start() -> Any:
        file.seek(0)
        if not has_footer:
            return pa.ipc.open_stream(file)
        reader = pa.ipc.open_file(file)
        batches = map(reader.get_batch, range(reader.num_record_batches))
        return pa.RecordBatchReader.from_batches(reader.schema, batches)

    return ArrowStream(start, request, rows=None, rereadable=True)


def _joined(empty: Any, frames: Iterator[Any]) -> Any:
    schema = pa.RecordBatchReader.from_stream(empty).schema
    batches = chain.from_iterable(map(pa.RecordBatchReader.from_stream, frames))
    return pa.RecordBatchReader.from_batches(schema, batches)


def _fields(
    names: tuple[str, ...], key: tuple[int, ...], fields: Any
) -> Iterator[tuple[str, tuple[int, ...], Any]]:
    for place, field in enumerate(fields):
        path = (*names, field.name.strip())
        yield ".".join(path), (*key, place), field.type
        if pa.types.is_struct(field.type):
            yield from _fields(path, (*key, place), field.type)


def _readable(array: Any) -> Any:
    """DuckDB has no 16-bit floats, and would give a column of nulls a type of its own choice."""
    type_ = array.type
    if pa.types.is_float16(type_):
        return array.cast(pa.float32())
    if pa.types.is_float16(getattr(type_, "value_type", pa.null())):
        return array.cast(pa.list_(pa.float32()))
    return array.cast(pa.string()) if pa.types.is_null(type_) else array


def _keeps_its_meaning(type_: Any) -> bool:
    """A struct would give each row the keys of its neighbours, and a period would be a number."""
    if pa.types.is_dictionary(type_):
        return _keeps_its_meaning(type_.value_type)
    return not pa.types.is_struct(type_) and not isinstance(type_, pa.BaseExtensionType)


def _text(value: Any) -> str:
    if isinstance(value, dict | list):
        with suppress(TypeError, ValueError):
            return json.dumps(value, default=float)
    return str(value)
