"""The engine `pyspark`. Its session is in a process of its own, which takes the JVM with it."""

import os
import shutil
import subprocess
import sys
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.commands import ROOT
from tests.support.flows import through
from tests.support.servers import free_port, program

SCRIPT = """
import os, subprocess, sys, pyarrow.csv
from pyspark.sql import SparkSession, functions as f
from etlrelay.testing import assert_implementations_agree
from etlrelay_flow import *
from models import SortSignups, Signup
import on_spark

signups = pyarrow.csv.read_csv("signups.csv")
assert "pyspark" in SortSignups.engines()
assert len(assert_implementations_agree(SortSignups, signups=signups)["rejected"]) == 3

class Twins(Transformation):
    rows: Input[Signup]
    one: Output[Signup]
    other: Output[Signup]

@Twins.implementation("pyspark")
def twins(rows):
    # Unlike rand(), this differs each time that it is computed.
    shared = rows.withColumn("email", f.expr("reflect('java.util.UUID', 'randomUUID')"))
    return TransformationOutputs(one=shared.filter("true"), other=shared.select("*"))

outputs = Twins.apply({"rows": signups})
assert outputs["one"].equals(outputs["other"]), outputs
if sys.argv[1:]:
    found = SparkSession.getActiveSession().read.parquet("out").orderBy("n").collect()
    assert [(row.n, row.day, row.at.year) for row in found] == [(1, 1, 2026), (1.5, 2, 2026)]
print(type(SparkSession.getActiveSession()).__module__, flush=True)
if remote := sys.argv[1:]:  # The local session is the Connect server too.
    subprocess.run([sys.executable, __file__], env=os.environ | {"SPARK_REMOTE": remote[0]})
"""


@pytest.mark.slow
def test_spark_agrees_with_the_others_computes_shared_work_once_and_reads_our_folders(folder, flow):
    program("java", "default-jre-headless")
    shutil.copytree(ROOT / "docs/examples/customers_in_python", folder, dirs_exist_ok=True)
    (folder / "script.py").write_text(SCRIPT)
    for day, n in enumerate([1, 1.5], 1):
        table = pa.table({"n": [n], "day": [day], "at": [datetime(2026, 6, 1)]})
        pq.write_table(table, "in.parquet", use_deprecated_int96_timestamps=True)
        sink = "out, format: parquet, partition_by: day, mode: append"
        assert flow(through().replace("out.parquet", sink)).status == 0
    port = free_port()
    (folder / "spark-defaults.conf").write_text(f"""
        spark.plugins org.apache.spark.sql.connect.SparkConnectPlugin
        spark.connect.grpc.binding.address 127.0.0.1
        spark.connect.grpc.binding.port {port}
        spark.driver.extraJavaOptions -XX:TieredStopAtLevel=1
        """)
    settings = {"SPARK_LOCAL_IP": "127.0.0.1", "SPARK_CONF_DIR": str(folder)}
    command = [sys.executable, "script.py", f"sc://127.0.0.1:{port}"]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    sessions = ["pyspark.sql.session", "pyspark.sql.connect.session"]
    assert done.stdout.split() == sessions, done.stderr[-3000:]
