import os

import pytest

from tests.support.commands import listing, run_process
from tests.support.nights import advice


@pytest.fixture(autouse=True)
def _databases(folder, monkeypatch):
    monkeypatch.setenv("SOURCE_URL", f"sqlite:///{folder}/source.db")
    monkeypatch.setenv("TARGET_URL", f"sqlite:///{folder}/target.db")


@pytest.fixture
def run(cli):
    def succeed(*arguments):
        result = cli("run", *(arguments or ["p.yaml"]))
        assert result.status == 0, result.err
        return result

    return succeed


@pytest.fixture
def stops(cli, folder):
    """A run that stops before it writes. The advice to `follow` is then taken."""

    def stop(*arguments, saying, follow=None):
        def data():
            names = (name for name in listing(folder) if ".etlrelay" not in name)
            return {name: (folder / name).read_bytes() for name in names}

        before, result = data(), cli("run", *(arguments or ["p.yaml"]))
        assert (result.status, saying in result.err, data()) == (4, True, before), result.err
        if follow:
            followed = cli(*advice(result, follow))
            assert followed.status == 0, followed.err
        return result

    return stop


@pytest.fixture
def die_at(install_plugin):
    """Run p.yaml in a process that dies at the first event of some kind."""
    code = """
        import os
        from etlrelay.hooks import hookimpl

        @hookimpl
        def etlrelay_event(event):
            if event.kind == os.environ.get("DIE_AT"):
                os._exit(9)
    """
    install_plugin("fatal", "[etlrelay.hooks]\nfatal = fatal", code)

    def die(kind, *flags):
        assert run_process("run", "p.yaml", *flags, env=os.environ | {"DIE_AT": kind}).status == 9

    return die
