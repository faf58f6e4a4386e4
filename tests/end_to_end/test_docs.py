"""The examples in the README and the manual do what they show."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.support.commands import ROOT
from tests.support.manual import FENCE, follow

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
NEEDS_A_SERVER = ROOT / "docs" / "recipes" / "log.md"  # It is among the tests of logs.


def runnable(page):
    kinds = {kind for kind, _, _ in FENCE.findall(page.read_text())}
    return kinds & {"python", "console"} and page != NEEDS_A_SERVER


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(runnable, PAGES)), ids=lambda page: page.name)
@pytest.mark.usefixtures("folder", "pip")
def test_examples(page, monkeypatch):
    follow(page, monkeypatch)


@pytest.mark.slow
def test_the_examples_with_annotations_pass_strict_mypy(folder):
    blocks = (block for page in PAGES for block in FENCE.findall(page.read_text()))
    typed = [text for kind, _, text in blocks if kind == "python" and ") -> " in text]
    for number, text in enumerate(typed):
        Path(f"example{number}.py").write_text(text)
    command = [sys.executable, "-m", "mypy", "--config-file", ROOT / "pyproject.toml", "--strict"]
    done = subprocess.run([*command, *sorted(Path().glob("*.py"))], capture_output=True, text=True)
    assert f"no issues found in {len(typed)} source files" in done.stdout, done.stdout


def test_the_orders_example(cli):
    shutil.copytree(ROOT / "docs" / "examples", "docs/examples")
    assert cli("run", "docs/examples/orders/pipeline.yaml").status == 0
    table = pq.read_table("docs/examples/orders/large_orders.parquet")
    assert table["zip"].to_pylist() == ["02134", "00501", "60614"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
