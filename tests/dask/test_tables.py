"""Mirrors on a cluster."""

import json
from pathlib import Path

import pytest
from distributed import Client

from tests.support import servers
from tests.support.mirrors import Database, write_mirror


@pytest.fixture
def databases(postgres_server, monkeypatch, tell_workers):
    with (
        servers.scratch_database(postgres_server) as source,
        servers.scratch_database(postgres_server) as target,
    ):
        urls = {"SHOP_URL": source, "WAREHOUSE_URL": target}
        for name, url in urls.items():
            monkeypatch.setenv(name, url)
        tell_workers(**urls)
        shop = Database("postgres", source)
        for name in "abcdef":
            shop.run(
                f"CREATE TABLE {name} (id int PRIMARY KEY, v int)",
                f"INSERT INTO {name} VALUES (1, 1), (2, 2)",
            )
        yield shop, Database("postgres", target)


def test_tables_are_spread_over_the_workers(cli, cluster, on_dask, databases):
    shop, warehouse = databases

    def tasks_done():
        with Client(cluster, set_as_default=False) as client:
            return client.run(lambda dask_worker: dask_worker.state.executed_count)

    write_mirror("cursor: v")
    before = tasks_done()
    assert cli("run", "p.yaml", *on_dask).status == 0
    assert all(count > before[worker] for worker, count in tasks_done().items())
    shop.run("DELETE FROM a WHERE id = 1", "INSERT INTO b VALUES (3, 3)")
    warehouse.run("ALTER TABLE c ADD CHECK (id < 3)")
    shop.run("INSERT INTO c VALUES (3, 3)")
    result = cli("run", "p.yaml", "--json", *on_dask)
    tables = json.loads(result.out)["tables"]
    assert (result.status, tables["c"]["status"], tables["b"]["rows_read"]) == (4, "failed", 1)
    assert [warehouse.rows(name) for name in "abdef"] == [shop.rows(name) for name in "abdef"]


def test_one_table_is_read_whole(cli, on_dask, databases):
    shop, warehouse = databases
    write_mirror("cursor: v")
    text = Path("p.yaml").read_text().replace('tables: ["*"]', "table_name: a")
    Path("p.yaml").write_text(text.replace("${table}", "a"))
    for number, backend in enumerate([(), on_dask, ()], 3):
        shop.run(
            f"INSERT INTO a VALUES ({number}, {number})", f"DELETE FROM a WHERE id = {number - 2}"
        )
        result = cli("run", "p.yaml", *backend)
        assert (result.status, warehouse.rows("a")) == (0, shop.rows("a")), result.err
