from contextlib import ExitStack

import pytest

from tests.support import servers
from tests.support.mirrors import Database, Night


@pytest.fixture
def kinds():
    """Those of the source and the target. `between` chooses others."""
    return "sqlite", "sqlite"


@pytest.fixture
def database(request, tmp_path, monkeypatch, no_authorities):
    """Make an empty database of some kind, whose URL is in a variable."""
    with ExitStack() as stack:

        def make(kind, variable):
            if kind in servers.EMBEDDED:
                url = servers.database_file(kind, tmp_path / f"{variable}.db")
            else:
                server = request.getfixturevalue(f"{kind}_server")
                url = stack.enter_context(servers.scratch_database(server))
            monkeypatch.setenv(variable, url)
            return Database(kind, url)

        yield make


@pytest.fixture
def shop(database, kinds):
    return database(kinds[0], "SHOP_URL")


@pytest.fixture
def warehouse(database, kinds):
    return database(kinds[1], "WAREHOUSE_URL")


@pytest.fixture
def night(cli, warehouse):
    """Run a command on p.yaml, which has to end with `status`."""

    def run(*arguments, command="run", status=0):
        result = cli(command, "p.yaml", "--json", *arguments)
        assert result.status == status, result.err
        return Night(result)

    return run
