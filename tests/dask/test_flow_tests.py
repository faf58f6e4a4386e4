"""The tests of steps and bad rows, with every `run` on Dask."""

import pytest

from tests.duckdb.test_steps import *  # noqa: F403
from tests.flow.test_bad_rows import *  # noqa: F403
from tests.flow.test_steps import *  # noqa: F403


@pytest.fixture
def cli(cli, on_dask):
    return lambda *words: cli(*words, *(on_dask if words[0] == "run" else ()))
