"""The step `fetch`."""

import json
import threading

import pytest

from tests.support.apis import Reply, from_api
from tests.support.flows import jsonl

FETCH = "{id: f, fetch: {dataset: items, into: items}}"


def fetching(options="", contract=None, steps=FETCH, routed="f"):
    typed = "contract: Item, " * bool(contract)
    items = f'items: {{type: http, base_url_env: API_URL, path: "/o/{{id}}/i", {typed}{options}}}'
    text = from_api(steps=steps, more=items, routed=routed)
    return text.replace("contracts: {", f"contracts: {{Item: {contract or '{n: int}'}, ")


def serve(api, ids, items):
    api.answer = lambda asked: [{"id": n} for n in ids] if asked.path == "/" else items(asked)


@pytest.mark.parametrize("contract", [None, "{n: int}"])
def test_rows_keep_their_order_while_a_few_requests_are_made_at_once(ok, api, contract):
    together = threading.Barrier(4, timeout=20)

    def items(asked):
        number, page = int(asked.path.split("/")[2]), int(asked.query["p"])
        if number < 4 and page == 1:
            together.wait()
        return [{"n": number + page}] * (page <= number % 3)

    serve(api, range(300), items)
    ok(fetching("paginate: {page: p}", contract))
    assert jsonl("out.jsonl") == [
        {"id": n, "items": [{"n": n + 1 + page} for page in range(n % 3)]} for n in range(300)
    ]


def test_types_come_from_the_records_of_every_row(ok, api):
    replies = {"1": [{"a": None}], "2": {"a": 1.5, "b": "x"}}
    serve(api, [1, 2], lambda asked: replies[asked.path[3]])
    ok(fetching(steps=f"{FETCH}, explode: items, flatten: true"))
    assert jsonl("out.jsonl") == [
        {"id": 1, "items__a": None, "items__b": None},
        {"id": 2, "items__a": 1.5, "items__b": "x"},
    ]


def test_values_stay_text_and_one_that_cannot_is_a_bad_row(ok, api):
    serve(api, ["a/b?c#d", "..", "", None], lambda _: [])
    ok(fetching("query: {q: 'x {id}'}"))
    assert [asked.target for asked in api.asked[1:]] == ["/o/a%2Fb%3Fc%23d/i?q=x+a%2Fb%3Fc%23d"]
    assert jsonl("out.jsonl") == [{"id": "a/b?c#d", "items": []}]
    assert [row["id"] for row in jsonl("bad.jsonl")] == ["..", "", None]


def test_a_row_whose_request_or_records_fail_is_routed(flow, ok, api):
    replies = [[{"n": 1}], Reply("private", 404), Reply(status=500), [{"n": 1}, {"n": "x"}], [7]]
    serve(api, range(5), lambda asked: replies[int(asked.path[3])])
    ok(fetching("retries: 1", "{n: int}"))
    assert jsonl("out.jsonl") == [{"id": 0, "items": [{"n": 1}]}]
    assert [row["reason"] for row in jsonl("bad.jsonl")] == [
        "GET /o/{id}/i, page 1: status 404 (Not Found)",
        "GET /o/{id}/i, page 1: status 500 (Internal Server Error), after 2 attempts",
        "in items, n is not a valid int",
        "items would have an item that is no record",
    ]
    assert "row 2 of its input: GET" in flow(fetching("retries: 1", routed=False)).err


def test_credentials_that_are_refused_are_no_fault_of_a_row(flow, api):
    serve(api, [1], lambda _: Reply(status=401))
    result = flow(fetching())
    assert (result.status, "status 401" in result.err) == (4, True)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (fetching().replace("{id}", "{idd}"), 'did you mean "id"'),
        (fetching().replace("dataset: items", "dataset: itmes"), 'did you mean "items"'),
        (fetching().replace("dataset: items", "dataset: bad"), "of type http"),
        (fetching().replace("into: items", "into: id"), "such a column already"),
        (fetching("cursor: {column: n}"), "has a cursor"),
        (fetching("exclude_columns: n"), "do not apply"),
        (fetching(contract="{n: int}", steps=f"{FETCH}, where: 'items[1].m > 0'"), "m"),
    ],
)
def test_check_finds_mistakes_offline(flow, api, text, message):
    result = flow(text.replace("in: {type: http,", "in: {type: http, contract: Row,"), "check")
    assert (result.status, message in result.err, api.asked) == (3, True, []), result.err


def test_a_body_takes_the_values_of_a_row(ok, api):
    serve(api, [7], lambda _: [])
    ok(fetching('method: POST, body: {query: "{ id }", variables: {id: "{id}"}}'))
    assert json.loads(api.asked[1].body) == {"query": "{ id }", "variables": {"id": 7}}


def test_text_among_numbers_gains_no_quotes(ok, api):
    serve(api, ["A", 5], lambda _: [])
    ok(fetching())
    assert {asked.path for asked in api.asked[1:]} == {"/o/A/i", "/o/5/i"}
