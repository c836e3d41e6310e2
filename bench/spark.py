"""The Spark session that the benchmarks share."""

import os

from pyspark.sql import SparkSession

import ferrule

CORES = len(os.sched_getaffinity(0))


def session(more: dict[str, str] | None = None) -> SparkSession:
    conf = {
        "spark.driver.memory": "6g",
        "spark.ui.showConsoleProgress": "false",
        # Over TCP, an empty mapInArrow job takes 40 ms more, and a large one can stall for good.
        "spark.python.unix.domain.socket.enabled": "true",
    }
    spark = ferrule.session(f"local[{CORES}]", conf | (more or {}))
    spark.sparkContext.setLogLevel("ERROR")
    return spark
