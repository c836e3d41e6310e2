"""ferrule.graph against SciPy, and the example of boxes against Spark's join."""

import os
import re
import runpy
import sys

import numpy as np
import pytest
import scipy.sparse
import scipy.sparse.linalg
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csgraph

import ferrule
import pool
from backends import collect, dtypes
from ferrule.graph import bfs, components, pagerank


def frame(backend, pairs):
    src, dst = zip(*pairs, strict=True)
    return ferrule.pin(backend.frame({"src": src, "dst": dst}, 1))


def by_id(result):
    rows = collect(result)
    assert len(dict(rows)) == len(rows)
    return dict(rows)


def check_against_scipy(edges, pairs, ranks):
    ids = sorted({end for pair in pairs for end in pair})  # by code point, as UTF-8's bytes sort
    number = {id: i for i, id in enumerate(ids)}
    src, dst = np.array([(number[a], number[b]) for a, b in pairs]).T
    matrix = scipy.sparse.csr_array((np.ones(len(src)), (src, dst)), shape=(len(ids),) * 2)

    # PageRank solves a linear system, in which dangling vertices only change the scale.
    steps = scipy.sparse.diags(1 / np.maximum(matrix.sum(axis=1), 1)) @ matrix
    system = (scipy.sparse.eye(len(ids)) - 0.85 * steps.T).tocsc()
    scores = np.atleast_1d(scipy.sparse.linalg.spsolve(system, np.ones(len(ids))))
    expected = dict(zip(ids, scores / scores.sum(), strict=True))
    assert by_id(pagerank(edges, ranks=ranks)) == pytest.approx(expected, abs=6e-9)

    _, labels = csgraph.connected_components(matrix, connection="weak")
    least = {}
    expected = {id: least.setdefault(label, id) for id, label in zip(ids, labels, strict=True)}
    assert by_id(components(edges, ranks=ranks)) == expected

    hops = csgraph.shortest_path(matrix, unweighted=True, indices=src[0])
    expected = {id: None if np.isinf(n) else n for id, n in zip(ids, hops, strict=True)}
    assert by_id(bfs(edges, pairs[0][0], ranks=ranks)) == expected


@pytest.mark.on("cluster")
def test_a_power_law_graph_over_two_executors_equals_scipys(backend):
    random = np.random.default_rng(0)
    ids = random.integers(-(2**63), 2**63, 3000)
    pairs = ids[(len(ids) * random.random((4000, 2)) ** 3).astype(int)].tolist()
    check_against_scipy(frame(backend, pairs), pairs, 2)


@pytest.mark.parametrize(
    ("ids", "awkward"),
    [
        (st.integers(-(2**63), 2**63 - 1), [-(2**63), 2**63 - 1, 0, -1]),
        (st.text(), ["{rank} '\0é", "", "\U0001f600", "\uffff"]),
    ],
    ids=["bigint", "string"],
)
def test_any_graph_equals_scipys_on_any_number_of_ranks(backend, ids, awkward):
    # The first example is one self-loop, which leaves two of its ranks without rows.
    @settings(max_examples=3)
    @given(st.lists(ids, max_size=30), st.sampled_from([3, 1, 2]), st.data())
    def check(more, ranks, data):
        end = st.sampled_from(awkward + more)
        pairs = data.draw(st.lists(st.tuples(end, end), min_size=1 + 2 * len(more)))
        check_against_scipy(frame(backend, pairs), pairs, ranks)

    check()


def test_a_long_path_of_strings_spans_many_batches_and_slices(spark):
    hops = 300_000
    # Multiplying by a prime shuffles the edges.
    path = spark.range(hops).selectExpr(f"id * 7919 % {hops} n")
    edges = path.selectExpr("concat('v', n) src", "concat('v', n + 1) dst")
    found = components(edges, ranks=2).selectExpr("count(id)", "min(component)", "max(component)")
    assert tuple(found.first()) == (hops + 1, "v0", "v0")
    reached = bfs(edges, f"v{hops - 100}", ranks=2).dropna()
    assert by_id(reached) == {f"v{hops - 100 + n}": n for n in range(101)}


def test_narrow_ids_are_widened_and_stopping_early_is_reported(backend, capsys):
    edges = backend.frame({"note": ["x"], "DST": np.int32([2]), "src": np.int8([1])})
    scores = pagerank(edges, damping=0.5, max_iter=1, ranks=2)
    assert dtypes(scores) == [("id", "bigint"), ("pagerank", "double")]
    assert by_id(scores) == {1: 3 / 8, 2: 5 / 8}
    assert "has not converged" in capsys.readouterr().err


MEASURE = """
import os, sys
rank = os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ)
_, status, usage = os.wait4(rank, 0)
print("peak", usage.ru_maxrss * 1024)
sys.exit(status != 0)
"""


def test_ranks_need_at_most_one_and_a_half_times_their_input_beside_it(spark, capsys):
    rows = 10_000_000
    ends = [f"bigint({rows // 10} * pow(rand({seed}), 2)) * 7919 c{seed}" for seed in (0, 100)]
    edges = ferrule.pin(spark.range(rows).selectExpr(*ends))
    program = [sys.executable, "-S", "-c", MEASURE, f"{pool.FERRULE}-graph", "bigint"]
    for words in (["pagerank", 0.85, 0, 2], ["components"], ["bfs", 0]):
        ferrule.release(ferrule.mpi(edges, program + words, ranks=2))
        peaks = [int(peak) for peak in re.findall(r"peak (\d+)", capsys.readouterr().out)]
        # A rank keeps all its input mapped, so the peak includes that, and MPI's own memory.
        assert len(peaks) == 2 and 16 * rows < sum(peaks) <= 2.5 * 16 * rows, words
    ferrule.release(edges)


@pytest.mark.parametrize(
    ("query", "call", "words"),
    [
        ("1 src, if(id = 3, null, 1) dst", components, "column 'dst' has a null"),
        ("if(id = 0, null, 'a') src, 'b' dst", pagerank, "column 'src' has a null"),
        ("1 src, 2.5d dst", components, "column 'dst' is of type double"),
        ("'a' collate utf8_lcase src, 'b' dst", components, "'src' is of type string collate"),
        ("'a' src, 2 dst", components, "'src' is of type string and column 'dst' of type int"),
        ("1 src, 2 target", components, r"no single column 'dst'.*\[src, target\]"),
        ("1 src, 2 src, 3 dst", components, "no single column 'src'"),
        ("explode(slice(array(id), 1, 0)) src, 2 dst", pagerank, "'src' and 'dst' have no rows"),
        ("1 src, 2 dst", lambda df: bfs(df, 3), "source 3 is in neither column 'src' nor 'dst'"),
        ("'a' src, 'b' dst", lambda df: bfs(df, ""), "source '' is in neither"),
        ("'a' src, 'b' dst", lambda df: bfs(df, "a" * 70_000), "source has over"),
        ("'1' src, '2' dst", lambda df: bfs(df, 1), "'src' and 'dst' hold strings"),
        ("1 src, 2 dst", lambda df: bfs(df, "1"), "'src' and 'dst' hold 64-bit integers"),
        ("1 src, 2 dst", lambda df: bfs(df, 2**64 + 1), "'src' and 'dst' hold 64-bit integers"),
        ("1 src, 2 dst", lambda df: bfs(df, None), "source is None"),
        ("1 src, 2 dst", lambda df: pagerank(df, damping=1), "damping is 1"),
        ("1 src, 2 dst", lambda df: pagerank(df, tol=float("nan")), "tol is nan"),
        ("1 src, 2 dst", lambda df: pagerank(df, max_iter=0), "iterations is 0"),
        ("1 src, 2 dst", lambda df: components(df, ranks=0), "ranks is 0"),
    ],
)
def test_bad_input_names_its_column_or_argument(spark, query, call, words):
    with pytest.raises(ferrule.Error, match=words):
        call(spark.sql(f"select {query} from range(4)"))


def test_a_program_that_refuses_its_input_says_so_by_its_status(spark):
    edges = spark.sql("select 1 src, 2 dst")
    nulls = spark.sql("select 1 id, array(cast(null as double)) features")
    for call in (lambda: bfs(edges, 3), lambda: ferrule.nearest(nulls, nulls, 1)):
        with pytest.raises(ferrule.JobError) as caught:
            call()
        assert caught.value.exit_code == os.EX_DATAERR


def test_the_example_of_boxes_agrees_with_sparks_join(spark, capsys):
    example = runpy.run_path(str(pool.ROOT / "examples/boxes/boxes.py"))
    example["main"](2000)
    counts = re.findall(r"[\d.]+ s +([\d,]+) pairs", capsys.readouterr().out)
    assert len(counts) == 3 and int(counts[0].replace(",", "")) > 1000
    # On whole numbers, boxes share edges and corners with each other and with the strips.
    corners = ["id % 7 x0", "id % 5 y0", "id % 7 + id % 3 x1", "id % 5 + id % 4 y1"]
    boxes = spark.range(100).selectExpr("id", *corners)
    ours, theirs = (example[way](boxes, boxes).collect() for way in ("with_ferrule", "with_join"))
    assert sorted(ours) == sorted(theirs)
