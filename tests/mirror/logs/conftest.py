import os
from contextlib import ExitStack
from functools import partial

import pytest

from tests.support import servers
from tests.support.logs import SETTINGS, Source, Stream


@pytest.fixture(scope="session")
def logical_server():
    with servers.postgres_cluster(**SETTINGS) as cluster:
        yield cluster


@pytest.fixture
def kinds():
    return "postgres", "sqlite"


@pytest.fixture
def shop(logical_server, monkeypatch):
    with servers.scratch_database(logical_server.url) as url:
        monkeypatch.setenv("SHOP_URL", url)
        yield (source := Source(url))
        source.drop_slots()


@pytest.fixture
def own_server(monkeypatch):
    """Start a server with some settings, and give it and its database, which is the shop."""
    with ExitStack() as stack:

        def start(**settings):
            cluster = stack.enter_context(servers.postgres_cluster(**SETTINGS | settings))
            monkeypatch.setenv("SHOP_URL", cluster.url)
            return cluster, Source(cluster.url)

        yield start


@pytest.fixture
def catch_up(night):
    """As on any real server, the log has moved on since the last run, if only by a little."""

    def run(*arguments, **options):
        if (url := os.environ["SHOP_URL"]).startswith("postgresql"):
            Source(url).run("SELECT pg_logical_emit_message(true, 'tests', '')")
        return night("--until-caught-up", *arguments, **options)

    return run


@pytest.fixture
def verify(night):
    return partial(night, command="verify")


@pytest.fixture
def stream(folder):
    """Start a run that goes on until it is stopped."""
    with ExitStack() as stack:
        yield lambda *arguments: stack.enter_context(Stream(*arguments))
