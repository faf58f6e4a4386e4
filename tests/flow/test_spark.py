"""The engine `pyspark`. Each session is in a process of its own, which takes its JVM with it."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.support.commands import ROOT
from tests.support.servers import free_port, program

SCRIPT = """
import sys, pyarrow.csv
from pyspark.sql import SparkSession, functions as f
from etlrelay.testing import assert_implementations_agree
from etlrelay_flow import *
from models import SortSignups, Signup
import on_spark

if port := sys.argv[1]:
    builder = SparkSession.builder.remote("local[1]").config("spark.ui.enabled", "false")
    builder = builder.config("spark.connect.grpc.binding.address", "127.0.0.1")
    builder.config("spark.connect.grpc.binding.port", port).getOrCreate()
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
print(type(SparkSession.getActiveSession()).__module__)
"""


@pytest.mark.parametrize("connect", [False, True], ids=["local", "connect"])
def test_spark_agrees_with_the_others_and_computes_shared_work_once(folder, connect):
    program("java", "default-jre-headless")
    shutil.copytree(ROOT / "docs/examples/customers_in_python", folder, dirs_exist_ok=True)
    settings = {"SPARK_LOCAL_IP": "127.0.0.1", "JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1"}
    command = [sys.executable, "-c", SCRIPT, str(free_port()) if connect else ""]
    done = subprocess.run(command, env=os.environ | settings, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    assert ("connect" in done.stdout) == connect
