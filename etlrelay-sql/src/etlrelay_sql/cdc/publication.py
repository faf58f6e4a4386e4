"""The publication, which decides whose changes the server sends."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

import sqlalchemy as sa

from etlrelay_sql.cdc.survey import Facts
from etlrelay_sql.dialects import Dialect

_PUBLICATION = sa.text("""
    SELECT CAST(p.oid AS bigint), CAST(p.xmin AS text), obj_description(p.oid, 'pg_publication'),
           pg_has_role(p.pubowner, 'USAGE'),
           p.pubinsert AND p.pubupdate AND p.pubdelete AND p.pubtruncate, p.pubviaroot,
           ARRAY(SELECT CAST(relid AS bigint) FROM pg_get_publication_tables(p.pubname)),
           (SELECT json_agg(json_build_array(
                CAST(r.prrelid AS bigint), CAST(r.oid AS bigint),
                CAST(CAST(r.prrelid AS regclass) AS text),
                COALESCE(to_jsonb(r) ->> 'prqual', to_jsonb(r) ->> 'prattrs') IS NOT NULL))
            FROM pg_publication_rel r WHERE r.prpubid = p.oid)
    FROM pg_publication p WHERE p.pubname = :name
""")
_SIGNED = sa.text("""
    SELECT pubname FROM pg_publication WHERE obj_description(oid, 'pg_publication') = :signature
""")
_RIGHTS = """
    SELECT has_database_privilege(current_database(), 'CREATE'),
           quote_ident(current_database()), quote_ident(current_user)
"""


@dataclass(frozen=True)
class Member:
    """A table that was added by name."""

    number: int
    """It is new each time that the table is added."""
    name: str
    filtered: bool


@dataclass(frozen=True)
class Publication:
    """As it is now. Only one that ETLRelay has made for this slot is ever changed."""

    name: str
    slot: str
    oid: int | None = None
    version: str = ""
    """Any change of its options gives another."""
    is_ours: bool = True
    may_alter: bool = True
    has_all_operations: bool = True
    via_root: bool = False
    sent: frozenset[int] = frozenset()
    members: Mapping[int, Member] = field(default_factory=dict)

    @classmethod
    def find(cls, dialect: Dialect, name: str, slot: str) -> "Publication":
        """If it is missing, the one that would be made."""
        row = dialect.connection.execute(_PUBLICATION, {"name": name}).first()
        if row is None:
            return cls(name, slot)
        oid, version, comment, may_alter, complete, via_root, sent, members = row
        by_table = {table: Member(*rest) for table, *rest in members or ()}
        ours = comment == _signature(slot)
        options = ours, may_alter, complete, via_root
        return cls(name, slot, oid, version, *options, frozenset(sent), by_table)

    def problems(self, tables: Collection[Facts], dialect: Dialect) -> Iterator[str]:
        """What keeps it from serving any of `tables`."""
        name = dialect.quote(self.name)
        if not self.has_all_operations:
            fix = f"ALTER PUBLICATION {name} SET (publish = 'insert, update, delete, truncate')"
            yield f"the publication leaves out some kinds of change; run: {fix}"
        if self.oid is None and tables:
            may_create, database, account = dialect.row(_RIGHTS)
            if not all(table.owned for table in tables):
                yield (
                    "only the owner of a table may publish it; as that, or as a superuser, run: "
                    f"CREATE PUBLICATION {name} FOR TABLE {_listed(tables)}"
                )
            elif not may_create:
                fix = f"GRANT CREATE ON DATABASE {database} TO {account}"
                yield f"this account may not create the publication; run: {fix}"

    def fault(self, table: Facts, dialect: Dialect) -> str | None:
        """Why not all changes of `table` would be sent, even after `statements`."""
        change = f"ALTER PUBLICATION {dialect.quote(self.name)}"
        oids = {table.oid, *(leaf.oid for leaf in table.leaves)}
        if any(self.members[oid].filtered for oid in oids & self.members.keys()):
            fix = f"{change} DROP TABLE {table.name}; {change} ADD TABLE {table.name}"
            return f"the publication has only some of its rows or columns; run: {fix}"
        if self.via_root and table.partitioned:
            fix = f"{change} SET (publish_via_partition_root = false)"
            return f"the publication would hide the TRUNCATE of a partition; run: {fix}"
        if self._has(table) or (self.is_ours and self.may_alter and table.owned):
            return None
        fix = f"{change} ADD TABLE {_listed([table])}"
        return f"it is not in the publication; as the owner of both, or as a superuser, run: {fix}"

    def membership(self, table: Facts) -> list[object]:
        """It differs if some changes of the table may have been left out meanwhile."""
        member = self.members.get(table.oid)
        return [self.oid, self.version, member.number if member else None]

    def statements(
        self, wanted: Collection[Facts], unwanted: Collection[int], dialect: Dialect
    ) -> Iterator[str]:
        """What makes it have the `wanted` tables, and not those with the `unwanted` oids."""
        name, leaving = dialect.quote(self.name), self.members.keys() & unwanted
        if self.oid is None and wanted:
            yield f"CREATE PUBLICATION {name}"
            yield f"COMMENT ON PUBLICATION {name} IS '{_signature(self.slot)}'"
        if leaving and self.is_ours and self.may_alter:
            names = ", ".join(f"ONLY {self.members[oid].name}" for oid in sorted(leaving))
            yield f"ALTER PUBLICATION {name} DROP TABLE {names}"
        if lacking := [table for table in wanted if not self._has(table)]:
            yield f"ALTER PUBLICATION {name} ADD TABLE {_listed(lacking)}"

    def _has(self, table: Facts) -> bool:
        if self.is_ours:
            return table.oid in self.members
        return all(leaf.oid in self.sent for leaf in table.leaves)


def signed_for(dialect: Dialect, slot: str) -> list[str]:
    """The names of the publications that ETLRelay has made for this slot."""
    return list(dialect.connection.scalars(_SIGNED, {"signature": _signature(slot)}))


def _signature(slot: str) -> str:
    return f"Kept up to date by ETLRelay, for the slot {slot}"


def _listed(tables: Collection[Facts]) -> str:
    """Without ONLY, the tables that inherit would be published too, and they may have no key."""
    return ", ".join(dict.fromkeys(f"ONLY {table.name}" for table in tables))
