"""Variables from files, where parameters come from, and several files in one command."""

import json
import os
from pathlib import Path

import pytest

from tests.support.flows import jsonl

FLOW = """
    params: {region: {env: REGION, secret: false%s}}
    datasets:
      in: {type: file, path: in.csv}
      out: {type: file, path: "out/${region}.jsonl"}
    flows: {a: [read: in, write: out]}
    profiles: {test: {params: {region: 007}}}
"""


@pytest.fixture(autouse=True)
def _input(folder, monkeypatch):
    Path("in.csv").write_text("n\n1\n")
    monkeypatch.delenv("REGION", raising=False)


def written():
    [file] = Path("out").glob("*.jsonl")
    file.unlink()
    return file.stem


def test_a_flag_comes_before_the_profile_the_variable_and_the_default(flow, ok, cli, monkeypatch):
    assert "needs REGION, which is not set" in flow(FLOW % "").err
    ok(FLOW % "", "check")
    ok(text := FLOW % ", default: eu")
    assert written() == "eu"
    monkeypatch.setenv("REGION", "north")
    ok(text)
    assert (written(), '"region": "north"' in cli("runs", "--json").out) == ("north", True)
    ok(text, "run", "--profile", "test")
    assert written() == "007"
    ok(text, "run", "--profile", "test", "--param", "region=x")
    assert written() == "x"


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (", secret: false", "", "secret: false"),
        ("env: REGION, ", "", "goes with env"),
        ("{region: 007}", "{regoin: 7}", 'did you mean "region"'),
        ("{region: 007}", "{region: [7]}", "a single value"),
        ("env: REGION", "type: date, env: REGION", "p.yaml:7:36: error[invalid-option]: parameter"),
    ],
)
def test_mistakes_in_parameters(flow, old, new, words):
    result = flow((FLOW % "").replace(old, new), "check", "--profile", "test")
    assert (result.status, words in result.err) == (3, True), result.err


def test_an_env_file_as_people_save_it(ok, cli, monkeypatch):
    Path("a.env").write_bytes(b'\xef\xbb\xbfexport REGION = "a${b} c"  # here\r\n\r\nX=1\r\n')
    Path("b.env").write_text("REGION=second")
    ok(FLOW % "", "run", "--env-file", "a.env")
    assert (written(), "REGION" in os.environ) == ("a${b} c", False)
    assert cli("--env-file", "a.env", "run", "p.yaml", "--env-file", "b.env").status == 0
    assert written() == "second"
    assert cli("--env-file", "a.env", "preview", "p.yaml", "a").status == 0
    monkeypatch.setenv("REGION", "real")
    cli("run", "p.yaml", "--env-file", "a.env")
    assert written() == "real"
    Path("a.env").write_text("REGION=a", "utf-16")
    assert (
        "a.env: error[missing-env]: --env-file: it is not UTF-8"
        in cli("--env-file=a.env", "runs").err
    )


def stage(name, source, top="", step=""):
    datasets = f"{{in: {{type: file, path: {source}}}, out: {{type: file, path: {name}.jsonl}}}}"
    text = f"version: 2\n{top}\ndatasets: {datasets}\nflows: {{a: [read: in, {step} write: out]}}"
    Path(f"{name}.yaml").write_text(text)
    return f"{name}.yaml"


def test_files_run_in_order_up_to_the_first_failure(cli):
    files = (
        stage("a", "in.csv"),
        stage("b", "a.jsonl"),
        stage("c", "gone.csv"),
        stage("d", "in.csv"),
    )
    result = cli("run", *files)
    assert (result.status, result.out) == (
        4,
        "Pipeline completed: a.yaml\nPipeline completed: b.yaml\n",
    )
    assert (jsonl("b.jsonl"), Path("d.jsonl").exists()) == ([{"n": 1}], False)
    said = json.loads(cli("run", *files, "--json").out)
    assert (said["status"], [(run["file"], run["status"]) for run in said["runs"]]) == (
        "failed",
        [("a.yaml", "succeeded"), ("b.yaml", "succeeded"), ("c.yaml", "failed")],
    )


def test_a_parameter_goes_to_the_files_that_declare_it(cli):
    files = stage("a", "in.csv"), stage("b", "a.jsonl", "params: {k: int}", 'derive: {k: "${k}"},')
    assert (cli("run", *files, "--param", "kk=2").status, Path("a.jsonl").exists()) == (3, False)
    assert cli("run", *files, "--param", "k=2").status == 0
    assert jsonl("b.jsonl") == [{"n": 1, "k": 2}]
