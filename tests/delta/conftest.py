import pytest

from tests.support.lakes import loader


@pytest.fixture
def load(flow):
    return loader(flow)
