"""Throw-away servers on free ports of 127.0.0.1."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

import duckdb
import pytest
import sqlalchemy as sa

from tests.support.commands import wait_for

EMBEDDED = ("sqlite", "duckdb")
S3_KEYS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "not-a-real-secret"}
_GITEA = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
"""
_CONDA = "micromamba install -c conda-forge"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def postgres():
    if url := os.environ.get("ETLRELAY_TEST_POSTGRES"):
        yield url
        return
    with new_postgres() as url:
        yield url


@contextmanager
def new_postgres(copy_of=None):
    """An empty cluster; or a base backup of the one at that URL, as a promoted standby is."""
    with postgres_cluster(copy_of=copy_of) as cluster:
        yield cluster.url


class Cluster:
    """A PostgreSQL server that can be restarted."""

    def __init__(self, server, home, account):
        port = free_port()
        self.url = f"postgresql+psycopg://postgres@127.0.0.1:{port}/postgres"
        self._command = [server, "-D", home / "data", "-p", str(port), "-k", home]
        self._command += ["-c", "listen_addresses=127.0.0.1", "-c", "fsync=off"]
        self._place, self.running = (home, account), ExitStack()

    def start(self):
        serving = _serving(self._command, self.url, *self._place, signal.SIGINT)
        self._process = self.running.enter_context(serving)

    def stop(self, *, crash=False):
        if crash:
            self._process.send_signal(signal.SIGQUIT)
            self._process.wait()
        self.running.close()

    def restart(self, *, crash=False):
        self.stop(crash=crash)
        self.start()


@contextmanager
def postgres_cluster(copy_of=None, **settings):
    versions = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    initdb = program("initdb", "postgresql", versions)
    with _home("postgres") as (home, account):
        options = ["-A", "trust", "-U", "postgres", "-E", "UTF8", "--no-locale", "--no-sync"]
        create = [initdb, *options, home / "data"]
        if copy_of:
            primary = copy_of.replace("+psycopg", "")
            create = [initdb.with_name("pg_basebackup"), "-d", primary, "-D", home / "data"]
            create += ["--checkpoint=fast", "--no-sync"]
        subprocess.run(create, check=True, capture_output=True, **account)
        # So that there is an account whose password can be wrong.
        rules = home / "data" / "pg_hba.conf"
        rules.write_text("host all guarded 127.0.0.1/32 scram-sha-256\n" + rules.read_text())
        with (home / "data" / "postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())
        (cluster := Cluster(initdb.with_name("postgres"), home, account)).start()
        try:
            yield cluster
        finally:
            cluster.stop()


@contextmanager
def mariadb():
    if url := os.environ.get("ETLRELAY_TEST_MYSQL"):
        yield url
        return
    with new_mariadb() as url:
        yield url


@contextmanager
def new_mariadb(*options):
    server = program("mariadbd", "mariadb-server", [Path("/usr/sbin")])
    with _home("mysql") as (home, account):
        common = ["--no-defaults", f"--datadir={home / 'data'}", f"--tmpdir={home}"]
        install = ["mariadb-install-db", *common, "--auth-root-authentication-method=normal"]
        install.append("--skip-test-db")  # Or every account would have all rights on test_*.
        subprocess.run(install, check=True, capture_output=True, **account)
        port = free_port()
        command = [server, *common, f"--socket={home / 's'}", f"--port={port}"]
        command += ["--bind-address=127.0.0.1", "--character-set-server=utf8mb4", *options]
        url = f"mysql+pymysql://root@127.0.0.1:{port}/mysql"
        with _serving(command, url, home, account, signal.SIGTERM):
            yield url


@contextmanager
def new_mysql(*options):
    # Debian's MariaDB has a link of the same name.
    folders = os.environ["PATH"].split(os.pathsep)
    own = os.pathsep.join(one for one in folders if not Path(one, "mariadbd").exists())
    server = program("mysqld", "mysql-server", installer=_CONDA, path=own)
    with tempfile.TemporaryDirectory(prefix="etlrelay-") as folder:
        home, port = Path(folder), free_port()
        common = [server, "--no-defaults", f"--datadir={home / 'data'}", f"--tmpdir={home}"]
        common += ["--user=root"] * (os.geteuid() == 0)
        common += ["--innodb-flush-method=nosync", "--innodb-doublewrite=OFF", "--skip-log-bin"]
        subprocess.run([*common, "--initialize-insecure"], check=True, capture_output=True)
        command = [*common, f"--socket={home / 's'}", f"--port={port}", "--mysqlx=OFF"]
        command += ["--bind-address=127.0.0.1", "--innodb-flush-log-at-trx-commit=0"]
        command += ["--character-set-server=utf8mb4", "--max-allowed-packet=16M", *options]
        url = f"mysql+pymysql://root@127.0.0.1:{port}/mysql"
        with _serving(command, url, home, {"cwd": home}, signal.SIGKILL):
            yield url


@contextmanager
def pgbouncer(server_url):
    """The same server, through a pool that lends a connection for one transaction at a time."""
    server, url = program("pgbouncer", "pgbouncer", [Path("/usr/sbin")]), sa.make_url(server_url)
    with _home("postgres") as (home, account):
        port = free_port()
        (home / "users").write_text(f'"{url.username}" "{url.password or ""}"\n')
        (home / "ini").write_text(
            f"[databases]\n* = host={url.host} port={url.port}\n[pgbouncer]\n"
            f"pool_mode = transaction\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n"
            f"unix_socket_dir =\nauth_type = trust\nauth_file = {home / 'users'}\n"
            "server_round_robin = 1\n"
        )
        pooled = url.set(host="127.0.0.1", port=port).render_as_string(hide_password=False)
        with _serving([server, home / "ini"], pooled, home, account, signal.SIGKILL):
            yield pooled


@contextmanager
def scratch_database(server_url):
    name = f"test_{uuid.uuid4().hex}"
    admin = sa.create_engine(server_url, isolation_level="AUTOCOMMIT", poolclass=sa.NullPool)
    force = " WITH (FORCE)" if admin.dialect.name == "postgresql" else ""
    with admin.connect() as connection:
        connection.exec_driver_sql(f"CREATE DATABASE {name}")
        try:
            yield admin.url.set(database=name).render_as_string(hide_password=False)
        finally:
            connection.exec_driver_sql(f"DROP DATABASE {name}{force}")


def database_file(kind, path):
    """Make an empty database, and give its URL."""
    if kind == "sqlite":
        path.touch()
        return f"sqlite:///{path}"
    duckdb.connect(path).close()
    return f"duckdb+etlrelay:///{path}"


def execute(engine, *statements):
    """Run and commit the statements; give the rows of the last, if it has any."""
    with engine.begin() as connection:
        for statement in statements:
            result = connection.execute(sa.text(statement))
        rows = [tuple(row) for row in result] if result.returns_rows else None
    if engine.name == "duckdb":
        engine.dispose()  # So that other processes can open the file at once.
    return rows


def program(name, package, folders=(), installer="apt-get install", path=None):
    path = os.pathsep.join([path or os.environ["PATH"], *map(str, folders)])
    if found := shutil.which(name, path=path):
        return Path(found).resolve()
    give_up = pytest.fail if os.environ.get("ETLRELAY_TEST_REQUIRE_SERVERS") else pytest.skip
    return give_up(f"{name} is missing; run: {installer} {package}")


@contextmanager
def _home(user):
    """A folder for a server, and how to run it there. Neither server agrees to run as root."""
    with tempfile.TemporaryDirectory(prefix="etlrelay-") as home:
        account = {"cwd": home}
        if os.geteuid() == 0:
            shutil.chown(home, user)
            account["user"] = user
        yield Path(home), account


@contextmanager
def _serving(command, url, home, account, stop):
    with (home / "log").open("wb") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log, **account)
    try:
        engine, deadline = sa.create_engine(url, poolclass=sa.NullPool), time.monotonic() + 60
        while True:
            try:
                engine.connect().close()
                break
            except sa.exc.OperationalError:
                if process.poll() is not None or time.monotonic() > deadline:
                    pytest.fail(f"the server did not start:\n{(home / 'log').read_text()}")
                time.sleep(0.1)
        yield process
    finally:
        process.send_signal(stop)
        process.wait()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def s3():
    """The endpoint of a server that takes `S3_KEYS`."""
    if endpoint := os.environ.get("ETLRELAY_TEST_S3"):
        yield endpoint
        return
    server = program("minio", "minio-server", installer=_CONDA)
    settings = dict(zip(("MINIO_ROOT_USER", "MINIO_ROOT_PASSWORD"), S3_KEYS.values(), strict=True))
    settings |= dict.fromkeys(("MINIO_UPDATE", "MINIO_BROWSER", "MINIO_CALLHOME_ENABLE"), "off")
    with tempfile.TemporaryDirectory(prefix="etlrelay-") as home:
        address = f"127.0.0.1:{(port := free_port())}"
        command = [server, "server", home, "--address", address, "--certs-dir", home]
        with running(command, port, env=os.environ | settings | {"MINIO_CI_CD": "1"}):
            yield f"http://{address}"


@contextmanager
def gitea():
    """The URL of its API, and a token of the user `tester`."""
    server = program("gitea", "gitea", installer=_CONDA)
    with _home("nobody") as (home, account):
        (home / "app.ini").write_text(_GITEA.format(port=(port := free_port())))
        # The program's own folder may be closed to that user.
        command = [shutil.copy(server, home), "--config", home / "app.ini", "--work-path", home]
        for file in home.iterdir() if "user" in account else ():
            shutil.chown(file, account["user"])
        account["env"] = {"HOME": str(home), "USER": "nobody", "PATH": os.environ["PATH"]}
        run = partial(subprocess.check_output, text=True, **account)
        run([*command, "migrate"])
        user = ["--username", "tester", "--email", "tester@example.com", "--random-password"]
        run([*command, "admin", "user", "create", *user, "--must-change-password=false"])
        token = run([*command, "admin", "user", "generate-access-token", *user[:2], "--raw"])
        with running([*command, "web"], port, **account):
            yield f"http://127.0.0.1:{port}/api/v1", token.split()[-1]


@contextmanager
def dask(**environment):
    """A cluster of two workers with one thread each."""
    from dask import config
    from distributed import LocalCluster

    anywhere = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    quiet = {"scheduler_kwargs": {"dashboard": False}, "silence_logs": 50}
    # It stands idle through the other tests, where these would take a sixth of a core.
    idle = {"worker.profile.enabled": False, "admin.tick.interval": "1s"}
    idle |= {"admin.system-monitor.interval": "10s", "admin.system-monitor.gil.enabled": False}
    with config.set({f"distributed.{key}": value for key, value in idle.items()}):
        cluster = LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            host="127.0.0.1",
            env=environment,
            **anywhere,
            **quiet,
        )
    with cluster:
        yield cluster


@contextmanager
def running(command, port, **more):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(command, **quiet, **more) as process:
        try:
            wait_for(lambda: _listens(port))
            yield
        finally:
            process.kill()
