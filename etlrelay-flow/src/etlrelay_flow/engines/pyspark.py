"""The engine `pyspark`."""

import os
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import ExitStack
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema

from etlrelay.plugins import FrameEngine

_LOCAL = {
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "error",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.shuffle.partitions": str(os.cpu_count() or 1),
}


class SparkEngine(FrameEngine):
    """Inputs and outputs are DataFrames of the active session, of `SPARK_REMOTE`, or of our own."""

    returns = (DataFrame,)

    def frame(self, name: str, rows: pa.Table) -> DataFrame:
        """A timestamp without a zone stays so."""
        session = SparkSession.getActiveSession()
        if session is None:
            settings: Any = {} if os.environ.get("SPARK_REMOTE") else _LOCAL
            session = SparkSession.builder.config(map=settings).getOrCreate()
        return session.createDataFrame(rows, from_arrow_schema(rows.schema, True))

    def tables(self, outputs: Mapping[str, Any]) -> Iterator[tuple[str, pa.Table]]:
        """Cache the rows wherever the outputs' plans fork, so that they are computed once."""
        with ExitStack() as cached:
            for shared in _forks(list(outputs.values())):
                if not shared.storageLevel.useMemory and not shared.storageLevel.useDisk:
                    cached.callback(shared.persist().unpersist)
            for name, frame in outputs.items():
                # A frame that has been used already would keep a plan without the caches.
                yield name, frame.select("*").toArrow()


def _forks(frames: list[Any]) -> Iterator[DataFrame]:
    """The shared frames. Spark has no public way to walk a plan, and Connect's plans differ."""
    session = frames[0].sparkSession
    if hasattr(frames[0], "_plan"):
        for plan in _used_twice([frame._plan for frame in frames], id, _connect_children):
            yield type(frames[0])(plan, session)
        return
    java = session._jvm

    def children(plan: Any) -> list[Any]:
        return [plan.children().apply(index) for index in range(plan.children().size())]

    roots = [frame._jdf.queryExecution().analyzed() for frame in frames]
    for plan in _used_twice(roots, java.System.identityHashCode, children):
        dataset = java.org.apache.spark.sql.classic.Dataset.ofRows(session._jsparkSession, plan)
        yield type(frames[0])(dataset, session)


def _connect_children(plan: Any) -> list[Any]:
    found = (getattr(plan, name, None) for name in ("_child", "left", "right", "other"))
    return list({id(child): child for child in found if hasattr(child, "_plan_id")}.values())


def _used_twice(
    roots: Iterable[Any], key: Callable[[Any], Hashable], children: Callable[[Any], list[Any]]
) -> list[Any]:
    """The plans with more than one user, each after those that it is made from."""
    uses: dict[Hashable, int] = defaultdict(int)
    ordered = []

    def visit(plan: Any) -> None:
        uses[own := key(plan)] += 1
        if uses[own] == 1:
            for child in children(plan):
                visit(child)
            ordered.append((own, plan))

    for root in roots:
        visit(root)
    return [plan for own, plan in ordered if uses[own] > 1]
