"""Many nights of random changes, and runs that are killed."""

import itertools
import os
import random
import signal
from pathlib import Path

import pytest

from tests.support import faults
from tests.support.commands import run_process
from tests.support.mirrors import SOME_PAIRS, between, write_mirror

SEEDS = range(int(os.environ.get("ETLRELAY_TEST_EXAMPLES", "100")) // 50)
WIDER = {"SMALLINT": "BIGINT", "DECIMAL(6,2)": "DECIMAL(10,4)", "VARCHAR(12)": "VARCHAR(30)"}
VALUES = {
    "SMALLINT": ["0", "-7", "300"],
    "BIGINT": ["1", "9007199254"],
    "DECIMAL(6,2)": ["0.5", "-12.25"],
    "DECIMAL(10,4)": ["1.2345", "3"],
    "VARCHAR(12)": ["''", "'a'", "'A '", "'007'"],
    "VARCHAR(30)": ["'é'", "'thirteen characters'"],
}


class Shop:
    """Makes random changes. The cursor `v` of a changed row is new, or now and then behind."""

    def __init__(self, database, chance):
        self.database, self.chance = database, chance
        self.columns, self.numbers = {}, itertools.count(1)

    def change(self):
        actions = [self.insert] * 4 + [self.update] * 3 + [self.delete] * 2
        actions += [self.create, self.add_column, self.drop_column, self.retype]
        name = self.chance.choice(list(self.columns))
        self.chance.choice(actions)(name)

    def create(self, name=None):
        name = name if name and self.chance.random() < 0.5 else f"t{len(self.columns)}"
        key = self.chance.choice(["", ", PRIMARY KEY (id)", ", PRIMARY KEY (id, part)"])
        self.columns[name] = {"c0": self.chance.choice(list(WIDER))}
        self.database.run(
            f"DROP TABLE IF EXISTS {name}",
            f"CREATE TABLE {name} (id INT NOT NULL, part INT NOT NULL, c0 "
            f"{self.columns[name]['c0']}, v INT{key})",
        )
        self.insert(name)

    def insert(self, name):
        for _ in range(3):
            number, columns = next(self.numbers), self.columns[name]
            cursor = self.chance.choice([number] * 6 + [0, "NULL"])
            values = [number, number % 3, cursor, *map(self._value, columns.values())]
            names = ", ".join(["id", "part", "v", *columns])
            self.database.run(
                f"INSERT INTO {name} ({names}) VALUES ({', '.join(map(str, values))})"
            )

    def update(self, name):
        changes = [f"{column} = {self._value(kind)}" for column, kind in self.columns[name].items()]
        changes += [f"v = {next(self.numbers)}", *["id = -id"] * (self.chance.random() < 0.3)]
        self.database.run(f"UPDATE {name} SET {', '.join(changes)} WHERE {self._some()}")

    def delete(self, name):
        self.database.run(f"DELETE FROM {name} WHERE {self._some()}")

    def add_column(self, name):
        column, kind = f"c{next(self.numbers)}", self.chance.choice(list(WIDER))
        self.columns[name][column] = kind
        self.database.run(f"ALTER TABLE {name} ADD {column} {kind} DEFAULT {self._value(kind)}")

    def drop_column(self, name):
        if self.columns[name]:
            self.database.run(f"ALTER TABLE {name} DROP COLUMN {self.columns[name].popitem()[0]}")

    def retype(self, name):
        for column, kind in list(self.columns[name].items())[:1]:
            wider = WIDER.get(kind) if self.chance.random() < 0.7 else None
            self.columns[name][column] = wider or "VARCHAR(30)"
            self.database.retype(name, column, self.columns[name][column])

    def contents(self, database, name):
        """Numbers as floats, since SQLite has no decimals."""
        rows = database.rows(name, ", ".join(["id", "part", "v", *self.columns[name]]))
        plain = (
            [one if isinstance(one, str | None) else float(one) for one in row] for row in rows
        )
        return sorted(plain, key=repr)

    def _value(self, kind):
        return self.chance.choice([*VALUES[kind], "NULL"])

    def _some(self):
        return self.chance.choice(
            ["part = 0", "part = 1", "part = 2", "v > 0 AND part > 0", "1 = 1"]
        )


@pytest.mark.slow
@between(*SOME_PAIRS)
@pytest.mark.parametrize("seed", SEEDS)
def test_the_mirror_equals_the_source_after_every_night(shop, warehouse, night, kinds, seed):
    chance = random.Random(f"{kinds} {seed}")
    model = Shop(shop, chance)
    for _ in range(3):
        model.create()
    write_mirror("cursor: v")
    for number in range(10):
        for _ in range(chance.randrange(7)):
            model.change()
        if chance.random() < 0.5:
            faults.run_with_fault(
                "kill", chance.randrange(1, 400), "run", "p.yaml", statements=True
            )
            if chance.random() < 0.5:
                model.change()
        night(*["--state-dir", f"lost{number}"] * (chance.random() < 0.15))
        for name in model.columns:
            assert model.contents(warehouse, name) == model.contents(shop, name), (number, name)
    night(command="verify")


@pytest.mark.slow
@between(("sqlite", "sqlite"), ("sqlite", "postgres"), ("sqlite", "mariadb"))
def test_a_kill_anywhere_leaves_a_retyped_table_wholly_old_or_wholly_new(shop, warehouse, night):
    write_mirror("cursor: v")
    for point in itertools.count(1):
        shop.run("DROP TABLE IF EXISTS t", "CREATE TABLE t (id INT PRIMARY KEY, x INT, v INT)")
        shop.run("INSERT INTO t VALUES (1, 1, 1), (2, 2, 2)")
        night()
        shop.retype("t", "x", "TEXT")
        shop.run("DELETE FROM t WHERE id = 1")
        status = faults.run_with_fault("kill", point, "run", "p.yaml")
        assert warehouse.rows("t") in ([(1, 1, 1), (2, 2, 2)], [(2, "2", 2)]), point
        night()
        assert (warehouse.rows("t"), warehouse.tables()) == ([(2, "2", 2)], ["t"]), point
        if status == faults.NO_FAULT_LEFT:
            break
    assert point > 10


@pytest.mark.slow
def test_a_mirror_that_commits_second_is_finished_from_its_copy(shop, warehouse, night, database):
    audit = database("sqlite", "AUDIT_URL")
    steps = "{id: ok, validate: {rules: [{code: ODD, require: id > 0}]}}"
    write_mirror("cursor: v", steps=steps, more="  rejects: [from: ok.rejected, write: bad]")
    file = '{type: file, path: "bad/${table}.jsonl", mode: append}'
    table = '{type: sql, connection_url_env: AUDIT_URL, table_name: "${table}"}'
    Path("p.yaml").write_text(Path("p.yaml").read_text().replace(file, table))
    shop.run("CREATE TABLE t (id INT PRIMARY KEY, v INT)", "INSERT INTO t VALUES (1000, 0), (1, 1)")
    night()
    for point in itertools.count(1):
        shop.run(f"INSERT INTO t VALUES ({point + 1}, {point + 1}), (-{point}, {point + 1})")
        shop.run(f"DELETE FROM t WHERE id = {point}")
        status = faults.run_with_fault("kill", point, "run", "p.yaml")
        night()
        assert warehouse.rows("t", "id") == sorted([(1000,), (point + 1,)], key=repr), point
        assert len(audit.rows("t")) == point
        if status == faults.NO_FAULT_LEFT:
            break
    assert point > 10


STOPPING = """
    import os
    from etlrelay.hooks import hookimpl

    @hookimpl
    def etlrelay_event(event):
        if event.kind == "run_started":
            with open("started.txt", "a") as file:
                print(event.details["table"], file=file)
            if event.details["table"] == os.environ.get("STOP_AT"):
                os.kill(os.getpid(), int(os.environ["SIGNAL"]))
"""


@between(("sqlite", "postgres"))
@pytest.mark.parametrize(("number", "jobs"), [(signal.SIGKILL, 1), (signal.SIGTERM, 2)])
def test_a_stopped_run_goes_on_with_the_tables_that_are_left(
    shop, warehouse, folder, install_plugin, number, jobs
):
    install_plugin("stopper", "[etlrelay.hooks]\nstopper = stopper", STOPPING)
    shop.run(*(f"CREATE TABLE {name} AS SELECT 1 AS x" for name in "abcdefgh"))
    write_mirror(mode="append")
    stop = os.environ | {"STOP_AT": "d", "SIGNAL": str(int(number))}
    assert run_process("run", "p.yaml", f"--jobs={jobs}", env=stop).status in (-9, 130)
    done = warehouse.tables()
    assert "a" in done
    assert "h" not in done
    Path("started.txt").unlink()
    assert run_process("run", "p.yaml", "--jobs=1").status == 0
    assert sorted(Path("started.txt").read_text().split()[-len(done) :]) == done
    assert [warehouse.rows(name) for name in "abcdefgh"] == [[(1,)]] * 8
