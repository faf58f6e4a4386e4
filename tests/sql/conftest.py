import pytest


@pytest.fixture(autouse=True)
def _url(database_url, monkeypatch):
    monkeypatch.setenv("DB_URL", database_url)


@pytest.fixture
def ok(flow):
    """As `flow`, for a command that has to succeed."""

    def run(*arguments):
        result = flow(*arguments)
        assert result.status == 0, result.err
        return result

    return run
