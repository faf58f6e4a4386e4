"""Which input columns a column of a SELECT comes from."""

from collections.abc import Sequence

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError
from sqlglot.lineage import lineage
from sqlglot.optimizer.qualify import qualify

from etlrelay.plugins import MAIN, Origin

# These choose or make columns in ways that sqlglot does not follow.
_OPAQUE = (exp.Columns, exp.Pivot, exp.PositionalColumn, exp.TableColumn, exp.Command)
_MISLEADING = (exp.Except, exp.Intersect, exp.Explode, exp.Unnest)


def origin_in(query: str, columns: Sequence[str], from_here: Sequence[str]) -> Origin | None:
    """The origin of `from_here[0]`, or None if in doubt. `from_here` are the query's last columns.

    Columns are matched by position, since DuckDB and sqlglot name one with no alias differently.
    """
    schema: dict[str, object] = {"input": {f'"{name}"': "unknown" for name in columns}}
    ours = {name.casefold(): name for name in columns}
    try:
        parsed = sqlglot.parse_one(query, dialect="duckdb")
        if _misleads(parsed):
            return None
        tree = qualify(parsed, dialect="duckdb", schema=schema, identify=False)
        if not isinstance(tree, exp.Query) or tree.find(*_OPAQUE) or tree.is_star:
            return None
        selects = tree.find_all(exp.Select)
        if any(len(set(select.named_selects)) < len(select.selects) for select in selects):
            return None
        chosen = tree.selects[-len(from_here)]
        if chosen.alias_or_name.casefold() != from_here[0].casefold() and _named(chosen):
            return None
        nodes = list(lineage(chosen.alias_or_name, tree, schema, dialect="duckdb").walk())
    except (SqlglotError, IndexError):
        return None
    read = [node for node in nodes if isinstance(node.expression, exp.Table)]
    steps = [node.expression.unalias() for node in nodes if node not in read]
    names = [exp.to_column(node.name, dialect="duckdb").name.casefold() for node in read]
    if any(isinstance(step, exp.Placeholder) for step in steps) or not set(names) <= ours.keys():
        return None
    computed = [step for step in reversed(steps) if not isinstance(step, exp.Column)]
    logic = "; ".join(dict.fromkeys(expr.transform(_bare).sql("duckdb") for expr in computed))
    found = tuple((MAIN, ours[name]) for name in sorted(set(names), key=list(ours).index))
    return Origin(found, copied=bool(found) and not computed, logic=logic)


def _misleads(query: exp.Expr) -> bool:
    """Whether it matches or renames columns in a way that sqlglot would follow wrongly."""
    return bool(
        query.find(*_MISLEADING)
        or any(union.args.get("by_name") for union in query.find_all(exp.Union))
        or any(table.alias_column_names for table in query.find_all(exp.Table))
    )


def _named(selected: exp.Expr) -> bool:
    return not selected.alias_or_name.startswith("_col_")


def _bare(node: exp.Expr) -> exp.Expr:
    return exp.column(node.this) if isinstance(node, exp.Column) else node
