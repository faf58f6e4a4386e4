"""The examples in the README and the manual do what they show."""

import doctest
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from tests.support.commands import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
FENCE = re.compile(r"^```(\w+)(?: file=(\S+))?\n(.*?)^```", re.MULTILINE | re.DOTALL)


def runnable(page):
    return any(kind in ("python", "console") for kind, _, _ in FENCE.findall(page.read_text()))


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(runnable, PAGES)), ids=lambda page: page.name)
@pytest.mark.usefixtures("folder", "pip")
def test_examples(page, monkeypatch):
    shutil.copytree(ROOT / "docs" / "examples", "docs/examples")
    merged = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    for kind, file, text in FENCE.findall(page.read_text()):
        if file:
            Path(file).parent.mkdir(parents=True, exist_ok=True)
            Path(file).write_text(text)
        elif kind == "python":
            done = subprocess.run([sys.executable, "-c", text], **merged)
            assert done.returncode == 0, done.stdout
        elif kind == "console":
            for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                command, _, shown = step.partition("\n")
                if command.startswith("export "):
                    for pair in command.split()[1:]:
                        monkeypatch.setenv(*pair.split("=", 1))
                said = subprocess.run(command, shell=True, **merged).stdout
                assert doctest.OutputChecker().check_output(shown, said, doctest.ELLIPSIS), said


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
