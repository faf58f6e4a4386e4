import json
from pathlib import Path

import pytest
from etlrelay.default_components import create_default_component_catalog

from tests.support.commands import write_pipeline

SHOUT = '''
    import pyarrow.compute as pc
    from etlrelay.core import Batch
    from etlrelay.plugins import Component

    class Shout(Component):
        """Upper-cases a column."""

        column: str
        """Which one."""

        def process(self, batch):
            index = batch.table.column_names.index(self.column)
            upper = pc.utf8_upper(batch.table[index])
            return Batch(batch.table.set_column(index, self.column, upper))
'''
STEP = {"type": "shout", "column": "a"}


def offer(module):
    return f"[etlrelay.processors]\nshout = {module}:Shout"


@pytest.fixture(autouse=True)
def _input(folder):
    Path("in.csv").write_text("a\nhi\n")


def statuses(cli):
    listed = json.loads(cli("plugins", "list", "--json").out)
    return {(row["name"], row["distribution"]): row["status"] for row in listed}


def test_list_as_a_table_and_as_json(cli):
    rows = json.loads(cli("plugins", "list", "--json").out)
    assert {tuple(row) for row in rows} == {("kind", "name", "distribution", "version", "status")}
    assert {row["status"] for row in rows} == {"ok"}
    assert {row["kind"] for row in rows} == {"source", "sink", "processor", "storage", "format"}
    lines = cli("plugins", "list").out.splitlines()
    assert [line.split() for line in lines[1:]] == [list(row.values()) for row in rows]


def test_show_covers_every_kind_with_that_name(cli):
    out = cli("plugins", "show", "sql").out
    for part in ("source from etlrelay-sql", "sink from etlrelay-sql", "table_name (text;"):
        assert part in out
    result = cli("plugins", "show", "cvs")
    assert (result.status, 'did you mean "csv"' in result.err) == (3, True)


def test_a_third_partys_processor_is_listed_shown_validated_and_run(cli, install_plugin):
    install_plugin("loud", offer("loud"), SHOUT)
    assert statuses(cli)["shout", "loud"] == "ok"
    assert "column (text; required)\n      Which one." in cli("plugins", "show", "shout").out
    typo = write_pipeline(processors=[{"type": "shout", "colum": "a"}])
    assert 'did you mean "column"' in cli("validate", typo).err
    assert cli("run", write_pipeline(processors=[STEP])).status == 0
    assert Path("out.csv").read_text() == '"a"\n"HI"\n'


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import not_installed", "ModuleNotFoundError"),
        ("def (", "SyntaxError"),
        ("raise SystemExit(9)", "SystemExit"),
        ("", "AttributeError"),
        ("Shout = 5", "not a subclass of etlrelay.plugins.Component"),
        (SHOUT.replace("def process", "def proces"), "has no method process"),
        (SHOUT + "        api_version = 2", "plugin API version 2"),
        (SHOUT + "        extra: 'Undefined'", "not a valid model"),
    ],
)
def test_a_broken_plugin_fails_only_its_own_pipelines(cli, install_plugin, code, cause):
    install_plugin("loud", offer("loud"), code)
    found = statuses(cli)
    status = found.pop(("shout", "loud"))
    assert status.startswith("broken: ")
    assert cause in status
    assert set(found.values()) == {"ok"}
    assert cli("run", write_pipeline()).status == 0
    for command in (("run", write_pipeline(processors=[STEP])), ("plugins", "show", "shout")):
        result = cli(*command)
        assert (result.status, "of loud 0.3" in result.err, cause in result.err) == (3, True, True)


def test_a_validator_that_crashes_is_a_configuration_error(cli, install_plugin):
    crash = "        def model_post_init(self, context): raise KeyError('oops')"
    install_plugin("loud", offer("loud"), SHOUT + crash)
    result = cli("validate", write_pipeline(processors=[STEP]))
    assert (result.status, "processors[0]" in result.err, "KeyError" in result.err) == (
        3,
        True,
        True,
    )


def test_a_name_claimed_twice_is_an_error_that_names_both(cli, install_plugin):
    for name in ("loud", "louder"):
        install_plugin(name, offer(name), SHOUT)
    result = cli("run", write_pipeline(processors=[STEP]))
    assert (result.status, "loud and louder" in result.err) == (3, True)
    assert cli("run", write_pipeline()).status == 0


def test_damaged_metadata_elsewhere_is_skipped(cli, install_plugin):
    install_plugin("damaged", "[console_scripts]\nno equals sign")
    result = cli("run", write_pipeline())
    assert (result.status, "Skipped damaged" in result.err) == (0, True)


def test_a_format_may_only_read_and_a_broken_one_supports_nothing(cli, install_plugin):
    code = "from etlrelay.plugins import Format\nclass Lines(Format):\n def reader(self): return 1"
    install_plugin("lines", "[etlrelay.formats]\nlines = lines:Lines\nbad = lines:Gone", code)
    formats = create_default_component_catalog().tabular_file_format_registry
    assert set(formats.readable_formats()) - set(formats.writable_formats()) == {"lines"}
    assert "bad" not in formats.readable_formats()
    assert 'the format "lines" has no writer' in cli("validate", write_pipeline(sink="o.lines")).err


def test_hooks_add_commands_and_versions_and_hear_events(cli, install_plugin):
    code = """
        from etlrelay.hooks import hookimpl

        @hookimpl
        def etlrelay_commands(app):
            app.command("hello")(lambda: print("hi"))

        class Nine:
            def validate(self, request, session):
                print(request.document.data["note"])

        @hookimpl
        def etlrelay_config_version(version):
            return Nine() if version == 9 else None

        @hookimpl
        def etlrelay_event(event):
            print(event.kind, event.details.get("rows_written"))
    """
    install_plugin("extra", "[etlrelay.hooks]\nextra = extra", code)
    Path("nine.yaml").write_text("version: 9\nnote: mine")
    assert cli("hello").out == "hi\n"
    assert cli("validate", "nine.yaml").out.startswith("mine\n")
    assert cli("run", write_pipeline()).out.startswith("run_started None\nrun_succeeded 1\n")


@pytest.mark.parametrize(
    ("code", "listed"),
    [
        ("1 / 0", True),
        ("api_version = 2", True),
        ("@hookimpl\ndef etlrelay_event(): raise SystemExit", False),
        ("@hookimpl\ndef etlrelay_commands(app): app.command('run')(lambda: 1 / 0)", False),
        ("@hookimpl\ndef etlrelay_event(unheard_of): ...", True),
        ("@hookimpl\ndef etlrelay_event(): 1 / 0", False),
        ("@hookimpl\ndef etlrelay_commands(): 1 / 0", False),
        ("@hookimpl\ndef etlrelay_commands(app): app.command('x')(lambda a=print: 0)", False),
    ],
)
def test_a_broken_hook_stops_nothing(cli, install_plugin, code, listed):
    source = f"from etlrelay.hooks import hookimpl\n{code}"
    install_plugin("extra", "[etlrelay.hooks]\nextra = extra", source)
    assert cli("run", write_pipeline()).status == 0
    assert (("extra", "extra") in statuses(cli)) == listed


@pytest.mark.parametrize(
    "body", ["etlrelay_event(): 1 / 0", "etlrelay_commands(app): app.command('run')(print)"]
)
def test_a_hook_that_raises_or_takes_a_command_is_named(cli, install_plugin, body):
    code = f"from etlrelay.hooks import hookimpl\n@hookimpl\ndef {body}"
    install_plugin("an-extra", "[etlrelay.hooks]\nextra = an_extra", code)
    assert "warning: an-extra: " in cli("run", write_pipeline()).err


@pytest.mark.parametrize(("group", "method"), [("sinks", "traits"), ("processors", "prepare")])
@pytest.mark.parametrize(
    ("body", "fault"), [("1 / 0", "raised Zero"), ("...", "returned NoneType")]
)
def test_a_component_that_fails_in_a_check_is_named(
    flow, install_plugin, group, method, body, fault
):
    code = f"from etlrelay.plugins import Step\nclass Bad(Step):\n def {method}(*_): {body}"
    install_plugin("a-bad-one", f"[etlrelay.{group}]\nbad = a_bad_one:Bad", code)
    step = "write: out" if group == "sinks" else "bad: {}"
    text = f"""
        contracts: {{A: {{a: text}}}}
        datasets: {{in: {{type: file, path: in.csv, contract: A}}, out: {{type: bad}}}}
        flows: {{a: [read: in, {step}]}}
    """
    result = flow(text, "check")
    assert (result.status, f"Bad of a-bad-one {fault}" in result.err) == (3, True)
