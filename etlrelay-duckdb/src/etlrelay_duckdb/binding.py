"""Checking users' SQL against the columns of an edge, before there are any rows."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass

import duckdb
import pyarrow as pa
from pydantic import PrivateAttr

from etlrelay.columns import empty_table
from etlrelay.diagnostics import KeyPath, quoted
from etlrelay.plugins import Context, Origin, Setting, Shape, Step, Violation
from etlrelay.types import (
    inferred_like,
    is_mixed,
    is_number,
    is_provisional,
    is_sensitive,
    is_text,
    mixed,
    provisional,
    sensitive,
    type_name,
)
from etlrelay_duckdb.database import Database, brief_message
from etlrelay_duckdb.json_columns import misread_json
from etlrelay_duckdb.syntax import (
    Tree,
    as_written,
    comparisons,
    names_read,
    nodes,
    parse,
    sql_of,
    unquoted,
)
from etlrelay_duckdb.wide_decimals import narrowed

ROWS = "__etlrelay_rows"
"""The table that expressions read. Its name is obscure, so no subquery reads a batch by mistake."""
_DATE = re.compile(r"(?<![\w.-])\d{4}-\d\d?-\d\d?(?![\w.])")


class SqlStep(Step):
    """A step whose SQL may use the run's parameters."""

    repeatable = True
    _parameters: Mapping[str, pa.Scalar] = PrivateAttr(default_factory=dict)
    _secret: frozenset[str] = PrivateAttr(default=frozenset())

    def model_post_init(self, context: object, /) -> None:
        if isinstance(context, Context):
            self._parameters, self._secret = context.parameters, context.secret_parameters

    def database(self, setting: Setting, *, stores: bool = False) -> Database:
        return Database(setting, self._parameters, stores=stores)

    def binder(self, setting: Setting) -> "closing[Binder]":
        return closing(Binder(self.database(setting), setting, self._secret))


@dataclass(frozen=True)
class Bound:
    """SQL checked against an edge's columns. Invalid SQL reads nothing and gives a null column."""

    sql: str
    reads: tuple[str, ...]
    schema: pa.Schema

    def field(self, name: str) -> pa.Field:
        return self.schema.field(0).with_name(name)


class Binder:
    """Finds the columns that SQL reads and returns, and reports its errors."""

    def __init__(self, database: Database, setting: Setting, secret: frozenset[str]) -> None:
        self._database, self._setting, self._secret = database, setting, secret

    def expression(self, sql: str, shape: Shape, *path: str | int) -> Bound:
        # In WHERE, DuckDB refuses aggregates and windows, whose results would follow the batches.
        query = f"select ({sql}\n) from {ROWS} where ({sql}\n) is null"
        return self._bind(sql, query, ROWS, shape, path)

    def condition(self, sql: str, shape: Shape, *path: str | int) -> Bound:
        bound = self.expression(sql, shape, *path)
        if (dtype := bound.schema.types[0]) not in (pa.bool_(), pa.null()):
            self._setting.report(path, f"this gives {type_name(dtype)}, not true or false")
        return bound

    def aggregate(self, sql: str, keys: str, shape: Shape, *path: str | int) -> Bound:
        """Bind an expression over a group. `keys` is the SQL of the GROUP BY."""
        query = f"select ({sql}\n) from {ROWS} group by {keys or '()'}"
        if any(node.get("class") == "WINDOW" for node in nodes(parse(query))):
            message = "OVER would look across groups; use the step sql"
            self._setting.report(path, message, "invalid-option")
        return self._bind(sql, query, ROWS, shape, path)

    def query(self, sql: str, shape: Shape, *path: str | int) -> Bound:
        return self._bind(sql, sql, "input", shape, path)

    def close(self) -> None:
        self._database.close()

    def _bind(self, sql: str, query: str, table: str, shape: Shape, path: KeyPath) -> Bound:
        for date in _DATE.findall(unquoted(sql)):
            self._setting.warn(path, f"{date} is a subtraction; for the day, write date '{date}'")
        tree = parse(query)
        for warning in dict.fromkeys(misread_json(tree, shape.schema)):
            self._setting.warn(path, warning)
        reads = _columns_read(tree, shape.schema.names)
        # A query can depend on columns that it never names, as with NATURAL JOIN or to_json(input).
        if table != ROWS and len(set(map(str.casefold, shape.schema.names))) == len(shape.schema):
            reads = tuple(shape.schema.names)
        failed = Bound(sql, (), pa.schema({"": pa.null()}))
        if twins := case_twins(reads):
            self._setting.report(path, twins)
            return failed
        try:
            self._database.show(table, visible(empty_table(shape.schema), reads)[0])
            if unlike := list(dict.fromkeys(self._mixed_comparisons(tree))):
                self._setting.report(path, ". Also, ".join(unlike))
                return failed
            schema = self._database.schema(query)
        except duckdb.Error as error:
            self._report(error, shape, path)
            return failed
        schema = _with_inference_marks(schema, [shape.schema.field(name) for name in reads])
        hidden = any(is_sensitive(shape.schema.field(name)) for name in reads)
        hidden = hidden or any(f"'parameter_{name}'" in sql for name in self._secret)
        return Bound(sql, reads, pa.schema(map(sensitive, schema)) if hidden else schema)

    def _report(self, error: Exception, shape: Shape, path: KeyPath) -> None:
        message = brief_message(error)
        missing = re.search(r'Referenced column "?(.+?)"? (?:was )?not found', message)
        if missing and missing[1] not in shape.schema.names:
            self._setting.column(shape, missing[1], *path)
        elif isinstance(error, duckdb.CatalogException) or "not found" in message:
            self._setting.report(path, message, "unknown-name")
        elif "WHERE clause cannot contain" in message or "UNNEST not supported" in message:
            fix = "this step sees one row at a time; use the step aggregate, explode or sql"
            self._setting.report(path, fix, "invalid-option")
        else:
            self._setting.report(path, message)

    def _mixed_comparisons(self, tree: Tree) -> Iterator[str]:
        """DuckDB accepts `text_column = 5`, and fails only when it meets a value like `x`."""
        for comparison in comparisons(tree):
            # A name from a lambda or an outer query does not bind here, and goes unchecked.
            with suppress(duckdb.Error, KeyError):
                types = self._database.schema(comparison.select()).types
                typed = list(zip(comparison.operands, types, strict=True))
                texts = [(operand, dtype) for operand, dtype in typed if is_text(dtype)]
                untyped = (pa.null(), pa.json_())
                others = [pair for pair in typed if not is_text(pair[1]) and pair[1] not in untyped]
                for text in texts if others else ():
                    if not self._reads_as(text[0], others[0][1]):
                        yield (
                            f"cannot compare {_shown(*text)} with {_shown(*others[0])}; "
                            "quote the value, unquote it, or cast one side"
                        )
                        break

    def _reads_as(self, text: Tree, dtype: pa.DataType) -> bool:
        """Whether `text` is a literal of `dtype`, as `'2026-01-31'` is of a date."""
        if text["class"] != "CONSTANT" or is_number(dtype):
            return False
        self._database.show("sample", pa.table({"value": pa.nulls(1, dtype)}))
        try:
            self._database.query(f"select cast_to_type({sql_of(text)}, value) from sample")
        except duckdb.Error:
            return False
        return True


def _with_inference_marks(result: pa.Schema, read: list[pa.Field]) -> pa.Schema:
    """Copy the marks of an inferred type from the columns `read` to the result's columns."""

    def marked(field: pa.Field) -> pa.Field:
        if same := [col for col in read if (col.name, col.type) == (field.name, field.type)]:
            return inferred_like(field, same[0])
        open_types = [col.type for col in read if is_provisional(col)]
        if (open_types and pa.types.is_decimal(field.type)) or field.type in open_types:
            return provisional(field)
        of_json = [is_mixed(col) for col in read if "json" in type_name(col.type)]
        all_mixed = of_json and all(of_json)
        return mixed(field) if "json" in type_name(field.type) and all_mixed else field

    return pa.schema(map(marked, result))


def _shown(expression: Tree, dtype: pa.DataType) -> str:
    kind = "a number" if is_number(dtype) else type_name(dtype)
    return f"{quoted(sql_of(expression).strip(chr(34)))} ({kind})"


def _columns_read(tree: Tree, columns: list[str]) -> tuple[str, ...]:
    """SQL's names ignore case, but where two columns differ only in it, the exact one is meant."""
    names = names_read(tree)
    if names is None:
        return tuple(columns)
    folded, twins = {name.casefold() for name in names}, Counter(map(str.casefold, columns))
    return tuple(
        name
        for name in columns
        if name in names or (name.casefold() in folded and twins[name.casefold()] == 1)
    )


def case_twins(names: Collection[str]) -> str | None:
    """An error message if any of `names` differ only in case."""
    counts = Counter(map(str.casefold, names))
    twins = " and ".join(quoted(name) for name in sorted(names) if counts[name.casefold()] > 1)
    problem = f"SQL cannot tell apart names that differ only in case, such as {twins}; rename one"
    return problem if twins else None


def origin_of(expression: str, columns: list[str]) -> Origin:
    """Which of `columns` an expression reads."""
    tree = parse(f"select {expression}\n")
    reads, whole = _columns_read(tree, columns), tree["select_list"][0]
    if whole["class"] == "COLUMN_REF" and len(whole["column_names"]) == len(reads) == 1:
        return Origin.copy(reads[0])
    return Origin.computed(reads, as_written(expression))


def visible(table: pa.Table, names: tuple[str, ...]) -> tuple[pa.Table, list[Violation]]:
    """Only the columns that some SQL reads, so that no others have to pass through DuckDB.

    Also returns violations for the rows with a value that DuckDB cannot hold.
    """
    if not names:
        return pa.table({"__etlrelay_none": pa.nulls(len(table))}), []
    return narrowed(table.select(names))
