"""Accounts with only the rights that the docs list, and rights that change between two runs."""

import itertools
import json
import os
import re
import shutil
from contextlib import closing, contextmanager
from pathlib import Path

import polars as pl
import pyarrow.dataset as ds
import pytest
from botocore.session import Session
from pyarrow.fs import S3FileSystem

from etlrelay_s3 import streams
from etlrelay_s3.empty_objects import EmptyObjects
from etlrelay_s3.records import Records
from etlrelay_s3.service import Key, Service
from tests.s3.test_s3 import copying
from tests.support.commands import ROOT
from tests.support.flows import errors, jsonl

DOCS = (ROOT / "docs/scaling.md").read_text()
READING, WRITING = re.findall(r"```json\n(.*?)```", DOCS, re.DOTALL)
NEW_FILES = "path: in/*.csv, incremental: true"


@pytest.fixture
def account(bucket, monkeypatch):
    """Within the block, runs have only that policy. With none they have every right."""
    sts = Session().create_client("sts")

    @contextmanager
    def limited(policy):
        with monkeypatch.context() as patch:
            if policy:
                keys = sts.assume_role(
                    RoleArn="arn:minio:iam:::role/tests",
                    RoleSessionName="tests",
                    Policy=policy.replace("BUCKET", bucket.name),
                )["Credentials"]
                patch.setenv("AWS_ACCESS_KEY_ID", keys["AccessKeyId"])
                patch.setenv("AWS_SECRET_ACCESS_KEY", keys["SecretAccessKey"])
                patch.setenv("AWS_SESSION_TOKEN", keys["SessionToken"])
            yield

    with closing(sts):
        yield limited


@pytest.fixture
def load(flow, bucket, account):
    """Run a flow into lake/sales/, once a file has come for each of the numbers."""

    def run(policy, *numbers, source=NEW_FILES, mode="append", path="lake/sales/", kind="jsonl"):
        Path("in").mkdir(exist_ok=True)
        for number in numbers:
            Path(f"in/{number}.csv").write_text(f"n,k\n{number},{number}\n")
        with account(policy):
            sink = f'path: "{bucket.url}/{path}", format: {kind}, mode: {mode}'
            return flow(copying(source, sink))

    return run


@pytest.fixture
def dying(monkeypatch):
    """Within the block, no request is sent from the first write for which `now` is true."""

    @contextmanager
    def after(now):
        real, dead = Service.call, []

        def call(self, operation, key, **arguments):
            if dead or (not operation.startswith(("get", "head")) and now(operation)):
                dead.append(True)
                raise OSError("gone")
            return real(self, operation, key, **arguments)

        with monkeypatch.context() as patch:
            patch.setattr(Service, "call", call)
            yield dead

    return after


@contextmanager
def as_an_earlier_release(monkeypatch):
    """Its markers and notes were the same, but it left no signs."""
    with monkeypatch.context() as patch:
        patch.setattr(streams, "SIGNS", "other")
        patch.setattr(Records, "_sign", lambda *_: None)
        yield


def held(bucket, start="lake/sales/"):
    parts = [key for key in bucket.keys() if key.startswith(start) and "/part-" in key]  # noqa: SIM118
    return sorted(json.loads(line)["n"] for key in parts for line in bucket.get(key).splitlines())


def without(policy, action):
    document = json.loads(policy)
    for statement in document["Statement"]:
        statement["Action"] = [one for one in statement["Action"] if one != action]
    return json.dumps(document | {"Statement": [s for s in document["Statement"] if s["Action"]]})


def assert_stops(result):
    assert (result.status, "lost or doubled" in result.err) == (4, True), result.err


@pytest.mark.parametrize("more", ["", ", incremental: true"])
def test_get_object_is_enough_for_one_object(flow, bucket, account, more):
    bucket.put("lake/sales/a.csv", "n\n1\n")
    text = copying(f'path: "{bucket.url}/lake/sales/a.csv"{more}', "path: o.jsonl, mode: append")
    with account(without(READING, "s3:ListBucket")):
        assert (flow(text).status, jsonl("o.jsonl")) == (0, [{"n": 1}])


def test_an_object_that_is_denied_is_told_from_one_that_is_missing(flow, bucket, account):
    bucket.put("lake/other.csv", "n\n1\n")
    with account(without(READING, "s3:ListBucket")):
        [denied], [missing] = (
            errors(flow(copying(f'path: "{bucket.url}/lake/{key}"', "path: o.jsonl")))
            for key in ("other.csv", "sales/none.csv")
        )
    assert f"s3:GetObject is denied on {bucket.url}/lake/other.csv;" in denied
    assert f"{bucket.url}/lake/sales/none.csv is not an object" in missing


@pytest.mark.parametrize("path", ["lake/sales/", "lake/sales", "lake/sales/*.csv"])
def test_a_folder_or_a_glob_needs_list_bucket(flow, bucket, account, path):
    bucket.put("lake/sales/a.csv", "n\n1\n")
    text = copying(f'path: "{bucket.url}/{path}", format: csv', "path: o.jsonl")
    with account(without(READING, "s3:ListBucket")):
        [error] = errors(flow(text))
    assert f"s3:ListBucket is denied on {bucket.url}/lake/sales/" in error
    with account(READING):
        assert (flow(text).status, jsonl("o.jsonl")) == (0, [{"n": 1}])


@pytest.mark.parametrize("action", ["GetObject", "PutObject", "DeleteObject", "ListBucket"])
def test_a_denial_names_the_action_and_the_key(load, bucket, action):
    result = load(without(WRITING, f"s3:{action}"), 1)
    assert f"s3:{action} is denied on {bucket.url}/lake/sales/" in result.err
    assert (load(WRITING).status, held(bucket)) == (0, [1])


@pytest.mark.parametrize("path", ["lake/sales/", "lake/sales/2026/"])
def test_a_confined_account_replaces_and_appends_and_leaves_only_parts(load, bucket, path):
    for policy, number, mode, expected in [
        (WRITING, 1, "replace", [1]),
        (None, 2, "append", [1, 2]),
        (WRITING, 3, "append", [1, 2, 3]),
        (WRITING, 4, "replace", [4]),
    ]:
        result = load(policy, number, source=f"path: in/{number}.csv", mode=mode, path=path)
        assert (result.status, "warning" in result.err, held(bucket)) == (0, False, expected)
    assert len(bucket.keys()) == 1


def test_it_replaces_a_file(load, bucket):
    for number in (1, 2):
        source = f"path: in/{number}.csv"
        assert load(WRITING, number, source=source, mode="replace", path="lake/sales/a").status == 0
    assert (bucket.keys(), bucket.get("lake/sales/a")) == (["lake/sales/a"], b'{"n":2,"k":2}\n')


def test_its_positions_outlive_the_state_folder_and_a_change_of_rights(load, bucket):
    lists_all = WRITING.replace('"lake/sales/*"', '"*"')
    for number, policy in enumerate([WRITING, WRITING, None, lists_all, WRITING]):
        result = load(policy, number)
        assert (result.status, "warning" in result.err) == (0, False), result.err
        shutil.rmtree(".etlrelay")
    assert held(bucket) == [0, 1, 2, 3, 4]


def test_a_partitioned_folder_needs_no_slash(load, bucket):
    for number in range(2):
        assert load(WRITING, number, path="lake/sales", mode="append, partition_by: k").status == 0
        shutil.rmtree(".etlrelay")
    assert held(bucket) == [0, 1]


def test_it_may_be_allowed_to_list_more_than_it_may_write(load, bucket):
    for number in range(2):
        assert load(WRITING.replace('"lake/sales/*"', '"*"'), number).status == 0
        shutil.rmtree(".etlrelay")
    assert (load(WRITING, 2).status, held(bucket)) == (0, [0, 1, 2])


@pytest.mark.parametrize("policy", [None, WRITING], ids=["ordinary", "confined"])
def test_other_programs_read_a_folder_that_keeps_positions(load, bucket, s3_server, policy):
    for number in (1, 2):
        assert load(policy, number, kind="parquet").status == 0
    keys = os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"]
    options = dict(zip(("aws_access_key_id", "aws_secret_access_key"), keys, strict=True))
    options |= {"aws_endpoint_url": s3_server, "aws_region": "us-east-1", "aws_allow_http": "true"}
    frame = pl.scan_parquet(f"{bucket.url}/lake/sales/", storage_options=options).collect()
    s3 = S3FileSystem(
        access_key=keys[0], secret_key=keys[1], endpoint_override=s3_server, region="us-east-1"
    )
    table = ds.dataset(f"{bucket.name}/lake/sales/", filesystem=s3).to_table()
    assert sorted(frame["n"]) == sorted(table["n"].to_pylist()) == [1, 2]
    # DuckDB reads S3 through an extension that it downloads. It skips keys that end in a slash.
    inside = (key for key in bucket.keys() if key.startswith("lake/sales/"))  # noqa: SIM118
    assert all(key.endswith((".parquet", "/")) for key in inside)


@pytest.mark.parametrize("earlier", [False, True])
@pytest.mark.parametrize("keeps_state", [False, True])
def test_positions_out_of_sight_stop_it(load, bucket, monkeypatch, earlier, keeps_state):
    with as_an_earlier_release(monkeypatch) if earlier else monkeypatch.context():
        load(None, 1)
    if not keeps_state:
        shutil.rmtree(".etlrelay")
    assert_stops(result := load(WRITING, 2))
    assert held(bucket) == [1]
    needed = re.search(r"at s3://\w+/(\S+\*)", result.err)[1]
    wider = WRITING.replace('"lake/sales/*"', f'"lake/sales/*", "{needed}"')
    wider = wider.replace('/lake/sales/*"', f'/lake/sales/*", "arn:aws:s3:::BUCKET/{needed}"')
    assert (load(wider).status, held(bucket)) == (0, [1, 2])
    assert_stops(load(WRITING, 3))


def test_one_run_with_more_rights_opens_an_earlier_releases_folder(load, bucket, monkeypatch):
    with as_an_earlier_release(monkeypatch):
        load(None, 1, source="path: in/1.csv")
    assert_stops(load(WRITING, 2, source="path: in/2.csv"))
    load(None, source="path: in/2.csv")
    assert (load(WRITING, 3, source="path: in/3.csv").status, held(bucket)) == (0, [1, 2, 3])


def test_an_earlier_releases_run_is_not_taken_for_finished(
    flow, bucket, account, dying, monkeypatch
):
    Path("in.csv").write_text("n\n1\n")
    text = f"""
        datasets:
          in: {{type: file, path: in.csv}}
          first: {{type: file, path: first.jsonl, mode: append}}
          out: {{type: file, path: "{bucket.url}/lake/sales/", format: jsonl}}
        flows: {{a: [read: in, write: first, write: out]}}
    """
    with as_an_earlier_release(monkeypatch), dying(lambda name: name.startswith("complete")):
        assert (flow(text).status, jsonl("first.jsonl")) == (4, [{"n": 1}])
    with account(WRITING):
        assert_stops(flow(text))
    assert (flow(text).status, held(bucket), jsonl("first.jsonl")) == (0, [1], [{"n": 1}])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("first", "second", "source", "keeps_state"),
    [
        (WRITING, WRITING, NEW_FILES, False),
        (WRITING, None, NEW_FILES, False),
        (None, WRITING, NEW_FILES, False),
        (None, WRITING, "path: in/*.csv", True),
    ],
    ids=["confined", "widened", "narrowed", "narrowed, a retry"],
)
def test_a_run_that_dies_at_any_point_loses_and_doubles_nothing(
    load, bucket, dying, first, second, source, keeps_state
):
    for point in itertools.count():
        shutil.rmtree(".etlrelay", ignore_errors=True)
        # The folder itself has to be the limit of the rights, and each point needs its own.
        path, writes = f"lake/sales{point}/", itertools.count()
        before, after = (one and one.replace("lake/sales/", path) for one in (first, second))
        same = {"source": source, "path": path, "mode": "append, partition_by: k"}
        with dying(lambda _, writes=writes, point=point: next(writes) == point) as dead:
            failed = load(before, 1, 2, **same).status
        if not keeps_state:
            shutil.rmtree(".etlrelay")
        if (failed or source == NEW_FILES) and (result := load(after, **same)).status:
            assert first is None, (point, result.err)
            assert_stops(result)
            assert load(None, **same).status == 0
        assert held(bucket, path) == [1, 2], point
        if not dead:
            break
    assert point > 10


def test_a_long_value_in_empty_objects_is_wholly_old_or_wholly_new(bucket, dying):
    values = EmptyObjects(service := Service(dict), Key(bucket.name, "kept"))
    old, new = os.urandom(4000), os.urandom(3000)
    with closing(service):
        for point in itertools.count():
            values.put("a", old)
            writes = itertools.count()
            with dying(lambda _, writes=writes, point=point: next(writes) == point):
                try:
                    values.put("a", new)
                    break
                except OSError:
                    pass
            assert values.get("a") in (old, new)
        assert (values.get("a"), values.names(""), len(bucket.keys())) == (new, {"a"}, 3)
        bucket.client.delete_object(Bucket=bucket.name, Key=bucket.keys()[-1])
        with pytest.raises(OSError, match="damaged"):
            values.get("a")
        values.delete("a")
        assert (values.get("a"), bucket.keys()) == (None, [])
