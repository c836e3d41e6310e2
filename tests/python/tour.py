"""The main job, and once through each feature, for a Spark that is not the other tests'. The
argument is the master. It prints Spark's and Java's versions if all answers are right."""

import datetime
import decimal
import http.client
import json
import sys
import tempfile

import numpy as np
import pyarrow.compute as pc
from pyspark.ml.clustering import KMeansModel
from pyspark.ml.functions import array_to_vector
from pyspark.sql import functions as F

import ferrule

SCALE = """
KERNEL void scale(int64_t n, GLOBAL const double* x, GLOBAL double* y, double by) {
  if (ROW < n) y[ROW] = by * x[ROW];
}"""


def column(df, name):
    return sorted(row[name] for row in df.collect())


def main_job(spark, df, folder):
    def centre(ctx):
        x = ctx.table()["x"].to_numpy()
        return {"x": x - ctx.comm.allreduce(x.sum()) / ctx.comm.allreduce(len(x))}

    df.write.parquet(f"{folder}/input")
    centred = ferrule.mpi(spark.read.parquet(f"{folder}/input"), centre, ranks=2)
    assert column(centred, "x") == [x - 49.5 for x in range(100)]


def pin(spark, df, folder):
    row = (1, "é", decimal.Decimal("1.50"), datetime.date(2020, 2, 29), [1.0, None], {"k": 2})
    schema = "i int, s string, d decimal(9,2), day date, a array<float>, m map<string,long>"
    typed = spark.createDataFrame([row, (None,) * 6], schema)
    table = ferrule.pin(typed)
    assert table.collect() == typed.collect()
    copy = ferrule.mpi(table.select("m"), lambda ctx: ctx.table(), schema="m map<string,long>")
    assert [row.m for row in copy.collect()] == [{"k": 2}, None]
    ferrule.release(table)


def command(spark, df, folder):
    copied = ferrule.mpi(df, ["cp", "{input}", "{output}"], ranks=2, format="csv")
    assert column(copied, "x") == list(range(100))
    try:
        ferrule.mpi(None, ["sh", "-c", "exit 3"], ranks=1)
    except ferrule.JobError as error:
        assert error.exit_code == 3
    else:
        raise AssertionError("a failed rank raised nothing")


def k_means(spark, df, folder):
    points = df.select(array_to_vector(F.array((df.x >= 50).cast("double"))).alias("features"))
    model = ferrule.ml.KMeans(k=2).fit(points)
    assert isinstance(model, KMeansModel) and model.summary.clusterSizes == [50, 50]
    assert sorted(centre[0] for centre in model.clusterCenters()) == [0, 1]


def linear_models(spark, df, folder):
    rows = df.select(
        array_to_vector(F.array(df.x, df.x % 2)).alias("features"),
        (2 * df.x + 1).alias("label"),
        ((df.x % 2 == 1) != (df.x < 10)).cast("double").alias("odd"),
    )
    line = ferrule.ml.LinearRegression().fit(rows)
    assert np.allclose([*line.coefficients, line.intercept, line.summary.r2], [2, 0, 1, 1])
    classes = ferrule.ml.LogisticRegression(labelCol="odd").fit(rows)
    assert classes.transform(rows).where("prediction = odd").count() == 90
    assert abs(ferrule.ml.PCA(k=1, inputCol="features").fit(rows).pc[0, 0]) > 0.999


def graph(spark, df, folder):
    edges = spark.range(3).selectExpr("id src", "id + 1 dst")
    assert column(ferrule.graph.bfs(edges, 0), "distance") == [0, 1, 2, 3]


def sweep(spark, df, folder):
    runs = ferrule.sweep([{"n": 1}, {"n": 2}], lambda ctx: {"square": [ctx.params["n"] ** 2]})
    assert column(runs, "square") == [1, 4]


def reports(spark, df, folder):
    def get(path):
        port = int(spark.sparkContext.uiWebUrl.rpartition(":")[2])
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        connection.request("GET", path)
        return connection.getresponse().read().decode()

    assert ferrule.status()["jobs_failed"] == 1
    assert "exited with status 3" in get("/ferrule/")
    assert json.loads(get("/metrics/json/"))["gauges"]["tour.driver.ferrule.jobs.failed"] == {
        "value": 1
    }


def stream(spark, df, folder):
    def count(ctx):
        with ferrule.publish() as published:
            for number in range(3):
                with published.step(number) as step:
                    step.put(x=np.full(4, float(number)))

    with ferrule.simulate(count, ranks=1, name="tour"):
        steps = spark.readStream.format("ferrule").load("tour")
        writer = steps.writeStream.format("memory").queryName("steps")
        assert writer.trigger(availableNow=True).start().awaitTermination(120)
    assert column(spark.table("steps"), "x") == [0] * 4 + [1] * 4 + [2] * 4


def fork(spark, df, folder):
    branches = ferrule.fork(df, {"twice": lambda batch: {"y": pc.multiply(batch["x"], 2)}})
    assert column(branches["twice"], "y") == list(range(0, 200, 2))


def submit(spark, df, folder):
    assert ferrule.submit(lambda table: pc.sum(table["x"]).as_py(), df).result() == 4950


def kernel(spark, df, folder):
    scaled = ferrule.kernel(df, SCALE, "scale", inputs=["x"], outputs={"y": "double"}, args=(3.0,))
    assert column(scaled, "y") == list(range(0, 300, 3))


STOPS = [
    *[main_job, pin, command, reports],
    *[k_means, linear_models, graph],
    *[kernel, stream, fork, submit, sweep],
]

if __name__ == "__main__":
    conf = {
        "spark.metrics.namespace": "tour",
        "spark.sql.shuffle.partitions": "2",
        "spark.ui.port": "0",
    }
    spark = ferrule.session(sys.argv[1], conf)
    df = spark.range(0, 100, 1, 2).selectExpr("double(id) x")
    with tempfile.TemporaryDirectory() as folder:
        for stop in STOPS:
            stop(spark, df, folder)
    print(spark.version, spark._jvm.System.getProperty("java.specification.version"))
