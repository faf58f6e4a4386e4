import gc
import os
import sys
import textwrap
from contextlib import closing
from functools import partial
from pathlib import Path

import pytest
import sqlalchemy as sa
from hypothesis import HealthCheck, settings

from etlrelay.cli import main
from tests.support import apis, brokers, buckets, registries, servers
from tests.support.commands import Result
from tests.support.topics import Topic

pytest_plugins = ["tests.support.checkout", "tests.support.timeouts"]

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=int(os.environ.get("ETLRELAY_TEST_EXAMPLES", "100")),
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")
gc.set_threshold(200_000)  # As the command line does. The tests run it thousands of times.


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working directory."""
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return tmp_path / "work"


@pytest.fixture
def cli(capsys, folder):
    """Run the command line in this process."""

    def run(*arguments):
        capsys.readouterr()
        status = main([str(argument) for argument in arguments])
        return Result(status, *capsys.readouterr())

    return run


@pytest.fixture
def flow(cli):
    """Write a version 2 file from the YAML given, and run a command on it."""

    def run(text, command="run", *arguments):
        Path("p.yaml").write_text("version: 2\n" + textwrap.dedent(text).lstrip("\n"))
        return cli(command, "p.yaml", *arguments)

    return run


@pytest.fixture
def ok(flow):
    """As `flow`, for a command that has to succeed."""

    def run(*arguments):
        result = flow(*arguments)
        assert result.status == 0, result.err
        return result

    return run


@pytest.fixture
def public_data():
    """Public data sets, which are not part of the repository: see docs/development.md."""
    default = Path(__file__).parents[2] / "shared" / "data"
    data = Path(os.environ.get("ETLRELAY_TEST_DATA", default))
    if not data.is_dir():
        pytest.skip("set ETLRELAY_TEST_DATA to the folder of public data sets")
    return data


@pytest.fixture
def install_plugin(tmp_path, monkeypatch):
    """Put a one-module distribution on the path, of this process and of its children."""
    site, modules = tmp_path / "site", []
    site.mkdir()
    monkeypatch.setenv("PYTHONPATH", str(site))

    def install(name, entry_points, code=""):
        module = name.replace("-", "_")
        modules.append(module)
        (site / f"{module}.py").write_text(textwrap.dedent(code))
        info = site / f"{module}-0.3.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 0.3\n")
        (info / "entry_points.txt").write_text(textwrap.dedent(entry_points))
        monkeypatch.syspath_prepend(site)

    yield install
    for module in modules:
        sys.modules.pop(module, None)


@pytest.fixture
def pip(tmp_path, monkeypatch):
    """Give child processes this environment's programs, and a `pip install FOLDER` of their own.

    That builds the wheel and unpacks it onto their path, which leaves the environment as it is.
    """
    site, programs = tmp_path / "site", tmp_path / "programs"
    programs.mkdir()
    (programs / "pip").write_text(
        f'#!/bin/sh\ncd "$2" && python -m hatchling build -t wheel >/dev/null 2>&1 &&\n'
        f'python -m zipfile -e dist/*.whl "{site}" && rm -r dist && echo Successfully installed\n'
    )
    (programs / "pip").chmod(0o755)
    monkeypatch.setenv("PYTHONPATH", str(site))
    for folder in (Path(sys.executable).parent, programs):
        monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)


@pytest.fixture(scope="session")
def postgres_server():
    with servers.postgres() as url:
        yield url


@pytest.fixture(scope="session")
def mariadb_server():
    with servers.mariadb() as url:
        yield url


@pytest.fixture(scope="session")
def mysql_server():
    with servers.new_mysql() as url:
        yield url


@pytest.fixture(scope="session")
def pgbouncer_server(postgres_server):
    with servers.pgbouncer(postgres_server) as url:
        yield url


@pytest.fixture
def no_authorities(monkeypatch):
    """PyMySQL reads every trusted certificate for each connection, which takes most of its time."""
    monkeypatch.setenv("SSL_CERT_FILE", os.devnull)


@pytest.fixture(params=["sqlite", "duckdb", "postgres", "mariadb", "mysql"])
def database_url(request, tmp_path, no_authorities):
    """The URL of an empty database, on each kind of server."""
    if request.param in servers.EMBEDDED:
        yield servers.database_file(request.param, tmp_path / "test.db")
    else:
        with servers.scratch_database(request.getfixturevalue(f"{request.param}_server")) as url:
            yield url


@pytest.fixture
def engine(database_url):
    engine = sa.create_engine(database_url)
    yield engine
    engine.dispose()


@pytest.fixture(scope="session")
def apache_kafka():
    with brokers.apache_kafka() as node:
        yield node


@pytest.fixture(scope="session")
def kafka_server(request):
    with brokers.kafka(partial(request.getfixturevalue, "apache_kafka")) as address:
        yield address


@pytest.fixture
def new_topic(kafka_server, monkeypatch):
    """Make a topic with some partitions, on the broker in KAFKA_BROKERS."""
    monkeypatch.setenv("KAFKA_BROKERS", kafka_server)
    return partial(Topic, kafka_server)


@pytest.fixture
def api(monkeypatch):
    """A web API in API_URL. Retries do not wait."""
    monkeypatch.setattr("etlrelay_http.client.FIRST_WAIT", 0)
    with apis.serving(apis.Api()) as server:
        monkeypatch.setenv("API_URL", server.url)
        yield server


@pytest.fixture
def registry(monkeypatch):
    """An empty schema registry, in REGISTRY_URL."""
    with apis.serving(registries.Registry()) as server:
        monkeypatch.setenv("REGISTRY_URL", server.url)
        yield server


@pytest.fixture(scope="session")
def s3_server():
    with servers.s3() as endpoint:
        yield endpoint


@pytest.fixture
def bucket(s3_server, monkeypatch):
    """An empty one, which AWS's usual variables reach."""
    for name, value in buckets.settings(s3_server).items():
        monkeypatch.setenv(name, value)
    with closing((made := buckets.Bucket()).client):
        yield made
