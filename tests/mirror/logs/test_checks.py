"""Mistakes that are found before anything connects."""

import pytest

from tests.support.logs import write_log

TOTAL = "aggregate: {by: id, columns: {n: count(*)}}"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cdc": "sometimes"}, "true, false, or a mapping"),
        ({"cdc": "{slot: My-Slot}"}, "lower-case letters"),
        ({"cdc": "{slots: a}"}, 'did you mean "slot"'),
        ({"cdc": f"{{publication: {'p' * 64}}}"}, "63 bytes"),
        ({"shop": "query: SELECT 1"}, "not a query"),
        ({"shop": "metadata: {op: operaton}"}, 'did you mean "operation"'),
        ({"shop": "min_rows: 1"}, "min_rows"),
        ({"mode": "replace"}, "replacing would lose"),
        ({"mode": "replace", "warehouse": "replace_where: {id: 1}"}, "each checkpoint"),
        ({"mode": "upsert", "warehouse": "newer_by: v"}, "remove newer_by"),
        ({"warehouse": "critical: false"}, "critical: false"),
        ({"mode": "append", "steps": TOTAL}, "never ends"),
        ({"steps": "write: bad"}, "a read of its own"),
        ({"steps": "limit: 5"}, "limit"),
    ],
)
def test_a_mistake_is_named(cli, options, message):
    write_log(**options)
    result = cli("check", "p.yaml")
    assert (result.status, message in result.err) == (3, True), result.err


def test_a_mirror_may_have_steps_that_need_all_rows(cli):
    write_log(steps=TOTAL)
    result = cli("check", "p.yaml")
    assert (result.status, "warning" in result.err) == (0, False), result.err


def test_another_database_has_no_log(database, catch_up):
    database("sqlite", "SHOP_URL")
    write_log()
    assert "cdc needs PostgreSQL" in catch_up(status=3).err
