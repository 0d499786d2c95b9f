"""A table as a Parquet or CSV file, written a batch at a time."""

from collections.abc import Callable, Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from ssescope.errors import SsescopeError
from ssescope.scan import Scan
from ssescope.views import tables
from ssescope.views.columns import Table

_FORMULA_START = r"^(\s*[=+\-@]|[\t\r])"
_TERMINAL_CONTROLS = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]"


def export(scan: Scan, table: Table, path: Path) -> int:
    """Returns the number of rows. A file already at `path` stays until the new one is whole."""
    write = _WRITERS.get(path.suffix.lower())
    if write is None:
        raise SsescopeError(f"{path}: the name must end in {' or '.join(_WRITERS)}")
    target = path.resolve()
    if not target.parent.is_dir():
        raise SsescopeError(f"{path}: there is no folder {path.parent}")
    found = scan.extract(table.extract) if table.extract else ((result, None) for result in scan.results())
    with TemporaryDirectory(prefix=".ssescope-", dir=target.parent) as folder:
        draft = Path(folder, "draft")
        with draft.open("wb") as file:
            rows = write(file, tables.schema(table), tables.batches(table, found, lambda: scan.findings))
        draft.replace(target)
    return rows


def _write_parquet(file: Any, schema: Any, batches: Iterable[Any]) -> int:
    return _write_all(pyarrow.parquet.ParquetWriter(file, schema, compression="zstd"), batches)


def _write_csv(file: Any, schema: Any, batches: Iterable[Any]) -> int:
    inert = (pa.record_batch(list(map(_as_text_only, batch.columns)), schema=schema) for batch in batches)
    return _write_all(pyarrow.csv.CSVWriter(file, schema), inert)


def _write_all(writer: Any, batches: Iterable[Any]) -> int:
    rows = 0
    with writer:
        for batch in batches:
            writer.write_batch(batch)
            rows += len(batch)
    return rows


def _as_text_only(column: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, quoted or not, and `cat` obeys escapes."""
    if pa.types.is_dictionary(column.type):
        return pa.DictionaryArray.from_arrays(column.indices, _as_text_only(column.dictionary))
    if not pa.types.is_string(column.type):
        return column
    quiet = pc.replace_substring_regex(column, _TERMINAL_CONTROLS, "\ufffd")
    return pc.replace_substring_regex(quiet, _FORMULA_START, r"'\1", max_replacements=1)


_WRITERS: dict[str, Callable[[Any, Any, Iterable[Any]], int]] = {
    ".parquet": _write_parquet,
    ".csv": _write_csv,
}
