"""`etlrelay test`."""

import shutil
from pathlib import Path

import pytest

from tests.support.commands import ROOT, listing

FLOWS = """
    params: {low: {type: int, default: 0}, salt: {env: SALT}}
    contracts:
      At: {zip: optional text}
      In: {id: int, code: optional text, price: "optional decimal(30,2)", tags: optional list<text>,
           at: optional At}
    datasets:
      in: {type: kafka, brokers_env: BROKERS, topic: t, contract: In, metadata: {origin: key}}
      loose: {type: sql, connection_url_env: URL, table_name: t, fields: {n: N}, min_rows: 9}
      out: {type: sql, connection_url_env: URL, table_name: out}
      bad: {type: file, path: bad.csv}
      other: {type: file, path: other.csv}
    flows:
      a: [{id: r, read: in}, where: "id > ${low} AND ${salt} = 's'", write: out]
      b: [from: r.rejected, write: bad]
      c: [read: loose, derive: {n: 10 // n}, write: other]
    tests:
      it:
        params: {salt: s}
"""


@pytest.fixture
def trial(flow):
    return lambda *lines, text=FLOWS: flow(
        text + "".join(f"        {one}\n" for one in lines), "test"
    )


def test_the_example_passes_and_touches_nothing(cli):
    shutil.copy(ROOT / "docs/examples/customers/pipeline.yaml", "p.yaml")
    result = cli("test", "p.yaml")
    assert (result.status, result.out.splitlines()[-1]) == (0, "1 test passed")
    assert listing(Path()) == ["p.yaml"]


def test_values_are_taken_as_typed_and_bad_ones_are_routed(trial):
    row = "{id: 1, code: 007, price: 12345678901234567890.10, tags: [007, null], origin: k}"
    result = trial(
        f"given: {{in: [{row}, {{id: x}}, {{id: -1}}]}}",
        f"expect: {{out: [{row}], bad: [{{reason_code: type, position: row 2}}]}}",
    )
    assert result.status == 0, result


@pytest.mark.parametrize(
    ("expected", "diff"),
    [
        ("[{id: 2}, {id: 1}]}", None),
        ("[{id: 2}, {id: 1}]}\n        ordered: true", "is in another place"),
        ("[{id: 1}]}", "+ {id: 2}"),
        ("[{id: 1}, {id: 2}, {id: 2}]}", "- {id: 2}"),
        ("[{cod: 1}]}", 'did you mean "code"'),
        ("[{id: 1}, {id: 2.5}]}", "- {id: 2.5}"),
        ("[{id: 1, at: {town: x}}, {id: 2}]}", '- {id: 1, at: {"town":"x"}}'),
        ("[]}", "expected 0 rows (-), got 2 (+)"),
        ("[{id: 1, code: ''}, {id: 2}]}", "+ {id: 1, code: null}  <- differs in code"),
    ],
)
def test_a_mismatch_is_shown_and_exits_with_4(trial, expected, diff):
    result = trial("given: {in: [{id: 1}, {id: 2}]}", f"expect: {{out: {expected}")
    assert (result.status, (diff or "passed") in result.out) == (4 if diff else 0, True), result


def test_parameters_and_a_dataset_with_no_contract(trial):
    text = FLOWS.replace("{salt: s}", "{salt: s, low: 1}")
    given = "given: {in: [{id: 1}, {id: 2}], loose: [{n: 5}]}"
    assert trial(given, "expect: {out: [{id: 2}], other: [{n: 2}]}", text=text).status == 0


@pytest.mark.parametrize(
    ("n", "ending", "status", "said"),
    [
        ("'a'", "fails: anything", 3, "type-mismatch"),
        ("0", "fails: row 1", 0, "passed"),
        ("0", "fails: something else", 4, "row 1"),
        ("0", "expect: {other: []}", 4, "row 1"),
        ("1", "fails: row 1", 4, "did not fail"),
    ],
)
def test_a_run_that_stops(trial, n, ending, status, said):
    result = trial(f"given: {{loose: [{{n: {n}}}]}}", ending)
    assert (result.status, said in result.out + result.err) == (status, True), result


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["given: {inn: []}", "fails: x"], 'did you mean "in"'),
        (["given: {in: [{idd: 1}]}", "fails: x"], 'did you mean "id"'),
        (["given: {in: []}", "expect: {other: []}"], '"other" depends on "loose"'),
        (["given: {in: [{at: {zipp: 1}}]}", "fails: x"], 'did you mean "zip"'),
        (["given: {loose: []}", "fails: x"], "give it a contract"),
        (["given: {in: []}", "expected: {}"], 'did you mean "expect"'),
        (["given: {in: []}"], "either expect or fails"),
    ],
)
def test_a_mistake_in_a_test_is_placed_and_exits_with_3(trial, lines, message):
    result = trial(*lines)
    assert (result.status, message in result.err, result.err[:7]) == (3, True, "p.yaml:"), result


def test_a_file_with_no_tests_does_not_pass(trial):
    assert "there are no tests" in trial(text=FLOWS.partition("    tests:")[0]).err


@pytest.mark.parametrize("value", ["[]", "{x: null}", ".inf", "0x10", "{x: [1.5]}"])
def test_any_value_that_yaml_has_can_be_expected(trial, value):
    text = FLOWS.replace("derive: {n: 10 // n}, ", "")
    result = trial(
        f"given: {{loose: [{{n: {value}}}]}}", f"expect: {{other: [{{n: {value}}}]}}", text=text
    )
    assert result.status == 0, result


def test_a_secret_comes_from_the_test_alone(trial, monkeypatch):
    monkeypatch.setenv("SALT", "s")
    result = trial("given: {in: []}", "fails: x", text=FLOWS.replace("{salt: s}", "{}"))
    assert (result.status, "under params" in result.err) == (3, True)
