"""Results as Arrow batches, built by column, for the DataFrames and the exports alike."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ssescope.results import FileFinding, StreamResult
from ssescope.views.arrays import Arrays, Coded
from ssescope.views.columns import FINDINGS, KEYS, Column, Table, Type

if TYPE_CHECKING:
    from pandas import DataFrame

Found = tuple[StreamResult, Arrays | None]  # with what the table's `extract` gave
GetFileFindings = Callable[[], Sequence[FileFinding]]  # called last: a scan knows them only then

ARROW_TYPES: dict[Type, Any] = {
    "category": pa.dictionary(pa.int32(), pa.string()),
    "string": pa.string(),
    "Int64": pa.int64(),
    "Float64": pa.float64(),
    "boolean": pa.bool_(),
    "datetime": pa.timestamp("us", "UTC"),
}
_BATCH_STREAMS = 10_000
_BATCH_ROWS = 1 << 17


def schema(table: Table) -> Any:
    return pa.schema([(column.name, ARROW_TYPES[column.type]) for column in table.columns])


def frame(table: Table, found: Iterable[Found], file_findings: GetFileFindings = list) -> "DataFrame":
    import pandas as pd

    nullable = {
        ARROW_TYPES["string"]: pd.StringDtype("pyarrow"),
        ARROW_TYPES["Int64"]: pd.Int64Dtype(),
        ARROW_TYPES["Float64"]: pd.Float64Dtype(),
        ARROW_TYPES["boolean"]: pd.BooleanDtype(),
    }
    whole = pa.Table.from_batches(batches(table, found, file_findings))
    built: DataFrame = whole.to_pandas(types_mapper=nullable.get, self_destruct=True, split_blocks=True)
    return built


def batches(table: Table, found: Iterable[Found], file_findings: GetFileFindings) -> Iterator[Any]:
    """At least one, so that an empty table has its types too."""
    held: list[Found] = []
    rows = 0
    for result, arrays in found:
        held.append((result, arrays))
        rows += _rows(arrays)
        if rows >= _BATCH_ROWS or len(held) >= _BATCH_STREAMS:
            yield _batch(table, held, ())
            held, rows = [], 0
    yield _batch(table, held, file_findings())


def _rows(arrays: Arrays | None) -> int:
    return len(arrays["arrived_at"]) if arrays else 0


def _batch(table: Table, held: list[Found], file_findings: Sequence[FileFinding]) -> Any:
    results = [result for result, _ in held]
    if table.extract:
        owners = np.repeat(np.arange(len(held)), [_rows(arrays) for _, arrays in held])
        built = [_from_records(key, results).take(owners) for key in KEYS]
        for column in table.columns[len(KEYS) :]:
            built.append(_from_arrays(column, [arrays[column.name] for _, arrays in held if arrays]))
    elif table is FINDINGS:
        its_results = [result for result in results for _ in result.findings]
        findings = [finding for result in results for finding in result.findings]
        built = [
            _from_records(column, [*(its_results if column in KEYS else findings), *file_findings])
            for column in table.columns
        ]
    else:
        built = [_from_records(column, results) for column in table.columns]
    return pa.record_batch(built, schema=schema(table))


def _from_records(column: Column, records: Sequence[object]) -> Any:
    values = records
    for name in (column.path or column.name).split("."):
        values = [getattr(value, name, None) for value in values]
    if column.categories:
        return _fixed(column, pc.index_in(pa.array(values, pa.string()), pa.array(column.categories)))
    if column.type == "datetime":
        return pa.array(values, pa.string()).cast(ARROW_TYPES["datetime"])
    return pa.array(values, ARROW_TYPES[column.type])


def _from_arrays(column: Column, pieces: list[Any]) -> Any:
    if not pieces:
        return _from_records(column, [])
    if isinstance(pieces[0], Coded):
        firsts = np.cumsum([0, *(len(piece.values) for piece in pieces[:-1])])
        codes = np.concatenate([piece.codes + first for piece, first in zip(pieces, firsts, strict=True)])
        values = [value for piece in pieces for value in piece.values]
        return pa.array(values, ARROW_TYPES["category"]).take(codes)
    joined = np.concatenate(pieces)
    if column.categories:
        return _fixed(column, pa.array(joined, pa.int32(), mask=joined < 0))
    if column.type == "datetime":
        microseconds = pa.array((joined * 1e6).round(), from_pandas=True).cast(pa.int64(), safe=False)
        return microseconds.cast(ARROW_TYPES["datetime"])
    return pa.array(joined, ARROW_TYPES[column.type], from_pandas=True)


def _fixed(column: Column, indexes: Any) -> Any:
    return pa.DictionaryArray.from_arrays(indexes, pa.array(column.categories))
