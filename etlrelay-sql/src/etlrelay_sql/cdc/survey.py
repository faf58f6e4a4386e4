"""What the catalogue says of the followed tables. The log itself has nothing about DDL."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property

import sqlalchemy as sa

from etlrelay_sql.cdc.pgoutput import Relation
from etlrelay_sql.dialects import Dialect

# Any ALTER of a column gives its row in pg_attribute another xmin. Only an immediate index can be
# a replica identity.
_TABLES = sa.text("""
    SELECT given.name, CAST(c.oid AS bigint), format('%I.%I', n.nspname, c.relname),
           pg_has_role(c.relowner, 'USAGE'), has_any_column_privilege(c.oid, 'SELECT'),
           row_security_active(c.oid),
           c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid),
           c.relkind = 'p',
           (SELECT json_agg(json_build_array(
                a.attname, CAST(a.atttypid AS bigint), a.atttypmod, CAST(a.xmin AS text),
                format_type(a.atttypid, a.atttypmod),
                CAST(CAST(NULLIF(a.attcollation, 0) AS regcollation) AS text),
                (SELECT pg_get_expr(adbin, adrelid) FROM pg_attrdef
                 WHERE (adrelid, adnum) = (c.oid, a.attnum) AND a.attgenerated <> '')
            ) ORDER BY a.attnum)
            FROM pg_attribute a WHERE a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped),
           ARRAY(SELECT CAST(a.attname AS text)
                 FROM pg_constraint k, unnest(k.conkey) WITH ORDINALITY AS part (number, place),
                      pg_attribute a
                 WHERE k.conrelid = c.oid AND k.contype = 'p'
                   AND (a.attrelid, a.attnum) = (c.oid, number) ORDER BY place),
           EXISTS (SELECT FROM pg_constraint
                   WHERE conrelid = c.oid AND contype = 'p' AND condeferrable),
           (WITH RECURSIVE under (oid, links) AS (
                SELECT c.oid, ''
                UNION SELECT inhrelid, links || '/' || i.xmin
                      FROM pg_inherits i JOIN under ON inhparent = under.oid)
            SELECT json_agg(json_build_array(
                CAST(l.oid AS bigint), links, CAST(l.relfilenode AS bigint),
                l.relkind = 'r' AND l.relpersistence = 'p', l.relreplident = 'f',
                ARRAY(SELECT a.attname FROM pg_index i JOIN pg_attribute a
                      ON a.attrelid = l.oid AND a.attnum = ANY (i.indkey[0 : i.indnkeyatts - 1])
                      WHERE i.indrelid = l.oid AND i.indisvalid AND i.indimmediate
                        AND CASE l.relreplident WHEN 'd' THEN i.indisprimary
                                                WHEN 'i' THEN i.indisreplident END
                      ORDER BY a.attnum)))
            FROM under JOIN pg_class l USING (oid) WHERE l.relkind <> 'p'),
           ARRAY(WITH RECURSIVE used (oid) AS (
                     SELECT atttypid FROM pg_attribute WHERE attrelid = c.oid AND atttypid >= 10000
                     UNION SELECT part FROM used JOIN pg_type t USING (oid), LATERAL (
                         VALUES (t.typelem), (t.typbasetype)
                         UNION SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid
                         UNION SELECT rngsubtype FROM pg_range WHERE rngtypid = t.oid
                     ) AS parts (part) WHERE part >= 10000)
                 SELECT e.oid || ':' || e.xmin FROM used JOIN pg_enum e ON e.enumtypid = used.oid
                 UNION ALL
                 SELECT t.oid || ':' || string_agg(CAST(a.atttypid AS text), ' ' ORDER BY a.attnum)
                 FROM used JOIN pg_type t USING (oid) JOIN pg_attribute a ON a.attrelid = t.typrelid
                 GROUP BY t.oid ORDER BY 1),
           CAST(current_setting('server_version_num') AS int)
    FROM unnest(CAST(:names AS text[])) AS given (name)
    JOIN pg_class c ON c.oid = to_regclass(given.name)
    JOIN pg_namespace n ON n.oid = c.relnamespace
""")
_REFUSES_GENERATED_IDENTITY = 180_000


@dataclass(frozen=True)
class Attribute:
    """A column, as the catalogue has it."""

    name: str
    type: int
    modifier: int
    version: str
    declared: str
    collation: str | None
    expression: str | None
    """Set if it is generated."""


@dataclass(frozen=True)
class Leaf:
    """A table that holds rows itself: a plain one, or a partition."""

    oid: int
    attachment: str
    """It differs if the partition is detached and attached again."""
    file: int
    logged: bool
    logs_whole_rows: bool
    identity: list[str]


@dataclass(frozen=True)
class Facts:
    """One table at one moment."""

    oid: int
    name: str
    """Qualified, and quoted where it has to be."""
    owned: bool
    readable: bool
    hides_rows: bool
    has_heirs: bool
    partitioned: bool
    attributes: list[Attribute]
    primary_key: list[str]
    deferrable: bool
    leaves: list[Leaf]
    labels: list[str]
    """One for each label of an enum, and each composite type, that its values may be spelt with."""
    server: int

    @cached_property
    def generated(self) -> dict[str, Attribute]:
        return {one.name: one for one in self.attributes if one.expression is not None}

    @property
    def identity(self) -> list[str]:
        """The columns by which the log names a row, unless it gives all."""
        return self.leaves[0].identity if self.leaves else self.primary_key

    @property
    def key(self) -> list[str]:
        return [] if self.has_heirs else self.primary_key or self.identity

    @cached_property
    def obstacle(self) -> str | None:
        """Why its log would be incomplete, or publishing it would make its updates fail."""
        full = f"ALTER TABLE {self.name} REPLICA IDENTITY FULL"
        if not all(leaf.logged for leaf in self.leaves):
            return "it is a view, or an unlogged or foreign table, and so has no log"
        if self.has_heirs:
            return "other tables inherit from it"
        if self.hides_rows:
            return "row security hides rows that the log would show; grant the account BYPASSRLS"
        if self.partitioned and (self.deferrable or not self.primary_key):
            return "it needs a primary key that is not deferrable, for its partitions to inherit"
        for leaf in self.leaves:
            if not (leaf.logs_whole_rows or leaf.identity):
                if self.primary_key and not self.deferrable:
                    fix = full.replace("FULL", "DEFAULT")
                    return f"it has no replica identity; run, for each partition if any: {fix}"
                lacks = "its primary key is deferrable" if self.deferrable else "it has no key"
                return f"{lacks}; give it a plain primary key, or run: {full}"
            whole = leaf.logs_whole_rows and self.server >= _REFUSES_GENERATED_IDENTITY
            if self.generated and (whole or self.generated.keys() & leaf.identity):
                return "its replica identity has a generated column, which the log leaves out"
        return None

    def inputs_of(self, generated: str) -> list[Attribute]:
        """The columns that a generated one may be computed from."""
        text = str(self.generated[generated].expression)
        return [
            one
            for one in self.attributes
            if one.expression is None and one.name.replace('"', '""') in text
        ]

    def agrees_with(self, relation: Relation) -> bool:
        """Whether those are the columns that it has now."""
        sent = (one for one in self.attributes if one.expression is None)
        return {(one.name, one.type, one.modifier) for one in sent} == set(relation.columns)


def survey(dialect: Dialect, names: Collection[str]) -> Mapping[str, Facts]:
    """Those of the tables that exist, by their quoted names."""
    found = {}
    for name, *row in dialect.connection.execute(_TABLES, {"names": list(names)}):
        row[7] = [Attribute(*one) for one in row[7] or ()]
        row[10] = [Leaf(*one) for one in row[10] or ()]
        found[name] = Facts(*row)
    return found
