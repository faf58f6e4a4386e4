import os

import pytest
from distributed import Client

from tests.support import buckets, servers


@pytest.fixture(scope="session")
def cluster(s3_server):
    with servers.dask(**buckets.settings(s3_server)) as running:
        yield running


@pytest.fixture
def on_dask(cluster):
    return "--backend", "dask", "--scheduler", cluster.scheduler_address


@pytest.fixture
def tell_workers(cluster):
    """Set variables in the workers' environments, for one test."""
    told = set()

    def tell(**variables):
        told.update(variables)
        client.run(lambda: os.environ.update(variables))

    with Client(cluster, set_as_default=False) as client:
        yield tell
        client.run(lambda: [os.environ.pop(name) for name in told])
