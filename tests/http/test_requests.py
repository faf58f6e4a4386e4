"""Credentials, retries and limits."""

import base64
import gzip
import logging
import time
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from pathlib import Path
from types import SimpleNamespace

import pytest

from etlrelay_http import credentials, pacing
from tests.support.apis import Api, Reply, from_api, make_certificate, serving
from tests.support.flows import jsonl

SECRET = "s3cr3t/+"
ROWS = [{"id": 1}]
BASIC = "Basic " + base64.b64encode(f"me:{SECRET}".encode()).decode()
KINDS = {
    "auth: {bearer_env: KEY}": ("authorization", f"Bearer {SECRET}"),
    "auth: {basic: {username: me, password_env: KEY}}": ("authorization", BASIC),
    "auth: {header: X-Key, value_env: KEY}": ("x-key", SECRET),
    "auth: {query: key, value_env: KEY}": ("key", SECRET),
    "headers_env: {X-Key: KEY}": ("x-key", SECRET),
}
OAUTH2 = "auth: {oauth2: {token_url: /token, client_id: me, client_secret_env: KEY, scope: read}}"


@pytest.fixture(autouse=True)
def _key(monkeypatch):
    monkeypatch.setenv("KEY", f"{SECRET}\n")


@pytest.fixture
def clock(monkeypatch):
    """Time passes only while the client sleeps."""
    now = SimpleNamespace(seconds=0.0)
    sleep = lambda seconds: setattr(now, "seconds", now.seconds + max(seconds, 1e-6))  # noqa: E731
    for module in (pacing, credentials):
        monkeypatch.setattr(
            module, "time", SimpleNamespace(monotonic=lambda: now.seconds, sleep=sleep)
        )
    return now


@pytest.mark.parametrize("how", ["redirect", "link"])
@pytest.mark.parametrize("auth", KINDS)
def test_credentials_go_only_to_the_origin(ok, api, auth, how):
    with serving(Api()) as other:

        def answer(asked):
            if "last" in asked.query:
                return [{"id": 3}]
            there = other.url + asked.target
            headers = {"Location": there, "Link": f"<{there}>; rel=next", "Set-Cookie": "s=s3cr3t"}
            return Reply(ROWS, 307 if how == "redirect" else 200, headers)

        api.answer = answer
        other.gives(Reply([{"id": 2}], headers={"Link": f"<{api.url}/?last=1>; rel=next"}))
        ok(from_api(f"paginate: link, {auth}"))
    name, value = KINDS[auth]
    assert [(asked.headers | asked.query)[name] for asked in api.asked] == [value] * 2
    assert not any(part in str(other.asked) for part in ("s3cr3t", BASIC))
    assert len(other.asked) == 1


@pytest.mark.parametrize("auth", [*KINDS, OAUTH2])
def test_credentials_are_never_shown_or_stored(flow, cli, api, caplog, auth):
    def answer(asked):
        if asked.path == "/token":
            return {"access_token": "t0k3n-s3cr3t"}
        echo = {"target": asked.target, **asked.headers}
        return Reply(dict(reversed(echo.items())), 400) if len(api.asked) > 2 else ROWS

    caplog.set_level(logging.INFO)
    api.answer = answer
    text = from_api(f"cursor: {{column: id}}, {auth}", out="mode: append")
    results = [flow(text), *(cli("--log-level", "debug", "run", "p.yaml") for _ in range(2))]
    stored = [file.read_text() for file in Path().rglob("*") if file.is_file()]
    everything = str([results, stored, caplog.text])
    assert ("***" in results[-1].err, "s3cr3t" in everything, BASIC[6:] in everything) == (
        True,
        False,
        False,
    )


def test_an_account_and_a_key_in_the_base_url(ok, api, monkeypatch):
    monkeypatch.setenv("API_URL", api.url.replace("//", "//me:s3cr3t%2F+@") + "/v1/?key=k3y")
    api.gives(ROWS)
    ok(from_api("path: o"))
    assert (api.asked[0].target, api.asked[0].headers["authorization"]) == ("/v1/o?key=k3y", BASIC)


@pytest.mark.parametrize("in_form", [False, True])
def test_a_token_is_renewed_as_it_expires_or_is_refused(ok, api, clock, in_form):
    tokens, used = [], []

    def answer(asked):
        if asked.path == "/token":
            if (b"client_secret=" in asked.body) != in_form or b"scope=read" not in asked.body:
                return Reply(status=401)
            tokens.append(f"token{len(tokens)}")
            return {"access_token": tokens[-1], "expires_in": 100}
        used.append(asked.headers["authorization"][-1])
        clock.seconds += 50
        page = int(asked.query["p"])
        return Reply(status=401) if len(used) == 3 else [{"id": page}] * (page < 4)

    api.answer = answer
    ok(from_api(f"paginate: {{page: p}}, {OAUTH2}"))
    assert (used, len(jsonl("out.jsonl"))) == ([*"00122"], 3)


def test_a_link_keeps_a_value_that_the_base_url_has_too(ok, api, monkeypatch):
    monkeypatch.setenv("API_URL", f"{api.url}/?version=2")
    api.gives(Reply(ROWS, headers={"Link": "<?version=2&page=2>; rel=next"}), [])
    ok(from_api("paginate: link"))
    assert api.asked[1].target == "/?page=2&version=2"


def test_a_client_that_is_refused_stops_the_run(flow, api):
    api.gives(Reply({"error": "invalid_client"}, 401))
    result = flow(from_api(OAUTH2))
    assert (result.status, "token_url: status 401" in result.err) == (4, True)


WHOLE = gzip.compress(b'[{"id": 1}]')
FAULTS = {
    "429": Reply(status=429),
    "503": Reply(b"<html>busy", 503),
    "dropped": Reply(drops=True),
    "cut": Reply(b'[{"id"', headers={"Content-Length": 99}),
    "cut JSON": Reply(b'[{"id": 1}, '),
    "cut gzip": Reply(WHOLE[:-4], headers={"Content-Encoding": "gzip"}),
}


@pytest.mark.parametrize("fault", FAULTS.values(), ids=FAULTS)
def test_a_fault_is_retried_so_many_times(flow, ok, api, fault):
    api.gives(*[fault] * 5, Reply(WHOLE, headers={"Content-Encoding": "gzip"}))
    result = flow(from_api("retries: 2"))
    assert (result.status, "after 3 attempts" in result.err) == (4, True)
    ok(from_api("retries: 2"))
    assert (jsonl("out.jsonl"), len(api.asked)) == (ROWS, 6)


def test_a_server_that_is_silent_is_given_up(flow, api):
    api.answer = lambda _: time.sleep(0.3)
    assert "no answer came in 0.05 s" in flow(from_api("timeout: 50ms, retries: 0")).err


@pytest.mark.parametrize("as_date", [False, True])
def test_retry_after_is_honoured_within_a_limit(flow, ok, api, clock, as_date):
    later = format_datetime(datetime.now(UTC) + timedelta(seconds=500)) if as_date else 500
    api.gives(*[Reply(status=429, headers={"Retry-After": later})] * 2, ROWS)
    assert "over max_wait" in flow(from_api("max_wait: 1m")).err
    ok(from_api())
    assert 200 < clock.seconds < 501


def test_a_rate_limit_spaces_the_requests(ok, api, clock):
    times = []
    api.answer = lambda asked: (
        times.append(round(clock.seconds)) or [asked.query] * (len(times) < 4)
    )
    ok(from_api("rate_limit: 30/m, paginate: {page: p}"))
    assert times == [0, 2, 4, 6]


@pytest.mark.parametrize("packed", [False, True])
def test_a_response_has_a_limit(flow, api, packed):
    body = b"[" + b" " * 2_000_000 + b"]"
    api.gives(Reply(gzip.compress(body), headers={"Content-Encoding": "gzip"}) if packed else body)
    assert "over 1,000,000 bytes" in flow(from_api("max_response: 1MB")).err
    assert len(api.asked) == 1


def test_certificates_are_verified(flow, ok, folder, monkeypatch):
    make_certificate(folder / "key.pem", folder / "ca.pem")
    with serving(Api(folder / "key.pem")) as api:
        monkeypatch.setenv("API_URL", api.url)
        api.gives(ROWS)
        assert ("set ca_file" in flow(from_api()).err, api.asked) == (True, [])
        ok(from_api("ca_file: ca.pem"))
    assert jsonl("out.jsonl") == ROWS


@pytest.mark.parametrize(
    ("options", "command", "message"),
    [
        ("headers: {Authorization: Bearer x}", "check", "is a secret"),
        ("query: {api_key: x}", "check", "is a secret"),
        ("auth: {bearer_env: A, header: B}", "check", "just one of"),
        ("paginate: {token: t}", "check", "go together"),
        ("body: {a: 1}", "check", "needs method: POST"),
        ("path: 'https://elsewhere/x'", "check", "in base_url"),
        ("rate_limit: 5", "check", "10/s"),
        ("format: csv, records: r", "check", "needs JSON"),
        ("auth: {basic: {username: me, password_env: UNSET}}", "run", "the variable UNSET"),
    ],
)
def test_a_mistake_is_found_before_any_request(flow, api, options, command, message):
    result = flow(from_api(options), command)
    assert (result.status, message in result.err, api.asked) == (3, True, []), result.err
