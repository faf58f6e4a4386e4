from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from tests.support.flows import errors, jsonl

PROJECT = """
contracts: {Row: {code: text}}
datasets:
  in: {type: file, path: data/in.csv, contract: Row}
  out: {type: file, path: data/out.jsonl, fields: {code: renamed}}
  unused: {type: not_installed}
profiles:
  moved: {datasets: {out: {path: moved.jsonl}}}
  swapped: {datasets: {out: {type: file, path: swapped.jsonl}, in: {type: file, path: wide.csv}}}
  typo: {datasets: {ouy: {path: x.jsonl}}}
"""


@pytest.fixture
def project(folder):
    for name in ("data", "jobs"):
        Path(name).mkdir()
    Path("etlrelay.yaml").write_text(PROJECT)
    Path("data/in.csv").write_text("code\n007\n")
    Path("wide.csv").write_text("code,more\n1,2\n")
    Path("jobs/p.yaml").write_text("version: 2\nflows: {a: [read: in, write: out]}\n")


@pytest.mark.usefixtures("project")
def test_paths_follow_the_file_that_declares_them_and_state_the_project(cli, monkeypatch):
    monkeypatch.chdir("jobs")
    assert cli("run", "p.yaml").status == 0
    assert jsonl("../data/out.jsonl") == [{"renamed": "007"}]
    assert [path.name for path in Path("../.etlrelay").glob("[!.]*")] == ["jobs%2Fp.yaml"]


@pytest.mark.usefixtures("project")
def test_a_profile_changes_keys_or_replaces_all_but_the_contract(cli):
    for profile in ("moved", "swapped"):
        assert cli("run", "jobs/p.yaml", "--profile", profile).status == 0
    assert (jsonl("moved.jsonl"), jsonl("swapped.jsonl")) == ([{"renamed": "007"}], [{"code": "1"}])
    assert len(list(Path(".etlrelay").glob("*/*/runs"))) == 2
    assert 'did you mean "moved"' in cli("check", "jobs/p.yaml", "--profile", "move").err
    assert (
        "etlrelay.yaml:10:21: error[unknown-name]"
        in cli("check", "jobs/p.yaml", "--profile", "typo").err
    )


@pytest.mark.usefixtures("project")
def test_an_id_in_both_files_is_an_error(cli):
    with Path("jobs/p.yaml").open("a") as file:
        file.write("contracts: {Row: {x: int}}")
    assert '"Row" is declared in etlrelay.yaml:2 too' in cli("check", "jobs/p.yaml").err


def test_scalars_follow_yaml_1_2(flow):
    Path("in.csv").write_text("on,n\nNO,10\nSE,10\nNO,8\n")
    text = """
        datasets: {in: {type: file, path: in.csv}, out: {type: file, path: out.jsonl}}
        flows:
          a:
            - read: in
            - filter_rows: {column: on, operator: ==, value: NO}
            - filter_rows: {column: n, operator: ==, value: 010}
            - write: out
    """
    assert flow(text).status == 0
    assert jsonl("out.jsonl") == [{"on": "NO", "n": 10}]


PARAMETERS = """
    params:
      day: {type: date, default: yesterday}
      top: {type: int}
    datasets:
      in: {type: file, path: in.csv}
      out: {type: file, path: "out/${day}.jsonl"}
    flows:
      a:
        - read: in
        - limit: ${top}
        - write: out
"""


def test_parameters_fill_paths_and_options(flow):
    Path("in.csv").write_text("n\n1\n2\n")
    assert flow(PARAMETERS, "check").status == 0
    assert flow(PARAMETERS, "run", "--param", "top=1", "--param", "day=2026-03-14").status == 0
    assert jsonl("out/2026-03-14.jsonl") == [{"n": 1}]
    days = {datetime.now(UTC).date() - timedelta(days=1)}
    assert flow(PARAMETERS, "run", "--param", "top=2").status == 0
    days.add(datetime.now(UTC).date() - timedelta(days=1))
    assert any(Path(f"out/{day}.jsonl").exists() for day in days)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([], "give --param top=VALUE"),
        (["top=x"], '"x" is not a valid int'),
        (["top=1", "dya=2026-01-01"], 'did you mean "day"'),
    ],
)
def test_bad_parameters(flow, given, message):
    [error] = errors(flow(PARAMETERS, "run", *(f"--param={one}" for one in given)))
    assert message in error


def test_a_secret_parameter_stays_out_of_paths(flow):
    text = PARAMETERS.replace("{type: date, default: yesterday}", "{env: DAY}")
    assert "only SQL may use it" in flow(text, "check").err
