"""DuckDB, shut off from files and the network, and set to raise rather than give a wrong answer."""

import re
import secrets
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any

import duckdb
import pyarrow as pa

from etlrelay.plugins import Operator, Setting, Shape
from etlrelay.types import value_type
from etlrelay_arrow.hexadecimal import uuids_from_text
from etlrelay_duckdb.wide_decimals import with_wide_as

ROW = f"__etlrelay_row_{secrets.token_hex(8)}"
"""The column that numbers the rows of a stored table, under a name that no user's column has."""

_BATCH_ROWS = 65_536
_CONFIG: dict[str, Any] = {
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    # With more threads, first(), list() and sums of floats would vary from run to run.
    "threads": 1,
}
_SETTINGS = """
    set global timezone = 'UTC';
    set global ieee_floating_point_ops = false;
    set global enable_external_access = false;
    set global lock_configuration = true
"""
# Each batch is a separate query, so pin the clock to the start of the run.
_CLOCK = {
    "now": "getvariable('started')",
    "get_current_timestamp": "getvariable('started')",
    "transaction_timestamp": "getvariable('started')",
    "current_localtimestamp": "getvariable('started')::timestamp",
    "current_date": "getvariable('started')::date",
    "today": "getvariable('started')::date",
}


def identifier(name: str) -> str:
    """`name` as a quoted SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def _connect(**config: str) -> duckdb.DuckDBPyConnection:
    connection = duckdb.connect(config=config | _CONFIG)
    connection.execute(_SETTINGS)
    for name, body in _CLOCK.items():
        connection.execute(f"create macro {name}() as {body}")
    return connection


@cache
def shared() -> duckdb.DuckDBPyConnection:
    """The shared database for work that stores no data. Use it through a cursor."""
    return _connect(temp_directory="")


class _Batch:
    """Whichever `table` it holds when a query runs."""

    def __init__(self, table: pa.Table) -> None:
        self.table, self.schema = table, table.schema
        self.relations: dict[str, duckdb.DuckDBPyRelation] = {}

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table.__arrow_c_stream__(requested_schema)


class Database:
    """One step's connection. If it `stores` tables, it has its own memory limit, and can spill."""

    def __init__(
        self, setting: Setting, parameters: Mapping[str, pa.Scalar], *, stores: bool = False
    ) -> None:
        self._spill = None
        if stores:
            self._spill = tempfile.TemporaryDirectory(prefix="spill-", dir=setting.scratch)
            limit = f"{setting.memory_limit}B"
            self._connection = _connect(memory_limit=limit, temp_directory=self._spill.name)
        else:
            self._connection = shared().cursor()
        self._rows: dict[str, int] = {}
        self._batches: dict[str, _Batch] = {}
        self.bind("started", pa.scalar(setting.started, pa.timestamp("us", "UTC")))
        for name, value in parameters.items():
            self.bind(f"parameter_{name}", value)

    def bind(self, name: str, value: pa.Scalar) -> None:
        """Make `getvariable(name)` give `value`, in its type."""
        self.show("variable", pa.table({"value": pa.repeat(value, 1)}))
        self.run(f"set variable {identifier(name)} = (from variable)")
        self._connection.unregister("variable")

    def show(self, name: str, table: pa.Table | pa.RecordBatchReader) -> None:
        """Let queries read `table` as `name`, without a copy."""
        self._connection.register(name, table)

    def relation(self, sql: str) -> duckdb.DuckDBPyRelation:
        """A query that has not run yet."""
        return self._connection.sql(sql)

    def store(self, name: str, table: pa.Table) -> None:
        """Append to the table `name`, numbering the rows from 0 in the column `ROW`."""
        first = self._rows.get(name, 0)
        self.show("incoming", table.append_column(ROW, pa.arange(first, first + table.num_rows)))
        target = f"insert into {name}" if name in self._rows else f"create table {name} as"
        self.run(f"{target} from incoming")
        self._connection.unregister("incoming")
        self._rows[name] = first + table.num_rows

    def drop(self, name: str) -> None:
        self.run(f"drop table {name}")
        del self._rows[name]

    def run(self, statement: str) -> None:
        with _interruptible():
            self._connection.execute(statement)

    def query_batch(self, sql: str, name: str, table: pa.Table) -> pa.Table:
        """Query one of many batches. Showing each, and parsing anew, would cost more than that."""
        if (shown := self._batches.get(name)) is None or shown.schema != table.schema:
            shown = self._batches[name] = _Batch(table)
            self._connection.register(name, shown)
        shown.table = table
        # A relation that has failed is not kept.
        if (relation := shown.relations.pop(sql, None)) is None:
            relation = self._connection.sql(sql)
        with _interruptible():
            result = relation.to_arrow_table()
        shown.relations[sql] = relation
        return result

    def query(self, sql: str) -> pa.Table:
        with _interruptible():
            return self._connection.sql(sql).to_arrow_table()

    def stream(self, sql: str) -> Iterator[pa.Table]:
        with _interruptible():
            for batch in self._connection.sql(sql).to_arrow_reader(_BATCH_ROWS):
                yield pa.Table.from_batches([batch])

    def schema(self, sql: str) -> pa.Schema:
        """The columns that `sql` gives, found without running it."""
        relation = self._connection.sql(sql)
        types = relation.limit(0).to_arrow_table().schema.types
        return pa.schema(
            (name, _with_json(value_type(dtype), declared))
            for name, declared, dtype in zip(relation.columns, relation.types, types, strict=True)
        )

    def close(self) -> None:
        self._connection.close()
        if self._spill is not None:
            self._spill.cleanup()


@contextmanager
def _interruptible() -> Iterator[None]:
    """DuckDB turns the KeyboardInterrupt of a signal into an error of its own."""
    try:
        yield
    except RuntimeError as error:
        if str(error) == "Query interrupted":
            raise KeyboardInterrupt from None
        raise


def _with_json(dtype: pa.DataType, declared: Any) -> pa.DataType:
    """DuckDB gives its JSON to Arrow as text, at any depth."""
    if "JSON" not in str(declared):
        return dtype
    if declared.id not in ("list", "array", "struct", "map"):
        return pa.json_() if str(declared) == "JSON" else dtype
    parts = [part for _, part in declared.children]
    if declared.id == "struct":
        pairs = zip(dtype, parts, strict=True)
        return pa.struct(field.with_type(_with_json(field.type, part)) for field, part in pairs)
    if declared.id == "map":
        return pa.map_(dtype.key_type, _with_json(dtype.item_type, parts[1]))
    return pa.list_(_with_json(dtype.value_type, parts[0]))


class Connected(Operator):
    """An operator that connects when it first uses its database."""

    def __init__(self, shapes: Mapping[str, Shape], connect: Callable[[], Database]) -> None:
        super().__init__(shapes)
        self._connect = connect

    @cached_property
    def database(self) -> Database:
        return self._connect()

    def close(self) -> None:
        if "database" in vars(self):
            self.database.close()


def brief_message(error: BaseException) -> str:
    """DuckDB's message on one line, without the statement that we built around the user's SQL."""
    text = re.split(r"\n\s*(?:LINE \d+:|Candidate functions|Possible solutions)", str(error))[0]
    # Nor its advice on settings, which a pipeline cannot change.
    return re.sub(r"^[\w ]+ Error: |, or SET \w+=.*", "", " ".join(text.split()))


def for_duckdb(columns: Iterable[pa.Array | pa.ChunkedArray]) -> pa.Table:
    """Some columns as `c0`, `c1`, ..., in types that come back from DuckDB unchanged."""

    def carry(values: pa.ChunkedArray) -> pa.ChunkedArray:
        if pa.types.is_duration(values.type):
            return values.cast(pa.int64())
        spelt = with_wide_as(values.type, lambda _: pa.string())
        return values if spelt == values.type else values.cast(spelt)

    return pa.table({f"c{index}": carry(values) for index, values in enumerate(columns)})


def restored(values: pa.ChunkedArray, dtype: pa.DataType) -> pa.ChunkedArray:
    """Cast a column that came back from DuckDB to its declared type."""
    if pa.types.is_null(dtype):
        return pa.chunked_array([pa.nulls(len(values))])
    if dtype == pa.uuid():
        return pa.chunked_array(map(uuids_from_text, values.cast(pa.string()).chunks), dtype)
    return values.cast(dtype)
