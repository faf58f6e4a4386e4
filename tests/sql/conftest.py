import uuid

import pytest

from tests.support.servers import execute


@pytest.fixture(autouse=True)
def _url(database_url, monkeypatch):
    monkeypatch.setenv("DB_URL", database_url)


@pytest.fixture
def account(engine, monkeypatch):
    """Make an account with just these grants, and have the flows use it."""
    made = []

    def make(*grants):
        name, on_postgres = f"u{uuid.uuid4().hex[:12]}", engine.name == "postgresql"
        user = name if on_postgres else f"'{name}'@'127.0.0.1'"
        secret = "PASSWORD 'pw-of-tests'" if on_postgres else "IDENTIFIED BY 'pw-of-tests'"
        execute(
            engine, f"CREATE USER {user} {secret}", *(f"GRANT {one} TO {user}" for one in grants)
        )
        made.append([f"DROP OWNED BY {user} CASCADE"] * on_postgres + [f"DROP USER {user}"])
        url = engine.url.set(username=name, password="pw-of-tests")
        monkeypatch.setenv("DB_URL", url.render_as_string(hide_password=False))
        return user

    yield make
    for statements in made:
        execute(engine, *statements)
