"""Paging never ends or loops in silence."""

import json
from pathlib import Path

import pytest

from etlrelay_http import paging
from tests.support.apis import Reply, from_api
from tests.support.flows import jsonl

ROWS = [{"id": n} for n in range(7)]
SIZES = [3, 1, 3]


def paged(asked):
    """Pages of 3, 1 and 3 records, which can be reached in every way."""
    given = asked.query | json.loads(asked.body or "{}").get("paging", {})
    number = int(given.get("page", given.get("after", "t1")[-1]))
    start = int(given.get("skip", sum(SIZES[: number - 1])))
    size = dict(zip((0, 3, 4), SIZES, strict=True)).get(start, 0)
    if number >= len(SIZES) or "skip" in given:
        return {"data": {"items": ROWS[start : start + size]}, "meta": {"token": None}}
    meta = {"next.url": f"?page={number + 1}&status=any", "token": f"t{number + 1}"}
    links = {"Link": f'</first>; rel="first", <{meta["next.url"]}>; rel="next"'}
    return Reply({"data": {"items": ROWS[start : start + size]}, "meta": meta}, headers=links)


@pytest.mark.parametrize(
    "how",
    [
        "link",
        "{next_url: meta.next.url}",
        "{token: meta.token, param: after}",
        "{page: page}",
        "{offset: skip}",
        "{token: meta.token, param: paging.after}, method: POST, body: {q: 1}",
    ],
)
def test_each_kind_goes_on_past_a_short_page(ok, api, how):
    api.answer = paged
    result = ok(
        from_api(f"path: /v1/o, query: {{status: any}}, records: data.items, paginate: {how}")
    )
    assert (jsonl("out.jsonl"), "warning" in result.err) == (ROWS, False)
    assert {(asked.path, asked.query["status"]) for asked in api.asked} == {("/v1/o", "any")}


def test_pages_may_start_at_zero_and_end_with_a_status(ok, api):
    api.gives(ROWS[:1], ROWS[1:], Reply(status=404))
    ok(from_api("paginate: {page: p, first: 0, end_status: 404}"))
    assert (jsonl("out.jsonl"), [asked.query["p"] for asked in api.asked]) == (ROWS, [*"012"])


def test_an_empty_page_that_names_another_is_not_the_last(ok, api):
    api.gives({"r": [], "t": 0}, {"r": None, "t": 1}, {"r": ROWS, "t": ""})
    ok(from_api("records: r, paginate: {token: t, param: t}"))
    assert jsonl("out.jsonl") == ROWS


TOKEN = "records: r, paginate: {token: t, param: t}"
MORE = {"Link": "</o?page=2>; rel=next"}


@pytest.mark.parametrize(
    ("options", "replies", "message"),
    [
        ("paginate: {page: p}", [ROWS], "page 2: it has the same records as page 1"),
        (TOKEN, [{"r": ROWS[:1], "t": "a"}, {"r": ROWS[1:], "t": "a"}], "page 2: it names page 2"),
        (TOKEN, [{"r": [], "t": n} for n in range(9)], "page 5: 5 empty pages"),
        (TOKEN, [{"r": ROWS, "t": {"a": 1}}], "page 1: paginate: t is a record"),
        (TOKEN, [{"r": ROWS, "t": "a"}, {"note": "quota"}], "page 2: the response lacks"),
        (
            TOKEN,
            [{"r": ROWS, "t": "a"}, b"<!DOCTYPE html><p>Log in"],
            "page 2: the response is HTML",
        ),
        (TOKEN, [{"r": ROWS, "t": "a"}, Reply(status=404)], "page 2: status 404"),
        ("records: r, paginate: {next_url: nxt}", [{"r": ROWS, "next": "/2"}], 'mean "next"'),
        ("records: r, paginate: {next_url: u}", [{"r": ROWS, "u": "file:///x"}], "no web address"),
        ("records: r, paginate: link", [{"r": ROWS, "next": "/2"}], "no Link header"),
        ("records: r", [{"r": ROWS, "has_more": True}], "there seem to be more pages"),
        ("records: itmes", [{"items": ROWS}], 'did you mean "items"'),
        ("method: GET", [Reply(ROWS, headers=MORE)], "names a next page"),
        ("method: GET", [{"data": ROWS}], "set records: data"),
        ("format: csv", [b"<html>Log in"], "an HTML page"),
        ("method: GET", [Reply(status=302, headers={"Location": "/o"})], "redirected more than"),
    ],
)
def test_a_fault_names_the_request_and_publishes_nothing(
    flow, api, monkeypatch, options, replies, message
):
    monkeypatch.setattr(paging, "_MOST_EMPTY_PAGES", 5)
    Path("out.jsonl").write_text("old")
    api.gives(*replies)
    result = flow(from_api(f"path: /o, {options}"))
    assert (result.status, message in result.err, "GET /o, page" in result.err) == (
        4,
        True,
        True,
    ), result.err
    assert Path("out.jsonl").read_text() == "old"


@pytest.mark.parametrize("how", ["link", "{next_url: paging.onward}"])
def test_a_first_page_that_names_no_other_is_doubted(ok, api, how):
    api.gives({"r": ROWS})
    assert "taken for the only page" in ok(from_api(f"records: r, paginate: {how}")).err


def test_one_page_alone_can_be_asked_for(ok, api):
    api.gives(Reply(ROWS, headers=MORE))
    ok(from_api("paginate: none"))
    assert (jsonl("out.jsonl"), len(api.asked)) == (ROWS, 1)


def test_a_record_that_moves_to_a_later_page_arrives_once(ok, api):
    api.gives([{"id": 1, "v": "old"}, {"id": 2}], [{"id": 1, "v": "new"}, {}, {}], [])
    assert "1 record came again" in ok(from_api("paginate: {page: p}, key: id")).err
    assert [(row["id"], row["v"]) for row in jsonl("out.jsonl")][:2] == [(2, None), (1, "new")]
    assert len(jsonl("out.jsonl")) == 4


@pytest.mark.parametrize(
    ("command", "requests"),
    [
        (["check"], 0),
        (["plan"], 0),
        (["preview"], 1),
        (["preview", "in"], 1),
        (["infer"], 3),
        (["check", "--connect"], 3),
    ],
)
def test_what_each_command_asks_for(ok, api, command, requests):
    api.answer = paged
    result = ok(from_api("records: data.items, paginate: link"), *command)
    assert (len(api.asked), Path("out.jsonl").exists()) == (requests, False)
    assert command != ["infer"] or "id: int" in result.out


@pytest.mark.parametrize(
    "failure",
    [
        {"r": None, "errors": [{"message": "Throttled"}]},
        {"r": ROWS[1:], "errors": [{"message": "Throttled"}]},
        {"r": None, "error": "Throttled"},
        {"ok": False},
    ],
)
def test_a_failure_with_status_200_is_not_the_last_page(flow, api, failure):
    api.gives({"r": ROWS[:1], "errors": [], "error": None, "ok": True}, failure, {"r": []})
    result = flow(from_api("records: r, paginate: {page: p}"))
    assert "page 2: the response reports a failure" in result.err
    assert (result.status, Path("out.jsonl").exists()) == (4, False)


@pytest.mark.parametrize("last", [{"has_more": True}, {"info": {"hasNextPage": True, "end": None}}])
def test_a_page_that_has_more_has_to_name_it(flow, api, last):
    api.gives({"r": ROWS[:1], "info": {"end": "a"}}, {"r": ROWS[1:], **last})
    result = flow(from_api("records: r, paginate: {token: info.end, param: after}"))
    assert (result.status, "names no next page" in result.err) == (4, True)


@pytest.mark.parametrize(("how", "warns"), [("", True), ("{page: p}", True), ("none", False)])
def test_fewer_records_than_the_total_are_warned_of(ok, api, how, warns):
    api.gives({"r": ROWS[:2], "total": 7}, {"r": [], "total": 7})
    result = ok(from_api(f"records: r, {how and 'paginate: '}{how}"))
    assert ("has total: 7, but 2 came" in result.err) == warns


def test_the_token_may_be_in_the_last_record(ok, api):
    api.answer = lambda asked: {"r": ROWS[int(asked.query.get("after", -1)) + 1 :][:3]}
    ok(from_api("records: r, paginate: {token: r.-1.id, param: after}"))
    assert jsonl("out.jsonl") == ROWS
    api.gives([{"sort": [1, "a"]}], [])
    ok(from_api("method: POST, body: {}, paginate: {token: -1.sort, param: search_after}"))
    assert json.loads(api.asked[-1].body) == {"search_after": [1, "a"]}
