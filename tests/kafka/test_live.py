"""Streams that run until they are stopped, or killed."""

import json
import os
import pty
import random
import re
import shutil
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import pytest
import sqlalchemy as sa

from tests.support import faults, servers
from tests.support.commands import ETLRELAY, ROOT, wait_for
from tests.support.flows import jsonl, parquet

SITES = [("marsh", "north", True), ("quarry", "north", False), ("dunes", "coast", True)]


@pytest.fixture
def station(folder, new_topic, postgres_server, monkeypatch):
    """The example on topics of its own, and a function that runs SQL on its database."""
    shutil.copytree(ROOT / "docs/examples/station", folder, dirs_exist_ok=True)

    def start(partitions):
        sightings, alerts = new_topic(partitions), new_topic(2)
        text = Path("etlrelay.yaml").read_text()
        text = text.replace("topic: sightings", f"topic: {sightings.name}")
        Path("etlrelay.yaml").write_text(text.replace("topic: alerts", f"topic: {alerts.name}"))
        return sightings, alerts, query

    def query(sql):
        with engine.begin() as connection:
            result = connection.exec_driver_sql(sql)
            return [dict(row) for row in result.mappings()] if result.returns_rows else None

    with servers.scratch_database(postgres_server) as url:
        monkeypatch.setenv("STATION_DSN", url)
        engine = sa.create_engine(url, poolclass=sa.NullPool)
        query("create table sites (site text, region_code text, protected boolean)")
        query(f"insert into sites values {', '.join(map(str, SITES))}")
        yield start


def counted(rows):
    return sorted(
        (str(row["day"]), row["region"], row["species"], row["sightings"]) for row in rows
    )


def test_the_station_live_and_replayed_from_its_archive(station, cli):
    sightings, alerts, query = station(1)
    sightings.send(*Path("recorded/sightings.jsonl").read_text().splitlines())
    result = cli("run", "nightly.yaml", "--until-caught-up", "--json")
    assert result.status == 0, result.err
    expected = counted(jsonl("expected/daily_counts.jsonl"))
    assert counted(query("select * from daily_counts")) == expected[:2]
    assert sorted(alerts.rows(), key=lambda row: row["seen_at"]) == jsonl("expected/alerts.jsonl")
    assert (len(jsonl("out/archive.jsonl")), jsonl("out/latecomers.jsonl")) == (6, [])
    dead = [(row["position"], len(row["violations"])) for row in jsonl("out/dead_letters.jsonl")]
    assert dead == [("partition 0, offset 3", 2), ("partition 0, offset 6", 1)]
    assert json.loads(result.out)["datasets"]["daily_counts"]["rows_written"] == 2
    assert sightings.committed("station-nightly") == [8]

    sightings.send({"species": "wren", "site": "marsh", "seen_at": "2026-10-26T01:00:00Z"})
    assert cli("run", "nightly.yaml", "--until-caught-up").status == 0
    assert counted(query("select * from daily_counts")) == expected
    shutil.copy("out/archive.jsonl", "recorded/sightings.jsonl")
    assert cli("run", "nightly.yaml", "--profile", "replay").status == 0
    assert counted(parquet("replay/daily_counts.parquet"))[:-1] == expected


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_finishes_the_checkpoint(station, number):
    sightings, _, _ = station(1)
    sightings.send(*Path("recorded/sightings.jsonl").read_text().splitlines())
    Path("nightly.yaml").write_text(Path("nightly.yaml").read_text() + "checkpoint_every: 1h\n")
    screen, terminal = pty.openpty()
    shown = b""
    settings = {"stderr": terminal, "env": os.environ | {"TERM": "xterm", "COLUMNS": "300"}}
    with subprocess.Popen([*ETLRELAY, "run", "nightly.yaml"], **settings) as process:
        os.close(terminal)
        while not re.search(rb"8 rows from sightings.* rows/s, lag 0", shown):
            shown += os.read(screen, 4096)
        assert not Path("out/archive.jsonl").exists()
        process.send_signal(number)
    os.close(screen)
    assert (process.returncode, len(jsonl("out/archive.jsonl"))) == (0, 6)


REFUSING = """
    create table daily_counts (day date, region text, species text, sightings bigint);
    create sequence attempts;
    create function refuse() returns trigger language plpgsql as $$ begin
        if mod(nextval('attempts'), 3) = 0 then raise 'not now' using errcode = 'disk_full'; end if;
        return null;
    end $$;
    create trigger refuse before insert on daily_counts execute function refuse();
"""


@pytest.mark.slow
def test_kills_and_refusals_lose_and_double_nothing(station, cli):
    sightings, alerts, query = station(3)
    query(REFUSING)
    Path("nightly.yaml").write_text(Path("nightly.yaml").read_text() + "checkpoint_every: 50ms\n")
    text = Path("nightly.yaml").read_text()
    Path("nightly.yaml").write_text(text.replace("lateness: 1h", "lateness: 1h, idle_after: 1h"))
    chance, rows = random.Random(8), []
    for number in range(100_000):
        moment = time.strftime("%FT%TZ", time.gmtime(1_800_000_000 + number * 30))
        species = "barn owl" if chance.random() < 0.02 else chance.choice(["wren", "curlew"])
        rows.append({"species": species, "site": chance.choice(SITES)[0], "seen_at": moment})
    last = {"species": "wren", "site": "quarry", "seen_at": "2030-01-01T00:00:00Z"}

    def stored(name):
        with suppress(FileNotFoundError):
            return Path(f".etlrelay/nightly.yaml/default/{name}.json").read_text()

    def send(part):
        for partition in range(3):
            sightings.send(*part[partition::3], partition=partition)

    statuses, parts = (
        Counter(),
        iter(rows[start : start + 2000] for start in range(0, len(rows), 2000)),
    )
    while statuses[-signal.SIGKILL] < 20:
        send(next(parts))
        # Some die while they start or recover, some in their first checkpoint, and most later.
        name = chance.choice([None, "journal", "state", "state"])
        before, child = stored(name), faults.start("run", "nightly.yaml")
        wait_for(lambda: child.exitcode or not name or stored(name) not in (None, before))  # noqa: B023
        child.join(chance.uniform(0, 1.2))
        child.kill()
        child.join()
        statuses[child.exitcode] += 1
    published = len(Path("out/archive.jsonl").read_bytes())
    send([*(row for part in parts for row in part), last, last, last])
    query(
        "alter sequence attempts restart with 3"
    )  # A kill may have cut each refusal so far short.
    while status := cli("run", "nightly.yaml", "--until-caught-up").status:
        statuses[status] += 1
        assert statuses[status] < 40
    assert published > 0
    assert set(statuses) == {-signal.SIGKILL, 4}

    assert sorted(jsonl("out/archive.jsonl"), key=lambda row: row["seen_at"]) == [
        *rows,
        *[last] * 3,
    ]
    regions = {site: region for site, region, _ in SITES}
    counts = Counter((row["seen_at"][:10], regions[row["site"]], row["species"]) for row in rows)
    assert counted(query("select * from daily_counts")) == sorted(
        (*k, n) for k, n in counts.items()
    )
    owls = {
        row["seen_at"] for row in rows if row["species"] == "barn owl" and row["site"] != "quarry"
    }
    assert {row["seen_at"] for row in alerts.rows()} == owls
    assert jsonl("out/latecomers.jsonl") == []
