"""The engine `pyspark`. Its session is in a process of its own, which takes the JVM with it."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.commands import ROOT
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
print(type(SparkSession.getActiveSession()).__module__, flush=True)
if remote := sys.argv[1:]:  # The local session is the Connect server too.
    subprocess.run([sys.executable, __file__], env=os.environ | {"SPARK_REMOTE": remote[0]})
"""


@pytest.mark.slow
def test_spark_agrees_with_the_others_and_computes_shared_work_once(folder):
    program("java", "default-jre-headless")
    shutil.copytree(ROOT / "docs/examples/customers_in_python", folder, dirs_exist_ok=True)
    (folder / "script.py").write_text(SCRIPT)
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
