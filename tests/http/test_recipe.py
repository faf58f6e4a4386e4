"""The manual's recipe."""

import re
from pathlib import Path

from tests.support.apis import Reply
from tests.support.commands import ROOT
from tests.support.databases import read_back


def order(key, day, *skus):
    items = [{"sku": sku} for sku in skus]
    when = f"2026-01-{day:02}T00:00:00Z"
    return {"id": key, "updated_at": when, "customer": {"name": "Ana"}, "items": items}


def test_orders_and_their_items(cli, api, monkeypatch):
    page = (ROOT / "docs" / "recipes" / "api.md").read_text()
    Path("shop.yaml").write_text(re.search(r"(?s)file=shop.yaml\n(.*?)```", page)[1])
    for name, value in {"SHOP_API": api.url, "SHOP_TOKEN": "t", "DB_URL": "duckdb:///s.db"}.items():
        monkeypatch.setenv(name, value)
    first = Reply({"data": [order(1, 1, "A", "B")]}, headers={"Link": "<?page=2>; rel=next"})
    nights = [
        (
            [first, {"data": [order(2, 2, "C"), order(3, 2, "D")]}],
            [*zip((1, 1, 2, 3), "ABCD", strict=True)],
        ),
        ([{"data": [order(3, 2, "D"), order(1, 3, "B")]}], [(1, "B"), (2, "C"), (3, "D")]),
        ([{"data": [order(2, 4)]}], [(1, "B"), (3, "D")]),
    ]
    for replies, items in nights:
        api.gives(*replies)
        result = cli("run", "shop.yaml")
        assert (result.status, "warning" in result.err) == (0, False), result.err
        assert read_back("duckdb:///s.db", "FROM items ORDER BY ALL") == items
    assert read_back("duckdb:///s.db", "SELECT count(customer__name) FROM orders") == [(3,)]
