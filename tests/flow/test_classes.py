"""Transformations and flows as classes."""

import asyncio
import importlib
import json
import shutil
import sys
import threading
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pytest
from etlrelay.testing import assert_implementations_agree, sample_rows
from pydantic import Field

from etlrelay.contracts import Contract
from etlrelay.contracts import Field as ContractField
from etlrelay_flow import (
    Column,
    DataContract,
    Extract,
    Flow,
    FlowError,
    Input,
    Load,
    Output,
    Profile,
    Transformation,
    TransformationOutputs,
)
from tests.support.commands import ROOT, listing
from tests.support.flows import jsonl, parquet, write_parquet

ENGINES = ["arrow", "polars", "pandas", "sql"]


@pytest.fixture
def example(folder, monkeypatch):
    shutil.copytree(ROOT / "docs/examples/customers_in_python", folder, dirs_exist_ok=True)
    monkeypatch.syspath_prepend(folder)
    yield importlib.import_module("customers")
    for name in ("customers", "models", "implementations"):
        sys.modules.pop(name, None)


@pytest.mark.parametrize("engine", ENGINES)
def test_the_example_gives_the_same_on_every_engine_and_runs_once(example, engine):
    function, calls = getattr(example.implementations, f"with_{engine}"), []

    @example.SortSignups.implementation(engine)
    def counted(signups):
        calls.append(engine)
        return function(signups)

    result = example.Customers.run(replace(example.local, dataframe_engine=engine))
    expected = ROOT / "docs/examples/customers/expected"
    assert (result.success, calls) == (True, [engine])
    assert parquet("out/customers.parquet") == jsonl(expected / "customers.jsonl")
    assert jsonl("out/metrics.jsonl") == jsonl(expected / "metrics.jsonl")
    nulls = pyarrow.csv.ConvertOptions(strings_can_be_null=True)
    quarantined = pyarrow.csv.read_csv("out/quarantine.csv", convert_options=nulls)
    assert quarantined.to_pylist() == jsonl(expected / "quarantine.jsonl")
    assert result.output("rejected").row_count == result.output("quarantine").row_count == 3
    assert result.output("sort-signups@1.0.0#metrics").value("valid_count") == 2


@pytest.mark.parametrize(
    "rows", [[], [(1, "a", "b", "C@d")], [(0, " ", "", None), (2, "", "", " ")]]
)
def test_the_implementations_agree(example, rows):
    signups = [dict(zip(example.Signup.model_fields, row, strict=True)) for row in rows]
    outputs = assert_implementations_agree(example.SortSignups, signups=signups, ordered=True)
    assert len(outputs["valid"]) + len(outputs["rejected"]) == len(rows)


def test_a_class_has_the_plan_of_its_yaml(example, flow):
    twin = flow(
        """
        name: customers
        contracts: {Signup: "models:Signup", Customer: "models:Customer",
                    Quarantined: "models:Quarantined", Counts: "models:Counts"}
        datasets:
          signups: {type: file, path: signups.csv, contract: Signup}
          customers: {type: file, path: out/customers.parquet, contract: Customer}
          quarantine: {type: file, path: out/quarantine.csv, contract: Quarantined}
          metrics: {type: file, path: out/metrics.jsonl, contract: Counts, critical: false}
        flows:
          signups-flow:
            - {id: signups, read: signups}
            - {id: sorted, python: "models:SortSignups"}
            - {id: customers, write: customers}
          quarantine-flow: [from: sorted.rejected, {id: quarantine, write: quarantine}]
          counts-flow: [from: sorted.metrics, {id: counts, write: metrics}]
        profiles: {local: {dataframe_engine: polars}}
        """,
        *("plan", "--profile", "local"),
    )
    assert twin.out == f"{example.Customers.plan(example.local)}\n"


def test_the_command_line_takes_a_class(example, cli):
    assert cli("check", "customers:Customers", "--profile", "customers:local").status == 0
    assert "sort-signups@1.0.0#rejected" in cli("plan", "customers:Customers").out
    assert "Mara Okoye" in cli("preview", "customers:Customers", "sorted.valid").out
    report = json.loads(cli("run", "customers:Customers", "--profile", "local", "--json").out)
    assert report["steps"]["sorted"]["rows_out"] == {"valid": 2, "rejected": 3, "metrics": 1}
    assert "succeeded" in cli("runs", "customers:Customers").out
    for arguments, words in [
        (["customers:Customer"], "not a subclass"),
        (["customers:Custommers"], 'did you mean "Customers"'),
        (["custommers:Customers"], 'did you mean "customers"'),
        (["customers:Customers", "--profile", "locl"], 'did you mean "local"'),
    ]:
        result = cli("run", *arguments)
        assert (result.status, words in result.err) == (3, True), result.err


class Number(DataContract):
    n: int


class Positive(DataContract):
    n: Annotated[int, Field(gt=0)]


@pytest.fixture
def split(folder):
    """A transformation with two outputs and no implementation, its flow, and a profile."""

    class Split(Transformation, version="2.1.0"):
        numbers: Input[Number]
        good: Output[Positive]
        rejected: Output[Number]

    class Numbers(Flow):
        raw: Extract[Number] = Extract(asset="in")
        parts = Split.step(numbers=raw)
        kept: Load[Positive] = Load(input=parts.good, asset="good")
        aside = Load(input=parts.rejected, asset="bad")

    write_parquet("in.parquet", n=[3, -1, 2])
    assets = {name: {"type": "file", "path": f"{name}.parquet"} for name in ("in", "good", "bad")}
    return Split, Numbers, Profile(name="test", assets=assets)


def by_sign(numbers):
    positive = pc.field("n") > 0
    return TransformationOutputs(good=numbers.filter(positive), rejected=numbers.filter(~positive))


@pytest.mark.parametrize(
    ("change", "code", "output", "words"),
    [
        (lambda t: {"rejected": None}, "missing-output", "rejected", "does not return"),
        (lambda t: {"rejects": t}, "undeclared-output", "rejects", "not declared"),
        (lambda t: {"good": t}, "contract-violation", "good", 'greater than 0 (n = "-1")'),
        (lambda t: {"rejected": t.rename_columns(["m"])}, "contract-violation", "rejected", '"n"'),
        (
            lambda t: {"rejected": t.append_column("m", t[0])},
            "contract-violation",
            "rejected",
            '"m"',
        ),
        (lambda t: {"rejected": pa.table({"n": ["1"]})}, "contract-violation", "rejected", "text"),
        (
            lambda t: {"rejected": pa.table({"n": [0.5]})},
            "contract-violation",
            "rejected",
            "valid int",
        ),
        (lambda t: {"rejected": [1]}, "contract-violation", "rejected", "builtins.list"),
    ],
)
def test_a_bad_output_is_named_and_nothing_is_published(split, folder, change, code, output, words):
    transformation, numbers, profile = split
    transformation.implementation("arrow")(by_sign)
    numbers.run(profile)
    before, heard = (parquet("good.parquet"), parquet("bad.parquet")), []
    numbers.on_output_failure()(heard.append)
    write_parquet("in.parquet", n=[7, -1])
    transformation.implementation("arrow")(lambda numbers: {**by_sign(numbers), **change(numbers)})
    result = numbers.run(profile, raise_on_failure=False)
    [error] = result.errors
    assert (result.success, result.has_diagnostic(code)) == (False, True)
    assert error.output == f"split@2.1.0#{output}"
    assert error.output in error.message
    assert words in error.message
    assert (parquet("good.parquet"), parquet("bad.parquet")) == before
    assert error.output in [one.output for one in heard] or code == "undeclared-output"
    assert {one.category for one in heard} == {code}
    with pytest.raises(FlowError, match=code):
        numbers.run(profile)
    assert heard[-1].attempt == 2


def test_a_tuple_is_refused(split):
    transformation, numbers, profile = split
    transformation.implementation("arrow")(lambda numbers: (numbers, numbers))
    with pytest.raises(FlowError, match=r"returned tuple; return TransformationOutputs\(good="):
        numbers.run(profile)


def test_an_empty_output_is_published(split):
    transformation, numbers, profile = split
    transformation.implementation("arrow")(by_sign)
    write_parquet("in.parquet", n=[1])
    result = numbers.run(profile)
    assert (result.output("rejected").row_count, parquet("bad.parquet")) == (0, [])
    with pytest.raises(ValueError, match="0 rows, not one"):
        result.output("rejected").value("n")
    with pytest.raises(KeyError, match="did you mean"):
        result.output("parts.god")


def test_validate_finds_mistakes_with_no_data(split):
    transformation, numbers, profile = split
    Path("in.parquet").unlink()

    def codes(*arguments):
        return [(one.code, one.message) for one in numbers.validate(*arguments).errors]

    assert "has no implementation" in codes()[0][1]

    @transformation.implementation("arrow")
    def forgetful(numbers):
        return TransformationOutputs(good=numbers, rejects=numbers)

    assert [code for code, _ in codes()] == ["missing-output", "undeclared-output"]
    transformation.implementation("arrow")(lambda number: None)
    assert 'did you mean "numbers"' in codes()[0][1]
    transformation.implementation("arrow")(by_sign)
    assert codes() == codes(profile) == []
    assert 'for "sql"' in codes(replace(profile, dataframe_engine="sql"))[0][1]
    assert len(codes(Profile(name="empty"))) == 3
    report = numbers.validate(profile.with_bindings({"bad": {"mode": "ovewrite"}}))
    assert (report.valid, Path(report.errors[0].file).name) == (False, "test_classes.py")
    with pytest.raises(FlowError, match="mode"):
        report.raise_for_errors()
    with pytest.raises(FlowError, match="is not bound"):
        numbers.run()


def test_a_load_has_to_suit_its_output_and_an_unused_one_is_a_warning(split):
    transformation, _, _ = split
    transformation.implementation("arrow")(by_sign)

    class Word(DataContract):
        n: str

    class Wrong(Flow):
        out: Load[Word] = Load(
            input=transformation.step(numbers=Extract[Number](asset="in")).good, asset="out"
        )

    found = Wrong.validate().diagnostics
    assert {one.code for one in found} == {"type-mismatch"}

    class Wasteful(Flow):
        raw: Extract[Number] = Extract(asset="in")
        parts = transformation.step(numbers=raw)

    assert {one.code for one in Wasteful.validate().diagnostics} == {"unused-output"}
    with pytest.raises(FlowError, match=r"add a Load with input=parts\.rejected"):
        Wasteful.run(split[2])


def test_no_contract_or_load_is_lost_in_a_family_of_classes(split):
    class Mixin:
        raw: Extract[Positive] = Extract(asset="in")

    class Writes(Flow):
        out = Load(input=Mixin.raw, asset="good")

    class Both(Writes, Mixin):
        pass

    with pytest.raises(FlowError, match="greater than 0"):
        Both.run(split[2])
    with pytest.raises(FlowError, match='no asset "godo"; did you mean "good"'):
        Both.run(split[2].with_bindings({"godo": {"type": "file", "path": "x.csv"}}))
    with pytest.raises(TypeError, match="an attribute of its own"):
        type("Listed", (Flow,), {"loads": [Load(input=Mixin.raw, asset="bad")]})
    with pytest.raises(TypeError, match="two names"):
        type("Twice", (Both,), {"again": Mixin.raw})
    Both.late = Load(input=Mixin.raw, asset="bad")
    with pytest.raises(TypeError, match="in the class's body"):
        Both.validate()


def test_mistakes_in_a_class_are_raised_where_it_is_defined(split):
    def define(**annotations):
        return type("T", (Transformation,), {"__annotations__": annotations})

    for make, words in [
        (lambda: define(a=Output[Number] | None), "cannot be optional"),
        (lambda: define(a=Input), "needs a contract"),
        (lambda: define(a=Input[int]), "has to be a DataContract"),
        (lambda: define(step=Output[Number]), "choose another name"),
        (lambda: split[0].step(), 'needs the input "numbers"'),
        (lambda: split[0].step(number=split[1].raw), 'did you mean "numbers"'),
        (lambda: Load(input=split[1].parts, asset="x"), "an output of a step"),
    ]:
        with pytest.raises(TypeError, match=words):
            make()
    with pytest.raises(ValueError, match='did you mean "rejected"'):
        split[1].on_output_failure(output="rejectd")


@pytest.mark.parametrize("critical", [True, False])
def test_a_callback_hears_of_its_sink_with_no_secret(split, monkeypatch, critical):
    transformation, numbers, profile = split
    transformation.implementation("arrow")(by_sign)
    monkeypatch.setenv("DB", "sqlite:////no/such/folder/hunter2.db")
    table = {"type": "sql", "connection_url_env": "DB", "table_name": "t", "critical": critical}
    heard = []
    numbers.on_output_failure(output="good")(lambda _: heard.append("the wrong one"))
    numbers.on_output_failure(output="rejected")(lambda _: 1 / 0)
    numbers.on_output_failure(output="rejected")(heard.append)
    result = numbers.run(profile.with_bindings({"bad": table}), raise_on_failure=False)
    [context] = heard
    assert result.success == Path("good.parquet").exists() == (not critical)
    assert (context.pipeline, context.step, context.sink) == ("numbers", "parts", "bad")
    assert (context.output, context.attempt) == ("split@2.1.0#rejected", 1)
    assert "sqlite:///" not in repr(context) + repr(result)
    assert any("ZeroDivisionError" in one.message for one in result.diagnostics)


def test_an_error_does_not_show_a_sensitive_value(folder):
    class Card(DataContract):
        n: Annotated[int, Column(sensitive=True)]

    class Leak(Transformation):
        cards: Input[Card]
        out: Output[Number]

    @Leak.implementation("arrow")
    def leak(cards):
        raise ValueError(cards["n"][0])

    with pytest.raises(RuntimeError, match=r"ValueError at test_classes\.py:\d+") as raised:
        Leak.apply({"cards": [{"n": 4711}]})
    assert "4711" not in str(raised.value)


def test_paths_and_state_are_under_the_base_path(split, folder, tmp_path):
    transformation, numbers, profile = split
    transformation.implementation("arrow")(by_sign)
    (base := tmp_path / "base").mkdir()
    moved = replace(profile, base_path=base).with_bindings({"in": {"path": folder / "in.parquet"}})
    numbers.run(moved)
    assert sorted(one.name for one in base.iterdir()) == [
        ".etlrelay",
        "bad.parquet",
        "good.parquet",
    ]
    assert listing(folder) == ["in.parquet"]
    assert not numbers.validate(moved.with_bindings({"bad": {"path": "../x.csv"}})).valid


def test_arun_leaves_the_loop_free_and_can_be_cancelled(split):
    transformation, numbers, profile = split
    entered, go_on = threading.Event(), threading.Event()

    @transformation.implementation("arrow")
    def waiting(numbers):
        entered.set()
        assert go_on.wait(30)
        return by_sign(numbers)

    async def main():
        task = asyncio.create_task(numbers.arun(profile))
        await asyncio.to_thread(entered.wait, 30)
        task.cancel()
        asyncio.get_running_loop().call_later(0.05, go_on.set)
        with pytest.raises(asyncio.CancelledError):
            await task
        assert not Path("good.parquet").exists()
        return await numbers.arun(profile)

    assert asyncio.run(main()).output("good").row_count == 2


@pytest.mark.parametrize("fails", [False, True])
def test_polars_computes_shared_work_once_over_a_spooled_input(split, fails):
    transformation, numbers, profile = split
    rows, seen, spooled = 2_500_000, [], []
    write_parquet("in.parquet", n=pa.arange(0, rows))

    def shared(column):
        seen.append(len(column))
        return column

    @transformation.implementation("polars")
    def lazily(numbers):
        spooled.extend(Path(".etlrelay").rglob("*.arrow"))
        both = numbers.select(pl.col("n").map_batches(shared, pl.Int64, is_elementwise=True))
        good = pl.col("n") > (-1 if fails else 0)
        return TransformationOutputs(good=both.filter(good), rejected=both.filter(~good))

    result = numbers.run(profile, raise_on_failure=False)
    assert not [one for one in threading.enumerate() if one.name.startswith("etlrelay_")]
    assert result.success != fails
    assert [one.exists() for one in spooled] == [False]
    assert fails or (sum(seen), result.output("good").row_count) == (rows, rows - 1)


def test_every_type_comes_back_from_every_engine():
    table = sample_rows(range(12))

    class Everything(DataContract):
        id: int

    fields = tuple(ContractField.of(one.name, one.type) for one in table.schema)
    Everything.__contract__ = Contract("Everything", fields)

    class Same(Transformation):
        rows: Input[Everything]
        out: Output[Everything]

    for engine in ENGINES:
        Same.implementation(engine)(lambda rows: rows)
    assert assert_implementations_agree(Same, rows=table, ordered=True)["out"].equals(table)
    Same.implementation("sql")(lambda: "select * replace (id + 1 as id) from rows")
    with pytest.raises(AssertionError, match='output "out" of sql differs from that of arrow'):
        assert_implementations_agree(Same, rows=table)
