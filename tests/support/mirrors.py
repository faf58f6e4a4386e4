"""A database that is mirrored to another, and a second opinion on both."""

import json
import textwrap
from pathlib import Path

import pytest
import sqlalchemy as sa

from tests.support.databases import read_back

KINDS = ["sqlite", "postgres", "duckdb", "mariadb", "mysql"]
EVERY_PAIR = [(source, target) for source in KINDS for target in KINDS]
# Each kind once as the source and once as the target, and the pair that needs no conversion.
SOME_PAIRS = [*zip(KINDS, [*KINDS[1:], KINDS[0]], strict=True), ("postgres", "postgres")]


def between(*pairs):
    """Run a test from and to these kinds of database."""
    return pytest.mark.parametrize("kinds", pairs, ids=map("-".join, pairs))


class Database:
    """Names in its statements are in double quotes, whatever the database."""

    def __init__(self, kind, url):
        self.kind, self.url = kind, url
        self.engine = sa.create_engine(url, poolclass=sa.NullPool)

    def run(self, *statements):
        with self.engine.begin() as connection:
            for statement in statements:
                options = {"no_parameters": True}
                connection.exec_driver_sql(self._spelt(statement), execution_options=options)
        self.engine.dispose()

    def ask(self, query):
        self.engine.dispose()
        return sorted(map(tuple, read_back(self.url, self._spelt(query))), key=repr)

    def rows(self, table, columns="*"):
        return self.ask(f'SELECT {columns} FROM "{table}"')

    def tables(self):
        names = sa.inspect(self.engine).get_table_names()
        return sorted(set(names) - {"_etlrelay_state"})

    def columns(self, table):
        return {column["name"]: column for column in sa.inspect(self.engine).get_columns(table)}

    def key(self, table):
        return sa.inspect(self.engine).get_pk_constraint(table)["constrained_columns"]

    def retype(self, table, column, declared):
        """Change a column's type, and keep its values."""
        if self.kind in ("postgres", "duckdb"):
            change = f'ALTER "{column}" TYPE {declared} USING CAST("{column}" AS {declared})'
            self.run(f'ALTER TABLE "{table}" {change}')
        elif self.kind != "sqlite":
            self.run(f'ALTER TABLE "{table}" MODIFY "{column}" {declared}')
        else:
            columns = self.ask(
                f"SELECT cid, name, type, \"notnull\" FROM pragma_table_info('{table}')"
            )
            parts = [
                f'"{name}" {declared if name == column else was}{" NOT NULL" * required}'
                for _, name, was, required in sorted(columns)
            ]
            parts += [f"PRIMARY KEY ({', '.join(key)})"] if (key := self.key(table)) else []
            self.run(
                f"CREATE TABLE next ({', '.join(parts)})",
                f'INSERT INTO next SELECT * FROM "{table}"',
                f'DROP TABLE "{table}"',
                f'ALTER TABLE next RENAME TO "{table}"',
            )

    def _spelt(self, statement):
        return statement.replace('"', "`") if self.kind in ("mariadb", "mysql") else statement


def write_mirror(shop="", warehouse="", steps="", more="", tables='["*"]', mode="mirror"):
    """The pipeline p.yaml, with more options for its two datasets and steps between them."""
    text = f"""
        version: 2
        datasets:
          shop: {{type: sql, connection_url_env: SHOP_URL, tables: {tables}, {shop}}}
          warehouse: {{type: sql, connection_url_env: WAREHOUSE_URL, table_name: "${{table}}",
                      mode: {mode}, {warehouse}}}
          bad: {{type: file, path: "bad/${{table}}.jsonl", mode: append}}
        flows:
          nightly: [{{id: r, read: shop}}, {steps + ", " if steps else ""}write: warehouse]
    """
    Path("p.yaml").write_text(textwrap.dedent(text) + more)


class Night:
    """The outcome of a command with --json."""

    def __init__(self, result):
        self.status, self.err = result.status, result.err
        self.tables = json.loads(result.out).get("tables")

    def loads(self):
        return {name: entry.get("load", entry["status"]) for name, entry in self.tables.items()}
