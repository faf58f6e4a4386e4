"""The manual's recipe."""

import os

import pytest

from tests.support.commands import ROOT
from tests.support.manual import follow


@pytest.mark.slow
@pytest.mark.usefixtures("folder", "pip", "shop")
def test_following_a_log(monkeypatch):
    monkeypatch.setenv("SHOP_URL", os.environ["SHOP_URL"].replace("+psycopg", ""))
    follow(ROOT / "docs" / "recipes" / "log.md", monkeypatch)
