import pytest

from tests.support import buckets, servers


@pytest.fixture(scope="package")
def cluster(s3_server):
    with servers.dask(**buckets.settings(s3_server)) as running:
        yield running


@pytest.fixture
def on_dask(cluster):
    return "--backend", "dask", "--scheduler", cluster.scheduler_address
