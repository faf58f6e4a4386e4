"""What is timed. In each job ETLRelay comes first, and the peer that sets the target second."""

from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).parent
DATABASES = {"postgres": "PostgreSQL", "sqlite": "SQLite", "mariadb": "MariaDB", "mysql": "MySQL"}


@dataclass(frozen=True)
class Contender:
    name: str
    tool: str
    program: str
    arguments: tuple

    def command(self, environments):
        if self.tool is None:
            return [self.program, *self.arguments]
        scripts = environments.scripts(self.tool)
        return scripts and [scripts / self.program, *self.arguments]


@dataclass(frozen=True)
class Job:
    title: str
    target: float | None
    contenders: list
    inputs: tuple = ()
    outputs: tuple = ()
    repeats: int = 1
    database: str | None = None
    """Its table `orders` is the job's output if it has no other, and otherwise its input.
    For `kafka`, its topic `orders` is the input."""
    rows: int = 3_000_000
    most_rounds: int = 99
    tables: int = 0
    """For a mirror, how many the source has, each with all the rows."""
    per_transaction: int = 0
    """For the backlog of a log, how many changes each transaction has."""


def ours(*arguments):
    return Contender("ETLRelay", "ours", "etlrelay", arguments)


def peer(name, job, tool=None):
    """The function `job` of the peer's script."""
    script = HERE / "peers" / f"with_{name.lower()}.py"
    return Contender(name, tool or name.lower(), "python", (script, job))


def database_job(direction, database):
    """Parquet `to` a database, or `from` one."""
    name = DATABASES[database]
    pipelines, loads = HERE / "pipelines", direction == "to"
    contenders = [
        ours("run", pipelines / f"{direction}_table.yaml"),
        peer("dlt", direction, "dlt_sql"),
    ]
    target = None
    if database == "postgres":
        version_1 = ("run", pipelines / f"{direction}_table_1.yaml")
        contenders.insert(1, peer("ADBC" if loads else "ConnectorX", direction))
        contenders.append(Contender("ETLRelay, version 1 file,", "ours", "etlrelay", version_1))
        contenders.append(Contender("ETLRelay", "original", "etlrelay", version_1))
        target = 1.3
    elif database != "sqlite" and not loads:
        contenders.insert(1, peer("ConnectorX", direction))
        target = 2.0
    title = f"Parquet to {name}" if loads else f"{name} to Parquet"
    outputs = () if loads else ("*.parquet",)
    return Job(title, target, contenders, ("parquet",), outputs, database=database, rows=1_000_000)


def mirror_job(tables, rows, target, *peers):
    contenders = [ours("run", HERE / "pipelines" / "mirror.yaml"), *peers]
    title = f"A mirror of {tables:,} table{'s' * (tables > 1)}, PostgreSQL to PostgreSQL"
    return Job(title, target, contenders, ("parquet",), rows=rows, tables=tables)


def log_job(title, per_transaction):
    pipelines = HERE / "pipelines"
    upsert = Contender(
        "Its upsert from Parquet,", "ours", "etlrelay", ("run", pipelines / "upsert.yaml")
    )
    contenders = [ours("run", pipelines / "log.yaml", "--until-caught-up"), upsert]
    return Job(
        title, 2.0, contenders, ("parquet",), rows=1_000_000, per_transaction=per_transaction
    )


def aggregate_job(rows, target):
    contenders = [ours("run", HERE / "pipelines" / "aggregate.yaml"), peer("DuckDB", "aggregate")]
    title = "Parquet to a count and a sum by customer"
    return Job(title, target, contenders, ("parquet",), ("customers.parquet",), rows=rows)


def dask_job(title, name, *outputs):
    run = "run", HERE / "pipelines" / f"{name}.yaml"
    two, one = (
        Contender(label, "ours_dask", "etlrelay", (*run, "--backend", "dask", "--workers", count))
        for label, count in (("Two workers,", "2"), ("One worker,", "1"))
    )
    contenders = [two, Contender("The local back end,", "ours", "etlrelay", run), one]
    return Job(title, 1.5, contenders, ("parts",), outputs, rows=30_000_000, most_rounds=2)


IMPORT_PYARROW = Contender("import pyarrow", "pyarrow", "python", ("-c", "import pyarrow"))
API = ours("run", HERE / "pipelines" / "api.yaml")
FILTER = HERE / "pipelines" / "filter.yaml"

JOBS = {
    "mirror-80": mirror_job(80, 2000, 0.5, peer("dlt", "mirror", "dlt_sql")),
    "mirror-large": mirror_job(
        1, 1_000_000, 1.3, Contender("COPY pipe", None, HERE / "peers" / "copy_pipe.sh", ())
    ),
    "mirror-100": mirror_job(100, 100, None),
    "mirror-1000": mirror_job(1000, 100, None),
    "log": log_job("A backlog of changes, ten in each transaction", 10),
    "log-single": log_job("A backlog of changes, each a transaction", 1),
    "log-large": log_job("A backlog of changes, all in one transaction", 10**9),
    "filter": Job(
        "CSV, filtered, to Parquet: version 1, types inferred",
        1.2,
        [
            ours("run", FILTER),
            peer("DuckDB", "filter"),
            peer("Polars", "filter"),
            peer("dlt", "filter"),
            Contender("ETLRelay", "original", "etlrelay", ("run", FILTER)),
        ],
        inputs=("csv",),
        outputs=("*.parquet",),
    ),
    "contract": Job(
        "The same as a flow with a contract",
        1.1,
        [ours("run", HERE / "pipelines" / "contract.yaml"), peer("DuckDB", "filter")],
        inputs=("csv",),
        outputs=("large.parquet",),
    ),
    "validate": Job(
        "CSV, derived and validated, to valid rows, rejects (10%) and metrics",
        0.9,
        [ours("run", HERE / "pipelines" / "validate.yaml"), peer("Polars", "validate")],
        inputs=("csv",),
        outputs=("valid.parquet", "rejected.parquet", "metrics.jsonl"),
    ),
    "transformation": Job(
        "The same as a typed transformation, implemented in Polars",
        1.5,
        [ours("run", HERE / "pipelines" / "transformation.yaml"), peer("Polars", "validate")],
        inputs=("csv",),
        outputs=("valid.parquet", "rejected.parquet", "metrics.jsonl"),
    ),
    "jsonl": Job(
        "JSON Lines to Parquet, types inferred",
        1.6,
        [ours("copy", "orders.jsonl", "copy.parquet"), peer("DuckDB", "jsonl")],
        inputs=("jsonl",),
        outputs=("copy.parquet",),
    ),
    "small-files": Job(
        "2,000 small CSV files to Parquet, types inferred",
        1.0,
        [ours("copy", "orders.small*.csv", "copy.parquet"), peer("DuckDB", "small")],
        inputs=("small",),
        outputs=("copy.parquet",),
        rows=18_000,
    ),
    "aggregate": aggregate_job(3_000_000, 2.3),
    "aggregate-large": aggregate_job(30_000_000, 1.4),
    "csv": Job(
        "Parquet to CSV",
        1.5,
        [ours("copy", "orders.parquet", "copy.csv"), peer("DuckDB", "csv")],
        inputs=("parquet",),
        outputs=("copy.csv",),
    ),
    **{
        f"{direction}-{database}": database_job(direction, database)
        for database in DATABASES
        for direction in ("to", "from")
    },
    "upsert": Job(
        "An upsert into PostgreSQL, of which half is new",
        1.1,
        [ours("run", HERE / "pipelines" / "upsert.yaml"), peer("ADBC", "upsert")],
        inputs=("parquet",),
        database="upsert",
        rows=1_000_000,
    ),
    "to-duckdb": Job(
        "Parquet to a DuckDB file",
        1.5,
        [ours("run", HERE / "pipelines" / "to_table.yaml"), peer("DuckDB", "insert")],
        inputs=("parquet",),
        database="duckdb",
    ),
    "to-delta": Job(
        "Parquet to a Delta table",
        1.2,
        [ours("run", HERE / "pipelines" / "to_delta.yaml"), peer("deltalake", "")],
        inputs=("parquet",),
        outputs=("part-*.parquet",),
    ),
    "avro": Job(
        "Avro to Parquet",
        1.3,
        [ours("copy", "orders.avro", "copy.parquet"), peer("fastavro", "")],
        inputs=("parquet", "avro"),
        outputs=("copy.parquet",),
    ),
    "api": Job(
        "200,000 nested records from a local API to DuckDB",
        0.5,
        [API, peer("dlt", "api", "dlt_duckdb")],
        database="api",
        rows=200_000,
    ),
    "api-large": Job(
        "Ten times as many", None, [API], database="api", rows=2_000_000, most_rounds=1
    ),
    "topic": Job(
        "A topic of three partitions, through a contract, to Parquet",
        1.0,
        [ours("run", HERE / "pipelines" / "topic.yaml", "--until-caught-up"), peer("Consumer", "")],
        inputs=("jsonl",),
        database="kafka",
        rows=1_000_000,
    ),
    "spread": dask_job(
        "Derive and validate 30 files on Dask",
        "spread",
        "valid/*.parquet",
        "rejected/*.parquet",
        "metrics.jsonl",
    ),
    "shuffle": dask_job("Aggregate 30 files on Dask", "shuffle", "customers/*.parquet"),
    "check": Job(
        "etlrelay check, of the customers example",
        8,
        [ours("check", HERE.parents[1] / "docs/examples/customers/pipeline.yaml"), IMPORT_PYARROW],
        repeats=2,
    ),
    "help": Job("etlrelay --help", 2.5, [ours("--help"), IMPORT_PYARROW], repeats=4),
}
