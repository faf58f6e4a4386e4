"""Queries of PostgreSQL's catalogue. `:name` is a quoted table name, unless there is `:schema`."""

import sqlalchemy as sa

COLUMNS = sa.text("""
    SELECT a.attname, format_type(a.atttypid, a.atttypmod),
           a.attnotnull AND NOT a.atthasdef AND a.attidentity = '' AND t.typdefault IS NULL,
           c.relkind IN ('r', 'p') AND NOT c.relhasrules AND NOT c.relrowsecurity,
           a.attgenerated <> '', a.attidentity = 'a',
           c.relkind <> 'r' OR c.relhasrules OR c.relrowsecurity OR EXISTS (
               SELECT FROM pg_trigger WHERE tgrelid = c.oid AND NOT tgisinternal),
           a.attnotnull, a.atthasdef OR a.attidentity <> '', a.attnum, a.atttypid >= 10000,
           row_security_active(c.oid)
    FROM pg_class c
    JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    JOIN pg_type t ON t.oid = a.atttypid
    WHERE c.oid = to_regclass(:name) ORDER BY a.attnum
""")

# A domain counts as the type that it is based on, in an array too. No type below 10000 is one.
BASE_TYPES = sa.text("""
    SELECT a.attname,
           (WITH RECURSIVE base (oid, modifier, brackets, depth) AS (
                SELECT a.atttypid, a.atttypmod, '', 0
                UNION ALL
                SELECT CASE b.typtype WHEN 'd' THEN b.typbasetype ELSE b.typelem END,
                       CASE b.typtype WHEN 'd' THEN b.typtypmod ELSE modifier END,
                       CASE b.typtype WHEN 'd' THEN brackets ELSE '[]' END, depth + 1
                FROM base JOIN pg_type b ON b.oid = base.oid
                WHERE b.typtype = 'd'
                   OR b.oid = (SELECT typarray FROM pg_type WHERE oid = b.typelem)
            ) SELECT format_type(oid, modifier) || brackets FROM base ORDER BY depth DESC LIMIT 1)
    FROM pg_attribute a WHERE a.attrelid = to_regclass(:name) AND a.atttypid >= 10000
""")

# A view has the referrers of its base tables, and a partitioned table those of its partitions.
REFERRERS = sa.text("""
    WITH RECURSIVE under (oid) AS (
        SELECT CAST(to_regclass(:name) AS oid)
        UNION
        SELECT parts.oid FROM under, LATERAL (
            SELECT d.refobjid FROM pg_rewrite r JOIN pg_depend d ON d.objid = r.oid
            WHERE r.ev_class = under.oid AND r.ev_type = '1'
              AND d.classid = CAST('pg_rewrite' AS regclass)
              AND d.refclassid = CAST('pg_class' AS regclass)
            UNION SELECT inhrelid FROM pg_inherits WHERE inhparent = under.oid) AS parts (oid)
    )
    SELECT n.nspname, c.relname, bool_or(k.confdeltype IN ('c', 'n', 'd')) FROM pg_constraint k
    JOIN pg_class c ON c.oid = k.conrelid JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE k.confrelid IN (TABLE under) AND k.conrelid NOT IN (TABLE under)
    GROUP BY 1, 2, c.relispartition ORDER BY c.relispartition, 1, 2
""")

FOREIGN_KEYS = sa.text("""
    SELECT array_agg(CAST(a.attname AS text)), array_agg(CAST(b.attname AS text))
    FROM pg_constraint k, unnest(k.conkey, k.confkey) AS pair (own, referred),
         pg_attribute a, pg_attribute b
    WHERE k.conrelid = to_regclass(:name) AND k.confrelid = to_regclass(:to)
      AND (a.attrelid, a.attnum, b.attrelid, b.attnum) = (k.conrelid, own, k.confrelid, referred)
    GROUP BY k.oid
""")

# These counters include rows that rights or row security hide from the account.
ROWS_CHANGED = sa.text("""
    SELECT pg_stat_get_xact_tuples_deleted(c.oid) + pg_stat_get_xact_tuples_updated(c.oid)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = :schema AND c.relname = :name AND current_setting('track_counts') = 'on'
""")

IS_LOCKED_HERE = sa.text("""
    SELECT count(*) > 0 FROM pg_locks WHERE pid = pg_backend_pid() AND relation = to_regclass(:name)
""")

MAY_USE = sa.text("""
    SELECT bool_and(has_table_privilege(to_regclass(:name), privilege))
    FROM unnest(ARRAY['SELECT', 'INSERT', 'UPDATE', 'DELETE']) AS privilege
""")

# The roles that may create a table in the same schema, or insert into one. Null is every role.
LOADERS = sa.text("""
    WITH here AS (
        SELECT * FROM pg_namespace
        WHERE oid = (SELECT relnamespace FROM pg_class WHERE oid = to_regclass(:name)))
    SELECT (SELECT rolname FROM pg_roles WHERE oid = grantee) FROM (
        SELECT grantee FROM here, aclexplode(COALESCE(nspacl, acldefault('n', nspowner)))
        WHERE privilege_type = 'CREATE'
        UNION
        SELECT grantee FROM here JOIN pg_class c ON c.relnamespace = here.oid,
                            aclexplode(COALESCE(relacl, acldefault('r', relowner)))
        WHERE privilege_type = 'INSERT') AS loaders
""")

# An identity's sequence depends on its column. The default of a serial depends on its sequence.
SEQUENCES = sa.text("""
    SELECT a.attname, CAST(CAST(s.seqrelid AS regclass) AS text), s.seqmax,
           has_sequence_privilege(s.seqrelid, 'UPDATE'),
           CASE WHEN has_sequence_privilege(s.seqrelid, 'SELECT, USAGE')
                THEN pg_sequence_last_value(s.seqrelid) END,
           has_column_privilege(a.attrelid, a.attnum, 'SELECT')
    FROM pg_attribute a JOIN pg_sequence s ON s.seqincrement > 0 AND s.seqrelid IN (
        SELECT objid FROM pg_depend WHERE refobjid = a.attrelid AND refobjsubid = a.attnum
        AND classid = CAST('pg_class' AS regclass) AND deptype = 'i'
        UNION
        SELECT refobjid FROM pg_attrdef f JOIN pg_depend d ON d.objid = f.oid
        WHERE d.classid = CAST('pg_attrdef' AS regclass)
          AND (adrelid, adnum) = (a.attrelid, a.attnum))
    WHERE a.attrelid = to_regclass(:name) AND a.attname = ANY (CAST(:columns AS text[]))
      AND CAST(a.atttypid AS regtype) IN ('smallint', 'integer', 'bigint', 'numeric')
""")

PREFER_INDEX = sa.text("""
    SELECT set_config('jit', 'off', true), set_config('enable_hashjoin', unindexed, true),
           set_config('enable_mergejoin', unindexed, true)
    FROM (SELECT (count(*) = 0)::text AS unindexed FROM pg_index i
          WHERE i.indrelid = to_regclass(:name) AND i.indisvalid AND i.indpred IS NULL
            AND CAST(:key AS text[]) <@ ARRAY(
                SELECT attname::text FROM pg_attribute WHERE attrelid = i.indrelid
                AND attnum = ANY (i.indkey[0 : cardinality(CAST(:key AS text[])) - 1]))) AS found
""")

BASE_TABLES = sa.text("""
    SELECT c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE n.nspname = COALESCE(:schema, current_schema())
      AND c.relkind IN ('r', 'p') AND NOT c.relispartition
""")

# The key of a table does not cover the tables that inherit from it, though a SELECT does.
PRIMARY_KEY = sa.text("""
    SELECT a.attname, k.conname,
           c.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid)
    FROM pg_constraint k JOIN pg_class c ON c.oid = k.conrelid,
         unnest(k.conkey) WITH ORDINALITY AS part (number, place), pg_attribute a
    WHERE k.conrelid = to_regclass(:name) AND k.contype = 'p'
      AND (a.attrelid, a.attnum) = (k.conrelid, number)
    ORDER BY place
""")

# A query sees pg_class as of its snapshot, and these functions see it as it is now.
IS_IN_SNAPSHOT = sa.text("""
    WITH RECURSIVE under (oid) AS (
        SELECT CAST(to_regclass(:name) AS oid)
        UNION SELECT inhrelid FROM pg_inherits JOIN under ON inhparent = under.oid)
    SELECT bool_and(c.oid IS NOT NULL
                    AND NULLIF(c.relfilenode, 0) IS NOT DISTINCT FROM pg_relation_filenode(c.oid))
    FROM under LEFT JOIN pg_class c USING (oid)
""")

KNOWN_TYPE = sa.text("""
    SELECT CASE WHEN name LIKE '%(%' THEN name ELSE format_type(to_regtype(name), NULL) END
    FROM unnest(CAST(:names AS text[])) WITH ORDINALITY AS given (name, place)
    WHERE to_regtype(name) IS NOT NULL ORDER BY place LIMIT 1
""")

STORAGE = sa.text("""
    SELECT CAST(c.oid AS bigint), CAST(c.relfilenode AS bigint), ARRAY(
        SELECT e.oid || ':' || md5(e.enumlabel) FROM pg_attribute a
        JOIN pg_type t ON t.oid = a.atttypid
        JOIN pg_enum e ON e.enumtypid IN (t.oid, t.typelem, t.typbasetype)
        WHERE a.attrelid = c.oid ORDER BY 1)
    FROM pg_class c WHERE c.oid = to_regclass(:name)
""")
