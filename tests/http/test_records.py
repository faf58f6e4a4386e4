"""Columns, bad records, other formats, and cursors."""

import gzip
import shutil
from pathlib import Path

import pytest

from tests.support.apis import Reply, from_api
from tests.support.flows import jsonl

PAGES = "paginate: {page: p}"
APPEND = "mode: append"


def test_columns_come_from_every_page_and_values_are_exact(ok, api):
    first = b'[{"id": 1, "n": null,\r\n "big": 12345678901234567890, "s": "007"}]'
    api.gives(first, b'[{"id": 2, "n": 1.5, "long": 0.12345678901234567890, "r": {"a": [1]}}]', [])
    ok(from_api(f"{PAGES}, metadata: {{p: page}}"))
    assert Path("out.jsonl").read_text().splitlines() == [
        '{"id":1,"n":null,"big":12345678901234567890,"s":"007","long":null,"r":null,"p":1}',
        '{"id":2,"n":1.5,"big":null,"s":null,"long":0.12345678901234567890,"r":{"a":[1]},"p":2}',
    ]


def test_a_bad_record_names_its_page_and_its_place(ok, api):
    api.gives([{"id": 1}], [{"id": 2}, {"id": "x"}, 7], [])
    ok(from_api(PAGES, contract="{id: int}", routed="r"))
    assert jsonl("out.jsonl") == [{"id": 1}, {"id": 2}]
    assert [(row["position"], row["input"]) for row in jsonl("bad.jsonl")] == [
        ("page 2, record 2", '{"id": "x"}'),
        ("page 2, record 3", "7"),
    ]


@pytest.mark.parametrize("reply", [[], Reply(status=204)])
def test_no_records_need_a_contract(flow, ok, api, reply):
    api.gives(reply)
    assert "give it a contract" in flow(from_api()).err
    ok(from_api(contract="{id: int}"))
    assert jsonl("out.jsonl") == []


def test_one_record(ok, api):
    api.gives({"id": 1, "tags": ["a"]})
    ok(from_api("records: $"))
    assert jsonl("out.jsonl") == [{"id": 1, "tags": ["a"]}]


def test_a_file_behind_a_url(ok, api):
    api.gives(gzip.compress("id;name\r\n007;Zoë\r\n".encode("utf-8-sig")))
    ok(from_api("path: /export.csv.gz"))
    assert jsonl("out.jsonl") == [{"id": "007", "name": "Zoë"}]


def test_pages_of_csv(ok, api):
    api.gives(b"id,s\n1,a\n2,b\n", b"id,s\nx,c\n4,d\n", b"id,s\n")
    ok(from_api("format: csv, paginate: {offset: o}", contract="{id: int}", routed="r"))
    assert [row["id"] for row in jsonl("out.jsonl")] == [1, 2, 4]
    assert [row["position"] for row in jsonl("bad.jsonl")] == ["page 2, line 2"]
    assert [asked.query["o"] for asked in api.asked] == ["0", "2", "4"]


def test_parameters_stay_text(ok, api):
    api.gives([{"id": 1}])
    text = "        params: {who: text}" + from_api(
        'path: "/u/${who}/o?a=1", query: {q: ["${who}", true]}'
    )
    ok(text, "run", "--param", "who=../a b?c#d&e")
    assert api.asked[0].target == "/u/..%2Fa%20b%3Fc%23d%26e/o?a=1&q=..%2Fa+b%3Fc%23d%26e&q=true"


def test_several_endpoints_share_a_dataset(ok, api):
    api.answer = lambda asked: [{"id": 1}] if asked.path == "/v1/a%20b" else {"r": [{"id": 2}]}
    text = """
        datasets:
          shop:
            type: http
            base_url_env: API_URL
            path: /v1/${table}
            tables: [a b, other]
            per_table: {other: {path: /v2/other, records: r, cursor: {column: id}}}
          out: {type: file, path: "${table}.jsonl", mode: append}
        flows: {a: [read: shop, write: out]}
    """
    for _ in range(2):
        ok(text)
    assert (jsonl("a b.jsonl"), jsonl("other.jsonl")) == ([{"id": 1}] * 2, [{"id": 2}])


def test_version_1(cli, api):
    api.gives([{"id": 1}])
    Path("p.yaml").write_text("""
        version: 1
        processors: []
        source: {type: http, base_url_env: API_URL}
        sink: {type: file, path: out.jsonl, format: jsonl, storage: {type: local}}
    """)
    result = cli("run", "p.yaml")
    assert (result.status, jsonl("out.jsonl")) == (0, [{"id": 1}]), result.err


@pytest.fixture
def shop(api):
    """Its filter leaves out the bound itself."""
    records = []

    def answer(asked):
        since = asked.query.get("since")
        return [
            r for r in records if not since or r["at"] is None or r["at"] > type(r["at"])(since)
        ]

    api.answer = answer
    return records


def ids():
    return [row["id"] for row in jsonl("out.jsonl")]


@pytest.mark.parametrize("key", ["", "key: id"])
@pytest.mark.parametrize("contract", [None, "{id: int, at: optional timestamptz}"])
def test_ties_late_records_and_nulls_each_arrive_once(ok, api, shop, key, contract):
    cursor = f"cursor: {{column: at, param: since, lookback: 10m}}, {key}"
    nights = [
        [(1, "10:00"), (2, None)],
        [(3, "10:00"), (4, "09:50")],
        [],
        [(5, "11:00"), (6, None)],
        [],
    ]
    for night in nights:
        shop += [{"id": n, "at": at and f"2026-01-02T{at}:00Z"} for n, at in night]
        shutil.rmtree(".etlrelay", ignore_errors=True)
        assert "warning" not in ok(from_api(cursor, out=APPEND, contract=contract)).err
    assert ids() == [1, 2, 3, 4, 5, 6]
    sent = [asked.query.get("since") for asked in api.asked]
    assert sent == [None, *["2026-01-02T09:49:59Z"] * 3, "2026-01-02T10:49:59Z"]


@pytest.mark.parametrize(
    ("value", "more", "sent"),
    [
        (17, "", "16"),
        ("2026-01-02", "", "2026-01-01"),
        ("2026-01-02 03:04:05", "", "2026-01-02 03:04:04"),
        ("2026-01-02T03:04:05.678+01:00", "", "2026-01-02T02:04:04Z"),
        ("1970-01-01T00:01:00Z", "format: unix", "59"),
        ("2026-01-02T03:04:05Z", "format: '%d.%m.%Y'", "01.01.2026"),
        ("1970-01-01T00:01:00Z", "format: unix_ms", "59000"),
        ("17", "", "16"),
        ("20260101", "", "20260101"),
        ("01ARZ3NDEK", "", "01ARZ3NDEK"),
    ],
)
def test_the_parameter_is_spelt_as_the_records_are(ok, api, value, more, sent):
    api.gives([{"id": 1, "meta": {"at": value}}])
    for _ in range(2):
        ok(from_api(f"cursor: {{column: meta.at, param: since, {more}}}", out=APPEND))
    assert (ids(), api.asked[1].query) == ([1], {"since": sent})


def test_times_in_several_zones_are_compared_as_times(ok, api):
    first, later = (
        {"id": 1, "at": "2026-01-02T12:00:00+05:00"},
        {"id": 2, "at": "2026-01-02T08:00:00Z"},
    )
    api.gives([first], [first, later])
    for _ in range(2):
        ok(from_api("cursor: {column: at}", out=APPEND))
    assert ids() == [1, 2]


@pytest.mark.parametrize(
    ("record", "message"), [({"at": "03/04/2026"}, "no order"), ({"a": 1}, '"at"')]
)
def test_a_cursor_that_cannot_work_stops_the_run(flow, api, record, message):
    api.gives([record])
    result = flow(from_api("cursor: {column: at}", out=APPEND))
    assert (result.status, message in result.err) == (4, True)


def test_a_quiet_night_keeps_the_columns_and_their_types(ok, api):
    tie = {"id": 1, "n": 1.5, "r": {"a": 1}}
    api.gives([tie], [], [tie, {"id": 2, "n": None, "r": {"b": 2}}], [{"id": 3}])
    text = from_api("cursor: {column: id}", out=APPEND, steps="flatten: [r], derive: {n: n * r__a}")
    for _ in range(4):
        ok(text)
    assert [(row["id"], row["n"]) for row in jsonl("out.jsonl")] == [(1, 1.5), (2, None), (3, None)]


def test_a_failure_on_a_late_page_leaves_the_position(flow, api, cli):
    text = from_api(f"{PAGES}, cursor: {{column: id, param: since}}", out=APPEND)
    api.gives([{"id": 5}], [], [{"id": 9}], Reply(status=400), [{"id": 9}], [{"id": 7}], [])
    assert [flow(text).status for _ in range(3)] == [0, 4, 0]
    assert (ids(), "id = 9" in cli("state", "show", "p.yaml").out) == ([5, 9, 7], True)


def test_another_endpoint_does_not_inherit_the_position(flow, ok, api):
    api.gives([{"id": 5}])
    ok(from_api("path: /a, cursor: {column: id}", out=APPEND))
    assert flow(from_api("path: /b, cursor: {column: id}", out=APPEND)).status == 4


def test_numbers_in_text_are_compared_as_numbers(ok, api):
    api.gives([{"id": "99"}], [{"id": "99"}, {"id": "100"}])
    for _ in range(2):
        ok(from_api("cursor: id", out=APPEND))
    assert ids() == ["99", "100"]


def test_another_query_under_the_same_cursor_is_warned_of(ok, api):
    api.gives([{"id": 5}])
    texts = (from_api(f"query: {{repo: {repo}}}, cursor: id", out=APPEND) for repo in "aabb")
    assert ["query has changed" in ok(text).err for text in texts] == [False, False, True, False]


def test_a_key_that_no_record_has_stops_the_run(flow, api):
    api.gives([{"id": 5}])
    assert 'did you mean "id"' in flow(from_api("key: idd")).err


def test_text_stays_as_it_is_after_a_night_of_numbers(ok, api):
    api.gives(*([{"id": n, "s": value}] for n, value in enumerate(["A", 7, "A"])))
    for _ in range(3):
        ok(from_api("cursor: id", out=APPEND).replace("out.jsonl", "out.csv"))
    assert Path("out.csv").read_text().split()[1:] == ['0,"A"', '1,"7"', '2,"A"']


def test_the_type_of_the_content_is_heeded(flow, ok, api):
    headers = {"Content-Type": "text/csv; charset=windows-1251"}
    api.gives(Reply("id,s\n1,Привет\n".encode("cp1251"), headers=headers))
    ok(from_api("format: csv"))
    api.gives(Reply({"error": "quota"}, headers={"Content-Type": "application/json"}))
    assert "is JSON, not csv" in flow(from_api("format: csv")).err
    assert jsonl("out.jsonl") == [{"id": 1, "s": "Привет"}]


@pytest.mark.parametrize(
    "sink", ["delta, path: lake", "sql, connection_url_env: DB, table_name: t"]
)
@pytest.mark.parametrize("later", [[None], [{"n": "Bo"}, []]])
def test_an_upsert_leaves_no_part_of_a_record_stale(flow, api, monkeypatch, sink, later):
    monkeypatch.setenv("DB", "sqlite:///t.db")
    api.gives([{"id": 0, "m": {"n": "Ana"}}], [{"id": n, "m": m} for n, m in enumerate(later)])
    text = from_api(steps="flatten: true", out="mode: upsert, key: id, on_schema_change: evolve")
    first, second = (flow(text.replace("file, path: out.jsonl", sink)) for _ in range(2))
    assert (first.status, '"m__n" would keep its old values' in second.err) == (0, True)
