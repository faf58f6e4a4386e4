"""What each release is made to store. A recording holds the project's files as well, so changing
those here changes only what is recorded from then on; but the deliveries have to stay as they are.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from tests.upgrades.sites import NAME, Site

OUTPUTS = {
    "table": "{type: sql, connection_url_env: DB_URL, table_name: loaded}",
    "second": "{type: sql, connection_url_env: SECOND_URL, table_name: loaded}",
    "file": "{type: file, path: out.csv, mode: append}",
    "folder": "{type: file, path: out/, format: jsonl, mode: append}",
}
"""In the order of their commits."""
ALL = tuple(OUTPUTS)


class Moment(NamedTuple):
    changes: str
    """See dying.py."""
    published: Sequence[str] = ()
    """The outputs that have all of their rows by then."""


@dataclass(frozen=True)
class Scenario:
    kind: str
    """Which tests open it."""
    files: Mapping[str, str]
    deliver: Callable[[Site, int], None]
    outputs: Sequence[str] = ()
    arguments: Sequence[str] = ("p.yaml",)
    server: str | None = None
    killed: Moment | None = None
    expected: Callable[[list[int]], list[int]] = list
    """What each output holds, once the source has given these numbers."""
    has_windows: bool = False


def declared(**datasets):
    return "datasets:\n" + "".join(f"  {name}: {one}\n" for name, one in datasets.items())


def pipeline(source, *outputs, steps=(), top=""):
    chain = ", ".join(["read: source", *steps, *(f"write: {one}" for one in outputs)])
    datasets = declared(source=source, **{one: OUTPUTS[one] for one in outputs})
    return f"version: 2\n{top}{datasets}flows:\n  main: [{chain}]\n"


def loading(source, deliver, *outputs, kind="resuming", steps=(), top="", **more):
    files = {"p.yaml": pipeline(source, *outputs, steps=steps, top=top), **more.pop("files", {})}
    return Scenario(kind, files, deliver, outputs, **more)


def project_file(name):
    return (Path(__file__).with_name("projects") / name).read_text()


def new_files(where="path: in/*.csv"):
    return f"{{type: file, {where}, incremental: true}}"


def files(*outputs, where="path: in/*.csv", **more):
    return loading(new_files(where), Site.add_file, *outputs, **more)


def finite(*outputs, kind="finite", **more):
    return loading("{type: file, path: in.csv}", Site.replace_file, *outputs, kind=kind, **more)


def under_a_profile(output):
    top = "profiles: {live: {datasets: {source: {path: in/*.csv}}}}\n"
    return files(
        output, where="path: samples/*.csv", top=top, arguments=("p.yaml", "--profile=live")
    )


def in_a_project(output):
    flows = f"flows:\n  main: [read: source, write: {output}]\n"
    texts = {
        "etlrelay.yaml": declared(**{output: OUTPUTS[output]}),
        "jobs/p.yaml": f"version: 2\n{declared(source=new_files())}{flows}",
    }
    deliver = partial(Site.add_file, path="jobs/in/{}.csv")
    return Scenario("resuming", texts, deliver, [output], ["jobs/p.yaml"])


def as_a_class(output):
    texts = {
        "copying.py": project_file("copying.py"),
        "etlrelay.yaml": declared(source=new_files(), target=OUTPUTS[output]),
    }
    return Scenario("resuming", texts, Site.add_file, [output], ["copying:Copy"])


def orders(options="table_name: orders", cursor="{column: changed, lookback: 10m}"):
    return f"{{type: sql, connection_url_env: DB_URL, cursor: {cursor}, {options}}}"


def cursor(*outputs, options="table_name: orders", **more):
    return loading(orders(options), Site.add_orders, *outputs, **more)


def several_cursors(server):
    sources = {
        "by_time": orders(),
        "by_key": orders("table_name: orders, key: n"),
        "by_number": orders(cursor="{column: price, lookback: 2}"),
        "by_text": orders(cursor="code"),
    }
    flows = f"flows:\n  main: [from: [{', '.join(sources)}], write: table]\n"
    flows += "".join(f"  {name}: [read: {name}]\n" for name in sources)
    text = f"version: 2\n{declared(**sources, table=OUTPUTS['table'])}{flows}"
    return replace(
        cursor("table", server=server),
        files={"p.yaml": text},
        expected=lambda given: sorted(given * len(sources)),
    )


def long_position(server):
    """Thousands of rows with no cursor, all alike, fill several rows of `_etlrelay_state`."""
    padding = (
        "WITH RECURSIVE many(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM many WHERE i < 80)"
        " SELECT n, changed FROM orders UNION ALL SELECT 0, NULL FROM many a, many b"
    )
    return cursor(
        "table",
        options=f"query: '{padding}'",
        steps=["deduplicate: {by: n}"],
        server=server,
        expected=lambda given: [0, *given],
    )


def windows(*outputs, **more):
    """`n` is the hour. So each delivery closes one window, and leaves rows in the next."""
    info = "plugins/chunked-1.dist-info"
    plugin = {
        "plugins/chunked.py": project_file("chunked.py"),
        f"{info}/METADATA": "Name: chunked\nVersion: 1\n",
        f"{info}/entry_points.txt": "[etlrelay.sources]\nchunks = chunked:Chunks\n",
    }
    steps = ["window: {column: at, size: 11h}", "aggregate: {columns: {n: list(n)}}", "explode: n"]
    return loading(
        "{type: chunks, path: chunks.jsonl, contract: Row}",
        Site.add_chunk,
        *outputs,
        steps=[*steps, "select_columns: [n]"],
        top="contracts: {Row: {at: timestamp, n: int}}\n",
        files=plugin,
        has_windows=True,
        expected=lambda given: [n for n in given if n // 11 < max(given) // 11],
        **more,
    )


def topic(output):
    source = f"{{type: kafka, brokers_env: KAFKA_BROKERS, topic: {NAME}}}"
    return loading(source, Site.add_messages, output, server="kafka")


def every_step(name, *arguments):
    texts = {one: project_file(one) for one in (name, "shop.py", "sales.jsonl", "shops.csv")}
    killed = MOMENTS["unreported"]
    return Scenario("steps", texts, lambda *_: None, (), arguments, killed=killed)


def partitioned(format_):
    text = project_file("partitioned.yaml").replace("parquet", format_)
    return Scenario("partitioned", {"p.yaml": text}, Site.replace_file)


_PUBLISHING = r"\.ready rename:.*journal"
MOMENTS = {
    "staging": Moment(r"\.ready \.ready"),
    "before-commits": Moment(f"{_PUBLISHING} commit"),
    "between-databases": Moment(f"{_PUBLISHING} commit commit", ALL[:1]),
    "torn-append": Moment(r"\.adding write:.*out\.csv torn", ALL[:2]),
    "whole-append": Moment(r"remove:.*\.adding", ALL[:3]),
    "moving-parts": Moment(r"\.moving rename:.*out/part", ALL[:3]),
    "after-commits": Moment(f"{_PUBLISHING} write:.*state", ALL),
    "clearing": Moment(r"rename:.*clearing commit", ALL),
    "unreported": Moment(r"remove:.*clearing write:.*record", ALL),
}
HALF_WAY = MOMENTS["between-databases"]

_RESUMING = {
    "files": files,
    "files-with-dot": partial(files, where="path: ./in/*.csv"),
    "files-with-base-path": partial(
        files, where="path: '*.csv', storage: {type: local, base_path: in}"
    ),
    "files-under-profile": under_a_profile,
    "files-in-project": in_a_project,
    "files-in-class": as_a_class,
    "cursor": cursor,
    "cursor-with-key": partial(cursor, options="table_name: orders, key: n"),
    "cursor-on-query": partial(
        cursor,
        options="query: 'SELECT * FROM orders WHERE n > ${least} AND code <> :code', "
        "parameters: {code: none}",
        top="params: {least: {type: int, default: 0}}\n",
    ),
    "windows": windows,
    "topic": topic,
}
_ON_EACH_DATABASE = {
    "several-cursors": several_cursors,
    "long-position": long_position,
    "cursor-killed": lambda server: cursor(*ALL, server=server, killed=HALF_WAY),
}
_ON_EACH_SERVER = {
    "files": lambda server: files("table", server=server),
    "finite-killed": lambda server: finite(*ALL, server=server, killed=HALF_WAY),
}
_SERVERS = ["postgres", "mariadb"]
_JOBS = "jobs:\n  load: {run: p.yaml, trigger: source}\n"

SCENARIOS = {
    **{f"{name}-to-{to}": one(to) for name, one in _RESUMING.items() for to in ("file", "table")},
    "files-to-folder": files("folder"),
    **{
        f"{name}-on-{server or 'sqlite'}": one(server)
        for name, one in _ON_EACH_DATABASE.items()
        for server in (None, *_SERVERS)
    },
    **{f"{name}-on-{at}": one(at) for name, one in _ON_EACH_SERVER.items() for at in _SERVERS},
    **{f"files-killed-{name}": files(*ALL, killed=one) for name, one in MOMENTS.items()},
    **{f"finite-killed-{name}": finite(*ALL, killed=one) for name, one in MOMENTS.items()},
    "windows-killed": windows(*ALL, killed=HALF_WAY),
    "every-step": every_step("steps.yaml", "steps.yaml", "--param=least=2"),
    "every-step-in-class": every_step("shop.py", "shop:Shop"),
    "partitioned-parquet": partitioned("parquet"),
    "partitioned-csv": partitioned("csv"),
    "failed": files(
        "file", kind="failed", steps=["validate: {rules: [{code: few, require: n < 13}]}"]
    ),
    "trigger": finite("file", kind="trigger", files={"etlrelay.yaml": _JOBS}),
}
