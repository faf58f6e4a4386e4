"""The HTML page, in a real browser; and the Mermaid chart."""

import itertools
import json
import os
import shutil
from pathlib import Path

import pytest
from selenium import webdriver

from tests.support.commands import ROOT
from tests.support.servers import program

HOSTILE = '</text></title><img><script>alert(1)</script> &amp; "|]'


@pytest.fixture(scope="module")
def browser():
    options = webdriver.ChromeOptions()
    options.binary_location = str(program("chromium", "chromium"))
    quiet = ("gpu", "quic", "background-networking", "component-update", "sync")
    flags = [
        "--headless",
        "--no-first-run",
        "--window-size=1400,900",
        *(f"--disable-{one}" for one in quiet),
    ]
    for flag in flags + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    service = webdriver.ChromeService(str(program("chromedriver", "chromium-driver")))
    with webdriver.Chrome(options, service) as driver:
        yield driver


def show(browser, cli, *arguments):
    result = cli("plan", *arguments, "--format", "html", "--output", "site/page.html")
    assert result.status == 0, result.err
    browser.get(Path("site/page.html").absolute().as_uri())


def rows(element):
    found = element.find_elements("css selector", "tbody tr")
    cells = [[one.text for one in row.find_elements("css selector", "th, td")] for row in found]
    return {name: rest for name, *rest in cells}


@pytest.mark.slow
def test_the_page_of_the_station(browser, cli):
    shutil.copytree(ROOT / "docs/examples/station", ".", dirs_exist_ok=True)
    show(browser, cli, "nightly.yaml", "--profile", "replay")
    assert "No run is recorded" in browser.find_element("tag name", "header").text
    cli("run", "nightly.yaml", "--profile", "replay")
    show(browser, cli, "nightly.yaml", "--profile", "replay")
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    boxes = [one.rect for one in browser.find_elements("css selector", ".box rect")]
    assert len(boxes) == 15
    for a, b in itertools.combinations(boxes, 2):
        assert abs(a["x"] - b["x"]) > a["width"] or abs(a["y"] - b["y"]) > a["height"]

    def choose(selector, words):
        found = browser.find_elements("css selector", selector)
        next(one for one in found if words in one.get_attribute("textContent")).click()
        return browser.find_element("css selector", ":target")

    card = choose(".box.sink text", "daily_counts")
    for words in ("critical", "3 rows written", "wholly old or wholly new"):
        assert words in card.text
    assert rows(card)["day"] == ["date", "required", "sightings.seen_at", "the window of seen_at"]
    assert rows(card)["region"][2:] == ["sites.region", "unchanged"]
    assert list(rows(choose(".label text", "rejected · 2 rows")))[:2] == ["position", "input"]


def test_users_text_stays_text_and_python_is_not_guessed(browser, cli):
    Path("opaque.py").write_text("def same(table): return table")
    step = {"call": "opaque:same", "contract": HOSTILE, "lineage": {HOSTILE: ["b"]}}
    pipeline = {
        "version": 2,
        "name": HOSTILE,
        "contracts": {HOSTILE: {HOSTILE: "text", "b": "int"}},
        "datasets": {
            "in": {"type": "file", "path": "in.csv", "contract": HOSTILE},
            "out": {"type": "file", "path": f"{HOSTILE}.csv", "critical": False},
        },
        "flows": {"main": [{"read": "in"}, {"python": step}, {"write": "out"}]},
    }
    Path("p.yaml").write_text(json.dumps(pipeline))
    show(browser, cli, "p.yaml")
    assert browser.find_element("tag name", "h1").text == browser.title == HOSTILE
    assert browser.find_elements("css selector", "img, script") == []
    card = browser.find_element("css selector", "article.sink")
    assert "not critical" in card.text
    assert rows(card)[HOSTILE][2] == "in.b"
    assert rows(card)["b"][2] == "unknown: main[1] does not declare it"
    chart = cli("plan", "p.yaml", "--format", "mermaid").out
    assert (chart.count('"'), "<img" in chart, "-.->" in chart) == (6, False, True)


def test_an_unknown_format_is_a_usage_error(flow):
    result = flow("flows: {}", "plan", "--format", "htm")
    assert (result.status, 'did you mean "html"' in result.err) == (2, True)
