import resource
import signal
import subprocess
import time
from pathlib import Path

import duckdb
import pytest
import sqlalchemy as sa

from tests.support.commands import (
    ETLRELAY,
    file_block,
    filter_block,
    listing,
    run_process,
    sql_block,
    wait_for,
    write_pipeline,
)
from tests.support.servers import execute, free_port

GOOD_TOP = "a,b\n" + "some text,more text\n" * 400_000


@pytest.fixture(autouse=True)
def _old_output(folder):
    Path("in.csv").write_text("zip,n\n007,1\n")
    Path("out.csv").write_text("old")


def assert_untouched(folder):
    assert Path("out.csv").read_text() == "old"
    assert listing(folder) == ["in.csv", "out.csv", "p.yaml"]


def test_every_mistake_is_reported_with_its_line(cli):
    Path("p.yaml").write_text(
        "version: 1\n"
        "source:\n"
        "  type: file\n"
        "  pth: in.csv\n"
        "  format: csv\n"
        "  storage: {type: locl}\n"
        "processors:\n"
        "  - type: filter_row\n"
    )
    assert cli("run", "p.yaml") == cli("validate", "p.yaml")
    assert cli("run", "p.yaml") == (
        3,
        "",
        "p.yaml: error: sink: is required but missing\n"
        "p.yaml:2:1: error: source.path: is required but missing\n"
        'p.yaml:6:19: error: source.storage.type: unknown storage "locl"; did you mean "local"?\n'
        'p.yaml:4:3: error: source.pth: unknown key "pth"; did you mean "path"?\n'
        'p.yaml:8:11: error: processors[0].type: unknown processor "filter_row"; '
        'did you mean "filter_rows"?\n',
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "p.yaml: error: the file is empty"),
        ("a: 1\nb: 2\na: 3", "p.yaml:3:1: error: duplicate key"),
        ("a:\n\tb: 1", "p.yaml:2:1: error: YAML cannot be indented with tabs"),
        ("a: 1\n---\nb: 2", "p.yaml:2:1: error: a second YAML document"),
        ("a: 1\noperator: >=\n", "p.yaml:2:12: error: invalid YAML"),
        ('url: "postgresql://ada:hunter2@db\n', "p.yaml:2:1: error: invalid YAML"),
        ("a: " + "[" * 100, "p.yaml:1:67: error: nested deeper"),
        ("version: 77", "version: unsupported"),
    ],
)
def test_bad_yaml(cli, text, message):
    Path("p.yaml").write_text(text)
    result = cli("--log-level", "debug", "run", "p.yaml")
    assert (result.status, message in result.err, "hunter2" in result.err) == (3, True, False)


def test_a_pipeline_file_that_cannot_be_read(cli):
    write_pipeline()
    assert cli("run", "p.yml") == (3, "", 'p.yml: error: no such file; did you mean "p.yaml"?\n')
    assert cli("run", ".").status == 3


@pytest.mark.parametrize(
    ("pipeline", "message"),
    [
        ({"source": "inn.csv"}, r"source: inn.csv: file not found"),
        ({"source": "../in.csv"}, "outside the base directory"),
        ({"source": file_block("in.csv", format="parquet")}, "source: in.csv: Parquet magic bytes"),
        ({"sink": "no/out.csv"}, "sink: no/out.csv: create the output folder"),
        ({"processors": [filter_block("m", ">", 1)]}, 'processors[0]: unknown column "m"'),
        ({"processors": [filter_block("zip", ">", 1)]}, 'options: {types: {"zip": int}}'),
    ],
)
def test_a_failure_while_running_is_one_line_that_says_where(cli, folder, pipeline, message):
    result = cli("run", write_pipeline(**pipeline))
    [line] = result.err.splitlines()
    assert (result.status, result.out, line.startswith("p.yaml:")) == (4, "", True)
    assert message in line
    assert "Traceback" in cli("--log-level", "debug", "run", "p.yaml").err
    assert_untouched(folder)


@pytest.mark.slow
def test_a_failure_halfway_always_exits_with_4_and_keeps_the_old_output(folder):
    Path("in.csv").write_text(GOOD_TOP + "1,2,3\n" + GOOD_TOP)
    write_pipeline(sink=file_block("out.csv", format="parquet"))
    for _ in range(5):
        result = run_process("run", "p.yaml")
        assert (result.status, "source: in.csv: line 400002: 3 fields" in result.err) == (4, True)
    assert_untouched(folder)


def test_atomic_false_writes_in_place(cli):
    Path("in.csv").write_text(GOOD_TOP + "1,2,3\n")
    assert cli("run", write_pipeline(sink=file_block("out.csv", atomic=False))).status == 4
    assert Path("out.csv").read_text().startswith('"a","b"\n"some text"')


@pytest.mark.parametrize("kind", ["csv", "parquet"])
def test_running_out_of_space(folder, kind):
    Path("in.csv").write_text("a\n" + "".join(f"{n * 7919}\n" for n in range(100_000)))
    write_pipeline(sink=file_block("out.csv", format=kind))
    result = run_process(
        "run",
        "p.yaml",
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (99_999, 99_999)),
    )
    assert (result.status, "sink: out.csv: File too large" in result.err) == (4, True)
    assert_untouched(folder)


STALL = """
    import pathlib, time
    from etlrelay.plugins import Component

    class Stall(Component):
        def process(self, batch):
            if list(pathlib.Path().glob(".etlrelay-*.part")):
                time.sleep(600)
            return batch
"""


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_run_keeps_the_old_output_and_its_leftovers_go(cli, folder, install_plugin, stop):
    install_plugin("stall", "[etlrelay.processors]\nstall = stall:Stall", STALL)
    Path("in.csv").write_text(GOOD_TOP)
    command = [*ETLRELAY, "run", write_pipeline(processors=[{"type": "stall"}])]
    with subprocess.Popen(
        command,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        wait_for(lambda: list(folder.glob(".etlrelay-*.part")))
        process.send_signal(stop)
        said = process.stderr.read()
    if stop == signal.SIGKILL:
        assert Path("out.csv").read_text() == "old"
        assert cli("run", write_pipeline()).status == 0
        assert listing(folder) == ["in.csv", "out.csv", "p.yaml"]
    else:
        assert (process.returncode, said) == (130, "p.yaml: error: interrupted\n")
        assert_untouched(folder)


def test_unset_variables_are_reported_together(cli):
    sink = sql_block(table_name="t", connection_url_env="OTHER_URL")
    result = cli("run", write_pipeline(sql_block(query="SELECT 1"), sink))
    first, second = result.err.splitlines()
    assert (result.status, "DB_URL" in first, "OTHER_URL" in second) == (3, True, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("url", "status"),
    [
        ("hunter2", 3),
        ("nosuchdb://ada:hunter2@127.0.0.1/x", 3),
        ("postgresql+psycopg://ada:hunter2@127.0.0.1:hunter2/x", 3),
        ("postgresql+psycopg://ada:hunter2@127.0.0.1:PORT/x", 4),
        ("postgresql+psycopg://127.0.0.1:PORT/x?password=hunter2&sslmode=hunter2", 4),
        ("mysql+pymysql://ada:hunter2@127.0.0.1:PORT/x", 4),
    ],
)
def test_a_bad_url_is_one_line_and_no_secret_even_when_debugging(cli, monkeypatch, url, status):
    monkeypatch.setenv("DB_URL", url.replace("PORT", str(free_port())))
    result = cli("run", write_pipeline(sql_block(query="SELECT 1")))
    assert (result.status, len(result.err.splitlines())) == (status, 1)
    assert "hunter2" not in cli("--log-level", "debug", "run", "p.yaml").err


def test_a_password_is_hidden_in_whatever_form_a_plugin_repeats_it(
    cli, monkeypatch, install_plugin
):
    code = """
        from etlrelay.plugins import Component

        class Leak(Component):
            def process(self, batch):
                raise RuntimeError(" ".join(["no host", "2ter", "for", "hun!@2ter", "hun%21@2ter"]))
    """
    install_plugin("leak", "[etlrelay.processors]\nleak = leak:Leak", code)
    monkeypatch.setenv("DB_URL", "postgresql+psycopg://ada:hun%21@2ter@127.0.0.1/x")
    result = cli(
        "run", write_pipeline(sink=sql_block(table_name="t"), processors=[{"type": "leak"}])
    )
    assert result.err.endswith("processors[0]: no host *** for *** ***\n")


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_no_secret_is_in_logs_records_or_metrics(flow, cli, folder, log_format):
    password = 'hun"ter2\\é'  # JSON would escape it, and so hide it from a later search.
    url = f"postgresql+psycopg://ada:hunter2@127.0.0.1:{free_port()}/x"
    Path("../secrets.env").write_text(f"DB_URL={url}\nSALT='{password}'\nbroken hunter2\n")
    Path("leak.py").write_text(
        "import logging, os, sys\ndef rows(salt):\n    logging.error(os.environ['DB_URL'])\n"
        "    raise ValueError(f'no rows for {salt}')\n"
    )
    text = """
        params: {day: {type: date, default: today}, salt: {env: SALT}}
        datasets:
          in: {type: python, call: "leak:rows", arguments_env: {salt: SALT}}
          out: {type: sql, connection_url_env: DB_URL, table_name: t}
          bad: {type: file, path: bad.jsonl, mode: append}
        flows:
          a: [{id: r, read: in}, where: "d = ${day}", write: out]
          b: [from: r.rejected, write: bad]
          c: [read: in]
    """
    flow(text, "check")
    logging = "--log-level", "debug", "--log-format", log_format, "--env-file", "../secrets.env"
    results = [
        cli(*logging, "run", "p.yaml", "--json", "--metrics-file", "m.prom"),
        cli(*logging, "run", "p.yaml", "--only", "c", "--json"),
        cli(*logging, "run", "p.yaml", "--param", f"salt={password}"),
        cli(*logging, "replay", "p.yaml", "bad", "--json", "--param", "day=today"),
        cli(*logging, "backfill", "p.yaml", "--from", "2026-01-01", "--to", "2026-01-01"),
    ]
    assert [result.status for result in results] == [4, 4, 3, 3, 4]
    runs = [line.split()[0] for line in cli("runs").out.splitlines()[1:]]
    results += [cli("runs"), *(cli("runs", "show", run) for run in runs)]
    stored = [Path(file).read_text("latin-1") for file in listing(folder)]
    said = "".join([*(result.out + result.err for result in results), *stored])
    assert (len(runs), "no rows for ***" in said, "ter2" in said) == (5, True, False)


def test_a_query_does_not_show_what_it_makes_of_a_secret(flow, monkeypatch):
    monkeypatch.setenv("DB_URL", "duckdb:///k.duckdb"), monkeypatch.setenv("SALT", "hunter2")
    duckdb.connect("k.duckdb").close()
    source = '{type: sql, connection_url_env: DB_URL, query: "select upper(${salt})::int"}'
    result = flow(
        f"params: {{salt: {{env: SALT}}}}\ndatasets: {{q: {source}}}\nflows: {{a: [read: q]}}"
    )
    assert (result.status, "convert string *** to" in result.err, "HUNTER" in result.err) == (
        4,
        True,
        False,
    )


@pytest.mark.slow
def test_a_signal_in_a_long_query_is_an_interruption(flow):
    query = "select sum(hash(range)) as s from input, range(1000000000000)"
    flow(
        f'datasets: {{i: {{type: file, path: in.csv}}}}\nflows: {{a: [read: i, sql: "{query}"]}}',
        "check",
    )
    command = [*ETLRELAY, "--log-level", "info", "run", "p.yaml"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if "step finished" in line)
        time.sleep(0.5)
        process.terminate()
        assert process.wait(60) == 130


def test_database_errors_hold_neither_the_statement_nor_the_rows(
    cli, engine, database_url, monkeypatch
):
    monkeypatch.setenv("DB_URL", database_url)
    execute(engine, "CREATE TABLE t (name TEXT, n INTEGER NOT NULL)")
    Path("in.csv").write_text("name,n\nprivate,\n")
    result = cli("--log-level", "debug", "run", write_pipeline(sink=sql_block(table_name="t")))
    assert (result.status, "sink: table t: " in result.err, "null" in result.err.lower()) == (
        4,
        True,
        True,
    )
    assert not any(word in result.err for word in ("private", "INSERT INTO"))
    result = cli("run", write_pipeline(sql_block(query="DROP TABLE t")))
    assert (result.status, "a source can only read" in result.err) == (4, True)
    assert sa.inspect(engine).get_table_names() == ["t"]


def test_a_bug_outside_a_run_exits_with_1(cli, install_plugin):
    code = """
        from etlrelay.hooks import hookimpl

        @hookimpl
        def etlrelay_commands(app):
            app.command("crash")(lambda: 1 / 0)
    """
    install_plugin("crash", "[etlrelay.hooks]\ncrash = crash", code)
    result = cli("crash")
    assert (result.status, len(result.err.splitlines())) == (1, 1)
    assert "unexpected ZeroDivisionError" in result.err


def test_a_file_of_nothing_but_mistakes_gets_a_bounded_report(cli):
    Path("p.yaml").write_text("".join(f"k{n}: 1\n" for n in range(2000)))
    assert cli("validate", "p.yaml").err.splitlines()[200:] == [
        "p.yaml: error: and 1,804 more mistakes"
    ]
